"""Reviews each recorded step before its result is revealed, and settles after each run."""

import contextlib
import json
import time
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import partial
from typing import Any, Literal, NamedTuple

from forewarn import Briefing, Decision, Hint, Review, SyncGuard
from forewarn_shared.causes import Briefed, briefing_text
from forewarn_shared.errors import Unavailable
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.loops.signals import strength
from forewarn_shared.review import DAY
from forewarn_shared.run.proposal import Origin
from forewarn_shared.settings import Settings
from forewarn_shared.text import MAX_NAME, cut
from forewarn_shared.traces import RecordedRun
from forewarn_shared.wire.events import new_id
from forewarn_shared.wire.requests import SCRATCH_PREFIX
from forewarn_workers.replay.past import context_of
from forewarn_workers.replay.survey import Trace
from forewarn_workers.runtime.requests import ask_and_wait

# Replay's own time, so that verdicts do not depend on when or how fast it runs.


_STEP = 1.0
_BETWEEN_RUNS = 60.0
# Ingest refuses events older than the retention, which is at least eight days.
_LONGEST = 6 * DAY


class VirtualClock:
    def __init__(self, *, runs: int, steps: int, now: float) -> None:
        length = runs * _BETWEEN_RUNS + steps * _STEP
        self._scale = min(1.0, _LONGEST / max(length, 1.0))
        # From a midnight, so that runs fall into the same periods whatever the time of day.
        self._time = (now - length * self._scale) // DAY * DAY

    def __call__(self) -> float:
        return self._time

    def next_step(self) -> None:
        self._time += _STEP * self._scale

    def next_run(self) -> None:
        self._time += _BETWEEN_RUNS * self._scale


# Reads back what the drift stage made of a replayed run.


def drift_of(
    guard: SyncGuard, recorded: RecordedRun, run_id: str
) -> dict[int, dict[str, Any]] | None:
    """Verdict fields by the index of each recorded step, or None when drift is off."""
    if guard._core.topology is None:
        return None
    entries = ask_and_wait(guard._core.settings, "drift_run", {"run": run_id}, _PATIENCE)["entries"]
    # The store numbers only what was published, and a call with no result never is.
    published = [
        index
        for index, step in enumerate(recorded.steps)
        if step.kind != "tool" or step.ok is not None
    ]
    verdicts: dict[int, dict[str, Any]] = {}
    astray = False
    for entry in entries:
        if entry["step"] >= len(published):
            break
        index, found = published[entry["step"]], entry.get("intent_drift")
        if entry["event"] != "agent_step":
            verdicts[index] = {"drifted": astray or found is not None}
            if found is not None:
                verdicts[index]["source_step"] = published[found["source_step"]]
        elif found is not None:
            astray = found["exceeded"]
            verdicts[index] = {
                "drifted": astray,
                "drift_score": found["score"],
                "drift_threshold": found["threshold"],
            }
    return verdicts


# Tells how much of a recorded run a namespace has had from an earlier replay.
#
# The event that ends a replayed run has an id that hashes the run, so the store is the record.


class Earlier(NamedTuple):
    # For the event that ends the run this time.
    end_id: str
    # How many of its steps the namespace has, or None if it has never seen the run.
    steps: int | None
    # The namespace has all of it, with this outcome.
    whole: bool


def earlier_replay(
    run: RecordedRun, copy: int, known: Callable[[list[str]], Collection[str]]
) -> Earlier:
    """`copy` counts the runs before it in its file that have its id."""
    hashes = [to_hex(digest(json.dumps([run.run_id, copy, run.goal])))]
    steps = list(run.steps)
    # A transcript that was saved in the middle of a call gains its result later.
    while steps and steps[-1].kind == "tool" and steps[-1].ok is None:
        steps.pop()
    for step in steps:
        said = [step.kind, step.text, step.tool, step.args, step.ok, step.output]
        hashes.append(to_hex(digest(hashes[-1], json.dumps(said, default=str))))
    ends = {
        f"replay-{one}-{success}": count
        for count, one in enumerate(hashes)
        for success in (None, True, False)
    }
    end_id, found = f"replay-{hashes[-1]}-{run.success}", known(list(ends))
    return Earlier(end_id, max((ends[one] for one in found), default=None), end_id in found)


_FIRST_ANSWER = 5.0
_PATIENCE = 120.0
# Replay only watches, and would rather wait than skip a review or drop an event.
_OVERRIDES = {
    "policy": "shadow",
    "cache": True,
    "deadline": _PATIENCE,
    "connect_timeout": _PATIENCE,
    "buffer_size": 10_000_000,
}


def briefing_row(run_id: str, items: Sequence[Briefed]) -> dict[str, Any]:
    """`causes` gives the remedy, or None, for the key of each cause that the briefing names."""
    causes = {to_hex(one.key): one.remedy for one in items if one.key}
    return {"run_id": run_id, "step": -1, "briefing": briefing_text(items), "causes": causes}


