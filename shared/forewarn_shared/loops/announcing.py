"""When a run's loop decision is published, and when it becomes a lesson."""

from typing import Any

from forewarn_shared.loops.lessons import taught_by
from forewarn_shared.loops.policy import CONTINUE, interrupts
from forewarn_shared.loops.report import Entry
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.loops.watch import Watch


class Announcer:
    def __init__(self, watch: Watch, least: float) -> None:
        """`least` is the score from which a signal teaches a lesson."""
        self._watch, self._least = watch, least
        self._action = CONTINUE.action
        self._taught = False
        # The decision that was last published interrupted the run.
        self.enforced = False

    def catch_up(self) -> None:
        """After a user's turn or a resume, which change the decision and publish nothing."""
        if (action := self._watch.decision.action) != self._action:
            self._action, self.enforced = action, False

    def due(
        self, step: ObservedStep | None, entry: Entry | None, *, enforcing: bool
    ) -> list[tuple[str, dict[str, Any]]]:
        """The kind and fields of each event to publish. A refused call has no step or entry."""
        decision = self._watch.decision
        if decision.action == "continue":
            self._action, self.enforced = decision.action, False
            return []
        due: list[tuple[str, dict[str, Any]]] = []
        enforced, own = enforcing and interrupts(decision), entry.signals if entry else ()
        # A pause that was only advice is news again once a change of mode makes it bite.
        if decision.action != self._action or (enforced and not self.enforced):
            self._action, self.enforced = decision.action, enforced
            detectors = [signal.detector for signal in own or self._watch.signals]
            fields = {**vars(decision), "detectors": detectors, "enforced": enforced}
            due.append(("decision", fields))
        # Advice alone teaches nothing: the run went on, and may well have got through.
        teaches = enforced and own and not self._taught
        if teaches and step and (lesson := taught_by(self._watch.signals, step, self._least)):
            self._taught = True
            due.append(("recorded", lesson))
        return due
