"""One agent's attempt at one goal."""

from collections.abc import Iterable, Mapping
from contextvars import ContextVar
from typing import Any, Self, TypedDict, Unpack

from forewarn._core import Core
from forewarn._errors import Enforcement
from forewarn._link.waiting import Wait, block, finish, suspend
from forewarn._listening import watch_for
from forewarn._steps import Steps
from forewarn_shared.controls.document import child_id, family_of
from forewarn_shared.errors import InvalidInput
from forewarn_shared.loops.report import LoopReport
from forewarn_shared.privacy.outgoing import checked_name
from forewarn_shared.prompt import USUAL_BUDGET
from forewarn_shared.review import Decision, DriftResult
from forewarn_shared.run.advice import Briefing, Hint
from forewarn_shared.run.lineage import Ancestry
from forewarn_shared.run.review import Review
from forewarn_shared.wire.events import new_id

_LONGEST_SPEECH = 32_000
_MOST_LABELS = 16

# The runs whose `with` block we are in, innermost last.
entered_runs: ContextVar[tuple["BaseRun", ...]] = ContextVar("forewarn_runs", default=())


class RunOptions(TypedDict, total=False):
    agent: str | None
    run_id: str | None
    parent: "BaseRun | str | None"
    context: Mapping[str, object] | None
    subject: str | None


class BaseRun:
    """Everything here is fire and forget."""

    def __init__(
        self,
        core: Core,
        goal: str,
        *,
        agent: str | None = None,
        run_id: str | None = None,
        parent: "BaseRun | str | None" = None,
        context: Mapping[str, object] | None = None,
        subject: str | None = None,
    ) -> None:
        agent, subject = _optional("agent", agent), _optional("subject", subject)
        parent_id = parent.run_id if isinstance(parent, BaseRun) else _optional("parent", parent)
        family = parent._steps.family if isinstance(parent, BaseRun) else None
        family = family or (family_of(parent_id) if parent_id else None)
        # The parent may be another guard's, and so not among this one's runs.
        above = parent._steps.lineage.link if isinstance(parent, BaseRun) else Ancestry()
        subject = subject or above.subject
        if subject is None and (entered := entered_runs.get()):
            # A run that is opened inside another's block works for the same person.
            outer = entered[-1]
            subject = outer._steps.lineage.link.subject
            if outer._core is core and outer._steps.lineage.in_doubt and outer.run_id != run_id:
                parent_id = parent_id or outer.run_id
        if run_id is None:
            self.run_id: str = child_id(family, new_id()) if family else new_id()
        else:
            self.run_id = checked_name("run_id", run_id)
        if context and len(context) > _MOST_LABELS:
            raise InvalidInput(f"context may hold {_MOST_LABELS} labels, not {len(context)}")
        labels = {
            checked_name("a context label", name): core.outgoing.label(value)
            for name, value in (context or {}).items()
        }
        self._core: Core = core
        watch = watch_for(core, agent)
        goal = goal or (watch.goal if watch else "")
        self._steps: Steps = Steps(
            core,
            self.run_id,
            agent,
            goal=goal,
            link=Ancestry(parent_id, subject, labels or above.context),
            joined=run_id is not None,
            watch=watch,
            family=family or family_of(self.run_id),
        )
        lineage = core.runs[self.run_id] = self._steps.lineage
        core.publish(
            "run_started",
            lambda: self._steps.fields(
                goal=core.outgoing.text(goal, _LONGEST_SPEECH),
                agent=agent,
                parent=parent_id,
                context=lineage.link.context or {},
                drift=watch and watch.description(),
            ),
        )

    def user(self, text: str) -> None:
        """Reports a turn of the user's.

        Args:
            text: What was said.
        """
        self._say("user", text)

    def reasoning(self, text: str) -> None:
        """Reports what the agent thought or said.

        Args:
            text: Its words.
        """
        self._say("reasoning", text)

    def set_anchor(self, goal: str) -> None:
        """Replaces the goal that drift is measured from.

        Args:
            goal: The new goal.
        """
        self._say("anchor", goal)

    def after_step(
        self,
        step: Review | str,
        *,
        ok: bool,
        output: object = "",
        tokens: int | None = None,
        cost: float | None = None,
    ) -> Hint | None:
        """Reports how a reviewed step went. It never waits and never raises.

        Returns the remedy for its error, if the fleet knows one.

        Args:
            step: Its review, or its id.
            ok: Whether the step worked.
            output: Its output, or its error: text, an exception or any other object.
            tokens: The tokens that the step took, for the run's budget.
            cost: What it cost, for the run's budget.
        """
        return self._steps.close(step, ok, output, tokens, cost)

    def record_step(
        self,
        action: str | None = None,
        *,
        tool: str | None = None,
        args: Mapping[str, Any] | None = None,
        ok: bool,
        output: object = "",
        step_id: str | None = None,
        tokens: int | None = None,
        cost: float | None = None,
    ) -> Hint | None:
        """Reports a step that was not reviewed. Returns a hint, as `after_step` does.

        Args:
            action: The step in prose. Give this, or `tool` with its `args`.
            tool: The name of the tool that is called.
            args: The call's arguments.
            ok: Whether the step worked.
            output: Its output, or its error: text, an exception or any other object.
            step_id: Your own name for the step. Without it, one is made.
            tokens: The tokens that the step took, for the run's budget.
            cost: What it cost, for the run's budget.
        """
        return self._steps.add(action, tool, args, step_id, ok, output, tokens, cost)

    def finish(self, success: bool | None = None) -> None:
        """Reports the run's outcome. Without this call, it stays unknown.

        Args:
            success: Whether it reached its goal, if that is known.
        """
        verdict = None if success is None else bool(success)
        self._core.publish("run_finished", lambda: self._steps.fields(success=verdict))

    @property
    def decision(self) -> Decision:
        """The loop verdict as it stands after the latest result."""
        return self._steps.decision

    def resume(self) -> None:
        """Lifts a pause. A stop is for good."""
        self._steps.resume()

    def report(self) -> LoopReport:
        """This run's steps, signals and decisions so far."""
        return self._steps.report(self.run_id)

    def _say(self, kind: str, text: str, reply: str | None = None) -> None:
        if kind != "anchor":
            self._steps.said(kind)
        if kind == "user":
            self._steps.goal = self._steps.goal or text
        outgoing = self._core.outgoing
        self._core.publish(
            kind, lambda: self._steps.fields(text=outgoing.text(text, _LONGEST_SPEECH), reply=reply)
        )

    async def _observe(self, wait: Wait, text: str, timeout: float) -> DriftResult | None:
        if (watch := self._steps.watch) is None:
            self.reasoning(text)
            return None
        return await watch.observe(
            wait, self._steps.channel, lambda reply: self._say("reasoning", text, reply), timeout
        )

    def _enter(self) -> Self:
        self._core.entered_runs += 1
        entered_runs.set((*entered_runs.get(), self))
        return self

    async def _leave(self, wait: Wait) -> None:
        self._core.entered_runs -= 1
        entered_runs.set(tuple(run for run in entered_runs.get() if run is not self))
        await self._core.deliver(wait)


