"""A cause in the form in which it is served, and the labels that say where it holds."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple

from forewarn_shared.review import FixKind

Kind = Literal[
    "environment",  # a program, module, variable or permission is missing
    "usage",  # a wrong flag, argument shape or table name
    "precondition",  # a rule of the service: only delivered orders can be exchanged
    "transient",  # the same call may work later
    "record",  # about one id, file or account
    "finding",  # tests, a linter or a compiler report on the code
]
# The kinds that other runs are briefed on.
TOLD: tuple[Kind, ...] = ("environment", "usage", "precondition")

_LABELS = {"repo": "repo", "repository": "repo", "image": "image"}


def scope_of(context: Mapping[str, str]) -> tuple[str, ...]:
    """The places that a run is in, the narrowest first: `("repo=acme/shop", "image=py:3")`."""
    places = {_LABELS[name]: value for name, value in context.items() if value and name in _LABELS}
    return tuple(f"{label}={places[label]}" for label in ("repo", "image") if label in places)


class Remedy(NamedTuple):
    text: str
    kind: FixKind
    # In how many runs it worked; 0 if an operator wrote it.
    runs: int


@dataclass(frozen=True)
class Cause:
    """One thing that goes wrong, as the runs of one scope may read it."""

    # What operators name it by, as they do a lesson.
    id: str
    key: int
    kind: Kind
    line: str
    # The operations that have met it; see `operations_of`.
    strikes: Sequence[str]
    runs: int
    last_seen: float
    # Calls take long to fail on it.
    slow: bool = False
    remedy: Remedy | None = None
    pinned: bool = False
    # It was met in the asking run's own repository or image.
    local: bool = False
