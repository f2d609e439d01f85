"""An event that reached Redis takes effect once, and a bad one stops nothing."""

import asyncio
import json
import time

import pytest
from structlog.testing import capture_logs

from forewarn_shared.review import DAY
from forewarn_shared.wire.events import EVENT_FIELD
from forewarn_shared.wire.keys import Keys
from forewarn_workers.ingest import intake
from forewarn_workers.ingest.intake import losses
from forewarn_workers.runtime.streams import GROUP, backlog, join_group, tidy
from support import step

KEYS = Keys("default")


async def stored(bench):
    return (await bench.rows("SELECT count(*) FROM events"))[0][0]


async def deliver_to_a_doomed_worker(bench, count):
    await bench.publish([step(f"job {number}") for number in range(count)])
    await join_group(bench.redis, KEYS.events)
    await bench.redis.xreadgroup(GROUP, "doomed", {KEYS.events: ">"})


async def test_all_that_a_dead_worker_held_is_taken_over(bench):
    await deliver_to_a_doomed_worker(bench, 8)
    await asyncio.sleep(0.01)
    await tidy(bench.redis, KEYS.events, consumer_gone_ms=0)
    assert await bench.redis.xlen(KEYS.events) == 8
    assert len(await bench.redis.xinfo_consumers(KEYS.events, GROUP)) == 1

    bench.configure(reclaim_after=0.005, batch_size=3)
    await bench.ingest()
    assert await stored(bench) == 8
    await asyncio.sleep(0.01)
    await tidy(bench.redis, KEYS.events, consumer_gone_ms=0)
    assert await bench.redis.xlen(KEYS.events) == 0
    assert await bench.redis.xinfo_consumers(KEYS.events, GROUP) == []


async def test_trimming_spares_what_any_group_has_yet_to_read(bench):
    await bench.publish([step("one")])
    await bench.redis.xgroup_create(KEYS.events, "archive", id="0")
    await bench.ingest()
    await tidy(bench.redis, KEYS.events)
    assert await bench.redis.xlen(KEYS.events) == 1


@pytest.mark.parametrize("commits", [True, False])
async def test_a_failed_or_unconfirmed_commit_is_retried_and_counted_once(bench, commits):
    real = intake.events.insert

    async def cut_off(*arguments):
        if commits:
            await real(*arguments)
        raise ConnectionResetError

    await bench.publish([step("make")])
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ConnectionResetError):
        patch.setattr(intake.events, "insert", cut_off)
        await bench.ingest()
    assert await backlog(bench.redis, KEYS.events) == 1
    await bench.apply([])
    assert (await bench.memory(command="make")).failures == 1


async def test_bad_events_become_dead_letters_and_the_rest_go_on(bench):
    no_result = json.loads(step("make"))
    del no_result["ok"]
    bad = [b"\xff{", b"[]", b"[" * 50_000, b'{"v":1,"kind":"wish"}', json.dumps(no_result)]
    await bench.redis.xadd(KEYS.events, {"other": "field"})
    await bench.apply([step("make"), *bad, step("make")])
    assert await stored(bench) == 2
    letters = [fields for _, fields in await bench.redis.xrange(KEYS.dead_letters)]
    assert len(letters) == (await losses(bench.redis, KEYS))["events_dead_lettered"] == 6
    assert letters[-1][b"reason"] == b"step.ok: Field required"
    assert json.loads(letters[-1][EVENT_FIELD]) == no_result


async def test_text_from_any_producer_is_cleaned(bench):
    event = {**json.loads(step("make")), "output": "a\x00b\udc80", "args": {"n": float("nan")}}
    await bench.apply([json.dumps(event)])
    [(body,)] = await bench.rows("SELECT body::jsonb->>'output' FROM events")
    assert body == "a\ufffdb\ufffd"


async def test_events_older_than_the_stored_ids_are_refused_and_counted(bench):
    now = time.time()
    await bench.apply([step("a", at=now - 31 * DAY), step("b", at=now + 2 * DAY), step("c")])
    assert await stored(bench) == 2
    assert await bench.rows("SELECT id FROM events WHERE at > :soon", soon=now + 3600) == []
    assert (await losses(bench.redis, KEYS))["events_refused"] == 1


async def test_an_entry_trimmed_by_someone_else_is_counted_as_lost(bench):
    await deliver_to_a_doomed_worker(bench, 3)
    await bench.redis.xtrim(KEYS.events, maxlen=1, approximate=False)
    bench.configure(reclaim_after=0.005)
    await bench.ingest()
    assert await stored(bench) == 1
    assert (await losses(bench.redis, KEYS))["events_lost"] == 2


async def test_a_newer_event_waits_for_a_newer_worker(bench):
    newer = json.dumps({**json.loads(step("make")), "v": 2})
    bench.configure(reclaim_after=0.005)
    await bench.apply([newer, step("make")])
    await bench.consumer.consume()
    assert await bench.redis.xlen(KEYS.waiting) == 1
    assert await bench.redis.xlen(KEYS.dead_letters) == 0

    # As an older worker would have set aside an event of today's version.
    await bench.redis.xadd(KEYS.waiting, {EVENT_FIELD: step("make")})
    await bench.consumer.consume()
    await bench.ingest()
    assert (await stored(bench), await bench.redis.xlen(KEYS.waiting)) == (2, 1)


async def test_after_redis_returns_empty_the_group_is_made_again(bench):
    await bench.apply([step("make")])
    await bench.redis.flushdb()
    with capture_logs() as logs:
        await bench.apply([step("make")])
    assert await stored(bench) == 2
    assert "redis_came_back_empty" in [entry["event"] for entry in logs]
