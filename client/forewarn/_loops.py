"""Loop detection for a live run. It needs no server; decisions are published when one is there."""

import threading
import weakref
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

from forewarn._loop_peers import Peers
from forewarn._loop_steps import observed
from forewarn_shared.loops.announcing import Announcer
from forewarn_shared.loops.policy import CONTINUE, interrupts
from forewarn_shared.loops.report import Entry, LoopReport
from forewarn_shared.loops.signals import Detector, Signal
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.loops.watch import Watch
from forewarn_shared.policy import enforces_loops
from forewarn_shared.privacy.outgoing import SafeCall
from forewarn_shared.review import Decision
from forewarn_shared.settings import Settings

if TYPE_CHECKING:
    from forewarn._steps import Steps

_KEPT_STEPS = 1_000


class Begun(NamedTuple):
    step_id: str
    call: SafeCall
    step: ObservedStep
    entry: Entry
    enforcing: bool


class Origin(NamedTuple):
    """When a step was made, in seconds since the run began, and by whom."""

    at: float | None
    agent: str | None
    caller: str | None


class Loops:
    """No fault in here reaches the agent."""

    def __init__(
        self, steps: "Steps", agent: str | None, context: dict[str, str], *, joined: bool
    ) -> None:
        core = self._core = steps.core
        # The steps own this object, and a run is listened to until they are freed.
        self._steps: Steps = weakref.proxy(steps)
        self._agent, self._context, self._began = agent, context, core.clock()
        own = [self._contained(detector) for detector in core.detectors]
        latch = enforces_loops(core.settings)
        self._watch = Watch(core.settings, own, latch=latch, keep=_KEPT_STEPS)
        self._lock = threading.RLock()
        self._announcer = Announcer(self._watch, core.settings.loop_pause_at)
        # The step at which the run was published as paused, while it is.
        self._paused_at: str | None = None
        self.peers = Peers(self._steps, named=agent is not None, joined=joined)
        # Replay sets this, as a recorded step has a time and an agent of its own.
        self.origin: Origin | None = None

    @property
    def decision(self) -> Decision:
        with self._lock, self._core.metrics.contained():
            self._hear()
        return self._watch.decision

    def report(self, run_id: str) -> LoopReport:
        with self._lock:
            return self._watch.report(run_id)

    def said(self, kind: str) -> None:
        with self._lock, self._core.metrics.contained():
            if kind == "user":
                self._hear()
                self._watch.user()
                self.peers.tell(None)
                self._announcer.catch_up()
            else:
                self._watch.said(kind)

    def resume(self) -> None:
        with self._lock:
            if self._lift():
                self._core.publish("resumed", self._steps.fields)

    def before(
        self, step_id: str, call: SafeCall | None, settings: Settings, *, refusing: bool
    ) -> tuple[Decision, Begun | None]:
        """`settings` are the step's own. Without `refusing`, the call has been made already."""
        if settings.policy == "record_only":
            return CONTINUE, None
        begun, enforcing = None, enforces_loops(settings)
        with self._lock, self._core.metrics.contained():
            self._watch.latch = enforcing
            self._hear()
            # A call that is refused was never made, and spends no budget.
            refused = refusing and enforcing and interrupts(self._watch.decision)
            if call is not None and not refused:
                origin = self.origin or (self._core.clock() - self._began, self._agent, None)
                step = observed(call, *origin)
                begun = Begun(step_id, call, step, self._watch.begin(step), enforcing)
            self._publish(step_id, begun, enforcing)
        return self._watch.decision, begun

    def after(
        self, begun: Begun, ok: bool | None, output: str, tokens: float | None, cost: float | None
    ) -> None:
        with self._lock, self._core.metrics.contained():
            self._watch.latch = begun.enforcing
            self._hear()
            step = begun.step
            step.ok, step.output, step.tokens, step.cost = ok, output, int(tokens or 0), cost
            self._watch.end(step, begun.entry)
            self.peers.tell(step)
            self._publish(begun.step_id, begun, begun.enforcing)

    def _hear(self) -> None:
        if moves := self.peers.heard():
            self._watch.hear(moves)
        # The channel keeps old messages, so each names the pauses that it lifts.
        if self._paused_at is not None:
            for message in self._steps.heard("resume"):
                if self._paused_at in message.get("steps", ()):
                    self._lift()

    def _lift(self) -> bool:
        """Whether the run had been published as paused."""
        paused, self._paused_at = self._paused_at is not None, None
        self._watch.resume()
        self._announcer.catch_up()
        return paused

    def _publish(self, step_id: str, cause: Begun | None, enforcing: bool) -> None:
        step, entry = (cause.step, cause.entry) if cause else (None, None)
        for kind, fields in self._announcer.due(step, entry, enforcing=enforcing):
            if kind == "decision":
                fields["step"] = step_id
                paused = fields["enforced"] and fields["action"] == "pause"
                self._paused_at = step_id if paused else None
                if paused:
                    self._steps.listen()
            elif cause is not None:
                fields |= {**cause.call.fields, "context": self._context or None}
            self._core.publish(kind, partial(self._steps.fields, **fields))

    def _contained(self, detector: Detector) -> Detector:
        core = self._core

        def detect(step: ObservedStep, steps: Sequence[ObservedStep]) -> Signal | None:
            with core.metrics.contained():
                signal = detector(step, steps)
                # Its message is published, and may hold anything.
                return signal and replace(signal, message=core.outgoing.text(signal.message))
            return None

        return detect
