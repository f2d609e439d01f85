"""Typed access to the objects of a trace, with errors that say what is wrong."""

import json
import re
import sys
from datetime import UTC, datetime
from typing import Any

from forewarn_shared.results.envelopes import decoded

_NUMBER = re.compile(r"[0-9]{1,20}(\.[0-9]+)?(e\+[0-9]{2})?")


class Problem(Exception):
    """What is wrong with a run; the reader adds where."""


class Fields:
    """Typed access to one object. Null means absent, and nothing is guessed from a wrong type."""

    def __init__(self, values: Any, subject: str) -> None:
        if not isinstance(values, dict):
            raise Problem(f"{subject} is not a JSON object")
        self.values, self._subject = values, subject

    def wrong(self, key: str, expected: str) -> Problem:
        found = json.dumps(self.values[key])
        found = found if len(found) <= 40 else f"{found[:37]}..."
        return Problem(f'"{key}" of {self._subject} must be {expected}, not {found}')

    def optional(self, key: str, kind: Any, expected: str) -> Any:
        value = self.values.get(key)
        if value is not None and not isinstance(value, kind):
            raise self.wrong(key, expected)
        return value

    def required(self, key: str, kind: Any, expected: str) -> Any:
        value = self.optional(key, kind, expected)
        if value is None:
            raise Problem(f'{self._subject} has no "{key}"')
        return value

    def text(self, key: str) -> str:
        return self.optional(key, str, "a string") or ""

    def stated_text(self, key: str) -> str:
        """A turn may say nothing, but without the key its text is probably under another."""
        return self.text(key) if key in self.values else self.required(key, str, "a string")

    def name(self, key: str) -> str | None:
        value = self.values.get(key)
        return str(value) if type(value) is int else self.text(key) or None

    def flag(self, key: str) -> bool | None:
        value: bool | None = self.optional(key, bool, "true, false or null")
        return value

    def mapping(self, key: str) -> dict[str, Any]:
        return self.optional(key, dict, "an object") or {}

    def child(self, key: str) -> "Fields":
        return Fields(self.mapping(key), f'"{key}" of {self._subject}')

    def children(self, key: str, noun: str) -> list["Fields"]:
        items = self.optional(key, list, "a list") or []
        return [Fields(item, f"{noun} {n} of {self._subject}") for n, item in enumerate(items)]

    def first(self, *keys: str) -> str:
        """The first of these aliases that has a value, or else the first."""
        return next((key for key in keys if self.values.get(key) is not None), keys[0])

    def get(self, *keys: str) -> Any:
        return self.values.get(self.first(*keys))

    def moment(self, key: str) -> float | None:
        """Seconds since 1970. A time with no zone is taken as UTC."""
        value = self.values.get(key)
        if value is None or value == "":
            return None
        if _NUMBER.fullmatch(str(value)):
            seconds = float(value)
            # No run is dated past the year 5000, so a larger number is in a smaller unit.
            while seconds > 1e11:
                seconds /= 1000
            return seconds
        try:
            parsed = datetime.fromisoformat(value.strip().upper().removesuffix(" UTC"))
        except (AttributeError, ValueError):
            raise self.wrong(key, "an ISO 8601 time or a Unix time") from None
        return parsed.replace(tzinfo=parsed.tzinfo or UTC).timestamp()

    def amount(self, key: str) -> float | None:
        value = self.values.get(key)
        if value is None:
            return None
        if type(value) not in (int, float) or not 0 <= value <= sys.float_info.max:
            raise self.wrong(key, "a number, zero or more")
        return float(value)

    def count(self, key: str) -> int | None:
        value = self.values.get(key)
        if value is None:
            return None
        if type(value) not in (int, float) or not 0 <= value < 2**53 or value % 1:
            raise self.wrong(key, "a whole number, zero or more")
        return int(value)


def arguments(value: Any) -> dict[str, Any]:
    """What is not an object is kept whole, so that different broken calls stay different."""
    value = decoded(value)
    if isinstance(value, dict):
        return value
    return {} if value is None or value == "" else {"value": value}


def tokens_in(usage: Fields) -> int | None:
    keys = [
        usage.first("input_tokens", "prompt_tokens"),
        usage.first("output_tokens", "completion_tokens"),
    ]
    if "prompt_tokens" not in usage.values:
        # Anthropic counts cached input apart; the others include it.
        keys += ["cache_creation_input_tokens", "cache_read_input_tokens"]
    return sum(usage.count(key) or 0 for key in keys) or usage.count("total_tokens")
