"""The steps of one run: reviewed, held open, then published with their result."""

import itertools
import math
import threading
from collections import deque
from dataclasses import dataclass, field
from typing import Any

from forewarn._channels import Inbox
from forewarn._core import Core
from forewarn._drift import Watch
from forewarn._enforcement import RAISES, Enforcement, adjusted, count_review
from forewarn._fact_requests import renew_cited
from forewarn._lookup import Answer, look_up, not_reviewed, unchecked
from forewarn._loops import Begun, Loops
from forewarn._review import Review
from forewarn._steering import Steering
from forewarn._waiting import Wait
from forewarn_shared.actions import Action, parse_call
from forewarn_shared.controls.document import Stance
from forewarn_shared.errors import InvalidInput
from forewarn_shared.events import new_id
from forewarn_shared.offers import Offers
from forewarn_shared.policy import judge, warned_fields
from forewarn_shared.privacy.outgoing import SafeCall, check_one_action, checked_name
from forewarn_shared.requests import PastStep
from forewarn_shared.review import moment
from forewarn_shared.risk import RunHistory
from forewarn_shared.settings import Settings

_MOST_OPEN = 1_000
# How much of the run goes along when a search replica reviews a call.
_RECENT_STEPS = 50
_UNKNOWN = Stance()


@dataclass(frozen=True)
class _Open:
    call: SafeCall
    action: Action | None = None
    lessons: list[str] = field(default_factory=list)
    begun: Begun | None = None


