"""The client's edge of a run: it feeds the run's state, waits for lookups and publishes."""

import itertools
import math
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

from forewarn._core import Core, Lineage
from forewarn._errors import RAISES, Enforcement, adjusted, count_review
from forewarn._link.waiting import Wait
from forewarn._listening import Channel, Peers, Watch
from forewarn._lookup import (
    at_hand,
    await_controls,
    controls_of,
    keep_asking,
    look_up,
    look_up_briefing,
)
from forewarn_shared.calls.contents import works_on_files
from forewarn_shared.causes import Briefed
from forewarn_shared.controls.document import NO_CONTROLS, Controls, Stance
from forewarn_shared.errors import InvalidInput
from forewarn_shared.loops.report import LoopReport
from forewarn_shared.loops.signals import Detector, Signal
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.privacy.outgoing import SafeCall, check_one_action, checked_name
from forewarn_shared.prompt import USUAL_BUDGET
from forewarn_shared.results import read_result
from forewarn_shared.review import Decision, Findings
from forewarn_shared.run.advice import Briefing, Hint, checked_brief
from forewarn_shared.run.lineage import Ancestry
from forewarn_shared.run.log import MARK_KEY, mark_of
from forewarn_shared.run.policy import enforces_loops
from forewarn_shared.run.proposal import NO_NEWS, Answer, Origin, Proposal, unchecked
from forewarn_shared.run.review import Review, Telling
from forewarn_shared.run.state import RunState
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import new_id
from forewarn_shared.wire.requests import PastStep

# How much of the run goes along when a search replica reviews a call, and into its report.
_RECENT_STEPS = 50
_KEPT_STEPS = 1_000


