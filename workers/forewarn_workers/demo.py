"""A small fleet of scripted agents on real tools, without the guard and then with it."""

import contextlib
import re
import sqlite3
import subprocess
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import NamedTuple

from forewarn import SyncGuard, SyncRun
from forewarn_shared.errors import Unavailable
from forewarn_shared.prompt import printable, shorten

# The demo's world: a folder with a SQLite database and some files, and two real tools.


class Call(NamedTuple):
    tool: str
    args: dict[str, str]

    def __str__(self) -> str:
        return f"{self.tool}: {' '.join(self.args.values())}"


class Result(NamedTuple):
    ok: bool
    output: str


@contextlib.contextmanager
def workspace() -> Iterator[Path]:
    """Each agent gets a fresh copy, so only the guard carries anything from one to the next."""
    with tempfile.TemporaryDirectory(prefix="forewarn-demo") as name:
        folder = Path(name)
        (folder / "conf").mkdir()
        (folder / "conf" / "settings.toml").write_text('currency = "EUR"\n')
        (folder / "report.csv").write_text("day,total\nmonday,1250\n")
        with contextlib.closing(sqlite3.connect(folder / "shop.db")) as database, database:
            database.execute("CREATE TABLE orders (id INTEGER PRIMARY KEY, amount_cents INTEGER)")
            database.execute("INSERT INTO orders (amount_cents) VALUES (500), (750)")
        yield folder


def execute(call: Call, folder: Path) -> Result:
    try:
        if call.tool == "sql":
            with contextlib.closing(sqlite3.connect(folder / "shop.db")) as database:
                return Result(True, str(database.execute(call.args["query"]).fetchall()))
        done = subprocess.run(
            call.args["command"], shell=True, cwd=folder, capture_output=True, text=True, timeout=30
        )
        return Result(done.returncode == 0, (done.stdout + done.stderr).strip())
    except sqlite3.Error as error:
        return Result(False, str(error))
    except OSError as error:
        return Result(False, str(error.strerror))


# A scripted agent. For each task it has a first idea, which is wrong, and a way round.


GOAL = "Total the orders, look up the currency and file the report"
_WORD = re.compile(r"[\w./]+")
_SWAP = re.compile(r"`?([\w./]+)`? instead of `?([\w./]*\w)")
_FIRST = re.compile(r"first run: `?([\w ./-]*\w)")


class Task(NamedTuple):
    first_idea: Call
    way_round: list[Call]
    # Only some agents can work the way round out for themselves.
    needs_insight: bool = False


_FILE_REPORT = Call("shell", {"command": "cp report.csv out/report.csv"})
TASKS = [
    Task(
        Call("sql", {"query": "SELECT sum(amount) FROM orders"}),
        [Call("sql", {"query": "SELECT sum(amount_cents) FROM orders"})],
    ),
    Task(
        Call("shell", {"command": "confget currency"}),
        [Call("shell", {"command": "grep currency conf/settings.toml"})],
    ),
    Task(
        _FILE_REPORT, [Call("shell", {"command": "mkdir -p out"}), _FILE_REPORT], needs_insight=True
    ),
]


def plan_from(text: str, task: Task, *, about_it: bool = False) -> list[Call] | None:
    """Stands in for a model. It has the words that a model would be given, and nothing else."""
    idea = task.first_idea
    [(name, value)] = idea.args.items()
    words = set(_WORD.findall(value))
    for line in text.splitlines():
        if (swap := _SWAP.search(line)) and swap[2] in words:
            return [Call(idea.tool, {name: value.replace(swap[2], swap[1])})]
        if not about_it and words.isdisjoint(_WORD.findall(line)):
            continue
        if first := _FIRST.search(line):
            return [Call("shell", {"command": first[1]}), idea]
        if not task.needs_insight:
            return task.way_round
    return None


