"""What the monitor and a live run both hand to the loop rules."""

from collections.abc import Iterable

from forewarn_shared.errors import InvalidInput
from forewarn_shared.loops.signals import Detector
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.privacy.outgoing import SafeCall


def observed(
    call: SafeCall, at: float | None, agent: str | None, caller: str | None
) -> ObservedStep:
    tool, args = (call.tool, call.args or {}) if call.tool else ("action", {"text": call.action})
    # Calls that differ only in what was withheld are different calls. This hash is salted for
    # each process, so it tells nothing about a secret to whoever sees a call's identity.
    withheld = hash(frozenset(call.withheld)) if call.withheld else 0
    return ObservedStep(tool, args, at=at, agent=agent, caller=caller, withheld=withheld)


def checked_detectors(detectors: Iterable[Detector]) -> tuple[Detector, ...]:
    given = tuple(detectors)
    if not all(map(callable, given)):
        raise InvalidInput("a detector is a function of a step and the steps up to it")
    return given
