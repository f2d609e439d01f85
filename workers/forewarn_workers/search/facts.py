"""Finds facts by meaning, on a search replica: for queries, and for reviews of prose."""

import asyncio
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple
from weakref import WeakKeyDictionary

import numpy as np
from numpy.typing import NDArray

from forewarn_shared.errors import Unavailable
from forewarn_shared.facts.fact import Fact, decode_facts, dump_fact
from forewarn_shared.facts.ranking import rank, relevance, searched_text, seen_by_subject, words_of
from forewarn_shared.facts.requests import Caller, FactRequest, Query, checked
from forewarn_shared.facts.shelf import FactShelf, called_up, cued
from forewarn_shared.hashing import digest
from forewarn_shared.settings import Settings
from forewarn_shared.wire.requests import ReviewRequest
from forewarn_workers.facts.reading import own_facts
from forewarn_workers.meaning import Matcher
from forewarn_workers.runtime.services import Services
from forewarn_workers.search.following import Indexes
from forewarn_workers.store import vectors

# A fact that the embedding stage has not reached is embedded on the spot, up to this many.
_AT_ONCE_FOR_QUERY, _AT_ONCE_FOR_REVIEW = 64, 8


class _Prepared(NamedTuple):
    words: frozenset[str]
    vector: NDArray[np.float32]


@dataclass
class _Known:
    """Lives as long as its shelf, so a purge, which replaces the shelf, drops it too."""

    decoded: dict[bytes, list[Fact]] = field(default_factory=dict)
    prepared: dict[str, _Prepared] = field(default_factory=dict)


class FactSearch:
    def __init__(self, services: Services, indexes: Indexes, matcher: Matcher) -> None:
        self._services, self._indexes, self._matcher = services, indexes, matcher
        self._known: WeakKeyDictionary[FactShelf, _Known] = WeakKeyDictionary()

    async def on_query(self, name: str, body: dict[str, Any]) -> dict[str, Any]:
        request = checked(FactRequest, **body)
        caller, query = request.caller, checked(Query, **request.arguments)
        shelf = (await self._indexes.current(name)).replica.facts
        known = self._known.setdefault(shelf, _Known())
        common = await asyncio.to_thread(_refresh, known, shelf)
        visible = seen_by_subject(await self._own(name, caller.subject), common, caller)
        prepared = await self._prepare(name, known, visible, _AT_ONCE_FOR_QUERY)
        found = await asyncio.to_thread(self._rank, visible, prepared, query, caller)
        if lacking := len(visible) - len(prepared):
            degraded = f"{lacking} facts were matched by words alone, as they still need vectors"
            if not found:
                raise Unavailable(degraded)
            found = [replace(one, degraded=degraded) for one in found]
        return {"result": [dump_fact(one) for one in found]}

    async def lessons_for(
        self, name: str, shelf: FactShelf, request: ReviewRequest, settings: Settings
    ) -> tuple[list[tuple[Fact, float]], int]:
        """Each lesson that bears on the prose with its similarity, and how many lack a vector."""
        text, least = request.action or "", settings.retrieval_min_similarity
        caller = Caller(
            source="review",
            now=request.now,
            subject=request.subject,
            forget_below=settings.fact_forget_below,
        )
        common = {one.fact.id: one for one in shelf.lessons()}
        own = await self._own(name, caller.subject)
        visible = seen_by_subject(own, (one.fact for one in common.values()), caller)
        lessons = [one for one in visible if one.polarity == "lesson"]
        if not lessons:
            return [], 0
        known = self._known.setdefault(shelf, _Known())
        prepared = await self._prepare(name, known, lessons, _AT_ONCE_FOR_REVIEW)
        [asked] = await asyncio.to_thread(self._matcher.vectors, [text])
        close = {one: min(1.0, float(held.vector @ asked)) for one, held in prepared.items()}
        exact = called_up((common.get(one.id) or cued(one) for one in lessons), text)
        close.update((one.id, 1.0) for one in exact)
        matches = [(one, close[one.id]) for one in lessons if close.get(one.id, -1.0) >= least]
        return matches, len(lessons) - len(prepared)

    async def _own(self, name: str, subject: str | None) -> list[Fact]:
        if subject is None:
            return []
        async with self._services.database.statements() as tx:
            return await own_facts(tx, name, subject)

    async def _prepare(
        self, name: str, known: _Known, facts: list[Fact], most: int
    ) -> dict[str, _Prepared]:
        """By fact id. A value's text never changes, so what was prepared once stays good."""
        prepared = {one.id: known.prepared[one.id] for one in facts if one.id in known.prepared}
        texts = {one.id: searched_text(one) for one in facts if one.id not in prepared}
        if texts:
            async with self._services.database.statements() as tx:
                ids = set(map(digest, texts.values()))
                stored = await vectors.load(tx, name, self._matcher.space, ids)
            prepared |= await asyncio.to_thread(self._complete, texts, stored.values(), most)
            known.prepared.update(
                (one.id, prepared[one.id])
                for one in facts
                if one.id in prepared and not one.subject
            )
        return prepared

    def _complete(
        self, texts: dict[str, str], stored: Iterable[tuple[str, bytes | None]], most: int
    ) -> dict[str, _Prepared]:
        made = {text: np.frombuffer(data, np.float32) for text, data in stored if data}
        if lacking := [text for text in dict.fromkeys(texts.values()) if text not in made][:most]:
            made.update(zip(lacking, self._matcher.vectors(lacking), strict=True))
        return {
            one: _Prepared(words_of(text), made[text])
            for one, text in texts.items()
            if text in made
        }

    def _rank(
        self, facts: list[Fact], prepared: dict[str, _Prepared], query: Query, caller: Caller
    ) -> list[Fact]:
        [vector], words = self._matcher.vectors([query.text]), words_of(query.text)

        def closeness(fact: Fact) -> float:
            if held := prepared.get(fact.id):
                return relevance(float(held.vector @ vector), words, held.words)
            return relevance(None, words, words_of(searched_text(fact)))

        return rank(((fact, closeness(fact)) for fact in facts), query, caller)


def _refresh(known: _Known, shelf: FactShelf) -> list[Fact]:
    """The shelf's facts, decoding only those that changed and letting go of those that went."""
    decoded = {data: known.decoded.get(data) or decode_facts(data) for data in shelf.encoded()}
    facts = [fact for values in decoded.values() for fact in values]
    known.decoded = decoded
    known.prepared = {one.id: held for one in facts if (held := known.prepared.get(one.id))}
    return facts
