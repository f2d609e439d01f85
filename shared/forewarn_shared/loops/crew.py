"""Runs the detectors over a run's agents. Each has its own trail, and all share their progress."""

from collections.abc import Sequence
from dataclasses import replace

from forewarn_shared.loops.detectors import (
    cycle,
    no_progress,
    polling,
    repeated_call,
    repeated_failure,
    rereading,
    reworded,
    stall,
)
from forewarn_shared.loops.detectors.handoff import Handoffs, Move, move_of
from forewarn_shared.loops.settings import LoopSettings
from forewarn_shared.loops.signals import Detector, Signal
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.loops.trail import Trail

_BUILT_IN = {
    "cycle": cycle.detect,
    "repeated_failure": repeated_failure.detect,
    "polling": polling.detect,
    "repeated_call": repeated_call.detect,
    "reworded": reworded.detect,
    "rereading": rereading.detect,
    "stall": stall.detect,
    "no_progress": no_progress.detect,
}
_MOST_AGENTS = 64


class Crew:
    def __init__(self, settings: LoopSettings, own: Sequence[Detector]) -> None:
        self._settings, self._own = settings, own
        self._built_in = [
            detect for name, detect in _BUILT_IN.items() if name not in settings.loop_disabled
        ]
        self._trails: dict[str | None, Trail] = {}
        # Made when a second agent appears, so that a run with one never pays for it.
        self._handoffs: Handoffs | None = None
        self._previous: ObservedStep | None = None
        # The calls that have begun since the latest result.
        self._unanswered: ObservedStep | None = None
        self._batch: Trail | None = None

    def propose(self, step: ObservedStep) -> list[Signal]:
        """Calls issued together are judged among themselves, as if their results were equal."""
        if self._settings.limits_for(step.tool).exempt:
            return []
        before, self._unanswered = self._unanswered, step
        if before is None or before.agent != step.agent:
            self._batch = None
            return []
        if self._batch is None:
            self._batch = Trail(self._settings)
            self._batch.add(replace(before))
        return self._detect(replace(step), self._batch)

    def observe(self, step: ObservedStep) -> list[Signal]:
        self._batch = self._unanswered = None
        if self._settings.limits_for(step.tool).exempt:
            return []
        trail = self._trail(step.agent)
        found = self._detect(step, trail)
        if step.progress and not step.failed:
            self._share_progress(trail)
        if self._handoffs or step.caller or len(self._trails) > 1:
            found += self._handed(move_of(step))
        self._previous = step
        return found + [signal for detect in self._own if (signal := detect(step, trail.steps))]

    def hear(self, move: Move | None) -> list[Signal]:
        if move is None:
            self._handoffs = self._previous = None
            return []
        found = self._handed(move)
        if self._handoffs and self._handoffs.advanced:
            self._share_progress(None)
        return found

    def _trail(self, agent: str | None) -> Trail:
        trail = self._trails.pop(agent, None) or Trail(self._settings)
        self._trails[agent] = trail
        if len(self._trails) > _MOST_AGENTS:
            del self._trails[next(iter(self._trails))]
        return trail

    def _detect(self, step: ObservedStep, trail: Trail) -> list[Signal]:
        trail.add(step)
        found = (detect(step, trail.steps, self._settings) for detect in self._built_in)
        return [signal for signal in found if signal]

    def _share_progress(self, source: Trail | None) -> None:
        for trail in self._trails.values():
            trail.helped |= trail is not source

    def _handed(self, move: Move) -> list[Signal]:
        if self._handoffs is None:
            self._handoffs = Handoffs(self._settings)
            if self._previous is not None:
                self._handoffs.detect(move_of(self._previous))
        signal = self._handoffs.detect(move)
        return [signal] if signal and "handoff" not in self._settings.loop_disabled else []