class Steps:
    def __init__(
        self,
        core: Core,
        run_id: str | None = None,
        agent: str | None = None,
        subject: str | None = None,
        context: dict[str, str] | None = None,
        *,
        joined: bool = False,
        watch: Watch | None = None,
        family: str | None = None,
    ) -> None:
        self.core = core
        self._context = context or {}
        self.source = core.source(agent)
        self._envelope = {"source": self.source, "run": run_id, "subject": subject}
        self._index = itertools.count()
        self._lock = threading.Lock()
        self._open: dict[str, _Open] = {}
        self._history = RunHistory()
        self._recent: deque[PastStep] = deque(maxlen=_RECENT_STEPS)
        self._offers = Offers()
        self._told: dict[str, str] = {}
        self._inbox = None if run_id is None else Inbox(run_id)
        self.steering = Steering(core, (agent, self.source) if agent else (self.source,), family)
        self._experiment: str | None = None
        self.loops = Loops(self, agent, self._context, joined=joined)
        self.watch = watch
        if watch is not None:
            self._envelope["watched"] = watch.agent
            if watch.speaks:
                self.listen()

    @property
    def envelope(self) -> dict[str, Any]:
        return dict(self._envelope)

    def fields(self, **fields: Any) -> dict[str, Any]:
        return {**self._envelope, "index": next(self._index), **fields}

    def listen(self) -> None:
        """Starts to follow the run's channel, from its first message."""
        if self._inbox is not None:
            link = self.core.link
            link.submit(link.channels.listen(self._inbox))

    def tell(self, message: dict[str, Any]) -> None:
        """Sends a message, which names its `kind`, to all who listen to this run."""
        if self._inbox is not None:
            link = self.core.link
            link.submit(link.channels.tell(self._inbox.run_id, message))

    def heard(self, kind: str) -> list[dict[str, Any]]:
        """The messages of this kind that have arrived since the last call."""
        return [] if self._inbox is None else self._inbox.take(kind)

    async def review(
        self,
        wait: Wait,
        action: str | None,
        tool: str | None,
        args: object,
        step_id: str | None,
        enforcement: Enforcement,
    ) -> Review:
        check_one_action(action, tool, args)
        own = adjusted(self.core.settings, enforcement)
        step_id = new_id() if step_id is None else checked_name("step_id", step_id)
        call, answer, stance = await self._answer(wait, action, tool, args, own)
        settings, findings, now = (
            self.steering.steered(own, stance),
            answer.findings,
            self.core.clock(),
        )
        if stance.experiment not in (None, self._experiment):
            self._enrol(stance)
        await self.loops.peers.caught_up(wait, settings.deadline)
        decision, begun = self.loops.before(step_id, call, settings, refusing=True)
        verdict = judge(
            findings,
            answer.status,
            decision,
            settings,
            acknowledged=enforcement.get("acknowledged", False),
            caller=self._envelope["run"] or step_id,
            now=now,
        )
        stop, hushed = verdict.objection, stance.mode in ("off", "shadow")
        # Taken in any case, or a change of mode would bring out news that is long stale.
        news = self.watch.news(self) if self.watch else {}
        review = Review(
            step_id=step_id,
            query=call.query if call else "",
            timestamp=moment(now),
            status=answer.status,
            reason=answer.reason,
            decision=decision,
            policy=settings.policy,
            trial=verdict.trial,
            **vars(findings),
            **({**news, "nudge": None} if hushed else news),
        )
        # A model whose step was stopped needs the reason, even if it has heard it before.
        review._bind({} if stop else self._told, silent=hushed or settings.policy == "shadow")
        count_review(self.core.metrics, review, stop, settings)
        if warned := warned_fields(findings, verdict, settings):
            self.core.publish("warned", lambda: self.fields(step=step_id, **warned))
        if stop is not None:
            raise RAISES[stop](review)
        if call is not None:
            with self._lock:
                self._open[step_id] = _Open(call, answer.action, warned.get("lessons", []), begun)
                if len(self._open) > _MOST_OPEN:
                    del self._open[next(iter(self._open))]
        return review

    def _enrol(self, stance: Stance) -> None:
        self._experiment = stance.experiment
        fields = {
            "experiment": stance.experiment,
            "arm": stance.arm,
            "family": self.steering.family,
        }
        self.core.publish("enrolled", lambda: self.fields(**fields))

    async def _answer(
        self, wait: Wait, action: str | None, tool: str | None, args: object, settings: Settings
    ) -> tuple[SafeCall | None, Answer, Stance]:
        call, stance, steering = None, _UNKNOWN, self.steering
        try:
            stance = steering.stance(tool if isinstance(tool, str) else None)
            call = self.core.outgoing.call(action, tool, args)
            if steering.steered(settings, stance).policy == "record_only":
                steering.skipped()
                return call, not_reviewed(stance), stance
            with self._lock:
                recent, fixed = list(self._recent), self._offers.applied(self._history.last_change)
            subject = self._envelope["subject"]
            answer = await look_up(
                self.core, wait, call, self._context, self._history, recent, fixed, subject
            )
            # The controls may have come only now, with the cache or with the reply.
            if (stance := steering.stance(call.tool)).mode == "off":
                return call, not_reviewed(stance), stance
            renew_cited(self.core, answer.findings, self.core.clock())
            if call.tool is not None and answer.findings.warnings:
                parsed = answer.action or parse_call(call.tool, call.args or {}, self._context)
                with self._lock:
                    self._offers.note(
                        parsed.signature, answer.findings.warnings, self._history.steps
                    )
            return call, answer, stance
        except InvalidInput as error:
            # The step comes from a model, so its size is not the program's mistake.
            return call, unchecked(str(error)), stance
        except Exception as error:
            self.core.metrics.internal_error()
            return call, unchecked(f"internal error: {type(error).__name__}"), stance

    def close(
        self, step: Review | str, ok: bool, output: object, tokens: object, cost: object
    ) -> None:
        def fields() -> dict[str, Any]:
            step_id = step.step_id if isinstance(step, Review) else str(step)
            with self._lock:
                opened = self._open.pop(step_id, None)
            if opened is None:
                raise InvalidInput("after_step was given a step that is not open in this run")
            return self._result(step_id, opened, ok, output, tokens, cost)

        self.core.publish("step", fields)

    def close_unjudged(self, review: Review, output: str, tokens: object, cost: object) -> None:
        """A result that is neither failure nor success teaches nothing, but it can repeat."""
        with self._lock:
            opened = self._open.pop(review.step_id, None)
        if opened and opened.begun:
            text = self.core.outgoing.text(output, withheld=opened.call.withheld)
            self.loops.after(opened.begun, None, text, _amount(tokens), _amount(cost))

    def add(
        self,
        action: str | None,
        tool: str | None,
        args: object,
        step_id: str | None,
        *result: Any,
    ) -> None:
        """Publishes a step that was not reviewed. `result` is as for `close`."""
        check_one_action(action, tool, args)
        name = new_id() if step_id is None else checked_name("step_id", step_id)
        outgoing = self.core.outgoing
        self.core.publish(
            "step", lambda: self._result(name, _Open(outgoing.call(action, tool, args)), *result)
        )

    def _result(
        self, step_id: str, step: _Open, ok: bool, output: object, tokens: object, cost: object
    ) -> dict[str, Any]:
        if ok is None:
            raise InvalidInput("ok must be True or False")
        call, ok = step.call, bool(ok)
        text = self.core.outgoing.text(output, withheld=call.withheld)
        fixed: list[str] = []
        if call.tool is not None:
            args, at = call.args or {}, self.core.clock()
            action = step.action or parse_call(call.tool, args, self._context)
            with self._lock:
                fixed = self._offers.close(action.signature, self._history.last_change)
                self._history.add(action, ok=ok, output=text, at=at)
                self._recent.append(PastStep(tool=call.tool, args=args, ok=ok, output=text, at=at))
        spent = _amount(tokens)
        if (begun := step.begun) is None:
            settings = self.steering.steered(self.core.settings, self.steering.stance(call.tool))
            begun = self.loops.before(step_id, call, settings, refusing=False)[1]
        if begun is not None:
            self.loops.after(begun, ok, text, spent, _amount(cost))
        return self.fields(
            **call.fields,
            step=step_id,
            context=self._context or None,
            ok=ok,
            output=text,
            tokens=None if spent is None else int(spent),
            cost=_amount(cost),
            lessons=step.lessons or None,
            fixed=fixed or None,
        )


def _amount(value: Any) -> float | None:
    """A step is worth keeping even when its cost is nonsense."""
    try:
        number = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return number if math.isfinite(number) and number >= 0 else None
