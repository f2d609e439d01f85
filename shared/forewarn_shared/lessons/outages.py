"""Recognises incidents: a step that usually works starts failing in several runs at once."""

from collections import defaultdict, deque
from collections.abc import Sequence
from typing import NamedTuple

# "Usually works": in the latest runs among this many outcomes before the failures began.
HISTORY = 200
_LATEST_RUNS = 10
_LEAST_RUNS = 5
_USUALLY = 0.9
# "Several runs at once": with one error, this soon after the first failure.
RUNS = 3
WITHIN = 300.0
WITHIN_FAILURES = 50
# An incident that has struck this many runs is not over on the word of one.
WIDESPREAD = 10
# What stays broken for longer is no incident any more, and teaches lessons again.
LONGEST = 6 * 3600.0


class Outcome(NamedTuple):
    event: str
    at: float
    run: str
    # The signature of its error, or `None` if it worked.
    error: int | None
    # When the incident that it is part of began.
    outage: float | None


def outages(settled: Sequence[Outcome], recent: Sequence[Outcome]) -> dict[str, float | None]:
    """The incident, if any, of each recent failure, and of settled ones that join it.

    Both are one scope's outcomes in order of time. `settled` were judged before; those of them
    that were part of an incident may be left out, save the last.
    """
    history: deque[Outcome] = deque(maxlen=HISTORY)
    streak: list[Outcome] = []
    runs: dict[int, set[str]] = defaultdict(set)
    began: float | None = None
    judged: dict[str, float | None] = {}
    for index, outcome in enumerate([*settled, *recent]):
        if outcome.error is None:
            history.extend([outcome] if began is not None else [*streak, outcome])
            streak, began = [], None
            runs.clear()
            continue
        streak.append(outcome)
        runs[outcome.error].add(outcome.run)
        if index < len(settled):
            began = outcome.outage
            continue
        if began is None and len(runs[outcome.error]) >= RUNS and _is_sudden(history, streak):
            began = streak[0].at
            judged.update((failure.event, began) for failure in streak)
        judged[outcome.event] = began
    return judged


def _is_sudden(history: deque[Outcome], streak: list[Outcome]) -> bool:
    if len(streak) > WITHIN_FAILURES or streak[-1].at - streak[0].at > WITHIN:
        return False
    worked: dict[str, list[bool]] = defaultdict(list)
    for outcome in reversed(history):
        worked[outcome.run].append(outcome.error is None)
    # Each run has one voice, however many steps it took.
    shares = [sum(steps) / len(steps) for steps in worked.values()][:_LATEST_RUNS]
    return len(shares) >= _LEAST_RUNS and sum(shares) >= _USUALLY * len(shares)
