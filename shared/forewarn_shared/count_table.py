"""A fixed-size table of hashed feature counts, so a cache does not grow with the fleet."""

import mmap
from typing import NamedTuple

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
