"""One agent's course through a run: its anchor, and how far its reasoning has moved from it."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from statistics import NormalDist, fmean, stdev
from typing import NamedTuple

from forewarn_shared.drift.mandate import is_request

# Splits a long text so that the model reads all of it, and not just its first window.


# About one model token each: long words, numbers and other scripts take several.
_PIECE = re.compile(r"[A-Za-z]{1,8}|\d{1,2}|\S")
_SENTENCE = re.compile(r".+?(?:[.!?](?=\s)|[。！？\n]|$)\s*", re.DOTALL)
# The embedders read 128 tokens; the rest is room for a poor estimate.
_MOST_PIECES = 100


def passages(text: str) -> list[tuple[str, int]]:
    """Whole sentences where possible, each passage with its size in tokens."""
    found: list[tuple[str, int]] = []
    for part, size in _parts(text):
        if found and found[-1][1] + size <= _MOST_PIECES:
            found[-1] = (found[-1][0] + part, found[-1][1] + size)
        else:
            found.append((part, size))
    return [(" ".join(passage.split()), size) for passage, size in found if size]


def _parts(text: str) -> Iterator[tuple[str, int]]:
    for sentence in _SENTENCE.findall(text):
        starts = [piece.start() for piece in _PIECE.finditer(sentence)]
        cuts = [0, *starts[_MOST_PIECES::_MOST_PIECES], len(sentence)]
        for number in range(len(cuts) - 1):
            size = min(_MOST_PIECES, len(starts) - number * _MOST_PIECES)
            yield sentence[cuts[number] : cuts[number + 1]], size


# 1 - cosine between two texts, or None when the model cannot read one of them.
Distance = Callable[[str, str], float | None]

# A run has strayed only as far as the nearest of this many steps in a row.
WINDOW = 3
# Good steps seldom restate the goal, but they resemble the first few that set about it,
_OPENING = 2
# unless even those had nothing to do with it.
_UNRELATED = 0.8
_MOST_LANDMARKS = 16


class Measure(NamedTuple):
    # To the anchor, if there is one, and to the nearest landmark.
    distance: float | None
    gap: float


class Course:
    def __init__(self, goal: str, overall_goal: str) -> None:
        self.overall_goal = overall_goal
        self.peak: float | None = None
        self._landmarks: deque[str] = deque(maxlen=_MOST_LANDMARKS)
        self._gaps: deque[float] = deque(maxlen=WINDOW)
        self.set_anchor(goal or overall_goal)

    def set_anchor(self, goal: str) -> None:
        """Starts afresh: nothing that came before counts as on course any more."""
        self.anchor = self._goal = goal
        self._landmarks.clear()
        self._begin()

    def user_said(self, turn: str) -> None:
        """A request becomes the anchor. It may add to the task, so what came before stays."""
        self._landmarks.append(turn)
        if is_request(turn):
            self.anchor = turn
            self._begin()

    def measure(self, text: str, distance: Distance) -> Measure | None:
        if distance(text, text) is None:
            return None
        aims = {self.anchor, self._goal, self.overall_goal}
        # A step serves one part of a long goal, which the average of its parts would drown.
        parts = {part for aim in aims for part, _ in passages(aim)}
        gaps = [distance(text, one) for one in {*aims, *parts, *self._landmarks}]
        nearest = min((gap for gap in gaps if gap is not None), default=0.0)
        return Measure(distance(text, self.anchor), nearest)

    def advance(self, text: str, gap: float) -> float:
        """Takes a measured step, and returns how far the trajectory has strayed."""
        if self._opening:
            self._opening -= 1
            if gap < _UNRELATED:
                self._landmarks.append(text)
        self._gaps.append(gap)
        if len(self._gaps) < WINDOW:
            return 0.0
        strayed = min(self._gaps)
        self.peak = max(strayed, self.peak or 0.0)
        return strayed

    def _begin(self) -> None:
        self._opening = _OPENING
        self._gaps.clear()


# The `auto` threshold: how far this agent's good runs stray, at their farthest.


# With nothing learned, only reasoning about something else altogether is drift.
COLD_THRESHOLD = 0.8
# A profile is this many of the latest good runs, so it follows an agent that changes.
MOST_RUNS = 500

# The starting threshold counts for as much as this many runs.
_PRIOR_RUNS = 3
# Or a few near-identical runs would make any new wording drift.
_LEAST_SPREAD = 0.08
_LOWEST = 0.25
# Unrelated texts lie at about 1, so a threshold near that could never fire.
_HIGHEST = 0.95


def learned_threshold(peaks: Sequence[float], kin: Sequence[float], rate: float) -> float:
    """The level that a share `rate` of good runs exceed. `kin` are peaks of the same archetype."""
    return _estimate(peaks, rate, _estimate(kin, rate, COLD_THRESHOLD))


def _estimate(peaks: Sequence[float], rate: float, prior: float) -> float:
    count = len(peaks)
    if count < 2:
        return prior
    rank = math.ceil((count + 1) * (1 - rate) - 1e-9)
    if rank <= count:
        # The conformal quantile: the next good run exceeds it with a chance of at most `rate`.
        level = sorted(peaks)[rank - 1]
        # A run no worse than usual must not be flagged just because the usual never varies.
        level = max(level, fmean(peaks) + NormalDist().inv_cdf(1 - rate) * _LEAST_SPREAD / 2)
    else:
        spread = max(stdev(peaks), _LEAST_SPREAD) * math.sqrt(1 + 1 / count)
        fitted = fmean(peaks) + NormalDist().inv_cdf(1 - rate) * spread
        level = (count * fitted + _PRIOR_RUNS * prior) / (count + _PRIOR_RUNS)
    return round(min(_HIGHEST, max(_LOWEST, level)), 6)
