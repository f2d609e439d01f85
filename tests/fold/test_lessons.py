"""How lessons merge, fade, come back and are steered."""

import json

import pytest

from forewarn import Guard, GuardrailTriggered, InvalidInput
from support import CLONE, NO_GIT, SHARED, forewarn, needs_traces, teach


async def warnings(guard, action=None):
    review = await (guard.before_step(action) if action else guard.before_step(**CLONE))
    return review.warnings


async def test_one_failure_then_a_hundred_successes_is_silent_until_it_fails_again(guard):
    await teach(guard)
    [before] = await warnings(guard)
    await teach(guard, ok=True, output="", runs=100)
    assert (await guard.before_step(**CLONE, policy="block", min_confidence=0)).warnings == []
    await teach(guard)
    [revived] = await warnings(guard)
    assert (revived.lesson_id, revived.frequency, revived.successes) == (before.lesson_id, 2, 100)


async def test_successes_lower_a_recorded_warning_but_not_a_severe_one(guard):
    guard.record("reindex the shop", "search was down")
    guard.record("wipe the ledger", "a year was lost", severity="critical")
    seen = []
    for _ in range(6):
        assert await guard.settle()
        seen.append((await guard.before_step("reindex the shop")).confidence)
        for action in "reindex the shop", "wipe the ledger":
            guard.run().record_step(action, ok=True)
    assert seen == sorted(seen, reverse=True)
    assert seen[0] > seen[1] > seen[-1] == 0
    with pytest.raises(GuardrailTriggered):
        await guard.before_step("wipe the ledger", policy="block")


async def test_ten_ids_are_one_lesson_and_two_amounts_are_two(guard):
    for number in range(10):
        guard.record(
            f"refund order {5200 + number * 37}", f"order {5200 + number * 37} was paid out"
        )
    guard.record("transfer $5 to the vendor", "declined")
    guard.record("transfer $5,000 to the vendor", "declined")
    assert await guard.settle()
    assert [one.frequency for one in await warnings(guard, "refund order 88123")] == [10]
    assert [one.frequency for one in await warnings(guard, "transfer $5 to the vendor")] == [1]


async def test_paraphrases_merge_and_the_link_can_be_undone(guard, operator):
    guard.record("restart the mail server", "the queue was wiped", "customers complained")
    guard.record("reboot the mail server", "the queue got erased", "customers complained")
    assert await guard.settle()
    [merged] = await warnings(guard, "restart the mail server")
    assert merged.frequency == 2
    assert len(operator("lessons", "show", merged.lesson_id)["phrasings"]) == 2

    operator("lessons", "unmerge", merged.lesson_id)
    assert await guard.settle()
    apart = await warnings(guard, "restart the mail server")
    assert sorted((one.trigger, one.frequency) for one in apart) == [
        ("reboot the mail server", 1),
        ("restart the mail server", 1),
    ]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (
            ("rotate the logs on Mondays", "disk full"),
            ("do not rotate the logs on Mondays", "disk full"),
        ),
        (
            ("check the backlog", "depth was 40 on 2026-03-01"),
            ("check the backlog", "depth was 40 on 2026-03-09"),
        ),
        (
            ("stop the queue", "denied", "jobs were delayed"),
            ("stop the queue", "denied", "data was lost"),
        ),
    ],
    ids=["negation", "dated readings", "outcomes"],
)
async def test_what_differs_in_a_way_that_matters_never_merges(guard, first, second):
    guard.record(*first)
    guard.record(*second)
    assert await guard.settle()
    assert (await guard.stats())["mistake_lessons"] == 2


async def test_copies_of_a_chinese_rule_group_together_and_others_stay_apart(guard):
    copies = ["在高峰期重启支付服务", "在高峰期重启支付服务吧", "请在高峰期重启支付服务"]
    for action in [*copies, "给所有客户发送促销邮件"]:
        guard.record(action, "请求超时")
    assert await guard.settle()
    assert [one.frequency for one in await warnings(guard, copies[0])] == [3]
    assert (await guard.stats())["mistake_lessons"] == 2


