"""The evidence on a cause, and the one rule that judges its kind, scope and worth from it."""

from collections import Counter, defaultdict
from collections.abc import Container, Iterable, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from forewarn_shared.causes.briefing import terms_in
from forewarn_shared.causes.cause import SHELL, TOLD, Kind, Local, Remedy, Served
from forewarn_shared.causes.lines import readable, says_enough
from forewarn_shared.causes.shelf import hidden_name
from forewarn_shared.lessons.evidence import FixEvidence, LessonEvidence, Ruling, marked_time
from forewarn_shared.lessons.serving import (
    by_first_sighting,
    has_lost_its_point,
    served_fix,
    why_withheld,
)
from forewarn_shared.privacy.rare_words import SEVERAL_SUBJECTS, hide_rare_words, rare_words
from forewarn_shared.review import DAY
from forewarn_shared.settings import Settings
from forewarn_shared.templates.vocabulary import is_identifier
from forewarn_shared.wire.feed import Entry

# How many members of each set are kept. They are the lowest, whatever the order of events.
MOST_OF = {"strikes": 12, "tools": 6, "probes": 12, "witnesses": SEVERAL_SUBJECTS}
SUMS = ("calls", "runs", "seconds", "slow")
# Of each sort, the sequels of this many runs are kept.
MOST_SEQUELS = 20
SLOW_SECONDS = 30.0
_LEAST_RUNS = 2
# Runs in which it must have stayed away, since it was last met.
_GONE_AFTER = 3
_MOST_PLACES = 32
_PINNED = 1e9


@dataclass
class CauseCount:
    """Of one cause, in one place, from one source."""

    kind: Kind
    sure: bool
    family: str
    calls: int
    runs: int
    # How long the calls took, and how many of them were slow.
    seconds: int
    slow: int
    last_seen: float
    strikes: list[str]
    tools: list[str]
    # See `sequels.probe_of`.
    probes: list[str]
    # A hash for each subject, or without one for each different call.
    witnesses: list[str]
    # Some of it is from a subject's run, so its rare words are hidden.
    of_subject: bool
    # The rest is taken from the earliest sighting.
    earliest: str
    lesson: int
    operation: str
    # Templates: of the line and the name in it for any run, and of the line for its repository.
    line: str
    name: str
    words: str
    tripwire: str
    origins: list[int]

    def plus(self, other: "CauseCount") -> "CauseCount":
        return _summed(min(self, other, key=lambda one: one.earliest), [self, other])


def _summed(wording: CauseCount, counts: Sequence[CauseCount]) -> CauseCount:
    if len(counts) == 1:
        return wording
    rows = [vars(one) for one in counts]
    changes: dict[str, Any] = {name: sum(row[name] for row in rows) for name in SUMS}
    changes |= {name: max(row[name] for row in rows) for name in ("last_seen", "of_subject")}
    for name, most in MOST_OF.items():
        changes[name] = sorted({one for row in rows for one in row[name]})[:most]
    return replace(wording, **changes)


class Pass(NamedTuple):
    """A run in which a call that has met the cause worked, with no preparation."""

    place: str
    source: str
    at: float
    probe: int


@dataclass
class CauseEvidence(LessonEvidence):
    """It is a lesson to an operator, so that every ruling on one applies. Its id is its key."""

    # By place and source.
    counts: dict[tuple[str, str], CauseCount] = field(default_factory=dict)
    # Runs that got past it, by `sequels.How`.
    sequels: Counter[str] = field(default_factory=Counter)
    passes: list[Pass] = field(default_factory=list)
    # Every one of its lessons has been retired.
    disowned: bool = False

    @property
    def total(self) -> CauseCount:
        return _total(self.counts.values())


def evidence_of(key: int, counts: dict[tuple[str, str], CauseCount]) -> CauseEvidence:
    total = _total(counts.values())
    return CauseEvidence(
        id=key,
        root=key,
        members=[key],
        signature=key,
        ok=False,
        recorded=False,
        harmful=False,
        severity=1,
        frequency=total.calls,
        runs=total.runs,
        last_seen=total.last_seen,
        earliest=total.earliest,
        trigger=total.operation,
        feedback=total.line,
        outcome="",
        search_text="",
        tripwire=total.tripwire,
        origins=[],
        of_subject=total.of_subject,
        about="",
        sources=by_first_sighting((source, one.earliest) for (_, source), one in counts.items()),
        in_outages=0,
        ruling=Ruling(),
        counts=counts,
    )


def _total(counts: Iterable[CauseCount]) -> CauseCount:
    """In the wording of most sources, so that being first gives no one the last word."""
    every = list(counts)
    votes = Counter(one.line for one in every)
    shown = min(
        every,
        key=lambda one: (bool(one.tripwire), -votes[one.line], one.line.count("<"), one.earliest),
    )
    return _summed(shown, every)


