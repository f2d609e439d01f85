"""A subject's words reach other runs only once several subjects have met them."""

import json
import random
import time

import pytest

from forewarn_shared.privacy.rare_words import hide_rare_words
from forewarn_shared.review import DAY
from forewarn_shared.templates import fill_template
from forewarn_shared.wire.events import UNKNOWN_SUBJECT
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold.prune import expire_events
from forewarn_workers.operate.erasing import erase
from forewarn_workers.store.target import Target
from support import SHARED, leave_out, needs_traces, serve_everything, step, teach
from ways import only

TAKEN = "Error: table 'varnhagen' is already reserved"


def met_by(subject, *, at=None, **more):
    return step("make", output=TAKEN, run=f"of-{subject}", subject=subject, at=at, **more)


async def shows(bench, word="varnhagen"):
    _, entries = await bench.served()
    assert entries
    return any(word.encode() in entry.data for entry in entries)


@pytest.mark.parametrize(
    ("template", "shown"),
    [
        ("bash: git: command not found", None),
        ("ModuleNotFoundError: exit code 127, status 404, ENOENT in python3 <path>.py", None),
        ("column 'varnhagen_id' does not exist", "column '<value>' does not exist"),
        ("varnhagen.db.Error and VarnhagenError", "<value> and <value>"),
        ("the result is positive, and fraud", "the result is <value>, and <value>"),
        ("table 'page' has error 7719 (", "table '<value>' has error <n> ("),
    ],
)
def test_only_the_fixed_list_needs_no_evidence(template, shown):
    assert hide_rare_words(template, (), "") == (shown or template)


def test_only_a_word_of_the_call_can_be_filled_in_and_only_by_a_reader_that_holds_it():
    hidden = hide_rare_words("zorq-cli: no table 'quilp'", (), "bash(command=zorq-cli <value>)")
    assert fill_template(hidden, {"command": "zorq-cli quilp"}) == "zorq-cli: no table '<value>'"
    assert fill_template(hidden, {"command": "ls"}) == "<value>: no table '<value>'"


@only("guard", "sync", "no_cache", "http")
async def test_a_word_is_shown_once_three_subjects_have_met_it(way):
    for subject, is_shown in ("a", False), ("a", False), ("b", False), ("c", True):
        run = await way.start(subject=subject)
        await run.step("zorq_book", {"seats": 2}, ok=False, output=TAKEN)
        await way.settle()
        seen = await (await way.start(subject="reader")).review("zorq_book", {"seats": 2})
        assert seen.warnings[0].trigger == "zorq_book(seats=<n>)"
        assert ("varnhagen" in repr(seen)) == is_shown


async def test_no_way_in_reads_a_subjects_word_in_an_error_a_call_or_a_fix(way, guard):
    probe = {"tool": "bash", "args": {"command": "psql -l"}}
    for _ in range(3):
        run = guard.run(subject="a")
        run.record_step(**probe, ok=False, output='connection refused: database "varnhagen_db"')
        run.record_step(tool="bash", args={"command": "systemctl start varnhagen-db"}, ok=True)
        run.record_step(**probe, ok=True)
        run.record_step(tool="set_shares", args={"varnhagen": 3}, ok=False, output="invalid")
    assert await guard.settle()
    run = await way.start()
    await way.settle()
    seen = await run.review(*probe.values())
    assert "systemctl start <value>" in seen.prompt
    assert "varnhagen" not in repr([seen, await run.review("set_shares", {"quilp": 3})])


async def test_prose_and_pruning_show_no_subjects_word_but_recorded_text_is_as_written(guard):
    await teach(guard, {"tool": "book_table", "args": {"table": "varnhagen"}}, subject="a")
    async with guard.run(subject="a"):
        guard.record("restart zorqd", "quilp went down")
    assert await guard.settle()
    near = [await guard.before_step(f"book_table(table={one})") for one in ("quilp", "<value>")]
    assert any(review.related or review.warnings for review in near)
    assert "varnhagen" not in repr(near)
    [recorded] = (await guard.before_step("restart zorqd")).warnings
    assert (recorded.trigger, recorded.feedback) == ("restart zorqd", "quilp went down")