class Steps:
    """No fault in here reaches the agent. Without a `run_id`, they are outside any run."""

    def __init__(
        self,
        core: Core,
        run_id: str | None = None,
        agent: str | None = None,
        *,
        goal: str = "",
        link: Ancestry | None = None,
        joined: bool = False,
        watch: Watch | None = None,
        family: str | None = None,
    ) -> None:
        self.core, self.run_id, self.watch, self.family = core, run_id, watch, family
        self.goal, self.source = goal, core.source(agent)
        # For a run with no context: that of its commands and files. Other tools work anywhere.
        self.workplace: Mapping[str, str] = {}
        # Its latest briefing, and when that was looked up.
        self._briefing: tuple[list[Briefed], float] | None = None
        self.lineage = Lineage(core, run_id, link or Ancestry(), joined=joined)
        # False for a replay or a question, which is no agent at work: no mode applies to it.
        self.obeys = True
        # A replay runs in shadow, and is given the text that its model would have read.
        self.rehearses = False
        # False where results are reported at leisure, so that nothing tells how long a call took.
        self.timed = True
        # Replay sets this, as a recorded step has a time and an agent of its own.
        self.origin: Origin | None = None
        self._agent, self._began = agent, core.clock()
        self._names = (agent, self.source) if agent else (self.source,)
        self._index = itertools.count()
        self._lock = threading.RLock()
        detectors = [_contained(core, detector) for detector in core.detectors]
        self._state = RunState(core.settings, detectors, latches=True, keep=_KEPT_STEPS)
        self._state.enforce(enforces_loops(core.settings))
        self._recent: deque[PastStep] = deque(maxlen=_RECENT_STEPS)
        self.channel = Channel(core, run_id)
        # The step at which the run was published as paused, while it is.
        self._paused_at: str | None = None
        self.peers = Peers(self.channel, named=agent is not None, joined=joined)
        if watch is not None and watch.speaks:
            self.channel.listen()

    @property
    def envelope(self) -> dict[str, Any]:
        return {"source": self.source, "run": self.run_id, "subject": self.lineage.link.subject}

    @property
    def _speaking(self) -> Settings:
        own = self.core.settings
        return adjusted(own, {"policy": "warn"}) if self.rehearses else own

    def fields(self, **fields: Any) -> dict[str, Any]:
        watched = self.watch and self.watch.agent
        return {**self.envelope, "watched": watched, "index": next(self._index), **fields}

    @property
    def decision(self) -> Decision:
        with self._lock, self.core.metrics.contained():
            self._hear()
        return self._state.watch.decision

    def report(self, run_id: str) -> LoopReport:
        with self._lock:
            return self._state.watch.report(run_id)

    def said(self, kind: str) -> None:
        with self._lock, self.core.metrics.contained():
            self._hear()
            self._state.said(kind)
            if kind == "user":
                self.peers.tell(None)

    def resume(self) -> None:
        with self._lock:
            paused, self._paused_at = self._paused_at, None
            self._state.resume()
        if paused is not None:
            self.core.publish("resumed", self.fields)

    @property
    def briefed(self) -> bool:
        return self._state.briefed is not None

    async def brief(
        self, wait: Wait, max_chars: int = USUAL_BUDGET, tools: Iterable[str] = ()
    ) -> Briefing:
        brief = checked_brief(self.goal, tools, max_chars)
        core, own, state = self.core, self._speaking, self._state
        until = time.monotonic() + own.deadline
        with core.metrics.contained():
            stance = self._stance(self._controls(), None)
            if stance.applied(own).policy == "record_only":
                return Briefing(status="unchecked", reason=stance.why_not_reviewed)
            if self.lineage.open and self.obeys:
                await self.lineage.learn(wait, own.deadline / 2)
            context = self.lineage.link.context or self.workplace
            found = await look_up_briefing(core, wait, brief, context, state.briefed, until)
            if found.status != "unchecked":
                self._briefing = found.items, until
            elif self._briefing and until - self._briefing[1] <= own.unchecked_after:
                # As with a cache, a short outage changes nothing.
                found = replace(found, items=self._briefing[0], status="stale")
            else:
                return found
            stance = self._stance(self._controls(), None)
            with self._lock:
                first = state.briefed is None
                items = state.brief(found.items, brief, stance, own, self.family)
                self._publish_due()
            if first and items:
                core.metrics.count("briefings_total")
            return replace(found, items=items)
        return Briefing(status="unchecked", reason="internal error")

    async def review(
        self,
        wait: Wait,
        action: str | None,
        tool: str | None,
        args: object,
        step_id: str | None,
        enforcement: Enforcement,
        *,
        can_hold: bool = True,
    ) -> Review:
        check_one_action(action, tool, args)
        core, own = self.core, adjusted(self.core.settings, enforcement)
        step = Proposal(new_id() if step_id is None else checked_name("step_id", step_id), None)
        answer = await self._look_up(wait, step, action, tool, args, own)
        await self.peers.caught_up(wait, own.deadline)
        # Only now, as the controls may have come with the cache or with the reply.
        controls, tool = self._controls(), tool if isinstance(tool, str) else None
        stance = self._stance(controls, tool)
        hits = [] if tool is None or not controls.rules else controls.hit_by(tool, args)
        # Taken in any case, or a change of mode would bring out news that is long stale.
        news = self.watch.news(self.channel) if self.watch else NO_NEWS
        asking: dict[str, Any] = {"run": self.run_id, "now": core.clock()}
        asking["acknowledged"] = enforcement.get("acknowledged", False)
        with self._lock:
            if can_hold:
                with core.metrics.contained():
                    self._state.holds(step, answer, hits, stance, own, **asking)
            self._begin(step, stance.applied(own), held=bool(step.held_for))
            review = self._state.review(
                step, answer, hits, stance, own, family=self.family, news=news, **asking
            )
            if (stop := review._telling.objection) or step.call is None:
                self._state.open.pop(step.id, None)
            self._publish_due()
        step.began = core.clock() if self.timed else None
        if self.rehearses:
            told = Findings(review.risk, review.warnings, review.reinforcements)
            vars(review)["telling"] = Telling(told, self._state.told)
        count_review(core.metrics, review, stop)
        if stop is not None:
            raise RAISES[stop](review)
        return review

    def close(
        self, step: Review | str, ok: bool, output: object, tokens: object, cost: object
    ) -> Hint | None:
        def step_of() -> Proposal:
            with self._lock:
                step_id = step.step_id if isinstance(step, Review) else str(step)
                opened = self._state.open.pop(step_id, None)
            if opened is None:
                raise InvalidInput("after_step was given a step that is not open in this run")
            return opened

        # A policy for this step alone holds for its hint too.
        silent = isinstance(step, Review) and step._telling.hushed
        return self._report(step_of, (ok, output, tokens, cost), silent=silent)

    def close_unjudged(self, review: Review, output: str, tokens: object, cost: object) -> None:
        """A result that is neither failure nor success teaches nothing, but it can repeat."""
        with self._lock:
            step = self._state.open.pop(review.step_id, None)
        if step and step.call:
            text = self.core.outgoing.text(output, withheld=step.call.withheld)
            self._end(step, None, text, _amount(tokens), _amount(cost))

    def add(
        self,
        action: str | None,
        tool: str | None,
        args: object,
        step_id: str | None,
        *result: Any,
    ) -> Hint | None:
        """Publishes a step that was not reviewed. `result` is as for `close`."""
        check_one_action(action, tool, args)
        step = Proposal(new_id() if step_id is None else checked_name("step_id", step_id), None)

        def step_of() -> Proposal:
            self._fill(step, self.core.outgoing.call(action, tool, args))
            return step

        return self._report(step_of, result)

    def _report(
        self, step_of: Callable[[], Proposal], result: tuple[Any, ...], *, silent: bool = False
    ) -> Hint | None:
        hint: Hint | None = None

        def fields() -> dict[str, Any]:
            nonlocal hint
            event = self._result(step := step_of(), *result)
            if not silent:
                with self.core.metrics.contained():
                    hint = self._hint(step, event["ok"], event["output"])
            return event

        self.core.publish("step", fields)
        return hint

    def _hint(self, step: Proposal, ok: bool, output: str) -> Hint | None:
        core = self.core
        if step.call is None or (replica := at_hand(core, step.context)) is None:
            return None
        settings = self._stance(self._controls(), step.call.tool).applied(self._speaking)
        with self._lock:
            hint = self._state.hint(step, ok, output, replica, settings, core.clock())
            self._publish_due()
        if hint is not None:
            core.metrics.count("hints_total")
        return hint

    async def _look_up(
        self,
        wait: Wait,
        step: Proposal,
        action: str | None,
        tool: str | None,
        args: object,
        own: Settings,
    ) -> Answer:
        core, until = self.core, time.monotonic() + own.deadline
        try:
            if self.lineage.open and self.obeys:
                # A child's context is part of its calls, and a subject's facts bear on prose.
                matters = tool is None or self.lineage.link.parent is not None
                await self.lineage.learn(wait, own.deadline / 2 if matters else 0)
            call = self._fill(step, core.outgoing.call(action, tool, args))
            if self._stance(self._controls(), call.tool).applied(own).policy == "record_only":
                if self.obeys:
                    keep_asking(core)
                return unchecked(None)
            step.script, subject = core.outgoing.script(call, args), self.lineage.link.subject
            return await look_up(core, wait, step, self._state, self._past, subject, until)
        except InvalidInput as error:
            # The step comes from a model, so its size is not the program's mistake.
            reason = str(error)
        except Exception as error:
            core.metrics.internal_error()
            reason = f"internal error: {type(error).__name__}"
        with core.metrics.contained():
            await await_controls(core, wait, until)
        return unchecked(reason)

    def _past(self) -> tuple[list[PastStep], list[int]]:
        with self._lock:
            return list(self._recent), self._state.fixes_applied()

    def _fill(self, step: Proposal, call: SafeCall) -> SafeCall:
        step.call, step.context = call, self.lineage.link.context or {}
        unlabelled = self.workplace and not step.context and call.tool
        if unlabelled and works_on_files(call.tool or "", call.args or {}):
            step.context = self.workplace
        step.mark, step.subject = mark_of(call.withheld, MARK_KEY), self.lineage.link.subject
        return call

    def _controls(self) -> Controls:
        with self.core.metrics.contained():
            return controls_of(self.core)
        return NO_CONTROLS

    def _stance(self, controls: Controls, tool: str | None) -> Stance:
        return controls.stance(self._names, tool, self.family) if self.obeys else Stance()

    def _begin(
        self, step: Proposal, settings: Settings, *, made: bool = False, held: bool = False
    ) -> None:
        origin = self.origin or Origin(self.core.clock() - self._began, self._agent)
        watching = settings.policy != "record_only"
        with self.core.metrics.contained():
            if watching:
                self._state.enforce(enforces_loops(settings))
                self._hear()
            self._state.begin(step, origin if watching and not held else None, made=made)

    def _end(
        self, step: Proposal, ok: bool | None, output: str, tokens: float | None, cost: float | None
    ) -> None:
        with self._lock, self.core.metrics.contained():
            self._hear()
            self._state.end(step, ok, output, tokens, cost)
            if step.watched is not None:
                self.peers.tell(step.watched[0])
            self._publish_due()

    def _result(
        self, step: Proposal, ok: bool, output: object, tokens: object, cost: object
    ) -> dict[str, Any]:
        if ok is None:
            raise InvalidInput("ok must be True or False")
        core, call, ok, spent = self.core, step.call, bool(ok), _amount(tokens)
        assert call is not None
        output = output if isinstance(output, str) else read_result(output).text
        text, at = core.outgoing.text(output, withheld=call.withheld), core.clock()
        with self._lock:
            fixed = self._state.learn(step, ok, text, at)
            if call.tool is not None:
                past = PastStep(tool=call.tool, args=call.args or {}, ok=ok, output=text, at=at)
                self._recent.append(past)
            if step.watched is None:
                stance = self._stance(self._controls(), call.tool)
                self._begin(step, stance.applied(core.settings), made=True)
            self._end(step, ok, text, spent, _amount(cost))
        return self.fields(
            **call.fields,
            step=step.id,
            context=step.context or None,
            ok=ok,
            output=text,
            tokens=None if spent is None else int(spent),
            cost=_amount(cost),
            seconds=None if step.began is None else round(max(0.0, at - step.began), 1) or None,
            lessons=step.lessons or None,
            fixed=fixed or None,
        )

    def _hear(self) -> None:
        if moves := self.peers.heard():
            self._state.watch.hear(moves)
        # The channel keeps old messages, so each names the pauses that it lifts.
        if self._paused_at is not None:
            for message in self.channel.heard("resume"):
                if self._paused_at in message.get("steps", ()):
                    self._paused_at = None
                    self._state.resume()

    def _publish_due(self) -> None:
        for kind, cause, fields in self._state.take_due():
            # A replay tells nobody, and outside a run every question is briefed afresh.
            if "told" in fields and (self.rehearses or self.run_id is None):
                continue
            if kind == "decision":
                paused = fields["enforced"] and fields["action"] == "pause"
                self._paused_at = cause if paused else None
                if paused:
                    with self.core.metrics.contained():
                        self.channel.listen()
            self.core.publish(kind, partial(self.fields, **fields))


def _contained(core: Core, detector: Detector) -> Detector:
    def detect(step: ObservedStep, steps: Sequence[ObservedStep]) -> Signal | None:
        with core.metrics.contained():
            signal = detector(step, steps)
            # Its message is published, and may hold anything.
            return signal and replace(signal, message=core.outgoing.text(signal.message))
        return None

    return detect


def _amount(value: Any) -> float | None:
    """A step is worth keeping even when its cost is nonsense."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and number >= 0 else None
