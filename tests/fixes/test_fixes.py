import random
from typing import Any

import pytest

from forewarn_shared.actions import parse_call
from forewarn_shared.fixes import WINDOW, MinedFix, RunStep, mine_fixes
from forewarn_shared.templates import fill_template

NO_GIT = "sh: 1: git: not found"
CLONE = "git clone https://code.example/ngozi/ledger.git"


def call(tool: str, error: str | None = None, /, **args: Any) -> RunStep:
    return RunStep(parse_call(tool, args), error is None, error or "")


def sh(command: str, error: str | None = None) -> RunStep:
    return call("bash", error, command=command)


def sql(query: str, error: str | None = None) -> RunStep:
    return call("sql", error, query=query)


def only(*steps: RunStep) -> MinedFix:
    (fix,) = mine_fixes(steps)
    return fix


def prepared(command: str, error: str, between: str) -> MinedFix:
    return only(sh(command, error), sh(between), sh(command))


def test_install_is_credited_among_other_steps() -> None:
    steps = [sh("ls"), sh("apt-get install -y git"), sh("mkdir notes"), sh("pip install rich")]
    fix = only(sh(CLONE, NO_GIT), *steps, sh(CLONE))
    assert (fix.failed, fix.worked, fix.hazard) == (0, 5, None)
    assert fix.text == "first run: apt-get install -y git"


def test_spellings_of_one_install_agree() -> None:
    spellings = [
        "apt-get install -y git",
        "apt install git",
        "apt-get update && apt-get install -y -qq git 2>&1 | tail -3",
        "DEBIAN_FRONTEND=noninteractive apt-get -y install curl git",
    ]
    keys = {prepared(CLONE, NO_GIT, one).key for one in spellings}
    assert len(keys) == 1
    for other in ("apk add git", "sudo apt install git", "apt install --force-yes git"):
        assert prepared(CLONE, NO_GIT, other).key not in keys


@pytest.mark.parametrize(
    ("command", "error", "between"),
    [
        ("cp a.txt out/", "cp: cannot create regular file 'out/': No such file", "mkdir -p out"),
        ("echo 1 > out/a", "sh: out/a: No such file or directory", "mkdir -p out"),
        ("python a.py", "ModuleNotFoundError: No module named 'yaml'", "pip install pyyaml"),
        ("python a.py", "ModuleNotFoundError: No module named 'cv2'", "pip install opencv-python"),
        ("python a.py", "ImportError: numpy is too new", "pip install 'numpy<2'"),
        ("node a.js", "Error: Cannot find module 'express'", "npm install express"),
        ("node a.js", "Error: Cannot find module 'express'", "npm ci"),
        (CLONE, NO_GIT, "apt-get update && apt-get install -y git"),
        ("apt-get install -y jq", "E: Unable to locate package jq", "apt-get update"),
        ("pip install lxml", "Failed to build lxml", "apt-get install -y build-essential"),
        ("psql -l", "connection refused", "service postgresql start"),
        ("git add .", "fatal: not a git repository", "git init"),
        ("pytest", "bash: pytest: command not found", "source .venv/bin/activate"),
    ],
)
def test_harmless_preparation_is_offered_as_it_was_run(
    command: str, error: str, between: str
) -> None:
    fix = prepared(command, error, between)
    assert (fix.text, fix.hazard) == (f"first run: {between}", None)


def test_preparation_in_the_same_script_counts() -> None:
    fix = only(sh(CLONE, NO_GIT), sh(f"apt-get install -y git && {CLONE}"))
    assert fix.text == "first run: apt-get install -y git"


def test_each_of_two_errors_gets_its_own_install() -> None:
    run = "python a.py"
    steps = [
        sh(run, "No module named 'rich'"),
        sh("pip install rich"),
        sh(run, "No module named 'numpy'"),
        sh("pip install numpy"),
        sh(run),
    ]
    assert [(fix.failed, fix.text) for fix in mine_fixes(steps)] == [
        (0, "first run: pip install rich"),
        (2, "first run: pip install numpy"),
    ]


def test_another_tool_can_prepare() -> None:
    error = "cart is not open"
    fix = only(
        call("add_item", error, sku="A-17"),
        call("open_cart", owner="Ngozi Okafor"),
        call("add_item", sku="A-17"),
    )
    assert fix.text == "first call: open_cart(owner=<value>)"


@pytest.mark.parametrize(
    ("before", "error", "after", "text"),
    [
        ("python a.py", "python: not found", "python3 a.py", "use python3 instead of python"),
        ("pip install torch", "Killed", "pip install --no-cache-dir torch", "add --no-cache-dir"),
        ("cp a b", "cp: -r not specified; omitting directory 'a'", "cp -r a b", "add -r"),
        ("ls --colour a", "ls: unrecognized option '--colour'", "ls a", "drop --colour"),
        ("sudo make", "sudo: command not found", "make", "drop sudo"),
        ("gcc --version", "gcc: command not found", "curl --version", None),
        ("ls a", "ls: timed out", "ls -l a", None),
        ("cat a.txt", "cat: a.txt: No such file", "cat b.txt", None),
    ],
)  # fmt: skip
def test_changed_command_is_a_fix_only_if_the_error_explains_it(
    before: str, error: str, after: str, text: str | None
) -> None:
    found = [fix.text for fix in mine_fixes([sh(before, error), sh(after)])]
    assert found == ([text] if text else [])


