"""An error as another run may see it, and when two errors are the same."""

import re
from collections.abc import Mapping
from typing import Any

from forewarn_shared.hashing import digest
from forewarn_shared.results import telling_line
from forewarn_shared.templates.calls import whole_call
from forewarn_shared.templates.masking import mask
from forewarn_shared.templates.slots import SLOT, Echoes, shorten

# A step told in words, as another run may see it.


_PROSE_LIMIT = 300
_UNPRINTABLE = re.compile(
    r"\x1b\[[\d;?]{0,20}[A-Za-z]|[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\xad\u200b-\u200f\u202a-\u202e"
    r"\u2060-\u2069\ud800-\udfff]"
)


def prose_template(text: str) -> str:
    """Everyday wording stays; names, numbers, quoted values and uncommon words are masked."""
    line = " ".join(printable(text[: 3 * _PROSE_LIMIT]).split())
    return shorten(mask(line, Echoes({}, ""), hashed=False), _PROSE_LIMIT)


def printable(text: str) -> str:
    return _UNPRINTABLE.sub("", text)


_LIMIT = 640
# Masking shortens text, so more is read than is kept.
_READ = 1400
# The telling line is tidied, so it is found again by this much of its start.
_KNOWN_BY = 40
_TELLING = re.compile(
    r"error|exception|fatal|fail|denied|refused|invalid|cannot|unable|not found|no such|panic"
)
_MESSAGE_KEY = re.compile(r"""["'](?:error|message|detail)["']:""")
_EXCEPTION = re.compile(r"^[\w.]*(?:Error|Exception)\b.*", re.MULTILINE)
_PATH = re.compile(r"\S*/\S*|\0\.\w+")


def error_template(tool: str | None, args: Mapping[str, Any], output: str) -> str:
    """The telling part of the error, with values masked. For prose, `args` is `{"text": ...}`."""
    shown = prose_template(str(args.get("text", ""))) if tool is None else whole_call(tool, args)
    lines = [_clip(line) for line in printable(output).splitlines()]
    masked = mask(_fit(lines, _READ), Echoes(args, shown), hashed=True)
    return _fit([shorten(line, _LIMIT - 1) for line in masked.split("\n")], _LIMIT)


def error_signature(template: str) -> int:
    """Equal for errors that differ only in values, paths, repetition or a traceback's frames."""
    text = SLOT.sub("\0", template)
    raised = _EXCEPTION.findall(text) if 'File "' in text or "\tat " in text else []
    lines = raised[-1:] or text.splitlines()
    worded = [" ".join(re.findall(r"\w+", _PATH.sub("", line).lower())) for line in lines]
    worded = list(dict.fromkeys(filter(None, worded)))
    if len(worded) > 4:
        worded = [line for line in worded if _TELLING.search(line)] or worded
    return digest(*sorted({word for line in worded for word in line.split()}))


def _clip(line: str) -> str:
    """A long line keeps its start, where a cut cannot turn quoted data into wording."""
    if len(line) <= _READ // 2:
        return line
    message = _MESSAGE_KEY.search(line, _READ // 2 - 100)
    head = line[: _READ // 2].rsplit(" ", 1)[0]
    if not message:
        return head + " …"
    return f"{head[:200]} …\n{{{line[message.start() : message.start() + _READ // 3]} …"


def _fit(lines: list[str], limit: int) -> str:
    """Keeps, in order: the telling line, the last that sound like errors, the first, the last."""
    lines = list(dict.fromkeys(line.rstrip() for line in lines if line.strip()))
    if sum(map(len, lines)) + len(lines) <= limit:
        return "\n".join(lines)
    backwards = range(len(lines) - 1, -1, -1)
    telling = [index for index in backwards if _TELLING.search(lines[index].lower())]
    start = telling_line("\n".join(lines))[:_KNOWN_BY]
    cause = [index for index in backwards if start in " ".join(lines[index].split())]
    kept: set[int] = set()
    for index in (*cause[: bool(start)], *telling[:3], len(lines) - 1, 0, *telling[3:], *backwards):
        if index not in kept and len(lines[index]) < limit:
            kept.add(index)
            limit -= len(lines[index]) + 1
    return "\n".join(lines[index] for index in sorted(kept))
