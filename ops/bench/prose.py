"""Reviewing prose through a search replica, and the recall of its index."""

import asyncio
import time
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from bench import rig, workload
from bench.measuring import against, say, spread, timed
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import encode_event
from forewarn_workers.embedders import load_embedder
from forewarn_workers.meaning import Matcher
from forewarn_workers.runtime.services import connect
from forewarn_workers.search.index import VectorIndex
from forewarn_workers.store import vectors

_QUERIES = 400


def run(settings: Settings, cache: Path, sizes: tuple[int, int]) -> None:
    print("Prose")
    embedder = load_embedder(settings)
    matcher = Matcher(embedder, settings)
    lessons = workload.prose(0, sizes[-1])
    known = embedded(matcher, [action for action, _ in lessons], cache)
    stored = 0
    for size in sizes:
        with rig.workers(settings):
            rig.load(settings, "prose", (_recorded(*lesson) for lesson in lessons[stored:size]))
            rig.wait_until_counted(settings, "prose")
        asyncio.run(
            _store(settings, matcher.space, dict(zip((a for a, _ in lessons), known, strict=True)))
        )
        stored = size
        queries = [
            action for action, _ in workload.prose(200_000 + size, 200_000 + size + _QUERIES)
        ]
        ours, bare = [], []
        with rig.workers(settings, 1, ["fold", "search"]), rig.guard(settings, "prose") as guard:
            assert guard.before_step("warm up").status == "checked"
            for query in queries:
                ours += timed(guard.before_step, [query])
                bare += timed(embedder.embed, [[query]])
        say(f"a review at {size:,} lessons, round trip included", spread(ours))
        say("  the bare embedding of the same texts", spread(bare))
        against(
            "  in embeddings", spread(ours).median / spread(bare).median, "x", 1.5, at_most=True
        )
        against(
            "  recall@5 against exact search",
            recall(known[:size], matcher.vectors(queries)),
            "",
            0.98,
        )


def embedded(matcher: Matcher, texts: list[str], cache: Path) -> NDArray[np.float32]:
    """Kept between runs, since embedding them takes longer than all the rest."""
    file = cache / f"vectors-{to_hex(digest(matcher.space, *texts))}.npy"
    if not file.exists():
        cache.mkdir(exist_ok=True)
        batches = [matcher.vectors(texts[n : n + 256]) for n in range(0, len(texts), 256)]
        np.save(file, np.concatenate(batches))
    rows: NDArray[np.float32] = np.load(file)
    return rows


def recall(known: NDArray[np.float32], queries: NDArray[np.float32]) -> float:
    index = VectorIndex(known.shape[1])
    index.add(list(range(len(known))), known)
    hits = 0
    for query in queries:
        fifth = np.partition(known @ query, -5)[-5]
        # By score, since texts with one canonical form tie.
        hits += sum(cosine >= fifth - 1e-5 for _, cosine in index.search(query, 20)[:5])
    return hits / (5 * len(queries))


def _recorded(action: str, feedback: str) -> bytes:
    lesson = {"action": action, "feedback": feedback, "ok": False}
    return encode_event("recorded", at=time.time(), source="bench", **lesson)


async def _store(settings: Settings, space: str, made: dict[str, NDArray[np.float32]]) -> None:
    async with connect(settings) as services, services.database.transaction() as tx:
        while texts := await vectors.take_new(tx, 5000):
            ours = [text for text in texts if text.namespace == "prose"]
            await vectors.save(tx, space, ours, [made[text.text].tobytes() for text in ours])
