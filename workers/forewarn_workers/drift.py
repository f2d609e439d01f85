"""The drift stage: scores watched runs, learns profiles, and answers questions about both."""

import asyncio
import functools
from collections import OrderedDict
from collections.abc import Sequence
from dataclasses import asdict
from statistics import fmean, pstdev
from typing import Any

import numpy as np
import structlog

from forewarn_shared.drift.assessment import Assessment, assess
from forewarn_shared.drift.course import learned_threshold, passages
from forewarn_shared.hashing import digest
from forewarn_shared.settings.drift import Monitoring
from forewarn_shared.wire.schema import Event, RunStarted, Said
from forewarn_workers.embedders.contract import Embedder, Vectors, unit_rows
from forewarn_workers.runtime.requests import Handler
from forewarn_workers.runtime.services import Services, is_outage
from forewarn_workers.store import drift
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.drift import ProfileKey

# `1 - cosine` between texts of any length.


# About 30 MB with the default model.
_MOST_VECTORS = 16_000


class Distances:
    """Vectors are kept in memory alone, under a hash, so erasing a run leaves none stored."""

    def __init__(self, embedder: Embedder) -> None:
        self._embedder = embedder
        self._vectors: OrderedDict[int, Vectors | None] = OrderedDict()

    def between(self, namespace: str, one: str, other: str) -> float | None:
        first, second = self._vector(namespace, one), self._vector(namespace, other)
        if first is None or second is None:
            return None
        # Rounded, so that the last bits of one machine's arithmetic do not show.
        return round(max(0.0, 1 - float(first @ second)), 6)

    def _vector(self, namespace: str, text: str) -> Vectors | None:
        key = digest(namespace, text)
        if key not in self._vectors:
            self._vectors[key] = self._make(namespace, text)
            if len(self._vectors) > _MOST_VECTORS:
                self._vectors.popitem(last=False)
        self._vectors.move_to_end(key)
        return self._vectors[key]

    def _make(self, namespace: str, text: str) -> Vectors | None:
        parts = passages(text)
        if [part for part, _ in parts] == [text]:
            return self._embedder.embed([text])[0] if self._embedder.reads(text) else None
        rows = [
            vector * size
            for part, size in parts
            if (vector := self._vector(namespace, part)) is not None
        ]
        return unit_rows(np.sum(rows, axis=0, keepdims=True))[0] if rows else None


# Takes watched runs from their own queue, so that inference never holds up counts.


log = structlog.get_logger()

_RUNS_AT_ONCE = 32