@dataclass
class Played:
    trace: str
    run: RecordedRun
    # By the index of each tool step.
    reviews: dict[int, Review] = field(default_factory=dict)
    # The stronger of the decisions before and after each result.
    decisions: dict[int, Decision] = field(default_factory=dict)
    # What the model would have read: before the run, before each call and after it.
    briefing: Briefing | None = None
    notes: dict[int, str] = field(default_factory=dict)
    hints: dict[int, Hint] = field(default_factory=dict)
    # Verdict fields by step index, or None when drift is off.
    drift: dict[int, dict[str, Any]] | None = None
    # Set if the namespace had all or some of the run. Only what was new has verdicts.
    repeat: Literal["skipped", "grown"] | None = None

    def verdict_rows(self) -> Iterator[dict[str, Any]]:
        drift = self.drift or {}
        if self.briefing is not None:
            yield briefing_row(self.run.run_id, self.briefing.items)
        for index in sorted({*self.reviews, *drift}):
            if (review := self.reviews.get(index)) is None:
                yield {"run_id": self.run.run_id, "step": index, **drift[index]}
                continue
            yield {
                "run_id": self.run.run_id,
                "step": index,
                "risk": round(review.risk, 6),
                "warned": bool(review.warnings),
                "cited_error": review.warnings[0].feedback if review.warnings else None,
                "decision": self.decisions[index].action,
                "drifted": False,
                "status": review.status,
                "note": self.notes[index],
                "hint": self.hints[index].as_prompt() if index in self.hints else "",
                **drift.get(index, {}),
            }


def play(
    traces: Sequence[Trace], settings: Settings, *, namespace: str | None, isolate: bool
) -> Iterator[Played]:
    for group in [[trace] for trace in traces] if isolate else [traces]:
        runs, steps = sum(one.runs for one in group), sum(one.steps for one in group)
        clock = VirtualClock(runs=runs, steps=steps, now=time.time())
        seen: Counter[str] = Counter()
        with _guard(settings, namespace, clock) as guard:
            for trace in group:
                copies: Counter[str] = Counter()
                for run in trace.read():
                    # Two recorded runs may share an id, which would make them one run here.
                    repeat = f"#{seen[run.run_id]}" if seen[run.run_id] else ""
                    seen[run.run_id] += 1
                    run_id = cut(run.run_id + repeat, MAX_NAME)
                    known = partial(_known, settings, namespace)
                    earlier = earlier_replay(run, copies[run.run_id], known)
                    copies[run.run_id] += 1
                    yield _played(guard, clock, trace.name, run, run_id, earlier)


def _known(settings: Settings, namespace: str | None, ids: list[str]) -> list[str]:
    if namespace is None:
        return []
    own = settings.model_copy(update={"namespace": namespace})
    return list(ask_and_wait(own, "known", {"ids": ids}, timeout=_PATIENCE)["ids"])


def _played(
    guard: SyncGuard,
    clock: VirtualClock,
    trace: str,
    run: RecordedRun,
    run_id: str,
    earlier: Earlier,
) -> Played:
    clock.next_run()
    if earlier.whole:
        # Its time passes all the same, so that what is new comes after it.
        for _ in run.steps:
            clock.next_step()
        return Played(trace, run, repeat="skipped")
    played = Played(trace, run, repeat=None if earlier.steps is None else "grown")
    _play_run(guard, clock, played, run_id, earlier)
    played.drift = drift_of(guard, run, run_id)
    return played


@contextlib.contextmanager
def _guard(settings: Settings, namespace: str | None, clock: VirtualClock) -> Iterator[SyncGuard]:
    name = namespace or SCRATCH_PREFIX + new_id()
    values = {**dict(settings), **_OVERRIDES, "namespace": name}
    own = settings.model_copy(update={"namespace": name})
    ask_and_wait(own, "ping", timeout=_FIRST_ANSWER)
    try:
        with SyncGuard(clock=clock, **values) as guard:
            yield guard
    finally:
        if namespace is None:
            with contextlib.suppress(Unavailable):
                ask_and_wait(own, "discard", timeout=_PATIENCE / 4)


def _play_run(
    guard: SyncGuard, clock: VirtualClock, played: Played, run_id: str, earlier: Earlier
) -> None:
    recorded, reviews, decisions = played.run, played.reviews, played.decisions
    agent = cut(recorded.agent, MAX_NAME) if recorded.agent else None
    # Held back, or a verdict would depend on how much of its own run had reached the cache.
    with guard._core.holding() as held:
        run = guard.run(recorded.goal, agent=agent, run_id=run_id, context=context_of(recorded))
        run._steps.peers.leave()
        # A namespace's modes and hold-out are for its agents; a replay only watches.
        run._steps.obeys, run._steps.timed, run._steps.rehearses = False, False, True
        # Not by the tools that it went on to call, which nobody knew beforehand.
        played.briefing = run.briefing() if earlier.steps is None else None
        for index, step in enumerate([*recorded.steps, None]):
            if index == earlier.steps:
                # So far it was played only to bring the run to where it had been.
                for had in held, reviews, decisions, played.hints:
                    had.clear()
            if step is None:
                break
            clock.next_step()
            if step.kind == "user":
                run.user(step.text)
            elif step.kind == "reasoning":
                run.reasoning(step.text)
            else:
                # The pace is the recorded one, or unknown: the virtual clock says nothing of it.
                run._steps.origin = Origin(step.at, step.agent or agent, step.caller)
                review = reviews[index] = run.before_step(tool=step.tool, args=step.args)
                played.notes[index], spent = review.as_prompt(), (step.tokens, step.cost)
                if step.ok is None:
                    run._steps.close_unjudged(review, step.output, *spent)
                elif hint := run._steps.close(review, step.ok, step.output, *spent):
                    played.hints[index] = hint
                decisions[index] = max(review.decision, run.decision, key=strength)
        end = {"success": recorded.success, "id": earlier.end_id}
        guard._core.publish("run_finished", lambda: run._steps.fields(**end))
    if not guard.settle(_PATIENCE):
        raise Unavailable(f"run {recorded.run_id} did not settle; are all worker roles running?")
