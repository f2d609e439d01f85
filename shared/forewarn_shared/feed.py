"""The change feed's wire format. A snapshot is one change that holds everything."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

FEED_VERSION = 1

_HEADER = struct.Struct("<HIqqIII")
_COUNT = struct.Struct("<qqqq")
_MEMORY = struct.Struct("<qBI")
HEADER_SIZE = _HEADER.size


class UnknownVersion(Exception):
    """The change was written in a format, or for features, that this code does not know."""


class Position(NamedTuple):
    """A place in the feed. A new epoch means that everything before it is void."""

    epoch: int
    sequence: int

    def __str__(self) -> str:
        return f"{self.epoch}-{self.sequence}"

    @classmethod
    def parse(cls, text: str | bytes) -> "Position":
        epoch, sequence = (text.decode() if isinstance(text, bytes) else text).split("-")
        return cls(int(epoch), int(sequence))

    def next(self) -> "Position":
        return Position(self.epoch, self.sequence + 1)


class Entry(NamedTuple):
    """An encoded `Memory`; empty `data` removes it. Firm entries are the last to be evicted."""

    signature: int
    firm: bool
    data: bytes


@dataclass(frozen=True)
class Change:
    position: Position
    # Absolute values: (feature, failed, worked, latest failure).
    counts: Iterable[tuple[int, int, int, int]]
    entries: Iterable[Entry]
    # Each holds the live values of one key under the key's hash, and is firm if one is a lesson.
    facts: Iterable[Entry] = ()
    # All of the namespace's `Controls`, encoded; empty if they have not changed.
    controls: bytes = b""


def encode_change(change: Change, features_version: int) -> bytes:
    counts = b"".join(_COUNT.pack(*count) for count in change.counts)
    facts, entries = _pack(change.facts), _pack(change.entries)
    sizes = len(counts), len(facts), len(change.controls)
    header = _HEADER.pack(FEED_VERSION, features_version, *change.position, *sizes)
    return header + zlib.compress(change.controls + counts + facts + entries, 1)


def _pack(entries: Iterable[Entry]) -> bytes:
    return b"".join(_MEMORY.pack(name, firm, len(data)) + data for name, firm, data in entries)


def decode_change(data: bytes, features_version: int) -> Change:
    """Counts and entries come as iterators, to be read once."""
    if int.from_bytes(data[:2], "little") != FEED_VERSION:
        raise UnknownVersion("feed format")
    _, features, epoch, sequence, size, facts_size, controls_size = _HEADER.unpack_from(data)
    if features != features_version:
        raise UnknownVersion("features")
    body = memoryview(zlib.decompress(memoryview(data)[_HEADER.size :]))
    controls, body = bytes(body[:controls_size]), body[controls_size:]
    counts, rest = _COUNT.iter_unpack(body[:size]), body[size:]
    facts, entries = _entries(rest[:facts_size]), _entries(rest[facts_size:])
    return Change(Position(epoch, sequence), counts, entries, facts, controls)


def position_of(header: bytes) -> Position | None:
    """From the first `HEADER_SIZE` bytes of a change, if it has that many."""
    return Position(*_HEADER.unpack_from(header)[2:4]) if len(header) >= HEADER_SIZE else None


def _entries(body: memoryview) -> Iterator[Entry]:
    offset = 0
    while offset < len(body):
        signature, firm, size = _MEMORY.unpack_from(body, offset)
        offset += _MEMORY.size + size
        yield Entry(signature, bool(firm), bytes(body[offset - size : offset]))
