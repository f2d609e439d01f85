"""All that one run knows, and the reviews that follow from it. Every way in goes through here.

A run is briefed (`brief`). A step is looked up (`recall`), proposed (`begin`), judged (`review`),
ended (`end`) and perhaps given a remedy (`hint`). The client keeps a state in memory, and a search
worker rebuilds one from the run's log; neither decides anything itself. Nothing here waits, reads
a clock or takes a lock.
"""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from typing import Any

from forewarn_shared.actions import parse_call
from forewarn_shared.calls import read_call
from forewarn_shared.causes import Briefed
from forewarn_shared.controls.document import Stance
from forewarn_shared.controls.rules import Hit, with_rules
from forewarn_shared.errors import InvalidInput
from forewarn_shared.fixes.hints import hint_for
from forewarn_shared.hashing import digest
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.loops.signals import CONTINUE, Detector, interrupts
from forewarn_shared.loops.watch import Announcer, Watch
from forewarn_shared.review import Findings, moment
from forewarn_shared.risk import RunHistory, review_call
from forewarn_shared.run.advice import Brief, Chosen, Hint, audible, is_silent, within
from forewarn_shared.run.policy import judge, warned_fields
from forewarn_shared.run.proposal import (
    Answer,
    Due,
    News,
    Origin,
    Proposal,
    observed,
    unchecked,
)
from forewarn_shared.run.review import Review, Telling
from forewarn_shared.settings import Settings
from forewarn_shared.settings.loops import LoopSettings

_MOST_OPEN = 1_000
_MOST_OFFERS = 64


def checked_detectors(detectors: Iterable[Detector]) -> tuple[Detector, ...]:
    given = tuple(detectors)
    if not all(map(callable, given)):
        raise InvalidInput("a detector is a function of a step and the steps up to it")
    return given


