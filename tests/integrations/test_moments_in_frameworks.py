"""What each framework's model is told before its run, after a failure and before a costly call."""

import subprocess

import pytest

from forewarn import Guard, Review, guard_step
from forewarn.integrations.planner import review_payload
from forewarn_shared.repository import repository_of
from integrations import scripted
from integrations.scripted import Shell, stored
from support import NO_GIT, teach_remedy

INSTALL = "apt-get install -y git"
WIPE = "rm -rf /srv/uploads"


@pytest.fixture(params=["langchain", "langchain_sync", "langgraph", "openai_agents", "pydantic"])
def agent(request):
    return getattr(scripted, request.param)


async def teach_all(guard):
    guard.record(tool="bash", args={"command": WIPE}, feedback="all was lost", severity="critical")
    await teach_remedy(guard)


async def test_the_model_is_briefed_held_and_given_the_remedy(agent, guard):
    await teach_all(guard)
    shell = Shell()
    _, seen = await agent(guard, shell, ["ls", WIPE, WIPE, "git blame setup.cfg"])()
    # A bare `ToolNode` can only write to a result.
    first = 1 if agent is scripted.langgraph else 0
    assert INSTALL in seen[first]
    assert {one.count("Forewarn briefing") for one in seen[first:]} == {1}
    assert "all was lost" in seen[2].partition("Forewarn held")[2]
    assert shell.ran == ["ls", WIPE, "git blame setup.cfg"]
    assert INSTALL in seen[-1].partition("Forewarn hint")[2]


async def test_commands_are_labelled_with_a_repository_other_than_the_agents_own(
    agent, guard, stack, namespace, tmp_path, monkeypatch
):
    await agent(guard, Shell(), ["ls"])()
    subprocess.run(["git", "init", "-q", tmp_path], check=True)
    monkeypatch.chdir(tmp_path)
    await agent(guard, Shell(), ["ls"])()
    await agent(guard, Shell(), ["ls"], context={})()
    steps = await stored(guard, stack, namespace, "step")
    assert [one.get("context") for one in steps] == [None, {"repo": repository_of(tmp_path)}, None]


async def test_a_tool_that_works_anywhere_has_no_repository(guard, stack, namespace):
    run = guard.run()
    run._steps.workplace = {"repo": "shop"}
    run.record_step(tool="refund", args={"order": 7}, ok=True)
    run.record_step(tool="read_file", args={"path": "setup.cfg"}, ok=True)
    steps = await stored(guard, stack, namespace, "step")
    assert [one.get("context") for one in steps] == [None, {"repo": "shop"}]


async def test_a_planner_is_given_the_briefing_and_the_hold(guard):
    await teach_all(guard)
    payload = {"action": {"tool": "bash", "args": {"command": WIPE}}}
    async with guard.run("Free some space"):
        first, again = [await review_payload(guard, payload) for _ in range(2)]
    assert (first["hold"], again["hold"]) == (True, False)
    assert INSTALL in first["briefing"] == again["briefing"]
    # Outside a run, nothing could let it through the second time.
    assert not (await review_payload(guard, payload))["hold"]


async def test_a_decorated_tool_is_held_only_if_it_can_say_so(guard):
    await teach_all(guard)

    async def bash(command):
        if command.startswith("git"):
            raise OSError(NO_GIT)
        return "ran"

    plain = guard_step(guard, tool="bash")(bash)
    holding = guard_step(guard, tool="bash", on_hold=Review.as_held)(bash)
    async with guard.run():
        assert await plain(WIPE) == "ran"
        assert "all was lost" in await holding(WIPE)
        assert await holding(WIPE) == "ran"
        with pytest.raises(OSError, match="not found") as raised:
            await plain("git blame setup.cfg")
    assert INSTALL in raised.value.__notes__[0]


async def test_with_no_server_the_briefing_is_empty_and_says_why(tmp_path):
    for cache in True, False:
        guard = Guard(f"unix://{tmp_path}/none.sock", cache=cache, close_timeout=0.01)
        briefing = await guard.run("Build it").briefing()
        assert (briefing.as_prompt(), briefing.status) == ("", "unchecked")
        await guard.close()
