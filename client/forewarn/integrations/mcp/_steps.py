"""Tools that review a step and report how it went."""

from collections import OrderedDict
from dataclasses import asdict, replace
from typing import Any

from forewarn._errors import GuardrailError
from forewarn._guard import Guard
from forewarn._run import Run
from forewarn.integrations.mcp._lessons import findings_of
from forewarn_shared.errors import InvalidInput
from forewarn_shared.privacy.outgoing import check_one_action
from forewarn_shared.review import Decision

_MOST_RUNS = 256
_MOST_OPEN = 1_000


class StepTools:
    """The docstrings of these methods are what the model reads."""

    def __init__(self, guard: Guard, *, one_client: bool) -> None:
        self._guard, self._one_client = guard, one_client
        # Only ids that were made here are accepted, so a caller cannot join somebody else's run.
        self._runs: OrderedDict[str, Run] = OrderedDict()
        self._open: OrderedDict[str, Run] = OrderedDict()

    async def review_step(
        self,
        tool: str | None = None,
        args: dict[str, Any] | None = None,
        action: str | None = None,
        run_id: str | None = None,
        goal: str | None = None,
        acknowledged: bool = False,
    ) -> dict[str, Any]:
        """Check a step against other agents' failures, and for loops, before you take it.

        Give `tool` with its `args`, or an `action` in a sentence. Give `goal` on the first step
        of a task, and the `run_id` that comes back on the rest. Read `notes`; if `proceed` is
        false, do not take the step. Afterwards call report_step.
        """
        check_one_action(action, tool, args)
        run, stopped = self._run(run_id, goal), None
        try:
            review = await run.before_step(action, tool=tool, args=args, acknowledged=acknowledged)
        except GuardrailError as error:
            review, stopped = error.review, str(error)
        else:
            self._open[review.step_id] = run
            if len(self._open) > _MOST_OPEN:
                self._open.popitem(last=False)
        answer = {"run_id": run.run_id, "step_id": review.step_id, "proceed": stopped is None}
        notes, told = review.as_prompt(), review._telling.findings
        if review._telling.hushed:
            if not told.warnings:
                return answer
            # A run that is held out still hears of rules and firm lessons, and of nothing else.
            review = replace(review, **vars(told), decision=Decision())
        advice = {"notes": notes, "decision": asdict(review.decision)}
        return {**answer, "stopped": stopped, **advice, **findings_of(review)}

    async def report_step(self, step_id: str, ok: bool, output: str = "") -> dict[str, Any]:
        """Report whether a reviewed step worked, with its output or its error.

        Do not report a step that was refused, interrupted or never taken.
        """
        if (run := self._open.pop(step_id, None)) is None:
            raise InvalidInput("that step is not open: it was stopped, reported or never reviewed")
        run.after_step(step_id, ok=ok, output=output)
        return {"status": "reported"}

    def _run(self, run_id: str | None, goal: str | None) -> Run:
        if run_id is None and not goal and self._one_client:
            run_id = next(reversed(self._runs), None)
        if run_id is None:
            run = self._guard.run(goal or "")
            self._runs[run.run_id] = run
            if len(self._runs) > _MOST_RUNS:
                self._runs.popitem(last=False)
            return run
        if run_id not in self._runs:
            raise InvalidInput("this server has no such run; leave run_id out to start one")
        self._runs.move_to_end(run_id)
        return self._runs[run_id]
