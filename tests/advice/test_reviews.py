"""What a review warns of, what it may block or hold, and how its note reads."""

import subprocess
import time
from contextlib import nullcontext

import pytest

from forewarn import Guard, GuardrailTriggered
from forewarn_shared.prompt import HEADING
from support import NO_GIT, teach
from ways import only

SHOP, BLOG = {"repo": "acme/shop"}, {"repo": "acme/blog"}
USES_PNPM = "This repo uses pnpm. Run `corepack enable`"
LOCKED = "Error: account is locked for fraud review"


def shell(command, **more):
    return {"tool": "bash", "args": {"command": command, **more}}


def order(tool, number, **more):
    return {"tool": tool, "args": {"order_id": f"W{7_100_000 + number}", **more}}


async def review(guard, call, **run_options):
    """Under `block`. Gives the review, and whether it stopped the call."""
    try:
        return await guard.run(**run_options).before_step(**call, policy="block"), False
    except GuardrailTriggered as error:
        return error.review, True


async def is_silent(guard, call, **run_options):
    seen, blocked = await review(guard, call, **run_options)
    return not (blocked or seen.warnings or seen.as_prompt())


async def switch_to_pnpm(way, context, runs=2):
    for _ in range(runs):
        run = await way.start(context=context)
        await run.step(*shell("npm install").values(), ok=False, output=USES_PNPM)
        await run.step(*shell("pnpm install").values(), output="Done in 2s")
    await way.settle()


@only("guard", "no_cache", "http")
async def test_a_cause_met_in_one_repository_stays_there(way):
    await switch_to_pnpm(way, SHOP)
    call = shell("npm install").values()
    there = await (await way.start(context=BLOG, policy="block")).review(*call)
    assert (there.blocked, there.warnings, there.prompt) == (False, [], "")
    here = await (await way.start(context=SHOP, policy="block")).review(*call)
    assert here.blocked
    assert "pnpm" in here.warnings[0].fix


@only("hook")
async def test_the_hook_tells_repositories_apart_by_itself(way, tmp_path):
    async def start_in(name):
        subprocess.run(["git", "init", "-q", tmp_path / name], check=True)
        run = await way.start(policy="block")
        run.fields |= {"session_id": f"{name}-{time.time_ns()}", "cwd": str(tmp_path / name)}
        await run.user("Install the packages")
        return run

    call = shell("npm install").values()
    for run in await start_in("shop"), await start_in("shop"):
        await run.step(*call, ok=False, output=USES_PNPM)
    await way.settle()
    there = await (await start_in("blog")).review(*call)
    assert (there.blocked, there.prompt) == (False, "")
    assert (await (await start_in("shop")).review(*call)).blocked


@only("guard")
@pytest.mark.parametrize("successes_first", [False, True])
async def test_successes_in_another_repository_fade_nothing(way, guard, successes_first):
    call = shell("npm install")
    await teach(guard, call, ok=True, output="", runs=6 * successes_first, context=BLOG)
    await switch_to_pnpm(way, SHOP, runs=3)
    await teach(guard, call, ok=True, output="", runs=6, context=BLOG)
    seen, blocked = await review(guard, call, context=SHOP)
    assert blocked
    assert "pnpm" in seen.warnings[0].fix
    assert await is_silent(guard, call, context=BLOG)

    await teach(guard, call, ok=True, output="", runs=6, context=SHOP)
    assert await is_silent(guard, call, context=SHOP)


async def test_a_cause_met_in_several_repositories_is_the_fleets(guard):
    for context in SHOP, BLOG:
        await teach(guard, shell("git log"), context=context)
    seen, _ = await review(guard, shell("git log"), context={"repo": "acme/docs"})
    assert NO_GIT in seen.as_prompt()


@only("guard", "no_cache", "http")
async def test_a_record_is_heard_only_with_the_same_value_and_subject(way, guard, operator):
    async def heard(number, subject):
        run = await way.start(subject=subject, policy="block")
        seen = await run.review(*order("cancel", number).values())
        assert not seen.blocked
        return [one.kind for one in seen.warnings]

    for number in range(30):
        guard.run(subject=f"c{number}").record_step(**order("cancel", number), ok=True)
    for number in 40, 41, 42:
        await teach(guard, order("cancel", number), output=LOCKED, subject=f"c{number}")
        await way.settle()
        assert await heard(50, "c50") == []
    assert operator("incidents") == []
    assert await heard(40, "c50") == await heard(50, "c40") == await heard(40, None) == []
    assert await heard(40, "c40") == ["record"]

    for number in range(60, 70):
        await teach(guard, order("cancel", number), ok=True, subject=f"c{number}")
    await way.settle()
    assert await heard(40, "c40") == ["record"]


