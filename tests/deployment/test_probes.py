"""Liveness, readiness and starting up, beyond what the compose run shows."""

import asyncio
import socket

import asyncpg

from deployment.probing import free_port, get, status
from forewarn_shared.settings import Settings
from forewarn_shared.wire.keys import Keys
from forewarn_workers import jobs
from forewarn_workers.local.stack import local_stack
from forewarn_workers.monitoring.endpoint import serving_health
from forewarn_workers.web.listening import listen
from forewarn_workers.worker import run_worker
from support import eventually, forewarn


async def test_probes_answer_while_the_event_loop_is_blocked(bench):
    readiness = bench.services.readiness
    with serving_health(bench.services, ["fold"], 0) as port:
        # These calls block the loop themselves.
        assert get(port, "/livez").json() == {"alive": True}
        assert get(port, "/readyz").json()["problems"] == {"worker": "starting"}
        assert "/metrics/fleet" in get(port, "/health").json()["error"]
    assert readiness.is_alive(wedged_after=0)  # A slow start is no reason to kill it.
    readiness.tick()
    assert readiness.is_alive()
    assert not readiness.is_alive(wedged_after=0)


async def test_a_scheduler_that_keeps_failing_is_not_ready(bench, monkeypatch):
    async def broken(services):
        raise OSError("no schedule")

    services = bench.services
    monkeypatch.setattr(jobs, "run_scheduler", broken)
    worker = asyncio.create_task(run_worker(services, ["jobs"]))
    try:
        await eventually(lambda: services.readiness.problems() == {"jobs": "no schedule"})
        assert services.readiness.failures["jobs"]
    finally:
        services.stopping.set()
        await worker


async def test_a_runs_spoiled_channel_is_no_fault_of_the_workers(bench):
    keys, largest = Keys("default"), f"{2**64 - 1}-{2**64 - 1}"
    await bench.redis.xadd(keys.run("full"), {"message": "{}"}, id=largest)
    await bench.redis.set(keys.run("wrong"), "not a stream")
    for run in "full", "wrong", "sound":
        await bench.services.tell_run("default", run, {"kind": "drift"})
    assert await bench.redis.xlen(keys.run("sound")) == 1


async def test_of_a_local_stacks_workers_the_first_has_the_health_port():
    settings = Settings(health_port=free_port(), http_port=0, log_level="warning")
    with listen(settings) as listener, local_stack(settings, None, 2, listener):
        assert await eventually(lambda: status(settings.health_port, "/readyz") == 200)


def test_a_taken_health_port_is_an_error_of_one_line(stack):
    urls = "--url", stack.settings.url, "--database-url", stack.settings.database_url
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = {"FOREWARN_HEALTH_PORT": str(taken.getsockname()[1])}
        result = forewarn("worker", "--role", "fold", *urls, env=port, timeout=100)
    [line] = result.stderr.splitlines()
    assert result.returncode == 2
    assert "FOREWARN_HEALTH_PORT" in line


async def test_migrate_needs_no_redis_and_no_waiting_mends_a_newer_schema(empty_settings):
    database = "--database-url", empty_settings.database_url
    for _ in range(2):
        assert forewarn("migrate", *database).stdout == "The schema is up to date.\n"
    connection = await asyncpg.connect(empty_settings.database_url)
    assert await connection.fetchval("SELECT count(*) FROM events") == 0
    await connection.execute("UPDATE forewarn_schema_version SET version_num = 'later'")
    await connection.close()
    for command in ["migrate"], ["worker", "--wait", "--role", "fold", "--url", empty_settings.url]:
        result = forewarn(*command, *database, timeout=100)
        assert result.returncode == 2
        assert "newer than this release" in result.stderr
