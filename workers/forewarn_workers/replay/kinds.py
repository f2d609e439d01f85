"""Groups a replay's calls by kind. Reports get passed around, so kinds are templates."""

from collections.abc import Hashable
from dataclasses import asdict, dataclass
from typing import Any

from forewarn import Review, StepWarning
from forewarn._traces import RecordedRun, RecordedStep
from forewarn_shared.errors import InvalidInput
from forewarn_shared.privacy.outgoing import Outgoing, SafeCall
from forewarn_shared.templates import call_template, error_signature, error_template, fill_template
from forewarn_workers.replay.player import Played

REDACTING = Outgoing(None, {})
MOST_LISTED = 10


@dataclass
class _Kind:
    call: str
    error: str
    # Where it was first seen.
    run_id: str
    step: int
    calls: int = 0
    runs: int = 0
    warned: int = 0
    fix: str | None = None


def redacted(step: RecordedStep) -> SafeCall | None:
    """The call as the client would send it, or None if it is too large for that."""
    try:
        return REDACTING.call(None, step.tool, step.args)
    except InvalidInput:
        return None


def learned(review: Review) -> list[StepWarning]:
    """A namespace's own rules foretell no failure, so theirs are neither right nor false alarms."""
    return [warning for warning in review.warnings if warning.rule is None]


def place(run: RecordedRun, index: int) -> dict[str, Any]:
    return {"run_id": REDACTING.label(run.run_id), "step": index}


class Kinds:
    def __init__(self) -> None:
        self._failures: dict[Hashable, _Kind] = {}
        self._false_alarms: dict[Hashable, _Kind] = {}

    def add(self, played: Played) -> None:
        in_this_run = {}
        for index, review in played.reviews.items():
            step, warning = played.run.steps[index], next(iter(learned(review)), None)
            if step.ok is None or (step.ok and not warning) or not (call := redacted(step)):
                continue
            kind = self._kind(played.run, index, call, warning if step.ok else None)
            kind.calls += 1
            kind.warned += warning is not None
            if not step.ok:
                kind.fix = next((one.fix for one in review.warnings if one.fix), kind.fix)
            in_this_run[id(kind)] = kind
        for kind in in_this_run.values():
            kind.runs += 1

    def repeated_failures(self) -> list[dict[str, Any]]:
        return _commonest([one for one in self._failures.values() if one.calls > 1])

    def false_alarms(self) -> list[dict[str, Any]]:
        return _commonest(list(self._false_alarms.values()))

    def _kind(
        self, run: RecordedRun, index: int, call: SafeCall, cited: StepWarning | None
    ) -> _Kind:
        """That of a failure or, given the warning that it proved wrong, of a call that worked."""
        tool, args = call.tool or "", call.args or {}
        said = cited.feedback if cited else run.steps[index].output
        template = call_template(tool, args)
        error = error_template(tool, args, REDACTING.text(said, withheld=call.withheld))
        kinds = self._false_alarms if cited else self._failures
        key = template, error_signature(error)
        if key not in kinds:
            kinds[key] = _Kind(template, fill_template(error, {}), **place(run, index))
        return kinds[key]


def _commonest(kinds: list[_Kind]) -> list[dict[str, Any]]:
    kinds.sort(key=lambda one: (-one.runs, -one.calls))
    return [asdict(one) for one in kinds[:MOST_LISTED]]
