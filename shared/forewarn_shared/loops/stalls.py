"""Detectors of different calls that get a run nowhere."""

import re
from collections.abc import Sequence
from itertools import islice, takewhile
from typing import Any, NamedTuple

from forewarn_shared.calls import Call, normal_path
from forewarn_shared.loops.signals import ONLY_WARN, REACH, Signal, climb
from forewarn_shared.loops.step import ObservedStep, Setback, is_paging, is_search, quoted
from forewarn_shared.results import wording
from forewarn_shared.settings.loops import LoopSettings

# Setbacks that pile up faster than the run makes progress, whatever their kind and order.


# Chosen on recorded runs; docs/evaluation.md says how.
_WEIGHTS: dict[Setback, float] = {
    "new error": 0.85,
    "varied in vain": 1.15,
    "known error": 1.15,
    "absent or busy": 0.35,
    "failed again": 1.0,
    "failed despite work": 1.0,
    "repeated": 1.5,
    "second look": 0.25,
}
_REPEATS = ("failed again", "repeated")
# Looking things over once more is how work is checked, however many things there are.
_MOST_FOR_SECOND_LOOKS = 1.0
_LEFT_AFTER_PROGRESS = 0.6
_FORGOTTEN = 0.02


def no_progress(
    step: ObservedStep, steps: Sequence[ObservedStep], settings: LoopSettings
) -> Signal | None:
    if step.setback is None:
        return None
    waste, looks, share = 0.0, 0.0, 1.0
    calls, count, span = set(), 0, 0
    for back, one in enumerate(islice(reversed(steps), REACH), 1):
        if share < _FORGOTTEN:
            break
        weight = share * _WEIGHTS[one.setback] if one.setback else 0.0
        if one.helped or (one.progress and not one.failed):
            share *= _LEFT_AFTER_PROGRESS
        if one.setback is None:
            continue
        if one.setback == "second look":
            looks += weight
        else:
            waste += weight * (
                2 / (settings.repeats_for(one.tool) - 1) if one.setback in _REPEATS else 1
            )
        calls.add(one.call)
        count, span = count + 1, back
    waste += min(looks, _MOST_FOR_SECOND_LOOKS)
    score = climb(waste / settings.loop_patience, (0.625, 0.875, 1, 1.5))
    # One call on its own is for the detectors of repeats to judge.
    if not score or len(calls) < 2:
        return None
    message = (
        f"{count} of the last {span} steps failed or showed nothing new. "
        "Sum up what you know, and choose an approach that you have not tried."
    )
    return Signal("no_progress", score, message, {"count": count, "of": span})


# Different calls that all run into the same error, or all find nothing.


def stall(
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


# A file that is read again and again, in windows that never quite repeat.


_PATH = re.compile(r"(?:\w+_)?(?:path|file(?:_?name|path)?)", re.IGNORECASE)
_START = re.compile(
    r"offset|(?:start|from|first|begin)(?:_?line\w*)?|line(?:_?start)?", re.IGNORECASE
)
_END = re.compile(r"(?:end|to|last)(?:_?line\w*)?|line_?end", re.IGNORECASE)
_LENGTH = re.compile(r"limit|length|count|(?:n|num|max)?_?lines|line_?count", re.IGNORECASE)
_PRINTED_LINES = re.compile(r"(\d{1,9}),(\d{1,9})p")
_REACH = 120


class _Window(NamedTuple):
    path: str
    start: int
    end: int


def rereading(
    step: ObservedStep, steps: Sequence[ObservedStep], settings: LoopSettings
) -> Signal | None:
    if step.failed or (latest := _window(step.reading)) is None:
        return None
    windows = set()
    for one in islice(reversed(steps), _REACH):
        window = _window(one.reading)
        # Once the file may have changed, reading it again is checking.
        if one.helped or (window is None and not one.reading.read_only):
            break
        if window and window.path == latest.path and not one.failed:
            windows.add(window)
    times = settings.repeats_for(step.tool)
    # Narrowing in on one spot overlaps too, but most of what it has seen it sees only once.
    if len(windows) <= times or 2 * _read(windows, times) < _read(windows, 1):
        return None
    message = (
        f"Most of what you have read of {quoted(latest.path)} you have now read {times} times, and "
        "it has not changed. Use what you have read, or search it for what you need."
    )
    return Signal("rereading", ONLY_WARN, message, {"call": step.label, "count": times})


def _read(windows: set[_Window], times: int) -> int:
    """How many lines lie in at least so many of the windows."""
    edges = sorted([(one.start, 1) for one in windows] + [(one.end, -1) for one in windows])
    lines = depth = previous = 0
    for line, change in edges:
        lines += line - previous if depth >= times else 0
        depth, previous = depth + change, line
    return lines


def _window(call: Call) -> _Window | None:
    if call.script is not None:
        return _printed(call) if "sed" in call.script and call.read_only else None
    given = call.arguments
    if len(given) < 2 or not isinstance(path := _named(given, _PATH), str):
        return None
    start, end, length = (_named(given, name) for name in (_START, _END, _LENGTH))
    for name, value in given.items():
        if name.endswith(("range", "lines")) and isinstance(value, list) and len(value) == 2:
            start, end = value
    start = start or 0
    end = start + length if type(start) is type(length) is int else end
    is_range = type(start) is type(end) is int and start < end
    return _Window(normal_path(path), start, end) if is_range and call.read_only else None


def _named(arguments: Any, name: re.Pattern[str]) -> Any:
    return next((value for key, value in arguments.items() if name.fullmatch(key)), None)


def _printed(call: Call) -> _Window | None:
    """`sed -n 40,80p file`, or the same at the end of a pipe."""
    for command in call.commands:
        lines = next(filter(None, map(_PRINTED_LINES.fullmatch, command.words)), None)
        if command.program == "sed" and lines and (paths := (command.piped_from or command).paths):
            return _Window(paths[-1], int(lines[1]), int(lines[2]) + 1)
    return None