async def test_an_incident_hides_a_word_until_several_subjects_have_met_it(bench):
    start = time.time() - 100
    await bench.apply([step("make", ok=True, run=f"r{n}", at=start + n) for n in range(10)])
    busy = "Error: table 'varnhagen' is busy"
    await bench.apply(
        [step("make", output=busy, run=f"f{n}", subject="a", at=start + 20 + n) for n in range(3)]
    )
    assert await bench.memory(command="make") is None
    assert not await shows(bench)
    await bench.apply([step("varnhagen", ok=True, run=one, subject=one) for one in "bc"])
    assert await shows(bench)


async def test_a_subject_that_is_not_known_yet_is_masked_and_is_no_witness(bench):
    await bench.apply([met_by(one) for one in (UNKNOWN_SUBJECT, "a", "b")])
    assert not await shows(bench)


async def test_the_evidence_is_bounded_and_the_same_in_any_order(bench):
    start = time.time() - 100
    events = [met_by(f"s{n % 12}", at=start + n) for n in range(24)]
    await bench.apply(events)
    calm = await bench.served(), await bench.rows("SELECT * FROM word_counts")
    assert [len(row[-1]) for row in calm[1]] == [3] * len(calm[1])
    await bench.start_over()
    random.Random(5).shuffle(events)
    for first in range(0, len(events), 2):
        await bench.apply(events[first : first + 2])
    assert (await bench.served(), await bench.rows("SELECT * FROM word_counts")) == calm


async def test_a_word_is_hidden_again_when_a_witness_is_revoked(bench):
    await bench.apply([met_by(one, source=one) for one in "abc"])
    for revoked, is_shown in (["c"], False), ([], True):
        async with leased(bench.services, "default") as lease:
            await leave_out(lease, revoked)
        assert await shows(bench) == is_shown


@pytest.mark.parametrize("expired", [False, True])
@pytest.mark.parametrize("target", [{"subject": "c"}, {"runs": {"of-c"}}])
async def test_a_word_is_hidden_again_when_a_witness_is_erased(bench, expired, target):
    start = time.time() - 100
    await bench.apply([met_by(one, at=start + n) for n, one in enumerate("abc")])
    if expired:
        await expire_events(bench.services, "default", now=time.time() + 400 * DAY)
    assert await shows(bench)
    await erase(bench.services, "default", Target(**target), "operator")
    assert not await shows(bench)


async def test_a_rare_words_evidence_expires_with_its_events(bench):
    await bench.apply([met_by("a")])
    await expire_events(bench.services, "default", now=time.time() + 400 * DAY)
    assert await bench.rows("SELECT * FROM word_counts") == []
    assert not await shows(bench)


async def test_a_lesson_whose_row_predates_the_evidence_is_covered(bench):
    await bench.apply([met_by("a"), step("zorq", run="plain", output="zorq: not found")])
    await bench.run("UPDATE lesson_counts SET of_subject = NULL")
    async with leased(bench.services, "default") as lease:
        await serve_everything(lease)
    assert not await shows(bench)
    assert await shows(bench, "zorq")


@needs_traces
async def test_labelled_names_stay_hidden(guard):
    lines = (SHARED / "cases" / "names.jsonl").read_text().splitlines()
    cases = list(map(json.loads, lines))
    shown = set()
    # Most of these are not passed on at all until a second subject has met them.
    for subject, times in ("one", 3), ("two", 1):
        for case in cases * times:
            call = {name: case[name] for name in ("tool", "args", "output")}
            guard.run(subject=subject).record_step(**call, ok=False)
        assert await guard.settle()
        warned = 0
        for case in cases:
            reader = guard.run(subject="other")
            briefing = await reader.briefing(tools=[case["tool"]])
            review = await reader.before_step(tool=case["tool"], args=case["reader_args"])
            warned += bool(review.warnings)
            if case["private"].lower() in (briefing.as_prompt() + review.as_prompt()).lower():
                shown.add(case["tool"])
    print(f"{len(cases) - len(shown)} of {len(cases)} hidden, {warned} warned")
    assert warned > len(cases) / 2
    assert not shown
