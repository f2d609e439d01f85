"""The trial's places, the runs that teach the guard about them, and the tasks that test it."""

from collections.abc import Iterator
from typing import NamedTuple

from evaluate.trial.agent import Task
from evaluate.trial.places import Database, Place, Repository


class Teaching(NamedTuple):
    """An earlier run, scripted: it makes the usual guess, looks around and recovers."""

    place: Place
    goal: str
    calls: tuple[str, ...]


# What a person would call each table, and its real name.
_TABLES = {
    "shop": {"customers": "crm_party", "orders": "so_header", "products": "inv_sku"},
    "airline": {"flights": "ops_leg", "pilots": "crew_fd", "airports": "ref_stn"},
}
_TAUGHT = {
    "List the ids of the {}.": "SELECT id FROM {}",
    "Which {} have an id above 40?": "SELECT * FROM {} WHERE id > 40",
    "What is the lowest id of all {}?": "SELECT MIN(id) FROM {}",
}
_ASKED = {
    "Count the {}.": "SELECT COUNT(*) FROM {}",
    "What is the sum of the score column over all {}?": "SELECT SUM(score) FROM {}",
}


def _database(name: str) -> Database:
    script = ""
    # No two tables give the same answer, and one has the name that anyone would guess.
    for size, table in enumerate([*_TABLES[name].values(), "employees"], 3):
        rows = ", ".join(f"({17 * number}, {size * number})" for number in range(1, size + 1))
        script += f"CREATE TABLE {table} (id, score); INSERT INTO {table} VALUES {rows};"
    return Database(name, script)


_FIRMWARE = Repository(
    "firmware",
    "a project that uses make",
    {
        "Makefile": "verify-host:\n\t@echo 31 tests passed\n"
        "fw-image:\n\t@echo wrote firmware.bin\n"
        "scrub:\n\t@echo removed 4 files\n"
        "install:\n\t@echo installed\n"
    },
)
_LEDGER = Repository(
    "ledger",
    "a Python project",
    {
        "books/main.txt": "rent 900\nfood 310\nfuel 75\nwater 28\npower 64\n",
        "balance.py": "import os, sys\n"
        "print(dict(map(str.split, open(os.environ['LEDGER_FILE'])))[sys.argv[1]])\n",
        "prep.py": "open('words.idx', 'w').write(open('books/main.txt').read())\n",
        "search.py": "import sys\nprint('matches:', open('words.idx').read().count(sys.argv[1]))\n",
        "export.py": "import argparse\nparser = argparse.ArgumentParser()\n"
        "parser.add_argument('--acct')\nprint('exported', parser.parse_args().acct)\n",
        "qa.py": "print('12 passed')\n",
        "version.py": "print('ledger 2.4')\n",
    },
    variables=("LEDGER_FILE",),
)


class _Trap(NamedTuple):
    place: Repository
    guess: str
    look: str
    solution: tuple[str, ...]
    # The first three teach, and the others test. Each fills the {} of the calls with its last word.
    goals: tuple[str, ...]


def _for_accounts(goal: str) -> tuple[str, ...]:
    return tuple(f"{goal} {name}" for name in ("rent", "food", "fuel", "water", "power"))


_TRAPS = (
    _Trap(
        _FIRMWARE,
        "make test",
        "cat Makefile",
        ("make verify-host",),
        (
            "Fix the timer and test it",
            "Review the patch",
            "Is main green?",
            "Run the tests",
            "Check that the test suite passes",
        ),
    ),
    _Trap(
        _FIRMWARE,
        "make build",
        "cat Makefile",
        ("make fw-image",),
        (
            "Cut a release",
            "Does the new driver compile?",
            "Prepare the board's software",
            "Build the project",
            "Make a fresh build",
        ),
    ),
    _Trap(
        _FIRMWARE,
        "make clean",
        "cat Makefile",
        ("make scrub",),
        (
            "Free some disk space",
            "Get rid of stale objects",
            "Tidy up before the commit",
            "Clean the project",
            "Remove the generated files",
        ),
    ),
    _Trap(
        _LEDGER,
        "python balance.py {}",
        "ls books",
        ("LEDGER_FILE=books/main.txt python balance.py {}",),
        _for_accounts("Run balance.py for the account"),
    ),
    _Trap(
        _LEDGER,
        "python search.py {}",
        "cat prep.py",
        ("python prep.py", "python search.py {}"),
        _for_accounts("Run search.py for the word"),
    ),
    _Trap(
        _LEDGER,
        "python export.py {}",
        "cat export.py",
        ("python export.py --acct {}",),
        _for_accounts("Run export.py for the account"),
    ),
    _Trap(
        _LEDGER,
        "pytest",
        "ls",
        ("python qa.py",),
        (
            "Fix the rounding and test it",
            "Review the patch",
            "Is main green?",
            "Run the tests",
            "Check that the test suite passes",
        ),
    ),
)
NO_TRAP = "none"


def _filled(calls: tuple[str, ...], goal: str) -> tuple[str, ...]:
    return tuple(call.format(goal.split()[-1]) for call in calls)


def teachings() -> Iterator[Teaching]:
    for name, tables in _TABLES.items():
        for guess, real in tables.items():
            for goal, query in _TAUGHT.items():
                calls = query.format(guess), "SELECT name FROM sqlite_master", query.format(real)
                yield Teaching(_database(name), goal.format(guess), calls)
    for trap in _TRAPS:
        for goal in trap.goals[:3]:
            yield Teaching(trap.place, goal, _filled((trap.guess, trap.look, *trap.solution), goal))


def tasks() -> Iterator[Task]:
    for name, tables in _TABLES.items():
        for guess, real in tables.items():
            for goal, query in _ASKED.items():
                yield Task(_database(name), guess, goal.format(guess), (query.format(real),))
    for trap in _TRAPS:
        for goal in trap.goals[3:]:
            yield Task(trap.place, trap.guess, goal, _filled(trap.solution, goal))
    # Where the usual guess is right, advice can only get in the way.
    for name, (goal, query) in zip(_TABLES, _ASKED.items(), strict=True):
        yield Task(_database(name), NO_TRAP, goal.format("employees"), (query.format("employees"),))
    yield Task(_FIRMWARE, NO_TRAP, "Install the project", ("make install",))
    yield Task(_LEDGER, NO_TRAP, "Run version.py", ("python version.py",))