class RunState:
    def __init__(
        self,
        settings: LoopSettings,
        detectors: Sequence[Detector] = (),
        *,
        latches: bool = False,
        keep: int = 1,
    ) -> None:
        """With `latches`, a user's turn lifts no pause or stop. `keep` steps stay in the report."""
        self.history = RunHistory()
        self.watch = Watch(settings, detectors, keep=keep)
        self.open: dict[str, Proposal] = {}
        self.due: list[Due] = []
        self.told: dict[int, str] = {}
        self.briefed: Chosen | None = None
        # The keys of all that its steps were `held_for`.
        self.held: set[int] = set()
        # The experiment that the run has been enrolled in.
        self.experiment: str | None = None
        # Whether a loop interrupts the run, as of its latest step.
        self.enforcing = False
        self._latches = latches
        self._announcer = Announcer(self.watch, settings.loop_pause_at)
        # By a call's signature: the run's step count when fixes were offered, and their lessons.
        self._offers: dict[int, tuple[int, list[str]]] = {}

    def said(self, kind: str) -> None:
        if kind == "user":
            self.watch.user()
            self._announcer.catch_up()
        else:
            self.watch.said(kind)

    def resume(self) -> None:
        self.watch.resume()
        self._announcer.catch_up()

    def enforce(self, enforcing: bool) -> None:
        self.enforcing, self.watch.latch = enforcing, enforcing and self._latches

    def brief(
        self, items: list[Briefed], brief: Brief, stance: Stance, own: Settings, family: str | None
    ) -> list[Briefed]:
        """Of the `briefing_items` that were looked up, those that the run is given."""
        self._enrol(stance, family)
        given = within(audible(items, stance, own), brief.max_chars)
        if self.briefed is None:
            self.briefed = {one.id: one.remedy is not None for one in items}
            if given:
                self._tell("briefing", "briefing", [one.id for one in given])
        return given

    def holds(
        self,
        step: Proposal,
        answer: Answer,
        hits: Iterable[Hit],
        stance: Stance,
        own: Settings,
        *,
        run: str | None,
        acknowledged: bool,
        now: float,
    ) -> bool:
        """Whether to hold a step. Ask before `begin`, as a held step is not watched for loops."""
        # Outside a run, nothing would know the same call when it came again.
        if run is None or step.call is None or acknowledged:
            return False
        if not any(one.holds for one in answer.findings.warnings):
            return False
        findings, decision = with_rules(answer.findings, hits, now), self.watch.decision
        verdict = judge(
            findings, answer.status, decision, own, stance, acknowledged=False, caller=run, now=now
        )
        if verdict.objection or verdict.trial:
            return False
        # Not by its signature: a call with another id may be made before the note is read.
        call = str(observed(step.call, Origin(), step.mark).call)
        keyed = {digest(call, one.lesson_id): one for one in verdict.told.warnings if one.holds}
        step.held_for = {key: one for key, one in keyed.items() if key not in self.held}
        return bool(step.held_for)

    def begin(self, step: Proposal, origin: Origin | None, *, made: bool = False) -> None:
        """Takes a call that is about to run, or was `made` unreviewed.

        Without an `origin` it is not watched for loops. A step that is proposed again counts once.
        """
        known = self.open.pop(step.id, None)
        if known and (known.call, known.mark) == (step.call, step.mark):
            step.watched = known.watched
        self.open[step.id] = step
        if len(self.open) > _MOST_OPEN:
            del self.open[next(iter(self.open))]
        if origin is None or step.watched:
            return
        # A call that is refused was never made, and spends no budget.
        refused = self.enforcing and not made and interrupts(self.watch.decision)
        if step.call is not None and not refused:
            seen = observed(step.call, origin, step.mark)
            step.watched = seen, self.watch.begin(seen)
        self._announce(step)

    def recall(
        self,
        step: Proposal,
        replica: Replica,
        settings: Settings,
        now: float,
        fixes_applied: Collection[int] = (),
    ) -> Findings:
        """What the fleet's memory, and this run's own, say about a tool call."""
        if (action := step.action) is None:
            return Findings()
        fixed = action.signature in fixes_applied or bool(self.fixed(action.signature))
        found = review_call(
            action,
            self.history,
            replica,
            now=now,
            settings=settings,
            subject=step.subject,
            fix_applied=fixed,
        )
        if step.script is None:
            return found
        call = read_call(action.tool or "", action.args)
        args = {**action.args, call.script_name or "command": step.script}
        # Evidence is counted on calls as they are stored, but a firm lesson binds wherever it is.
        whole = parse_call(call.tool, args, step.context)
        more = review_call(whole, self.history, replica, now=now, settings=settings).warnings
        cited = {one.lesson_id for one in found.warnings}
        firm = [one for one in more if one.firm and one.lesson_id not in cited]
        risk = max([found.risk, *(one.confidence for one in firm)])
        return replace(found, risk=risk, warnings=firm + found.warnings)

    def review(
        self,
        step: Proposal,
        answer: Answer,
        hits: Iterable[Hit],
        stance: Stance,
        own: Settings,
        *,
        run: str | None,
        family: str | None,
        acknowledged: bool,
        news: News,
        now: float,
    ) -> Review:
        """Judges a step. `hits` are the rules' on the whole call, `own` the caller's settings."""
        settings, decision = stance.applied(own), self.watch.decision
        if settings.policy == "record_only":
            answer, hits, decision = unchecked(stance.why_not_reviewed), (), CONTINUE
        findings = with_rules(answer.findings, hits, now)
        verdict = judge(
            findings,
            answer.status,
            decision,
            own,
            stance,
            acknowledged=acknowledged,
            caller=run or step.id,
            now=now,
        )
        self._enrol(stance, family)
        told, hold = verdict.told, bool(step.held_for) and verdict.objection is None
        if hold:
            self.held.update(step.held_for)
            # The first warning is the reason that the model is given.
            reasons = list(step.held_for.values())
            rest = [one for one in told.warnings if one not in reasons]
            told = replace(told, warnings=reasons + rest)
        hushed = is_silent(settings)
        nudge = None if hushed else news.nudge
        if warned := warned_fields(findings, verdict, settings, nudge):
            step.lessons = warned["lessons"]
            if step.call is not None and (hold or verdict.objection):
                warned |= step.call.fields
            self.due.append(
                Due("warned", step.id, {"step": step.id, "held": hold or None, **warned})
            )
        # A fix that rewrites the call is applied by making another call, not by coming back.
        fixes = [w.lesson_id for w in findings.warnings if w.fix_kind in ("prepare", "written")]
        if fixes and step.action:
            self.offer(step.action.signature, fixes)
        review = Review(
            step_id=step.id,
            query=step.call.query if step.call else "",
            timestamp=moment(now),
            status=answer.status,
            reason=answer.reason,
            decision=decision,
            nudge=nudge,
            drift=news.drift,
            policy=settings.policy,
            trial=verdict.trial,
            hold=hold,
            **vars(findings),
        )
        novel = step.action is not None and not any(self.history.tally(step.action.signature))
        vars(review)["telling"] = Telling(told, self.told, verdict.objection, hushed, novel)
        return review

    def learn(self, step: Proposal, ok: bool, output: str, at: float) -> list[str]:
        """Adds a result to the run's evidence. Gives the lessons whose fix came before the step."""
        if (action := step.action) is None:
            return []
        result, fixed = step.result(ok, output), self.fixed(action.signature)
        self.history.add(action, result, at)
        if result.kind == "unknown":
            return []
        self._offers.pop(action.signature, None)
        return fixed

    def hint(
        self,
        step: Proposal,
        ok: bool | None,
        output: str,
        replica: Replica,
        settings: Settings,
        now: float,
    ) -> Hint | None:
        """The remedy for a step's error. `settings` are as its stance applies them."""
        if is_silent(settings) or (action := step.action) is None:
            return None
        # A step that is reported again is given its hint again.
        told = {key for key, at in self.told.items() if at != step.id}
        where: dict[str, Any] = {"context": step.context, "subject": step.subject}
        found = hint_for(replica, action, step.result(ok, output), told=told, now=now, **where)
        if found is None:
            return None
        if found.id not in self.told:
            self._tell("hint", step.id, [found.cause_id])
        self.told[found.id] = step.id
        return Hint(
            cause_id=found.cause_id,
            kind=found.kind,
            error=found.line,
            remedy=found.remedy,
            fix_kind=found.remedy_kind,
            runs=found.runs,
            text=found.text,
        )

    def end(
        self, step: Proposal, ok: bool | None, output: str, tokens: float | None, cost: float | None
    ) -> None:
        """Shows a result to the loop rules. `ok` is None if it neither failed nor worked."""
        self.open.pop(step.id, None)
        if step.watched is not None:
            seen, entry = step.watched
            seen.ok, seen.output, seen.tokens, seen.cost = ok, output, int(tokens or 0), cost
            self.watch.end(seen, entry)
            self._announce(step)

    def offer(self, signature: int, lessons: list[str]) -> None:
        self._offers.setdefault(signature, (self.history.steps, lessons))
        if len(self._offers) > _MOST_OFFERS:
            del self._offers[next(iter(self._offers))]

    def offered(self, signature: int) -> list[str]:
        return self._offers.get(signature, (0, []))[1]

    def fixed(self, signature: int) -> list[str]:
        """A fix counts as applied once the run has put the call off and changed something."""
        at, lessons = self._offers.get(signature, (0, []))
        return lessons if self.history.last_change > at else []

    def fixes_applied(self) -> list[int]:
        """The signatures of all the calls for which that is so."""
        return sorted(filter(self.fixed, self._offers))

    def take_due(self) -> list[Due]:
        due, self.due = self.due, []
        return due

    def _tell(self, told: str, step: str, shown: list[str]) -> None:
        fields = {"step": step, "told": told, "lessons": [], "shown": shown}
        self.due.append(Due("warned", f"{told} {step}", fields))

    def _enrol(self, stance: Stance, family: str | None) -> None:
        if stance.experiment is not None and stance.experiment != self.experiment:
            self.experiment = stance.experiment
            fields = {"experiment": stance.experiment, "arm": stance.arm, "family": family}
            self.due.append(Due("enrolled", stance.experiment, fields))

    def _announce(self, step: Proposal) -> None:
        seen, entry = step.watched or (None, None)
        for kind, fields in self._announcer.due(seen, entry, enforcing=self.enforcing):
            if kind == "decision":
                fields["step"] = step.id
            elif step.call is not None:
                fields |= {**step.call.fields, "context": dict(step.context) or None}
            self.due.append(Due(kind, step.id, fields))
