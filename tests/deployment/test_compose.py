"""The compose file's own commands, end to end. The tests share one deployment, in this order."""

import json
import tempfile
from pathlib import Path

import httpx
import pytest
import yaml

from deployment.composed import POSTGRES, REDIS, composed
from deployment.probing import get, need, samples, status, tool
from forewarn import Guard
from forewarn_workers.monitoring.metrics import FLEET, WORKER
from support import CLONE, NO_GIT, ROOT, eventually, teach

pytestmark = pytest.mark.timeout(600)


@pytest.fixture(scope="module")
def project():
    need(REDIS.exists() and POSTGRES.exists(), "Debian's redis-tools and postgresql-15")
    # Not pytest's folder, which the user that runs Postgres cannot enter.
    with tempfile.TemporaryDirectory() as folder, composed(Path(folder)) as running:
        yield running


@pytest.fixture
def options(project, namespace):
    url = project.workers[0].environment["FOREWARN_URL"]
    limits = {"deadline": 30, "connect_timeout": 30, "stale_after": 50}
    return {"url": url, "namespace": namespace, **limits}


def fleet(container):
    return samples(get(container.health_port, "/metrics/fleet").text)


async def test_one_agents_failure_warns_the_others_and_is_counted_once(project, options, namespace):
    assert len(project.containers["worker"]) == 2
    async with Guard(**options) as first:
        first.record("restart the queue", "jobs were lost")
        await teach(first, runs=3)
        await first.facts.write("deploy.region", "north")
    async with Guard(**options) as second:
        assert [one.feedback for one in (await second.before_step(**CLONE)).warnings] == [NO_GIT]
        [warning] = (await second.before_step("reboot the queue")).warnings
        assert warning.feedback == "jobs were lost"
        assert (await second.facts.read("deploy.region")).text == "north"

    [web] = project.containers["web"]
    key = web.run("forewarn", "keys", "create", "--source", "remote", "--namespace", namespace)
    reply = httpx.post(
        f"http://127.0.0.1:{project.ports['web']}/v1/reviews",
        json=CLONE,
        headers={"Authorization": f"Bearer {key.stdout.strip()}"},
        trust_env=False,
        timeout=60,
    )
    assert NO_GIT in reply.json()["prompt"]
    assert status(project.ports["web"], "/console/sign-in") == 200

    for container in project.workers:
        seen = fleet(container)
        assert seen["reviews_total", namespace] == seen["review_warnings_total", namespace] == 3
        assert seen["records_total", namespace] == 1
        assert seen["workers", "ingest"] == seen["workers", "search"] == 2
        assert "reviews_total" not in get(container.health_port, "/metrics").text


async def test_prometheus_accepts_every_metric(project):
    [scheduler] = project.containers["scheduler"]
    await eventually(lambda: any(key[0] == "mistake_lessons" for key in fleet(scheduler)))
    for path, metrics in ("/metrics", WORKER), ("/metrics/fleet", FLEET):
        text = get(scheduler.health_port, path).text
        names = {key[0] for key in samples(text) if not key[0].startswith("process_")}
        assert names == {metric.name for metric in metrics}
        tool("promtool", "check", "metrics", input=text)


def test_doctor_finds_nothing_to_mend(project):
    result = project.containers["web"][0].run("forewarn", "doctor")
    assert result.returncode == 0, result.stdout + result.stderr


def test_redis_keeps_and_guards_its_data(project):
    [redis] = project.containers["redis"]
    assert "aof_enabled:1" in redis.run("redis-cli", "info").stdout
    assert "NOAUTH" in redis.run("env", "-u", "REDISCLI_AUTH", "redis-cli", "ping").stdout


async def test_keda_sees_the_backlog_of_a_namespace_that_is_new(project, options):
    scaled = yaml.safe_load((ROOT / "ops/kubernetes/scaling.yaml").read_text())
    triggers = [trigger["metadata"] for trigger in scaled["spec"]["triggers"]]

    def readings():
        port = project.containers["web"][0].health_port
        return [
            get(port, httpx.URL(one["url"]).path).json()[one["valueLocation"]] for one in triggers
        ]

    await eventually(lambda: not any(readings()))
    assert [worker.stop() for worker in project.containers["worker"]] == [0, 0]
    try:
        async with Guard(**options, cache=False) as guard:
            for number in range(50):
                guard.record(f"close ticket {number}", "it was open")
        assert readings() == [50, 0, 0]
    finally:
        for worker in project.containers["worker"]:
            worker.start()
    await eventually(lambda: not any(readings()), timeout=200)


@pytest.mark.parametrize("server", ["redis", "postgres"])
async def test_an_outage_makes_no_role_dead_and_every_role_unready(project, options, server):
    [away], [scheduler] = project.containers[server], project.containers["scheduler"]
    async with Guard(**options) as guard:
        await teach(guard)
    sent = "events_sent_total", options["namespace"]
    before = fleet(scheduler)[sent]
    away.stop()
    try:
        assert not away.is_healthy()
        # One that starts in the meantime waits, and says what for.
        scheduler.stop()
        scheduler.start()
        await eventually(lambda: "waiting_for_servers" in scheduler.log.read_text(), timeout=100)
        for container in project.workers:
            port = container.health_port
            await eventually(lambda port=port: status(port, "/readyz") == 503, timeout=100)
            assert status(port, "/livez") == 200
        assert not scheduler.is_healthy()
        assert server in get(scheduler.health_port, "/readyz").text.lower()
        assert status(scheduler.health_port, "/lag") == 503
        during = fleet(scheduler)
        assert during["server_up", server] == 0
        assert during.get(sent) == (None if server == "redis" else before)
    finally:
        away.start()
    for container in project.workers:
        container.wait_for("service_healthy")
    assert fleet(scheduler)[sent] == before > 0
    async with Guard(**options) as guard:
        assert (await guard.before_step(**CLONE)).warnings


def test_no_role_met_a_fault_that_it_did_not_expect(project):
    for container in project.workers:
        lines = container.log.read_text().splitlines()
        entries = [json.loads(line) for line in lines if line.startswith("{")]
        assert "worker_ready" in [entry["event"] for entry in entries]
        assert [entry for entry in entries if entry["level"] == "error"] == []
