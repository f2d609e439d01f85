"""What every framework shares: the briefing, a call's review, the policy, its result and note."""

import copy
import inspect
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypedDict

from forewarn._errors import (
    GuardrailAcknowledgementRequired,
    GuardrailError,
    GuardrailTriggered,
)
from forewarn._guard import BaseGuard
from forewarn._link.waiting import Wait
from forewarn._metrics import log
from forewarn._run import BaseRun, entered_runs
from forewarn_shared.errors import InvalidInput
from forewarn_shared.loops.report import Journal, LoopReport
from forewarn_shared.privacy.outgoing import checked_name
from forewarn_shared.repository import repository_of
from forewarn_shared.results import read_result
from forewarn_shared.review import Decision
from forewarn_shared.run.advice import Hint
from forewarn_shared.run.review import Review
from forewarn_shared.text import MAX_NAME

_BLOCKED = "Forewarn blocked this call, and it did not run. Go another way."
_HELD = "Forewarn held this call back, and it did not run. To go ahead anyway, make it again."
# A conversation is replayed to the agent on every turn; its old turns need not be each time.
_LATEST_TURNS = 3

# The guarded call that is running, so that an agent used as a tool finds its parent.
calling: ContextVar["GuardedCall | None"] = ContextVar("forewarn_calling", default=None)


class Options(TypedDict, total=False):
    agent: str
    context: Mapping[str, object]
    # By tool: given its result or exception, True for a failure, False for a success, else None.
    failed: Mapping[str, Callable[[Any], bool | None]]


class Checked(Options, total=False):
    # The repository that holds the code which built the agent.
    own_repository: str | None


def checked(guard: BaseGuard, options: Options) -> Checked:
    """Misuse is an error when the agent is built, not in the middle of its work."""
    if not isinstance(guard, BaseGuard):
        raise InvalidInput(f"expected a Guard or a SyncGuard, not {type(guard).__name__}")
    for name in options.keys() - Options.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {name!r}")
    if "agent" in options:
        checked_name("agent", options["agent"])
    hooks = options.get("failed", {})
    if not isinstance(hooks, Mapping) or not all(map(callable, hooks.values())):
        raise InvalidInput("failed maps a tool's name to a function of its result")
    return {**options, "own_repository": _callers_repository()}


def _callers_repository() -> str | None:
    frame = inspect.currentframe()
    while frame and frame.f_globals.get("__name__", "").startswith("forewarn."):
        frame = frame.f_back
    file = Path(frame.f_code.co_filename if frame else "")
    # A package in a project's own environment is a tool for that project, and no part of it.
    installed = not {"site-packages", "dist-packages"}.isdisjoint(file.parts)
    return repository_of(file.parent) if not installed and file.is_file() else None


def workplace(guard: BaseGuard, own_repository: str | None = None) -> dict[str, str]:
    """The repository that the process is in, unless that is only where the agent's code lives."""
    label = repository_of(os.curdir)
    return (
        {"repo": guard._core.outgoing.label(label)} if label not in (None, own_repository) else {}
    )


def with_note(text: str, note: str) -> str:
    return f"{text}\n\n{note}" if text and note else text or note


class Invocation:
    """One invocation of an agent: a run of its own, unless the caller has opened one."""

    def __init__(
        self, guard: BaseGuard, options: Checked, turns: Sequence[str], name: str | None = None
    ) -> None:
        """`turns` are the user's so far, and `name` is what the framework calls the agent."""
        self.run: BaseRun
        core, caller = guard._core, calling.get()
        outer = caller.invocation.run if caller else None
        entered = [run for run in entered_runs.get() if run._core is core]
        if entered and (caller is None or entered[-1] not in caller.entered):
            self.run, unheard = entered[-1], turns[-1:]
        else:
            self.run = BaseRun(
                core,
                turns[0] if turns else "",
                agent=options.get("agent") or (name or "")[:MAX_NAME] or None,
                parent=outer,
                context=options.get("context"),
            )
            unheard = turns[1:][-_LATEST_TURNS:]
        if "context" not in options:
            self.run._steps.workplace = workplace(guard, options.get("own_repository"))
        for turn in unheard:
            self.run.user(turn)
        self.hooks = options.get("failed", {})
        # Notes that could not go with their call's result, by the framework's id for the call.
        self.owed: dict[str, str] = {}
        self._halt: GuardrailError | None = None
        self._held: set[str] = set()
        self._acknowledged: set[str] = set()
        # The calls that were held in the model's present turn.
        self._on_hold: dict[str, Review] = {}
        self._asked_for_briefing = False

    async def briefing(self, wait: Wait, tools: Iterable[str] = ()) -> str:
        """For the end of the system prompt, in each request to the model."""
        self._asked_for_briefing = True
        return (await self.run._steps.brief(wait, tools=tools)).as_prompt()

    async def late_briefing(self, wait: Wait) -> str:
        """For the first result, where the system prompt is out of reach."""
        if self._asked_for_briefing or self.run._steps.briefed:
            return ""
        return await self.briefing(wait)

    def model_said(self, text: str) -> None:
        # Only a model that has had a turn since a call was held can have read why.
        self._acknowledged, self._held = self._acknowledged | self._held, set()
        self._on_hold = {}
        if text.strip():
            self.run.reasoning(text)

    async def before(
        self, wait: Wait, tool: str, args: object, *, can_hold: bool = True
    ) -> "GuardedCall":
        """A refused call comes back as a step with a `refusal`. What ends the run is raised."""
        call = repr((tool, sorted(args.items()) if isinstance(args, dict) else args))
        if (review := self._on_hold.get(call)) is not None:
            return GuardedCall(self, tool, args, review, review.as_held(), ())
        acknowledged = call in self._acknowledged
        self._acknowledged.discard(call)
        try:
            review = await self.run._steps.review(
                wait, None, tool, args, None, {"acknowledged": acknowledged}, can_hold=can_hold
            )
        except GuardrailTriggered as error:
            review, refusal = error.review, _BLOCKED
        except GuardrailAcknowledgementRequired as error:
            self._held.add(call)
            review, refusal = error.review, _HELD
        except GuardrailError as error:
            # A copy has no traceback, whose frames would keep the invocation alive for good.
            self._halt = copy.copy(error)
            raise
        else:
            if not review.hold:
                return GuardedCall(self, tool, args, review, None, entered_runs.get())
            self._on_hold[call] = review
            return GuardedCall(self, tool, args, review, review.as_held(), ())
        return GuardedCall(self, tool, args, review, with_note(refusal, review.as_prompt()), ())

    def owe(self, call_id: str | None, note: str | None) -> None:
        """A later attempt's note, even an empty one, takes the place of an earlier one's."""
        if call_id and note:
            self.owed[call_id] = note
        elif call_id and note is not None:
            self.owed.pop(call_id, None)

    def raise_if_halted(self) -> None:
        """Frameworks turn what is raised around a tool into text, so it is raised again later."""
        if self._halt is not None:
            raise copy.copy(self._halt)


