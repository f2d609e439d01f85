"""The real pg_dump and pg_restore, run as docs/operations.md says."""

import asyncio
import contextlib
import os

import asyncpg
import pytest

from forewarn import Guard
from forewarn_shared.settings import Settings
from forewarn_shared.wire.keys import Keys
from forewarn_workers.local.programs import find_postgres
from forewarn_workers.local.stack import local_stack
from forewarn_workers.runtime.services import connect
from forewarn_workers.store import transfer
from forewarn_workers.worker import run_worker
from operate import manual
from support import CLONE, Bench, eventually, teach

BUILD = {"tool": "bash", "args": {"command": "make release"}}
DEPLOY = {"tool": "bash", "args": {"command": "helm upgrade shop"}}
PATIENT = {"deadline": 20, "connect_timeout": 20, "stale_after": 50}


@contextlib.asynccontextmanager
async def worker(settings):
    async with connect(settings) as services:
        task = asyncio.create_task(run_worker(services, ["ingest", "fold", "embed", "search"]))
        try:
            yield Bench(services)
        finally:
            services.stopping.set()
            await task


@pytest.fixture
def run(tmp_path):
    def run(program, settings):
        path = f"{find_postgres().parent}{os.pathsep}{os.environ['PATH']}"
        variables = {"PATH": path, "FOREWARN_DATABASE_URL": settings.database_url}
        manual.run(manual.block(program), variables, tmp_path)

    return run


async def empty_the_database(stack, settings):
    connection = await asyncpg.connect(settings.database_url)
    name = await connection.fetchval("SELECT current_database()")
    await connection.close()
    admin = await asyncpg.connect(stack.settings.database_url)
    await admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
    await admin.execute(f"CREATE DATABASE {name}")
    await admin.close()


async def contents(settings):
    connection = await asyncpg.connect(settings.database_url)
    rows = {
        table: sorted(row[0] for row in await connection.fetch(f"SELECT t::text FROM {table} t"))
        for table in transfer.tables()
    }
    await connection.close()
    return rows


async def known(guard):
    """Which of the calls it warns of, or `None` while it does not vouch for its answers."""
    reviews = [await guard.before_step(**call) for call in (CLONE, BUILD, DEPLOY)]
    if all(review.status == "checked" for review in reviews):
        return [bool(review.warnings) for review in reviews]
    return None


async def test_a_backup_restores_whole_into_empty_servers(bench, run):
    settings = bench.services.settings
    async with worker(settings), Guard(settings.url, **PATIENT) as guard:
        guard.record("restart the mail server", "queued mail was lost")
        await guard.facts.write("deploy.region", "north")
        await teach(guard, runs=2)
        run("pg_dump", settings)
        before = await contents(settings)
    with local_stack(Settings(log_level="warning"), None, workers=0) as fresh:
        run("pg_restore", fresh.settings)
        assert await contents(fresh.settings) == before
        async with worker(fresh.settings), Guard(fresh.settings.url, **PATIENT) as guard:
            await teach(guard, BUILD)
            assert await known(guard) == [True, True, False]
            assert (await guard.before_step("reboot the mail server")).warnings
            assert (await guard.facts.read("deploy.region")).text == "north"


@pytest.mark.parametrize("redis", ["kept", "long without workers", "lost"])
async def test_live_clients_come_to_agree_with_an_older_backup(stack, bench, run, redis):
    settings = bench.services.settings
    quiet = {**PATIENT, "policy": "shadow", "connect_timeout": 0.01}
    async with Guard(settings.url, **quiet) as guard:
        async with worker(settings):
            await teach(guard)
            await guard.facts.write("deploy.region", "north")
            run("pg_dump", settings)
            for _ in range(3):
                await teach(guard, BUILD)
            await guard.facts.write("deploy.window", "mondays")
            assert await guard.settle()
            assert (await guard.before_step(**BUILD)).warnings
            assert await guard.settle()
        await empty_the_database(stack, settings)
        run("pg_restore", settings)
        if redis == "lost":
            await bench.redis.flushdb()
        elif redis != "kept":
            await bench.redis.delete(Keys("default").head)  # As it expires after a minute.
        guard.run().record_step(**DEPLOY, ok=False, output="no such release")
        assert await guard.flush(20) == 0

        async def agrees():
            return await known(guard) == [True, False, True]

        async with worker(settings):
            await eventually(agrees)
            assert await guard.facts.read("deploy.window") is None
            assert (await guard.facts.read("deploy.region")).text == "north"
            for cache in True, False:
                async with Guard(settings.url, cache=cache, **PATIENT) as newcomer:
                    assert await known(newcomer) == [True, False, True]


@pytest.mark.parametrize("in_backup", [True, False], ids=["known namespace", "younger namespace"])
async def test_so_do_clients_of_a_namespace_in_which_nothing_happens(stack, bench, run, in_backup):
    settings = bench.services.settings
    async with Guard(settings.url, connect_timeout=0.01) as idle:

        def holds(actions):
            return eventually(lambda: idle.metrics()["gauges"]["cache_actions"] == actions)

        if not in_backup:
            run("pg_dump", settings)
        async with worker(settings):
            await teach(idle)
            if in_backup:
                run("pg_dump", settings)
            await teach(idle, BUILD)
            await holds(2)
        await empty_the_database(stack, settings)
        run("pg_restore", settings)
        await bench.redis.delete(Keys("default").head)
        async with worker(settings):
            await holds(1 if in_backup else 0)
