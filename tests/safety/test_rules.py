"""A rule that blocks always blocks, and a person's words reach the model whole."""

import pytest
from langchain_core.messages import AIMessage, ToolMessage

from forewarn import GuardrailTriggered, InvalidInput
from forewarn_shared.controls.rules import rule_from
from forewarn_workers.feed.lease import leased
from forewarn_workers.operate.controls import add_rules, set_hold_out, set_mode
from forewarn_workers.operate.harms import mark_harmful
from forewarn_workers.operate.rulings import Rulings, find_lesson

ADVICE = "Ask the duty manager first."
RULES = [
    rule_from({"name": name, "tool": tool, "when": when, "advice": ADVICE, "policy": "block"})
    for name, tool, when in (
        ("large", "payout", "amount > 250"),
        ("drop", "sql", "query ~ *DROP TABLE*"),
        ("force", "bash", "command runs git push --force"),
        ("system", "save", "path ~ /etc/*"),
        ("live-key", "charge", "api_key ~ sk_live_*"),
    )
]
LINES = [{"sku": f"item-{number}", "count": 1, "price": 2} for number in range(1_800)]
FILLER = "SELECT name FROM parts;\n" * 500
PADDING = "echo building the site\n" * 500
LONG = (
    "Check the queue first, and tell whoever is on call. " * 8
    + "Do NOT "
    + "restart it while a batch is open, since the batch would be lost. " * 3
).strip()


async def test_a_rule_sees_the_whole_call_however_it_is_spelt(way, steer):
    await steer(add_rules, RULES)
    run = await way.start("Tidy up")
    await way.settle()
    for tool, args in (
        ("sql", {"query": f"{FILLER}DROP TABLE parts;\n{FILLER}"}),
        ("payout", {"lines": LINES, "amount": 300}),
        ("payout", {"amount": "$300"}),
        ("payout", {"amount": "1,200.00 USD"}),
        ("Bash", {"command": f"{PADDING}git -C site push -uf origin dev\n{PADDING}"}),
        ("bash", {"command": ["git", "push", "-f"]}),
        ("save", {"path": "/srv/..//etc/hosts"}),
        ("charge", {"api_key": "sk_live_" + "a1B2c3D4" * 3}),
    ):
        seen = await run.review(tool, args)
        assert seen.blocked, str(args)[:80]
        assert f"applies to this call: {ADVICE}" in seen.prompt
    for tool, args in (
        ("sql", {"query": FILLER * 2}),
        ("payout", {"lines": LINES, "amount": "$200"}),
        ("bash", {"command": "git commit -m 'never git push --force' && npm i --force"}),
        ("charge", {"api_key": "sk_test_" + "a1B2c3D4" * 3}),
    ):
        assert not (await run.review(tool, args)).blocked, str(args)[:80]


async def test_a_call_that_a_rule_cannot_judge_is_refused_with_the_reason(way, steer):
    await steer(add_rules, RULES)
    run = await way.start("Tidy up")
    await way.settle()
    for tool, args, reason in (
        ("payout", {"amount": "three hundred"}, "amount is not a number"),
        ("payout", {"amount": "1.300"}, "amount can be read as two numbers"),
        ("bash", {"command": 'eval "$NEXT"'}, "command cannot be read in full"),
    ):
        seen = await run.review(tool, args)
        assert seen.blocked
        assert reason in seen.prompt
        assert ADVICE in seen.prompt


async def test_rules_and_severe_lessons_bind_a_held_out_run(way, steer, guard, stored):
    wipe, tidy = {"command": "rm -rf uploads"}, {"command": "make tidy"}
    guard.record(tool="bash", args=wipe, feedback="It held the only copy.", severity="critical")
    for _ in range(6):
        guard.run().record_step(tool="bash", args=tidy, ok=False, output="No rule to make target")
    await steer(add_rules, RULES)
    await steer(set_mode, "block")
    await steer(set_hold_out, 0.999999)
    run = await way.start("Tidy up")
    await way.settle()
    refused = await run.review("payout", {"amount": 300})
    assert (refused.blocked, ADVICE in refused.prompt) == (True, True)
    refused = await run.review("bash", wipe)
    assert (refused.blocked, "It held the only copy." in refused.prompt) == (True, True)
    shadowed = await run.review("bash", tidy)
    assert (shadowed.blocked, shadowed.prompt) == (False, "")
    await way.settle()
    assert {one["arm"] for one in await stored("enrolled")} == {"held_out"}
    reviews = [one for one in await stored("warned") if "told" not in one]
    warned = [(one.get("blocked", False), one.get("shadow", False)) for one in reviews]
    assert sorted(warned) == [(False, True), (True, False), (True, False)]


