"""When a fact of lesson polarity bears on a step, and the warning that it then gives."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.facts.fact import Fact, is_recalled, score_of
from forewarn_shared.facts.ranking import all_words
from forewarn_shared.review import Findings, StepWarning, moment
from forewarn_shared.settings import Settings
from forewarn_shared.text import normal_text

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
