"""What is stored as counts, fed and snapshotted does not grow with the traffic."""

import time
import uuid

import pytest

from forewarn_shared.actions import parse_call
from forewarn_shared.lessons import admission
from forewarn_shared.lessons.admission import Room, Tier, Total
from forewarn_shared.lessons.replica import CountTable, Replica
from forewarn_shared.review import DAY
from forewarn_shared.wire.events import encode_event, new_id
from forewarn_shared.wire.keys import Keys
from forewarn_workers import jobs
from forewarn_workers.feed.lease import leased
from forewarn_workers.feed.snapshots import Snapshots
from forewarn_workers.fold.prune import expire_events, prune
from forewarn_workers.transfer import archive
from forewarn_workers.transfer.importing import import_file
from support import changes, leave_out, step


def order(value, *, ok=True, at=None):
    call = {"tool": "get_order", "args": {"order_id": str(value)}, "ok": ok, "output": "no order"}
    return encode_event("step", at=at or time.time(), source="a", run=new_id(), step="s", **call)


def literal(value):
    return parse_call("get_order", {"order_id": str(value)}).terms[4].feature


async def served_counts(bench):
    return {feature: (failed, worked) for feature, failed, worked, _ in (await bench.served())[0]}


async def rows_in(bench, table):
    return (await bench.rows(f"SELECT count(*) FROM {table}"))[0][0]


async def test_random_ids_that_worked_are_never_fed_and_are_soon_dropped(bench):
    await bench.apply([order(uuid.uuid4()) for _ in range(10)])
    few = await served_counts(bench)
    await bench.apply([order(uuid.uuid4()) for _ in range(300)])
    assert (await served_counts(bench)).keys() == few.keys()
    assert {count[0] for change in await changes(bench) for count in change.counts} == few.keys()

    await expire_events(bench.services, "default", now=time.time() + 2 * DAY)
    assert await rows_in(bench, "feature_counts") == len(few)
    assert set((await served_counts(bench)).values()) == {(0, 310)}


async def test_a_random_id_is_served_once_it_fails_or_comes_again(bench):
    again, mended = uuid.uuid4(), uuid.uuid4()
    await bench.apply([order(again), order(mended)])
    await bench.apply([order(again), order(mended, ok=False)])
    served = await served_counts(bench)
    assert (served[literal(again)], served[literal(mended)]) == ((0, 2), (1, 1))


async def test_only_the_latest_one_offs_are_served_and_caches_follow(bench, monkeypatch):
    monkeypatch.setitem(admission.CAPACITY, Tier.RARELY_WORKED, 40)
    await bench.apply([order("A1", ok=False), *(order("B2") for _ in range(3))])
    for start in range(100, 160, 10):
        await bench.apply([order(f"C{number}") for number in range(start, start + 10)])
    served = await served_counts(bench)
    assert {literal("A1"), literal("B2"), literal("C159")} <= served.keys()
    assert literal("C100") not in served
    assert len(served) < 60

    cache = Replica()
    for change in await changes(bench):
        cache.apply(change)
    assert [cache.counts.get(literal(one)).worked for one in ("C100", "C159")] == [0, 1]


def test_the_feed_carries_a_limited_number_of_first_successes_and_every_failure():
    many = admission.CAPACITY[Tier.RARELY_WORKED] + 5_000
    totals = [Total(one, one < 10, one >= 10, 0, float(one), False, None) for one in range(many)]
    tiers = [tier for _, tier in Room().admit(totals, now=1000.0)]
    assert tiers.count(Tier.FAILED_ONCE) == 10
    assert tiers.count(Tier.RARELY_WORKED) == pytest.approx(many - 5_000, abs=2)


def test_a_full_bucket_keeps_the_greater_evidence_and_counts_the_loss():
    table = CountTable(8)
    for feature in range(1, 9):
        table.put(feature << 32, 2, 0, 0)
    table.put(9 << 32, 0, 1, 0)
    assert [table.get(feature << 32).failed for feature in range(1, 9)] == [2] * 8
    assert table.evicted == 1


@pytest.fixture
async def months(bench):
    bench.configure(retention_days=400)
    days = [time.time() - day * DAY for day in range(100)]
    await bench.apply(
        [step("make", run=new_id(), at=at, source=who) for at in days for who in ("ana", "bo")]
    )
    bench.configure(retention_days=30)
    return bench


async def test_old_days_are_rolled_up_and_a_revocation_stays_exact(months):
    before = await months.served()
    await expire_events(months.services, "default", now=time.time())
    assert await months.served() == before
    for table in "action_counts", "lesson_counts", "cause_counts":
        assert await rows_in(months, table) <= 2 * (32 + 4)
    async with leased(months.services, "default", "operator") as lease:
        await leave_out(lease, ["bo"])
    assert set((await served_counts(months)).values()) == {(100, 0)}
    assert (await months.memory(command="make")).mistakes[0].runs == 100


async def test_an_export_from_before_a_roll_up_adds_nothing_twice(months, tmp_path):
    before, path = await months.served(), tmp_path / "export.jsonl"
    async with leased(months.services, "default") as lease:
        with path.open("w") as out:
            await archive.write(lease.tx, lease.namespace, out)
    await expire_events(months.services, "default", now=time.time())
    await import_file(months.services, "default", path, actor="operator")
    assert await months.served() == before


async def test_a_pruned_lesson_leaves_no_row_in_the_end(bench):
    await bench.apply([step("frobnicate --all", run="once")])
    later = time.time() + 130 * DAY
    await prune(bench.services, "default", now=later, dry_run=False)
    await expire_events(bench.services, "default", now=later)
    assert await bench.served() == ([], [])
    for table in "feature_counts", "action_counts", "lesson_counts", "lesson_rulings":
        assert await rows_in(bench, table) == 0


async def test_an_unchanged_namespace_takes_no_snapshot(bench, monkeypatch):
    await bench.apply([step("make")])
    await jobs.snapshots({"services": bench.services})
    assert await bench.redis.exists(Keys("default").snapshot)
    monkeypatch.setattr("forewarn_workers.feed.snapshots.read_snapshot", pytest.fail)
    await jobs.snapshots({"services": bench.services})
    await Snapshots(bench.services).write("default")
