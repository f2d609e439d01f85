"""Three agents meet the same wall. Run: forewarn up -- python examples/langchain_agent/main.py"""

from typing import Any, Self

from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from langchain_core.outputs import ChatResult
from langchain_core.tools import ToolException, tool
from langsmith import tracing_context

from forewarn import SyncGuard
from forewarn.integrations.langchain import ForewarnMiddleware


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, *_: Any, **__: Any) -> Self:
        return self

    def _generate(self, messages: list[BaseMessage], *args: Any, **kwargs: Any) -> ChatResult:
        if isinstance(messages[-1], HumanMessage):
            print(f"{messages[0].text}\n")
        return super()._generate(messages, *args, **kwargs)


@tool
def bash(command: str) -> str:
    """Runs a command."""
    raise ToolException("bash: git: command not found")


bash.handle_tool_error = True

with SyncGuard() as guard, tracing_context(enabled=False):
    for name in ("first", "second", "third"):
        call = {"name": "bash", "args": {"command": "git log"}, "id": "1"}
        model = ScriptedModel(messages=iter([AIMessage("", tool_calls=[call]), "No git here."]))
        middleware = [ForewarnMiddleware(guard, agent=name)]
        agent = create_agent(model, [bash], system_prompt="You write code.", middleware=middleware)
        print(f"The {name} model's system prompt:")
        agent.invoke({"messages": [{"role": "user", "content": "What changed?"}]})
        guard.settle()
