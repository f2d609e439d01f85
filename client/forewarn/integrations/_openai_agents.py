"""Guards one function tool of the OpenAI Agents SDK."""

import copy
import functools
import inspect
import weakref
from collections.abc import Awaitable, Callable
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    ItemHelpers,
    ModelResponse,
    RunContextWrapper,
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)
from agents.tool import (
    default_tool_timeout_error_message,
    maybe_invoke_function_tool_failure_error_function,
    set_function_tool_failure_error_function,
)

from forewarn._errors import GuardrailError
from forewarn._guard import BaseGuard
from forewarn._link.waiting import suspend
from forewarn.integrations._invocation import (
    Checked,
    GuardedCall,
    Invocation,
    calling,
    parsed_arguments,
    with_note,
)
from forewarn.integrations._payloads import field_of

# Tells the runs of the OpenAI Agents SDK apart, and follows what is said in them.


class Invocations:
    def __init__(self, guard: BaseGuard, options: Checked) -> None:
        self._guard, self._options = guard, options
        self._open: dict[tuple[int, GuardedCall | None], Invocation] = {}

    def of(self, context: RunContextWrapper[Any], agent: Agent[Any], items: Any = ()) -> Invocation:
        # Each hook gets a context of its own, but a run's contexts share one usage. An agent
        # that is used as a tool shares it too, and differs in the call that it runs under.
        key = id(context.usage), calling.get()
        if key not in self._open:
            said = [one for one in items or context.turn_input if field_of(one, "role") == "user"]
            turns = [_text(field_of(one, "content")) for one in said]
            self._open[key] = Invocation(self._guard, self._options, turns, agent.name)
            weakref.finalize(context.usage, self._open.pop, key, None)
        return self._open[key]


def briefed_instructions(
    original: Agent[Any], invocations: Invocations
) -> Callable[[RunContextWrapper[Any], Agent[Any]], Awaitable[Any]] | None:
    # Any instructions would take the place of those in a stored prompt.
    if original.instructions is None and original.prompt is not None:
        return None

    async def instructions(context: RunContextWrapper[Any], agent: Agent[Any]) -> str | None:
        own = original.instructions
        text = own(context, agent) if callable(own) else own
        text = await text if inspect.isawaitable(text) else text
        # One briefing serves the whole run, whose other tools are not known here.
        known = not (agent.handoffs or agent.mcp_servers)
        names = [getattr(one, "qualified_name", one.name) for one in agent.tools if known]
        briefing = await invocations.of(context, agent).briefing(suspend, names)
        return with_note(text or "", briefing) or text

    return instructions


class Hooks(AgentHooks[Any]):
    """Passes every event on to the hooks that the agent had."""

    def __init__(self, invocations: Invocations, own: AgentHooks[Any] | None) -> None:
        self._invocations, self._own = invocations, own or AgentHooks()

    async def on_llm_start(
        self, context: Any, agent: Any, system_prompt: str | None, input_items: Any
    ) -> None:
        self._invocations.of(context, agent, input_items).raise_if_halted()
        await self._own.on_llm_start(context, agent, system_prompt, input_items)

    async def on_llm_end(self, context: Any, agent: Any, response: ModelResponse) -> None:
        said = [
            _text(field_of(item, "content") or field_of(item, "summary"))
            for item in response.output
            if item.type in ("message", "reasoning")
        ]
        self._invocations.of(context, agent).model_said("\n".join(said))
        await self._own.on_llm_end(context, agent, response)

    async def on_handoff(self, context: Any, agent: Any, source: Any) -> None:
        # As a step, so that agents that pass a task back and forth are seen to loop.
        invocation, args = self._invocations.of(context, source), {"to": agent.name}
        with suppress(GuardrailError):
            step = await invocation.before(suspend, "handoff", args, can_hold=False)
            if step.refusal is None:
                step.close("", failed=False)
        await self._own.on_handoff(context, agent, source)

    async def on_end(self, context: Any, agent: Any, output: Any) -> None:
        self._invocations.of(context, agent).raise_if_halted()
        await self._own.on_end(context, agent, output)

    async def on_start(self, context: Any, agent: Any) -> None:
        await self._own.on_start(context, agent)

    async def on_tool_start(self, context: Any, agent: Any, tool: Any) -> None:
        await self._own.on_tool_start(context, agent, tool)

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: Any) -> None:
        await self._own.on_tool_end(context, agent, tool, result)


def _text(content: Any) -> str:
    if isinstance(content, str):
        return content
    return "\n".join(text for part in content or () if (text := field_of(part, "text")))


