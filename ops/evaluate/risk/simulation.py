"""Plays recorded runs against a real replica, counting as the workers do."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from forewarn_shared.actions import Action, parse_call
from forewarn_shared.lessons.memory import STREAK_LIMIT, Lesson, Memory, lesson_id
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.privacy.redaction import redact_text, redact_value
from forewarn_shared.results import read_result
from forewarn_shared.results.result import Kind
from forewarn_shared.risk import RunHistory
from forewarn_shared.settings import Settings
from forewarn_shared.templates import call_template, error_signature, error_template
from forewarn_shared.wire.feed import Entry

_START = 1_750_000_000.0
_BETWEEN_RUNS = 60.0


@dataclass(frozen=True)
class Call:
    run_id: str
    step: int
    action: Action
    ok: bool
    output: str
    # A result that is neither a success nor a failure teaches nothing.
    kind: Kind
    # The error as other runs may see it.
    template: str


@dataclass(frozen=True)
class Moment:
    """A call, with all that was known just before it. Valid until the next one is drawn."""

    call: Call
    history: RunHistory
    replica: Replica
    now: float


@dataclass
class _Record:
    trigger: str = ""
    # These three count runs.
    failures: int = 0
    successes: int = 0
    streak: int = 0
    lessons: dict[int, Lesson] = field(default_factory=dict)


def read_runs(path: Path) -> list[list[Call]]:
    """The tool steps of each run. Nothing else in a run is read."""
    runs = []
    with path.open(encoding="utf-8") as lines:
        for number, line in enumerate(filter(str.strip, lines)):
            run, calls = json.loads(line), []
            for index, step in enumerate(run["steps"]):
                if step["kind"] != "tool":
                    continue
                tool, args, ok = step["tool"], redact_value(step.get("args", {})), step["ok"]
                action = parse_call(tool, args)
                result = read_result(redact_text(step.get("output", "")), ok=ok, call=action.call)
                output = result.text
                template = "" if ok else error_template(tool, args, output)
                run_id = run.get("run_id", str(number))
                calls.append(Call(run_id, index, action, ok, output, result.kind, template))
            runs.append(calls)
    return runs


def play(runs: list[list[Call]]) -> Iterator[Moment]:
    """Memory starts empty, and learns from each run when it ends."""
    fleet, now = _Fleet(), _START
    for calls in runs:
        history = RunHistory()
        for call in calls:
            now += 1
            yield Moment(call, history, fleet.replica, now)
            if call.kind != "unknown":
                history.add(call.action, ok=call.ok, output=call.output, at=now)
        fleet.learn([call for call in calls if call.kind not in ("unknown", "waiting")], now)
        now += _BETWEEN_RUNS


class _Fleet:
    def __init__(self) -> None:
        self.replica = Replica()
        self._settings = Settings()
        self._records: dict[int, _Record] = defaultdict(_Record)

    def learn(self, calls: list[Call], now: float) -> None:
        worked: set[int] = set()
        failed: dict[int, int] = {}
        for call in calls:
            features = call.action.counted(ok=call.ok, output=call.output)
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
        sightings: Counter[tuple[int, int]] = Counter()
        for position, call in enumerate(calls, 1 - len(calls)):
            self._note(call, now + position, sightings)
        for signature, ok in {(call.action.signature, call.ok) for call in calls}:
            self._records[signature].successes += ok
            self._records[signature].failures += not ok
        for signature, ok in {call.action.signature: call.ok for call in calls}.items():
            record = self._records[signature]
            record.streak = min(record.streak + ok, STREAK_LIMIT)
            self._serve(signature)

    def _note(self, call: Call, at: float, sightings: Counter[tuple[int, int]]) -> None:
        action = call.action
        record = self._records[action.signature]
        if call.ok:
            return
        record.streak = 0
        record.trigger = record.trigger or call_template(action.tool or "", action.args)
        error = error_signature(call.template)
        sightings[action.signature, error] += 1
        held = record.lessons.get(error)
        record.lessons[error] = Lesson(
            id=lesson_id(self._settings.namespace, action.signature, error),
            feedback=held.feedback if held else call.template,
            outcome="",
            frequency=(held.frequency if held else 0) + 1,
            runs=(held.runs if held else 0) + (sightings[action.signature, error] == 1),
            last_seen=at,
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
