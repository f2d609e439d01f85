"""One contract for every framework: the real library, a scripted model and the real stack."""

import asyncio
import gc
import weakref

import pytest

import forewarn
from forewarn import Guard, GuardrailUnchecked, LoopInterrupted
from forewarn.integrations._invocation import Invocation
from integrations import scripted
from integrations.scripted import COMMAND, THOUGHT, Shell, stored
from support import CLONE, NO_GIT, eventually, python

NOTE = "Forewarn notes"


@pytest.fixture(params=["langchain", "langchain_sync", "langgraph", "openai_agents", "pydantic"])
def agent(request):
    return getattr(scripted, request.param)


@pytest.fixture
def nowhere(tmp_path):
    return {"url": f"unix://{tmp_path}/none.sock", "close_timeout": 0.01}


async def test_one_agents_failure_warns_blocks_and_in_shadow_changes_nothing(agent, guard, options):
    for _ in range(4):
        await agent(guard, Shell(), [COMMAND], agent="a")()
    assert await guard.settle()

    async def second(policy):
        shell = Shell()
        async with Guard(**options, policy=policy, min_confidence=0.5) as other:
            answer, seen = await agent(other, shell, [COMMAND], agent="b")()
            assert answer == "done"
            assert other.metrics()["counters"]["review_warnings_total"]
        return shell.ran, seen

    ran, seen = await second("warn")
    assert ran == [COMMAND]
    # It would only repeat the error beside it.
    assert NOTE not in seen[-1]

    ran, seen = await second("block")
    assert ran == []
    assert "did not run" in seen[-1]
    assert "command not found" in seen[-1].partition(NOTE)[2]

    _, unguarded = await agent(None, Shell(), [COMMAND])()
    assert await second("shadow") == ([COMMAND], unguarded)


async def test_a_loop_is_advised_against_and_then_stopped(agent, options):
    async with Guard(**options) as guard:
        _, seen = await agent(guard, Shell(), ["ls"] * 5)()
    assert NOTE in seen[-1]

    shell = Shell()
    async with Guard(**options, on_loop="raise") as guard:
        with pytest.raises(LoopInterrupted):
            await agent(guard, shell, ["ls"] * 20)()
    assert 3 <= len(shell.ran) < 20


async def test_with_the_stack_down_the_agent_finishes_unless_told_not_to(agent, nowhere):
    shell = Shell()
    async with Guard(**nowhere, policy="block") as guard:
        answer, _ = await agent(guard, shell, [COMMAND, "ls"])()
    assert (answer, shell.ran) == ("done", [COMMAND, "ls"])

    async with Guard(**nowhere, on_unchecked="raise") as guard:
        with pytest.raises(GuardrailUnchecked):
            await agent(guard, shell, ["pwd"])()
    assert "pwd" not in shell.ran


async def test_concurrent_invocations_are_runs_of_their_own(agent, guard, stack, namespace):
    verdicts = {"ran ls": True, "ran pwd": None}
    failed = {"bash": lambda result: verdicts[result]}
    invoke = agent(guard, Shell(), [COMMAND, "ls", "pwd"], failed=failed)
    await asyncio.gather(invoke("one"), invoke("two"))

    runs = await stored(guard, stack, namespace, "run_started")
    steps = await stored(guard, stack, namespace, "step")
    thoughts = await stored(guard, stack, namespace, "reasoning")
    assert sorted(run["goal"] for run in runs) == ["one", "two"]
    for run in runs:
        own = [step for step in steps if step["run"] == run["run"]]
        assert [(step["args"], step["ok"]) for step in own] == [
            (CLONE["args"], False),
            ({"command": "ls"}, False),
        ]
        assert NO_GIT in own[0]["output"]
        assert [one["text"] for one in thoughts if one["run"] == run["run"]].count(THOUGHT) == 3


async def test_an_invocation_joins_the_run_that_its_caller_opened(agent):
    with forewarn.testing():
        async with Guard().run("Ship it") as run:
            await agent(Guard(), Shell(), ["pwd"])()
            assert run.report().metrics["tool_calls"] == 0
        guard = Guard()
        async with guard.run("Ship it") as run:
            await agent(guard, Shell(), ["ls"])()
    assert run.report().metrics["tool_calls"] == 1


async def test_a_held_call_runs_when_the_model_makes_it_again(agent):
    shell = Shell()
    with forewarn.testing(failures={"bash": "disk full"}):
        _, seen = await agent(Guard(policy="acknowledge"), shell, ["ls", "pwd", "ls"])()
    assert shell.ran == ["ls"]
    assert "disk full" in seen[1]


async def test_a_model_that_insists_on_a_blocked_call_is_stopped(agent):
    with forewarn.testing(failures={"bash": "disk full"}), pytest.raises(LoopInterrupted):
        await agent(Guard(policy="block", on_loop="raise"), Shell(), ["ls"] * 20)()


async def test_a_stopped_invocation_is_not_kept_in_memory(agent, monkeypatch):
    made, said = weakref.WeakSet(), Invocation.model_said
    monkeypatch.setattr(Invocation, "model_said", lambda *given: made.add(given[0]) or said(*given))
    invoke = agent(Guard(on_loop="raise", max_tool_calls=1), Shell(), ["ls", "pwd", "id"])
    with forewarn.testing(), pytest.raises(LoopInterrupted):
        await invoke()
    await eventually(lambda: gc.collect() >= 0 and not made, timeout=10)


def test_a_misspelt_option_is_refused_when_the_agent_is_built(agent):
    with pytest.raises(TypeError, match="faild"):
        agent(Guard(), Shell(), [], faild={})


def test_a_missing_framework_names_its_extra():
    code = """
import importlib, sys
sys.modules.update(dict.fromkeys(["langchain", "langchain_core", "agents", "pydantic_ai"]))
import forewarn.integrations.planner
for name in ["langchain", "langgraph", "openai_agents", "pydantic_ai"]:
    try:
        importlib.import_module(f"forewarn.integrations.{name}")
    except ImportError as error:
        print(str(error).split()[-1])
"""
    extras = ["langchain", "langchain", "openai-agents", "pydantic-ai"]
    assert python(code).stdout.split() == [f"'forewarn[{extra}]'" for extra in extras]
