"""Edits JSON in place, so that a person's layout and comments stay as they were."""

import json
import re
from collections.abc import Sequence
from typing import Any, NamedTuple

# The keys and indexes that lead to a value.
Where = Sequence[str | int]

_STRING_OR_COMMENT = re.compile(r'("(?>(?:[^"\\\n]|\\.)*)")|//[^\r\n]*|/\*.*?\*/', re.DOTALL)
_BETWEEN = re.compile(r"[\s,:]*")
_DECODER = json.JSONDecoder()


class _Item(NamedTuple):
    name: str | int
    # Where it begins, with its key; where its value begins; and where it ends.
    start: int
    value: int
    end: int


def without_comments(text: str) -> str:
    """They become spaces, as does a byte order mark, so that everything else keeps its place."""
    text = re.sub("^\ufeff", " ", text)
    return _STRING_OR_COMMENT.sub(lambda found: found[1] or re.sub(".", " ", found[0]), text)


def replace(text: str, where: Where, value: Any) -> str:
    item = _find(without_comments(text), where)
    return text[: item.value] + json.dumps(value, ensure_ascii=False) + text[item.end :]


def append(text: str, where: Where, value: Any, key: str | None = None) -> str:
    """Adds to the end of a list, or with `key` to that of an object."""
    bare = without_comments(text)
    container = _find(bare, where)
    items, close = _items(bare, container.value), container.end - 1
    newline = "\r\n" if "\r\n" in text else "\n"
    step = found[1] if (found := re.search(r'^([ \t]+)"', bare, re.MULTILINE)) else "  "
    added = json.dumps(value, indent=step, ensure_ascii=False)
    added = f"\n{json.dumps(key)}: {added}" if key else f"\n{added}"
    added = added.replace("\n", newline + step * (len(where) + 1))
    # After any comment, which belongs to what was there.
    at = len(text[:close].rstrip())
    if not items:
        closing = "" if "\n" in text[at:close] else newline + step * len(where)
        return text[:at] + added + closing + text[at:]
    return f"{text[: items[-1].end]},{text[items[-1].end : at]}{added}{text[at:]}"


def remove(text: str, where: Where) -> str:
    bare = without_comments(text)
    container, item = _find(bare, where[:-1]), _find(bare, where)
    items = _items(bare, container.value)
    start, end = len(text[: item.start].rstrip()), item.end
    if text[start - 1] != bare[start - 1] and not re.match(r",?[ \t]*\r?\n", text[end:]):
        start = item.start  # That line break may end a comment.
    if item != items[-1]:
        comma = bare.index(",", end)
        return text[:start] + text[end:comma] + text[comma + 1 :]
    if len(items) > 1:
        comma = bare.index(",", items[-2].end)
        return text[:comma] + text[comma + 1 : start] + text[end:]
    if start == container.value + 1 and not text[end : container.end - 1].strip():
        end = container.end - 1
    return text[:start] + text[end:]


def _find(bare: str, where: Where) -> _Item:
    start = len(bare) - len(bare.lstrip())
    item = _Item("", start, start, len(bare.rstrip()))
    for name in where:
        # Of two equal keys, the last counts.
        item = {one.name: one for one in _items(bare, item.value)}[name]
    return item


def _items(bare: str, opening: int) -> list[_Item]:
    items: list[_Item] = []
    at = _skip(bare, opening + 1)
    while bare[at] not in "]}":
        name, value = len(items), at
        if bare[opening] == "{":
            name, after = _DECODER.raw_decode(bare, at)
            value = _skip(bare, after)
        items.append(_Item(name, at, value, _DECODER.raw_decode(bare, value)[1]))
        at = _skip(bare, items[-1].end)
    return items


def _skip(bare: str, at: int) -> int:
    return found.end() if (found := _BETWEEN.match(bare, at)) else at
