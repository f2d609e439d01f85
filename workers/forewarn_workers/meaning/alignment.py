"""Pairing the terms of two sentences, to see what is left over on each side."""

from collections.abc import Callable, Iterable
from itertools import pairwise
from typing import NamedTuple

from forewarn_workers.meaning.lexicon import words
from forewarn_workers.meaning.prose import Prose, Term

# They leave the meaning to a noun or an adjective: "run a backup", "make it larger".
LIGHT_VERBS = words("run make set use put take give issue keep leave go get try conduct")
# They say what sort of thing a target is, and are often left out.
GENERIC = words(
    "server service file directory data database row table environment branch cluster pool size "
    "count value content thing stuff system process script command job version schema object "
    "resource item text operation cache code repository permission account message time "
    "status state configuration list feature mode"
)
# Present or absent, they never pick out another target.
_INCIDENTAL = words(
    "all bulk mass again directly immediately same fast more first existing running git kubernetes "
    "docker automatically recursively force manually permanently up down back off"
)


class Difference(NamedTuple):
    # One of a few fixed words, so it can be shown where the texts cannot.
    aspect: str
    # It quotes both texts.
    detail: str


class Alignment:
    def __init__(self, recorded: Prose, proposed: Prose, cosine: float, is_action: bool) -> None:
        self.recorded, self.proposed = recorded, proposed
        self.cosine, self.is_action = cosine, is_action
        self.matched: list[tuple[Term, Term]] = []
        self.missing, self.added = list(recorded.terms), list(proposed.terms)
        # Closest first, so that a word used twice pairs with its own counterpart.
        self._pair(lambda a, b: a.role == b.role and a.canonical == b.canonical)
        self._pair(lambda a, b: a.role == b.role == "verb" and a.agrees(b))
        self._pair(lambda a, b: a.canonical == b.canonical)
        self._pair(lambda a, b: a.role == b.role and a.agrees(b))
        self._pair(Term.agrees)
        self._pair_compounds()
        self.missing = [t for t in self.missing if not _repeats(t, (a for a, _ in self.matched))]
        self.added = [t for t in self.added if not _repeats(t, (b for _, b in self.matched))]

    @property
    def overlap(self) -> float:
        """The share of terms that have a counterpart."""
        if not self.matched:
            return float(self.recorded == self.proposed)
        left_over = len(self.specific(self.missing + self.added))
        return 2 * len(self.matched) / (2 * len(self.matched) + left_over)

    @property
    def crosses(self) -> bool:
        """Whether one side's verb is the other's noun."""
        return any((a.role == "verb") != (b.role == "verb") for a, b in self.matched)

    def specific(self, terms: Iterable[Term]) -> list[Term]:
        """Those that could tell one target from another."""
        return [
            term
            for term in terms
            if term.role not in ("verb", "purpose")
            and not term.senses & _INCIDENTAL
            and not (term.senses & LIGHT_VERBS and term.role != "object")
        ]

    def extends_object(self, term: Term, side: int) -> bool:
        """Whether `term` directly follows a noun that is the whole object on the other side."""
        terms = (self.recorded, self.proposed)[side].terms
        at = terms.index(term)
        if not at or term.contrasts or term.text.endswith(("ly", "ed")):
            return False
        return any(
            both[side] == terms[at - 1]
            and both[side].role == both[1 - side].role == "object"
            and both[1 - side].is_last
            and not both[side].is_last
            and self.specific(both)
            for both in self.matched
        )

    def swaps(self, a: Term, b: Term, c: Term, d: Term) -> bool:
        """Whether two pairs of amounts sit beside different words on the two sides."""
        ours, theirs = self.recorded.terms, self.proposed.terms
        is_crossed = ours.index(a) < ours.index(c) and theirs.index(b) > theirs.index(d)
        return is_crossed and self.exchanged() is not None

    def exchanged(self) -> tuple[Term, Term] | None:
        """The two terms that trade places, when that is all that changes."""
        ours, theirs = self.recorded.terms, self.proposed.terms
        if len(ours) != len(theirs) or self.missing or self.added:
            return None
        moved = [i for i, (a, b) in enumerate(zip(ours, theirs, strict=True)) if not a.agrees(b)]
        if len(moved) == 2 and moved[1] - moved[0] > 1:
            return theirs[moved[0]], theirs[moved[1]]
        return None

    def _pair(self, belong: Callable[[Term, Term], bool]) -> None:
        for a in list(self.missing):
            for b in self.added:
                if belong(a, b):
                    self.matched.append((a, b))
                    self.missing.remove(a)
                    self.added.remove(b)
                    break

    def _pair_compounds(self) -> None:
        """`user_events` and `userevents` are both "user events"."""
        for side, (wholes, parts) in enumerate(
            ((self.missing, self.added), (self.added, self.missing))
        ):
            for whole in list(wholes):
                spelt = whole.text.replace("_", "").replace(" ", "")
                for x, y in pairwise(parts):
                    if x.text + y.text == spelt:
                        self.matched.append((y, whole) if side else (whole, y))
                        wholes.remove(whole)
                        parts.remove(x)
                        parts.remove(y)
                        break


def _repeats(term: Term, paired: Iterable[Term]) -> bool:
    """The second noun of "the redis cache" adds nothing to the first."""
    return term.role != "verb" and any(
        other.role == term.role and term.senses & other.broader for other in paired
    )


def instead(label: str, recorded: Iterable[Term], proposed: Iterable[Term]) -> Difference:
    return Difference(label, f'"{quote(proposed)}" instead of "{quote(recorded)}"')


def quote(terms: Iterable[Term]) -> str:
    return " ".join(term.text for term in terms)[:60]
