"""Times the console's pages over many lessons, which are written straight into the tables.

Usage: python ops/bench/console.py [LESSONS]
"""

import asyncio
import statistics
import sys
import time

import httpx

from forewarn_shared.hashing import to_hex
from forewarn_shared.settings import Settings
from forewarn_workers.activity.adding_up import catch_up
from forewarn_workers.feed.lease import leased
from forewarn_workers.local.stack import local_stack
from forewarn_workers.runtime.services import connect
from forewarn_workers.store import access, arrivals
from forewarn_workers.web.listening import address, listen

# Each lesson has two sources, which have each failed once and been warned once.
_ROWS = """FROM generate_series(1, :lessons) n, generate_series(0, 1) copy,
           LATERAL (SELECT 'agent-' || (n + copy) % 40 AS source, 'run-' || copy || n / 10 AS run,
                           CAST(:now AS float8) - n * 5 AS at, n || '.' || copy AS id) made,
           LATERAL (SELECT floor(at / 86400) AS period) dated"""
_FILL = [
    f"""INSERT INTO lesson_counts (namespace, lesson, source, period, signature, ok, recorded,
            frequency, runs, severity, last_seen, earliest, trigger, feedback, outcome,
            search_text, tripwire, origins)
        SELECT 'default', n, source, period, n, false, false, 1 + 5000 / n, 1, 1, at, id,
               'bash: deploy --service ' || md5(n::text), 'error: no such service ' || md5(id), '',
               'deploy ' || md5(n::text), '', '{{}}' {_ROWS}""",
    f"""INSERT INTO action_counts (namespace, signature, source, period, failures, successes,
                                   worked_at)
        SELECT 'default', n, source, period, 1 + 5000 / n, 0, '{{}}' {_ROWS}""",
    f"""INSERT INTO events (namespace, id, version, kind, source, at, position, run, step, ok, body)
        SELECT 'default', kind || id, 1, kind, source, at, 0, run, id, false,
               json_build_object('v', 1, 'id', kind || id, 'kind', kind, 'source', source, 'at', at,
                                 'run', run, 'step', id)::jsonb || more::jsonb
        {_ROWS}, LATERAL (VALUES
            ('step', json_build_object('tool', 'bash', 'ok', false, 'output', md5(id))),
            ('warned', json_build_object('lessons', ARRAY[lpad(to_hex(n), 16, '0')]))
        ) kinds (kind, more)""",
    arrivals.noting("events"),
]
_PAGES = [
    "",
    "/lessons",
    "/lessons?order=last_seen",
    "/lessons?page=1000",
    "/lessons?q=deploy+c4ca4238",
    f"/lessons/{to_hex(1)}",
    "/runs",
    "/runs/show?id=run-01",
    "/inbox",
    "/sources",
]


async def fill(settings: Settings, lessons: int) -> str:
    """Returns an operator's token."""
    async with connect(settings.model_copy(update={"database_timeout": 600})) as services:
        async with leased(services, "default") as lease:
            for statement in _FILL:
                await lease.tx.run(statement, lessons=lessons, now=time.time())
        await catch_up(services, "default", patience=600)
        async with services.database.statements() as tx:
            await tx.run("VACUUM ANALYZE")
            who = "default", "bench"
            return (await access.create(tx, *who, "operator", at=time.time(), actor="bench"))[1]


def main(lessons: int) -> None:
    settings = Settings(http_port=0, log_level="warning")
    with (
        listen(settings) as listener,
        local_stack(settings, None, listener=listener) as stack,
        httpx.Client(base_url=address(listener), timeout=120, trust_env=False) as client,
    ):
        client.post("/console/sign-in", data={"key": asyncio.run(fill(stack.settings, lessons))})
        print(f"{lessons:,} lessons; the median of 7 requests")
        for page in _PAGES:
            answers = [client.get(f"/console{page}").raise_for_status() for _ in range(7)]
            took = statistics.median(one.elapsed.total_seconds() for one in answers)
            print(f"{took * 1000:7,.0f} ms  /console{page}", flush=True)


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
