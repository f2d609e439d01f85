"""Adds up a batch of events. The totals are the same for any order and any split into batches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from forewarn_shared.actions import Action
from forewarn_shared.causes.cause import SHELL, place_of, scope_of
from forewarn_shared.controls.values import tool_key
from forewarn_shared.hashing import digest, from_hex, to_hex
from forewarn_shared.lessons.causes import MOST_OF, SLOW_SECONDS, CauseCount
from forewarn_shared.lessons.evidence import Sightings, WarningRecord, combine, mark, marked_hash
from forewarn_shared.lessons.memory import STREAK_LIMIT
from forewarn_shared.lessons.sequels import literal_of, probe_of
from forewarn_shared.lessons.sighting import Chain, Reading
from forewarn_shared.lessons.warning import incident_scopes
from forewarn_shared.privacy.rare_words import SEVERAL_SUBJECTS
from forewarn_shared.review import DAY, SEVERITIES
from forewarn_shared.wire.schema import Event, Recorded, Step, Warned

# A run or a hash, then a source and a period.
RunKey = tuple[str, str, int]
Key = tuple[int, str, int]

# One source's steps outside any run count as one run for this many seconds. It divides a day.
SPELL = 600
# These keep an action's place in what a run was counted for apart from the features' places.
_FAILED, _WORKED = digest("failed"), digest("worked")
# A rule of a service is not gone because some call has kept to it.
_PROBED = ("environment", "usage")


def period_of(at: float) -> int:
    return int(at // DAY)


def run_key(event: Event) -> RunKey:
    run = event.run or f"@{int(event.at // SPELL)} {event.source}"
    return run, event.source, period_of(event.at)


def counted_as(event: Step | Recorded) -> RunKey:
    """A run's failures and its successes are noted apart, so neither waits for the other."""
    run, source, period = run_key(event)
    return f"{'+' if event.ok else '-'}{run}", source, period


@dataclass
class FeatureCount:
    failed: int = 0
    worked: int = 0
    latest_failure: str = ""
    last_seen: float = 0.0
    # It holds a random value.
    fleeting: bool = False


@dataclass
class ActionCount:
    failures: int = 0
    successes: int = 0
    failed_runs: int = 0
    worked_runs: int = 0
    # The latest few, latest first: a mark for each run, and the times of steps outside any run.
    worked_in: list[str] = field(default_factory=list)
    worked_at: list[float] = field(default_factory=list)

    def note_success(self, event: Event) -> None:
        marks = sorted([*self.worked_in, mark(event.at, digest(run_key(event)[0]))])
        latest = {marked_hash(one): one for one in marks}.values()
        self.worked_in = sorted(latest, reverse=True)[:STREAK_LIMIT]
        if event.run is None:
            self.worked_at = sorted([*self.worked_at, event.at], reverse=True)[:STREAK_LIMIT]


@dataclass
class WordCount:
    # Hashes of a subject and of one of its runs, for the few subjects whose hashes are lowest.
    witnesses: list[str] = field(default_factory=list)

    def note(self, witness: str) -> None:
        lowest = {one[:16]: one for one in sorted([*self.witnesses, witness], reverse=True)}
        self.witnesses = sorted(lowest.values())[:SEVERAL_SUBJECTS]


