"""The fleet's counters add up, whatever happens to those who count."""

import asyncio
import time

import pytest
from prometheus_client import generate_latest
from redis.asyncio.client import Pipeline

from deployment.probing import samples
from forewarn import Guard, GuardrailTriggered
from forewarn._link import publisher
from forewarn._link.publisher import Reporter
from forewarn._metrics import Metrics
from forewarn_shared.review import DAY
from forewarn_shared.wire.events import EVENT_FIELD
from forewarn_shared.wire.keys import NAMESPACES, Keys
from forewarn_workers.fold.prune import prune
from forewarn_workers.monitoring.counting import counting_reviews
from forewarn_workers.monitoring.fleet import Fleet
from forewarn_workers.monitoring.lag import oldest_event_age
from forewarn_workers.monitoring.metrics import COUNTED
from forewarn_workers.runtime.services import connect
from forewarn_workers.runtime.streams import GROUP, join_group
from support import CLONE, eventually, python, recorded, step, teach

AGENT = """
import os, sys
from forewarn import SyncGuard
guard = SyncGuard(sys.argv[1], namespace=sys.argv[2], close_timeout=30)
guard.record("push the tag", "rejected")
if (child := os.fork()) == 0:
    guard.record("push the branch", "rejected")
else:
    os.waitpid(child, 0)
"""


async def scrape(services, name="default"):
    seen = samples(generate_latest(await Fleet(services).read()).decode())
    return {key[0]: value for key, value in seen.items() if key[1:] == (name,)}


@pytest.fixture
async def live(stack, namespace):
    async with connect(stack.settings) as services:
        yield lambda: scrape(services, namespace)


@pytest.fixture
def reporting(bench):
    metrics = Metrics()
    return metrics, Reporter(bench.redis, Keys("default"), metrics)


def test_each_counter_of_a_client_is_one_of_the_fleet():
    assert Metrics().snapshot({})["counters"].keys() <= {metric.name for metric in COUNTED}


async def test_processes_that_fork_and_never_close_are_each_counted_once(options, live):
    for _ in range(2):
        python(AGENT, options["url"], options["namespace"])
    seen = await live()
    assert seen["records_total"] == seen["events_sent_total"] == 4


async def test_an_open_guard_reports_as_it_goes_and_a_reopened_one_repeats_nothing(
    options, live, monkeypatch
):
    async def blocked():
        return (await live()).get("reviews_blocked_total")

    monkeypatch.setattr(publisher, "_EVERY", 0.05)
    guard = Guard(**options)
    async with guard:
        await teach(guard, runs=8)
        with pytest.raises(GuardrailTriggered):
            await guard.before_step(**CLONE, policy="block", min_confidence=0.1)
        assert await eventually(blocked) == 1
    async with guard:
        await guard.before_step(tool="bash", args={"command": "ls"})
    seen, own = await live(), guard.metrics()
    assert (seen["reviews_total"], seen["reviews_blocked_total"]) == (2, 1)
    for name in "review_confidence_average", "review_confidence_total", "last_review_confidence":
        assert seen[name] == pytest.approx(own["gauges"][name])
    assert seen["review_confidence_average"] > 0


async def test_a_report_whose_answer_was_lost_is_not_added_again(bench, reporting, monkeypatch):
    (metrics, reporter), execute = reporting, Pipeline.execute

    async def unanswered(pipeline):
        await execute(pipeline)
        raise ConnectionError

    metrics.count("records_total", 5)
    with monkeypatch.context() as patched:
        patched.setattr(Pipeline, "execute", unanswered)
        await reporter.report(30)
    assert metrics.reported == {}
    metrics.count("records_total", 2)
    await asyncio.gather(reporter.report(30), reporter.report(30))
    assert (await scrape(bench.services))["records_total"] == 7


async def test_counts_wait_out_a_full_redis_and_outlive_their_receipt(bench, reporting):
    metrics, reporter = reporting
    metrics.count("events_dropped_buffer_full_total", 3)
    await bench.redis.config_set("maxmemory", 1)
    try:
        await reporter.report(30)
    finally:
        await bench.redis.config_set("maxmemory", 0)
    await reporter.report(30)
    receipt = Keys("default").reported(metrics.id)
    assert await bench.redis.ttl(receipt) > 0
    await bench.redis.delete(receipt)
    metrics.count("events_dropped_buffer_full_total")
    await reporter.report(30)
    assert (await scrape(bench.services))["events_dropped_buffer_full_total"] == 4


