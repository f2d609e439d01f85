"""A scripted agent. For each task it has a first idea, which is wrong, and a way round."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

from forewarn import StepWarning, SyncRun
from forewarn_shared.prompt import shorten, times
from forewarn_workers.demo.tools import Call, execute

GOAL = "Total the orders, look up the currency and file the report"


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
        Call("read_file", {"path": "settings.toml"}),
        [Call("read_file", {"path": "conf/settings.toml"})],
    ),
    Task(
        _FILE_REPORT, [Call("shell", {"command": "mkdir -p out"}), _FILE_REPORT], needs_insight=True
    ),
]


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
        self.calls = self.failures = 0

    def work(self) -> bool:
        return all([self._do(task) for task in TASKS])  # noqa: C419  Every task is attempted.

    def _do(self, task: Task) -> bool:
        outcome = self._attempt(task.first_idea, heed=True)
        if outcome is True:
            return True
        plan = task.way_round
        if isinstance(outcome, StepWarning) and outcome.fix_kind == "prepare":
            # This stands in for a model, which would read the command out of the note.
            command = (outcome.fix or "").partition(": ")[2]
            plan = [Call("shell", {"command": command}), task.first_idea]
        elif task.needs_insight and not self._knows_the_ropes:
            return False
        return all(self._attempt(call, heed=False) is True for call in plan)

    def _attempt(self, call: Call, *, heed: bool) -> bool | StepWarning:
        """Whether the call worked, or the warning that kept the agent from making it."""
        run = self._run
        review = run.before_step(tool=call.tool, args=call.args) if run else None
        if heed and review is not None and review.warnings:
            warning = review.warnings[0]
            self._say("warned", str(call))
            self._say(
                "", f"  it failed {times(warning.frequency)}: {shorten(warning.feedback, 70)}"
            )
            if warning.fix:
                self._say(
                    "", f"  fix, found by {warning.fix_runs} runs: {shorten(warning.fix, 70)}"
                )
            return warning
        result = execute(call, self._folder)
        if run is not None and review is not None:
            run.after_step(review, ok=result.ok, output=result.output)
        self.calls += 1
        self.failures += not result.ok
        self._say("ok" if result.ok else "FAILED", str(call))
        if not result.ok:
            self._say("", f"  {shorten(result.output, 84)}")
        return result.ok
