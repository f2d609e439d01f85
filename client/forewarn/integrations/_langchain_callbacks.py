"""Watches any runnable through its callbacks."""

import threading
from dataclasses import dataclass, field
from typing import Any, Unpack
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    ToolCall,
    ToolMessage,
    convert_to_messages,
)
from langchain_core.outputs import LLMResult

from forewarn._errors import GuardrailAcknowledgementRequired, GuardrailTriggered
from forewarn._guard import Guard, SyncGuard
from forewarn._link.waiting import block, finish
from forewarn.integrations._invocation import (
    GuardedCall,
    Invocation,
    Options,
    checked,
    messages_of,
    report_of,
)
from forewarn.integrations._langchain_messages import close, messages_in, thoughts, user_turns
from forewarn.integrations._payloads import field_of


@dataclass
class _Root:
    """An outermost runnable. Its run starts with its first model or tool call."""

    turns: list[str]
    invocation: Invocation | None = None
    # The model's calls that have no answer yet, by id.
    asked: dict[str | None, ToolCall] = field(default_factory=dict)

    def hear(self, message: object) -> None:
        if isinstance(message, AIMessage):
            self.asked |= {call["id"]: call for call in message.tool_calls}


class ForewarnCallbackHandler(BaseCallbackHandler):
    """Reviews, publishes and stops. A callback cannot write to the model, so it adds no notes."""

    # Synchronous on purpose: LangChain does not let an async handler stop a sync tool.
    raise_error = True

    def __init__(self, guard: Guard | SyncGuard, **options: Unpack[Options]) -> None:
        self._guard, self._options = guard, checked(guard, options)
        self._lock = threading.Lock()
        self._roots: dict[UUID | None, _Root] = {}
        self._steps: dict[UUID, GuardedCall] = {}
        self.reset()

    def reset(self) -> None:
        """Forgets the latest run. Calls made outside any chain are one run until this is called."""
        self._loose = _Root([])
        self._latest: Invocation | None = None

    def report(self) -> dict[str, Any]:
        """`interrupted`, `events`, `signals`, `decisions`, `alerts` and `metrics`, as data."""
        return report_of(self._latest.run.report() if self._latest else None)

    @property
    def messages(self) -> list[dict[str, Any]]:
        """The report's events, signals, decisions and alerts in order, each with its `type`."""
        return messages_of(self.report())

    @property
    def should_interrupt(self) -> bool:
        """Whether the run reached a pause or a stop, enforced or not."""
        return bool(self.report()["interrupted"])

    def on_chain_start(
        self,
        serialized: dict[str, Any] | None,
        inputs: Any,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        **_: Any,
    ) -> None:
        self._roots[run_id] = self._roots.get(parent_run_id) or _Root(_turns(inputs))
        for latest in messages_in(inputs)[-1:]:
            self._roots[run_id].hear(latest)

    def on_chain_end(self, outputs: Any, *, run_id: UUID, **_: Any) -> None:
        try:
            self._report_unknown_tools(run_id, outputs)
        finally:
            self._roots.pop(run_id, None)

    def on_chain_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self._roots.pop(run_id, None)

    def on_chat_model_start(
        self,
        serialized: dict[str, Any],
        messages: list[list[BaseMessage]],
        *,
        parent_run_id: UUID | None = None,
        **_: Any,
    ) -> None:
        self._invocation(parent_run_id, user_turns(messages[0])).raise_if_halted()

    def on_llm_end(
        self, response: LLMResult, *, parent_run_id: UUID | None = None, **_: Any
    ) -> None:
        for first, *_others in filter(None, response.generations):
            message = getattr(first, "message", None)
            if parent_run_id in self._roots:
                self._roots[parent_run_id].hear(message)
            said = thoughts(message) if isinstance(message, AIMessage) else first.text
            if said:
                self._invocation(parent_run_id, []).run.reasoning(said)

    def on_tool_start(
        self,
        serialized: dict[str, Any],
        input_str: str,
        *,
        run_id: UUID,
        parent_run_id: UUID | None = None,
        inputs: dict[str, Any] | None = None,
        **_: Any,
    ) -> None:
        args = input_str if inputs is None else inputs
        # Only an error could hold the call, and that would end the agent's work.
        invocation = self._invocation(parent_run_id, [])
        step = finish(invocation.before(block, serialized["name"], args, can_hold=False))
        if step.refusal is not None:
            error = GuardrailAcknowledgementRequired if step.is_held else GuardrailTriggered
            raise error(step.review)
        self._steps[run_id] = step
        self._roots[run_id] = self._roots.get(parent_run_id, self._loose)

    def on_tool_end(self, output: Any, *, run_id: UUID, **_: Any) -> None:
        self._roots.pop(run_id, None)
        if step := self._steps.pop(run_id, None):
            close(step, output, None)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **_: Any) -> None:
        self.on_tool_end(error, run_id=run_id)

    def _report_unknown_tools(self, chain: UUID, outputs: object) -> None:
        """No tool starts for such a call. It shows only in the tool node's answer."""
        asked = self._roots.get(chain, self._loose).asked
        for reply in messages_in(outputs) if asked else ():
            call = asked.pop(reply.tool_call_id, None) if isinstance(reply, ToolMessage) else None
            if call and reply.text.startswith(f"Error: {call['name']} is not a valid tool"):
                review = self._invocation(chain, []).before(
                    block, call["name"], call["args"], can_hold=False
                )
                if (step := finish(review)).refusal is None:
                    close(step, reply, None)

    def _invocation(self, parent: UUID | None, turns: list[str]) -> Invocation:
        with self._lock:
            root = self._roots.get(parent, self._loose)
            if root.invocation is None:
                root.invocation = Invocation(self._guard, self._options, root.turns or turns)
                self._latest = root.invocation
            return root.invocation


def _turns(inputs: object) -> list[str]:
    given: Any = field_of(inputs, "messages") or field_of(inputs, "input") or inputs
    try:
        return user_turns(convert_to_messages(given if isinstance(given, list) else [given]))
    except (ValueError, TypeError, NotImplementedError):
        # A chain may take anything, and then the first prompt stands in for the goal.
        return []