def kind_of(cause: CauseEvidence, total: CauseCount, settings: Settings) -> Kind:
    """Its wording's kind, unless what runs went on to do says otherwise."""
    kind, distinct, in_shell = total.kind, len(total.witnesses), SHELL in total.tools
    waited, edited, prepared = (cause.sequels[how] for how in ("waited", "edited", "prepared"))
    often = max(_LEAST_RUNS, min(total.runs, MOST_SEQUELS) / 2)
    may_pass = kind in TOLD and not (kind == "usage" and total.sure)
    if may_pass and waited >= often and waited > edited + prepared:
        return "transient"
    # That a service refuses one customer says nothing about the next.
    refusal = kind == "environment" or (kind == "usage" and not total.sure)
    if refusal and total.of_subject and distinct == 1 and not (total.family or in_shell):
        return "record"
    if total.sure:
        return kind
    # A wrong line in every briefing costs more than a wrong hint, so this takes more agreement.
    least = max(settings.fix_min_runs, _LEAST_RUNS + 1)
    agreed = {one.kind for one in cause.fixes if one.runs >= least and not one.hazard}
    if kind == "transient":
        return "environment" if prepared >= _LEAST_RUNS and prepared > waited else kind
    if kind == "record":
        # One command lacked a file, and one step supplied it for most of the runs that met this.
        supplied = (one.runs for one in cause.fixes if one.kind == "prepare" and not one.hazard)
        alone = in_shell and len(total.strikes) == 1 and not total.of_subject
        if alone and max(supplied, default=0) >= max(least, often):
            return "environment"
        # The same id was found once it was asked for in another way, and so were others.
        return "usage" if "change" in agreed and distinct >= SEVERAL_SUBJECTS else kind
    if edited >= often and edited > prepared and in_shell:
        return "finding"
    if kind == "finding":
        # No edit was needed, and what mended it for one run mended it for others.
        # A step that must come first is rarely a coincidence, so it takes no more than a hint.
        first = (one.runs for one in cause.fixes if one.kind == "prepare" and not one.hazard)
        is_prepared = max(first, default=0) >= max(settings.fix_min_runs, often)
        return "environment" if (agreed or is_prepared) and not edited else kind
    # What a service says to one id after another is a rule of its own, and may not block the next.
    return "precondition" if not total.family and distinct > 1 and not in_shell else kind


