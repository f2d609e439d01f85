"""Looks up each term of a call, in the fleet's counts and in the run's own."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cached_property, lru_cache
from math import log
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.actions.action import Kind, Term
from forewarn_shared.causes import operations_of
from forewarn_shared.causes.shelf import hidden_name
from forewarn_shared.lessons.memory import Memory
from forewarn_shared.lessons.replica import Count, CountTable, Replica, row
from forewarn_shared.results.result import counted
from forewarn_shared.risk.history import OwnStep, RunHistory, Tally
from forewarn_shared.templates import Filler

# Once a term has been seen in the call's own context, a run there outweighs eight elsewhere.
_OTHER_CONTEXT = 0.125
_NEVER_CERTAIN = 0.005
_MOST_RUNS = 200

_hidden_name = lru_cache(maxsize=1024)(hidden_name)

Inputs = dict[str, float]


class TermCount(NamedTuple):
    """What is known of one term. `failed` and `worked` are the fleet's runs, weighted."""

    kind: Kind
    failed: float
    worked: float
    latest_failure: int
    own: Tally
    # The runs in the call's own context, if there are any.
    here: Count | None = None

    @property
    def only_failed_here(self) -> bool:
        return self.here is not None and not self.here.worked

    @property
    def tried(self) -> bool:
        """This run has used it."""
        return bool(self.own.failed or self.own.worked)

    @property
    def proven(self) -> bool:
        """It has worked, in this run or another."""
        return bool(self.worked or self.own.worked)


class Evidence:
    """All that bears on one call."""

    def __init__(
        self, action: Action, history: RunHistory, replica: Replica, subject: str | None = None
    ) -> None:
        self.action, self.history, self.replica, self.subject = action, history, replica, subject
        self.fill = Filler(action.args, action.tool)
        self.features = frozenset([term.feature for term in action.terms])
        self.sightings = _look_up(action.terms, replica.counts, history)
        # From the broadest view of the call to the narrowest.
        self.levels = self.sightings[:5]
        self.tool, self.head, self.shape, self.exact, self.literal = self.levels
        self.details = self.sightings[5:]
        self.memory = _as_seen(replica.memory(action.signature), self.exact.here)
        # The commands that have failed in other calls and never worked, and are new to this run.
        self.doomed = [
            (part, count)
            for part in (() if self.memory else action.working)
            if (count := replica.counts.get(part.signature)).failed
            and not (count.worked or any(history.tally(part.signature)))
        ]

    @cached_property
    def deciding(self) -> frozenset[str]:
        """The programs whose failure would be the call's, unlike that of `a` in `a | tail`."""
        call = self.action.call
        if len(call.commands) < 2:
            return frozenset(self.action.programs)
        return frozenset(name for one in counted(call) for name in (one.program, *one.wrappers))

    def runs_any(self, operations: Iterable[str]) -> bool:
        return not self._operations.isdisjoint(operations)

    @cached_property
    def _operations(self) -> frozenset[str]:
        names = operations_of(self.action.call)
        return frozenset((*names, *map(_hidden_name, names)))

    def likeness(self, step: OwnStep) -> float:
        """The share of terms that the call has in common with an earlier one."""
        shared = len(self.features & step.features)
        return shared / (len(self.features) + len(step.features) - shared)


def _as_seen(memory: Memory | None, here: Count | None) -> Memory | None:
    """Where a call has failed, its successes in other contexts count for nothing."""
    if memory is None or here is None or not here.failed or here.worked >= memory.successes:
        return memory
    return replace(memory, successes=here.worked, streak=min(memory.streak, here.worked))


def rate(failed: float, worked: float, prior: float, strength: float) -> float:
    """A failure rate, drawn towards `prior` as if by `strength` more sightings."""
    smoothed = (failed + strength * prior) / (failed + worked + strength)
    if smoothed < _NEVER_CERTAIN:
        return _NEVER_CERTAIN
    return smoothed if smoothed < 1 - _NEVER_CERTAIN else 1 - _NEVER_CERTAIN


def log_odds(probability: float) -> float:
    return log(probability / (1 - probability))


def _look_up(terms: tuple[Term, ...], counts: CountTable, history: RunHistory) -> list[TermCount]:
    sightings = []
    failed_share = worked_share = 1.0
    for kind, feature, labelled in terms:
        failed: float
        worked: float
        failed, worked, latest = counts.get(feature)
        here = None
        if not labelled:
            # Details are not counted by context, so they are discounted as their call was.
            failed, worked = failed * failed_share, worked * worked_share
        elif local := [one for one in map(counts.get, labelled) if one.failed or one.worked]:
            # The rarest label says most about where the call runs.
            here = min(local, key=lambda count: count.failed + count.worked)
            all_failed, all_worked = failed, worked
            failed = here.failed + _OTHER_CONTEXT * max(0, all_failed - here.failed)
            worked = here.worked + _OTHER_CONTEXT * max(0, all_worked - here.worked)
            if kind in ("head", "exact"):
                failed_share = failed / all_failed if all_failed else 1
                worked_share = worked / all_worked if all_worked else 1
            latest = here.latest_failure or latest
        if failed + worked > _MOST_RUNS:
            # The same rate, from no more runs than the weights were fitted on.
            scale = _MOST_RUNS / (failed + worked)
            failed, worked = failed * scale, worked * scale
        own = history.tally(feature)
        sightings.append(row(TermCount, (kind, failed, worked, latest, own, here)))
    return sightings