@dataclass(frozen=True, eq=False)
class GuardedCall:
    """A reviewed call. If it is never closed, it is neither a failure nor a success."""

    invocation: Invocation
    tool: str
    args: object
    review: Review
    refusal: str | None
    entered: tuple[BaseRun, ...]
    # The framework is making the call again by itself, which is not the agent's doing.
    is_retry: bool = False

    @property
    def is_held(self) -> bool:
        """It was refused only until it is acknowledged."""
        return self.refusal is not None and self.refusal.startswith(_HELD)

    @contextmanager
    def running(self) -> Iterator[None]:
        token = calling.set(self)
        try:
            yield
        finally:
            calling.reset(token)

    def close(self, result: object, *, failed: bool) -> str | None:
        """Gives the note to add to `result`, which the tool gave or raised; `None` for no news.

        `failed` is the framework's view of it.
        """
        # A guarded call further in was stopped, which says nothing about this one.
        if isinstance(result, GuardrailError):
            return None
        # That nothing was raised proves little: many tools return their errors.
        reading = read_result(result, ok=False if failed else None)
        ok = reading.ok
        if hook := self.invocation.hooks.get(self.tool):
            try:
                ok = None if (verdict := hook(result)) is None else not verdict
            except Exception as error:
                # A hook written for results need not expect exceptions.
                if not failed:
                    ok = None
                    log.warning("failed_hook_raised", tool=self.tool, error=type(error).__name__)
        run = self.invocation.run
        hint: Hint | None = None
        if self.is_retry:
            # The first attempt has told of the failure. Only that it passed is news.
            if not ok:
                return None
            run._steps.add(None, self.tool, self.args, None, ok, reading.text, None, None)
        elif ok is not None:
            hint = run.after_step(self.review, ok=ok, output=reading.text)
        else:
            with run._core.metrics.contained():
                run._steps.close_unjudged(self.review, reading.text, None, None)
        # A hint is about the error that was met, so what was only expected need not be said.
        note = self.review._beside_result(worked=bool(ok or hint))
        return with_note(note, hint.as_prompt() if hint else "")


def parsed_arguments(arguments: object) -> object:
    """Models do send broken JSON, and that failure is worth remembering too."""
    try:
        return json.loads(arguments or "{}") if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError):
        return arguments


# Names the extra to install when a framework is missing.


@contextmanager
def needs(extra: str) -> Iterator[None]:
    try:
        yield
    except ImportError as error:
        message = f"{error}. This integration needs: pip install 'forewarn[{extra}]'"
        raise ImportError(message, name=error.name) from error


# A run's loop report as plain data, in the shapes that LoopGuard uses.


_TYPES = ("event", "signal", "decision", "alert")


def report_of(report: LoopReport | None) -> dict[str, Any]:
    report = report or Journal(0).report("", Decision(), {})
    decisions = [
        {
            **one,
            "risk_score": one["score"],
            "stop_reason": one["reasons"][0] if one["action"] == "stop" else None,
        }
        for one in report.decisions
    ]
    return {
        "interrupted": report.looped,
        "events": report.events,
        "signals": report.signals,
        "decisions": decisions,
        "alerts": [
            {"step": one["step"], "message": one["reasons"][0], "fatal": one["action"] == "stop"}
            for one in decisions
            if one["action"] != "warn"
        ],
        "metrics": report.metrics,
    }


def messages_of(report: dict[str, Any]) -> list[dict[str, Any]]:
    messages = [{"type": kind, **one} for kind in _TYPES for one in report[f"{kind}s"]]
    return sorted(messages, key=lambda message: message["step"])
