"""Text and values, made safe to send and store, and comparable."""

import dataclasses
import enum
import math
import re
import unicodedata
import zlib
from collections.abc import Callable, Mapping
from itertools import islice
from typing import Any

from forewarn_shared.errors import InvalidInput

# When two texts count as the same: for lessons, facts, search and erasure alike.


# Unicode's default ignorable code points, which a reader does not see. The two selectors that
# choose how an emoji is drawn are not among them here, since they do change what is seen.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0d\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)


def visible_text(text: str) -> str:
    """In one Unicode form (NFKC) and without invisible characters. Case and lines are kept."""
    return text if text.isascii() else unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))


def normal_text(text: str) -> str:
    """`visible_text`, with case folded and one space between words."""
    return " ".join(visible_text(text).casefold().split())


# Makes any value safe to send and to store: valid text, plain JSON, bounded size.


MAX_TEXT = 8_000
MAX_DEPTH = 32
MAX_VALUES = 5_000
MAX_NAME = 200
_MOST_FIELDS = 64

# Postgres accepts neither NUL nor half of a surrogate pair.
_UNSTORABLE = re.compile("[\x00\ud800-\udfff]")
_MARK = re.compile(r"\[cut \d+ [0-9a-f]{8}\]")


def clean_text(text: str) -> str:
    if text.isascii() and "\x00" not in text:
        return text
    return _UNSTORABLE.sub("\ufffd", text)


def as_text(value: object) -> str:
    if isinstance(value, str):
        return value
    if isinstance(value, bytes | bytearray):
        return value.decode("utf-8", "replace")
    if isinstance(value, BaseException):
        return f"{type(value).__name__}: {value}"
    return "" if value is None else str(value)


def cut(text: str, limit: int = MAX_TEXT) -> str:
    """Keeps head and tail. The checksum keeps texts that differ only in the middle apart."""
    if len(text) <= limit:
        return text
    mark = f" {cut_out(text)} "
    half = (limit - len(mark)) // 2
    return text[:half] + mark + text[-half:]


def cut_out(text: str) -> str:
    """The mark that stands for a text which was left out. Equal texts have equal marks."""
    if _MARK.fullmatch(text):
        return text
    return f"[cut {len(text)} {zlib.crc32(text.encode('utf-8', 'replace')):08x}]"


def is_cut(text: str) -> bool:
    """Whether some or all of it was left out."""
    return bool(_MARK.search(text))


def plain(value: object, text: Callable[[str], str] = clean_text) -> Any:
    """A JSON-ready copy of `value`, with `text` applied to each string in it."""
    seen = 0

    def convert(item: object, depth: int) -> Any:
        nonlocal seen
        seen += 1
        if depth > MAX_DEPTH:
            raise InvalidInput(f"arguments are nested more than {MAX_DEPTH} deep")
        if seen > MAX_VALUES:
            raise InvalidInput(f"arguments hold more than {MAX_VALUES:,} values")
        if isinstance(item, enum.Enum):
            item = item.value
        if isinstance(item, str):
            return text(item)
        if item is None or isinstance(item, int):
            return item
        if isinstance(item, float) and math.isfinite(item):
            return item
        if dataclasses.is_dataclass(item) and not isinstance(item, type):
            item = {field.name: getattr(item, field.name) for field in dataclasses.fields(item)}
        elif hasattr(item, "model_dump") and not isinstance(item, type):
            item = item.model_dump()
        if isinstance(item, Mapping):
            return {text(as_text(key)): convert(one, depth + 1) for key, one in item.items()}
        if isinstance(item, set | frozenset):
            item = sorted(item, key=repr)
        if isinstance(item, list | tuple):
            return [convert(one, depth + 1) for one in item]
        return text(as_text(item))

    return convert(value, 0)


def abridged(
    value: Any, room: int, mark: Callable[[list[Any]], str], opened: Callable[[Any], Any]
) -> Any:
    """The value itself if it holds at most `room` values; else a copy with about that many.

    Long lists and mappings keep their two ends, with `mark` of their middle in between. `opened`
    gives an object's fields. The time does not grow with the size of the value's parts.
    """
    if _size(value, room, opened) <= room:
        return value
    value = opened(value)
    is_mapping = isinstance(value, Mapping)
    names, items = (list(value), list(value.values())) if is_mapping else ([], list(value))
    if room < 2:
        return mark(items)
    # A record keeps all of its fields, as any of them may say how the call went.
    if len(items) > (_MOST_FIELDS if is_mapping else 2):
        ends = max(1, room // 2 // _size(items[0], room, opened))
        if len(items) > 2 * ends:
            items[ends:-ends] = [mark(items[ends:-ends])]
            names[ends:-ends] = ["..."]
    sizes = [_size(one, room // len(items), opened) for one in items]
    share = max(1, room // max(1, sum(size > room // len(items) for size in sizes)) - 1)
    items = [abridged(one, share, mark, opened) for one in items]
    return dict(zip(names, items, strict=True)) if is_mapping else items


def _size(value: Any, limit: int, opened: Callable[[Any], Any]) -> int:
    """How many values it holds, itself included. Counting stops once past the limit."""
    found = [value]
    for one in found:
        if not isinstance(one, str | int | float | None):
            one = opened(one)
            if isinstance(one, dict | list | tuple | Mapping):
                found += islice(one.values() if isinstance(one, Mapping) else one, limit)
                if len(found) > limit:
                    break
    return len(found)
