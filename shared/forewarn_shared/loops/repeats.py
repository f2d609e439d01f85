"""Detectors of calls that come again. Each scores the latest step by what came before it."""

import re
from collections.abc import Sequence
from itertools import islice, takewhile

from forewarn_shared.loops.signals import Signal, climb
from forewarn_shared.loops.step import ObservedStep, is_search, quoted
from forewarn_shared.results import wording
from forewarn_shared.settings.loops import LoopSettings

# The same call with the same result, and nothing new in between.


def repeated_call(
    step: ObservedStep, steps: Sequence[ObservedStep], settings: LoopSettings
) -> Signal | None:
    if step.failed or step.waiting:
        return None
    first = settings.repeats_for(step.tool)
    if not (score := climb(step.repeats, (first, first + 1, first + 1, first + 3))):
        return None
    message = (
        f"{step.quoted_call} was called {step.repeats} times with the same result and nothing "
        "new in between. Use the result that you have, or do something different."
    )
    return Signal("repeated_call", score, message, {"call": step.label, "count": step.repeats})


# The same call with the same error. A passing fault may be retried, best with back-off.


def repeated_failure(
    step: ObservedStep, steps: Sequence[ObservedStep], settings: LoopSettings
) -> Signal | None:
    if not step.failed:
        return None
    first = settings.repeats_for(step.tool)
    if step.waiting:
        count, kind = step.repeats, "retryable"
        score = climb(step.haste, (first, first + 4, first + 5, first + 7))
        advice = "The fault may pass: wait longer before each retry, or report it and move on."
    else:
        count, kind = step.repeats, "permanent"
        score = climb(count, (first, first + 1, first + 1, first + 3))
        advice = "Retrying will not help: fix the cause, or take another way."
        # Work between the attempts earns patience, but not without end.
        despite_work = climb(step.unchanged, (first + 1, first + 5, first + 7, first + 9))
        if despite_work > score:
            count, score = step.unchanged, despite_work
            advice = "What you did in between has not changed the error: question your diagnosis."
    if not score:
        return None
    message = f"{step.quoted_call} failed {count} times with {step.quoted_output}. {advice}"
    evidence = {"call": step.label, "count": count, "failure": kind}
    return Signal("repeated_failure", score, message, evidence)


# Several calls that come round again and again, with the same results.


_MOST_NAMED = 8


def cycle(
    step: ObservedStep, steps: Sequence[ObservedStep], settings: LoopSettings
) -> Signal | None:
    if step.period < 2 or step.echoed < max(step.period, 3):
        return None
    members = [steps[-back] for back in range(step.period, 0, -1)]
    if any(member.waiting or member.helped for member in members):
        return None
    rounds = 1 + step.echoed / step.period
    first = max(settings.repeats_for(member.tool) for member in members)
    if not (score := climb(rounds, (first - 1, first, first + 1, first + 2))):
        return None
    # From the member that began the cycle, so that the advice reads the same at every step.
    turn = -step.echoed % step.period
    names = [member.label for member in (members[turn:] + members[:turn])[:_MOST_NAMED]]
    named = ", then ".join(map(quoted, names)) + (", and more" if step.period > len(names) else "")
    message = (
        f"A cycle of {step.period} calls has run {int(rounds)} times with the same results: "
        f"{named}. Break it: decide on one state, or take another way."
    )
    evidence = {"members": names, "length": step.period, "count": int(rounds)}
    return Signal("cycle", score, message, evidence)


# The same request in other words, with the same answer. It needs no model.


_FILLER = re.compile("an?|the|of|on|in|for|to|about|our|my|me|is|are|and|how|what|do|i|please")
_WORD = re.compile(r"[^\W\d_]+")
_UNSPACED = re.compile("[\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f]")
_LONGEST = 300
_STEM = 5
_OVERLAP = 0.5


def reworded(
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


# Waiting for something to change: too eagerly, or for too long.


def polling(
    step: ObservedStep, steps: Sequence[ObservedStep], settings: LoopSettings
) -> Signal | None:
    if not step.waiting:
        return None
    first, budget = settings.repeats_for(step.tool), settings.poll_budget_for(step.tool)
    eager = (
        0.0 if step.failed else climb(step.haste, (first + 1, first + 10, first + 12, first + 17))
    )
    overdue = climb(step.waited / budget, (0.75, 1, 1.25, 1.5))
    if not (eager or overdue):
        return None
    if overdue >= eager:
        advice = f"That has taken {step.waited:,.0f} s of the {budget:,.0f} s allowed: report it."
    else:
        interval = settings.poll_interval_for(step.tool)
        advice = f"Wait at least {interval:g} s between checks, or find out why nothing changes."
    message = f"{step.quoted_call} gave {step.quoted_output} {step.repeats} times. {advice}"
    evidence = {"call": step.label, "count": step.repeats, "seconds": step.waited}
    return Signal("polling", max(eager, overdue), message, evidence)
