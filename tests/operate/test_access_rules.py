"""Real Redis users, made from the rules in docs/operations.md."""

import contextlib
import json
import re
import tempfile
import uuid
from pathlib import Path

import pytest
from redis import Redis
from redis.exceptions import NoPermissionError

from faults.test_debian_servers import REDIS, start_redis
from forewarn import Guard, GuardrailTriggered
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import EVENT_FIELD
from forewarn_shared.wire.keys import NAMESPACES, Keys, doorbell
from forewarn_workers.local.stack import WorkerProcess, local_stack
from integrations.test_claude_code import Session, notes
from operate.manual import redis_command
from support import CLONE, NO_GIT, eventually, forewarn, step, teach

PATIENT = {"deadline": 20, "connect_timeout": 20, "stale_after": 50, "close_timeout": 20}
LAST_ID = "18446744073709551615-18446744073709551615"


class Server:
    def __init__(self, url, database_url):
        self._url, self.admin = url, Redis.from_url(url)
        workers = self.user(f"workers-{uuid.uuid4().hex[:8]}", "+@all")
        self.settings = Settings(
            url=workers, database_url=database_url, log_level="warning", reclaim_after=1
        )

    def user(self, name, rule="+xadd"):
        self.admin.execute_command(*redis_command(rule, NAME=name, PASSWORD="sesame"))
        return re.sub(r"://([^/]*@)?", f"://{name}:sesame@", self._url, count=1)

    def refusals(self):
        """Commands that Redis has refused. A driver's greeting may be, to no ill effect."""
        refused = {one["object"] for one in self.admin.acl_log(128)}
        return refused - {"client|setinfo", "client|maint_notifications"}

    def operate(self, *arguments):
        urls = {"FOREWARN_URL": self.settings.url}
        urls["FOREWARN_DATABASE_URL"] = self.settings.database_url
        return forewarn(*arguments, env=urls)


@pytest.fixture(scope="module", params=["local", "debian"])
def server(request):
    if request.param == "debian" and not REDIS.exists():
        pytest.skip("needs Debian's redis-tools")
    with contextlib.ExitStack() as held:
        settings = held.enter_context(local_stack(Settings(), None, workers=0)).settings
        url = settings.url
        if request.param == "debian":
            url = start_redis(held, Path(held.enter_context(tempfile.TemporaryDirectory())))
        running = Server(url, settings.database_url)
        held.callback(running.admin.close)
        worker = WorkerProcess(running.settings)
        held.callback(worker.stop)
        worker.wait_until_ready()
        yield running


@pytest.fixture
def url(server, namespace):
    server.admin.acl_log_reset()
    return server.user(namespace)


@pytest.fixture
def raw(url):
    with Redis.from_url(url) as connection:
        yield connection


@pytest.fixture
async def neighbour(server, namespace):
    """Its name starts with the other's, which a careless pattern would match."""
    name = f"{namespace}.b"
    async with Guard(server.user(name), name, **PATIENT) as guard:
        await guard.facts.write("vault.place", "under the stairs")
        await teach(guard)
        yield guard, Keys(name)


async def test_a_client_can_do_all_its_work(server, url, namespace):
    async with Guard(url, namespace, on_drift="nudge", **PATIENT) as guard:
        await teach(guard, runs=2)
        guard.record("restart the mail server", "queued mail was lost")
        async with guard.run("Fetch the code", run_id="shared", agent="coder") as run:
            assert await run.observe("First I will fetch the code.", timeout=60) is not None
            review = await run.before_step(**CLONE)
            assert (review.status, review.warnings[0].feedback) == ("checked", NO_GIT)
            run.after_step(review, ok=False, output=NO_GIT)
        assert await guard.settle()
        assert (await guard.before_step("reboot the mail server")).warnings
        async with Guard(url, namespace, cache=False, **PATIENT) as brief:
            assert (await brief.before_step(**CLONE)).warnings
        await guard.facts.write("deploy.region", "north")
        assert [one.text for one in await guard.facts.query("deploy region")] == ["north"]
        assert await guard.facts.delete("deploy.region")
        await guard.mark(review.warnings[0].lesson_id, "fixed")
        assert (await guard.prune())["lessons_removed"] == 0
    stats = forewarn("stats", "--json", "--url", url, "--namespace", namespace)
    assert json.loads(stats.stdout)["failures"] == 4
    assert float(server.admin.hget(Keys(namespace).counters, "reviews_total")) == 3
    assert server.refusals() == set()


async def test_the_hook_can_too(server, url, namespace, monkeypatch):
    for name, value in {"URL": url, "NAMESPACE": namespace, "DEADLINE": "30"}.items():
        monkeypatch.setenv(f"FOREWARN_{name}", value)
    for session in Session(), Session():
        assert session.send("SessionStart") == {}
        session.send("UserPromptSubmit", prompt="Fetch the code")
        session.propose()
        session.fail()
    async with Guard(url, namespace, **PATIENT) as guard:
        assert await guard.settle()
    assert "command not found" in notes(Session().send("SessionStart"))
    assert server.refusals() == set()


async def test_workers_and_operators_can_do_theirs(server, url, namespace, raw):
    raw.xadd(Keys(namespace).events, {EVENT_FIELD: "junk"})
    async with Guard(url, namespace, **PATIENT) as guard:
        await teach(guard, subject="kestrel")
    for words in ["dead-letters replay", "rebuild", "erase --subject kestrel"]:
        result = server.operate(*words.split(), "--namespace", namespace)
        assert result.returncode == 0, result.stderr
    assert server.operate("doctor").returncode == 0
    assert server.refusals() == {"config|get"}


