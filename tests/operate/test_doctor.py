"""Each finding, from real servers that are broken in that way."""

import asyncio
import contextlib
import json
import os
import shutil
import signal
import time

import asyncpg
import psutil
import pytest
from redis import Redis

from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import EVENT_FIELD
from forewarn_shared.wire.keys import NAMESPACES, Keys
from forewarn_workers.doctor import examining
from forewarn_workers.doctor import findings as findings_doctor
from forewarn_workers.ingest.consumer import Consumer
from forewarn_workers.local.stack import local_stack
from forewarn_workers.runtime import presence
from forewarn_workers.store.health import Server
from forewarn_workers.store.migrate import VERSION_TABLE
from forewarn_workers.worker import run_worker
from support import eventually, forewarn, step

KEYS = Keys("default")


@pytest.fixture(autouse=True)
def cheap_model(monkeypatch):
    """In this process. The tests of the model run the command."""
    finding = examining.Finding("model", "ok", "not looked at")
    monkeypatch.setattr(examining, "local_model", lambda _: finding)


async def troubles(settings, check, patience=60):
    findings = await asyncio.to_thread(examining.examine, settings, patience)
    assert check in [one.check for one in findings]
    assert all(one.mend for one in findings if one.status != "ok")
    return [
        f"{one.status}: {one.found}; {one.mend}"
        for one in findings
        if one.check == check and one.status != "ok"
    ]


def doctor(settings, *flags, **variables):
    urls = {"FOREWARN_URL": settings.url, "FOREWARN_DATABASE_URL": settings.database_url}
    return forewarn("doctor", *flags, env=urls | variables, timeout=120)


@contextlib.asynccontextmanager
async def configured(redis, name, value):
    before = (await redis.config_get(name))[name]
    await redis.config_set(name, value)
    try:
        yield
    finally:
        await redis.config_set(name, before)


@contextlib.asynccontextmanager
async def working(services, roles):
    task = asyncio.create_task(run_worker(services, roles))
    try:
        await eventually(lambda: presence.living(services.redis))
        yield
    finally:
        services.stopping.set()
        await task


@pytest.fixture(scope="module")
def healthy(tmp_path_factory):
    with local_stack(Settings(log_level="warning"), tmp_path_factory.mktemp("data")) as running:
        yield running


async def test_a_healthy_stack_is_found_and_is_well(healthy):
    await eventually(lambda: doctor(healthy.settings).returncode == 0, timeout=90)
    result = forewarn("doctor", "--data-dir", healthy.servers.data_dir)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (0, "All is well.")
    assert "workers use sentence-transformers/all-MiniLM-L6-v2" in result.stdout


@pytest.mark.parametrize("name", ["redis", "postgres"])
def test_a_frozen_server_is_named_and_the_other_still_examined(healthy, name):
    process = psutil.Process(getattr(healthy.servers, name).pid)
    process.send_signal(signal.SIGSTOP)
    try:
        result = forewarn("doctor", "--json", "--data-dir", healthy.servers.data_dir, timeout=120)
    finally:
        process.send_signal(signal.SIGCONT)
    servers = {
        one["check"]: one
        for one in json.loads(result.stdout)
        if one["check"] in ("redis", "postgres")
    }
    assert (result.returncode, result.stderr) == (1, "")
    assert "gave no answer" in servers.pop(name)["found"]
    assert [one["status"] for one in servers.values()] == ["ok"]


def test_servers_that_are_away_fail_and_no_password_is_shown(tmp_path):
    url = f"unix://:hunter2%21@{tmp_path}/none.sock"
    database_url = f"postgresql:///x?host={tmp_path}&password=hunter2"
    result = doctor(Settings(url=url, database_url=database_url))
    assert result.returncode == 1
    assert result.stdout.count("cannot use") == 2
    assert "hunter2" not in result.stdout + result.stderr


async def test_a_wrong_password_is_named_and_not_shown(empty_settings):
    url = empty_settings.url.replace("://", "://nobody:hunter2@")
    [found] = await troubles(empty_settings.model_copy(update={"url": url}), "redis")
    assert "invalid username-password" in found
    assert "hunter2" not in found


async def test_it_changes_nothing_even_in_an_empty_database(empty_settings):
    with Redis.from_url(empty_settings.url) as redis:
        changes = redis.info()["rdb_changes_since_last_save"]
        [found] = await troubles(empty_settings, "schema")
        assert redis.info()["rdb_changes_since_last_save"] == changes
    assert found.startswith("fail: this database has no Forewarn tables; start a worker")
    connection = await asyncpg.connect(empty_settings.database_url)
    assert await connection.fetch("SELECT * FROM pg_tables WHERE schemaname = 'public'") == []
    await connection.close()