class Tally:
    def __init__(self, counted: dict[RunKey, set[int]], held: dict[str, str]) -> None:
        """Takes what earlier batches counted for these runs, and why any event is to be held."""
        self._counted, self._held = counted, held
        self.features: dict[Key, FeatureCount] = defaultdict(FeatureCount)
        self.actions: dict[Key, ActionCount] = defaultdict(ActionCount)
        self.words: dict[Key, WordCount] = defaultdict(WordCount)
        self.lessons: dict[Key, Sightings] = {}
        # By key, place, source and period.
        self.causes: dict[tuple[int, str, str, int], CauseCount] = {}
        self.warnings: dict[Key, WarningRecord] = defaultdict(WarningRecord)
        self.newly_counted: dict[RunKey, list[int]] = defaultdict(list)
        self.outcomes: list[dict[str, Any]] = []
        # Which events taught each lesson and cause.
        self.sightings: list[dict[str, Any]] = []

    def add(self, reading: Reading) -> None:
        event = reading.event
        by = (event.source, period_of(event.at))
        if reading.words:
            witness = witness_of(event)
            for word in reading.words:
                self.words[word, *by].note(witness)
        kind = reading.result.kind if reading.result else None
        if kind in ("waiting", "unknown"):
            # It shows neither that the call works nor that a warning was right.
            return
        if isinstance(event, Step) and event.ok and event.fixed:
            # It worked because of the fix. Counting it would retire the lesson that gave the fix.
            for lesson in event.fixed:
                self.warnings[from_hex(lesson), *by].fixed += 1
            return
        if isinstance(event, Step | Recorded) and reading.action is not None:
            self._add_action(event, reading.action, by)
            if event.tool is not None:
                self._add_features(event, reading.action, reading, by)
            # Many runs that hear "no" from `grep` are no outage.
            if kind in ("success", "failure") and _may_be_an_outage(reading):
                self._add_outcome(event, reading.action, reading.chain, by)
            if reading.chain is not None:
                tripwire = reading.tripwire or self._held.get(event.id, "")
                signature = reading.action.signature
                self._add_lesson(event, signature, reading.chain, reading, tripwire, by)
                self._add_cause(reading, by)
                keys = reading.chain.id, reading.failure and reading.failure.key
                seen = {"at": event.at, "event": event.id, "source": by[0], "period": by[1]}
                self.sightings += [{"lesson": key, **seen} for key in keys if key]
        if isinstance(event, Warned | Step):
            for lesson in event.lessons:
                _add_warning(self.warnings[from_hex(lesson), *by], event)

    def _add_outcome(
        self, event: Step | Recorded, action: Action, chain: Chain | None, by: tuple[str, int]
    ) -> None:
        outcome = {
            "at": event.at,
            "event": event.id,
            "run": run_key(event)[0],
            "signature": action.signature,
            "source": by[0],
            "period": by[1],
            **({"lesson": chain.id, "error": chain.error} if chain else {}),
        }
        self.outcomes += [{"scope": scope, **outcome} for scope in incident_scopes(action)]

    def _add_action(self, event: Step | Recorded, action: Action, by: tuple[str, int]) -> None:
        ok, totals = event.ok, self.actions[action.signature, *by]
        if ok:
            totals.successes += 1
            totals.worked_runs += self._is_first(event, action.signature ^ _WORKED)
            totals.note_success(event)
        else:
            totals.failures += 1
            totals.failed_runs += self._is_first(event, action.signature ^ _FAILED)

    def _add_features(
        self, event: Step | Recorded, action: Action, reading: Reading, by: tuple[str, int]
    ) -> None:
        (source, period), features, at = by, reading.counted, event.at
        # Over minutes of steps every common feature both fails and works, so each step counts.
        run = None if event.run is None else counted_as(event)
        if event.ok:
            firsts = set(self._firsts(run, [~feature for feature in features]))
        else:
            latest, firsts = mark(at, action.signature), set(self._firsts(run, features))
        for feature in features:
            count = self.features[feature, source, period]
            if count.last_seen < at:
                count.last_seen = at
            if event.ok:
                count.worked += ~feature in firsts
            else:
                count.failed += feature in firsts
                count.latest_failure = max(count.latest_failure, latest)
        for feature in reading.fleeting:
            self.features[feature, source, period].fleeting = True

    def _add_lesson(
        self,
        event: Step | Recorded,
        signature: int,
        chain: Chain,
        reading: Reading,
        tripwire: str,
        by: tuple[str, int],
    ) -> None:
        is_template = isinstance(event, Step) or event.masked
        answered = reading.result is not None and reading.result.kind == "answer"
        new = Sightings(
            signature=signature,
            ok=event.ok,
            recorded=isinstance(event, Recorded),
            frequency=1,
            runs=int(self._is_first(event, chain.id)),
            severity=SEVERITIES.index(event.severity if isinstance(event, Recorded) else "normal"),
            last_seen=event.at,
            # Held wordings sort last, so that nobody can hide a good lesson by tripping on it.
            earliest="~" * bool(tripwire) + mark(event.at, digest(event.id)),
            trigger=chain.trigger,
            feedback=chain.feedback,
            outcome=chain.outcome,
            search_text=chain.search_text,
            tripwire=tripwire,
            origins=_origins(event.run, event.subject),
            of_subject=is_template and event.subject is not None,
            harmful=isinstance(event, Recorded) and event.step is not None,
            about=reading.about,
            cause=reading.failure.key if reading.failure else None,
            kind=reading.failure.kind if reading.failure else "finding" if answered else None,
        )
        old = self.lessons.get((chain.id, *by))
        if old is not None:
            new = combine(old, new) if old.earliest < new.earliest else combine(new, old)
        self.lessons[chain.id, *by] = new

    def _add_cause(self, reading: Reading, by: tuple[str, int]) -> None:
        step, action, failure = reading.event, reading.action, reading.failure
        if not (isinstance(step, Step) and action and failure and reading.chain):
            return
        seconds, (line, words) = max(0.0, step.seconds or 0.0), reading.lines
        witness = step.subject or str(literal_of(action))
        new = CauseCount(
            kind=failure.kind,
            sure=failure.sure,
            family=failure.family,
            calls=1,
            runs=int(self._is_first(step, failure.key)),
            # Whole numbers add up to the same in any order.
            seconds=round(min(seconds, DAY)),
            slow=int(seconds >= SLOW_SECONDS),
            last_seen=step.at,
            strikes=sorted({one[:80] for one in failure.strikes})[: MOST_OF["strikes"]],
            tools=[SHELL if action.language == "shell" else tool_key(step.tool)]
            if step.tool
            else [],
            probes=[to_hex(probe_of(action, failure))] if failure.kind in _PROBED else [],
            witnesses=[to_hex(digest(str(failure.key), witness))],
            of_subject=step.subject is not None,
            earliest="~" * bool(reading.tripwire) + mark(step.at, digest(step.id)),
            lesson=reading.chain.id,
            operation=failure.operation[:80],
            line=line,
            name=failure.name if failure.name in line else "",
            words=words,
            tripwire=reading.tripwire,
            origins=_origins(step.run, step.subject),
        )
        where = (failure.key, place_of(step.context), *by)
        self.causes[where] = self.causes[where].plus(new) if where in self.causes else new

    def _is_first(self, event: Step | Recorded, value: int) -> bool:
        """Each mistake that is recorded on purpose outside a run stands by itself."""
        alone = isinstance(event, Recorded) and not event.ok and event.run is None
        return alone or bool(self._firsts(counted_as(event), [value]))

    def _firsts(self, run: RunKey | None, values: Sequence[int]) -> Sequence[int]:
        """One run's repeats are not the fleet's experience, so a run counts once for each thing."""
        if run is None:
            return values
        counted = self._counted.setdefault(run, set())
        if new := [value for value in values if value not in counted]:
            counted.update(new)
            self.newly_counted[run] += new
        return new


def witness_of(event: Event) -> str:
    return "".join(map(to_hex, reversed(_origins(event.run or event.id, event.subject))))


def _may_be_an_outage(reading: Reading) -> bool:
    """Three locked accounts, or three runs with failing tests, are not one."""
    failure = reading.failure
    if failure is None or failure.kind == "transient":
        return True
    # Successes in other repositories would open it, close it, and leave this one no lesson.
    if reading.action and scope_of(reading.action.context):
        return False
    return failure.kind == "environment" or (failure.kind == "usage" and not failure.sure)


def _origins(run: str | None, subject: str | None) -> list[int]:
    return [digest(kind, name) for kind, name in (("run", run), ("subject", subject)) if name]


def _add_warning(record: WarningRecord, event: Warned | Step) -> None:
    if isinstance(event, Warned):
        record.given += 1
        record.blocked += event.blocked
        record.last_given = max(record.last_given, event.at)
    elif event.ok:
        record.proved_false += 1
    else:
        record.came_true += 1
