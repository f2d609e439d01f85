"""How long the console's figures take to add up and to read, with many stored events."""

import argparse
import asyncio
import math
import time
from collections.abc import Awaitable, Callable

from forewarn_shared.review import DAY
from forewarn_shared.settings import Settings
from forewarn_workers.activity.adding_up import catch_up
from forewarn_workers.activity.overview import impact, overview
from forewarn_workers.activity.runs import list_runs, timeline
from forewarn_workers.feed.lease import leased
from forewarn_workers.local.stack import local_stack
from forewarn_workers.operate.controls import set_hold_out
from forewarn_workers.runtime.services import Services, connect
from forewarn_workers.store import arrivals

NAME, EACH = "bench", 20
# Straight into the table: through the stream, the fold would take most of the time.
_FILL = f"""
WITH stored AS (
    INSERT INTO events (namespace, id, version, kind, source, at, position, run, step, ok, body)
    SELECT :name, r || '-' || n, 1, kind, 'coder', at, n, 'run-' || r, step, ok,
           json_strip_nulls(json_build_object(
               'v', 1, 'id', r || '-' || n, 'kind', kind, 'source', 'coder', 'at', at, 'ok', ok,
               'step', step, 'tool', 'bash', 'output', repeat('some output ', 30), 'cost', 0.01,
               'success', true, 'lessons', CASE n WHEN 2 THEN ARRAY[repeat('a', 16)] END,
               'experiment', CAST(:experiment AS text), 'family', r::text,
               'arm', CASE r % 10 WHEN 0 THEN 'held_out' ELSE 'guarded' END))::text
    FROM generate_series(CAST(:first AS int), :first + 99) r, generate_series(0, {EACH - 1}) n,
         LATERAL (SELECT CAST(:began AS float8) + r * CAST(:gap AS float8) + n AS at,
                         greatest(n, 3)::text AS step, (r + n) % 7 > 0 AS ok,
                         CASE n WHEN 0 THEN 'run_started' WHEN 1 THEN 'enrolled'
                                WHEN 2 THEN 'warned' WHEN {EACH - 1} THEN 'run_finished'
                                ELSE 'step' END AS kind) made
    RETURNING namespace, run, at)
{arrivals.noting("stored")}"""


async def measure(services: Services, runs: int) -> None:
    async with leased(services, NAME) as lease:
        experiment = await set_hold_out(lease, 0.1, "bench")
    assert experiment is not None
    # Forwards from now, since runs from before an experiment are no part of it.
    values = {"name": NAME, "began": time.time(), "gap": 30 * DAY / runs}
    async with services.database.transaction() as tx:
        for first in range(0, runs, 100):
            await tx.run(_FILL, first=first, experiment=experiment.id, **values)
        began, used = time.monotonic(), time.process_time()
    await catch_up(services, NAME, math.inf)
    print(f"adding up: {runs * EACH / (time.monotonic() - began):,.0f} events/s")
    print(f"  Python's part: {(time.process_time() - used) / runs / EACH * 1e6:.0f} µs an event")
    readings: dict[str, Callable[[], Awaitable[object]]] = {
        "overview of 30 days": lambda: overview(services, NAME),
        "a page of runs": lambda: list_runs(services, NAME),
        "a filter that no run passes": lambda: list_runs(services, NAME, having="loops"),
        "runs that drifted": lambda: list_runs(services, NAME, having="drift"),
        "a timeline": lambda: timeline(services, NAME, "run-7"),
        "impact": lambda: impact(services, NAME),
    }
    for label, read in readings.items():
        times = []
        for _ in range(9):
            began = time.monotonic()
            await read()
            times.append(time.monotonic() - began)
        print(f"{label}: {sorted(times)[4] * 1000:.0f} ms")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--events", type=int, default=2_000_000)
    runs = parser.parse_args().events // EACH

    async def connected(settings: Settings) -> None:
        async with connect(settings) as services:
            await measure(services, runs)

    with local_stack(Settings(log_level="warning"), None, 0) as stack:
        asyncio.run(connected(stack.settings))


if __name__ == "__main__":
    main()