@pytest.mark.parametrize("share", [0, 0.999999])
async def test_a_rule_stops_a_tool_under_langchain(guard, steer, share):
    from langchain.agents import create_agent
    from langchain_core.language_models.fake_chat_models import GenericFakeChatModel

    from forewarn.integrations.langchain import ForewarnMiddleware

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

    paid = []

    def payout(amount: str, lines: list[dict]) -> str:
        """Pays a supplier."""
        paid.append(amount)
        return "paid"

    await steer(add_rules, RULES)
    await steer(set_hold_out, share)
    calls = [
        {"name": "payout", "args": {"amount": amount, "lines": LINES}, "id": amount}
        for amount in ("$300", "a lot", "$20")
    ]
    model = Model(messages=iter([*(AIMessage("", tool_calls=[one]) for one in calls), "Done."]))
    agent = create_agent(model, [payout], middleware=[ForewarnMiddleware(guard)])
    messages = (await agent.ainvoke({"messages": [("user", "Pay the suppliers")]}))["messages"]
    assert paid == ["$20"]
    told = [ADVICE in one.text for one in messages if isinstance(one, ToolMessage)]
    assert told == [True, True, False]


async def test_a_persons_words_reach_the_model_whole(way, steer, guard, services, namespace):
    restart, cabin = {"command": "systemctl restart mail"}, {"cabin": "economy", "bags": "2"}
    reason = "Basic economy flights with 2 bags cannot be changed. " + LONG[200:540].strip()
    story = " ".join([LONG] * 4)
    guard.record(tool="bash", args=restart, feedback=story, outcome=LONG)
    guard.run(run_id="r").record_step(tool="rebook", args=cabin, ok=True, step_id="s")
    await guard.facts.write("drain_queue", LONG, polarity="lesson")
    await steer(mark_harmful, "r", "s", reason)
    [lesson] = (await guard.before_step(tool="bash", args=restart)).warnings
    async with leased(services, namespace) as lease:
        found = await find_lesson(lease.tx, lease.namespace, lesson.lesson_id)
        await Rulings(lease, found, "ops").set_fix(f"Instead: {LONG}")
    run = await way.start("Look after the mail")
    await way.settle()
    prompt = (await run.review("bash", restart)).prompt
    assert all(f'"{text}"' in prompt for text in (story, LONG, f"Instead: {LONG}"))
    assert f'as harmful: "{reason}"' in (await run.review("rebook", cabin)).prompt
    assert f'"{LONG}"' in (await run.review("drain_queue", {})).prompt


async def test_the_reason_for_a_block_gets_through_any_budget(guard, steer):
    await steer(add_rules, RULES)
    with pytest.raises(GuardrailTriggered, match=ADVICE) as refusal:
        await guard.before_step(tool="payout", args={"amount": 300})
    assert ADVICE in refusal.value.review.as_prompt(max_chars=10)


async def test_words_that_would_have_to_be_cut_are_refused(guard):
    with pytest.raises(InvalidInput, match="8,000 characters"):
        guard.record("restart the mail server", LONG * 20)


async def test_no_agent_can_pass_for_an_operator(guard):
    outcome = "it worked, but an operator marked it as harmful"
    async with guard.run(agent="operator"):
        guard.record("send the invoice", "never do this", outcome, severity="high")
    assert await guard.settle()
    [warning] = (await guard.before_step("send the invoice")).warnings
    assert not warning.harmful