@pytest.mark.parametrize(
    "error",
    ["no such column: name", "Unknown column 'c.name' in x", 'column "name" does not exist'],
)
def test_column_is_replaced_in_any_dialect(error: str) -> None:
    failing, working = "SELECT c.name FROM clients c", "SELECT full_name FROM clients"
    lookup, fix = mine_fixes([sql(failing, error), sql("DESCRIBE clients"), sql(working)])
    assert (fix.text, fix.worked) == ("use column full_name instead of name in table clients", 2)
    assert lookup.text == "look up the real column names first: DESCRIBE <table>"
    assert (lookup.reach, fix.reach) == ("fallback", None)


def test_next_table_looked_at_is_no_fix() -> None:
    failing = sql("DESC client", "no such table: client")
    assert mine_fixes([failing, sql("DESC books")]) == []
    assert only(failing, sql("DESC clients")).text == "use table clients instead of client"


def test_column_of_another_table_is_no_fix() -> None:
    failing = sql("SELECT name FROM clients WHERE id = 1", "no such column: name")
    assert mine_fixes([failing, sql("SELECT title FROM books WHERE id = 1")]) == []


@pytest.mark.parametrize(
    ("before", "error", "after", "text"),
    [
        ({"path": "a"}, "give an offset", {"path": "a", "offset": 9}, "pass argument offset"),
        ({"file": "a"}, "unknown: file", {"path": "a"}, "use argument path instead of file"),
        ({"path": "a", "deep": 1}, "unknown option deep", {"path": "a"}, "drop argument deep"),
        ({"to": "a"}, "not a valid list", {"to": ["a"]}, "pass argument to as a list"),
        ({"day": "3 May"}, "bad format", {"day": "2031-05-03"}, "pass argument day as YYYY-MM-DD"),
        ({"order_id": "17"}, "order_id 17 not found", {"order_id": "18"}, None),
        ({"path": "a"}, "timed out", {"path": "a", "offset": 9}, None),
    ],
)  # fmt: skip
def test_changed_argument_is_a_fix_only_if_the_error_explains_it(
    before: dict[str, Any], error: str, after: dict[str, Any], text: str | None
) -> None:
    found = [fix.text for fix in mine_fixes([call("load", error, **before), call("load", **after)])]
    assert found == ([text] if text else [])


@pytest.mark.parametrize("between", ["which git", "touch notes.txt", "sleep 5", "python other.py"])
def test_step_that_merely_came_next_is_no_fix(between: str) -> None:
    assert mine_fixes([sh(CLONE, NO_GIT), sh(between), sh(CLONE)]) == []


def test_install_is_no_fix_for_a_timeout() -> None:
    assert mine_fixes([sh(CLONE, "timed out"), sh("pip install rich"), sh(CLONE)]) == []


def test_install_that_did_not_help_is_no_fix() -> None:
    steps = [sh(CLONE, NO_GIT), sh("apt install git"), sh(CLONE, NO_GIT), sh(CLONE)]
    assert mine_fixes(steps) == []


def test_empty_folder_is_no_fix_for_a_search() -> None:
    assert mine_fixes([sh("ls out", "out: No such file"), sh("mkdir out"), sh("ls out")]) == []


@pytest.mark.parametrize(
    "hidden",
    ["{} || true", "{}; echo done", "{} 2>&1 | head", "set +e; {}", "{} &", "if {}; then :; fi"],
)
def test_hidden_exit_status_proves_nothing(hidden: str) -> None:
    failing, later = sh(CLONE, NO_GIT), sh(hidden.format(CLONE))
    assert mine_fixes([failing, later]) == []
    assert mine_fixes([failing, sh("apt-get install -y git"), later]) == []


def test_private_path_is_shown_only_to_a_run_that_holds_it() -> None:
    command = "cp a.txt zanzibar/q3/a.txt"
    fix = prepared(command, "zanzibar/q3/a.txt: No such file", "mkdir -p zanzibar/q3")
    assert "zanzibar" not in fix.text
    assert fill_template(fix.text, {"command": command}) == "first run: mkdir -p zanzibar/q3"
    assert fill_template(fix.text, {"command": "cp a b"}) == "first run: mkdir -p <path>"


def test_values_of_a_preparation_are_masked() -> None:
    error = "Who are you? Run\n  git config --global user.email you@example.com"
    fix = prepared("git commit -m x", error, "git config --global user.email ngozi@mail.example")
    assert fix.text == "first run: git config --global user.email <value>"


