import uuid
from typing import Any, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import Command, interrupt

import forewarn
from forewarn import GuardrailTriggered, InvalidInput, LoopInterrupted, SyncGuard
from forewarn.integrations.langchain import ForewarnCallbackHandler, ForewarnMiddleware
from forewarn.integrations.langgraph import astream_run, make_langgraph_review_node, stream_run
from forewarn.integrations.planner import review_payload
from integrations.scripted import COMMAND, ChatScript, Shell, asking, chat_tool, stored

THREAD = {"configurable": {"thread_id": "1"}}
GO = asking("Build the app")


@pytest.fixture
def offline():
    with forewarn.testing():
        yield


def plain_agent(calls, shell=None):
    return create_agent(ChatScript(calls=calls), [chat_tool(shell or Shell())])


async def test_refusals_and_interruptions_teach_nothing(guard, stack, namespace):
    @tool("bash")
    def asks(command: str) -> str:
        """Asks first."""
        return interrupt("Sure?")

    ours, model = ForewarnMiddleware(guard), ChatScript(calls=["ls"])
    agent = create_agent(model, [asks], middleware=[ours], checkpointer=InMemorySaver())
    assert "__interrupt__" in agent.invoke(GO, THREAD)

    person = HumanInTheLoopMiddleware({"bash": True}, interrupt_mode="per_call")
    agent = create_agent(model, [asks], middleware=[ours, person], checkpointer=InMemorySaver())
    agent.invoke(GO, THREAD)
    assert "rejected" in str(agent.invoke(Command(resume={"type": "reject"}), THREAD))
    assert await stored(guard, stack, namespace, "step") == []


async def test_an_agent_used_as_a_tool_is_a_child_run(guard, stack, namespace):
    ours = ForewarnMiddleware(guard)
    inner = create_agent(ChatScript(calls=["ls"]), [chat_tool(Shell())], middleware=[ours])

    @tool("bash")
    def delegate(command: str) -> str:
        """Passes the work on."""
        return inner.invoke(asking(command))["messages"][-1].content

    history = {"messages": [("user", "Build the app"), ("user", "Use make")]}
    create_agent(ChatScript(calls=["List"]), [delegate], middleware=[ours]).invoke(history)
    outer, child = await stored(guard, stack, namespace, "run_started")
    assert (outer["goal"], child["goal"], child["parent"]) == (
        "Build the app",
        "List",
        outer["run"],
    )
    assert [one["text"] for one in await stored(guard, stack, namespace, "user")] == ["Use make"]


def test_the_note_survives_an_exception_that_other_middleware_catches():
    model, raising = (
        ChatScript(calls=[COMMAND]),
        StructuredTool.from_function(Shell().raising(OSError)),
    )
    middleware = [ToolRetryMiddleware(max_retries=0), ForewarnMiddleware(SyncGuard())]
    with forewarn.testing(failures={"bash": "disk full"}):
        create_agent(model, [raising], middleware=middleware).invoke(GO)
    assert "disk full" in model.seen[-1]


def replying(reply):
    @tool("bash")
    def bash(command: str) -> Any:
        """Runs a command."""
        return reply()

    return bash


@pytest.mark.parametrize(("failed", "ok"), [({}, False), ({"bash": lambda _: False}, True)])
async def test_a_returned_error_is_a_failure_unless_the_user_says_otherwise(
    guard, stack, namespace, failed, ok
):
    tools, ours = (
        [replying(lambda: {"error": "no seats"})],
        ForewarnMiddleware(guard, failed=failed),
    )
    create_agent(ChatScript(calls=["book"]), tools, middleware=[ours]).invoke(GO)
    assert [step["ok"] for step in await stored(guard, stack, namespace, "step")] == [ok]


async def test_content_blocks_with_random_ids_are_stored_as_text_and_seen_to_repeat(
    guard, stack, namespace
):
    def blocks():
        return [{"type": "text", "text": "Error: no seats", "id": f"lc_{uuid.uuid4()}"}]

    model, ours = ChatScript(calls=["book"] * 5), ForewarnMiddleware(guard)
    create_agent(model, [replying(blocks)], middleware=[ours]).invoke(GO)
    steps = await stored(guard, stack, namespace, "step")
    assert {(step["ok"], step["output"]) for step in steps} == {(False, "Error: no seats")}
    assert "Retrying will not help" in model.seen[-1]


@pytest.mark.parametrize(("failures", "published"), [(9, [False]), (6, [False, True])])
async def test_a_middlewares_retries_are_not_the_agents_loop(
    options, stack, namespace, failures, published
):
    attempts = []

    def flaky():
        attempts.append(1)
        if len(attempts) <= failures:
            raise OSError("no seats")
        return "booked"

    retry = ToolRetryMiddleware(max_retries=7, initial_delay=0, jitter=False)
    async with forewarn.Guard(**options, on_loop="raise") as guard:
        model, ours = ChatScript(calls=["book"]), ForewarnMiddleware(guard)
        await create_agent(model, [replying(flaky)], middleware=[retry, ours]).ainvoke(GO)
        steps = await stored(guard, stack, namespace, "step")
    assert len(attempts) == min(8, failures + 1)
    assert [step["ok"] for step in steps] == published


