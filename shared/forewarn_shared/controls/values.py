"""How a rule reads the arguments of a call: as they were given, in whatever form a model chose."""

import dataclasses
import enum
import json
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal, InvalidOperation
from typing import Any

from forewarn_shared.text import as_text, visible_text

# Far more than may be published. It only keeps a value that holds itself from stalling a review.
_MOST_VALUES = 200_000
_LONGEST_NUMBER = 64
_STRAIGHT = str.maketrans("\u2018\u2019\u201a\u201c\u201d\u201e", "'''\"\"\"")
_TRUTHS = {
    **dict.fromkeys(("true", "t", "yes", "y", "on", "1", "1.0"), True),
    **dict.fromkeys(("false", "f", "no", "n", "off", "0", "0.0"), False),
}
# Named one by one, since other short words change the amount: "2 mil", "50 cts".
_CURRENCY = (
    r"(?:[A-Z]{0,2}\$|[£¥\u20a0-\u20bf]|(?:dollar|euro|pound)s?|USD|EUR|GBP|JPY|CNY|RMB|CHF|CAD"
    r"|AUD|NZD|HKD|SGD|INR|KRW|SEK|NOK|DKK|PLN|CZK|HUF|TRY|RUB|BRL|MXN|ZAR|AED|SAR|ILS)"
)
_AMOUNT = re.compile(
    rf"([+-]?)(?:{_CURRENCY} ?)?([+-]?)([\d.,][\d.,' ]*?) ?(?:{_CURRENCY}|%)?", re.IGNORECASE
)
# With a decimal point, and with a decimal comma. Groups of two are the Indian way.
_NOTATIONS = (
    re.compile(r"(\d*|[1-9]\d{0,2}(?:,\d\d)*(?:[,' ]\d{3})+)(?:\.(\d*))?"),
    re.compile(r"(\d+|[1-9]\d{0,2}(?:[.' ]\d{3})+)(?:,(\d+))?"),
)


class Unclear(Exception):
    """A condition cannot be judged. The message completes a sentence about the argument."""


def as_typed(text: str) -> str:
    """Without what an editor or a web page puts in: curly quotes, no-break spaces and the like."""
    return text if text.isascii() else visible_text(text).translate(_STRAIGHT)


def unquoted(text: str) -> str:
    """`as_typed`, and without the quotes that a shell left in place because they were curly."""
    text = as_typed(text).strip()
    is_quoted = len(text) > 1 and text[0] in "\"'" and text.find(text[0], 1) == len(text) - 1
    return text[1:-1].strip() if is_quoted else text


def tool_key(tool: str) -> str:
    """One agent's `Bash` is another's `bash`."""
    return unquoted(tool).casefold()


def named(args: object) -> Mapping[Any, Any]:
    """A bare argument is called `input`, as when it is published."""
    args = _plain(args)
    if args is None or isinstance(args, Mapping):
        return args or {}
    return {"input": args}


def values_at(args: object, path: tuple[str, ...]) -> list[Any]:
    given = named(args)
    # Some frameworks hand on all the arguments as the model wrote them, in one text.
    bare = isinstance(args, str | bytes) and path[0] != "input" and path != ("*",)
    found: list[Any] = [given["input"] if bare else given]
    for name in path:
        inside = (inner for one in found for inner in _inside(one, name))
        found = list(map(_plain, _bounded(inside)))
    return found


def members(value: Any) -> list[Any]:
    """What a list holds, also a list that is written as text. Anything else stands for itself."""
    try:
        opened = _opened(value)
    except Unclear:
        return [value]
    found: list[Any] = []
    waiting = [opened if isinstance(opened, list) else value]
    for one in _bounded(waiting):
        if isinstance(one, list):
            waiting += map(_plain, one[: max(0, _MOST_VALUES + 1 - len(waiting))])
        else:
            found.append(one)
    return found


def text_of(value: Any) -> str:
    if isinstance(value, str):
        return as_typed(value)
    try:
        return as_typed(json.dumps(value, ensure_ascii=False, default=_plain, skipkeys=True))
    except (ValueError, RecursionError):
        raise Unclear("is too large or too deeply nested") from None


def truth_of(value: Any) -> bool | None:
    """As lenient as the libraries that tools check their arguments with."""
    return (
        None if isinstance(value, list | Mapping) else _TRUTHS.get(text_of(value).strip().lower())
    )


def numbers_in(value: Any) -> list[Decimal]:
    """Every number that it can mean, the likeliest first: "1,200" is 1.2 in much of the world.

    Decimals keep long ids apart, as floats would not.
    """
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return []
    if isinstance(value, int):
        return [Decimal(value)]
    text = str(value).strip()
    if len(text) > _LONGEST_NUMBER:
        return []
    written = [text]
    if amount := _AMOUNT.fullmatch(" ".join(text.replace("\u2019", "'").split())):
        for notation in _NOTATIONS:
            if parts := notation.fullmatch(amount[3]):
                whole = re.sub(r"\D", "", parts[1])
                written.append(f"{amount[1]}{amount[2]}{whole}.{parts[2] or ''}")
    return list(dict.fromkeys(one for one in map(_decimal, written) if one is not None))


def _decimal(text: str) -> Decimal | None:
    try:
        number = Decimal(text)
    except InvalidOperation:
        return None
    return None if number.is_nan() else number


def _inside(value: Any, name: str) -> Iterable[Any]:
    value = _opened(value)
    if isinstance(value, Mapping):
        return value.values() if name == "*" else [value[name]] if name in value else []
    if not isinstance(value, list):
        return []
    if name.isdecimal():
        return value[int(name) : int(name) + 1]
    if name == "*":
        return value
    # A list where the rule's author expected one item.
    return [inner for one in members(value) for inner in _inside(one, name)]


def _opened(value: Any) -> Any:
    """Models often send a nested argument as JSON in a text."""
    if not isinstance(value, str) or not value.lstrip().startswith(("{", "[")):
        return value
    try:
        return json.loads(value, strict=False)
    except (ValueError, RecursionError):
        raise Unclear("is inside a text that is not valid JSON") from None


def _plain(value: Any) -> Any:
    """One level of a program's own objects, as `cleaning.plain` would publish it."""
    if isinstance(value, enum.Enum):
        value = value.value
    if value is None or isinstance(value, str | int | float | list | dict):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    if hasattr(value, "model_dump") and not isinstance(value, type):
        return value.model_dump()
    if isinstance(value, Mapping):
        return dict(value)
    return list(value) if isinstance(value, tuple | set | frozenset) else as_text(value)


def _bounded(values: Iterable[Any]) -> Iterable[Any]:
    for count, one in enumerate(values):
        if count == _MOST_VALUES:
            raise Unclear(f"holds more than {_MOST_VALUES:,} values")
        yield one
