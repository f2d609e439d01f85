"""Which of a key's values are live.

Values are ranked in the order of their acceptance, and the statuses follow from that order.
So withdrawing a source needs no undo log: the same rule, run without it, gives the earlier state.
Whoever writes a live value again gets a row of the same rank, which stands in if the first goes.
"""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from itertools import groupby
from typing import Literal

from forewarn_shared.facts.fact import Fact, FactStatus, same_text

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
