"""What each release stored opens, whole, with today's code.

ops/release/freeze_formats.py made the folders beside this file. If a test fails, mend the code:
users have such data too.
"""

import asyncio
import json
import math
import re
import subprocess
from importlib.metadata import version
from pathlib import Path
from types import SimpleNamespace

import asyncpg
import pytest
from redis import Redis

from forewarn import Guard, GuardrailTriggered
from forewarn.integrations.hook import _known
from forewarn.integrations.hook._command import respond
from forewarn.integrations.hook._options import as_installed, read_options
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import EVENT_FIELD
from forewarn_shared.wire.keys import NAMESPACES, Keys
from forewarn_workers.local.programs import POSTGRES_MAJOR, find_postgres
from forewarn_workers.local.stack import local_stack
from forewarn_workers.operate import dead_letters
from forewarn_workers.operate.dead_letters import letters, replay
from forewarn_workers.runtime.services import connect
from forewarn_workers.store import access
from support import forewarn

RELEASES = sorted(path.parent for path in Path(__file__).parent.glob("*/about.json"))
WITH_A_HOOK = [folder for folder in RELEASES if (folder / "hook.json").exists()]
# The data only gets older. Nothing is to expire or be refused for that.
AGELESS = {"retention_days": 100_000, "prune_stale_days": 100_000}
KEYS = Keys("default")


class Opened:
    def __init__(self, folder, stack):
        self.folder, self.stack, self.settings = folder, stack, stack.settings
        self.about = json.loads((folder / "about.json").read_text())

    def command(self, *words):
        variables = {f"FOREWARN_{name.upper()}": str(days) for name, days in AGELESS.items()}
        variables["FOREWARN_URL"] = self.settings.url
        variables["FOREWARN_DATABASE_URL"] = self.settings.database_url
        result = forewarn(*words, "--json", env=variables)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)

    def load_postgres(self):
        psql = [find_postgres().with_name("psql"), "-Xq", "-v", "ON_ERROR_STOP=1"]
        script = ["-f", self.folder / "postgres.sql", self.settings.database_url]
        subprocess.run([*psql, *script], check=True, stdout=subprocess.DEVNULL)

    def load_redis(self):
        held = json.loads((self.folder / "redis.json").read_text())
        with Redis.from_url(self.settings.url) as redis:
            redis.sadd(NAMESPACES, "default")
            for key, entries in held["streams"].items():
                for entry_id, fields in entries:
                    redis.xadd(key, fields, id=entry_id)
            for key, fields in held["hashes"].items():
                redis.hset(key, mapping=fields)
        return held

    def guard(self):
        self.stack.workers.append(self.stack.start_worker())
        self.stack.workers[-1].wait_until_ready()
        patient = {"deadline": 60, "connect_timeout": 60, "fact_timeout": 60, "stale_after": 50}
        return Guard(self.settings.url, clock=lambda: self.about["made_at"], **patient)


@pytest.fixture(params=RELEASES, ids=lambda folder: folder.name)
def release(request):
    with local_stack(Settings(log_level="warning", **AGELESS), None, workers=0) as stack:
        yield Opened(request.param, stack)


async def told(guard, *action, command=None):
    call = {"tool": "bash", "args": {"command": command}} if command else {}
    review = await guard.before_step(*action, **call)
    assert review.status == "checked"
    return review


async def check_memory(release, guard):
    assert await guard.settle(120)
    assert (await guard.stats())["warnings_given"] >= 1
    [mail] = (await told(guard, "reboot the mail server")).warnings
    assert (mail.feedback, mail.outcome) == ("queued mail was lost", "complaints")
    assert (mail.pinned, mail.severity, mail.fix) == (True, "high", "drain the queue first")
    [tidy] = (await told(guard, command="rm -rf cache")).warnings
    assert tidy.feedback == "the cache held uploads"
    assert (await told(guard, "warm the cache")).reinforcements
    assert (await told(guard, "skip the tests")).warnings
    assert not (await told(guard, command="make lint")).warnings
    assert not (await told(guard, command="ls")).warnings
    with pytest.raises(GuardrailTriggered, match="Ask a manager first"):
        await guard.before_step(tool="refund", args={"amount": 900})

    listed = {one["trigger"]: one for one in release.command("lessons", "list", "--all")}
    assert listed["water the plants"]["state"] == "false_alarm"
    assert listed["read the notes"]["state"] == "quarantined"
    [clone] = [one for trigger, one in listed.items() if "git clone" in trigger]
    assert (clone["frequency"], clone["successes"]) == (2, 2)
    assert clone["fix"] == "first run: apt-get install -y git"
    assert [(one["mode"], one["agent"]) for one in release.command("mode")] == [
        ("shadow", "novice")
    ]

    facts = guard.facts
    assert (await facts.read("deploy.region")).text == "north, près de la mer"
    assert [one.text for one in await facts.pending_conflicts()] == ["south"]
    assert (await facts.read("seat", subject="traveller")).text == "aisle"
    assert await facts.read("deploy.day") is None
    assert (await facts.restore("deploy.day")).text == "monday"
    assert {"erased", "key_created"} <= {one["action"] for one in release.command("audit")}
    assert release.command("drift", "--run", "fetch-0")


