"""A read replica of one namespace: hashed counts, and memories within a byte budget."""

import mmap
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from forewarn_shared.causes import Briefed, CauseShelf
from forewarn_shared.controls.document import NO_CONTROLS, decode_controls
from forewarn_shared.facts.shelf import FactShelf
from forewarn_shared.lessons.memory import Memory, cues_in, firm_line
from forewarn_shared.wire.feed import Change, Entry, Position

_WAYS = 8
_MOST = 2**16 - 1

# Makes a named tuple from all of its fields, three times as fast as its own constructor.
row = tuple.__new__


class Count(NamedTuple):
    """In how many runs a feature was part of a call that failed, and of one that worked."""

    failed: int
    worked: int
    # Signature of the action in which it failed most recently, or 0.
    latest_failure: int


UNSEEN = Count(0, 0, 0)


class CountTable:
    """Buckets of eight slots. A full bucket gives up the feature with the least evidence."""

    def __init__(self, slots: int) -> None:
        self._buckets = max(1, slots // _WAYS)
        size = self._buckets * _WAYS
        # An anonymous map costs nothing until it is written, so small namespaces stay small.
        block = memoryview(mmap.mmap(-1, size * 16, access=mmap.ACCESS_COPY))
        self._latest = block[: size * 8].cast("q")
        # The low bits of a feature choose its bucket, and the high ones tell it from the rest.
        self._tags = block[size * 8 : size * 12].cast("i")
        self._failed = block[size * 12 : size * 14].cast("H")
        self._worked = block[size * 14 :].cast("H")
        self.evicted = 0

    def get(self, feature: int) -> Count:
        tags, tag = self._tags, feature >> 32 or _low_tag(feature)
        slot = feature % self._buckets * _WAYS
        end = slot + _WAYS
        while slot < end and (held := tags[slot]):
            if held == tag:
                return row(Count, (self._failed[slot], self._worked[slot], self._latest[slot]))
            slot += 1
        return UNSEEN

    def put(self, feature: int, failed: int, worked: int, latest_failure: int) -> None:
        tags, tag = self._tags, feature >> 32 or _low_tag(feature)
        start = feature % self._buckets * _WAYS
        bucket = range(start, start + _WAYS)
        for slot in bucket:
            if tags[slot] in (tag, 0):
                break
        else:
            slot = min(bucket, key=lambda one: self._failed[one] + self._worked[one])
            least = self._failed[slot] + self._worked[slot]
            self.evicted += bool(least and failed + worked)
            if least > failed + worked:
                return
        if failed > _MOST or worked > _MOST:
            # Their ratio is what matters by now. Rounded up, so that "once" never becomes "never".
            larger = max(failed, worked)
            failed, worked = -(-failed * _MOST // larger), -(-worked * _MOST // larger)
        tags[slot] = tag
        self._failed[slot], self._worked[slot] = failed, worked
        self._latest[slot] = latest_failure


def _low_tag(feature: int) -> int:
    """For a feature whose high bits are 0, which marks an empty slot."""
    return feature & 0x7FFFFFFF or 1


class Replica:
    """One thread writes while others read; a reader may see part of a change, never a torn one."""

    def __init__(self, slots: int = 2**20, budget: int | None = None) -> None:
        self.position = Position(0, 0)
        self.counts = CountTable(slots)
        self.facts = FactShelf(None if budget is None else budget // 4)
        self.causes = CauseShelf(None if budget is None else budget // 4)
        self.causes.lesson_line = self._lesson_line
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

    @property
    def crowded_out(self) -> int:
        """The counts, memories and causes that it has had no room for."""
        return self.counts.evicted + self.evicted + self.causes.evicted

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
        self.causes.store(change.causes)
        if change.controls:
            self.controls = decode_controls(change.controls)
            self.causes.rules = self.controls.rules
        self.position = change.position

    def store(self, entries: Iterable[Entry]) -> None:
        for signature, firm, data, _ in entries:
            shelf, other = (self._firm, self._ordinary) if firm else (self._ordinary, self._firm)
            self._index(signature, shelf.get(signature) or other.get(signature, b""), data)
            if firm or signature in self._firm:
                self._note_firm(signature, data if firm else b"")
            self._used += len(data) - len(shelf.get(signature, b""))
            if data:
                shelf[signature] = data
            else:
                shelf.pop(signature, None)
            self._used -= len(other.pop(signature, b""))
            if self._budget is not None and self._used > self._budget:
                self._evict(self._budget - self._budget // 50)

    def _note_firm(self, signature: int, data: bytes) -> None:
        old, new = (
            Memory.decode(signature, one).mistakes if one else []
            for one in (self._firm.get(signature), data)
        )
        firm = {one.id: one.pinned or one.harmful for one in new if one.firm}
        self.causes.note_firm(signature, (one.id for one in old), firm)

    def _lesson_line(self, signature: int, name: str, remedy: bool) -> Briefed | None:
        memory = self.memory(signature)
        lesson = memory and next((one for one in memory.mistakes if one.id == name), None)
        return firm_line(memory.trigger, lesson, remedy=remedy) if memory and lesson else None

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
                if shelf is self._firm:
                    self._note_firm(signature, b"")
                self._used -= len(shelf.pop(signature))
                self.evicted += 1