async def test_mistyped_ids_do_not_block_a_third(guard):
    run = guard.run()
    for number in 1, 2:
        run.record_step(**order("lookup", number), ok=False, output="Error: order not found")
    assert await guard.settle()
    await run.before_step(**order("lookup", 3), policy="block")
    assert await is_silent(guard, order("lookup", 3))


async def test_a_precondition_never_blocks(guard):
    late = "Error: the order is outside the refund window"
    for number in range(5):
        await teach(guard, order("refund", number), output=late, subject=f"c{number}")
    seen, blocked = await review(guard, order("refund", 9), subject="c9")
    assert not blocked
    assert [one.kind for one in seen.warnings] == ["precondition"]


@pytest.mark.parametrize(
    ("error", "days_ago"), [("429 Too Many Requests", 0), ("503 Service Unavailable", 5)]
)
async def test_a_transient_is_not_heard_without_an_incident(guard, options, error, days_ago):
    async with Guard(**options, clock=lambda: time.time() - days_ago * 86_400) as earlier:
        await teach(earlier, order("lookup", 1), output=error, runs=2)
    assert await guard.settle()
    assert await is_silent(guard, order("lookup", 1))


async def test_an_incident_in_one_repository_stays_there(guard):
    call = shell("make seed")
    await teach(guard, call, ok=True, runs=8, context=SHOP)
    await teach(guard, call, output="503 Service Unavailable", runs=3, context=SHOP)
    seen, blocked = await review(guard, call, context=SHOP)
    assert ([one.incident for one in seen.warnings], blocked) == ([True], False)
    assert await is_silent(guard, call, context=BLOG)


async def test_findings_are_not_heard_by_other_runs_and_block_no_run(guard):
    reports = {
        "tsc": "src/cart.ts(4,7): error TS2322: Type 'string' is not assignable to type 'number'.",
        "ruff check .": "app/cart.py:1:8: F401 `os` imported but unused\nFound 1 error.",
        "cargo build": "error[E0425]: cannot find value `total` in this scope",
    }
    for command, report in reports.items():
        await teach(guard, shell(command), output=report, runs=2)
        assert await is_silent(guard, shell(command))
        run = guard.run()
        for _ in range(2):
            run.record_step(**shell(command), ok=False, output=report)
        again = await run.before_step(**shell(command), policy="block")
        assert [(one.kind, one.own_run) for one in again.warnings] == [("finding", True)]
        assert again.as_prompt() == ""


async def test_an_answer_is_no_failure(guard):
    call = shell("grep -r TODO src")
    await teach(guard, call, output="Exit code 1", runs=3)
    assert await is_silent(guard, call)
    run = guard.run()
    run.record_step(**call, ok=False, output="Exit code 1")
    assert not (await run.before_step(**call)).warnings


async def test_what_was_recorded_on_purpose_blocks_whatever_it_says(guard):
    for _ in range(3):
        guard.record(**shell("make seed"), feedback="503 Service Unavailable")
    assert await guard.settle()
    assert (await review(guard, shell("make seed")))[1]


async def test_a_call_hears_only_of_causes_that_can_strike_it(guard):
    errors = {
        "uv run pytest": "SHOP_API_URL is not set",
        "uv run python manage.py migrate --dry-run": "error: unrecognized arguments: --dry-run",
        "npm test": 'npm error Missing script: "test"',
    }
    for run in (guard.run(context=SHOP) for _ in range(3)):
        for command, error in errors.items():
            run.record_step(**shell(command), ok=False, output=error)
    assert await guard.settle()
    for command in "uv run pytest", "cd api && uv run pytest 2>&1 | tail -5":
        seen, _ = await review(guard, shell(command), context=SHOP)
        assert [one.feedback for one in seen.warnings] == ["SHOP_API_URL is not set"]
    for command in "make test", "npm ci", "SHOP_API_URL=http://localhost uv run pytest":
        assert await is_silent(guard, shell(command), context=SHOP), command

    run = guard.run(context=SHOP)
    run.record_step(**shell("npm test"), ok=False, output=errors["npm test"])
    assert not (await run.before_step(**shell("make test"))).warnings


@pytest.mark.parametrize(
    "error", ["SHOP_API_URL is not set", USES_PNPM, "error: this package requires Node >=22"]
)
async def test_in_its_own_repository_a_note_keeps_the_words_that_make_it_usable(guard, error):
    await teach(guard, shell("npm start"), output=error, runs=2, context=SHOP)
    seen, _ = await review(guard, shell("npm start"), context=SHOP)
    assert error.removeprefix("error: ") in seen.as_prompt()
    assert error.removeprefix("error: ") in seen.warnings[0].feedback


