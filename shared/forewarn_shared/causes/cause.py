"""A cause in the form in which it is served, and the labels that say where it holds."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from forewarn_shared.hashing import to_hex
from forewarn_shared.review import CauseKind, FixKind

Kind = CauseKind
# The kinds that other runs are briefed on.
TOLD: tuple[Kind, ...] = ("environment", "usage", "precondition")

# The labels of a context that say where a run is, the narrowest first, with their other names.
_LABELS = {"repo": ("repository",), "image": (), "environment": ("env",)}


def scope_of(context: Mapping[str, str]) -> tuple[str, ...]:
    """The labels that place a run, the narrowest first: `("repo=acme/shop", "image=py:3")`."""
    if not context:
        return ()
    values = (
        (label, next(filter(None, map(context.get, (label, *others))), ""))
        for label, others in _LABELS.items()
    )
    return tuple(f"{label}={' '.join(value[:200].split())}" for label, value in values if value)


def place_of(context: Mapping[str, str]) -> str:
    """Its whole scope as one text, by which causes are counted."""
    return "\n".join(scope_of(context))


class Remedy(NamedTuple):
    text: str
    kind: FixKind
    # In how many runs it worked; 0 if an operator wrote it.
    runs: int
    # If it replaces a name or a command: only what to use.
    instead: str | None = None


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


class Local(NamedTuple):
    """What is known of a cause in one place."""

    # Runs that met it there. 0 if it has been shown not to hold there.
    runs: int
    # Its line and its remedy for that repository, where they differ from everyone's.
    line: str = ""
    remedy: Remedy | None = None


class Served(NamedTuple):
    """A cause for every scope, as the feed carries it."""

    kind: Kind
    # Empty for one that is retired or gone: it is served only to silence its lessons.
    line: str
    runs: int = 0
    last_seen: float = 0.0
    # The labels that the runs which met it share. It holds only there.
    within: Sequence[str] = ()
    places: Mapping[str, Local] = {}
    strikes: Sequence[str] = ()
    operation: str = ""
    # Those that met it. A shell of any name is `SHELL`.
    tools: Sequence[str] = ()
    remedy: Remedy | None = None
    # How much it is worth a line in a briefing; 0 if it is not.
    weight: float = 0.0
    # Words of the name in it, by which a goal calls for it.
    terms: Sequence[str] = ()
    # Whether `line` says enough to a run that may not read its repository's words.
    clear: bool = False
    slow: bool = False
    pinned: bool = False

    def encode(self) -> bytes:
        return json.dumps(self, separators=(",", ":"), ensure_ascii=False).encode()

    @classmethod
    def decode(cls, data: bytes) -> "Served":
        row = cls(*json.loads(data))
        places = {
            place: Local(runs, line, remedy and Remedy(*remedy))
            for place, (runs, line, remedy) in row.places.items()
        }
        return row._replace(places=places, remedy=row.remedy and Remedy(*row.remedy))

    def holds_in(self, scope: Sequence[str]) -> bool:
        """The narrowest label must match. A wider one may be left out, but may not differ."""
        if not self.line or self.places.get("\n".join(scope), _SOME).runs == 0:
            return False
        if all(one in scope for one in self.within) or (not scope and "" in self.places):
            return True
        given = {one.partition("=")[0] for one in scope}
        return self.within[0] in scope and all(
            one in scope or one.partition("=")[0] not in given for one in self.within
        )

    def weight_in(self, scope: Sequence[str], elsewhere: float) -> float:
        """Runs in other places count for `elsewhere` of those in this very one."""
        near = self._near(scope)
        if not (self.clear or self.remedy or (near and (near.line or near.remedy))):
            return 0.0
        here = self.places.get("\n".join(scope))
        share = here.runs / self.runs if here else 0.0
        return self.weight * (share + (1 - share) * elsewhere)

    def _near(self, scope: Sequence[str]) -> Local | None:
        """This very place, or else another with the same narrowest label."""
        if not scope:
            return None
        same = (one for at, one in self.places.items() if at.partition("\n")[0] == scope[0])
        return self.places.get("\n".join(scope)) or next((one for one in same if one.runs), None)

    def seen_from(self, key: int, scope: Sequence[str]) -> Cause:
        here = self._near(scope)
        line, remedy = (here and here.line) or self.line, (here and here.remedy) or self.remedy
        known = self.strikes, self.runs, self.last_seen, self.slow
        return Cause(to_hex(key), key, self.kind, line, *known, remedy, self.pinned, bool(here))


SHELL = "$"
_SOME = Local(1)
