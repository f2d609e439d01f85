"""Guards the tool calls of a LangChain agent or a LangGraph `ToolNode`."""

import inspect
import threading
import weakref
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, Unpack

from langchain.agents.middleware import AgentMiddleware, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage
from langgraph.prebuilt.tool_node import ToolCallRequest
from langgraph.types import Command

from forewarn._guard import Guard, SyncGuard
from forewarn._link.waiting import Wait, block, finish, suspend
from forewarn.integrations._invocation import GuardedCall, Invocation, Options, checked, with_note
from forewarn.integrations._langchain_messages import (
    close,
    messages_in,
    noted,
    thoughts,
    user_turns,
)
from forewarn.integrations._payloads import field_of

_Result = ToolMessage | Command[Any]


@dataclass
class _Followed:
    invocation: Invocation
    # The ids of the messages that need not be published, or not again.
    heard: set[object]
    # The calls of the model's latest turn. Each has one runtime, however often it is retried.
    made: list[tuple[weakref.ref[Any], GuardedCall]] = field(default_factory=list)

    def hear(self, messages: list[BaseMessage]) -> None:
        for message in messages:
            if _identity(message) not in self.heard:
                self.heard.add(_identity(message))
                if isinstance(message, AIMessage):
                    self.made = []
                    self.invocation.model_said(thoughts(message))
                for turn in user_turns([message]):
                    self.invocation.run.user(turn)


class ForewarnMiddleware(AgentMiddleware[Any, Any, Any]):
    """List it last, next to the tools. It serves any number of invocations at once."""

    def __init__(self, guard: Guard | SyncGuard, **options: Unpack[Options]) -> None:
        self._guard, self._options = guard, checked(guard, options)
        self._lock = threading.Lock()
        # An invocation that resumes starts with a tool, and its model is briefed after that.
        self._sees_model = False
        self._followed: weakref.WeakKeyDictionary[object, dict[str, _Followed]]
        self._followed = weakref.WeakKeyDictionary()

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ModelResponse[Any]:
        followed = self._follow(request.runtime, request.state)
        self._sees_model = True
        response = handler(finish(_advised(block, request, followed.invocation)))
        followed.hear(response.result)
        return response

    async def awrap_model_call(
        self,
        request: ModelRequest[Any],
        handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]],
    ) -> ModelResponse[Any]:
        followed = self._follow(request.runtime, request.state)
        self._sees_model = True
        response = await handler(await _advised(suspend, request, followed.invocation))
        followed.hear(response.result)
        return response

    def wrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Result]
    ) -> _Result:
        step = finish(self._before(block, request))
        if step.refusal is not None:
            return _refusal(request, step.refusal)
        try:
            with step.running():
                result = handler(request)
        except Exception as error:
            close(step, error, request.tool_call["id"])
            raise
        return finish(_after(block, step, request, result, self._sees_model))

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Result]]
    ) -> _Result:
        step = await self._before(suspend, request)
        if step.refusal is not None:
            return _refusal(request, step.refusal)
        try:
            with step.running():
                result = await handler(request)
        except Exception as error:
            close(step, error, request.tool_call["id"])
            raise
        return await _after(suspend, step, request, result, self._sees_model)

    async def _before(self, wait: Wait, request: ToolCallRequest) -> GuardedCall:
        followed, call = self._follow(request.runtime, request.state), request.tool_call
        for runtime, step in followed.made:
            is_same = (step.tool, step.args) == (call["name"], call["args"])
            if runtime() is request.runtime and is_same:
                return replace(step, is_retry=True)
        step = await followed.invocation.before(wait, call["name"], dict(call["args"]))
        followed.made.append((weakref.ref(request.runtime), step))
        return step

    def _follow(self, runtime: Any, state: object) -> _Followed:
        messages, info = messages_in(state), runtime.execution_info
        with self._lock:
            graphs = self._followed.setdefault(_lifetime(runtime), {}) if info else {}
            graph = info.checkpoint_ns.rpartition("|")[0] if info else ""
            if graph not in graphs:
                invocation = Invocation(self._guard, self._options, user_turns(messages))
                # A `ToolNode` first hears of a run from the message that calls a tool.
                asking = bool(messages) and isinstance(messages[-1], AIMessage)
                past = messages[:-1] if asking else messages
                graphs[graph] = _Followed(invocation, set(map(_identity, past)))
            graphs[graph].hear(messages)
            return graphs[graph]


def _lifetime(runtime: Any) -> object:
    """An object that lives as long as one invocation.

    LangGraph gives an invocation no id, but makes a stream writer for each. Keeping an id in the
    state would add a node to the user's graph, and would not work for a bare `ToolNode`.
    """
    writer = runtime.stream_writer
    # A node with a timeout gets a wrapper of its own around the writer.
    while inspect.isfunction(writer) and "stream_writer" in writer.__code__.co_freevars:
        writer = inspect.getclosurevars(writer).nonlocals["stream_writer"]
    return writer


def _identity(message: BaseMessage) -> object:
    return message.id or (message.type, str(message.text), str(getattr(message, "tool_calls", "")))


def _refusal(request: ToolCallRequest, text: str) -> ToolMessage:
    call = request.tool_call
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")


async def _after(
    wait: Wait, step: GuardedCall, request: ToolCallRequest, result: _Result, sees_model: bool
) -> _Result:
    call_id = request.tool_call["id"]
    close(step, result, call_id)
    # What such a tool returns goes to the user, not to the model.
    if not isinstance(result, ToolMessage) or (request.tool and request.tool.return_direct):
        return result
    # A bare `ToolNode` never sees the model's request. The conversation may have it already.
    briefing = "" if sees_model else await step.invocation.late_briefing(wait)
    if briefing and any(briefing in one.text for one in messages_in(request.state)):
        briefing = ""
    note = with_note(step.invocation.owed.pop(call_id or "", ""), briefing)
    return noted(result, note) if note else result


async def _advised(
    wait: Wait, request: ModelRequest[Any], invocation: Invocation
) -> ModelRequest[Any]:
    invocation.raise_if_halted()
    # A tool that is given as a schema may have no name here, and then all tools count.
    names = [field_of(tool, "name") for tool in request.tools]
    if briefing := await invocation.briefing(wait, names if all(names) else ()):
        system = noted(request.system_message or SystemMessage(""), briefing)
        request = request.override(system_message=system)
    # These are for results that were written further out: from a command, or a caught exception.
    if not (owed := invocation.owed):
        return request
    return request.override(
        messages=[
            noted(one, owed[one.tool_call_id])
            if isinstance(one, ToolMessage) and one.tool_call_id in owed
            else one
            for one in request.messages
        ]
    )