def test_the_first_release_and_this_one_are_among_them():
    assert {"0.1.0", version("forewarn")} <= {folder.name for folder in RELEASES}


async def test_its_database_is_migrated_and_served(release):
    release.load_postgres()
    dump = (release.folder / "postgres.sql").read_text(encoding="utf-8")
    tables = re.findall(r"(?ms)^COPY (\S+) [^\n]*\n(.*?)^\\\.$", dump)
    assert len(tables) > 30
    async with connect(release.settings) as services, services.database.statements() as tx:
        for table, rows in tables:
            assert await tx.value(f"SELECT count(*) FROM {table}") >= rows.count("\n"), table
        assert (await access.find(tx, release.about["token"])).source == "desk"
    async with release.guard() as guard:
        await check_memory(release, guard)
        before = release.command("lessons", "list", "--all")
        release.command("rebuild")
        assert release.command("lessons", "list", "--all") == before


async def test_its_export_is_imported(release):
    release.command("import", release.folder / "export.jsonl")
    async with release.guard() as guard:
        await check_memory(release, guard)


async def test_what_it_left_in_redis_takes_effect(release):
    streams = release.load_redis()["streams"]
    queued = [json.loads(fields[EVENT_FIELD.decode()]) for _, fields in streams[KEYS.events]]
    async with release.guard() as guard:
        assert await guard.settle(120)
        stats = await guard.stats()
        in_its_image = guard.run(context={"image": "slim"})
        assert (await told(in_its_image, command="zip -r site.zip site")).warnings
        assert (await told(guard, "unplug the printer")).warnings
    assert (stats["events"], stats["events_dead_lettered"]) == (len(queued), 0)
    assert (stats["events_refused"], stats["events_awaiting_upgrade"]) == (1, 1)

    connection = await asyncpg.connect(release.settings.database_url)
    stored = dict(map(tuple, await connection.fetch("SELECT id, body FROM events")))
    await connection.close()
    for event in queued:
        # A field at its default may be left out.
        said = {name: value for name, value in event.items() if value and name != "v"}
        # One that is dated ahead of Redis's clock counts from its arrival.
        kept = json.loads(stored[event["id"]])
        assert 0 <= said.pop("at") - kept["at"] < 60
        assert said.items() <= kept.items()


async def test_its_dead_letter_is_listed_and_replayed(release, monkeypatch):
    release.load_redis()
    [letter] = release.command("dead-letters", "list")
    assert letter["reason"].startswith(("more than a day in the future", "older than retention"))
    event = json.loads(letter["event"])
    assert event["action"] == "wind the clock"
    monkeypatch.setattr(dead_letters, "time", SimpleNamespace(time=lambda: event["at"]))
    async with connect(release.settings) as services:
        assert await replay(services, "default", await letters(services, "default")) == {}
        async with services.database.statements() as tx:
            assert await tx.column("SELECT id FROM events") == [event["id"]]


@pytest.mark.parametrize("release", WITH_A_HOOK, ids=lambda folder: folder.name, indirect=True)
async def test_what_its_hook_kept_is_read_and_sent(release, tmp_path, monkeypatch):
    kept = json.loads((release.folder / "hook.json").read_text())
    (installed := tmp_path / "installed.json").write_text(kept["installed"])
    chosen = as_installed(installed)
    assert chosen["url"] == "unix:///nowhere/redis.sock"
    options = read_options(None, chosen | {"url": release.settings.url, "deadline": "30"}, "any")
    (spool := _known.Known(options)._spool).mkdir(parents=True)
    for name, text in kept["spool"].items():
        (spool / name).write_text(text)
    monkeypatch.setattr(_known, "_LIFE", math.inf)
    async with release.guard() as guard:
        prompt = {"hook_event_name": "UserPromptSubmit", "session_id": "new", "prompt": "Go on"}
        assert (await asyncio.to_thread(respond, "claude-code", options, prompt))[1] is None
        assert await guard.settle(120)
        assert (await told(guard, command="unrar x site.rar")).warnings
    assert kept["spool"] and not list(spool.iterdir())


def test_its_file_of_rules_is_read(release):
    release.command("import", release.folder / "export.jsonl")
    added = release.command("rules", "add", "--file", release.folder / "rules.yaml")
    assert added == {"big-refund": "unchanged"}


@pytest.mark.parametrize("folder", RELEASES, ids=lambda folder: folder.name)
def test_its_local_data_needs_no_other_postgres(folder):
    """Postgres opens only its own major version's files. Moving on needs a way to carry them."""
    assert json.loads((folder / "about.json").read_text())["local_postgres"] == POSTGRES_MAJOR
