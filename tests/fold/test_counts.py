"""Counts are a function of the set of events, and of nothing else."""

import asyncio
import random
import time

import pytest

from forewarn_shared.lessons import sighting
from forewarn_shared.review import DAY
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold import loops
from forewarn_workers.fold.settle import fold_all, rebuild
from support import leave_out, recorded, step

COMMANDS = ["make", "make install", "pip install lxml", "ls /srv", "git pull", "npm test"]


@pytest.fixture
def history():
    """Three sources over three days, with runs that repeat themselves and cross midnight."""
    pick, start = random.Random(4), time.time() - 3 * DAY
    events = []
    for number in range(240):
        source, at = pick.choice(["ana", "bo", "cy"]), start + number * 1000
        if number % 12 == 0:
            action = pick.choice(["purge the cache", "Purge the cache.", "rotate the keys"])
            event = recorded(action, ok=pick.random() < 0.3, source=source, at=at)
        else:
            error = f"error {pick.randrange(900)}: {pick.choice(['timed out', 'not found'])}"
            details = {"ok": pick.random() < 0.5, "output": error, "run": f"run-{number // 20}"}
            event = step(pick.choice(COMMANDS), **details, source=source, at=at)
        events.append((source, event))
    return events


async def test_shuffled_and_duplicated_events_give_identical_counts(bench, history):
    events = [event for _, event in history]
    await bench.apply(events)
    calm = await bench.served()
    assert all(calm)

    await bench.start_over()
    bench.configure(batch_size=17)
    twice = events * 2
    random.Random(1).shuffle(twice)
    for start in range(0, len(twice), 60):
        await bench.apply(twice[start : start + 60])
    assert await bench.served() == calm


async def test_workers_that_share_a_backlog_give_identical_counts(bench, history):
    events = [event for _, event in history]
    await bench.apply(events)
    calm = await bench.served()

    await bench.start_over()
    bench.configure(batch_size=7)
    await bench.publish(events)
    await bench.ingest()
    await asyncio.gather(*(fold_all(bench.services, "default") for _ in range(4)))
    assert len(await bench.rows("SELECT DISTINCT shard FROM feature_counts")) > 1
    assert await bench.served() == calm


async def test_a_rebuild_gives_identical_counts(bench, history):
    await bench.apply([event for _, event in history])
    before = await bench.served()
    await bench.run("UPDATE feature_counts SET failed = 99")
    await bench.run("DELETE FROM lesson_counts")
    async with leased(bench.services, "default") as lease:
        assert await rebuild(lease) == len(history)
    assert await bench.served() == before


async def test_leaving_a_source_out_equals_never_having_ingested_it(bench, history):
    await bench.apply([event for source, event in history if source != "bo"])
    never = await bench.served()
    await bench.start_over()
    await bench.apply([event for _, event in history])
    whole = await bench.served()
    assert whole != never
    for sources, expected in (["bo"], never), ([], whole):
        async with leased(bench.services, "default") as lease:
            await leave_out(lease, sources)
        assert await bench.served() == expected


async def test_a_run_counts_once_for_the_fleet_however_often_it_repeats(bench):
    at = time.time()
    for _ in range(3):
        await bench.apply([step("make", run="stubborn", at=at)])
    await bench.apply([step("make", run="other", at=at)])
    counts, _ = await bench.served()
    assert {failed for _, failed, _, _ in counts} == {2}
    [lesson] = (await bench.memory(command="make")).mistakes
    assert (lesson.frequency, lesson.runs) == (4, 2)


async def test_workers_that_save_one_lesson_at_once_leave_one_record(bench):
    bench.configure(batch_size=1)
    first, second = recorded("purge the cache"), recorded("purge the cache")
    await bench.publish([first, second, first])
    await bench.ingest()
    await asyncio.gather(*(fold_all(bench.services, "default") for _ in range(3)))
    [lesson] = (await bench.memory(text="purge the cache")).mistakes
    assert lesson.frequency == 2


async def test_actions_that_share_an_error_keep_their_own_outcomes(bench):
    outcomes = {"purge the cache": "a slow morning", "drop the ledger": "a lost year"}
    await bench.apply([recorded(one, "denied", outcome=then) for one, then in outcomes.items()])
    for action, outcome in outcomes.items():
        assert [one.outcome for one in (await bench.memory(text=action)).mistakes] == [outcome]


async def test_an_event_that_cannot_be_counted_stops_no_other(bench, monkeypatch):
    real = sighting.action_of
    monkeypatch.setattr(sighting, "action_of", lambda e: 1 / 0 if e.source == "odd" else real(e))
    await bench.apply([step("make", source="odd"), step("make")])
    assert (await bench.memory(command="make")).failures == 1
    assert await bench.redis.xlen("forewarn:default:dead-letters") == 1


async def test_counts_of_older_features_are_rebuilt_by_the_next_fold(bench):
    await bench.apply([step("make")])
    before = await bench.served()
    await bench.run("UPDATE namespaces SET features_version = 0")
    await bench.run("UPDATE feature_counts SET feature = ~feature")
    await loops.upgrade_namespaces(bench.services)
    assert await bench.served() == before
