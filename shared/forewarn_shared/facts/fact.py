"""A fact as callers see it, and how it fades."""

import json
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields, replace
from itertools import groupby
from typing import Any, Literal

from forewarn_shared.errors import InvalidInput
from forewarn_shared.privacy.redaction import redact_text, redact_value
from forewarn_shared.review import DAY
from forewarn_shared.text import clean_text, normal_text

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


# Which of a key's values are live.
#
# Values are ranked in the order of their acceptance, and the statuses follow from that order.
# So withdrawing a source needs no undo log: the same rule, run without it, gives the earlier state.
# Whoever writes a live value again gets a row of the same rank, which stands in if the first goes.


# Whether what a source did, in a run and at a time, is left out.
Withdrawn = Callable[[str, str | None, float], bool]


@dataclass(frozen=True, kw_only=True)
class StoredFact(Fact):
    """A fact with what only the workers know about it."""

    run: str | None = None
    via: Literal["write", "reservation", "repeat", "import"] = "import"
    # None for a value that was never accepted, or can no longer come back by itself.
    rank: int | None = None
    # False where it was written to stand beside the earlier values.
    replaces: bool = True
    # Who deleted it or, if it is rejected, who rejected it.
    deleted_by: str | None = None
    deleted_run: str | None = None
    deleted_at: float | None = None
    # The reasons given for deleting it. The audit log names them by position.
    notes: tuple[str, ...] = ()

    def public(self) -> Fact:
        return Fact(**{field.name: getattr(self, field.name) for field in fields(Fact)})


def newest_first(values: Iterable[StoredFact]) -> list[StoredFact]:
    return sorted(values, key=lambda one: (one.rank or 0, one.written_at, one.id), reverse=True)


def is_repeat_of(one: StoredFact, other: StoredFact) -> bool:
    return one.rank is not None and one.rank == other.rank and same_text(one.text, other.text)


def is_struck_out(value: StoredFact, withdrawn: Withdrawn) -> bool:
    """Whether it was deleted or rejected, by a source whose word still counts."""
    if value.deleted_by is None:
        return value.status == "rejected"
    return not withdrawn(value.deleted_by, value.deleted_run, value.deleted_at or 0.0)


def statuses(values: Iterable[StoredFact], withdrawn: Withdrawn) -> dict[str, FactStatus]:
    """The status of each ranked value of one key, by id."""
    found: dict[str, FactStatus] = {}
    replaced = False
    for writes in _statements(values):
        found.update((one.id, "withdrawn") for one in writes)
        standing = [one for one in writes if not withdrawn(one.source, one.run, one.written_at)]
        found.update((one.id, "superseded" if replaced else "repeated") for one in standing)
        if standing and not replaced:
            first = min(standing, key=lambda one: (one.via == "repeat", one.written_at, one.id))
            deleted = any(is_struck_out(one, withdrawn) for one in writes)
            found[first.id] = "tombstoned" if deleted else "alive"
            replaced = first.replaces
    return found


def _statements(values: Iterable[StoredFact]) -> Iterator[list[StoredFact]]:
    """Each ranked value together with its repeats, newest first."""
    ranked = newest_first(one for one in values if one.rank is not None)
    for _, group in groupby(ranked, lambda one: one.rank):
        left = list(group)
        while left:
            yield [one for one in left if is_repeat_of(one, left[0])]
            left = [one for one in left if not is_repeat_of(one, left[0])]


# A fact is stored as it was written or not at all. An import must agree with a client on this.


class SecretInFact(InvalidInput):
    """Redacted, two different values would be stored as one, and read back as neither."""


def refuse_secrets(
    key: str, text: str = "", tags: Iterable[str] = (), redact: Callable[[str], str] = redact_text
) -> None:
    parts = [("key", key), ("text", text), *(("tag", tag) for tag in tags)]
    found = [what for what, one in parts if one and redact(clean_text(one)) != clean_text(one)]
    # A bare value shows that it is a secret only by its key, as in "db.password".
    if len(text.split()) == 1 and [*redact_value({key: text}).values()] != [text]:
        found.append("text")
    if found:
        raise SecretInFact(
            f"the fact's {found[0]} seems to hold a secret, which redaction would change; "
            "store the name of the place where the secret is kept instead"
        )
