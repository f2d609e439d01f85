"""Loop analysis of steps that were recorded, or reported with no guard."""

from collections.abc import Sequence

from forewarn_shared.errors import InvalidInput
from forewarn_shared.loops.report import LoopReport
from forewarn_shared.loops.signals import Detector
from forewarn_shared.loops.watch import Watch
from forewarn_shared.privacy.outgoing import Outgoing, SafeCall
from forewarn_shared.results import read_result
from forewarn_shared.run.log import MARK_KEY, mark_of
from forewarn_shared.run.proposal import Origin, observed
from forewarn_shared.settings.loops import LoopSettings
from forewarn_shared.text import as_text, cut
from forewarn_shared.traces import RecordedRun

# Reports end up in logs, so they are rid of secrets as events are.
_OUTGOING = Outgoing(None, {})


def analyze(
    run: RecordedRun, settings: LoopSettings, detectors: Sequence[Detector] = ()
) -> LoopReport:
    """Goes on after a stop, as the recorded run did."""
    watch = Watch(settings, detectors)
    for step in run.steps:
        if step.kind == "user":
            watch.user()
        elif step.kind == "reasoning":
            watch.said(step.kind)
        else:
            who = step.agent or run.agent, step.caller
            result = step.ok, step.output, step.at
            observe(watch, step.tool, step.args, *result, *who, step.tokens, step.cost)
    return watch.report(run.run_id)


def observe(
    watch: Watch,
    tool: str,
    args: object,
    ok: bool | None,
    output: object,
    at: float | None,
    agent: str | None,
    caller: str | None,
    tokens: int | None,
    cost: float | None,
) -> None:
    try:
        call = _OUTGOING.call(None, tool, args)
    except InvalidInput:
        # A call that is too large to publish can still be repeated.
        call = SafeCall(cut(as_text(tool), 200), {"input": _OUTGOING.text(args)})
    step = observed(call, Origin(at, agent, caller), mark_of(call.withheld, MARK_KEY))
    entry = watch.begin(step)
    step.ok, step.tokens, step.cost = None if ok is None else bool(ok), tokens, cost
    text = output if isinstance(output, str) else read_result(output).text
    step.output = _OUTGOING.text(text, withheld=call.withheld)
    watch.end(step, entry)
