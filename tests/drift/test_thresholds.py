import random

import pytest

from forewarn_shared.drift.course import COLD_THRESHOLD, learned_threshold


def test_the_threshold_starts_cautious_and_tightens_with_good_runs():
    levels = [learned_threshold([0.3] * runs, [], 0.02) for runs in (0, 3, 10, 100)]
    assert levels[0] == COLD_THRESHOLD
    assert levels == sorted(set(levels), reverse=True)
    assert levels[-1] > 0.3


@pytest.mark.parametrize("rate", [0.02, 0.1])
def test_good_runs_are_flagged_at_about_the_rate_that_was_set(rate):
    draw = random.Random(1).betavariate
    peaks = [draw(4, 6) for _ in range(3000)]
    flagged = [
        peaks[at] > learned_threshold(peaks[at - 200 : at], [], rate) for at in range(200, 3000)
    ]
    assert sum(flagged) / len(flagged) == pytest.approx(rate, rel=0.3)


def test_a_new_agent_starts_from_its_archetype_and_then_goes_its_own_way():
    kin = [0.3, 0.35] * 30
    assert learned_threshold([], kin, 0.02) == learned_threshold(kin, [], 0.02) < 0.5
    assert learned_threshold([0.6, 0.7] * 10, kin, 0.02) > 0.7
