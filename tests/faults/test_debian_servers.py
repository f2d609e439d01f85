"""Debian's Redis 7.0 and Postgres 15, on loopback, with passwords, and with TLS to Redis."""

import asyncio
import contextlib
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from urllib.parse import quote, urlsplit

import pytest

from deployment.probing import certificate_in, free_port
from forewarn import Guard
from forewarn_shared.errors import Unavailable
from forewarn_shared.settings import Settings
from forewarn_shared.wire.keys import Keys
from forewarn_workers.local.process import Child, own_account, unprivileged_account
from forewarn_workers.runtime.services import connect
from support import CLONE, NO_GIT, Bench, eventually, step

# Debian's redis-server is a link to this program, which acts on the name that it is called by.
REDIS = Path("/usr/bin/redis-check-rdb")
POSTGRES = Path("/usr/lib/postgresql/15/bin")
PASSWORD = "p@ss:w/rd#?%41 &[é]+'"

pytestmark = pytest.mark.skipif(
    not (REDIS.exists() and (POSTGRES / "initdb").exists() and shutil.which("openssl")),
    reason="needs Debian's redis-tools, postgresql-15 and openssl",
)


def start(held, log, command, account, ready="eady to accept connections"):
    child = Child(log.stem, command, account=account, log=log, stop_signal=signal.SIGINT)
    held.callback(child.stop)
    child.wait_until(lambda: ready in log.read_text())


def start_redis(held, folder):
    key, certificate = certificate_in(folder)
    (folder / "redis-server").symlink_to(REDIS)
    port = free_port()
    command = [folder / "redis-server", "--bind", "127.0.0.1", "--port", "0", "--dir", folder]
    command += ["--tls-port", str(port), "--tls-cert-file", certificate, "--tls-key-file", key]
    command += ["--tls-auth-clients", "no", "--save", "", "--requirepass", PASSWORD]
    start(held, folder / "redis.log", command, own_account())
    return f"rediss://:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/0?ssl_ca_certs={certificate}"


def start_postgres(held, folder):
    account, cluster, secret = unprivileged_account(), folder / "cluster", folder / "password"
    secret.write_text(PASSWORD, encoding="utf-8")
    cluster.mkdir()
    account.admit(folder)
    for path in cluster, secret:
        account.give(path)
    create = [POSTGRES / "initdb", cluster, "-U", "forewarn", "-E", "UTF8", "--locale=C.UTF-8"]
    create += ["--no-sync", "--auth=scram-sha-256", f"--pwfile={secret}"]
    subprocess.run(create, check=True, capture_output=True, cwd="/", **account.popen_options())
    for name, known_as in ("key.pem", "server.key"), ("certificate.pem", "server.crt"):
        account.give(Path(shutil.copy(folder / name, cluster / known_as)))
    port, tls = free_port(), ["-c", "ssl=on"]
    command = [POSTGRES / "postgres", "-D", cluster, "-h", "127.0.0.1", "-p", str(port), "-k", ""]
    start(held, folder / "postgres.log", [*command, "-F", *tls], account)
    return f"postgresql://forewarn:{quote(PASSWORD, safe='')}@127.0.0.1:{port}/postgres"


@pytest.fixture(scope="module")
def debian():
    with contextlib.ExitStack() as held:
        # Not pytest's folder, which the user that runs Postgres cannot enter.
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        yield Settings(url=start_redis(held, folder), database_url=start_postgres(held, folder))


async def test_a_lesson_travels_through_them(debian, working):
    async def warnings():
        return [one.feedback for one in (await guard.before_step(**CLONE)).warnings]

    async with (
        connect(debian) as services,
        working(services, ["ingest", "fold", "jobs"]),
        Guard(debian.url, stale_after=50) as guard,
    ):
        guard.run().record_step(**CLONE, ok=False, output=NO_GIT)
        assert await eventually(warnings) == [NO_GIT]
        assert (await guard.stats())["failures"] == 1
        await guard.facts.write("deploy.region", "north")
        assert (await guard.facts.read("deploy.region")).text == "north"
        await eventually(lambda: not services.readiness.problems())


