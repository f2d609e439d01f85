"""The JSON documents in a text, whatever its layout. Nothing here knows what a run is."""

import json
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.results.envelopes import MAX_DEPTH, decoded, is_too_deep

MAX_CHARACTERS = 32_000_000

# Files that were joined end to end have a byte-order mark in the middle.
_BLANK = re.compile(r"[ \t\n\ufeff]*")
_LATER_LINE = re.compile(r"\n[ \t]*[^ \t\n]")
# What is left at the point of failure when the text stops inside a word, number or escape.
_UNFINISHED = re.compile(r"|t|tr|tru|f|fa|fal|fals|n|nu|nul|-|\.|[eE][+-]?|\\?u[0-9a-fA-F]{0,4}")
_DECODER = json.JSONDecoder()


@dataclass(frozen=True)
class Document:
    value: Any
    line: int
    # Which top-level list holds it, from 1. A list of messages is a run, so its bounds matter.
    wrapper: int = 0


def malformed(name: str, line: int, problem: str) -> InvalidInput:
    return InvalidInput(f"{name} line {line}: {problem}; see docs/traces.md")


def read_documents(
    pieces: Iterator[str], name: str, on_note: Callable[[str], None]
) -> Iterator[Document]:
    """Each top-level value, or each item of a top-level list. Only one is in memory at a time."""
    cursor = _Cursor(pieces, name)
    seen, lists = False, 0
    try:
        while opening := cursor.peek():
            lists += opening == "["
            for document in _items(cursor, lists) if opening == "[" else [cursor.take()]:
                seen = True
                yield document
    except _CutOff:
        if not seen:
            raise cursor.error("the JSON is cut off") from None
        on_note(f"{name} line {cursor.line}: the file is cut off here; using what came before")


class _CutOff(Exception):
    """The text ends in the middle of a value."""


def _items(cursor: "_Cursor", wrapper: int) -> Iterator[Document]:
    cursor.advance(1)
    while cursor.peek() != "]":
        yield replace(cursor.take(), wrapper=wrapper)
        following = cursor.peek()
        if following == ",":
            cursor.advance(1)
        elif following not in ("]", ""):
            raise cursor.error('not valid JSON: expecting "," or "]"')
    cursor.advance(1)


class _Cursor:
    def __init__(self, pieces: Iterator[str], name: str) -> None:
        self._pieces, self._name = pieces, name
        self._text, self._at = "", 0
        self.line = 1

    def error(self, problem: str) -> InvalidInput:
        return malformed(self._name, self.line, problem)

    def advance(self, count: int) -> None:
        self.line += self._text.count("\n", self._at, self._at + count)
        self._at += count

    def peek(self) -> str:
        """Skip blanks and return the next character, or nothing at the end."""
        while True:
            blank = _BLANK.match(self._text, self._at)
            self.advance(len(blank[0]) if blank else 0)
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def take(self) -> Document:
        self.peek()
        value, end = self._parse()
        self._check_size(end)
        if is_too_deep(value):
            raise self._too_deep()
        document = Document(value, self.line)
        self.advance(end - self._at)
        return document

    def _parse(self) -> tuple[Any, int]:
        while True:
            try:
                return _DECODER.raw_decode(self._text, self._at)
            except json.JSONDecodeError as error:
                # No token spans lines, so more text can only mend a failure on the last line.
                if _LATER_LINE.search(self._text, error.pos):
                    raise self._invalid(error) from None
                self._check_size(len(self._text))
                if not self._read_more():
                    raise (_CutOff() if self._is_cut_off() else self._invalid(error)) from None
            except RecursionError:
                raise self._too_deep() from None
            except ValueError:
                raise self.error("a number has too many digits") from None

    def _read_more(self) -> bool:
        """At least double what is pending, so that parsing it again stays linear overall."""
        parts, added = [self._text[self._at :]], 0
        wanted = min(len(parts[0]), MAX_CHARACTERS - len(parts[0]))
        for piece in self._pieces:
            parts.append(piece)
            added += len(piece)
            if added > wanted:
                break
        if added:
            self._text, self._at = "".join(parts), 0
        return added > 0

    def _is_cut_off(self) -> bool:
        rest = self._text[self._at :].rstrip()
        # A broken line can swallow a whole line after it; that one must not be lost in silence.
        if re.search(r"\n\{.*\}\Z", rest):
            return False
        try:
            _DECODER.raw_decode(rest)
        except json.JSONDecodeError as error:
            unterminated = error.msg.startswith("Unterminated string")
            return unterminated or bool(_UNFINISHED.fullmatch(rest, error.pos))
        return False

    def _check_size(self, end: int) -> None:
        if end - self._at > MAX_CHARACTERS:
            raise self.error(f"a JSON value is over the limit of {MAX_CHARACTERS:,} characters")

    def _too_deep(self) -> InvalidInput:
        return self.error(f"JSON is nested beyond the limit of {MAX_DEPTH} levels")

    def _invalid(self, error: json.JSONDecodeError) -> InvalidInput:
        line = self.line + self._text.count("\n", self._at, error.pos)
        reason = error.msg.removesuffix(" at").removesuffix(" starting")
        if self._text.startswith("\n", error.pos):
            reason = "The line ends inside a string"
        where = f" on line {line}" if line != self.line else ""
        near = json.dumps(self._text[error.pos : error.pos + 20].partition("\n")[0])
        where += f" at {near}" if near != '""' else ""
        return self.error(f"not valid JSON: {reason[0].lower()}{reason[1:]}{where}")


# Typed access to the objects of a trace, with errors that say what is wrong.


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
