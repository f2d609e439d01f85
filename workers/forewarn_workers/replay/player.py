"""Reviews each recorded step before its result is revealed, and settles after each run."""

import contextlib
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

from forewarn import Decision, Review, SyncGuard
from forewarn._traces import RecordedRun
from forewarn_shared.cleaning import cut
from forewarn_shared.errors import Unavailable
from forewarn_shared.events import MAX_NAME, new_id
from forewarn_shared.loops.policy import strength
from forewarn_shared.requests import SCRATCH_PREFIX
from forewarn_shared.run.state import Origin
from forewarn_shared.settings import Settings
from forewarn_workers.asking import ask_and_wait
from forewarn_workers.replay.clock import VirtualClock
from forewarn_workers.replay.drift import drift_of
from forewarn_workers.replay.repeats import Earlier, earlier_replay
from forewarn_workers.replay.survey import Trace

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


@dataclass(frozen=True)
class Played:
    trace: str
    run: RecordedRun
    # By the index of each tool step.
    reviews: dict[int, Review]
    # The stronger of the decisions before and after each result.
    decisions: dict[int, Decision]
    # Verdict fields by step index, or None when drift is off.
    drift: dict[int, dict[str, Any]] | None = None
    # Set if the namespace had all or some of the run. Only what was new has verdicts.
    repeat: Literal["skipped", "grown"] | None = None

    def verdict_rows(self) -> Iterator[dict[str, Any]]:
        drift = self.drift or {}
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
        return Played(trace, run, {}, {}, repeat="skipped")
    verdicts = _play_run(guard, clock, run, run_id, earlier)
    repeat: Literal["grown"] | None = None if earlier.steps is None else "grown"
    return Played(trace, run, *verdicts, drift_of(guard, run, run_id), repeat)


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
    guard: SyncGuard, clock: VirtualClock, recorded: RecordedRun, run_id: str, earlier: Earlier
) -> tuple[dict[int, Review], dict[int, Decision]]:
    reviews: dict[int, Review] = {}
    decisions: dict[int, Decision] = {}
    agent = cut(recorded.agent, MAX_NAME) if recorded.agent else None
    # Held back, or a verdict would depend on how much of its own run had reached the cache.
    with guard._core.holding() as held:
        run = guard.run(recorded.goal, agent=agent, run_id=run_id, context=recorded.context)
        run._steps.peers.leave()
        # A namespace's modes and hold-out are for its agents; a replay only watches.
        run._steps.obeys = False
        for index, step in enumerate([*recorded.steps, None]):
            if index == earlier.steps:
                # So far it was played only to bring the run to where it had been.
                for had in held, reviews, decisions:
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
                if step.ok is not None:
                    run.after_step(
                        review, ok=step.ok, output=step.output, tokens=step.tokens, cost=step.cost
                    )
                else:
                    run._steps.close_unjudged(review, step.output, step.tokens, step.cost)
                decisions[index] = max(review.decision, run.decision, key=strength)
        end = {"success": recorded.success, "id": earlier.end_id}
        guard._core.publish("run_finished", lambda: run._steps.fields(**end))
    if not guard.settle(_PATIENCE):
        raise Unavailable(f"run {recorded.run_id} did not settle; are all worker roles running?")
    return reviews, decisions
