"""Different calls that all run into the same error, or all find nothing."""

from collections.abc import Sequence
from itertools import islice, takewhile

from forewarn_shared.loops.identity import is_paging, is_search
from forewarn_shared.loops.settings import LoopSettings
from forewarn_shared.loops.signals import ONLY_WARN, REACH, Signal, climb
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.results import wording


def detect(
    step: ObservedStep, steps: Sequence[ObservedStep], settings: LoopSettings
) -> Signal | None:
    if step.dead_end is None or step.progress or step.waiting:
        return None
    alike = takewhile(lambda one: one.dead_end == step.dead_end, islice(reversed(steps), REACH))
    count = len({one.call for one in alike})
    first = max(settings.loop_patience, settings.repeats_for(step.tool))
    if count < first:
        return None
    if step.failed and not (wording.is_missing(step.text) or wording.is_retryable(step.text)):
        score = climb(count, (first, first + 1, first + 2, first + 4))
    else:
        score = climb(count, (first, first + 5, first + 8, first + 12))
    seeking = is_search(step.reading) and " " in "".join(map(str, step.args.values()))
    if not (step.failed or seeking or is_paging(step.reading)):
        # Going through a list of targets and finding each one clear is work.
        score = min(score, ONLY_WARN)
    message = (
        f"{count} different calls in a row ended in {step.quoted_output}. "
        "Changing the arguments is not helping: check your assumptions, or use another tool."
    )
    return Signal("stall", score, message, {"count": count})
