"""What a run takes over from its ancestors, and from the process that started it."""

from collections.abc import Mapping
from typing import NamedTuple

from forewarn_shared.wire.events import UNKNOWN_SUBJECT


class Ancestry(NamedTuple):
    """What a run's own events say of it."""

    parent: str | None = None
    subject: str | None = None
    context: Mapping[str, str] | None = None

    def over(self, other: "Ancestry") -> "Ancestry":
        """With its gaps filled from `other`."""
        return Ancestry(*(own or theirs for own, theirs in zip(self, other, strict=True)))  # type: ignore[arg-type]


def inherited(run: str, links: Mapping[str, Ancestry]) -> Ancestry:
    """The run's link, with the subject and the context of the nearest ancestor that has them.

    While an ancestor is missing from `links`, the run may be anybody's, and is treated as such.
    """
    found, seen = links.get(run, Ancestry()), {run}
    parent = found.parent
    while parent is not None and parent not in seen:
        seen.add(parent)
        link = links.get(parent, Ancestry(subject=UNKNOWN_SUBJECT))
        found, parent = found.over(link), link.parent
    return found
