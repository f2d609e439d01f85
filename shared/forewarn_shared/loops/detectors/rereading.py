"""A file that is read again and again, in windows that never quite repeat."""

import re
from collections.abc import Sequence
from itertools import islice
from typing import Any, NamedTuple

from forewarn_shared.calls import Call, normal_path
from forewarn_shared.loops.settings import LoopSettings
from forewarn_shared.loops.signals import ONLY_WARN, Signal
from forewarn_shared.loops.step import ObservedStep, quoted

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


def detect(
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