@pytest.mark.parametrize(
    ("error", "install"),
    [
        ("ModuleNotFoundError: No module named 'polars'", "pip install polars"),
        ("ModuleNotFoundError: No module named 'requests'", "pip install requests | tail -1"),
        ("SHOP_API_URL is not set", "export SHOP_API_URL=http://localhost"),
    ],
)
async def test_a_run_that_has_supplied_what_was_missing_is_not_blocked(guard, error, install):
    call = shell("python report.py")
    await teach(guard, call, output=error, runs=3, context=SHOP)
    assert (await review(guard, call, context=SHOP))[1]
    run = guard.run(context=SHOP)
    run.record_step(**shell(install), ok=True)
    assert not (await run.before_step(**call, policy="block")).warnings


@pytest.mark.parametrize(
    ("command", "error", "remedy", "other"),
    [
        (
            "cp a.md out/a.md",
            "cp: cannot create regular file 'out/a.md': No such file or directory",
            "mkdir -p out",
            "mkdir -p build",
        ),
        (
            "git add .",
            "fatal: not a git repository (or any of the parent directories): .git",
            "git init",
            "git fetch",
        ),
    ],
)
async def test_a_run_that_has_followed_a_remedy_in_plain_words_is_not_warned(
    guard, command, error, remedy, other
):
    for _ in range(3):
        run = guard.run()
        run.record_step(**shell(command), ok=False, output=error)
        run.record_step(**shell(remedy), ok=True)
        run.record_step(**shell(command), ok=True)
    assert await guard.settle()
    for first, fixes in (other, [f"first run: {remedy}"]), (remedy, []):
        run = guard.run()
        run.record_step(**shell(first), ok=True)
        assert [one.fix for one in (await run.before_step(**shell(command))).warnings] == fixes


async def test_a_note_is_one_plain_line_with_the_remedy_first(guard):
    call = shell("jq . a.json", description="Look at the file")
    for line in 1, 2:
        run = guard.run()
        run.record_step(**call, ok=False, output=f"/bin/bash: line {line}: jq: command not found")
        run.record_step(**shell("apt-get install -y jq"), ok=True)
        run.record_step(**call, ok=True)
    await teach(guard, call, output="Exit code 127\nsh: 1: jq: not found", runs=2)
    heading, line = (await guard.run().before_step(**call)).as_prompt().splitlines()
    assert heading == HEADING
    assert line.index("apt-get install -y jq") < line.index("not found")
    assert not any(mark in line for mark in ("<", "description", "line ", "\\"))


async def test_a_note_holds_no_escaped_json(guard):
    call = {"tool": "create_ticket", "args": {"title": "Printer", "fields": {"team": "it"}}}
    body = '{"error": {"message": "field \\"priority\\" is required", "code": 400}}'
    await teach(guard, call, output=body, runs=2)
    note = (await guard.run().before_step(**call)).as_prompt()
    assert "is required" in note
    assert not any(mark in note for mark in "\\{<")


async def test_a_run_hears_of_a_cause_once_whichever_call_can_meet_it(guard):
    await teach(guard, shell("git log"), runs=2)
    await teach(guard, shell("git status"), runs=2)
    run = guard.run()
    first, second = [await run.before_step(**shell(one)) for one in ("git log", "git status")]
    assert first.warnings and second.warnings
    assert (first.as_prompt().count(NO_GIT), second.as_prompt()) == (1, "")


async def test_only_a_call_that_is_costly_to_try_is_held(guard, options):
    now = time.time()
    async with Guard(**options, clock=lambda: now) as timed:
        for command, seconds in [("make image", 300), ("make docs", 1)] * 2:
            run = timed.run()
            step = await run.before_step(**shell(command))
            now += seconds
            run.after_step(step, ok=False, output=f"{command[5:].upper()}_TOKEN is not set")
        assert await timed.settle()
    guard.record(**shell("make reset"), feedback="It wiped the data.", severity="critical")
    guard.record(**shell("make tidy"), feedback="It is slow.")
    assert await guard.settle()
    names = "image", "docs", "reset", "tidy"
    seen = [await guard.run().before_step(**shell(f"make {name}")) for name in names]
    assert all(one.warnings for one in seen)
    assert [one.hold for one in seen] == [True, False, True, False]


