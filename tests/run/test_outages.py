"""Rules that are known bind whatever is away, and nothing is stopped where none is."""

import asyncio

import pytest

from forewarn import Guard, GuardrailTriggered
from forewarn._link.cache import Cache
from forewarn.integrations.hook._session import Session
from forewarn_shared.controls.rules import rule_from
from forewarn_workers.operate.controls import add_rules
from ways import only

RULE = rule_from(
    {"name": "cap", "tool": "pay", "when": "sum > 90", "advice": "Ask first.", "policy": "block"}
)
LARGE, SMALL = ({"tool": "pay", "args": {"sum": amount}} for amount in (91, 9))


@only("hook")
@pytest.mark.parametrize("fault", [{"deadline": 1e-6}, {"loop_repeats": "often"}])
async def test_the_hook_obeys_the_rules_that_it_last_heard_of(way, steer, fault):
    await steer(add_rules, [RULE])
    run = await way.start()
    working, run.settings = run.settings, run.settings | fault
    if "deadline" in fault:
        assert not (await run.review(**LARGE)).blocked
    broken, run.settings = run.settings, working
    await run.fire("SessionStart")
    run.settings = broken
    seen = await run.review(**LARGE)
    assert run.problem
    assert seen.blocked and "Ask first." in seen.prompt
    assert not (await run.review(**SMALL)).blocked


async def test_rules_bind_a_client_whose_cache_is_still_loading(options, steer, monkeypatch):
    await steer(add_rules, [RULE])
    monkeypatch.setattr(Cache, "_load", lambda *_: asyncio.Event().wait())
    guard = Guard(**{**options, "deadline": 5})
    with pytest.raises(GuardrailTriggered) as caught:
        await guard.before_step(**LARGE)
    assert caught.value.review.status == "unchecked"
    await guard.close()


async def test_rules_bind_a_new_client_whose_first_call_cannot_be_published(options, steer):
    await steer(add_rules, [RULE])
    for cache in True, False:
        guard = Guard(**options, cache=cache, redact=lambda text: 1 / 0)
        with pytest.raises(GuardrailTriggered):
            await guard.before_step(**LARGE)
        assert (await guard.before_step(**SMALL)).status == "unchecked"
        await guard.close()


@only("hook")
async def test_a_result_that_redis_did_not_take_goes_with_the_next(way, stored, monkeypatch):
    def away(*_):
        raise ConnectionError

    run = await way.start()
    first = await run.review(**LARGE)
    with monkeypatch.context() as patch:
        patch.setattr(Session, "_send", away)
        await run.report(first, ok=False, output="declined")
    assert run.problem and await stored() == []
    for _ in range(2):
        await run.step(**SMALL, output="paid")
    assert [one["output"] for one in await stored()] == ["declined", "paid", "paid"]
