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
    from pydantic_ai.models import ModelRequestContext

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
        # The calls of the model's latest reply, by id.
        self._asked: dict[str, messages.ToolCallPart] = {}

    @classmethod
    def get_serialization_name(cls) -> None:
        """A guard cannot be written in an agent's spec."""

    async def for_run(self, ctx: RunContext[Any]) -> Self:
        fresh = copy.copy(self)
        fresh._started, fresh._asked = None, {}
        return fresh

    async def before_model_request(
        self, ctx: RunContext[Any], request_context: ModelRequestContext
    ) -> ModelRequestContext:
        given, owed = request_context.model_request_parameters, self._invocation(ctx).owed
        await self._report_unknown_tools(ctx, request_context.messages[-1])
        if owed:
            noted = [_with_hints(message, owed) for message in request_context.messages]
            request_context = replace(request_context, messages=noted)
        names = [tool.name for tool in given.function_tools]
        if not (briefing := await self._invocation(ctx).briefing(suspend, names)):
            return request_context
        # Dynamic, so that the agent's own instructions stay cached from one run to the next.
        parts = [*(given.instruction_parts or ()), messages.InstructionPart(briefing, dynamic=True)]
        briefed = replace(given, instruction_parts=parts)
        return replace(request_context, model_request_parameters=briefed)

    async def after_model_request(
        self, ctx: RunContext[Any], *, request_context: Any, response: messages.ModelResponse
    ) -> messages.ModelResponse:
        spoken = (messages.ThinkingPart, messages.TextPart)
        said = [part.content for part in response.parts if isinstance(part, spoken)]
        self._invocation(ctx).model_said("\n".join(said))
        self._asked = {call.tool_call_id: call for call in response.tool_calls}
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
        hint = run._steps.add(None, call.tool_name, given, None, False, error, None, None)
        # Pydantic AI words such an error itself, so the hint joins it in the model's request.
        self._invocation(ctx).owe(call.tool_call_id, hint.as_prompt() if hint else None)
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
            _add_to_error(error, step.close(_original(error), failed=True) or "")
            raise
        wrapped = result if isinstance(result, messages.ToolReturn) else messages.ToolReturn(result)
        note = step.close(wrapped.return_value, failed=False)
        return _with_note(wrapped, note) if note else result

    async def _report_unknown_tools(
        self, ctx: RunContext[Any], request: messages.ModelMessage
    ) -> None:
        """No hook hears of such a call. It shows only in what the model is about to be told."""
        invocation = self._invocation(ctx)
        for part in request.parts:
            if not isinstance(part, messages.ToolReturnPart) or part.retry is None:
                continue
            call = self._asked.pop(part.tool_call_id, None)
            if call and part.retry.cause == "unknown_tool":
                given = parsed_arguments(call.args)
                step = await invocation.before(suspend, call.tool_name, given, can_hold=False)
                note = step.refusal or step.close(part.content, failed=True)
                invocation.owe(call.tool_call_id, note)

    def _invocation(self, ctx: RunContext[Any]) -> Invocation:
        if self._started is None:
            turns = [turn for message in ctx.messages for turn in _turns(message, ctx.prompt)]
            name = ctx.agent.name if ctx.agent else None
            self._started = Invocation(self._guard, self._options, turns, name)
        return self._started


def _turns(message: messages.ModelMessage, prompt: object) -> list[str]:
    """Beside a tool's result, a user's part is that tool's `content`, unless it is the prompt."""
    said = [one.content for one in message.parts if isinstance(one, messages.UserPromptPart)]
    if any(isinstance(one, messages.ToolReturnPart) for one in message.parts):
        said = [one for one in said if one == prompt]
    return [_text(one) for one in said]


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


def _with_hints(message: messages.ModelMessage, owed: dict[str, str]) -> messages.ModelMessage:
    if not isinstance(message, messages.ModelRequest):
        return message
    retries = [one for one in message.parts if isinstance(one, messages.ToolReturnPart)]
    hints = [owed[one.tool_call_id] for one in retries if one.tool_call_id in owed]
    given = [one.content for one in message.parts if isinstance(one, messages.UserPromptPart)]
    added = [messages.UserPromptPart(hint) for hint in hints if hint not in given]
    return replace(message, parts=[*message.parts, *added]) if added else message


def _with_note(result: messages.ToolReturn[Any], note: str) -> messages.ToolReturn[Any]:
    if isinstance(result.return_value, str):
        return replace(result, return_value=with_note(result.return_value, note))
    # Other values keep their type, since the program may read them too.
    content = [result.content] if isinstance(result.content, str) else result.content or []
    return replace(result, content=[*content, note])
