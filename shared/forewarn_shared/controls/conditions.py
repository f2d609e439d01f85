"""A test on one argument of a call, written as `amount > 500` or `command ~ *--force*`."""

import json
import operator
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from decimal import Decimal, InvalidOperation
from fnmatch import fnmatchcase
from typing import Any

from forewarn_shared.errors import InvalidInput

LONGEST_CONDITION = 300

_WRITTEN = re.compile(
    r"(?P<path>[^\s=!~<>]+)"
    r"(?:\s+(?P<word>exists|missing)|\s*(?P<sign>[=!~<>]+)\s*(?P<value>\S.*))",
    re.DOTALL,
)
_JOINED = re.compile(r"\s(?:and|or)\s+[^\s=!~<>]+(?:\s*[=!~<>]|\s+(?:exists|missing)\b)", re.I)
_ORDERS: dict[str, Callable[[Decimal, Decimal], bool]] = {
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}
_SIGNS = ("=", "!=", "~", "!~", *_ORDERS)
_FORMS = f"ARGUMENT and then one of {' '.join(_SIGNS)} with a value, or exists, or missing"
_LONGEST_NUMBER = 64


@dataclass(frozen=True)
class Condition:
    path: tuple[str, ...]
    test: str
    value: str = ""
    # The value as a number, unless it is none or was written in quotes.
    number: Decimal | None = None

    def holds(self, args: Mapping[str, Any]) -> bool:
        """Where the path leads to several values, one of them is enough."""
        found = _at(args, self.path)
        if self.test in ("exists", "missing"):
            return any(one is not None for one in found) == (self.test == "exists")
        return any(map(self._passes, found))

    def _passes(self, found: Any) -> bool:
        if self.test in _ORDERS:
            number = _number(found)
            if number is None or self.number is None:
                return False
            return _ORDERS[self.test](number, self.number)
        if self.test.endswith("~"):
            # `fnmatch` writes its patterns so that they cannot backtrack without bound.
            same = fnmatchcase(_text(found), self.value)
        elif self.number is not None:
            same = _number(found) == self.number
        else:
            same = _text(found) == self.value
        return same != self.test.startswith("!")


def parse_condition(written: str) -> Condition:
    if len(written) > LONGEST_CONDITION:
        raise InvalidInput(f"a condition may have {LONGEST_CONDITION} characters")
    parts = _WRITTEN.fullmatch(written.strip())
    test = parts and (parts["word"] or parts["sign"].replace("==", "="))
    if not parts or not test or not (parts["word"] or test in _SIGNS):
        raise InvalidInput(f"cannot read the condition {written!r}: write {_FORMS}")
    path = tuple(parts["path"].split("."))
    if not all(path) or any("[" in name for name in path):
        raise InvalidInput(f"in {written!r}, write the path as in items.0.price or items.*.price")
    value = parts["value"] or ""
    if len(value) > 1 and value[0] == value[-1] and value[0] in "\"'":
        value, number = value[1:-1], None
    elif _JOINED.search(value):
        raise InvalidInput(
            f"{written!r} reads like two conditions; give each by itself, or quote the value"
        )
    else:
        number = _number(value)
    if test in _ORDERS and number is None:
        raise InvalidInput(f"in {written!r}, {test} needs a number")
    return Condition(path, test, value, number)


def _at(args: Mapping[str, Any], path: tuple[str, ...]) -> list[Any]:
    found: list[Any] = [args]
    for name in path:
        found = [inner for one in found for inner in _inside(one, name)]
    return found


def _inside(value: Any, name: str) -> list[Any]:
    if isinstance(value, Mapping):
        return list(value.values()) if name == "*" else [value[name]] if name in value else []
    if not isinstance(value, list):
        return []
    if name.isdecimal():
        return value[int(name) : int(name) + 1]
    return value if name == "*" else []


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)


def _number(value: Any) -> Decimal | None:
    """Models often send a number as text. Decimals keep long ids apart, as floats would not."""
    if isinstance(value, bool) or not isinstance(value, int | float | str):
        return None
    if isinstance(value, str) and len(value) > _LONGEST_NUMBER:
        return None
    try:
        number = Decimal(repr(value) if isinstance(value, float) else value)
    except InvalidOperation:
        return None
    return None if number.is_nan() else number