class Scoring:
    def __init__(self, services: Services, embedder: Embedder) -> None:
        self._services, self._space = services, embedder.name
        self._distances = Distances(embedder)

    async def work(self) -> None:
        if not await self.score_waiting():
            await self._services.wait_for_ring("drift")

    async def score_waiting(self) -> bool:
        """Returns whether any run was scored."""
        async with self._services.database.statements() as tx:
            waiting = await drift.waiting_runs(tx, _RUNS_AT_ONCE)
        if len(waiting) > 1:
            await self._services.ring("drift")
        scored, failure = False, None
        for namespace, run in waiting:
            if self._services.stopping.is_set():
                break
            try:
                scored |= await self._take(namespace, run)
            except Exception as error:
                if is_outage(error):
                    failure = error
                    continue
                # A run that cannot be scored must not stay at the head of the queue.
                log.exception("run_not_scored", namespace=namespace, run=run)
                async with self._services.database.transaction() as tx:
                    await drift.take(tx, namespace, run)
        if failure is not None:
            raise failure
        return scored

    async def _take(self, namespace: str, run: str) -> bool:
        async with self._services.database.transaction() as tx:
            if not await drift.take(tx, namespace, run):
                return False
            events = await drift.events_of(tx, namespace, run)
            starts = [event for event in events if isinstance(event, RunStarted)]
            if not any(start.drift for start in starts):
                return True
            parent = next((start.parent for start in starts if start.parent), None)
            found = await asyncio.to_thread(
                assess,
                events,
                parent_goal=await drift.root_goal(tx, namespace, parent) if parent else "",
                thresholds=await self._thresholds(tx, namespace, run, starts),
                distance=functools.partial(self._distances.between, namespace),
                known={one.event: one for one in await drift.load_steps(tx, namespace, run)},
            )
            await drift.save_steps(tx, namespace, run, found.entries)
            await drift.save_profile(tx, namespace, run, self._space, found)
            # Before the commit: a crash between the two repeats a message, which clients ignore.
            await self._tell(namespace, run, events, found)
        for entry in found.entries:
            line = entry.audit()
            loud = entry.result.action_taken in ("warn", "nudge")
            emit = log.warning if loud else log.info if "intent_drift" in line else log.debug
            emit(line.pop("event"), namespace=namespace, run=run, **line)
        return True

    async def _thresholds(
        self, tx: Transaction, namespace: str, run: str, starts: Sequence[RunStarted]
    ) -> dict[str, float]:
        """An agent keeps the threshold that it began the run with."""
        thresholds = await drift.thresholds_of(tx, namespace, run)
        for start in sorted(starts, key=lambda start: (start.at, start.index, start.id)):
            if start.drift and start.watched and start.watched not in thresholds:
                thresholds[start.watched] = await self._threshold(
                    tx, namespace, start.watched, start.drift
                )
        return thresholds

    async def _threshold(
        self, tx: Transaction, namespace: str, agent: str, monitoring: Monitoring
    ) -> float:
        if monitoring.threshold != "auto":
            return monitoring.threshold
        key = ProfileKey(monitoring.topology, monitoring.version, agent, self._space)
        own, kin = await drift.good_peaks(tx, namespace, key, monitoring.archetype)
        return learned_threshold(own, kin, monitoring.false_alarm_rate)

    async def _tell(
        self, namespace: str, run: str, events: Sequence[Event], found: Assessment
    ) -> None:
        awaited = {one.id: one.reply for one in events if isinstance(one, Said) and one.reply}
        for entry in found.entries:
            result = asdict(entry.result)
            # The nudge goes first, so that it has arrived by the time that `observe` returns.
            if entry.result.action_taken in ("warn", "nudge"):
                message = {"event": entry.event, "agent": entry.agent, "at": entry.at}
                nudge = found.nudges.get(entry.event)
                await self._services.tell_run(
                    namespace, run, {"kind": "drift", "result": result, "nudge": nudge, **message}
                )
            if reply := awaited.get(entry.event):
                await self._services.tell_run(
                    namespace, run, {"kind": "observed", "reply": reply, "result": result}
                )


# What a client may ask about drift. None of it needs the model.


Body = dict[str, Any]


def handlers(services: Services) -> dict[str, Handler]:
    async def on_run(name: str, body: Body) -> Body:
        async with services.database.statements() as tx:
            entries = await drift.load_steps(tx, name, str(body.get("run")))
        return {"entries": [entry.audit() for entry in entries]}

    async def on_profiles(name: str, body: Body) -> Body:
        profiles = []
        async with services.database.statements() as tx:
            for one in await drift.profile_summaries(tx, name, body.get("agent")):
                own, kin = await drift.good_peaks(tx, name, one.key, one.archetype)
                profiles.append(
                    {
                        **one.key._asdict(),
                        "archetype": one.archetype,
                        "runs": one.runs,
                        "flagged_runs": one.flagged,
                        "good_runs": len(own),
                        "mean_drift": round(fmean(own), 4) if own else None,
                        "std_drift": round(pstdev(own), 4) if own else None,
                        "drift_at_failure": one.at_failure,
                        "false_alarm_rate": one.rate,
                        "learned_threshold": learned_threshold(own, kin, one.rate),
                    }
                )
        return {"profiles": profiles}

    async def on_reset(name: str, body: Body) -> Body:
        async with services.database.statements() as tx:
            return {"runs_forgotten": await drift.forget_profile(tx, name, body.get("agent"))}

    return {"drift_run": on_run, "drift_profiles": on_profiles, "drift_reset": on_reset}