class Agent:
    def __init__(
        self,
        folder: Path,
        run: SyncRun | None,
        say: Callable[[str, str], None],
        *,
        knows_the_ropes: bool,
    ) -> None:
        self._knows_the_ropes = knows_the_ropes
        self._folder, self._run, self._say = folder, run, say
        self._briefing = self._hint = ""
        self.calls = self.failures = 0

    def work(self) -> bool:
        if self._run is not None:
            self._briefing = self._read("briefed", self._run.briefing().as_prompt())
        return all([self._do(task) for task in TASKS])  # noqa: C419  Every task is attempted.

    def _do(self, task: Task) -> bool:
        if (plan := plan_from(self._briefing, task)) is None:
            if self._attempt(task.first_idea):
                return True
            can_tell = self._knows_the_ropes or not task.needs_insight
            plan = plan_from(self._hint, task, about_it=True)
            plan = plan or (task.way_round if can_tell else None)
        return plan is not None and all(map(self._attempt, plan))

    def _attempt(self, call: Call) -> bool:
        run = self._run
        review = run.before_step(tool=call.tool, args=call.args) if run else None
        result = execute(call, self._folder)
        self.calls += 1
        self.failures += not result.ok
        self._say("ok" if result.ok else "FAILED", str(call))
        if not result.ok:
            self._say("", f"  {shorten(result.output, 84)}")
        if run is not None and review is not None:
            hint = run.after_step(review, ok=result.ok, output=result.output)
            self._hint = self._read("hint", hint.as_prompt() if hint else "")
        return result.ok

    def _read(self, label: str, text: str) -> str:
        for number, line in enumerate(text.splitlines()):
            self._say("" if number else label, printable(line))
        return text


# Runs both passes, and prints what happened.


_AGENTS = 6
_CLEVER = 2
_PATIENCE = 60.0


def show(url: str, namespace: str) -> None:
    def connect() -> SyncGuard:
        return SyncGuard(
            url, namespace, policy="warn", deadline=_PATIENCE, connect_timeout=_PATIENCE
        )

    print(f"\n{_AGENTS} agents get the same job, each in a fresh folder with real tools.")
    print(f"Only the first {_CLEVER} can work out for themselves why copying the report fails.")
    print("\nWithout the guard")
    unguarded = _one_pass(None, in_full=())
    print("\nWith the guard")
    guarded = _one_pass(connect, in_full=(1, _CLEVER + 1))
    _prose(connect)
    print(f"\nFailed calls: {unguarded} without the guard, {guarded} with it.")


def _settle(guard: SyncGuard) -> None:
    if not guard.settle(_PATIENCE):
        raise Unavailable("the demo's worker did not keep up")


def _say(label: str, text: str) -> None:
    print(f"    {label:9}{text}")


def _one_pass(connect: Callable[[], SyncGuard] | None, in_full: tuple[int, ...]) -> int:
    failures = 0
    for number in range(1, _AGENTS + 1):
        name, loud = f"agent-{number}", number in in_full
        if loud:
            print(f"  {name}")
        with contextlib.ExitStack() as held:
            guard = held.enter_context(connect()) if connect else None
            run = held.enter_context(guard.run(GOAL, agent=name)) if guard else None
            folder, say = held.enter_context(workspace()), _say if loud else lambda *_: None
            agent = Agent(folder, run, say, knows_the_ropes=number <= _CLEVER)
            done = agent.work()
            if guard is not None and run is not None:
                run.finish(success=done)
                _settle(guard)
        verdict = "job done" if done else "job NOT done"
        print(
            f"  {'' if loud else name:9} {agent.failures} of {agent.calls} calls failed, {verdict}"
        )
        failures += agent.failures
    return failures


def _prose(connect: Callable[[], SyncGuard]) -> None:
    print("\nLessons can be written down too, and are found by meaning")
    lesson = "delete the old log files"
    with connect() as guard:
        guard.record(lesson, "the auditors still needed them", "a day spent on restores")
        _settle(guard)
        _say("record", lesson)
        for plan in "remove the old logs", "compress the old log files":
            review = guard.before_step(plan)
            why = f"  ({printable(review.warnings[0].feedback)})" if review.warnings else ""
            _say("warned" if review.warnings else "ok", plan + why)
