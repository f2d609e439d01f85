"""Adds up a batch of events. The totals are the same for any order and any split into batches."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from forewarn_shared.actions import Action
from forewarn_shared.confidence import DAY
from forewarn_shared.event_schema import Event, Recorded, Step, Warned
from forewarn_shared.hashing import digest, from_hex
from forewarn_shared.memory import SEVERITIES
from forewarn_shared.warning import incident_scopes
from forewarn_workers.memory.evidence import ActionEvidence, Sightings, WarningRecord, combine, mark
from forewarn_workers.memory.sighting import Chain, Reading

# A run or a hash, then a source and a period.
RunKey = tuple[str, str, int]
Key = tuple[int, str, int]


def period_of(at: float) -> int:
    return int(at // DAY)


def run_key(event: Event) -> RunKey | None:
    return None if event.run is None else (event.run, event.source, period_of(event.at))


@dataclass
class FeatureCount:
    failed: int = 0
    worked: int = 0
    latest_failure: str = ""


class Tally:
    def __init__(self, counted: dict[RunKey, set[int]], held: dict[str, str]) -> None:
        """Takes what earlier batches counted for these runs, and why any event is to be held."""
        self._counted, self._held = counted, held
        self.features: dict[Key, FeatureCount] = defaultdict(FeatureCount)
        self.actions: dict[Key, ActionEvidence] = defaultdict(ActionEvidence)
        self.lessons: dict[Key, Sightings] = {}
        self.warnings: dict[Key, WarningRecord] = defaultdict(WarningRecord)
        self.newly_counted: dict[RunKey, list[int]] = defaultdict(list)
        self.outcomes: list[dict[str, Any]] = []

    def add(self, reading: Reading) -> None:
        event = reading.event
        by = (event.source, period_of(event.at))
        if isinstance(event, Step) and event.ok and event.fixed:
            # It worked because of the fix. Counting it would retire the lesson that gave the fix.
            for lesson in event.fixed:
                self.warnings[from_hex(lesson), *by].fixed += 1
            return
        if isinstance(event, Step | Recorded) and reading.action is not None:
            self._add_action(event, reading.action, reading.chain, by)
            if reading.chain is not None:
                tripwire = reading.tripwire or self._held.get(event.id, "")
                self._add_lesson(event, reading.action.signature, reading.chain, tripwire, by)
        if isinstance(event, Warned | Step):
            for lesson in event.lessons:
                _add_warning(self.warnings[from_hex(lesson), *by], event)

    def _add_action(
        self, event: Step | Recorded, action: Action, chain: Chain | None, by: tuple[str, int]
    ) -> None:
        run, ok = run_key(event), event.ok
        once = ActionEvidence(0, 1, [event.at]) if ok else ActionEvidence(1, 0)
        self.actions[action.signature, *by].add(once)
        if isinstance(event, Step):
            outcome = {
                "at": event.at,
                "event": event.id,
                "run": event.run or event.id,
                "signature": action.signature,
                "source": by[0],
                "period": by[1],
                **({"lesson": chain.id, "error": chain.error} if chain else {}),
            }
            self.outcomes += [{"scope": scope, **outcome} for scope in incident_scopes(action)]
        if event.tool is None:
            return
        source, period = by
        if ok:
            for flipped in self._firsts(run, [~feature for feature in action.features]):
                self.features[~flipped, source, period].worked += 1
            return
        latest, firsts = mark(event.at, action.signature), set(self._firsts(run, action.features))
        for feature in action.features:
            count = self.features[feature, source, period]
            count.failed += feature in firsts
            count.latest_failure = max(count.latest_failure, latest)

    def _add_lesson(
        self,
        event: Step | Recorded,
        signature: int,
        chain: Chain,
        tripwire: str,
        by: tuple[str, int],
    ) -> None:
        origins = {"run": event.run, "subject": event.subject}
        new = Sightings(
            signature=signature,
            ok=event.ok,
            recorded=isinstance(event, Recorded),
            frequency=1,
            runs=len(self._firsts(run_key(event), [chain.id])),
            severity=SEVERITIES.index(event.severity if isinstance(event, Recorded) else "normal"),
            last_seen=event.at,
            # Held wordings sort last, so that nobody can hide a good lesson by tripping on it.
            earliest="~" * bool(tripwire) + mark(event.at, digest(event.id)),
            trigger=chain.trigger,
            feedback=chain.feedback,
            outcome=chain.outcome,
            search_text=chain.search_text,
            tripwire=tripwire,
            origins=[digest(kind, name) for kind, name in origins.items() if name],
        )
        old = self.lessons.get((chain.id, *by))
        if old is not None:
            new = combine(old, new) if old.earliest < new.earliest else combine(new, old)
        self.lessons[chain.id, *by] = new

    def _firsts(self, run: RunKey | None, values: Sequence[int]) -> Sequence[int]:
        """One run's repeats are not the fleet's experience, so a run counts once for each thing."""
        if run is None:
            return values
        counted = self._counted.setdefault(run, set())
        if new := [value for value in values if value not in counted]:
            counted.update(new)
            self.newly_counted[run] += new
        return new


def _add_warning(record: WarningRecord, event: Warned | Step) -> None:
    if isinstance(event, Warned):
        record.given += 1
        record.blocked += event.blocked
        record.last_given = max(record.last_given, event.at)
    elif event.ok:
        record.proved_false += 1
    else:
        record.came_true += 1
