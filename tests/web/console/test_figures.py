"""What the console says of costs, causes and runs, and whether other places say the same."""

import asyncio
import itertools
import re

import pytest

from browsing import expect, go, press, width
from deployment.probing import get, samples
from forewarn import Guard, GuardrailTriggered, LoopInterrupted
from forewarn_shared.activity.figures import FIGURES, Share, Trend
from forewarn_shared.controls.rules import rule_from
from forewarn_workers.monitoring.endpoint import serving_health
from forewarn_workers.monitoring.fleet import Sizes
from forewarn_workers.operate import controls
from forewarn_workers.web.console.visit import PAGE
from support import (
    CLONE,
    NO_GIT,
    SHARED,
    Bench,
    eventually,
    needs_traces,
    step,
    teach,
    teach_remedy,
)

SHOP, BLOG = {"repo": "shop"}, {"repo": "blog"}


def bash(command):
    return {"tool": "bash", "args": {"command": command}}


@pytest.fixture
def agreed(page, operator, services, namespace):
    """The figures, once the overview, `stats` and the metrics are seen to give the same."""

    async def figures():
        await go(page, "Overview")
        tiles = await page.locator(".tile").evaluate_all(
            "all => Object.fromEntries(all.map(one => [...one.children].map(it => it.innerText)))"
        )
        stats = operator("stats")
        await Sizes(services)._count(namespace)
        with serving_health(services, ["scheduler"], 0) as port:
            scraped = samples((await asyncio.to_thread(get, port, "/metrics/fleet")).text)
        assert sum(one.label in tiles for one in FIGURES.values()) >= 10
        for name, figure in FIGURES.items():
            assert scraped[name, namespace] == stats[name], name
            assert tiles.get(figure.label) in (f"{stats[name]:,}", None), name
        return stats

    return figures


def as_in_the_report(stats, report):
    named = {"steps": "calls", "failed_steps": "failures", "warnings_given": "warnings"}
    named |= {"warnings_came_true": "came_true", "warnings_proved_false": "false_alarms"}
    assert stats["warnings_came_true"] > 0
    assert {name: stats[name] for name in named} == {
        name: report["total"][theirs] for name, theirs in named.items()
    }


async def test_a_replay_has_the_same_figures_everywhere(replayed, agreed):
    as_in_the_report(await agreed(), replayed)


@needs_traces
async def test_so_has_a_replay_of_real_runs(operator, agreed, tmp_path):
    with (tmp_path / "some.jsonl").open("wb") as some:
        for name in "claude_code_tbench", "tau_airline":
            with (SHARED / "traces" / f"{name}.jsonl").open("rb") as runs:
                some.writelines(itertools.islice(runs, 12))
    report = await asyncio.to_thread(operator, "replay", some.name)
    as_in_the_report(await agreed(), report)


async def test_a_warning_is_one_step_whatever_it_cites_and_has_one_verdict(guard, agreed):
    await teach(guard, runs=3)
    await teach(guard, runs=3, output="fatal: repository not found")
    for ok in False, True, None:
        run = guard.run()
        review = await run.before_step(**CLONE)
        assert len(review.warnings) == 2 and review.as_prompt()
        if ok is None:
            run.record_step(**bash("ls"), ok=True)
        else:
            run.after_step(review, ok=ok, output=NO_GIT)
        run.finish(success=True)
    assert await guard.settle()
    stats = await agreed()
    verdicts = ("given", "came_true", "proved_false", "heeded", "undecided")
    assert [stats[f"warnings_{name}"] for name in verdicts] == [3, 1, 1, 1, 0]


async def test_a_cause_is_one_row_above_a_stuck_run_however_many_calls_met_it(guard, page):
    stuck = guard.run()
    for _ in range(20):
        stuck.record_step(
            **bash("make docs"), ok=False, output="make: No rule to make target 'docs'"
        )
    for number in range(PAGE + 10):
        guard.run().record_step(tool=f"tool_{number}", ok=False, output="refused")
    for flag in "abcdef":
        await teach(guard, bash(f"tree -{flag} src"), output="bash: tree: command not found")

    await go(page, "Lessons")
    rows = page.locator("tbody tr")
    await expect(rows.first).to_contain_text("tree: command not found")
    await expect(rows.first.locator("[data-label='runs:']")).to_have_text("6")
    await page.get_by_label("First").select_option("calls")
    await press(page, "Search")
    await expect(rows).to_contain_text(["No rule to make target", "tree: command not found"])
    await page.get_by_role("link", name="Next").click()
    await expect(page.get_by_role("main")).to_contain_text("Page 2")
    await expect(page.get_by_role("main")).not_to_contain_text("tree")


async def test_the_first_page_says_what_costs_most_where_and_whether_it_is_falling(
    guard, page, services, namespace
):
    for _ in range(2):
        await teach_remedy(guard, context=SHOP)
    slow = {"output": "bash: hugo: command not found", "seconds": 300, "context": BLOG}
    await Bench(services).publish([step("hugo", run=one, **slow) for one in "ab"], namespace)
    assert await guard.settle()
    for _ in range(8):
        run = guard.run(context=SHOP)
        briefing = (await run.briefing()).as_prompt()
        run.record_step(**bash("ls"), ok=True)
    assert await guard.settle()

    await go(page, "Overview")
    costs = page.get_by_label("Costliest causes")
    rows = costs.locator("tbody tr")
    await expect(rows).to_contain_text(["git: command not found", "hugo: command not found"])
    for said in "apt-get install -y git", "shop", "falling", "6 of 6 runs before, 0 of 8 since":
        await expect(rows.first).to_contain_text(said)
    await costs.get_by_label("First").select_option("seconds")
    await press(costs, "Show")
    await expect(rows.first).to_contain_text(re.compile("hugo.*blog.*10.0 min", re.S))
    await costs.get_by_label("Repository").select_option(label="shop")
    await press(costs, "Show")
    await expect(rows).to_have_count(1)
    await rows.get_by_role("link", name="Read the briefing").click()
    assert await page.get_by_label("The briefing").locator("pre").text_content() == briefing


