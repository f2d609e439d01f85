"""Stable hashes. They are stored and sent, so the functions must never change."""

from hashlib import blake2b, sha256


def digest(*parts: str) -> int:
    """A signed 64-bit hash (it fits a Postgres bigint) that is the same in every process."""
    data = "\x1f".join(parts).encode("utf-8", "replace")
    return int.from_bytes(blake2b(data, digest_size=8).digest(), "big", signed=True)


def token_hash(token: str) -> bytes:
    """What is kept of a credential. It is random throughout, so a slow hash would add nothing."""
    return sha256(token.encode()).digest()


def to_hex(value: int) -> str:
    return value.to_bytes(8, "big", signed=True).hex()


def from_hex(text: str) -> int:
    return int.from_bytes(bytes.fromhex(text), "big", signed=True)
