"""Whether a namespace stays the same size under months of traffic."""

import asyncio
import time

import psutil
from redis import Redis as SyncRedis

from bench import rig
from bench.ingest import Events, fresh
from bench.measuring import say
from forewarn_shared.review import DAY
from forewarn_shared.settings import Settings
from forewarn_workers.fold.prune import expire_events
from forewarn_workers.runtime.services import connect


def run(settings: Settings, events: Events, rounds: int = 10) -> None:
    print(f"Soak: the same {len(events):,} events {rounds} times; megabytes after each round")
    roles = ["ingest", "fold", "embed", "search", "jobs"]
    sizes: dict[str, list[float]] = {"client": [], "worker": [], "Redis": []}
    with rig.workers(settings, 1, roles) as [worker], rig.guard(settings, "soak") as guard:
        client = SyncRedis.from_url(settings.url or "")
        for _ in range(rounds):
            rig.load(settings, "soak", fresh(events))
            guard.settle(rig.PATIENCE)
            time.sleep(settings.reclaim_after / 3 + 1)
            sizes["client"].append(psutil.Process().memory_info().rss)
            sizes["worker"].append(psutil.Process(worker.process.pid).memory_info().rss)
            sizes["Redis"].append(client.info("memory")["used_memory"])  # type: ignore[index]
    for name, values in sizes.items():
        say(name, " ".join(f"{value / 1e6:.0f}" for value in values))
    say("rows of events, before and after retention", asyncio.run(_retention(settings)))


async def _retention(settings: Settings) -> str:
    sql = "SELECT count(*) FROM events WHERE namespace = 'soak'"
    async with connect(settings) as services, services.database.statements() as tx:
        before = await tx.value(sql)
        await expire_events(services, "soak", now=time.time() + (settings.retention_days + 2) * DAY)
        return f"{before:,}; {await tx.value(sql):,}"