@pytest.mark.parametrize(
    ("before", "since", "direction"),
    [
        ((2, 2), (0, 2), "unclear"),
        ((0, 0), (0, 50), "unclear"),
        ((30, 100), (27, 100), "unclear"),
        ((30, 100), (5, 100), "falling"),
        ((5, 100), (30, 100), "rising"),
    ],
)
def test_a_trend_needs_more_than_chance(before, since, direction):
    assert Trend(0, Share(*before), Share(*since)).direction == direction


async def test_a_lessons_figures_agree_and_each_of_its_runs_opens_at_the_step(guard, page):
    for number, (before, times) in enumerate([(0, 1), (40, 2), (330, 1)]):
        run = guard.run(run_id=f"run-{number}")
        for part in range(before):
            run.record_step(**bash(f"cat part{part}.txt"), ok=True, output=f"part {part}")
        for _ in range(times):
            run.after_step(await run.before_step(**CLONE), ok=False, output=NO_GIT)
        assert await guard.settle()

    await go(page, "Lessons")
    await page.locator("td a").first.click()
    main = page.get_by_role("main")
    await expect(main).to_contain_text("4 calls in 3 runs")
    await page.get_by_label("Its calls").get_by_role("link").click()
    await expect(main).to_contain_text("failed so 4 times in 3 runs")
    runs = page.get_by_label("Its runs").locator("tbody tr")
    await expect(runs.locator("[data-label='calls:']")).to_have_text(["1", "2", "1"])
    came_true = await main.locator("dt:text-is('Came true') + dd").inner_text()
    assert came_true == await main.locator("dt:text-is('Warnings given') + dd").inner_text()
    assert 0 < int(came_true) < 4
    for number in range(3):
        await runs.filter(has_text=f"run-{number}").get_by_role("link").click()
        await expect(page.locator("#here")).to_contain_text(NO_GIT)
        await expect(page.locator("#here")).to_be_in_viewport()
        await page.go_back()


async def test_a_run_shows_what_was_blocked_nudged_and_paused_in_order(options, steer, page):
    rule = {"name": "no-drop", "tool": "drop", "policy": "block", "advice": "Never drop."}
    await steer(controls.add_rules, [rule_from(rule)])
    chosen = {"on_loop": "raise", "on_drift": "nudge", "drift_threshold": 0.7}
    async with Guard(**options, **chosen) as guard:
        run = guard.run("Fix the failing login test", run_id="r")
        with pytest.raises(GuardrailTriggered):
            await run.before_step(tool="drop", args={"table": "users"})
        run.reasoning("Rye flour makes a tastier loaf.")
        assert await guard.settle()

        async def nudged():
            return "login test" in (await run.before_step(**bash("pwd"))).as_prompt()

        await eventually(nudged)
        with pytest.raises(LoopInterrupted):
            for _ in range(20):
                run.after_step(await run.before_step(**CLONE), ok=False, output=NO_GIT)
        assert await guard.settle()

    await go(page, "Runs")
    await page.get_by_role("link", name="Fix the failing").click()
    moments = page.locator("ol.timeline > li")
    await expect(moments.first).to_contain_text(re.compile("users.*Blocked.*no-drop", re.S))
    await expect(moments).to_contain_text(["Rye flour", "Nudged", NO_GIT, "Paused", "Refused"])
    await expect(moments.filter(has_text="Nudged")).to_contain_text("Fix the failing login test")
    texts = await moments.all_inner_texts()
    paused = next(number for number, text in enumerate(texts) if "Paused" in text)
    assert NO_GIT in texts[paused - 1] and "git clone" in texts[paused + 1]
    assert texts[paused + 2 :] == []


async def test_search_finds_fixes_and_goals(guard, page):
    await teach_remedy(guard, goal="Fetch the storefront")
    await teach(guard, bash("hugo"), output="bash: hugo: command not found", goal="Write a post")
    for name, words, found in ("Lessons", "apt-get", "git"), ("Runs", "POST", "Write a post"):
        await go(page, name)
        await page.get_by_label("Words").fill(words)
        await page.keyboard.press("Enter")
        await expect(page.locator("tbody tr")).to_have_text([re.compile(found)])


async def test_the_replay_report_concludes_and_fits_a_phone(operator, open_page, tmp_path):
    report, runs = tmp_path / "report.html", __file__.replace("test_figures.py", "runs.jsonl")
    await asyncio.to_thread(operator, "replay", runs, "--html", report)
    page = await open_page(report.as_uri(), viewport={"width": 360, "height": 700})
    await expect(page.locator(".notice").first).to_contain_text("Once, a run met a cause")
    await expect(page.locator(".notice").first).to_be_in_viewport()
    assert await width(page) <= 360
    tables = "all => all.map(one => one.getBoundingClientRect().right)"
    assert max(await page.locator("table").evaluate_all(tables)) <= 360
