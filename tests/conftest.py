import contextlib
import json
import logging
import os
import uuid

import asyncpg
import pytest

from forewarn import Guard
from forewarn_shared.settings import Settings
from forewarn_workers.feed.lease import leased
from forewarn_workers.local.stack import WorkerProcess, local_stack
from forewarn_workers.runtime.services import connect, migrate_schema, opened
from forewarn_workers.web.listening import address, listen
from support import Bench, forewarn
from ways import WAYS, Way


@pytest.fixture(autouse=True)
def own_environment(monkeypatch, tmp_path):
    """No test may reach a developer's own stack, or the files of their coding agents."""
    for name in [name for name in os.environ if name.startswith("FOREWARN_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "xdg"))
    for name in "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "OPENCODE_CONFIG_DIR":
        monkeypatch.setenv(name, str(tmp_path / name.lower()))


@pytest.fixture(autouse=True)
def swallowed_errors():
    """The client hides its own faults from the agent, but not from the tests."""
    records = []
    handler = logging.Handler(logging.ERROR)
    handler.emit = records.append
    logging.getLogger("forewarn").addHandler(handler)
    yield records
    logging.getLogger("forewarn").removeHandler(handler)
    assert [record.getMessage() for record in records] == []


@pytest.fixture(scope="session")
def stack():
    """Real servers and one worker, shared by tests that each take a namespace of their own."""
    with local_stack(Settings(log_level="warning"), None) as running:
        yield running


@pytest.fixture
def namespace():
    return f"test-{uuid.uuid4().hex[:12]}"


@pytest.fixture
def options(stack, namespace):
    # Generous limits: a busy machine must not turn a review into a miss.
    limits = {"deadline": 20, "connect_timeout": 20, "stale_after": 50}
    return {"url": stack.settings.url, "namespace": namespace, **limits}


@pytest.fixture
async def guard(options):
    async with Guard(**options) as one:
        yield one


@pytest.fixture
def operator(stack, namespace):
    """Runs a command on the test's namespace, and gives its JSON, or with `text` its words."""
    urls = {
        "FOREWARN_URL": stack.settings.url,
        "FOREWARN_DATABASE_URL": stack.settings.database_url,
    }

    def run(*arguments, text=False):
        flags = ["--namespace", namespace] + ([] if text else ["--json"])
        result = forewarn(*arguments, *flags, env=urls)
        assert result.returncode == 0, result.stderr
        return result.stdout if text else json.loads(result.stdout)

    return run


@contextlib.asynccontextmanager
async def new_database(stack, template="template1"):
    """Settings for it and for a Redis database, on the shared servers, which no worker serves."""
    name = f"db_{uuid.uuid4().hex}"
    admin = await asyncpg.connect(stack.settings.database_url)
    await admin.execute(f"CREATE DATABASE {name} TEMPLATE {template} STRATEGY FILE_COPY")
    yield Settings(
        url=f"{stack.settings.url}?db=1",
        database_url=stack.settings.database_url.replace("/postgres?", f"/{name}?"),
        log_level="warning",
    )
    await admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
    await admin.close()


@pytest.fixture
async def empty_settings(stack):
    async with new_database(stack) as settings:
        yield settings


@pytest.fixture
async def migrated(stack):
    """The name of a database with the schema, which is quicker to copy than to migrate again."""
    admin = await asyncpg.connect(stack.settings.database_url)
    # Some modules have a stack of their own.
    if not await admin.fetchval("SELECT 1 FROM pg_database WHERE datname = 'migrated'"):
        await admin.execute("CREATE DATABASE migrated")
        url = stack.settings.database_url.replace("/postgres?", "/migrated?")
        await migrate_schema(Settings(database_url=url))
    await admin.close()
    return "migrated"


@pytest.fixture
async def bench(stack, migrated):
    """The workers' parts, to be driven one call at a time."""
    async with new_database(stack, migrated) as settings, opened(settings) as services:
        await services.redis.flushdb()
        yield Bench(services)


@pytest.fixture(scope="session")
def api(stack):
    """The address of a worker that plays only the web role."""
    with listen(Settings(http_port=0)) as listener:
        patient = stack.settings.model_copy(update={"http_timeout": 30, "fact_timeout": 30})
        worker = WorkerProcess(patient, ["web"], listener)
        worker.wait_until_ready()
        yield address(listener)
        worker.stop()
    assert worker.process.returncode == 0


@pytest.fixture
async def services(stack):
    async with connect(stack.settings) as connected:
        yield connected


@pytest.fixture
def stored(services, guard, namespace):
    """The namespace's events of one kind, in the order that a run is read in."""

    async def read(kind="step"):
        assert await guard.settle()
        async with services.database.statements() as tx:
            bodies = await tx.column(
                "SELECT body FROM events WHERE namespace = :name ORDER BY at, position",
                name=namespace,
            )
        return [one for one in map(json.loads, bodies) if kind in (None, one["kind"])]

    return read


@pytest.fixture
def steer(services, namespace, guard):
    """Calls a steering function under a lease, and waits until `guard` has heard of it."""

    async def call(function, *arguments, **options):
        assert await guard.settle()
        async with leased(services, namespace) as lease:
            result = await function(lease, *arguments, "ops", **options)
        assert await guard.settle()
        return result

    return call


@pytest.fixture(params=WAYS)
async def way(request, options, guard, services):
    """Each of the six ways in, on the test's namespace."""
    api = request.getfixturevalue("api") if request.param == "http" else None
    driver = Way(request.param, options, guard, services, api)
    async with driver.opened:
        yield driver
