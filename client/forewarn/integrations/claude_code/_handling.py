"""Answers one hook event within the deadline, and fails open unless a known rule says not to."""

import contextlib
import threading
import time
from collections.abc import Callable
from queue import Empty, SimpleQueue

from redis.exceptions import RedisError

from forewarn.integrations.claude_code import _answers
from forewarn.integrations.claude_code._answers import Answer
from forewarn.integrations.claude_code._input import HookInput
from forewarn.integrations.claude_code._known import Known
from forewarn.integrations.claude_code._options import Options
from forewarn.integrations.claude_code._session import Session
from forewarn_shared.errors import ForewarnError, SettingsError, Unavailable

TOOL_EVENTS = ("PreToolUse", "PostToolUse", "PostToolUseFailure")
SESSION_EVENTS = ("SessionStart", "UserPromptSubmit")

# The answer, and what went wrong if anything did.
Handled = tuple[Answer, str | None]


def handle(options: Options, hook: HookInput) -> Handled:
    before_tool = hook.event == "PreToolUse"
    if hook.event not in TOOL_EVENTS + SESSION_EVENTS:
        return {}, None
    known = Known(options)
    session = Session(options, hook, known)
    try:
        return _within(options.deadline, lambda: _answer(options, hook, known, session))
    except Exception as error:
        problem = _describe(error)
        if hook.event in TOOL_EVENTS and not before_tool:
            # What cannot even be encoded is lost, and `problem` says why.
            with contextlib.suppress(Exception):
                session.keep_result()
        if before_tool and (answer := _by_rules(options, hook, known, problem)):
            return answer, problem
        if before_tool and options.needs_review:
            return _answers.for_unchecked(problem), problem
        # An outage is reported once a session. A wrong setting will not pass by itself.
        tell = hook.event == "SessionStart" or isinstance(error, SettingsError)
        return (_answers.for_user(problem) if tell else {}), problem


def _answer(options: Options, hook: HookInput, known: Known, session: Session) -> Handled:
    if hook.event == "PreToolUse":
        # Under `record_only` it is asked all the same, as an operator's mode may say otherwise.
        if not options.reviews and not session.is_served():
            return _by_rules(options, hook, known, "no worker is serving this namespace"), None
        reply = session.review()
        missed = reply["status"] == "unchecked" and reply["policy"] != "record_only"
        return _answers.for_review(reply), reply["reason"] if missed else None
    if hook.event == "SessionStart":
        session.ping()
    elif hook.event == "UserPromptSubmit":
        session.user_spoke()
    else:
        session.step_ended()
    return {}, None


def _by_rules(options: Options, hook: HookInput, known: Known, problem: str) -> Answer:
    """The rules that were last heard of bind a call that the workers did not review."""
    tool, controls = str(hook.fields.get("tool_name")), known.controls
    if not controls or not (hits := controls.hit_by(tool, hook.fields.get("tool_input"))):
        return {}
    # Slow to import, and so only for a call that hits a rule.
    from forewarn_shared.run.remote import review_by_rules
    from forewarn_shared.settings import Settings, load_settings

    try:
        own = load_settings(None, {}, **options.for_run)
    except SettingsError:
        own = Settings()
    names = [str(hook.fields.get("agent_type") or options.source), options.source]
    stance = controls.stance(names, tool, None)
    reply = review_by_rules(hits, stance, own, problem, acknowledged=False, now=time.time())
    return _answers.for_review(reply.model_dump(mode="json"))


def _within(seconds: float, job: Callable[[], Handled]) -> Handled:
    """On a thread that we can leave behind, as a socket's timeout does not cover a name lookup."""
    outcome: SimpleQueue[Handled | Exception] = SimpleQueue()

    def work() -> None:
        try:
            outcome.put(job())
        except Exception as error:
            outcome.put(error)

    threading.Thread(target=work, daemon=True).start()
    try:
        result = outcome.get(timeout=seconds)
    except Empty:
        raise Unavailable(f"no answer in {seconds:.3g} s") from None
    if isinstance(result, Exception):
        raise result
    return result


def _describe(error: Exception) -> str:
    if isinstance(error, ForewarnError):
        return str(error)
    # The text of Redis's error may quote the command, or the address.
    cause = "cannot use Redis" if isinstance(error, RedisError | OSError) else "internal error"
    return f"{cause}: {type(error).__name__}"