async def test_advice_on_a_loop_is_not_repeated_to_a_run_that_tries_new_calls(guard):
    run, notes = guard.run(), []
    for name in "abcdefghijklmn":
        seen = await run.before_step(tool="fetch", args={"page": name})
        notes += [(seen.decision.action, line) for line in seen.as_prompt().splitlines()[1:]]
        run.after_step(seen, ok=False, output="Error: the gateway said no")
    actions = [action for action, line in notes if "different calls in a row" in line]
    assert actions[-1] == "stop"
    assert len(actions) == len(set(actions))


@pytest.mark.parametrize(
    ("step", "blocked"),
    [("uv sync", False), ("source .venv/bin/activate", False), ("mkdir out", True)],
)
async def test_a_run_that_has_set_things_up_is_warned_but_not_blocked(guard, step, blocked):
    call = shell("python report.py")
    await teach(guard, call, output="ModuleNotFoundError: No module named 'polars'", runs=3)
    run = guard.run()
    run.record_step(**shell(step), ok=True)
    with pytest.raises(GuardrailTriggered) if blocked else nullcontext():
        assert (await run.before_step(**call, policy="block")).warnings


async def test_a_run_with_no_labels_does_not_make_a_repositorys_cause_the_fleets(guard):
    call = shell("npm install")
    await teach(guard, call, output=USES_PNPM, runs=2, context=SHOP)
    await teach(guard, call, output=USES_PNPM)
    assert await is_silent(guard, call, context=BLOG)
    briefed = [one for one in (SHOP, {}, BLOG) if await guard.run(context=one).briefing()]
    assert briefed == [SHOP, {}]


async def test_a_refusal_of_one_customer_is_no_other_customers(guard):
    await teach(guard, order("ship", 1), output="403 Forbidden", runs=3, subject="c1")
    assert await is_silent(guard, order("ship", 2), subject="c2")
    assert not await guard.run(subject="c2").briefing()
    await teach(guard, order("ship", 2), output="403 Forbidden", subject="c2")
    assert (await review(guard, order("ship", 3), subject="c3"))[1]


async def test_a_stopped_loop_is_heard_only_where_its_error_is(guard, options):
    errors = {"pytest": "E   assert 1 == 2\n1 failed", "npm install": USES_PNPM}
    async with Guard(**options, on_loop="raise") as looping:
        for command, error in errors.items():
            run = looping.run(context=SHOP)
            for _ in range(4):
                run.record_step(**shell(command), ok=False, output=error)
        assert await looping.settle()
    assert await guard.settle()
    assert await is_silent(guard, shell("pytest"), context=SHOP)
    assert await is_silent(guard, shell("npm install"), context=BLOG)
    seen, _ = await review(guard, shell("npm install"), context=SHOP)
    assert "stuck in a loop" in seen.as_prompt()
    assert "command=" not in seen.as_prompt()


async def test_a_call_that_has_only_ever_timed_out_is_held(guard, options):
    now, call = time.time() - 600, shell("npm run dev")
    async with Guard(**options, clock=lambda: now) as timed:
        for run in timed.run(), timed.run():
            step = await run.before_step(**call)
            now += 120
            run.after_step(step, ok=False, output="Command timed out after 2m 0s")
        assert await timed.settle()
    assert await guard.settle()
    seen, blocked = await review(guard, call)
    assert (seen.hold, blocked) == (True, False)
    await teach(guard, call, ok=True, output="ready")
    assert await is_silent(guard, call)


async def test_a_file_that_one_step_makes_is_briefed_to_its_repository(guard):
    for run in (guard.run(context=SHOP) for _ in range(3)):
        lacks = "cat: generated/schema.txt: No such file or directory"
        run.record_step(**shell("make check"), ok=False, output=lacks)
        for command in "make codegen", "make check":
            run.record_step(**shell(command), ok=True)
    assert await guard.settle()
    [item] = (await guard.run(context=SHOP).briefing()).items
    assert ("generated/schema.txt" in item.text, item.remedy) == (True, "first run: make codegen")
    assert not await guard.run(context=BLOG).briefing()


async def test_a_swap_for_a_name_that_only_a_subject_may_read_is_not_offered(guard):
    def query(table):
        return {"tool": "sql", "args": {"query": f"select * from {table}"}}

    for run in (guard.run(subject="c7") for _ in range(3)):
        run.record_step(**query("people"), ok=False, output="no such table: people")
        run.record_step(**query("marchetti_people"), ok=True)
    assert await guard.settle()
    [item] = (await guard.run(subject="c8").briefing()).items
    seen, _ = await review(guard, query("people"), subject="c8")
    assert (item.remedy, seen.warnings[0].fix) == (None, None)
