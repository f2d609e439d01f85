"""Runs the detectors over a run's agents. Each has its own trail, and all share their progress."""

from collections import deque
from collections.abc import Sequence
from dataclasses import replace

from forewarn_shared.loops import repeats, stalls
from forewarn_shared.loops.handoffs import Handoffs, Move, move_of
from forewarn_shared.loops.signals import Detector, Signal
from forewarn_shared.loops.step import (
    ObservedStep,
    Setback,
    declared_sleep,
    error_key,
    is_poll,
    is_variant,
)
from forewarn_shared.results import wording
from forewarn_shared.settings.loops import LoopSettings

# One agent's recent steps, and what each added to those before it.


# Older steps are forgotten, which also makes this the longest cycle that is seen.
WINDOW = 200
# A poll after so many seconds or fewer counts in full, and a slower one in proportion.
_HASTY_POLL = 2.0
# With the pace unknown, the count is the only limit on a wait, so it is a tighter one.
_UNTIMED_POLL = 1.6
_HASTY_RETRY = 5.0
_SLOW_RETRY_WEIGHT = 0.2
_BACK_OFF = 1.4


class Trail:
    def __init__(self, settings: LoopSettings) -> None:
        self.steps: deque[ObservedStep] = deque()
        self.helped = False
        self._settings = settings
        self._count = self._last_progress = 0
        self._by_call: dict[int, ObservedStep] = {}
        self._by_result: dict[tuple[int, int], ObservedStep] = {}
        self._by_dead_end: dict[int, ObservedStep] = {}
        # Steps whose pause no later pause has matched, so the longest since any step is among them.
        self._pauses: deque[tuple[int, float]] = deque(maxlen=WINDOW)

    def add(self, step: ObservedStep) -> None:
        """Fills in how the step relates to earlier ones."""
        self._count = step.number = self._count + 1
        step.helped, self.helped = self.helped, False
        if step.helped:
            self._last_progress = step.number
        sleep = declared_sleep(step.reading)
        self._keep_time(step, sleep)
        last = self._by_call.get(step.call)
        same = self._same_as(step, last)
        met_before = self._note_dead_end(step)
        # A known call with a new result has moved, even if the error's wording has not.
        step.progress = same is None and (last is not None or not met_before)
        if step.progress:
            self._last_progress = step.number
        if last is not None and same is not None:
            step.unchanged = last.unchanged + 1 if same is last else 1
            self._note_repeat(step, same, sleep)
            self._note_cycle(step, same)
        step.setback = self._setback(step, known_call=last is not None)
        self._by_call[step.call] = step
        self.steps.append(step)
        if len(self.steps) > WINDOW:
            self._forget(self.steps.popleft())

    def _keep_time(self, step: ObservedStep, sleep: float) -> None:
        """Without times, the sleeps that calls declare are all that is known of the pace."""
        before = self.steps[-1].clock if self.steps else step.at or 0.0
        step.clock = before + sleep if step.at is None else step.at
        pause = max(0.0, step.clock - before)
        while self._pauses and self._pauses[-1][1] <= pause:
            self._pauses.pop()
        self._pauses.append((step.number, pause))

    def _same_as(self, step: ObservedStep, last: ObservedStep | None) -> ObservedStep | None:
        if last is None:
            return None
        if (step.text, step.failed) == (last.text, last.failed):
            step._result = last.result
        self._by_result[last.call, last.result] = last
        return self._by_result.get((step.call, step.result))

    def _note_dead_end(self, step: ObservedStep) -> bool:
        if not step.failed and not wording.is_nothing(step.text):
            return False
        step.dead_end = error_key(
            step.outcome.telling if step.failed else step.text, step.arguments
        )
        met_before = step.dead_end in self._by_dead_end
        self._by_dead_end[step.dead_end] = step
        return met_before

    def _note_repeat(self, step: ObservedStep, same: ObservedStep, sleep: float) -> None:
        step.pause = next(pause for number, pause in self._pauses if number > same.number)
        paced = step.pause >= self._settings.poll_interval_for(step.tool)
        if step.failed:
            step.waiting = wording.is_retryable(step.text)
            backing_off = step.pause >= max(1.0, same.pause * _BACK_OFF) and same.pause > 0
            weight = max(_SLOW_RETRY_WEIGHT, _HASTY_RETRY / max(step.pause, _HASTY_RETRY))
            weight = 0.0 if backing_off else weight
        else:
            pending = step.outcome.kind == "waiting" or wording.is_pending(step.text)
            step.waiting = paced or sleep > 0 or pending or is_poll(step.reading)
            weight = 0.0 if paced else _HASTY_POLL / max(step.pause, _HASTY_POLL)
            if step.at is None and not step.pause:
                weight = _UNTIMED_POLL
        if same.number >= self._last_progress:
            step.repeats = same.repeats + 1
            step.haste = same.haste + weight
            step.waited = same.waited + max(0.0, step.clock - same.clock)

    def _note_cycle(self, step: ObservedStep, same: ObservedStep) -> None:
        previous = self.steps[-1]
        if previous.period:
            expected = self.steps[-previous.period]
            if expected.call == step.call and expected.result == step.result:
                step.period, step.echoed = previous.period, previous.echoed + 1
                return
        step.period, step.echoed = step.number - same.number, 1

    def _setback(self, step: ObservedStep, *, known_call: bool) -> Setback | None:
        if step.waiting:
            return None
        if step.period:
            if step.repeats > 1:
                return "failed again" if step.failed else "repeated"
            return "failed despite work" if step.failed else "second look"
        if not step.failed or known_call:
            return None
        if not step.progress:
            mild = wording.is_missing(step.text) or wording.is_retryable(step.text)
            return "absent or busy" if mild else "known error"
        before = self.steps[-1] if self.steps else None
        if (
            before
            and before.failed
            and before.tool == step.tool
            and is_variant(before.reading, step.reading)
        ):
            return "varied in vain"
        return "new error"

    def _forget(self, step: ObservedStep) -> None:
        if self._by_call.get(step.call) is step:
            del self._by_call[step.call]
        if step._result is not None and self._by_result.get((step.call, step.result)) is step:
            del self._by_result[step.call, step.result]
        if step.dead_end is not None and self._by_dead_end.get(step.dead_end) is step:
            del self._by_dead_end[step.dead_end]


_BUILT_IN = {
    "cycle": repeats.cycle,
    "repeated_failure": repeats.repeated_failure,
    "polling": repeats.polling,
    "repeated_call": repeats.repeated_call,
    "reworded": repeats.reworded,
    "rereading": stalls.rereading,
    "stall": stalls.stall,
    "no_progress": stalls.no_progress,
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
