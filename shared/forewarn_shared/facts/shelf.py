"""A replica's facts. Those with a subject are never in it."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.facts.fact import Fact, decode_facts, is_recalled, score_of
from forewarn_shared.facts.ranking import all_words
from forewarn_shared.hashing import digest
from forewarn_shared.review import Findings, StepWarning, moment
from forewarn_shared.settings import Settings
from forewarn_shared.text import normal_text
from forewarn_shared.wire.feed import Entry

_QUOTED = re.compile(r"`([^`\n]+)`")
_IDENTIFIER = re.compile(r"\b[A-Za-z][A-Za-z0-9]*(?:_[A-Za-z0-9]+)+\b")
_VALUE_REACH, _MOST_VALUES = 1000, 60
# One source's say-so, with no failure behind it, stays below the default bar for blocking.
_MOST_CONFIDENCE = 0.75


class Cued(NamedTuple):
    """A lesson, and the sets of words by which a step calls it up without a model."""

    fact: Fact
    cues: tuple[frozenset[str], ...]
    tools: frozenset[str]


def cued(fact: Fact) -> Cued:
    phrases = [fact.key, *_QUOTED.findall(fact.text)]
    cues = [frozenset(all_words(phrase)) for phrase in phrases]
    # A single word is too common to go by, unless it is the tool's or the program's name.
    names = [*phrases, *_IDENTIFIER.findall(fact.text)]
    return Cued(
        fact, tuple(cue for cue in cues if len(cue) > 1), frozenset(map(normal_text, names))
    )


def called_up(lessons: Iterable[Cued], text: str, names: Iterable[str] = ()) -> Iterator[Fact]:
    words, used = frozenset(all_words(text)), set(map(normal_text, names))
    for fact, cues, tools in lessons:
        if not tools.isdisjoint(used) or any(cue <= words for cue in cues):
            yield fact


def lessons_for_call(lessons: list[Cued], action: Action) -> list[tuple[Fact, float]]:
    if not lessons:
        return []
    tool = action.tool or ""
    text = " ".join([tool, *islice(_values(dict(action.args)), _MOST_VALUES)])
    return [(fact, 1.0) for fact in called_up(lessons, text, (tool, *action.programs))]


def _values(value: object) -> Iterator[str]:
    if isinstance(value, dict | list):
        for inner in value.values() if isinstance(value, dict) else value:
            yield from _values(inner)
    else:
        yield str(value)[:_VALUE_REACH]


def with_lessons(
    findings: Findings, matches: Iterable[tuple[Fact, float]], *, now: float, settings: Settings
) -> Findings:
    """`matches` come with their similarity. `risk` is left alone: it is counted from steps."""
    stated = [
        StepWarning(
            lesson_id=fact.id,
            trigger=fact.key,
            feedback=fact.text,
            outcome="",
            frequency=1,
            runs=0,
            successes=0,
            last_seen=moment(fact.renewed_at),
            confidence=_MOST_CONFIDENCE * similarity * (1 + score_of(fact, now)) / 2,
            sources=(fact.source,),
            from_fact=True,
        )
        for fact, similarity in matches
        if is_recalled(fact, now, settings.fact_forget_below)
    ]
    if not stated:
        return findings
    stated.sort(key=lambda warning: (-warning.confidence, warning.lesson_id))
    # After the failures that were seen, so that writing facts cannot crowd those out.
    warnings = [*findings.warnings, *stated][: settings.retrieval_top_k]
    return replace(findings, warnings=warnings)


class FactShelf:
    """One thread writes while others read. A key's values are swapped in one assignment."""

    def __init__(self, budget: int | None = None) -> None:
        self._budget, self._used = budget, 0
        # None marks a key that had no room, so that it is not taken for an absent one.
        self._held: dict[int, bytes | None] = {}
        self._lessons: dict[int, list[Cued]] = {}

    def store(self, entries: Iterable[Entry]) -> None:
        for key_id, has_lesson, data, _ in entries:
            if has_lesson:
                facts = decode_facts(data)
                self._lessons[key_id] = [cued(one) for one in facts if one.polarity == "lesson"]
            else:
                self._lessons.pop(key_id, None)
            self._used -= len(self._held.get(key_id) or b"")
            if not data:
                self._held.pop(key_id, None)
            elif self._budget is not None and self._used + len(data) > self._budget:
                self._held[key_id] = None
            else:
                self._held[key_id] = data
                self._used += len(data)

    def values(self, key: str) -> list[Fact] | None:
        """Newest first, or `None` if only the workers can say."""
        data = self._held.get(digest(key), b"")
        return None if data is None else [one for one in decode_facts(data) if one.key == key]

    def encoded(self) -> list[bytes]:
        return [data for data in list(self._held.values()) if data]

    def lessons(self) -> list[Cued]:
        return [one for group in list(self._lessons.values()) for one in group]
