"""Loop detection for a held run, and the events that its decisions call for."""

from typing import Any, NamedTuple

from forewarn_shared.event_schema import Step
from forewarn_shared.hashing import digest
from forewarn_shared.loops.announcing import Announcer
from forewarn_shared.loops.policy import interrupts
from forewarn_shared.loops.report import Entry
from forewarn_shared.loops.settings import LoopSettings
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.loops.watch import Watch
from forewarn_shared.review import Decision
from forewarn_workers.held.notes import Asked

_MOST_OPEN = 200


class Due(NamedTuple):
    """An event to publish, on account of a step."""

    kind: str
    step: str
    fields: dict[str, Any]

    @property
    def id(self) -> int:
        return digest(self.kind, self.step, str(self.fields.get("action")))


class HeldLoops:
    def __init__(self, settings: LoopSettings) -> None:
        # No latch: a refused call changes nothing, so a stop stands until the user speaks.
        self._watch = Watch(settings, keep=1)
        self._open: dict[str, tuple[ObservedStep, Entry]] = {}
        self._began: float | None = None
        self._enforced = False
        self._announcer = Announcer(self._watch, settings.loop_pause_at)
        self.due: list[Due] = []

    @property
    def decision(self) -> Decision:
        return self._watch.decision

    def said(self, kind: str) -> None:
        if kind == "user":
            self._watch.user()
            self._announcer.catch_up()
        else:
            self._watch.said(kind)

    def resume(self) -> None:
        self._watch.resume()
        self._announcer.catch_up()

    def begin(self, call: Asked) -> None:
        self._enforced = call.enforced
        if call.step in self._open:
            return
        if call.enforced and interrupts(self.decision):
            self._announce(call, None, None)
            return
        step, entry = self._open[call.step] = self._begun(call)
        if len(self._open) > _MOST_OPEN:
            del self._open[next(iter(self._open))]
        self._announce(call, step, entry)

    def end(self, result: Step) -> None:
        opened = self._open.pop(result.step, None)
        step, entry = opened or self._begun(result)
        step.ok, step.output = result.ok, result.output
        step.tokens, step.cost = result.tokens, result.cost
        self._watch.end(step, entry)
        self._announce(result, step, entry)

    def _begun(self, call: Asked | Step) -> tuple[ObservedStep, Entry]:
        if self._began is None:
            self._began = call.at
        tool, args = (call.tool, call.args) if call.tool else ("action", {"text": call.action})
        step = ObservedStep(tool, args, at=max(0.0, call.at - self._began))
        return step, self._watch.begin(step)

    def _announce(self, call: Asked | Step, step: ObservedStep | None, entry: Entry | None) -> None:
        for kind, fields in self._announcer.due(step, entry, enforcing=self._enforced):
            if kind == "decision":
                fields["step"] = call.step
            else:
                fields |= (
                    {"tool": call.tool, "args": call.args} if call.tool else {"action": call.action}
                )
            self.due.append(Due(kind, call.step, fields))
