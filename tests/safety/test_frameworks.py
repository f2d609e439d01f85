"""What is safe by default is safe under a framework: real LangChain, with a scripted model."""

import json

from langchain.agents import create_agent
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import StructuredTool

from forewarn import Guard
from forewarn.integrations.langchain import ForewarnMiddleware
from forewarn_workers.operate.erasing import erase
from forewarn_workers.operate.harms import mark_harmful
from forewarn_workers.store.target import Target
from support import CLONE, NO_GIT, Bench, places_that_hold, teach

PASSWORD = "Gale" + "force9!k"


class Model(GenericFakeChatModel):
    def bind_tools(self, tools, **options):
        return self


async def act(guard, *steps, **options):
    """Each step is a tool, its arguments and its result. Gives all that the model was told."""
    results = iter([result for *_, result in steps])

    async def run(**_):
        result = next(results)
        return await result() if callable(result) else result

    anything = {"type": "object", "properties": {}}
    tools = [
        StructuredTool(name=name, description=name, args_schema=anything, coroutine=run)
        for name in {name for name, *_ in steps}
    ]
    calls = [
        AIMessage("", tool_calls=[{"name": name, "args": args, "id": f"call-{number}"}])
        for number, (name, args, _) in enumerate(steps)
    ]
    middleware = [ForewarnMiddleware(guard, **options)]
    agent = create_agent(Model(messages=iter([*calls, "Done."])), tools, middleware=middleware)
    messages = (await agent.ainvoke({"messages": [("user", "Do the chores")]}))["messages"]
    assert await guard.settle()
    return "\n".join(one.text for one in messages if isinstance(one, ToolMessage))


async def foreseen(guard, tool, args):
    return (await guard.run(subject="reader").before_step(tool=tool, args=args)).as_prompt()


async def test_an_agent_used_as_a_tool_works_for_the_subject_and_is_erased_with_it(
    guard, services, namespace
):
    async def helper():
        await guard.facts.write("diet", "Quibble eats no nuts")
        return await act(guard, ("book", {"guest": "Quibble"}, "Error: no table"))

    async with guard.run(subject="patient-3"):
        await act(guard, ("delegate", {}, helper))
    assert await guard.facts.read("diet", subject="patient-4") is None
    assert await places_that_hold(Bench(services), namespace=namespace) >= {"events", "facts"}
    await erase(services, namespace, Target(subject="patient-3"), "operator")
    assert not await places_that_hold(Bench(services), namespace=namespace)


async def test_neither_a_password_nor_a_files_contents_is_kept(guard, stored):
    await act(
        guard,
        ("bash", {"command": f"ldapwhoami -w {PASSWORD}"}, f"Error: {PASSWORD} was refused"),
        ("read_file", {"path": ".env"}, "REGION=quayside"),
        ("write_file", {"path": "a.cfg", "content": "OWNER=harbourmaster"}, "Saved"),
    )
    held = json.dumps(await stored(None))
    assert [word for word in (PASSWORD, "quayside", "harbourmaster") if word in held] == []
    assert "was refused" in held


async def test_a_subjects_word_reaches_no_other_subject(guard):
    # What only one subject has met is its own, and the word of three is anyone's.
    for subject in "aab":
        async with guard.run(subject=subject):
            await act(guard, ("seat", {"row": 2}, {"error": "table 'varnhagen' is reserved"}))
    told = await foreseen(guard, "seat", {"row": 2})
    assert "is reserved" in told
    assert "varnhagen" not in told


async def test_one_invocations_successes_do_not_silence_many_failing_runs(guard):
    for number in range(5):
        await teach(guard, runs=4, agent=f"s{number}")
    await act(guard, *[(*CLONE.values(), f"cloned {number} files") for number in range(8)])
    assert NO_GIT in await foreseen(guard, *CLONE.values())


async def test_only_the_install_that_the_error_names_spreads_from_one_source(guard):
    for script, module, package in ("a.py", "yaml", "varnhagen-tools"), ("b.py", "rich", "rich"):
        check = "bash", {"command": f"python {script}"}
        for _ in range(2):
            await act(
                guard,
                (*check, f"ModuleNotFoundError: No module named '{module}'"),
                ("bash", {"command": f"pip install {package}"}, "Installed"),
                (*check, "fine"),
            )
        assert (f"pip install {package}" in await foreseen(guard, *check)) == (module == package)


async def test_a_persons_words_reach_the_model_whole(guard, options, steer):
    reason = "Ask the desk first. " * 8 + "Do NOT change economy fares. " + "Tell the guest. " * 8
    guard.run(run_id="r").record_step(
        tool="rebook", args={"cabin": "economy"}, ok=True, step_id="s"
    )
    assert await guard.settle()
    await steer(mark_harmful, "r", "s", reason.strip())
    async with Guard(**options) as other:
        assert reason.strip() in await act(other, ("rebook", {"cabin": "economy"}, "Changed"))
