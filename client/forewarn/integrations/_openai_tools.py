"""Guards the OpenAI Agents SDK's tools that are not plain functions: MCP servers' and shells."""

import copy
import inspect
from dataclasses import replace
from typing import Any

from agents import (
    Agent,
    FunctionTool,
    LocalShellTool,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    Tool,
)

from forewarn._errors import GuardrailError
from forewarn._link.waiting import suspend
from forewarn.integrations._invocation import with_note
from forewarn.integrations._openai_agents import Invocations, close_call, guarded_tool


def guarded(tool: Tool, agent: Agent[Any], invocations: Invocations) -> Tool:
    """A tool that OpenAI's servers run is given back as it is."""
    if isinstance(tool, FunctionTool):
        return guarded_tool(tool, invocations)
    if isinstance(tool, ShellTool | LocalShellTool) and tool.executor is not None:
        return _guarded_shell(tool, agent, invocations)
    return tool


def guard_mcp_tools(agent: Agent[Any], invocations: Invocations) -> None:
    """They are listed anew for each turn. By a subclass, so that clones stay guarded too."""
    kind = type(agent)

    async def get_mcp_tools(self: Agent[Any], run_context: Any) -> list[Tool]:
        for server in self.mcp_servers:
            if not isinstance(own := getattr(server, "custom_data_extractor", None), _Flagged):
                server.custom_data_extractor = _Flagged(own)
        listed = await kind.get_mcp_tools(self, run_context)
        return [guarded(tool, self, invocations) for tool in listed]

    agent.__class__ = type(kind.__name__, (kind,), {"get_mcp_tools": get_mcp_tools})


class _Flagged:
    """The SDK shows a result's `isError` to this hook alone. Outside a guarded call it is idle."""

    def __init__(self, own: Any) -> None:
        self._own = own

    def __call__(self, result: Any) -> Any:
        if result.is_error:
            close_call(result.run_context, result.tool_output, failed=True)
        return self._own and self._own(result)


def _guarded_shell(
    original: ShellTool | LocalShellTool, agent: Agent[Any], invocations: Invocations
) -> Tool:
    executor: Any = original.executor

    def refused(text: str) -> str | ShellResult:
        if isinstance(original, LocalShellTool):
            return text
        # Plain text would be shown to the model as a command that worked.
        return ShellResult([ShellCommandOutput(stderr=text, outcome=ShellCallOutcome("exit", 1))])

    async def execute(request: Any) -> Any:
        action = request.data.action
        command = "\n".join(action.commands) if isinstance(original, ShellTool) else action.command
        invocation = invocations.of(request.ctx_wrapper, agent)
        try:
            step = await invocation.before(suspend, original.name, {"command": command})
        except GuardrailError as error:
            # The SDK would turn it into text. The next hook raises it as it is.
            return refused(str(error))
        if step.refusal is not None:
            return refused(step.refusal)
        try:
            with step.running():
                result = executor(request)
                result = await result if inspect.isawaitable(result) else result
        except Exception as error:
            invocation.owe(request.data.call_id, step.close(error, failed=True))
            raise
        note = step.close(_outcome(result), failed=False) or ""
        owed = [invocation.owed.pop(call_id) for call_id in list(invocation.owed)]
        return _noted(result, "\n".join(filter(None, [*owed, note])))

    tool = copy.copy(original)
    tool.executor = execute
    return tool


def _outcome(result: object) -> object:
    """Of several commands, one that failed makes the call a failure, and tells why."""
    if not isinstance(result, ShellResult):
        return result
    failed = [one for one in result.output if one.exit_code or one.status == "timeout"]
    printed = [text for one in failed or result.output for text in (one.stdout, one.stderr) if text]
    if failed and failed[0].status == "timeout":
        return TimeoutError("\n".join(["the command timed out", *printed]))
    codes = [one.exit_code for one in failed or result.output]
    return {"output": "\n".join(printed), "exit_code": codes[0] if codes else None}


def _noted(result: Any, note: str) -> Any:
    if not note:
        return result
    if not isinstance(result, ShellResult):
        return with_note(str(result), note)
    *earlier, last = result.output or [ShellCommandOutput()]
    return replace(result, output=[*earlier, replace(last, stderr=with_note(last.stderr, note))])
