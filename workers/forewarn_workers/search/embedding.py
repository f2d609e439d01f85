"""The embedding stage. It stands apart, so slow inference never holds up counts."""

import asyncio
import time
from typing import Literal

from forewarn_shared.lessons.evidence import LessonEvidence
from forewarn_shared.lessons.serving import is_quarantined
from forewarn_shared.settings import Settings
from forewarn_workers.feed.lease import leased
from forewarn_workers.meaning import Matcher
from forewarn_workers.runtime.services import Services
from forewarn_workers.search.following import Indexes
from forewarn_workers.search.index import SearchIndex
from forewarn_workers.store import lessons, links, namespaces, vectors

_BATCH = 32
# How often to look for texts that only another model has embedded.
_BACKFILL_EVERY = 10.0


class Embedding:
    def __init__(self, services: Services, matcher: Matcher) -> None:
        self._services, self._matcher = services, matcher
        self._backfill_at = 0.0

    async def embed_batch(self) -> bool:
        """Returns whether there was anything to embed."""
        services, space = self._services, self._matcher.space
        async with services.database.transaction() as tx:
            texts = await vectors.take_new(tx, _BATCH)
            if not texts and time.monotonic() >= self._backfill_at:
                texts = await vectors.take_missing(tx, space, _BATCH)
                self._backfill_at = 0.0 if texts else time.monotonic() + _BACKFILL_EVERY
            if texts:
                made = await asyncio.to_thread(self._matcher.vectors, [one.text for one in texts])
                await vectors.save(tx, space, texts, [row.tobytes() for row in made])
        for namespace in {text.namespace for text in texts}:
            await services.announce_vectors(namespace)
        return bool(texts)


# Finds, for each newly recorded lesson, an earlier one that says the same, and links them.

_CANDIDATES = 10
_PARTS: tuple[Literal["feedback", "outcome"], ...] = ("feedback", "outcome")


class Linking:
    def __init__(self, services: Services, matcher: Matcher, indexes: Indexes) -> None:
        self._services, self._matcher, self._indexes = services, matcher, indexes

    async def link_batch(self) -> bool:
        """Returns whether there was anything to compare."""
        async with self._services.database.statements() as tx:
            names = await links.namespaces_waiting(tx)
        return any([await self._link(name) for name in names])

    async def _link(self, name: str) -> bool:
        services = self._services
        async with services.database.transaction() as tx:
            new = await links.take_uncompared(tx, name, _BATCH)
            namespace = await namespaces.load(tx, name)
            if not new or namespace is None:
                return False
            # Earlier lessons can be found only once they have their vectors.
            if await vectors.any_waiting(tx, name, [one.signature for one in new]):
                return False
            await services.announce_vectors(name)
            index = await self._indexes.current(name)
            near = await asyncio.to_thread(self._near, index, {one.signature for one in new})
            involved = {other for others in near.values() for other in others}
            known = {one.id: one for one in await lessons.unmerged(tx, namespace, involved)}
            earlier = await links.roots_among(tx, name, known)
            roots: dict[int, int] = {}
            for lesson, signature in new:
                rivals = [known[one] for one in earlier if known[one].signature in near[signature]]
                rivals.sort(key=lambda one: (-near[signature][one.signature], one.earliest))
                twin = None
                if lesson in known:
                    twin = await asyncio.to_thread(
                        self._twin, known[lesson], rivals, near[signature]
                    )
                roots[lesson] = lesson if twin is None else twin
                if twin is None and lesson in known:
                    earlier.add(lesson)
            # Only now, so that inference never holds up the namespace's counts.
            async with leased(services, name) as lease:
                await links.set_roots(lease.tx, name, roots)
                await lease.serve([one.signature for one in new if roots[one.lesson] != one.lesson])
        return True

    def _near(self, index: SearchIndex, signatures: set[int]) -> dict[int, dict[int, float]]:
        """For each action, the cosine of each that is close enough to merge with, itself too."""
        settings: Settings = self._services.settings
        near = {}
        for signature in signatures:
            vector = index.vector_of(signature)
            floor = settings.similarity_threshold_action
            found = [] if vector is None else index.nearest(vector, _CANDIDATES, floor)
            near[signature] = {one.memory.signature: one.cosine for one in found} | {signature: 1.0}
        return near

    def _twin(
        self, lesson: LessonEvidence, rivals: list[LessonEvidence], cosines: dict[int, float]
    ) -> int | None:
        for rival in rivals:
            if rival.ok != lesson.ok or is_quarantined(rival):
                continue
            cosine = cosines[rival.signature]
            same_action = rival.signature == lesson.signature or self._matcher.mergeable(
                "action", rival.trigger, lesson.trigger, cosine
            )
            if same_action and all(
                self._agree(part, getattr(rival, part), getattr(lesson, part)) for part in _PARTS
            ):
                return rival.id
        return None

    def _agree(self, part: Literal["feedback", "outcome"], a: str, b: str) -> bool:
        if a == b or not (a.strip() and b.strip()):
            return a.strip() == b.strip()
        first, second = self._matcher.vectors([a, b])
        return self._matcher.mergeable(part, a, b, float(first @ second))
