"""Which facts a query finds and in what order, and which look alike across keys."""

import re
from collections.abc import Iterable

from forewarn_shared.facts.fact import Fact, is_recalled, same_text, score_of
from forewarn_shared.facts.requests import Caller, Query
from forewarn_shared.text import normal_text

# Unspaced scripts are read a character at a time.
_UNSPACED = "\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[{_UNSPACED}]|[^\W_{_UNSPACED}]+")
_FILLER = frozenset(
    re.findall(
        r"\w+",
        """a an and are as at be by can do does for from how i in is it my of on or our s that
           the this to was we what when where which who with you""",
    )
)
_MEANING, _LEAST_RELEVANCE, _LEAST_OVERLAP = 0.7, 0.2, 0.5


def all_words(text: str) -> list[str]:
    return _WORD.findall(normal_text(text))


def words_of(text: str) -> frozenset[str]:
    return frozenset(all_words(text)) - _FILLER


def searched_text(fact: Fact) -> str:
    """With its key, since a value such as "us-west-2" does not say what it is about."""
    return f"{' '.join(all_words(fact.key))}: {fact.text}"


def relevance(cosine: float | None, asked: frozenset[str], held: frozenset[str]) -> float:
    shared = len(asked & held) / len(asked) if asked else 0.0
    if cosine is None:
        return shared
    return _MEANING * max(0.0, cosine) + (1 - _MEANING) * shared


def rank(found: Iterable[tuple[Fact, float]], query: Query, caller: Caller) -> list[Fact]:
    """Takes each fact with its relevance. Decay can halve that, but never lifts a stranger."""
    kept = [
        (closeness * (1 + score_of(fact, caller.now)), fact)
        for fact, closeness in found
        if closeness >= _LEAST_RELEVANCE
        and query.polarity in (None, fact.polarity)
        and all(tag in fact.tags for tag in query.tags)
        and is_recalled(fact, caller.now, caller.forget_below)
    ]
    kept.sort(key=lambda pair: (-pair[0], pair[1].key))
    return [fact for _, fact in kept[: query.limit]]


def seen_by_subject(own: list[Fact], common: Iterable[Fact], caller: Caller) -> list[Fact]:
    """A subject's own value of a key hides the one that is for everybody."""
    own = [fact for fact in own if is_recalled(fact, caller.now, caller.forget_below)]
    hidden = {fact.key for fact in own}
    return [*own, *(fact for fact in common if fact.key not in hidden)]


def look_alikes(fact: Fact, others: Iterable[Fact]) -> list[tuple[Fact, float]]:
    """Facts of other keys that say nearly, but not quite, the same. Closest first."""
    words, found = words_of(fact.text), []
    for other in others:
        if words and other.key != fact.key and not same_text(other.text, fact.text):
            theirs = words_of(other.text)
            if (overlap := len(words & theirs) / len(words | theirs)) >= _LEAST_OVERLAP:
                found.append((other, overlap))
    return sorted(found, key=lambda pair: -pair[1])