@pytest.mark.parametrize(
    ("name", "value", "check", "expected"),
    [
        ("maxmemory-policy", "allkeys-lru", "eviction", "fail: allkeys-lru can evict"),
        ("maxmemory", 1, "capacity", "fail: Redis is full"),
        ("appendonly", "no", "persistence", "warn: Redis keeps no append-only file"),
    ],
)
async def test_a_wrong_setting_of_redis(bench, name, value, check, expected):
    async with configured(bench.redis, name, value):
        found = await troubles(bench.services.settings, check)
        assert await troubles(bench.services.settings, "redis") == []
    assert found[0].startswith(expected)


async def test_a_redis_that_is_nearly_out_of_room(bench):
    await bench.redis.set("ballast", os.urandom(20_000_000))
    info = await bench.redis.info()
    async with configured(bench.redis, "maxmemory", info["used_memory"] + 2_500_000):
        [found] = await troubles(bench.services.settings, "capacity")
    assert found.startswith("warn: Redis is nearly full")
    crowd = [await bench.redis.client().initialize() for _ in range(20)]
    clients = (await bench.redis.info())["connected_clients"]
    async with configured(bench.redis, "maxclients", clients + 3):
        [found] = await troubles(bench.services.settings, "capacity")
    assert "raise maxclients" in found
    await asyncio.gather(*(one.aclose() for one in crowd))


async def test_an_append_only_file_that_is_never_synced(bench):
    async with (
        configured(bench.redis, "appendonly", "yes"),
        configured(bench.redis, "appendfsync", "no"),
    ):
        found = await troubles(bench.services.settings, "persistence")
    assert found[0].startswith("warn: Redis never syncs")


async def test_a_redis_that_cannot_save_and_one_that_is_a_replica():
    with local_stack(Settings(), None, workers=0) as own, Redis.from_url(own.settings.url) as redis:
        shutil.rmtree(own.servers.data_dir / "redis")
        redis.bgsave()
        await eventually(lambda: redis.info()["rdb_last_bgsave_status"] == "err")
        found = await troubles(own.settings, "persistence")
        assert found[0].startswith("fail: Redis cannot write to its disk")
        # Of a primary of our own that never answers.
        listener = await asyncio.start_server(lambda _, writer: writer.close(), "127.0.0.1", 0)
        async with listener:
            redis.replicaof(*listener.sockets[0].getsockname())
            [found] = await troubles(own.settings, "redis")
            redis.replicaof("no", "one")
        assert "is a replica" in found


@pytest.mark.parametrize(
    ("denied", "is_fine"), [("-config", True), ("-eval", False), ("-info", False)]
)
async def test_a_redis_that_refuses_commands(bench, denied, is_fine):
    rule = "managed", "reset", "on", ">sesame", "~*", "+@all", denied
    await bench.redis.execute_command("ACL", "SETUSER", *rule)
    url = bench.services.settings.url.replace("://", "://managed:sesame@")
    settings = bench.services.settings.model_copy(update={"url": url})
    found = await troubles(settings, "redis")
    if is_fine:
        assert found == []
        async with configured(bench.redis, "maxmemory-policy", "volatile-lru"):
            assert await troubles(settings, "eviction")
    else:
        assert found[0].endswith("needs INFO, scripts and all of forewarn:*")


@pytest.mark.parametrize(
    ("sql", "check", "expected"),
    [
        (
            f"UPDATE {VERSION_TABLE} SET version_num = '9999'",
            "schema",
            "9999 is of a newer release",
        ),
        ("DROP TABLE facts", "schema", "tables are missing: facts"),
        ("ALTER DATABASE {} SET default_transaction_read_only = on", "postgres", "is read-only"),
        ("ALTER DATABASE {} SET synchronous_commit = off", "persistence", "synchronous_commit off"),
    ],
)
async def test_a_wrong_database(bench, sql, check, expected):
    [(name,)] = await bench.rows("SELECT current_database()")
    await bench.run(sql.format(name))
    assert expected in (await troubles(bench.services.settings, check))[-1]


async def test_a_schema_that_awaits_a_migration(bench, monkeypatch):
    known = examining.revisions()
    monkeypatch.setattr(examining, "revisions", lambda: ["next", *known])
    [found] = await troubles(bench.services.settings, "schema")
    assert found.startswith("warn") and found.endswith("forewarn migrate")


async def test_a_database_in_another_encoding(bench):
    await bench.run("CREATE DATABASE latin ENCODING 'LATIN1' LOCALE 'C' TEMPLATE template0")
    settings, [(name,)] = bench.services.settings, await bench.rows("SELECT current_database()")
    url = settings.database_url.replace(name, "latin")
    [found] = await troubles(settings.model_copy(update={"database_url": url}), "postgres")
    assert "is encoded in LATIN1" in found


