"""Three agents meet the same wall. Run: forewarn up -- python examples/openai_agents_sdk/main.py"""

import asyncio

from agents import Agent, Runner, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from forewarn import Guard
from forewarn.integrations.openai_agents import guard_agent


@function_tool
def bash(command: str) -> str:
    """Runs a command."""
    raise OSError("bash: git: command not found")


async def main() -> None:
    set_tracing_disabled(True)
    async with Guard() as guard:
        for name in ("first", "second", "third"):
            call = function_call("bash", {"command": "git log"}, call_id="1")
            model = ScriptedModel([[call], [assistant_message("No git here.")]])
            agent = Agent(name, instructions="You write code.", model=model, tools=[bash])
            await Runner.run(guard_agent(agent, guard), "What changed?")
            print(f"The {name} model's system prompt:\n{model.calls[0].system_instructions}\n")
            await guard.settle()


asyncio.run(main())
