"""Plays recorded runs against a real replica, counting as the workers do."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from evaluate.advice import CauseFleet, readings_of
from forewarn_shared.actions import Action
from forewarn_shared.hashing import to_hex
from forewarn_shared.lessons.memory import STREAK_LIMIT, Lesson, Memory
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.lessons.sighting import Reading
from forewarn_shared.risk import RunHistory
from forewarn_shared.risk.evidence import Evidence
from forewarn_shared.settings import Settings
from forewarn_shared.wire.feed import Entry

_START = 1_750_000_000.0
_BETWEEN_RUNS = 60.0


@dataclass(frozen=True)
class Call:
    run_id: str
    step: int
    action: Action
    # As the recording has them.
    ok: bool
    output: str
    reading: Reading


@dataclass(frozen=True)
class Moment:
    """A call, with all that was known just before it. Valid until the next one is drawn."""

    call: Call
    history: RunHistory
    replica: Replica
    now: float

    def evidence(self) -> Evidence:
        subject = self.call.reading.event.subject
        return Evidence(self.call.action, self.history, self.replica, subject)


@dataclass
class _Record:
    trigger: str = ""
    # These three count runs.
    failures: int = 0
    successes: int = 0
    streak: int = 0
    lessons: dict[int, Lesson] = field(default_factory=dict)


def read_runs(path: Path) -> list[list[Call]]:
    """The tool steps of each run, as the workers read them."""
    runs, start = [], _START
    with path.open(encoding="utf-8") as lines:
        for number, line in enumerate(filter(str.strip, lines)):
            run, calls = json.loads(line), []
            name = run.get("run_id", str(number))
            for index, reading in readings_of(run, name, start).items():
                assert reading.action
                ok, output = run["steps"][index]["ok"], run["steps"][index].get("output", "")
                calls.append(Call(name, index, reading.action, ok, output, reading))
            runs.append(calls)
            start += len(run["steps"]) + _BETWEEN_RUNS
    return runs


def play(runs: list[list[Call]]) -> Iterator[Moment]:
    """Memory starts empty, and learns from each run when it ends."""
    fleet = _Fleet()
    for calls in runs:
        history, ended = RunHistory(), []
        for call in calls:
            result, now = call.reading.result, call.reading.event.at
            assert result
            yield Moment(call, history, fleet.replica, now)
            history.add(call.action, result, now)
            if result.kind not in ("unknown", "waiting"):
                ended.append(call)
        fleet.causes.learn([call.reading for call in calls])
        fleet.learn(ended)


class _Fleet:
    def __init__(self) -> None:
        self.replica = Replica()
        self.causes = CauseFleet(self.replica)
        self._settings = Settings()
        self._records: dict[int, _Record] = defaultdict(_Record)

    def learn(self, calls: list[Call]) -> None:
        worked: set[int] = set()
        failed: dict[int, int] = {}
        for call in calls:
            features = call.reading.counted
            if call.ok:
                worked.update(features)
            else:
                failed |= dict.fromkeys(features, call.action.signature)
        counts = self.replica.counts
        for feature in worked | failed.keys():
            held = counts.get(feature)
            counts.put(
                feature,
                held.failed + (feature in failed),
                held.worked + (feature in worked),
                failed.get(feature, held.latest_failure),
            )
        sightings: Counter[int] = Counter()
        for call in calls:
            self._note(call, sightings)
        for signature, ok in {(call.action.signature, call.ok) for call in calls}:
            self._records[signature].successes += ok
            self._records[signature].failures += not ok
        for signature, ok in {call.action.signature: call.ok for call in calls}.items():
            record = self._records[signature]
            record.streak = min(record.streak + ok, STREAK_LIMIT)
            self._serve(signature)

    def _note(self, call: Call, sightings: Counter[int]) -> None:
        record = self._records[call.action.signature]
        chain, failure = call.reading.chain, call.reading.failure
        if chain is None:
            return
        record.streak = 0
        record.trigger = record.trigger or chain.trigger
        sightings[chain.id] += 1
        held = record.lessons.get(chain.id)
        record.lessons[chain.id] = Lesson(
            id=to_hex(chain.id),
            feedback=held.feedback if held else chain.feedback,
            outcome="",
            frequency=(held.frequency if held else 0) + 1,
            runs=(held.runs if held else 0) + (sightings[chain.id] == 1),
            last_seen=call.reading.event.at,
            cause=failure.key if failure else 0,
            kind=failure.kind if failure else "finding",
        )

    def _serve(self, signature: int) -> None:
        record = self._records[signature]
        if not record.lessons:
            return
        lessons = sorted(
            record.lessons.values(), key=lambda one: (-one.runs, -one.frequency, -one.last_seen)
        )
        memory = Memory(
            signature,
            record.trigger,
            record.failures,
            record.successes,
            record.streak,
            sorted(lessons[: self._settings.lessons_per_action], key=lambda one: -one.frequency),
        )
        self.replica.store([Entry(signature, False, memory.encode())])