async def test_this_redis_too_is_drained_when_full(debian):
    async with connect(debian) as services:
        bench = Bench(services)
        await bench.publish([step("make"), b"not an event"], "full")
        await bench.redis.config_set("maxmemory", 1)
        try:
            await bench.ingest("full")
        finally:
            await bench.redis.config_set("maxmemory", 0)
        assert await bench.redis.xlen(Keys("full").dead_letters) == 1
        assert await bench.rows("SELECT count(*) FROM events WHERE namespace = 'full'") == [(1,)]


@pytest.mark.parametrize("setting", ["url", "database_url"])
async def test_a_wrong_password_is_reported_and_not_shown(debian, setting):
    wrong = getattr(debian, setting).replace("p%40ss", "hunter2")
    with pytest.raises(Unavailable, match="password") as refusal:
        async with connect(debian.model_copy(update={setting: wrong})):
            pass
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "spoil",
    [lambda url: url.partition("?")[0], lambda url: url.replace("127.0.0.1", "localhost")],
    ids=["unknown signer", "another host's"],
)
async def test_a_certificate_that_proves_nothing_is_refused(debian, spoil):
    url = spoil(debian.url)
    with pytest.raises(Unavailable, match="certificate"):
        async with connect(debian.model_copy(update={"url": url})):
            pass
    async with Guard(url, connect_timeout=20) as guard:
        review = await guard.before_step(**CLONE)
    assert review.status == "unchecked"
    assert "certificate" in review.reason


async def test_checking_the_certificate_can_be_turned_off_in_the_url(debian):
    url = debian.url.partition("?")[0] + "?ssl_cert_reqs=none"
    async with connect(debian.model_copy(update={"url": url})) as services:
        assert await services.redis.ping()


@pytest.mark.parametrize(
    "query",
    [
        "sslmode=require&channel_binding=require",
        "channel_binding=prefer&connect_timeout=5&gssencmode=disable",
        "keepalives=1&keepalives_idle=30&keepalives_interval=5&keepalives_count=3",
        "tcp_user_timeout=9000&fallback_application_name=x&sslcompression=0&sslsni=1",
        "options=-c%20search_path%3Dpublic&application_name=mine&client_encoding=UTF8",
        "hostaddr=127.0.0.1&target_session_attrs=read-write",
        "ssl=true",
    ],
)
async def test_a_url_that_psql_takes_works(debian, query):
    url = f"{debian.database_url}?{query}"
    subprocess.run([POSTGRES / "psql", "-Xc", "SELECT 1", url], check=True, capture_output=True)
    async with (
        connect(debian.model_copy(update={"database_url": url})) as services,
        services.database.statements() as tx,
    ):
        assert await tx.value("SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()")


@pytest.fixture
def pgbouncer(debian):
    program = shutil.which("pgbouncer", path="/usr/sbin:/usr/bin")
    if program is None and not os.environ.get("CI"):
        pytest.skip("needs Debian's pgbouncer")
    with contextlib.ExitStack() as held:
        folder = Path(held.enter_context(tempfile.TemporaryDirectory()))
        account, port = unprivileged_account(), free_port()
        behind = urlsplit(debian.database_url).port
        (folder / "users").write_text(f'"forewarn" "{PASSWORD}"\n', encoding="utf-8")
        (folder / "pgbouncer.ini").write_text(
            f"[databases]\n* = host=127.0.0.1 port={behind}\n[pgbouncer]\n"
            f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\n"
            f"auth_type = scram-sha-256\nauth_file = {folder}/users\n"
            "pool_mode = transaction\nserver_round_robin = 1\n"
        )
        account.admit(folder)
        command = [program, folder / "pgbouncer.ini"]
        start(held, folder / "log", command, account, ready="process up")
        yield debian.database_url.replace(f":{behind}/", f":{port}/")


async def test_workers_go_through_pgbouncer_in_transaction_mode(debian, pgbouncer, working):
    pooled = debian.model_copy(update={"database_url": pgbouncer})
    async with (
        connect(pooled) as services,
        connect(pooled) as second,
        working(services),
        working(second),
        Guard(debian.url, namespace="pooled", stale_after=50) as guard,
    ):
        for _ in range(20):
            guard.run().record_step(**CLONE, ok=False, output=NO_GIT)
        await asyncio.gather(*(guard.facts.write(f"shelf.{n}", "full") for n in range(10)))

        async def counted():
            return (await guard.stats())["failures"] == 20

        await eventually(counted)
        assert not services.readiness.failures + second.readiness.failures