@dataclass
class _Call:
    call_id: str
    step: GuardedCall
    closed: bool = False


# The SDK gives each call a task of its own, so what its review sets is seen by it alone.
_current: ContextVar[_Call | None] = ContextVar("forewarn_openai_call", default=None)


def guarded_tool(original: FunctionTool, invocations: Invocations) -> FunctionTool:
    """Our guardrails come last, so a call that the user's own refuse is never a step."""

    async def review(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        context, args = data.context, parsed_arguments(data.context.tool_arguments)
        invocation = invocations.of(context, data.agent)
        try:
            step = await invocation.before(suspend, original.qualified_name, args)
        except GuardrailError as error:
            # The SDK would wrap it in a `UserError`. The next hook raises it as it is.
            return ToolGuardrailFunctionOutput.reject_content(str(error))
        if step.refusal is not None:
            return ToolGuardrailFunctionOutput.reject_content(step.refusal)
        _current.set(_Call(context.tool_call_id, step))
        calling.set(step)
        if data.agent.instructions is None:
            invocation.owe("briefing", await invocation.late_briefing(suspend) or None)
        return ToolGuardrailFunctionOutput.allow()

    def publish(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        late = original.timeout_seconds is not None and isinstance(data.output, str)
        late = late and data.output == _timeout_text(original)
        close_call(data.context, data.output, failed=late)
        call = _current.get()
        owed = call.step.invocation.owed if call else {}
        text = _as_plain_text(data, original) if owed else None
        if text is None:
            return ToolGuardrailFunctionOutput.allow()
        notes = [owed.pop(call_id) for call_id in list(owed)]
        # This is how a guardrail replaces a result. The run goes on.
        return ToolGuardrailFunctionOutput.reject_content(with_note(text, "\n".join(notes)))

    async def on_error(context: Any, error: Exception) -> Any:
        # Only here is the real error seen: the model may be given a generic text.
        cancelled = getattr(error, "cancelled_error", None)
        close_call(context, cancelled or error, failed=True)
        return await maybe_invoke_function_tool_failure_error_function(
            function_tool=original, context=context, error=cancelled or error
        )

    tool = copy.copy(original)
    tool.tool_input_guardrails = [
        *(original.tool_input_guardrails or ()),
        ToolInputGuardrail(review, "forewarn"),
    ]
    tool.tool_output_guardrails = [
        *(original.tool_output_guardrails or ()),
        ToolOutputGuardrail(publish, "forewarn"),
    ]
    set_function_tool_failure_error_function(tool, on_error)
    _watch_other_failures(tool)
    return tool


def _watch_other_failures(tool: FunctionTool) -> None:
    invoke, on_timeout = tool.on_invoke_tool, tool.timeout_error_function

    @functools.wraps(invoke)
    async def watched(context: Any, arguments: str) -> Any:
        try:
            return await invoke(context, arguments)
        except Exception as error:
            close_call(context, error, failed=True)
            raise

    def timed_out(context: Any, error: Exception) -> Any:
        close_call(context, error, failed=True)
        return on_timeout and on_timeout(context, error)

    # A tool that was built by hand never calls its failure function.
    if not hasattr(invoke, "__agents_bind_function_tool__"):
        tool.on_invoke_tool = watched
    if on_timeout is not None:
        tool.timeout_error_function = timed_out


def close_call(context: Any, result: object, *, failed: bool) -> None:
    call = _current.get()
    # A call that resumes after an approval further in was reviewed by an earlier run.
    if call and not call.closed and getattr(context, "tool_call_id", call.call_id) == call.call_id:
        call.closed = True
        if isinstance(result, Exception) or not isinstance(result, BaseException):
            call.step.invocation.owe(call.call_id, call.step.close(result, failed=failed))


def _timeout_text(tool: FunctionTool) -> str:
    seconds = tool.timeout_seconds or 0
    return default_tool_timeout_error_message(tool_name=tool.name, timeout_seconds=seconds)


def _as_plain_text(data: ToolOutputGuardrailData, tool: FunctionTool) -> str | None:
    """None for media, for output under a schema, and for what may become the run's answer."""
    behavior, call = data.agent.tool_use_behavior, data.context.tool_call
    if isinstance(behavior, dict):
        final = bool({tool.name, tool.qualified_name} & set(behavior["stop_at_tool_names"]))
    else:
        final = behavior != "run_llm_again"
    if final or call is None or tool.output_json_schema is not None:
        return None
    output = ItemHelpers.tool_call_output_item(call, data.output)["output"]
    return output if isinstance(output, str) else None