class Run(BaseRun):
    """Made by `Guard.run`."""

    async def __aenter__(self) -> Self:
        return self._enter()

    async def __aexit__(self, *_: object) -> None:
        await self._leave(suspend)

    async def briefing(
        self, max_chars: int = USUAL_BUDGET, *, tools: Iterable[str] = ()
    ) -> Briefing:
        """What is most worth knowing here before the run starts. It stays the same through the run.

        It waits no longer than a review, and is empty if nothing could be looked up.

        Args:
            max_chars: The most that its `as_prompt()` may take.
            tools: The names of the agent's tools. With them, it leaves out what is about others.
        """
        return await self._steps.brief(suspend, max_chars, tools)

    async def before_step(
        self,
        action: str | None = None,
        *,
        tool: str | None = None,
        args: Mapping[str, Any] | None = None,
        step_id: str | None = None,
        **enforcement: Unpack[Enforcement],
    ) -> Review:
        """Reviews a step before it runs.

        Raises a `GuardrailError` if a rule or the policy stops the step.

        Args:
            action: The step in prose. Give this, or `tool` with its `args`.
            tool: The name of the tool that is called.
            args: The call's arguments.
            step_id: Your own name for the step. Without it, one is made.
            **enforcement: `policy` and `min_confidence` for this step alone, and
                `acknowledged=True` to go ahead under the `acknowledge` policy.
        """
        return await self._steps.review(suspend, action, tool, args, step_id, enforcement)

    async def observe(self, text: str, *, timeout: float = 10.0) -> DriftResult | None:
        """`reasoning`, but waits for its drift. None if it was not scored, or not in time.

        Args:
            text: The agent's words.
            timeout: The most seconds to wait.
        """
        return await self._observe(suspend, text, timeout)


class SyncRun(BaseRun):
    """Made by `SyncGuard.run`: a `Run` without `await`."""

    def __enter__(self) -> Self:
        return self._enter()

    def __exit__(self, *_: object) -> None:
        finish(self._leave(block))

    def briefing(self, max_chars: int = USUAL_BUDGET, *, tools: Iterable[str] = ()) -> Briefing:
        """What is most worth knowing here before the run starts. It stays the same through the run.

        It waits no longer than a review, and is empty if nothing could be looked up.

        Args:
            max_chars: The most that its `as_prompt()` may take.
            tools: The names of the agent's tools. With them, it leaves out what is about others.
        """
        return finish(self._steps.brief(block, max_chars, tools))

    def before_step(
        self,
        action: str | None = None,
        *,
        tool: str | None = None,
        args: Mapping[str, Any] | None = None,
        step_id: str | None = None,
        **enforcement: Unpack[Enforcement],
    ) -> Review:
        """Reviews a step before it runs.

        Raises a `GuardrailError` if a rule or the policy stops the step.

        Args:
            action: The step in prose. Give this, or `tool` with its `args`.
            tool: The name of the tool that is called.
            args: The call's arguments.
            step_id: Your own name for the step. Without it, one is made.
            **enforcement: `policy` and `min_confidence` for this step alone, and
                `acknowledged=True` to go ahead under the `acknowledge` policy.
        """
        return finish(self._steps.review(block, action, tool, args, step_id, enforcement))

    def observe(self, text: str, *, timeout: float = 10.0) -> DriftResult | None:
        """`reasoning`, but waits for its drift. None if it was not scored, or not in time.

        Args:
            text: The agent's words.
            timeout: The most seconds to wait.
        """
        return finish(self._observe(block, text, timeout))


def _optional(what: str, value: str | None) -> str | None:
    return None if value is None else checked_name(what, value)