async def test_the_callback_handler_publishes_each_invocation(guard, stack, namespace):
    config = {"callbacks": [ForewarnCallbackHandler(guard)]}
    await plain_agent([COMMAND, "ls"]).abatch([asking("one"), asking("two")], config)
    steps = await stored(guard, stack, namespace, "step")
    runs = await stored(guard, stack, namespace, "run_started")
    assert {
        run["goal"]: [step["ok"] for step in steps if step["run"] == run["run"]] for run in runs
    } == {"one": [False, True], "two": [False, True]}


def test_the_callback_handler_blocks():
    shell, handler = Shell(), ForewarnCallbackHandler(SyncGuard(policy="block"))
    with forewarn.testing(failures={"bash": "disk full"}), pytest.raises(GuardrailTriggered):
        plain_agent(["ls"], shell).invoke(GO, {"callbacks": [handler]})
    assert shell.ran == []


def test_the_callback_handler_stops_a_loop_reports_it_and_resets(offline, tmp_path):
    (tmp_path / "forewarn.toml").write_text("max_tool_calls = 2")
    guard = forewarn.SyncGuard(config=tmp_path / "forewarn.toml", on_loop="raise")
    shell, handler = Shell(), ForewarnCallbackHandler(guard)
    with pytest.raises(LoopInterrupted) as caught:
        plain_agent(["ls", "pwd", "id", "df"], shell).invoke(GO, {"callbacks": [handler]})
    assert (shell.ran, caught.value.decision.action) == (["ls", "pwd"], "stop")
    assert handler.should_interrupt
    assert handler.report()["decisions"][-1]["stop_reason"]
    assert {one["type"] for one in handler.messages} == {"event", "signal", "decision", "alert"}
    handler.reset()
    assert (handler.should_interrupt, handler.messages) == (False, [])


async def test_a_stream_tells_of_a_loop_in_the_same_words_sync_or_async(offline):
    arguments = SyncGuard(on_loop="raise"), plain_agent(["ls"] * 20), GO
    messages = list(stream_run(*arguments))
    types = [one["type"] for one in messages]
    assert set(types[:-2]) == {"event", "signal", "decision", "alert"}
    assert (types[-2:], messages[-1]["interrupted"]) == (["metrics", "done"], True)
    assert [one["type"] async for one in astream_run(*arguments)] == types


def test_a_stream_reports_an_error_and_still_ends(offline):
    *_, error, _, done = stream_run(SyncGuard(), plain_agent(["ls"] * 9), GO, recursion_limit=3)
    assert "GraphRecursionError" in error["message"]
    assert not done["interrupted"]


class Plan(TypedDict, total=False):
    candidate_action: Any
    guard_review: Any
    guard_prompt: str
    count: int


@pytest.mark.parametrize(("policy", "count"), [("warn", 1), ("shadow", 0)])
async def test_the_review_node_writes_what_a_planner_routes_on(guard, policy, count):
    guard.record("drop the staging table", "the reports broke")
    assert await guard.settle()
    node = make_langgraph_review_node(guard, policy=policy, keys={"guard_warnings_count": "count"})
    graph = StateGraph(Plan).add_node("review", node).add_edge(START, "review")
    compiled, plan = graph.compile(InMemorySaver()), {"candidate_action": "drop the staging table"}
    for state in (compiled.invoke(plan, THREAD), await compiled.ainvoke(plan, THREAD)):
        assert (state["count"], "reports broke" in state["guard_prompt"]) == (count, bool(count))
        assert state["guard_review"].warnings


async def test_a_payload_may_hold_prose_or_a_call():
    with forewarn.testing(failures={"drop it": "reports broke", "sql": "no such table"}):
        prose = review_payload(SyncGuard(), {"action": "drop it", "attempt": 2})
        call = await review_payload(forewarn.Guard(), {"action": {"name": "sql", "args": {}}})
        with pytest.raises(InvalidInput, match='"action" must hold'):
            review_payload(SyncGuard(), {"step": "drop it"})
    assert prose["top_warning"].feedback == "reports broke"
    assert call["top_warning"].feedback == "no such table"


async def test_a_streamed_run_sees_calls_to_an_unknown_tool(guard, stack, namespace):
    other = StructuredTool.from_function(lambda: "", name="other", description="Not bash.")
    graph = create_agent(ChatScript(calls=["ls"] * 12), [other])
    *_, done = stream_run(guard, graph, asking("Go"))
    steps = await stored(guard, stack, namespace, "step")
    assert [(one["tool"], one["ok"]) for one in steps] == [("bash", False)] * 12
    assert done["state"]["messages"][-1].content == "done"
