"""A blocked step can never show that it works again, so a rare one is let through."""

from collections.abc import Sequence

from forewarn_shared.controls.hold_out import is_drawn
from forewarn_shared.memory import is_severe
from forewarn_shared.review import StepWarning
from forewarn_shared.settings import Settings


def is_trial(blocking: Sequence[StepWarning], caller: str, now: float, settings: Settings) -> bool:
    """`caller` names the run. It has one draw in each interval, so retrying gains it nothing.

    A trial that fails is the lesson's latest failure, and so ends trials for the whole fleet
    until the interval has passed again.
    """
    interval = settings.trial_interval
    for one in blocking:
        # A success would not withdraw these, so a trial could only do harm.
        if one.pinned or one.from_fact or is_severe(one.severity):
            return False
        if now - one.last_seen.timestamp() < interval:
            return False
    lesson = min(one.lesson_id for one in blocking)
    return is_drawn(settings.trial_share, caller, lesson, str(now // interval))
