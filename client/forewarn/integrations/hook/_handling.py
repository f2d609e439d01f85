"""Answers one event within the deadline, and fails open unless a known rule says not to."""

import threading
import time
from collections.abc import Callable
from dataclasses import replace
from queue import Empty, SimpleQueue
from typing import Any

from redis.exceptions import RedisError

from forewarn.integrations.hook._events import Advice, Call, Event, not_guarding
from forewarn.integrations.hook._known import Known
from forewarn.integrations.hook._options import Options
from forewarn.integrations.hook._session import Session
from forewarn_shared.coding_agents import WAKING
from forewarn_shared.errors import ForewarnError, InvalidInput, SettingsError, Unavailable

_BLOCKED = "Forewarn blocked this call. Go another way."
_CONFIRM = "Forewarn wants this call confirmed."
_LOOPING = "Forewarn stopped this turn, as it is no longer getting anywhere."
# Seconds. A briefing is rare and worth more of a wait than one review.
_FOR_A_BRIEFING = 3.0
# A note on a run whose briefing did not come, so that its next prompt asks again.
_UNBRIEFED = "unbriefed"


class Handling:
    """`advice` is filled in as the answers come, so what came in time is given."""

    def __init__(self, options: Options, event: Event, known: Known) -> None:
        self._options, self._event, self._known = options, event, known
        self.advice, self._reviewed = Advice(), False
        # What went wrong, if anything did.
        self.problem: str | None = None

    def handle(self, cwd: object) -> Advice:
        event, known, session = self._event, self._known, None
        if event.prompt is not None and known.take_note(event.run, _UNBRIEFED):
            event.briefs = True
        try:
            session = Session(self._options, event, known, cwd)
            self._prepare(session)
            session.allow(patience := self._patience())
            _within(patience, lambda: self._exchange(session))
        except Exception as error:
            self._fail(error, session)
        # A copy, as the thread that was left behind may yet get its answer.
        advice = replace(self.advice, notes=list(filter(None, self.advice.notes)))
        if event.briefs and advice.briefing is None:
            known.leave_note(event.run, _UNBRIEFED)
        if advice.verdict == "stop" and event.parent:
            # Its agent will tell the parent that it has completed.
            news = f"A sub-agent ({event.agent or event.run}) did not finish its task."
            news = f"Forewarn note: {news} {advice.stopped}"
            known.leave_note(event.parent, f"stopped {event.run}", news)
        return advice

    def _prepare(self, session: Session) -> None:
        event, known = self._event, self._known
        if event.starts:
            known.sweep()
        if event.prompt is not None:
            from forewarn_shared.results.wording import typed_by_user

            if typed := typed_by_user(event.prompt):
                session.add_prompt(typed)
        for ended in event.ended:
            try:
                if not known.has_note(event.run, f"stopped {ended.child}"):
                    session.add_step(ended)
            except InvalidInput as error:
                self.problem = str(error)
        if not event.proposed:
            for path, news in known.notes(event.run, "stopped").items():
                path.unlink(missing_ok=True)
                self.advice.notes.append(news)

    def _patience(self) -> float:
        options, event = self._options, self._event
        if event.starts and not event.parent and options.wakes:
            return max(options.deadline, WAKING)
        return max(options.deadline, _FOR_A_BRIEFING) if event.starts else options.deadline

    def _exchange(self, session: Session) -> None:
        event, advice = self._event, self.advice
        # Under `record_only` it is asked all the same, as an operator's mode may say otherwise.
        if not self._options.reviews and not session.is_served():
            session.publish()
            if event.proposed:
                self._by_rules(event.proposed, "no worker is serving this namespace")
            return
        if event.refused:
            # Only a review gives loop advice. As it can stop nothing now, it uses up no hold.
            self._heed(session.review(event.refused, acknowledged=True), in_time=False)
        session.publish()
        if event.starts and not event.parent:
            session.fetch_rules()
        if event.briefs:
            advice.briefing = session.briefing()
        if event.proposed:
            reply = session.review(event.proposed)
            if reply["status"] == "unchecked" and reply["policy"] != "record_only":
                self.problem = reply["reason"]
            self._heed(reply)
            self._reviewed = True
        advice.notes += session.hints()

    def _heed(self, reply: dict[str, Any], *, in_time: bool = True) -> None:
        advice, prompt, objection = self.advice, reply["prompt"], reply["objection"]
        if objection == "loop":
            advice.stopped = " ".join([_LOOPING, *reply["decision"]["reasons"][:1]])
            advice.verdict, advice.reason = "stop", f"{_LOOPING}\n{prompt}"
            advice.notes += [] if in_time else [advice.reason]
        elif not in_time or not (objection or reply["hold"]):
            advice.notes.append(prompt)
        elif objection == "unchecked":
            self._unchecked(reply["reason"])
        elif objection == "block":
            advice.verdict, advice.reason = "deny", f"{_BLOCKED}\n{prompt}"
        elif objection == "acknowledge":
            # The reason for asking is shown to the user alone.
            advice.verdict, advice.reason = "ask", f"{_CONFIRM}\n{prompt}"
            advice.notes.append(prompt)
        else:
            advice.verdict, advice.reason = "deny", reply["held_prompt"]

    def _unchecked(self, reason: str) -> None:
        self.advice.verdict = "deny"
        self.advice.reason = f"Forewarn could not review this call, so it was not run: {reason}"

    def _fail(self, error: Exception, session: Session | None) -> None:
        event, self.problem = self._event, (problem := _describe(error))
        if session and not session.spool():
            self.problem += "; there is no room on disk to keep this step"
        if event.proposed and not self._reviewed:
            self._by_rules(event.proposed, problem)
            if not self.advice.verdict and self._options.needs_review:
                self._unchecked(problem)
        # An outage is reported once a session. A wrong setting will not pass by itself.
        if (event.starts and not event.parent) or isinstance(error, SettingsError):
            self.advice.warning = not_guarding(problem)

    def _by_rules(self, call: Call, problem: str) -> None:
        """The rules that were last heard of bind a call that the workers did not review."""
        options, controls = self._options, self._known.controls
        if not controls or not (hits := controls.hit_by(str(call.tool), call.args)):
            return
        # Slow to import, and so only for a call that hits a rule.
        from forewarn_shared.run.remote import review_by_rules
        from forewarn_shared.settings import Settings, load_settings

        try:
            own = load_settings(None, {}, **options.for_run)
        except SettingsError:
            own = Settings()
        names = [str(self._event.agent or options.source), options.source]
        stance = controls.stance(names, str(call.tool), None)
        reply = review_by_rules(hits, stance, own, problem, acknowledged=False, now=time.time())
        self._heed(reply.model_dump(mode="json"))


def _within(seconds: float, job: Callable[[], None]) -> None:
    """On a thread that we can leave behind, as a socket's timeout does not cover a name lookup."""
    outcome: SimpleQueue[Exception | None] = SimpleQueue()

    def work() -> None:
        try:
            job()
        except Exception as error:
            outcome.put(error)
        outcome.put(None)

    threading.Thread(target=work, daemon=True).start()
    try:
        result = outcome.get(timeout=seconds)
    except Empty:
        raise Unavailable(f"no answer in {seconds:.3g} s") from None
    if isinstance(result, Exception):
        raise result


def _describe(error: Exception) -> str:
    if isinstance(error, ForewarnError):
        return str(error)
    # The text of Redis's error may quote the command, or the address.
    cause = "cannot use Redis" if isinstance(error, RedisError | OSError) else "internal error"
    return f"{cause}: {type(error).__name__}"
