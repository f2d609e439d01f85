"""How well risks rank the calls that failed above those that worked."""

from collections.abc import Iterable, Sequence
from statistics import fmean

import numpy as np

from evaluate.score.replayed import Replayed


def average_precision(calls: Iterable[tuple[float, bool]]) -> float:
    """Takes each call's risk and whether it failed.

    It is the mean, over failed calls, of the precision of warning at that call's risk.
    """
    calls = list(calls)
    every = np.sort([risk for risk, _ in calls])
    failed = np.sort([risk for risk, has_failed in calls if has_failed])
    hits = len(failed) - np.searchsorted(failed, failed)
    warned = len(every) - np.searchsorted(every, failed)
    return fmean((hits / warned).tolist() or [0.0])


def ranking(runs: Sequence[Replayed]) -> float:
    calls = (call for one in runs for call in one.calls())
    return average_precision((said.get("risk", 0.0), not step.ok) for step, said in calls)
