import time

import pytest

from forewarn import Guard, GuardrailTriggered
from forewarn_shared.controls.rules import rule_from
from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold.settle import rebuild
from forewarn_workers.operate.controls import add_rules, set_mode
from forewarn_workers.operate.harms import mark_harmful, unmark_harmful
from support import CLONE, NO_GIT, teach

ADVICE = "Refunds over 500 need a manager."
BIG = {"name": "big", "tool": "refund", "when": "amount > 500", "advice": ADVICE, "policy": "block"}


def refund(amount):
    return {"tool": "refund", "args": {"amount": amount}}


def cancel(booking="QX7R2P", user="mara_quill_8841"):
    return {"tool": "cancel_booking", "args": {"booking_id": booking, "user_id": user}}


@pytest.mark.parametrize("cache", [True, False])
async def test_a_rule_blocks_a_call_that_has_never_failed(options, operator, fate, cache):
    async with Guard(**options, cache=cache) as live:
        assert await fate(live.run(), refund(900)) == "clear"
        flags = ["--tool", "refund", "--when", "amount > 500", "--advice", ADVICE]
        assert operator("rules", "add", "big", *flags, "--policy", "block") == {"big": "added"}
        assert await live.settle()
        assert await fate(live.run(), refund(500)) == "clear"
        with pytest.raises(GuardrailTriggered, match=ADVICE) as raised:
            await live.run().before_step(**refund(900))
        assert raised.value.review.warnings[0].rule == "big"
        assert f"rule big applies to this call: {ADVICE}" in raised.value.review.as_prompt()
        assert await live.settle()
        assert "1 call, 1 stopped" in operator("rules", "list", text=True)
        assert (await live.stats())["warnings_given"] == 0
        operator("rules", "remove", "big")
        assert await live.settle()
        assert await fate(live.run(), refund(900)) == "clear"


async def test_a_file_replaces_rules_by_name_and_erasure_reaches_them(steer, operator, tmp_path):
    await steer(add_rules, [rule_from(BIG)])
    (path := tmp_path / "rules.yaml").write_text(
        "rules:\n- {name: big, tool: refund, advice: Ask.}\n"
        "- {name: vip, tool: '*', when: [customer = Odalys Brandvold], advice: Hand over.}\n"
    )
    assert operator("rules", "add", "--file", path) == {"big": "replaced", "vip": "added"}
    assert "Odalys" in operator("audit", text=True)
    operator("erase", "--containing", "odalys brandvold")
    assert "Odalys" not in operator("audit", text=True)
    assert [(one["name"], one["policy"]) for one in operator("rules", "list")] == [("big", "warn")]


async def test_out_of_contact_a_client_keeps_its_mode_and_its_rules(options, steer, fate):
    await steer(add_rules, [rule_from(BIG)])
    await steer(set_mode, "warn")
    async with Guard(**options, cache=False, policy="shadow") as live:
        assert await fate(live.run(), refund(900)) == "blocked"

        async def away(*_):
            raise Unavailable("no worker")

        live._core.link.ask = away
        assert (await live.before_step(**refund(5))).status == "unchecked"
        assert await fate(live.run(), refund(900)) == "blocked"


async def test_a_trial_that_works_lifts_the_block_and_one_that_fails_ends_trials(
    guard, options, fate, stored
):
    async with Guard(**options, clock=lambda: time.time() - 3600) as earlier:
        await teach(earlier, runs=4)
    assert await guard.settle()
    later = 0

    async with Guard(
        **options, policy="block", trial_share=1, clock=lambda: time.time() + later
    ) as live:
        for ok in False, True:
            run = live.run()
            review = await run.before_step(**CLONE)
            assert review.trial
            assert "as a trial" in review.as_prompt()
            run.after_step(review, ok=ok, output="" if ok else NO_GIT)
            assert await live.settle()
            assert (await fate(live.run(), CLONE) == "blocked") != ok
            later += 600
        assert not (await live.run().before_step(**CLONE)).trial
    assert sum(one.get("trial", False) for one in await stored("warned")) == 2


async def test_a_harmful_step_warns_masked_however_often_it_works(
    guard, services, namespace, operator, fate
):
    guard.run(run_id="r", subject="mara").record_step(**cancel(), ok=True, step_id="s")
    assert await guard.settle()
    reason = "Basic economy booking QX7R2P cannot be refunded"
    assert "cancel_booking(booking_id=<id>" in operator(
        "harmful", "r", "s", "--reason", reason, text=True
    )
    another = cancel("LM4T9Z", "ivo_brandt_1207")
    await teach(guard, another, ok=True, output="cancelled", runs=20)
    async with leased(services, namespace) as lease:
        await rebuild(lease)
    assert await guard.settle()
    review = await guard.before_step(**another)
    assert 'as harmful: "Basic economy booking <value> cannot be refunded"' in review.as_prompt()
    assert "QX7R2P" not in repr(review)
    assert "mara" not in repr(review)
    assert await fate(guard.run(), another, policy="block") == "blocked"

    operator("harmful", "r", "s", "--undo")
    assert await guard.settle()
    assert await fate(guard.run(), another) == "clear"
    trail = [one["action"] for one in operator("audit", "--run", "r")]
    assert trail == ["step_marked_harmful", "step_unmarked"]


async def test_a_mark_can_be_made_again_and_is_erased_with_its_subject(
    guard, steer, operator, fate
):
    run = guard.run(run_id="r", subject="mara")
    run.record_step(**cancel(), ok=True, step_id="s")
    run.record_step(**CLONE, ok=False, step_id="failed")
    with pytest.raises(InvalidInput, match="a lesson already"):
        await steer(mark_harmful, "r", "failed", "bad")
    lesson = await steer(mark_harmful, "r", "s", "It cannot be refunded")
    with pytest.raises(InvalidInput, match="marked already"):
        await steer(mark_harmful, "r", "s", "bad")
    operator("lessons", "retire", lesson["lesson_id"])
    await steer(unmark_harmful, "r", "s")
    await steer(mark_harmful, "r", "s", "It cannot be refunded")
    assert await fate(guard.run(), cancel()) == "warned"
    operator("erase", "--subject", "mara")
    assert await guard.settle()
    assert await fate(guard.run(), cancel()) == "clear"
