"""A namespace's memories and the FAISS index that finds them by meaning."""

import threading
import time
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forewarn_shared.lessons.memory import Memory
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.wire.feed import Change, Entry

# Nearest neighbours among one model's vectors.


Vectors = NDArray[np.float32]

# Up to this many, comparing with every vector is as quick.
_EXACT_UP_TO = 2_000
_SHORTLIST = 256


class VectorIndex:
    """The signs of each vector give a shortlist, which the vectors themselves then rank.

    Unlike clustered and graph indexes, this needs no training and can remove. It is not
    thread-safe.
    """

    def __init__(self, dimensions: int) -> None:
        import faiss  # Late, as a worker that sees no prose never needs it.

        # One query at a time gains nothing from threads, which would compete with the model.
        faiss.omp_set_num_threads(1)
        self._vectors = faiss.IndexIDMap2(faiss.IndexFlatIP(dimensions))
        self._signs = faiss.IndexBinaryIDMap(faiss.IndexBinaryFlat((dimensions + 7) // 8 * 8))

    def add(self, ids: Sequence[int], rows: Vectors) -> None:
        labels = np.array(ids, np.int64)
        self._vectors.add_with_ids(rows, labels)
        self._signs.add_with_ids(np.packbits(rows > 0, axis=1), labels)

    def remove(self, ids: Sequence[int]) -> None:
        for index in self._vectors, self._signs:
            index.remove_ids(np.array(ids, np.int64))  # type: ignore[arg-type]

    def vector(self, label: int) -> Vectors:
        return np.asarray(self._vectors.reconstruct(label))

    def search(self, vector: Vectors, most: int) -> list[tuple[int, float]]:
        """Ids with their cosines, the nearest first."""
        query = vector.reshape(1, -1)
        if self._vectors.ntotal <= max(_EXACT_UP_TO, most):
            [cosines], [ids] = self._vectors.search(query, most)
        else:
            _, [ids] = self._signs.search(np.packbits(query > 0, axis=1), max(_SHORTLIST, most))
            cosines = self._vectors.reconstruct_batch(ids) @ vector
            best = np.argsort(-cosines)[:most]
            cosines, ids = cosines[best], ids[best]
        return [pair for pair in zip(ids.tolist(), cosines.tolist(), strict=True) if pair[0] != -1]


# Of the actions that share one template, only the latest few are looked at.
_PER_TEXT = 3
# A text that has waited this many seconds for its vector is more than ordinary lag.
_OVERDUE = 10.0


class Candidate(NamedTuple):
    memory: Memory
    text: str
    cosine: float


class SearchIndex:
    """FAISS needs the lock around every write."""

    def __init__(self, slots: int) -> None:
        self.replica = Replica(slots)
        self._lock = threading.Lock()
        self._faiss: VectorIndex | None = None
        self._texts: dict[int, str] = {}
        self._text_of: dict[int, int] = {}
        self._signatures: dict[int, dict[int, None]] = {}
        # Texts without a vector, and the time from which that makes an answer incomplete.
        self.lacking: dict[int, float] = {}

    def apply(self, change: Change) -> None:
        entries = list(change.entries)
        with self._lock:
            self.replica.apply(replace(change, entries=entries))
            self._track(entries)

    def add_vectors(self, vectors: Mapping[int, tuple[str, bytes | None]]) -> None:
        """Takes texts by id, each with its vector, or `None` if that is another model's."""
        with self._lock:
            wanted = {one: vector for one, (_, vector) in vectors.items() if one in self.lacking}
            self.lacking.update((one, 0.0) for one, vector in wanted.items() if vector is None)
            ready = {one: vector for one, vector in wanted.items() if vector is not None}
            if not ready:
                return
            rows = np.frombuffer(b"".join(ready.values()), np.float32).reshape(len(ready), -1)
            if self._faiss is None:
                self._faiss = VectorIndex(rows.shape[1])
            self._faiss.add(list(ready), rows)
            for text_id in ready:
                del self.lacking[text_id]
                self._texts[text_id] = vectors[text_id][0]

    def overdue(self) -> int:
        now = time.monotonic()
        with self._lock:
            return sum(due <= now for due in self.lacking.values())

    @property
    def has_vectors(self) -> bool:
        return self._faiss is not None

    def vector_of(self, signature: int) -> NDArray[np.float32] | None:
        with self._lock:
            text_id = self._text_of.get(signature)
            if self._faiss is None or text_id is None or text_id not in self._texts:
                return None
            return self._faiss.vector(text_id)

    def nearest(self, vector: NDArray[np.float32], most: int, floor: float) -> list[Candidate]:
        with self._lock:
            if self._faiss is None:
                return []
            found = [
                (self.replica.memory(signature), self._texts[text_id], cosine)
                for text_id, cosine in self._faiss.search(vector, most)
                if cosine >= floor
                for signature in islice(reversed(self._signatures[text_id]), _PER_TEXT)
            ]
        return [Candidate(memory, text, cosine) for memory, text, cosine in found if memory]

    def _track(self, entries: Iterable[Entry]) -> None:
        left = set()
        for signature, _, _, text_id in entries:
            if (old := self._text_of.pop(signature, None)) is not None:
                del self._signatures[old][signature]
                left.add(old)
            if text_id:
                self._text_of[signature] = text_id
                if text_id not in self._signatures:
                    self._signatures[text_id] = {}
                    self.lacking[text_id] = time.monotonic() + _OVERDUE
                self._signatures[text_id][signature] = None
        unused = [text_id for text_id in left if not self._signatures[text_id]]
        for text_id in unused:
            del self._signatures[text_id]
            self.lacking.pop(text_id, None)
            self._texts.pop(text_id, None)
        if unused and self._faiss is not None:
            self._faiss.remove(unused)
