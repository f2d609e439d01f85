"""What a run goes on to show about a cause: how it got past it, or that it is no longer there."""

from collections.abc import Iterator, Sequence
from typing import Literal, NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.causes import Failure, operations_of
from forewarn_shared.hashing import digest
from forewarn_shared.lessons.sighting import Reading
from forewarn_shared.results.result import counted
from forewarn_shared.wire.schema import Step

# The very same call worked: with nothing done between, after edits, or after something else.
# `passed`: in a run that had done nothing to prepare for it.
How = Literal["waited", "edited", "prepared", "passed"]

_SETS_UP = ("export", "unset", "set", "source", ".")


class Sequel(NamedTuple):
    how: How
    # The step that worked.
    step: Step
    # The key of the cause, or for `passed` a probe that may be some cause's.
    about: int


def probe_of(action: Action, failure: Failure) -> int:
    """What would have to work to show that the cause is gone."""
    named = failure.name.rpartition(".")[2].lower()
    if failure.family == "program":
        return digest("program", failure.name)
    # Any call that uses the table, the flag or the script will do.
    using = [one for one in failure.strikes if one.lower().endswith((f" {named}", f".{named}"))]
    if failure.kind == "usage" and using:
        return digest("operation", using[0])
    return literal_of(action)


def probes_in(reading: Reading) -> list[int]:
    """Those that a step has tried, and found to work."""
    if not (action := reading.action) or not action.terms or not _worked(reading):
        return []
    found, commands = [literal_of(action)], action.call.commands
    # A script that installs a program and then runs it shows nothing.
    if action.script and (action.read_only or len(action.working) == 1):
        ran = counted(action.call) if commands else []
        found += [digest("program", one.program) for one in ran if not one.assignments]
        if len(ran) == len(commands):
            found += [digest("operation", one) for one in operations_of(action.call) if " " in one]
    return found


def sequels(steps: Sequence[Reading], window: int) -> Iterator[Sequel]:
    """Takes a run's steps in order. None looks back further than `window` steps."""
    calls = [(one, one.action) for one in steps if one.action and one.action.terms and one.result]
    for at, (step, action) in enumerate(calls):
        if not (_worked(step) and isinstance(event := step.event, Step)):
            continue
        earlier = calls[max(0, at - window) : at]
        tries = [i for i, (_, one) in enumerate(earlier) if literal_of(one) == literal_of(action)]
        if tries and (failure := earlier[tries[-1]][0].failure):
            yield Sequel(_how([one for _, one in earlier[tries[-1] + 1 :]]), event, failure.key)
        elif at < window and not any(_may_prepare(one, action) for _, one in earlier):
            yield from (Sequel("passed", event, probe) for probe in probes_in(step))


def _how(between: list[Action]) -> How:
    if all(one.programs == ("sleep",) for one in between):
        return "waited"
    acting = [one for one in between if not one.read_only]
    edits = all(one.call.effects == {"write"} and one.language != "sql" for one in acting)
    return "edited" if acting and edits else "prepared"


def _may_prepare(earlier: Action, action: Action) -> bool:
    """Reading a file prepares for writing it, so even a look at the same thing counts."""
    if not earlier.read_only or any(one in _SETS_UP for one in earlier.programs):
        return True
    return not earlier.names.isdisjoint(action.names) if action.script else not action.read_only


def _worked(reading: Reading) -> bool:
    return reading.result is not None and reading.result.kind == "success"


def literal_of(action: Action) -> int:
    """The same only for the very same call, ids and all."""
    return action.terms[4].feature if action.terms else action.signature
