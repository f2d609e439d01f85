"""OpenAI Agents SDK: a guarded copy of an agent."""

import weakref
from dataclasses import replace
from typing import Any, TypeVar, Unpack

from forewarn._guard import Guard, SyncGuard
from forewarn.integrations._invocation import Options, checked, needs

with needs("openai-agents"):
    from agents import Agent, Handoff, RunContextWrapper

    from forewarn.integrations import _openai_tools
    from forewarn.integrations._openai_agents import Hooks, Invocations, briefed_instructions

__all__ = ["guard_agent"]

C = TypeVar("C")


def guard_agent(
    agent: Agent[C], guard: Guard | SyncGuard, /, **options: Unpack[Options]
) -> Agent[C]:
    """A copy whose tools are guarded, as are those of the agents that it hands off to."""
    invocations = Invocations(guard, checked(guard, options))
    # By id, with the original kept alive: hand-offs may go in circles.
    copies: dict[int, tuple[Agent[Any], Agent[Any]]] = {}

    def guarded(original: Agent[Any]) -> Agent[Any]:
        if isinstance(original.hooks, Hooks):
            return original
        if id(original) not in copies:
            tools = [_openai_tools.guarded(one, original, invocations) for one in original.tools]
            clone = original.clone(
                instructions=briefed_instructions(original, invocations),
                tools=tools,
                hooks=Hooks(invocations, original.hooks),
            )
            _openai_tools.guard_mcp_tools(clone, invocations)
            copies[id(original)] = original, clone
            clone.handoffs = [
                guarded(one) if isinstance(one, Agent) else guarded_handoff(one)
                for one in original.handoffs
            ]
        return copies[id(original)][1]

    def guarded_handoff(handoff: Handoff[Any, Any]) -> Handoff[Any, Any]:
        async def invoke(context: RunContextWrapper[Any], arguments: str) -> Agent[Any]:
            return guarded(await handoff.on_invoke_handoff(context, arguments))

        made = replace(handoff, on_invoke_handoff=invoke)
        # A paused run is restored by looking its agent up through this reference.
        if target := handoff._agent_ref and handoff._agent_ref():
            made._agent_ref = weakref.ref(guarded(target)) if isinstance(target, Agent) else None
        return made

    return guarded(agent)
