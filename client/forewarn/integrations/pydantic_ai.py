"""Pydantic AI: a capability that guards an agent's tool calls."""

import copy
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, Self, Unpack

from forewarn._guard import Guard, SyncGuard
from forewarn._link.waiting import suspend
from forewarn.integrations._invocation import (
    Invocation,
    Options,
    checked,
    needs,
    parsed_arguments,
    with_note,
)

with needs("pydantic-ai"):
    from pydantic_ai import RunContext, exceptions, messages
    from pydantic_ai.capabilities import AbstractCapability

__all__ = ["ForewarnCapability"]

# Somebody put the call off, answered in its place or ended the run.
_NEITHER = (
    exceptions.ApprovalRequired,
    exceptions.CallDeferred,
    exceptions.SkipToolExecution,
    exceptions.RunCancelled,
    exceptions.UsageLimitExceeded,
)


class ForewarnCapability(AbstractCapability[Any]):
    """List it last, next to the tools. It serves any number of runs at once."""

    def __init__(self, guard: Guard | SyncGuard, **options: Unpack[Options]) -> None:
        self._guard, self._options = guard, checked(guard, options)
        self._started: Invocation | None = None

    @classmethod
    def get_serialization_name(cls) -> None:
        """A guard cannot be written in an agent's spec."""

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        fresh = copy.copy(self)
        fresh._started = None
        return fresh

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, response: messages.ModelResponse
    ) -> messages.ModelResponse:
        spoken = (messages.ThinkingPart, messages.TextPart)
        said = [part.content for part in response.parts if isinstance(part, spoken)]
        self._invocation(ctx).model_said("\n".join(said))
        return response

    async def on_tool_validate_error(
        self,
        ctx: RunContext[Any],
        *,
        call: messages.ToolCallPart,
        tool_def: Any,
        args: Any,
        error: Exception,
    ) -> dict[str, Any]:
        run, given = self._invocation(ctx).run, parsed_arguments(call.args)
        run._steps.add(None, call.tool_name, given, None, False, error, None, None)
        raise error

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: messages.ToolCallPart,
        tool_def: Any,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        # As the model wrote them: validated arguments hold defaults and arbitrary objects.
        given = parsed_arguments(call.args)
        step = await self._invocation(ctx).before(suspend, call.tool_name, given)
        if step.refusal is not None:
            # Unlike a retry, this spends none of the tool's budget.
            raise exceptions.ToolFailed(step.refusal)
        try:
            with step.running():
                result = await handler(args)
        except _NEITHER:
            raise
        except Exception as error:
            step.close(_original(error), failed=True)
            _add_to_error(error, step.note)
            raise
        wrapped = result if isinstance(result, messages.ToolReturn) else messages.ToolReturn(result)
        step.close(wrapped.return_value, failed=False)
        return _with_note(wrapped, step.note) if step.note else result

    def _invocation(self, ctx: RunContext[Any]) -> Invocation:
        if self._started is None:
            parts = [part for message in ctx.messages for part in message.parts]
            turns = [
                _text(one.content) for one in parts if isinstance(one, messages.UserPromptPart)
            ]
            name = ctx.agent.name if ctx.agent else None
            self._started = Invocation(self._guard, self._options, turns, name)
        return self._started


def _text(content: str | Sequence[object]) -> str:
    parts = [content] if isinstance(content, str) else content
    return "\n".join(part for part in parts if isinstance(part, str))


def _original(error: Exception) -> BaseException:
    """What the tool itself raised, so that its last retry teaches the same as its first."""
    wrappers = exceptions.ToolRetryError, exceptions.ToolFailedError, exceptions.ToolRetriesExceeded
    return (error.__cause__ or error) if isinstance(error, wrappers) else error


def _add_to_error(error: Exception, note: str) -> None:
    if isinstance(error, exceptions.ToolRetryError) and isinstance(error.tool_retry.content, str):
        error.tool_retry.content = with_note(error.tool_retry.content, note)
    elif isinstance(error, exceptions.ToolFailedError) and note:
        error.tool_failed.content = with_note(str(error.tool_failed.content), note)
    elif isinstance(error, exceptions.ModelRetry | exceptions.ToolFailed):
        error.message = with_note(error.message, note)


def _with_note(result: messages.ToolReturn[Any], note: str) -> messages.ToolReturn[Any]:
    if isinstance(result.return_value, str):
        return replace(result, return_value=with_note(result.return_value, note))
    # Other values keep their type, since the program may read them too.
    content = [result.content] if isinstance(result.content, str) else result.content or []
    return replace(result, content=[*content, note])
