import pytest

from forewarn_shared.controls.rules import rule_from
from forewarn_workers.feed.lease import leased
from forewarn_workers.operate.controls import add_rules, set_mode


@pytest.mark.parametrize(("mode", "objection"), [("shadow", None), ("warn", "block")])
async def test_a_mode_wins_over_the_policy_in_a_request(
    agent, services, namespace, mode, objection
):
    rule = rule_from({"name": "no-pay", "tool": "pay", "advice": "Ask.", "policy": "block"})
    async with leased(services, namespace) as lease:
        await add_rules(lease, [rule], "ops")
        await set_mode(lease, mode, "ops", agent="coder")
    review = (await agent.post("/reviews", json={"tool": "pay", "policy": "acknowledge"})).json()
    assert (review["policy"], review["objection"]) == (mode, objection)
    assert review["warnings"][0]["rule"] == "no-pay"
    assert bool(review["prompt"]) == bool(objection)
