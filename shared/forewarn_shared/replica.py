"""A read replica of one namespace: hashed counts, and memories within a byte budget."""

from collections.abc import Iterable
from functools import lru_cache

from forewarn_shared.controls.document import NO_CONTROLS, decode_controls
from forewarn_shared.count_table import CountTable
from forewarn_shared.facts.shelf import FactShelf
from forewarn_shared.feed import Change, Entry, Position
from forewarn_shared.memory import Memory, cues_in


class Replica:
    """One thread writes while others read; a reader may see part of a change, never a torn one."""

    def __init__(self, slots: int = 2**20, budget: int | None = None) -> None:
        self.position = Position(0, 0)
        self.counts = CountTable(slots)
        self.facts = FactShelf(None if budget is None else budget // 4)
        self.controls = NO_CONTROLS
        self.evicted = 0
        self._budget = budget
        self._used = 0
        # The latest failures of common terms are looked at in review after review.
        self._decoded = lru_cache(maxsize=1024)(Memory.decode)
        # In order of arrival, which is the order of eviction.
        self._ordinary: dict[int, bytes] = {}
        self._firm: dict[int, bytes] = {}
        # For a command's signature, those of the memories with a deliberate lesson about it.
        self._cued: dict[int, tuple[int, ...]] = {}

    def __len__(self) -> int:
        return len(self._ordinary) + len(self._firm)

    def memory(self, signature: int) -> Memory | None:
        data = self._firm.get(signature) or self._ordinary.get(signature)
        return self._decoded(signature, data) if data else None

    @property
    def has_cues(self) -> bool:
        return bool(self._cued)

    def cued_by(self, command: int) -> tuple[int, ...]:
        return self._cued.get(command, ())

    def apply(self, change: Change) -> None:
        put = self.counts.put
        for count in change.counts:
            put(*count)
        self.store(change.entries)
        self.facts.store(change.facts)
        if change.controls:
            self.controls = decode_controls(change.controls)
        self.position = change.position

    def store(self, entries: Iterable[Entry]) -> None:
        for signature, firm, data, _ in entries:
            shelf, other = (self._firm, self._ordinary) if firm else (self._ordinary, self._firm)
            self._index(signature, shelf.get(signature) or other.get(signature, b""), data)
            self._used += len(data) - len(shelf.get(signature, b""))
            if data:
                shelf[signature] = data
            else:
                shelf.pop(signature, None)
            self._used -= len(other.pop(signature, b""))
            if self._budget is not None and self._used > self._budget:
                self._evict(self._budget - self._budget // 50)

    def _index(self, signature: int, old: bytes, new: bytes) -> None:
        before, after = cues_in(old), cues_in(new)
        for cue in after:
            if cue not in before:
                self._cued[cue] = (*self.cued_by(cue), signature)
        for cue in before:
            if cue not in after:
                self._cued[cue] = tuple(one for one in self._cued[cue] if one != signature)
                if not self._cued[cue]:
                    del self._cued[cue]

    def _evict(self, down_to: int) -> None:
        """With room to spare, as finding the oldest entry of a dict is slow after deletions."""
        for shelf in self._ordinary, self._firm:
            for signature in list(shelf):
                if self._used <= down_to:
                    return
                self._index(signature, shelf[signature], b"")
                self._used -= len(shelf.pop(signature))
                self.evicted += 1
