"""What a result teaches the fleet, whichever way it comes in."""

import uuid
from pathlib import Path

from ways import only

TESTS = {"command": "python -m pytest"}
PIPED = {"command": "python -m pytest 2>&1 | tail -20"}
MISSING = "/usr/bin/python: No module named pytest"


async def teach(way, args, *, ok, output, runs=3):
    for _ in range(runs):
        run = await way.start("Run the tests")
        await run.step("Bash", args, ok=ok, output=output)
    await way.settle()


async def review(way, args):
    return await (await way.start("Run the tests")).review("Bash", args)


@only("guard", "hook", "http", "mcp")
async def test_a_hidden_exit_status_retires_no_warning(way):
    await teach(way, TESTS, ok=False, output=MISSING)
    await teach(way, PIPED, ok=True, output=MISSING, runs=6)
    assert (await review(way, TESTS)).warnings
    assert (await review(way, PIPED)).warnings


@only("guard")
async def test_a_note_shows_the_telling_line_and_not_the_rows_around_it(way):
    output = (Path(__file__).parent / "outputs" / "pytest_collect.txt").read_text()
    await teach(way, TESTS, ok=False, output=output)
    prompt = (await review(way, TESTS)).prompt
    assert "KeyError" in prompt
    assert "====" not in prompt
    assert "!!!!" not in prompt


@only("guard")
async def test_a_refusal_that_is_reported_as_a_failure_teaches_nothing(way):
    await teach(way, TESTS, ok=False, output="This command requires approval")
    assert not (await review(way, TESTS)).warnings


@only("guard", "http")
async def test_a_run_is_reminded_of_its_own_error_despite_a_hidden_exit_status(way):
    output = (Path(__file__).parent / "outputs" / "pytest_collect.txt").read_text()
    run = await way.start("Run the tests")
    await run.step("Bash", TESTS, ok=False, output=output)
    first = await run.step("Bash", TESTS, ok=False, output=output)
    assert "KeyError: 'QUEUE_URL'" in first.warnings[0].feedback
    await run.step("Bash", PIPED, ok=True, output=output)
    assert (await run.review("Bash", TESTS)).warnings


async def test_answers_and_new_jobs_are_progress_and_receipts_are_not(way):
    run = await way.start(on_loop="raise")
    seen = [
        await run.step("Bash", {"command": f"grep -r {word} src"}, ok=False, output="Exit code 1")
        for word in ("amber", "birch", "cedar", "delta", "ember", "fjord")
    ]
    seen += [await run.step("claim_next_job", {}, output=str(uuid.uuid4())) for _ in range(5)]
    assert {one.decision for one in seen} == {"continue"}
    for number in range(5):
        last = await run.step("send", {"text": "News?"}, output=f'{{"message_id": {840 + number}}}')
    assert last.blocked
