"""One agent's recent steps, and what each added to those before it."""

from collections import deque

from forewarn_shared.loops.identity import declared_sleep, error_key, is_poll, is_variant
from forewarn_shared.loops.settings import LoopSettings
from forewarn_shared.loops.step import ObservedStep, Setback
from forewarn_shared.results import wording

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
