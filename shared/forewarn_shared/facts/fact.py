"""A fact as callers see it, and how it fades."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any, Literal

from forewarn_shared.confidence import DAY
from forewarn_shared.text import normal_text

Polarity = Literal["fact", "lesson"]
FactStatus = Literal[
    "alive", "repeated", "pending", "conflict", "superseded", "tombstoned", "rejected", "withdrawn"
]

HALF_LIFE = 30 * DAY
# Use renews a lesson at most this often, so that reading stays cheap.
RENEW_EVERY = 3600.0


@dataclass(frozen=True, kw_only=True)
class Fact:
    """One value of a key. Times are seconds since the epoch, by the writer's clock."""

    id: str
    key: str
    text: str
    status: FactStatus = "alive"
    source: str
    subject: str | None = None
    importance: float = 0.5
    half_life: float = HALF_LIFE
    tags: tuple[str, ...] = ()
    polarity: Polarity = "fact"
    written_at: float
    # Its age is counted from here.
    renewed_at: float
    expires_at: float | None = None
    # Its importance, decayed to the moment of the call.
    score: float = 0.0
    # Why it is not alive, and the live value that stands in its way.
    reason: str | None = None
    conflict_current: "Fact | None" = None
    # Whether it is, or was, held by a tripwire rather than by a conflict.
    tripped: bool = False
    # Why this answer may be out of date or incomplete.
    degraded: str | None = None


def live_score(importance: float, age: float, half_life: float) -> float:
    """Importance, halved once for every half-life that has passed."""
    left: float = 0.5 ** (max(0.0, age) / half_life)
    return importance * left


def score_of(fact: Fact, now: float) -> float:
    return live_score(fact.importance, now - fact.renewed_at, fact.half_life)


def scored(fact: Fact, now: float) -> Fact:
    rival = fact.conflict_current and scored(fact.conflict_current, now)
    return replace(fact, score=score_of(fact, now), conflict_current=rival)


def is_expired(fact: Fact, now: float) -> bool:
    return fact.expires_at is not None and now >= fact.expires_at


def is_recalled(fact: Fact, now: float, forget_below: float) -> bool:
    """Forgetting is a filter: with a threshold of 0 only expiry hides a fact."""
    return not is_expired(fact, now) and score_of(fact, now) >= forget_below


def same_text(a: str, b: str) -> bool:
    """Case and inner spacing count: they tell paths, names and code apart."""
    return _bare(a) == _bare(b)


def respelled(a: str, b: str) -> bool:
    """Whether they differ at most in case, spacing or Unicode form."""
    return same_text(normal_text(a), normal_text(b))


def _bare(text: str) -> str:
    text = text.strip()
    # In "cd .." or "git add ." the stop is not punctuation.
    return text[:-1] if text.endswith((".", "。")) and text[-2:-1] not in "./ " else text


def dump_fact(fact: Fact) -> dict[str, Any]:
    rival = fact.conflict_current and dump_fact(fact.conflict_current)
    return {**vars(fact), "tags": list(fact.tags), "conflict_current": rival}


def load_fact(data: dict[str, Any]) -> Fact:
    """Fields that a later release added are passed over."""
    known = {name: data[name] for name in Fact.__dataclass_fields__ if name in data}
    rival = data.get("conflict_current")
    known.update(tags=tuple(data.get("tags", ())), conflict_current=rival and load_fact(rival))
    return Fact(**known)


def encode_facts(facts: Iterable[Fact]) -> bytes:
    """The live values of one key, as the feed carries them. None at all is a removal."""
    rows = [{k: v for k, v in dump_fact(fact).items() if v is not None} for fact in facts]
    return json.dumps(rows, separators=(",", ":"), ensure_ascii=False).encode() if rows else b""


def decode_facts(data: bytes) -> list[Fact]:
    return [load_fact(row) for row in json.loads(data)] if data else []
