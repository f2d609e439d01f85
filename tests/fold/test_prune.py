import asyncio
import time

import pytest

from forewarn_shared.review import DAY
from forewarn_shared.wire.events import encode_event
from forewarn_shared.wire.keys import Keys
from forewarn_workers import jobs
from forewarn_workers.embedders import load_embedder
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold.prune import expire_events, prune
from forewarn_workers.fold.settle import rebuild
from forewarn_workers.meaning import Matcher
from forewarn_workers.search.embedding import Embedding
from forewarn_workers.search.following import Indexes
from support import eventually, recorded, step

WEAK, OFTEN, SEVERE, USED, FRESH = ACTIONS = [
    "reboot the printer",
    "email every customer",
    "drop the ledger",
    "skip the backup",
    "rename the branch",
]


@pytest.fixture
async def aged(bench):
    bench.configure(retention_days=400)
    old = time.time() - 90 * DAY
    events = [recorded(one, at=old) for one in (WEAK, OFTEN, OFTEN, USED)]
    await bench.apply([*events, recorded(SEVERE, at=old, severity="critical"), recorded(FRESH)])
    used = (await bench.memory(text=USED)).mistakes[0].id
    await bench.apply(
        [encode_event("warned", at=time.time(), source="x", step="s", lessons=[used])]
    )
    return bench


async def remembered(bench):
    return [action for action in ACTIONS if await bench.memory(text=action)]


async def test_only_what_is_weak_stale_unused_and_not_severe_goes(aged):
    preview = await prune(aged.services, "default", now=time.time(), dry_run=True)
    assert [one["trigger"] for one in preview["examples"]] == [WEAK]
    assert await remembered(aged) == ACTIONS
    for expected in 1, 0:
        summary = await prune(aged.services, "default", now=time.time(), dry_run=False)
        assert summary["lessons_removed"] == expected
    assert await remembered(aged) == [OFTEN, SEVERE, USED, FRESH]

    await aged.apply([recorded(WEAK)])
    assert await remembered(aged) == ACTIONS


async def test_a_pruned_lesson_leaves_every_index_and_no_orphan_stays(aged):
    services = aged.services
    matcher = Matcher(load_embedder(services.settings), services.settings)
    await Embedding(services, matcher).embed_batch()

    async def found(indexes):
        index = await indexes.current("default")
        return {one.text for one in index.nearest(matcher.vectors([WEAK])[0], 10, -1)}

    live = Indexes(services, matcher.space)
    assert await found(live) == set(ACTIONS)
    summary = await prune(services, "default", now=time.time(), dry_run=False)
    assert summary["vectors_removed"] == 1
    assert await found(live) == set(ACTIONS) - {WEAK}
    async with leased(services, "default") as lease:
        await rebuild(lease)
    for indexes in live, Indexes(services, matcher.space):
        assert await found(indexes) == set(ACTIONS) - {WEAK}
    counts = "SELECT (SELECT count(*) FROM texts), (SELECT count(*) FROM vectors)"
    assert await aged.rows(counts) == [(4, 4)]


async def test_counts_outlive_their_events_and_a_rebuild(bench):
    now = time.time()
    await bench.apply([step("make", at=now - 20 * DAY, run="a"), step("make", at=now, run="b")])
    before = await bench.served()
    await expire_events(bench.services, "default", now=now + 15 * DAY)
    assert await bench.rows("SELECT run FROM events") == [("b",)]
    async with leased(bench.services, "default") as lease:
        await rebuild(lease)
    assert await bench.served() == before


async def test_arq_runs_the_scheduled_jobs(aged):
    async def finished():
        return WEAK not in await remembered(aged) and await aged.redis.exists(
            Keys("default").snapshot
        )

    scheduler = asyncio.create_task(jobs.run_scheduler(aged.services))
    for job in jobs.schedule():
        await jobs.job_queue(aged.services).enqueue_job(job.name)
    assert await eventually(finished)
    aged.services.stopping.set()
    await scheduler