async def test_a_locked_table_does_not_hang_it(bench):
    async with bench.services.database.transaction() as tx:
        await tx.run("LOCK unfolded")
        [found] = await troubles(bench.services.settings, "postgres", patience=2)
    assert "holding a lock" in found


def test_servers_that_cannot_be_had_here():
    old = Server(14, "UTF8", read_only=False, unsafe=[], may_create=True)
    assert findings_doctor.postgres_server(old, "there").found == "Postgres 14 is too old"
    assert findings_doctor.redis_server({"redis_version": "6.2.1"}, "there").status == "fail"
    assert "cluster" in findings_doctor.redis_server({"cluster_enabled": 1}, "there").found
    assert findings_doctor.eviction({}).status == "warn"


async def test_workers_that_are_missing_failing_or_gone(bench, monkeypatch):
    async def fail(_):
        raise ConnectionResetError

    settings = bench.services.settings
    [found] = await troubles(settings, "workers")
    assert found.startswith("fail: none is alive")
    async with working(bench.services, ["ingest"]):
        found = [one.partition(",")[0] for one in await troubles(settings, "workers")]
        assert found == [
            "fail: none plays fold",
            *(f"warn: none plays {role}" for role in ("embed", "search", "jobs")),
        ]
        monkeypatch.setattr(Consumer, "_consume", fail)

        async def is_named():
            return "(ingest)" in (await troubles(settings, "workers"))[-1]

        await eventually(is_named)
    assert "none is alive" in (await troubles(settings, "workers"))[0]


async def test_workers_that_differ_or_were_killed(bench):
    now, _ = await bench.redis.time()
    for name, at in ("a", now + 600), ("b", now + 600), ("killed", now - presence.GONE_AFTER - 1):
        roles = list(findings_doctor.ROLES)
        report = presence.Report(name=name, release=name, roles=roles, model=name, at=at)
        await bench.redis.hset(presence.WORKERS, name, report.model_dump_json())
    [found] = await troubles(bench.services.settings, "workers")
    assert found == "warn: they are of different releases: a, b; finish the upgrade"
    [found] = await troubles(bench.services.settings, "model")
    assert found.startswith("warn: workers use different models: a, b;")


@pytest.mark.parametrize(("age", "status"), [(100, "warn"), (1000, "fail")])
async def test_events_that_wait(bench, age, status):
    await bench.redis.sadd(NAMESPACES, "default")
    entry = f"{int((time.time() - age) * 1000)}-0"
    await bench.redis.xadd(KEYS.events, {EVENT_FIELD: step("make")}, id=entry)
    [found] = await troubles(bench.services.settings, "lag")
    assert found.startswith(f"{status}: events wait to be stored in default (1, for ")
    await bench.ingest()
    assert await troubles(bench.services.settings, "lag") == []


async def test_work_that_piles_up_and_events_that_are_set_aside(bench, monkeypatch):
    monkeypatch.setattr(findings_doctor, "_LONG_QUEUE", 2)
    await bench.apply([step("make"), step("ls"), b"junk", b'{"v": 2}'])
    await bench.publish([step("make"), step("make")])
    await bench.ingest()
    assert [one.partition(";")[0] for one in await troubles(bench.services.settings, "lag")] == [
        "warn: events of a newer release wait in default (1)",
        "warn: events to fold pile up in default (2)",
        "warn: texts to embed pile up in default (2)",
    ]
    [found] = await troubles(bench.services.settings, "dead letters")
    assert found.endswith("forewarn dead-letters list --namespace default")


@pytest.mark.parametrize(
    ("variable", "value", "status", "expected"),
    [
        ("FOREWARN_LOG_LEVEL", "error", "ok", "loads on this machine (384 dimensions)"),
        ("HF_HUB_CACHE", "{}/empty", "warn", "is not on this machine"),
        ("FOREWARN_EMBEDDING_MODEL", "{}/absent", "fail", "does not exist"),
        ("FOREWARN_EMBEDDING_MODEL", "{}", "fail", "cannot be loaded"),
        ("FOREWARN_EMBEDDING_BACKEND", "absent.module:make", "fail", "absent.module"),
    ],
)
def test_the_model(healthy, empty_settings, tmp_path, variable, value, status, expected):
    # The healthy stack's worker has downloaded the default model.
    for name in "model.onnx", "tokenizer.json":
        (tmp_path / name).write_text("broken")
    result = doctor(empty_settings, "--json", **{variable: value.format(tmp_path)})
    [model] = [one for one in json.loads(result.stdout) if one["check"] == "model"]
    assert (model["status"], expected in model["found"]) == (status, True)
    assert not list(tmp_path.rglob("empty/**/*.onnx"))
