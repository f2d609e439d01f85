"""A namespace's memories and the FAISS index that finds them by meaning."""

import threading
import time
from collections.abc import Iterable, Mapping
from dataclasses import replace
from itertools import islice
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from forewarn_shared.feed import Change, Entry
from forewarn_shared.memory import Memory
from forewarn_shared.replica import Replica
from forewarn_workers.search.nearest import VectorIndex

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
