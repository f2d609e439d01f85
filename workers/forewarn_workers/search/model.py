"""The embedding model and spaCy, which a worker may leave unloaded until prose needs them."""

import asyncio
import contextlib
import time
from collections.abc import Sequence
from functools import cached_property
from typing import Any

import structlog
from redis.exceptions import RedisError

from forewarn_workers.drift import Scoring
from forewarn_workers.embedders import Embedder, EmbedderError, load_embedder
from forewarn_workers.embedders.contract import Vectors
from forewarn_workers.meaning import Matcher
from forewarn_workers.runtime.requests import Handler
from forewarn_workers.runtime.services import Services
from forewarn_workers.search.embedding import Embedding, Linking
from forewarn_workers.search.following import Indexes
from forewarn_workers.store import drift, links, vectors

log = structlog.get_logger()

# Seconds. A download that has failed is not tried again for every request.
_REST_AFTER_FAILURE = 30.0


class Model:
    """Stands in for the embedder. What goes through its own methods waits for it to load."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._embedder: Embedder | None = None
        self._loading: asyncio.Task[None] | None = None
        self._failure: tuple[float, str] | None = None
        self.name, self.dimensions = "", 0
        self.matcher, self.indexes = Matcher(self, services.settings), Indexes(services)
        self._embedding = Embedding(services, self.matcher)
        self._linking = Linking(services, self.matcher, self.indexes)
        # Texts were passed over while there was no model.
        self._behind = False

    async def begin(self) -> None:
        when = self._services.settings.load_model
        if when == "if_used":
            async with self._services.database.statements() as tx:
                when = "at_start" if await vectors.any_stored(tx) else "on_demand"
        if when == "at_start":
            await self._load()
        self._behind = self._embedder is None

    def embed(self, texts: Sequence[str]) -> Vectors:
        return self._loaded.embed(texts)

    def reads(self, text: str) -> bool:
        return self._loaded.reads(text)

    def for_queries(self, answer: Handler) -> Handler:
        async def handler(name: str, body: dict[str, Any]) -> dict[str, Any]:
            await self._load()
            return await answer(name, body)

        return handler

    def for_reviews(self, answer: Handler) -> Handler:
        """A tool call needs no model, and nor does prose that has nothing to be compared with."""

        async def handler(name: str, body: dict[str, Any]) -> dict[str, Any]:
            if self._embedder is None and body.get("action") is not None:
                self._start_loading()
                index = await self.indexes.current(name)
                if index.lacking or index.replica.facts.encoded() or body.get("subject"):
                    await self._load()
            return await answer(name, body)

        return handler

    async def embed_and_link(self) -> None:
        if self._embedder is None:
            async with self._services.database.statements() as tx:
                needed = await vectors.pass_over_new(tx) or await links.namespaces_waiting(tx)
            await (self._load() if needed else self._services.wait_for_ring("embed"))
            return
        embedded = await self._embedding.embed_batch()
        # A lesson is compared only once, so all that it may be a twin of needs its vector first.
        self._behind &= embedded
        if not (self._behind or await self._linking.link_batch() or embedded):
            await self._services.wait_for_ring("embed")

    async def score_drift(self) -> None:
        if self._embedder is not None:
            await self._scoring.work()
            return
        async with self._services.database.statements() as tx:
            needed = await drift.waiting_runs(tx, 1)
        await (self._load() if needed else self._services.wait_for_ring("drift"))

    @cached_property
    def _scoring(self) -> Scoring:
        return Scoring(self._services, self._loaded)

    @property
    def _loaded(self) -> Embedder:
        if self._embedder is None:
            raise EmbedderError("the embedding model is still loading")
        return self._embedder

    async def _load(self) -> None:
        # Shielded: a request that runs out of time must not abandon the load.
        await asyncio.shield(self._start_loading())
        if self._failure is not None:
            raise EmbedderError(self._failure[1])

    def _start_loading(self) -> asyncio.Task[None]:
        if self._loading is None or (self._failure and time.monotonic() > self._failure[0]):
            self._failure, self._loading = None, asyncio.create_task(self._read())
        return self._loading

    async def _read(self) -> None:
        try:
            embedder = await asyncio.to_thread(self._warmed)
        except EmbedderError as error:
            self._failure = time.monotonic() + _REST_AFTER_FAILURE, str(error)
            return
        self._embedder, self.name, self.dimensions = embedder, embedder.name, embedder.dimensions
        self.indexes.space = self.matcher.space
        log.info("model_loaded", model=self.name)
        with contextlib.suppress(RedisError):
            await self._services.ring("embed")

    def _warmed(self) -> Embedder:
        settings = self._services.settings
        matcher = Matcher(embedder := load_embedder(settings), settings)
        # The first call loads the language data, which no later review should pay for.
        matcher.vectors(["start the service"])
        matcher.compare("start the service", "stop the service", 1.0)
        return embedder