@pytest.mark.parametrize("cache", [True, False])
async def test_an_operators_controls_reach_it(server, url, namespace, cache):
    async with Guard(url, namespace, cache=cache, **PATIENT) as guard:
        await teach(guard)
        rule = "rules add no-refund --tool refund --advice Ask --policy block"
        assert server.operate(*rule.split(), "--namespace", namespace).returncode == 0
        assert await guard.settle()
        with pytest.raises(GuardrailTriggered):
            await guard.before_step(tool="refund", args={})
    assert server.refusals() == set()


def attempts(key):
    return [
        *(("GET", key), ("SET", key, "x"), ("DEL", key), ("EXPIRE", key, 1), ("EXISTS", key)),
        *(("XADD", key, "*", "a", "b"), ("XREAD", "STREAMS", key, 0), ("XRANGE", key, "-", "+")),
        *(("RPUSH", key, "x"), ("BLPOP", key, 0.01), ("LTRIM", key, 1, 0), ("SADD", key, "x")),
        *(("HSET", key, "a", 1), ("HGETALL", key), ("SMEMBERS", key), ("PTTL", key)),
    ]


def allowed(raw, commands):
    pipeline = raw.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    answers = zip(commands, pipeline.execute(raise_on_error=False), strict=True)
    return {command[0] for command, one in answers if not isinstance(one, NoPermissionError)}


async def test_it_cannot_touch_another_namespace(server, raw, neighbour):
    _, keys = neighbour
    stored = list(server.admin.scan_iter(keys.everything))
    assert keys.feed.encode() in stored
    fleeting = [keys.request("a"), keys.reply("a"), keys.run("a"), keys.run_log("a", "b")]
    for key in [*stored, *fleeting, keys.counters, "forewarn:@workers", "forewarn:@jobs"]:
        assert allowed(raw, attempts(key)) == set(), key
    broad = [("KEYS", "*"), ("SCAN", 0), ("RANDOMKEY",), ("EVAL", "return 1", 0), ("INFO",)]
    assert allowed(raw, [*broad, ("PUBLISH", "a", "b"), ("CLIENT", "LIST")]) == set()


def test_it_cannot_write_its_feed_or_read_what_others_have_sent(raw, namespace):
    keys = Keys(namespace)
    for key in keys.feed, keys.head, keys.snapshot:
        assert allowed(raw, attempts(key)) == {"GET", "XREAD", "PTTL", "EXISTS"}
    assert allowed(raw, attempts(keys.events)) == {"XADD"}
    assert allowed(raw, attempts(keys.dead_letters)) == set()
    assert allowed(raw, attempts(keys.request("a"))) == {"SET"}
    assert allowed(raw, attempts(NAMESPACES)) == {"SADD"}
    assert allowed(raw, attempts(doorbell("fold"))) == {"RPUSH", "LTRIM"}


async def test_a_worker_serves_it_only_in_its_own_namespace(server, raw, namespace, neighbour):
    (guard, theirs), mine = neighbour, Keys(namespace)

    def ask(key, ring, kind="stats"):
        body = {"namespace": theirs.namespace}
        raw.set(key, json.dumps({"kind": kind, "timeout": 30, "body": body}))
        raw.rpush(doorbell("fold"), ring)

    ask(mine.request("a"), f"{theirs.namespace} a")
    inner = Keys(mine.request("b").removeprefix("forewarn:"))
    ask(inner.request("c"), f"{inner.namespace} c", "snapshot")
    raw.rpush(doorbell("fold"), b"\xff", "", "* *")
    ask(mine.request("d"), f"{namespace} d")
    answer = json.loads(raw.blpop([mine.reply("d")], 30)[1])["body"]
    assert (answer["namespace"], answer["events"]) == (namespace, 0)
    assert await guard.settle()
    assert server.admin.exists(mine.request("a"), inner.request("c")) == 2
    assert not server.admin.exists(mine.reply("a"), theirs.reply("a"), inner.snapshot)


async def test_an_event_cannot_name_another_namespace(url, raw, namespace, neighbour):
    guard, theirs = neighbour
    before = await guard.stats()
    raw.xadd(Keys(namespace).events, {EVENT_FIELD: step("make", namespace=theirs.namespace)})
    raw.sadd(NAMESPACES, namespace)
    async with Guard(url, namespace, **PATIENT) as own:
        assert await own.settle()
        assert (await own.stats())["events"] == 1
    assert await guard.stats() == before


@pytest.mark.parametrize("entry", [LAST_ID, f"1-{10**15}"])
async def test_odd_entry_ids_in_its_streams_hold_up_no_neighbour(
    server, url, raw, namespace, neighbour, entry
):
    keys = Keys(namespace)
    raw.xadd(keys.run("odd"), {"message": "{}"}, id=entry)
    raw.xadd(keys.events, {EVENT_FIELD: step("make")}, id=entry)
    raw.sadd(NAMESPACES, namespace, "no:name", "*")
    await eventually(lambda: server.admin.xlen(keys.events) == 0)
    await teach(neighbour[0])
    assert (await neighbour[0].stats())["failures"] == 2
    assert server.operate("doctor").returncode == 0


async def test_a_run_whose_channel_takes_no_more_does_not_block_the_drift_stage(
    url, raw, namespace
):
    raw.xadd(Keys(namespace).run("odd"), {"message": "{}"}, id=LAST_ID)
    async with Guard(url, namespace, on_drift="nudge", **PATIENT) as guard:
        await guard.run("Fetch the code", run_id="odd").observe("I will fetch it.", timeout=0.1)
        assert await guard.settle()
