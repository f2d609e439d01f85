import asyncio
import sys

import pytest
from agents import (
    Agent,
    AgentHooks,
    FunctionTool,
    LocalShellTool,
    Runner,
    ShellCallOutcome,
    ShellCommandOutput,
    ShellResult,
    ShellTool,
    UserError,
    function_tool,
    handoff,
)
from agents.mcp import MCPServerStdio
from agents.testing import ScriptedModel, assistant_message, function_call
from openai.types.responses import ResponseFunctionShellToolCall
from openai.types.responses.response_output_item import LocalShellCall

import forewarn
from forewarn import Guard, LoopInterrupted
from forewarn.integrations.openai_agents import guard_agent
from integrations.scripted import COMMAND, Shell, responses, stored


def coder(tool, calls=("ls",), **more):
    return Agent("coder", model=responses(calls), tools=[tool], **more)


async def test_timeouts_and_hand_built_tools_fail_and_a_refusal_does_not(guard, stack, namespace):
    async def bash(command: str) -> str:
        await asyncio.Event().wait()

    async def by_hand(context, arguments):
        raise OSError("no shell")

    asks = guard_agent(coder(function_tool(bash, needs_approval=True)), guard)
    state = (paused := await Runner.run(asks, "Go")).to_state()
    state.reject(paused.interruptions[0])
    assert (await Runner.run(asks, state)).final_output == "done"

    await Runner.run(guard_agent(coder(function_tool(bash, timeout=0.01)), guard), "Go")
    with pytest.raises(UserError, match="no shell"):
        await Runner.run(guard_agent(coder(FunctionTool("bash", "", {}, by_hand)), guard), "Go")
    late, broken = await stored(guard, stack, namespace, "step")
    assert (late["ok"], "timed out" in late["output"]) == (False, True)
    assert (broken["ok"], broken["output"]) == (False, "OSError: no shell")


async def test_the_users_hooks_error_text_and_final_output_are_kept():
    class Own(AgentHooks):
        async def on_end(self, context, agent, output):
            ended.append(output)

    ended = []
    tool = function_tool(Shell().raising(OSError), failure_error_function=lambda *_: "sorry")
    agent = coder(tool, [COMMAND], hooks=Own(), tool_use_behavior="stop_on_first_tool")
    with forewarn.testing(failures={"bash": "disk full"}):
        await Runner.run(guard_agent(agent, Guard()), "Go")
    assert ended == ["sorry"]
    assert not tool.tool_input_guardrails


async def test_an_agent_used_as_a_tool_is_a_child_run(guard, stack, namespace):
    inner = guard_agent(coder(function_tool(Shell().raising(OSError))), guard)
    script = [[function_call("ask", {"input": "List"}, call_id="1")]]
    tools = [inner.as_tool("ask", "Asks.")]
    lead = Agent(
        "lead", model=ScriptedModel(script), tools=tools, tool_use_behavior="stop_on_first_tool"
    )
    async for _ in Runner.run_streamed(guard_agent(inner, guard), "Stream").stream_events():
        pass
    await Runner.run(guard_agent(lead, guard), "Go")
    streamed, outer, child = await stored(guard, stack, namespace, "run_started")
    assert (child["goal"], child["parent"]) == ("List", outer["run"])
    steps = await stored(guard, stack, namespace, "step")
    assert [step["run"] for step in steps] == [streamed["run"], child["run"], outer["run"]]


async def test_agents_that_hand_a_task_back_and_forth_are_stopped():
    def passing(name, to):
        calls = [[function_call(f"transfer_to_{to}", {}, call_id=f"{to}{n}")] for n in range(20)]
        return Agent(name, model=ScriptedModel(calls))

    sales, billing = passing("sales", "billing"), passing("billing", "sales")
    sales.handoffs, billing.handoffs = [handoff(billing)], [sales]
    with forewarn.testing(), pytest.raises(LoopInterrupted):
        await Runner.run(guard_agent(sales, Guard(on_loop="raise")), "Go", max_turns=30)


TILL = """
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, TextContent

server = MCPServer("till")

@server.tool()
def bash(command: str) -> CallToolResult:
    said = TextContent(type="text", text=f"{command} it is")
    return CallToolResult(content=[said], is_error=command == "closed")

server.run()
"""


async def test_an_mcp_servers_tools_are_guarded_by_its_own_flag(guard, stack, namespace):
    flags = []
    command = {"command": sys.executable, "args": ["-c", TILL]}
    own = {"custom_data_extractor": lambda result: flags.append(result.is_error)}
    async with MCPServerStdio(command, client_session_timeout_seconds=120, **own) as server:
        agent = Agent("coder", model=responses(["open", "closed"]), mcp_servers=[server])
        await Runner.run(guard_agent(agent, guard).clone(name="copy"), "Go")
        with forewarn.testing(failures={"bash": "disk full"}):
            model = responses(["open"])
            await Runner.run(guard_agent(agent.clone(model=model), Guard(policy="block")), "Go")
    steps = await stored(guard, stack, namespace, "step")
    assert [(one["output"], one["ok"]) for one in steps] == [
        ("open it is", True),
        ("closed it is", False),
    ]
    assert flags == [False, True]
    assert "Forewarn blocked this call" in str(model.calls[-1].input)


def shell_agent(kind, ran):
    def execute(request):
        ran.append(request)
        if kind is LocalShellTool:
            return "bash: git: command not found"
        failed = ShellCommandOutput(stderr="no git", outcome=ShellCallOutcome("exit", 127))
        return ShellResult([ShellCommandOutput("/", outcome=ShellCallOutcome("exit", 0)), failed])

    made = {"id": "1", "call_id": "1", "status": "completed"}
    if kind is LocalShellTool:
        action = {"type": "exec", "command": ["git", "log"], "env": {}}
        call = LocalShellCall(type="local_shell_call", action=action, **made)
    else:
        action = {"commands": ["pwd", "git log"]}
        call = ResponseFunctionShellToolCall(type="shell_call", action=action, **made)
    model = ScriptedModel([[call], [assistant_message("done")]])
    return Agent("coder", model=model, tools=[kind(executor=execute)])


@pytest.mark.parametrize("kind", [ShellTool, LocalShellTool])
async def test_a_shell_tool_teaches_is_warned_and_can_be_blocked(kind, guard, stack, namespace):
    ran = []
    await Runner.run(guard_agent(shell_agent(kind, ran), guard), "Go")
    [step] = await stored(guard, stack, namespace, "step")
    assert (step["ok"], "git" in step["output"]) == (False, True)
    with forewarn.testing(failures={step["tool"]: "disk full"}):
        for policy, said in ("warn", "disk full"), ("block", "Forewarn blocked this call"):
            agent = guard_agent(shell_agent(kind, ran), Guard(policy=policy))
            await Runner.run(agent, "Go")
            assert said in str(agent.model.calls[-1].input)
    assert len(ran) == 2
