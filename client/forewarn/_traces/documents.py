"""The JSON documents in a text, whatever its layout. Nothing here knows what a run is."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.results.envelopes import MAX_DEPTH, is_too_deep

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
