"""Follows one run: its steps go in, and a decision comes out. Time is passed in."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from forewarn_shared.loops import budgets
from forewarn_shared.loops.crew import Crew
from forewarn_shared.loops.handoffs import Move
from forewarn_shared.loops.report import Entry, Journal, LoopReport
from forewarn_shared.loops.signals import CONTINUE, Detector, Signal, decide, interrupts, strength
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.review import Decision
from forewarn_shared.settings.loops import LoopSettings

# After this many steps of progress in a row, the trouble is over and its advice is spent.
_CALM = 4


class Watch:
    def __init__(
        self,
        settings: LoopSettings,
        detectors: Sequence[Detector] = (),
        *,
        latch: bool = False,
        keep: int | None = None,
    ) -> None:
        """With `latch`, a stop holds for good and a pause until `resume`."""
        self._settings, self._detectors, self.latch = settings, detectors, latch
        self._spent, self._journal = budgets.Spent(), Journal(keep)
        self._limited = budgets.any_set(settings)
        self._held = CONTINUE
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._crew = Crew(self._settings, self._detectors)
        self._advised = self._resumed = False
        self._calm = 0
        self.signals: list[Signal] = []
        self._on_progress = self._latest = CONTINUE

    @property
    def decision(self) -> Decision:
        return self._latest if self._held is CONTINUE else self._held

    def user(self) -> None:
        """What a user asks for again is not a repeat. Budgets, a pause and a stop stand."""
        self.said("user")
        self._start_afresh()

    def said(self, kind: str) -> None:
        self._spent.steps += 1
        self._journal.said(kind)

    def resume(self) -> None:
        """Lifts a pause. The counts stand, so a run that carries on as before is stopped."""
        if self.decision.action == "pause":
            self.signals, self._resumed = [], self._advised
            self._held = self._on_progress = self._latest = CONTINUE

    def begin(self, step: ObservedStep) -> Entry:
        """Takes a call that is about to run. The same step goes to `end`, with its result."""
        self._spent.steps += 1
        self._spent.tool_calls += 1
        if self._settings.limits_for(step.tool).max_calls:
            self._spent.by_tool[step.tool] += 1
        entry = self._journal.called(step)
        in_batch = self._crew.propose(step)
        if in_batch:
            self._judge(in_batch)
        self._conclude(step, entry, anew=bool(in_batch))
        return entry

    def end(self, step: ObservedStep, entry: Entry) -> None:
        self._spent.tokens += step.tokens or 0
        self._spent.cost += step.cost or 0.0
        found = self._crew.observe(step)
        self._calm = self._calm + 1 if step.progress and not found else 0
        if self._calm >= _CALM:
            self._advised = self._resumed = False
        self._judge(found)
        self._journal.answered(entry, step)
        self._conclude(step, entry, anew=True)

    def hear(self, moves: Sequence[Move | None]) -> None:
        """Takes the steps that other processes made in this run. `None` is a user's turn."""
        found: list[Signal] = []
        for move in moves:
            # Whoever made the move before this one was given its advice.
            self._advised |= bool(found)
            found = self._crew.hear(move)
        self._judge([signal for signal in self.signals if signal.detector != "handoff"] + found)
        self._settle(self._on_progress)

    def report(self, run_id: str) -> LoopReport:
        spent = {name: getattr(self._spent, name) for name in ("seconds", "tokens", "cost")}
        return self._journal.report(run_id, self.decision, spent)

    def _judge(self, found: list[Signal]) -> None:
        self.signals = found
        self._on_progress = decide(
            found, self._settings, advised=self._advised, resumed=self._resumed
        )
        self._advised |= self._on_progress.action != "continue"

    def _conclude(self, step: ObservedStep, entry: Entry, *, anew: bool) -> None:
        """`anew` is false when the signals are those of the step before, and already listed."""
        self._spent.seconds = max(self._spent.seconds, step.at or 0.0)
        over = list(budgets.detect(self._spent, step.tool, self._settings)) if self._limited else []
        on_budget = decide(over, self._settings, advised=False, resumed=False)
        self._settle(_joined(self._on_progress, on_budget))
        if anew:
            self._journal.decided(entry, self.signals + over, self._latest)
        else:
            self._journal.decided(entry, over, on_budget)

    def _settle(self, decision: Decision) -> None:
        self._latest = decision
        if (
            self.latch
            and interrupts(decision)
            and self._held.action not in ("stop", decision.action)
        ):
            self._held = decision


def _joined(one: Decision, other: Decision) -> Decision:
    if other is CONTINUE:
        return one
    weaker, stronger = sorted((one, other), key=strength)
    return replace(stronger, reasons=stronger.reasons + weaker.reasons)


# What a stopped loop teaches the fleet. The wording is fixed, so it holds no one's values.


OUTCOME = "the run was stuck in a loop"

# Budgets and a user's own detectors say nothing about the call, so they teach nothing.
FEEDBACK = {
    "repeated_call": "calling this again and again gave the same result each time",
    "repeated_failure": "retrying this gave the same error each time",
    "polling": "polling this showed no change for too long",
    "cycle": "this was part of a cycle of calls that changed nothing",
    "reworded": "rewording this gave the same answer each time",
    "stall": "varying the arguments of this led to the same dead end each time",
    "no_progress": "this was one of many steps in a row that showed nothing new",
    "handoff": "agents handed this back and forth without advancing it",
}


def taught_by(signals: Iterable[Signal], step: ObservedStep, least: float) -> dict[str, object]:
    """The fields of the lesson about the step that was stopped; none if it teaches nothing."""
    strong = (signal.detector for signal in signals if signal.score >= least)
    stuck = next((name for name in strong if name in FEEDBACK), None)
    # A call that was only the last straw, and itself new, has nothing to teach.
    if stuck is None or (stuck == "no_progress" and step.progress):
        return {}
    return {"feedback": FEEDBACK[stuck], "outcome": OUTCOME, "ok": False, "masked": True}


# When a run's loop decision is published, and when it becomes a lesson.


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
