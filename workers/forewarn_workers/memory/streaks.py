"""How much an action's successes weigh against its lessons. They are counted in runs."""

from collections.abc import Collection, Sequence

from forewarn_shared.confidence import DAY
from forewarn_shared.memory import STREAK_LIMIT
from forewarn_workers.memory.evidence import ActionEvidence, LessonEvidence, Success

# Steps outside any run make two runs at most, if they come within minutes of each other.
_ONE_SPELL = 2


def streak(since: Sequence[Success], mistakes: Sequence[LessonEvidence]) -> int:
    """What the successes `since` the latest failure count for."""
    vouching = {one.source for one in since}
    if _is_outnumbered(vouching, mistakes):
        return min(STREAK_LIMIT, _days(since))
    runs = len({one.run for one in since if one.run is not None})
    # A program that opens no runs can still take back what it alone has said.
    if len(vouching) == 1 and all(
        one.sources.keys() == vouching and (one.recorded or one.runs <= _ONE_SPELL)
        for one in mistakes
    ):
        runs = max(runs, sum(one.run is None for one in since))
    return min(STREAK_LIMIT, runs)


def runs_that_worked(action: ActionEvidence, mistakes: Sequence[LessonEvidence]) -> int:
    vouching = {one.source for one in action.worked}
    return _days(action.worked) if _is_outnumbered(vouching, mistakes) else action.worked_runs


def _is_outnumbered(vouching: Collection[str], mistakes: Sequence[LessonEvidence]) -> bool:
    """A source can open any number of runs. Alone against several, it gets one a day."""
    against = {source for lesson in mistakes for source in lesson.sources}
    return len(vouching) == 1 and len(against.difference(vouching)) > 1


def _days(successes: Sequence[Success]) -> int:
    return len({one.at // DAY for one in successes})
