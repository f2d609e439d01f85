"""The same request in other words, with the same answer. It needs no model."""

import re
from collections.abc import Sequence
from itertools import islice, takewhile

from forewarn_shared.loops.identity import is_search
from forewarn_shared.loops.settings import LoopSettings
from forewarn_shared.loops.signals import Signal, climb
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.results import wording

_FILLER = re.compile("an?|the|of|on|in|for|to|about|our|my|me|is|are|and|how|what|do|i|please")
_WORD = re.compile(r"[^\W\d_]+")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]")
_LONGEST = 300
_STEM = 5
_OVERLAP = 0.5


def detect(
    step: ObservedStep, steps: Sequence[ObservedStep], settings: LoopSettings
) -> Signal | None:
    if len(steps) < 2 or step.waiting or not is_search(step.reading):
        return None
    first = max(settings.loop_patience - 1, settings.repeats_for(step.tool))
    answered_alike = list(
        takewhile(lambda one: _same_answer(one, step), islice(reversed(steps), first + 9))
    )
    if len(answered_alike) < first:
        return None
    if step.dead_end is None and len(step.text) < 80 and wording.is_acknowledgement(step.text):
        return None
    requests = [_request(text) for text in {_text(one) for one in answered_alike}]
    targets, words = _request(_text(step))
    count = sum(
        targets == other_targets
        and 0 < len(words & other) >= _OVERLAP * min(len(words), len(other))
        for other_targets, other in requests
    )
    if not (score := climb(count, (first, first + 2, first + 3, first + 5))):
        return None
    message = (
        f"{step.quoted_call} was asked {count} times in different words with the same answer. "
        "Rewording is not helping: try another source, or say that it cannot be found."
    )
    return Signal("reworded", score, message, {"call": step.label, "count": count})


def _same_answer(one: ObservedStep, other: ObservedStep) -> bool:
    if one.tool != other.tool or one.dead_end != other.dead_end:
        return False
    if one.dead_end is not None or one.text == other.text:
        return True
    return abs(len(one.text) - len(other.text)) < 8 and one.result == other.result


def _text(step: ObservedStep) -> str:
    values = step.reading.script, *step.reading.arguments.values()
    return " ".join(value[:_LONGEST] for value in values if isinstance(value, str))


def _request(text: str) -> tuple[set[str], set[str]]:
    """The ids and paths, which must match, and the stems of the other words."""
    targets, stems = set(), set()
    for token in text.lower().split():
        token = token.strip("\"'?!.,;:()")
        if _UNSPACED.search(token):
            stems |= {token[at : at + 2] for at in range(len(token) - 1)}
        elif not _WORD.fullmatch(token.replace("-", "").replace("'", "")):
            targets.add(token)
        elif not _FILLER.fullmatch(token):
            stems.add(token.removesuffix("s")[:_STEM])
    return targets, stems