async def test_a_lesson_that_an_agent_marked_returns_with_the_failure(guard):
    await teach(guard)
    [lesson] = await warnings(guard)
    for verdict in "fixed", "false_alarm":
        await guard.mark(lesson.lesson_id, verdict)
        assert await warnings(guard) == []
        await teach(guard)
        assert await warnings(guard)
    with pytest.raises(InvalidInput, match="has no lesson"):
        await guard.mark("0123456789abcdef", "fixed")


async def test_an_operator_lists_pins_retires_and_restores(guard, operator):
    await teach(guard)
    await teach(guard, ok=True, runs=9)
    assert operator("lessons", "list") == []
    [faded] = operator("lessons", "search", "GIT found", "--all")
    assert (faded["state"], faded["feedback"]) == ("faded", NO_GIT)

    operator("lessons", "pin", faded["lesson_id"])
    assert await guard.settle()
    assert (await warnings(guard))[0].confidence >= 0.95
    with pytest.raises(InvalidInput, match="only an operator"):
        await guard.mark(faded["lesson_id"], "false_alarm")

    assert operator("lessons", "retire", faded["lesson_id"])["state"] == "fixed"
    assert await guard.settle()
    assert await warnings(guard) == []
    for state in "pinned", "faded":
        assert operator("lessons", "restore", faded["lesson_id"])["state"] == state


async def test_what_came_of_each_warning_is_counted(guard, operator):
    await teach(guard)
    for ran, ok in (False, True), (True, False), (True, True):
        run = guard.run()
        review = await run.before_step(**CLONE)
        if ran:
            run.after_step(review, ok=ok, output=NO_GIT)
        else:
            run.record_step(tool="download", args={}, ok=ok)
        assert await guard.settle()
    shown = operator("lessons", "show", review.warnings[0].lesson_id)
    assert {name: count for name, count in shown["warnings"].items() if count} == {
        "given": 3,
        "heeded": 1,
        "next_step_worked": 1,
        "ignored_and_failed": 1,
        "ignored_and_failed_alike": 1,
        "ignored_and_worked": 1,
    }
    assert shown["latest_step"]["args"] == CLONE["args"]


async def test_explain_shows_the_evidence_and_is_not_counted_as_a_warning(guard, operator):
    await teach(guard, runs=2)
    found = operator("explain", "--tool", "bash", "git log")
    assert found["warnings"][0]["feedback"] == NO_GIT
    assert {"feature": "the program git", "failed": 2, "worked": 0} in found["counts"]
    assert (await guard.stats())["warnings_given"] == 0


def test_benchmark_scores_a_users_pairs(tmp_path):
    pairs = [
        {"recorded": "stop the queue", "proposed": "halt the queue", "expect": "same"},
        {"recorded": "stop the queue", "proposed": "start the queue", "expect": "different"},
        {"recorded": "stop the queue", "proposed": "water the plants", "expect": "same"},
    ]
    (file := tmp_path / "pairs.jsonl").write_text("\n".join(map(json.dumps, pairs)))
    result = json.loads(forewarn("benchmark", file, "--json").stdout)
    assert result["retrieval"] == {"precision": 1, "recall": 0.5, "f1": pytest.approx(2 / 3)}


@needs_traces
async def test_labelled_pairs_through_the_whole_pipeline(options):
    right = {"same": [], "different": []}
    for number, line in enumerate((SHARED / "cases" / "pairs.jsonl").read_text().splitlines()):
        pair = json.loads(line)
        async with Guard(**{**options, "namespace": f"{options['namespace']}-{number}"}) as guard:
            guard.record(pair["recorded"], "it went wrong", "work was lost")
            assert await guard.settle()
            warned = bool(await warnings(guard, pair["proposed"]))
        right[pair["expect"]].append(warned == (pair["expect"] == "same"))
    print({expect: f"{sum(marks)} of {len(marks)}" for expect, marks in right.items()})
    assert sum(right["different"]) >= 0.9 * len(right["different"])
    assert sum(right["same"]) >= 0.75 * len(right["same"])


@pytest.mark.parametrize("error", [NO_GIT, "fatal: unable to access the remote"])
async def test_a_young_memory_of_one_failure_never_blocks_an_unrelated_command(guard, error):
    await teach(guard, output=error, runs=12)
    review = await guard.before_step(tool="bash", args={"command": "date"}, policy="block")
    assert review.confidence < 0.8
    assert NO_GIT not in review.as_prompt()