def test_unquoted_value_is_not_offered_as_a_column() -> None:
    failing = sql("SELECT id FROM clients WHERE town = Enugu", "no such column: Enugu")
    assert mine_fixes([failing, sql("SELECT id FROM clients WHERE town = Kano")]) == []


def test_fix_reaches_no_further_than_the_window() -> None:
    def run(gap: int) -> list[RunStep]:
        return [sh(CLONE, NO_GIT), sh("apt install git"), *[sh("ls")] * (gap - 2), sh(CLONE)]

    assert only(*run(WINDOW)).worked == WINDOW
    assert mine_fixes(run(WINDOW + 1)) == []


def test_any_run_gives_the_same_fixes_whole_or_a_window_at_a_time() -> None:
    chance = random.Random(0)
    words = [
        "git",
        "sudo",
        "apt install",
        "mkdir",
        "out",
        "&&",
        "|",
        ";",
        "'",
        "$(",
        "<<E",
        ">",
        "é",
    ]
    errors = [None, None, NO_GIT, "out: No such file", "permission denied", ""]
    steps = [
        sh(" ".join(chance.choices(words, k=chance.randrange(4))), chance.choice(errors))
        if chance.random() < 0.7
        else chance.choice([sh("git log", NO_GIT), sh("apt install git"), sh("git log")])
        for _ in range(400)
    ]
    whole = {(fix.failed, fix.worked, fix.key) for fix in mine_fixes(steps)}
    windowed = {
        (start + fix.failed, end, fix.key)
        for end in range(len(steps))
        for start in [max(0, end - WINDOW)]
        for fix in mine_fixes(steps[start : end + 1])
        if start + fix.worked == end
    }
    assert whole and whole == windowed


def test_fix_carries_its_kind() -> None:
    assert prepared(CLONE, NO_GIT, "apt install git").kind == "prepare"
    assert only(sh("python a.py", "python: not found"), sh("python3 a.py")).kind == "change"


@pytest.mark.parametrize(
    ("error", "between", "offered", "unexplained"),
    [
        ("No module named 'yaml'", "pip install pyyaml", None, False),
        ("No module named 'yaml'", "pip install PyYAML==6.0", None, False),
        ("No module named 'PIL'", "pip install pillow rich", "pip install pillow", False),
        ("No module named 'yaml'", "pip install pyyaml yaml-tools", "pip install pyyaml", False),
        ("No module named 'yaml'", "pip install -r requirements.txt", None, False),
        ("Cannot find module 'express'", "npm ci", None, False),
        ("ffi.h: No such file", "apt-get install -y libffi-dev", None, False),
        ("No module named 'yaml'", "pip install acme-tools", None, True),
        ("No module named 'yaml'", "pip install yaml-tools", None, True),
        ("No module named 'yaml'", "pip install module", None, True),
        ("No module named 'yaml'", "pip install pyyaml -r extras.txt", None, True),
        ("No module named 'yaml'", "conda install -c acme pyyaml", None, True),
        ("sh: 1: jq: not found", "apt-get install -y netcat", None, True),
    ],
)
def test_install_that_the_error_does_not_account_for_is_marked(
    error: str, between: str, offered: str | None, unexplained: bool
) -> None:
    fix = prepared("./start", error, between)
    assert fix.unexplained == unexplained
    assert unexplained or fix.text == f"first run: {offered or between}"


def test_another_package_is_unexplained_and_another_version_is_not() -> None:
    failing = sh("pip install rich==99", "No matching distribution found for rich==99")
    assert not only(failing, sh("pip install rich==13")).unexplained
    failing = sh("pip install yaml", "No matching distribution found for yaml")
    assert only(failing, sh("pip install yaml2")).unexplained


@pytest.mark.parametrize(
    "between",
    [
        "bash -c 'pip install pyyaml'",
        "cd app\npip install pyyaml 2>&1 | tail -3",
        "pip install pyyaml | pip install acme-tools",
        'pip install pyyaml ac""me-tools',
        "EXTRA=acme-tools; pip install pyyaml $EXTRA",
    ],
)
def test_only_the_needed_install_is_offered_however_it_was_run(between: str) -> None:
    fix = prepared("./start", "No module named 'yaml'", between)
    assert (fix.text, fix.unexplained) == ("first run: pip install pyyaml", False)


def test_error_behind_a_hidden_exit_status_mends_nothing() -> None:
    command = "make 2>&1 | tail -5"
    steps = [sh(command, "sh: 1: make: not found"), sh("apt install make")]
    action = parse_call("bash", {"command": command})
    assert mine_fixes([*steps, RunStep(action, True, "make: *** [all] Error 2")]) == []
    assert only(*steps, RunStep(action, True, "built")).text == "first run: apt install make"


def test_statement_can_prepare() -> None:
    failing, making = "SELECT id FROM drafts", "create table if not exists `drafts` (id int)"
    fix = only(sql(failing, "no such table: drafts"), sql(making), sql(failing))
    assert (fix.kind, fix.worked) == ("prepare", 2)