def live_places(cause: CauseEvidence) -> dict[str, CauseCount | None]:
    """Where it was met, the commonest first. `None` where it has been shown not to hold."""
    by_place: dict[str, dict[str, CauseCount]] = defaultdict(dict)
    for (place, source), count in cause.counts.items():
        by_place[place][source] = count
    passes: dict[str, list[Pass]] = defaultdict(list)
    for one in cause.passes:
        passes[one.place].append(one)
    first = min(marked_time(one.earliest) for one in cause.counts.values())
    places: dict[str, CauseCount | None] = {}
    for place in by_place.keys() | passes.keys():
        here = _total(by_place[place].values()) if by_place[place] else None
        since = [one for one in passes[place] if one.at > (here.last_seen if here else first)]
        vouching = {one.source for one in since}
        # A source can open any number of runs. Alone against others, it gets one a day.
        alone = len(vouching) == 1 and len(cause.sources.keys() - vouching) > 1
        shown = len({one.at // DAY for one in since}) if alone else len(since)
        # What has struck many different calls is not gone because one of them works.
        varied = len({one.probe for one in since}) >= min(
            _GONE_AFTER, len(here.probes) if here else 1
        )
        if shown >= _GONE_AFTER and varied and not cause.ruling.pinned:
            places[place] = None
        elif here:
            places[place] = here
    return dict(sorted(places.items(), key=lambda one: (-one[1].runs if one[1] else 0, one[0])))


def rare_in(cause: CauseEvidence) -> set[int]:
    """The rare words that subjects' runs have put into it."""
    texts = [fix.text for fix in cause.fixes if fix.of_subject]
    for one in cause.counts.values() if cause.of_subject else ():
        texts += [one.line, one.operation, *one.strikes, *one.tools]
    return set(rare_words(*texts))


def why_unserved(cause: CauseEvidence) -> str | None:
    if cause.disowned and not cause.ruling.pinned:
        return "retired"
    return why_withheld(cause) or (None if any(live_places(cause).values()) else "gone")


def served_cause(cause: CauseEvidence, settings: Settings, common: Container[int] = ()) -> Served:
    """`common` are the words that several subjects have met."""
    total, places = cause.total, live_places(cause)
    kind, pinned = kind_of(cause, total, settings), bool(cause.ruling.pinned)
    live = {place: here for place, here in places.items() if here}
    if not live or why_withheld(cause) or (cause.disowned and not pinned):
        return Served(kind, "")

    def shown(text: str) -> str:
        return hide_rare_words(text, common, "") if total.of_subject else text

    def may_name(name: str) -> bool:
        return shown(name) == name and all(map(_is_name, name.split()))

    def remedy_in(scope: str) -> Remedy | None:
        fixes = [one for one in cause.fixes if one.scope == scope]
        fix = _chosen(cause, fixes, settings) if kind != "finding" or pinned else None
        if fix is None or has_lost_its_point(fix, common):
            return None
        text = hide_rare_words(fix.text, common, "") if fix.of_subject else fix.text
        return Remedy(text, fix.kind, fix.runs, fix.instead if text == fix.text else None)

    line, remedy = readable(shown(total.line)), remedy_in("")
    known = {}
    for place, here in list(places.items())[:_MOST_PLACES]:
        # One record's name is not another's, though the two are one cause.
        words = here.words if here and not here.tripwire and kind != "record" else ""
        own = readable(words) if words else line
        own_remedy = remedy_in(place.partition("\n")[0]) if here else None
        known[place] = Local(
            here.runs if here else 0,
            own if own != line else "",
            own_remedy if own_remedy != remedy else None,
        )
    runs = sum(here.runs for here in live.values())
    has_remedy = bool(remedy) or any(one.remedy for one in known.values())
    worth = _is_worth_telling(kind, total, runs, has_remedy=has_remedy)
    # Runs are cheap to open, so one source alone never outweighs what several have often met.
    weight = runs if len(cause.sources) > 1 else 4 * runs / (runs + 2)
    # A few runs with no labels may well have been where the others were.
    few = "" in live and 2 * live[""].runs <= runs
    labels = [place.split("\n") if place else [] for place in live if place or not few]
    named = bool(total.name) and total.name in line
    # One that has struck several operations is about none of them.
    about_one = total.strikes == [total.operation] or total.family == "flag"
    return Served(
        kind,
        line,
        runs,
        total.last_seen,
        within=[one for one in labels[0] if all(one in others for others in labels)],
        places=known,
        strikes=[one if may_name(one) else hidden_name(one) for one in total.strikes],
        operation=total.operation if about_one and may_name(total.operation) else "",
        tools=[one if one == SHELL or may_name(one) else hidden_name(one) for one in total.tools],
        remedy=remedy,
        weight=_PINNED if pinned else round(weight * (1.5 if has_remedy else 1) * worth, 3),
        terms=sorted(terms_in(_subject_of(total, line)))[:8] if named else (),
        clear=pinned or says_enough(line, nameless=bool(total.family) and not named),
        slow=2 * total.slow > total.calls,
        pinned=pinned,
    )


def entry_of(cause: CauseEvidence, settings: Settings, common: Container[int] = ()) -> Entry:
    """It has no data if a replica would learn nothing from it that the wording does not say."""
    served = served_cause(cause, settings, common)
    remedied = served.remedy or any(one.remedy for one in served.places.values())
    indexed = bool(
        served.line and (served.kind in TOLD or served.slow or served.weight or remedied)
    )
    confined = served.kind != "finding" and (served.within or not served.line)
    news = indexed or confined or served.kind != next(iter(cause.counts.values())).kind
    return Entry(cause.id, indexed, served.encode() if news else b"")


def _subject_of(total: CauseCount, line: str) -> str:
    """Its name, and that of a column's table."""
    return f"{total.name} {line.partition(' table ')[2] if total.family == 'column' else ''}"


def _is_name(word: str) -> bool:
    return all(is_identifier(one) for one in word.lstrip("-").split(":") if one)


def _is_worth_telling(kind: Kind, total: CauseCount, runs: int, *, has_remedy: bool) -> bool:
    """When in doubt, it is not."""
    if kind not in TOLD or runs < _LEAST_RUNS:
        return False
    several = len(total.witnesses) >= SEVERAL_SUBJECTS and runs >= SEVERAL_SUBJECTS
    if kind == "precondition" and not several:
        return False
    if total.sure or total.family or has_remedy or kind == "environment":
        return True
    return several and SHELL not in total.tools


def _chosen(
    cause: CauseEvidence, fixes: Sequence[FixEvidence], settings: Settings
) -> FixEvidence | None:
    approved = [one for one in fixes if one.approved]
    if approved and cause.ruling.fix is None:
        return max(approved, key=lambda one: (one.runs, one.text))
    return served_fix(replace(cause, fixes=list(fixes)), settings.fix_min_runs)
