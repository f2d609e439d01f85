"""Three agents meet the same wall. Run: forewarn up -- python examples/pydantic_ai_agent/main.py"""

import asyncio

from pydantic_ai import Agent, ModelRetry
from pydantic_ai.messages import ModelMessage, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import AgentInfo, FunctionModel

from forewarn import Guard
from forewarn.integrations.pydantic_ai import ForewarnCapability


def bash(command: str) -> str:
    """Runs a command."""
    raise ModelRetry("bash: git: command not found")


def script(messages: list[ModelMessage], info: AgentInfo) -> ModelResponse:
    """Calls the tool, then repeats its instructions."""
    if len(messages) > 1:
        return ModelResponse([TextPart(info.instructions or "(none)")])
    return ModelResponse([ToolCallPart("bash", {"command": "git log"})])


async def main() -> None:
    async with Guard() as guard:
        for name in ("first", "second", "third"):
            capabilities = [ForewarnCapability(guard)]
            agent = Agent(FunctionModel(script), name=name, tools=[bash], capabilities=capabilities)
            result = await agent.run("What changed?")
            print(f"The {name} model's instructions:\n{result.output}\n")
            await guard.settle()


asyncio.run(main())