async def test_a_workers_reviews_are_counted_by_kind(bench):
    async def review(name, body):
        warnings = [{"confidence": 0.9}, {"confidence": 0.5}]
        verdict = {"status": "degraded", "objection": "block", "again": False, "hold": False}
        return {"findings": {"warnings": warnings}, **verdict, **body}

    counted = counting_reviews(bench.redis, review)
    await bench.redis.sadd(NAMESPACES, "default")
    await counted("default", {"policy": "block"})
    await counted("default", {"policy": "record_only"})
    seen = await scrape(bench.services)
    for kind in "", "_skipped", "_degraded", "_blocked":
        assert seen[f"reviews{kind}_total"] == 1
    assert (seen["review_warnings_total"], seen["last_review_confidence"]) == (2, 0.9)


async def test_lag_follows_an_event_through_each_queue(bench):
    async def lag():
        seen = await scrape(bench.services)
        waited = 100 <= seen["ingest_lag_seconds"] < 1000
        return seen["events_to_ingest"], waited, seen.get("events_to_fold", 0)

    stream, long_ago = Keys("default").events, int((time.time() - 100) * 1000)
    await bench.redis.xadd(stream, {EVENT_FIELD: step("make")}, id=long_ago)
    await bench.publish([b"not an event"])
    assert await lag() == (2, True, 0)
    await join_group(bench.redis, stream)
    await bench.redis.xreadgroup(GROUP, "gone", {stream: ">"}, count=1)
    assert await lag() == (2, True, 0)
    bench.configure(reclaim_after=0.01)
    await bench.ingest()
    assert await lag() == (0, False, 1)
    seen = await scrape(bench.services)
    assert seen["dead_letters"] == seen["events_dead_lettered_total"] == 1


async def test_nothing_waits_behind_the_largest_id(bench):
    stream, largest = Keys("default").events, f"{2**64 - 1}-{2**64 - 1}"
    await bench.redis.xadd(stream, {EVENT_FIELD: step("make")}, id=largest)
    await bench.redis.xgroup_create(stream, GROUP, largest)
    assert await oldest_event_age(bench.redis, stream) == 0


async def test_a_feed_is_stale_without_a_heartbeat(bench, live, guard):
    await bench.apply([step("make")])
    await bench.redis.delete(Keys("default").head)
    assert (await scrape(bench.services))["heartbeat_age_seconds"] == 60
    await teach(guard)
    assert (await live())["heartbeat_age_seconds"] < 60


async def test_lessons_repeats_and_prunes_are_counted(bench):
    await bench.apply([recorded("push the tag") for _ in range(3)] + [recorded("drop the index")])
    for dry_run in True, False:
        await prune(bench.services, "default", now=time.time() + 100 * DAY, dry_run=dry_run)

    async def sized():
        return (seen := await scrape(bench.services)).get("mistake_lessons") and seen

    seen = await eventually(sized)
    assert (seen["mistake_lessons"], seen["removed_lessons"]) == (1, 1)
    assert seen["repeated_sightings"] == 2
    assert seen["prune_runs_total"] == seen["prune_lessons_removed_total"] == 1


async def test_junk_in_a_namespace_spoils_no_other_and_replays_leave_no_series(bench):
    await bench.redis.sadd(NAMESPACES, "broken", "junk", 'no "name"', "scratch.1", "zoo")
    await bench.redis.set(Keys("broken").counters, "not a hash")
    junk = {"reviews_total": "many", "records_total": "nan", "new": 1, "cache_loads_total": 2}
    await bench.redis.hset(Keys("junk").counters, mapping=junk)
    seen = samples(generate_latest(await Fleet(bench.services).read()).decode())
    assert {key[1] for key in seen if key[0] == "reviews_total"} == {"junk", "zoo"}
    assert [seen.get((name, "junk")) for name in junk] == [0, 0, None, 2]
    assert seen["server_up", "redis"] == 1
