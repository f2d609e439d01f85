"""Failures go first, and an operator's work stops neither learning nor facts nor modes."""

import asyncio
import random
import time

import pytest

from forewarn_shared.wire.events import encode_event, new_id
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold import loops, recounting, turns
from forewarn_workers.fold.settle import fold_all, rebuild
from forewarn_workers.operate.controls import set_mode
from forewarn_workers.operate.erasing import erase
from forewarn_workers.operate.revoking import revoke
from forewarn_workers.store import shadow
from forewarn_workers.store.namespaces import Revocation
from forewarn_workers.store.target import Target
from support import recorded, step


def started(run, **more):
    return encode_event("run_started", at=time.time() - 5, source="coder", run=run, **more)


def successes(many, **more):
    return [step(f"ls dir{number}", ok=True, run=f"r{number}", **more) for number in range(many)]


async def test_a_failure_overtakes_the_successes_in_redis_and_in_postgres(bench):
    bench.configure(batch_size=10)
    await bench.publish([*successes(200), step("make", run="late")])
    await bench.consumer.consume()
    await loops.learn_from_failures(bench.services)
    assert (await bench.memory(command="make")).failures == 1
    assert await bench.rows("SELECT sum(successes) FROM action_counts") == [(0,)]

    await bench.apply([])
    assert await bench.rows("SELECT sum(failures), sum(successes) FROM action_counts") == [(1, 200)]


@pytest.mark.parametrize("named_by", ["its start", "its parent's start", "a success"])
async def test_a_failure_that_overtakes_stays_its_subjects(bench, named_by):
    whose = {"subject": "customer-7"}
    before = {
        "its start": [started("hers", **whose)],
        "its parent's start": [started("root", **whose), started("hers", parent="root")],
        "a success": [step("ls", ok=True, run="hers", **whose)],
    }[named_by]
    bench.configure(batch_size=10)
    failure = step("make", run="hers", output="no rule for user okonjo(4411)")
    await bench.publish([*successes(30), *before, *successes(30), failure])
    await bench.consumer.consume()
    await loops.learn_from_failures(bench.services)
    assert await bench.rows("SELECT of_subject FROM lesson_counts") == [(True,)]


async def test_events_that_teach_nothing_are_not_queued(bench):
    await bench.apply([step("make")])
    await bench.publish([encode_event("reasoning", at=time.time(), source="a", run="r", text="hm")])
    await bench.ingest()
    assert await bench.rows("SELECT event FROM unfolded") == []


async def test_counting_and_mining_do_not_need_the_lease(bench):
    await bench.apply([step("make")])
    missing = "bash: jq: command not found"
    story = [("jq . a", False, missing), ("apt-get install jq", True, ""), ("jq . a", True, "")]
    await bench.publish([step(one, ok=ok, output=said, run="r") for one, ok, said in story])
    await bench.ingest()
    async with leased(bench.services, "default"):
        for urgent in True, False:
            await turns.count_next(bench.services, "default", urgent=urgent)
        assert await turns.mine_turn(bench.services, "default")
    assert await bench.rows("SELECT kind FROM fixes") == [("prepare",)]


async def change_mode(bench):
    async with leased(bench.services, "default", wait=False) as lease:
        await set_mode(lease, "off", "operator")


@pytest.mark.parametrize("work", ["rebuild", "revocation of a time"])
async def test_learning_and_modes_go_on_while_days_are_recounted(bench, monkeypatch, work):
    old, new = [step("make", run="old"), *successes(5)], [step("make", run="new"), *successes(3)]
    await bench.apply([*old, *new])
    expected = await bench.served()
    await bench.start_over()
    await bench.apply(old)
    listed, swap = shadow.listed, shadow.swap

    async def learn_meanwhile(*arguments):
        monkeypatch.setattr(shadow, "listed", listed)
        await bench.apply(new)
        assert (await bench.memory(command="make")).failures == 2
        return await listed(*arguments)

    async def change_mode_meanwhile(*arguments):
        await swap(*arguments)
        await change_mode(bench)

    monkeypatch.setattr(shadow, "listed", learn_meanwhile)
    monkeypatch.setattr(shadow, "swap", change_mode_meanwhile)
    async with asyncio.timeout(60), leased(bench.services, "default", "operator") as lease:
        if work == "rebuild":
            assert await rebuild(lease) == len(old) + len(new)
        else:
            await revoke(lease, Revocation("coder", since=time.time() + 100), "operator")
    assert await bench.served() == expected


def busy_day(runs, seed, **more):
    pick, at = random.Random(seed), time.time() - 900
    errors = ["bash: jq: command not found", "permission denied", "connection timed out"]
    return [
        step(
            pick.choice(["make", "jq . a.json", "apt-get install jq", "git pull"]),
            ok=pick.random() < 0.6,
            output=pick.choice(errors),
            run=run,
            at=at + pick.random() * 800,
            **more,
        )
        for run in (new_id() for _ in range(runs))
        for _ in range(6)
    ]


@pytest.mark.parametrize("seed", range(3))
async def test_erasing_a_subject_equals_never_having_ingested_it(bench, seed):
    others, hers = busy_day(12, seed), busy_day(3, seed + 100, subject="customer-7")
    await bench.apply(others)
    never = await bench.served()
    await bench.apply(hers)
    assert await bench.served() != never
    await erase(bench.services, "default", Target(subject="customer-7"), "operator")
    assert await bench.served() == never


async def test_an_erasure_reads_few_of_the_other_events_and_holds_up_no_mode(bench, monkeypatch):
    hers = {"run": "hers", "subject": "customer-7"}
    await bench.apply([*busy_day(200, 0), step("make", output="permission denied", **hers)])
    read, tally_of = set(), recounting.tally_of

    async def watched(lease, readings, tally):
        read.update(one.event.id for one in readings)
        await change_mode(bench)
        return await tally_of(lease, readings, tally)

    monkeypatch.setattr(recounting, "tally_of", watched)
    await erase(bench.services, "default", Target(subject="customer-7"), "operator")
    assert 1 < len(read) < 100


async def test_workers_finish_a_revocation_whose_command_has_died(bench):
    await bench.apply([recorded("purge the cache", source="rogue"), step("make")])
    async with leased(bench.services, "default", "operator") as lease:
        await revoke(lease, Revocation("rogue"), "operator")
        lease.afterwards = None
    while await bench.rows("SELECT 1 FROM stale"):
        await loops.serve_stale(bench.services)
    assert await bench.memory(text="purge the cache") is None
    assert await bench.memory(command="make")


async def test_a_start_that_comes_while_its_step_is_counted_is_not_missed(bench):
    await bench.apply([step("ls", ok=True)])
    await bench.publish([step("make", run="hers", output="no user okonjo(4411)")])
    await bench.ingest()
    [(event,)] = await bench.rows("SELECT event FROM unfolded")
    async with leased(bench.services, "default", "gate") as lease:
        await turns.count_in(lease, [event], recounting.Reader(bench.services, "default"))
        await bench.publish([started("hers", subject="customer-7")])
        await bench.ingest()
        other = asyncio.create_task(turns.count_next(bench.services, "default", urgent=False))
        while not await bench.rows("SELECT 1 FROM pg_locks WHERE NOT granted"):
            assert not other.done()
            await asyncio.sleep(0.01)
    await other
    await fold_all(bench.services, "default")
    assert await bench.rows("SELECT of_subject, frequency FROM lesson_counts") == [(True, 1)]
