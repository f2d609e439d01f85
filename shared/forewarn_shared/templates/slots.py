"""Placeholders, and how a reader gets back the values that it already holds.

A slot is `<kind>`, or `<kind:3:0fa1c>` with the number of words masked and a short hash of them.
"""

import re
from collections.abc import Iterator, Mapping, Sequence
from itertools import chain, islice
from typing import Any, Literal
from zlib import crc32

from forewarn_shared.templates.vocabulary import NAMES, WORD

Kind = Literal["value", "name", "id", "n", "path", "email"]
SLOT = re.compile(r"<(value|name|id|n|path|email)(?::([1-9]\d?):([0-9a-f]{5}))?>")

_LONGEST = 40
# Bounds the time of a review, and the number of guesses that one call can test.
_READER_WORDS = 200
_READER_NAMES = 16
_READER_CHARACTERS = 2000
_MOST_LEAVES = 20_000


def restorable(kind: Kind, words: Sequence[str]) -> str:
    """One hash for the whole phrase: a hash of each word could be read with a dictionary."""
    if len(words) > _LONGEST:
        return f"<{kind}>"
    phrase = " ".join(words).encode("utf-8", "replace")
    return f"<{kind}:{len(words)}:{_hash(phrase):05x}>"


def fill_template(template: str, args: Mapping[str, Any]) -> str:
    """The readable form. A slot shows its value only if `args` holds that same value."""
    return Filler(args)(template)


class Filler:
    """Fills any number of templates for one call, and reads its arguments at most once."""

    def __init__(self, args: Mapping[str, Any], tool: str | None = None) -> None:
        self._args, self._tool = args, tool
        self._texts: list[tuple[list[re.Match[str]], list[bytes]]] | None = None
        # By number of words, then by hash: the phrase's first and last word.
        self._phrases: dict[int, dict[int, tuple[re.Match[str], re.Match[str]]]] = {}

    def __call__(self, template: str) -> str:
        return SLOT.sub(self._fill, template) if "<" in template else template

    def _fill(self, slot: re.Match[str]) -> str:
        kind, size, short = slot.groups()
        if size and (held := self._phrases_of(int(size)).get(int(short, 16))):
            first, last = held
            return " ".join(first.string[first.start() : last.end()].split())[:300]
        return f"<{kind}>"

    def _phrases_of(self, size: int) -> dict[int, tuple[re.Match[str], re.Match[str]]]:
        if size not in self._phrases:
            # Backwards, so that the first of two phrases with one hash is the one that stays.
            self._phrases[size] = {
                _hash(b" ".join(words[end - size : end])): (found[end - size], found[end - 1])
                for found, words in reversed(self._words())
                for end in range(len(words), size - 1, -1)
            }
        return self._phrases[size]

    def _words(self) -> list[tuple[list[re.Match[str]], list[bytes]]]:
        if self._texts is None:
            self._texts, budget = [], _READER_WORDS
            # The names come first, so that one long value cannot use up the budget before them.
            names = " ".join(map(str, [self._tool or "", *islice(self._args, _READER_NAMES)]))
            for text in chain([names], (text for _, text in leaves(self._args))):
                found = list(islice(WORD.finditer(text, 0, _READER_CHARACTERS), budget))
                words = [word[0].casefold().encode("utf-8", "replace") for word in found]
                self._texts.append((found, words))
                budget -= len(found) or 1
                if budget <= 0:
                    break
        return self._texts


def leaves(args: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Every string in the arguments, with the key above it. Keys count, as they may be data."""
    pending: list[tuple[str, Any]] = [("", args)]
    for key, value in pending:
        if isinstance(value, str):
            yield key, value
        elif len(pending) > _MOST_LEAVES:
            continue
        elif isinstance(value, Mapping):
            pending += [(str(name), item) for name, item in value.items()]
            pending += [("", name) for name in value]
        elif isinstance(value, list | tuple):
            pending += [(key, item) for item in value]


def shorten(template: str, limit: int) -> str:
    if len(template) <= limit:
        return template
    return re.sub(r"<[\w:]*$", "", template[: limit - 1]) + "…"


def _hash(phrase: bytes) -> int:
    return crc32(phrase) & 0xFFFFF


# Finds where an error repeats the call's own data, in whatever case or punctuation.


_PERSONAL_KEY = re.compile(
    r"(?i)^name$|(?:first|last|full|sur|given|family|middle|nick|display)_?name|user|customer|mail"
    r"|phone|address|street|city|birth|dob|passenger|patient|recipient|sender|owner|contact|account"
)
_TOO_COMMON = frozenset(("a", "no", "not", "the", "to", "in", "is", "of", "for", "error"))
_ATOM = re.compile(r"\w+(?:[.+-]\w+)*")


class Echoes:
    """The words of a call. `shown` is its template: what that shows is no secret here."""

    def __init__(self, args: Mapping[str, Any], shown: str) -> None:
        shown = SLOT.sub(" ", shown).casefold()
        self.shown = {*_ATOM.findall(shown), *re.findall(r"\w+", shown)}
        self._personal = set(NAMES)
        self._short: set[tuple[str, ...]] = set()
        held: set[str] = set()
        phrases = []
        for key, text in leaves(args):
            words = WORD.findall(text.casefold())
            held.update(words)
            phrases.append(" ".join(words))
            if _PERSONAL_KEY.search(key[:80]):
                self._personal.update(words)
                self._short.update((word,) for word in words[:20] if word not in _TOO_COMMON)
            if len(words) < 3 and not _TOO_COMMON.issuperset(words):
                self._short.add(tuple(words))
        self.hidden = held - set(WORD.findall(shown))
        self._held = held
        self._phrases = f" {' | '.join(phrases)} "

    def holds(self, words: list[str]) -> bool:
        return self._held.issuperset(words) and f" {' '.join(words)} " in self._phrases

    def may_be_hashed(self, words: list[str]) -> bool:
        """Names, numbers and dates are few enough for even a short hash to give them away."""
        return (
            any(word.isalpha() or word[:3].isalpha() for word in words)
            and self._personal.isdisjoint(words)
            and not any(re.search(r"\d{4}", word) for word in words)
            and self.holds(words)
        )

    def spans(self, text: str) -> Iterator[tuple[int, int]]:
        """Whole short values, and any three words in a row of a longer one."""
        run: list[re.Match[str]] = []
        for word in WORD.finditer(text) if self.hidden else ():
            if word[0].casefold() not in self._held:
                run = []
                continue
            run = [*run[-2:], word]
            for first in range(len(run)):
                words = [one[0].casefold() for one in run[first:]]
                if not self.hidden.isdisjoint(words) and (
                    self.holds(words) if len(words) == 3 else tuple(words) in self._short
                ):
                    yield run[first].start(), word.end()
                    break
