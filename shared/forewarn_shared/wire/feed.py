"""The change feed's wire format. A snapshot is one change that holds everything."""

import struct
import zlib
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import accumulate, chain, islice, pairwise
from typing import NamedTuple

FEED_VERSION = 2

_HEADER = struct.Struct("<HIqqIIII")
_COUNT = struct.Struct("<qqqq")
_MEMORY = struct.Struct("<qBqI")
_SIZE = struct.Struct("<I")
_BLOCK_ROWS = 256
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
    # The memory's own, which only a search replica needs, so a cache does not keep it.
    text_id: int = 0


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
    # Each holds a `Served` under its cause's key, and is firm if it is to be indexed.
    causes: Iterable[Entry] = ()


def encode_change(change: Change, features_version: int) -> bytes:
    counts = _blocks(_COUNT.pack(*count) for count in change.counts)
    facts, entries = _blocks(map(_pack, change.facts)), _blocks(map(_pack, change.entries))
    causes = _blocks(map(_pack, change.causes))
    sizes = len(change.controls), len(counts), len(facts), len(causes)
    header = _HEADER.pack(FEED_VERSION, features_version, *change.position, *sizes)
    return b"".join((header, change.controls, counts, facts, causes, entries))


def _pack(entry: Entry) -> bytes:
    return _MEMORY.pack(entry.signature, entry.firm, entry.text_id, len(entry.data)) + entry.data


def _blocks(rows: Iterator[bytes]) -> bytes:
    """Compressed a block at a time, so that a client never holds a whole snapshot unpacked."""
    parts = []
    while block := b"".join(islice(rows, _BLOCK_ROWS)):
        packed = zlib.compress(block, 1)
        parts += [_SIZE.pack(len(packed)), packed]
    return b"".join(parts)


def decode_change(data: bytes, features_version: int) -> Change:
    """Counts and entries come as iterators, to be read once."""
    if int.from_bytes(data[:2], "little") != FEED_VERSION:
        raise UnknownVersion("feed format")
    _, features, epoch, sequence, *sizes = _HEADER.unpack_from(data)
    if features != features_version:
        raise UnknownVersion("features")
    edges = pairwise([*accumulate(sizes, initial=HEADER_SIZE), len(data)])
    controls, counts, facts, causes, entries = (memoryview(data)[a:b] for a, b in edges)
    return Change(
        Position(epoch, sequence),
        chain.from_iterable(map(_COUNT.iter_unpack, _unpacked(counts))),
        _entries(entries),
        _entries(facts),
        bytes(controls),
        _entries(causes),
    )


def position_of(header: bytes) -> Position | None:
    """From the first `HEADER_SIZE` bytes of a change, if it has that many."""
    return Position(*_HEADER.unpack_from(header)[2:4]) if len(header) >= HEADER_SIZE else None


def _unpacked(blocks: memoryview) -> Iterator[bytes]:
    while blocks:
        end = _SIZE.size + _SIZE.unpack_from(blocks)[0]
        yield zlib.decompress(blocks[_SIZE.size : end])
        blocks = blocks[end:]


def _entries(blocks: memoryview) -> Iterator[Entry]:
    for block in _unpacked(blocks):
        offset = 0
        while offset < len(block):
            signature, firm, text_id, size = _MEMORY.unpack_from(block, offset)
            offset += _MEMORY.size + size
            yield Entry(signature, bool(firm), block[offset - size : offset], text_id)
