"""What an operator ruled under 0.1.0 is in force today, though calls and errors are read anew."""

import json
import subprocess
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from forewarn import Guard
from forewarn_shared.settings import Settings
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold.settle import rebuild
from forewarn_workers.local.programs import find_postgres
from forewarn_workers.local.stack import local_stack
from forewarn_workers.operate.rulings import find_lesson
from forewarn_workers.runtime.services import connect
from forewarn_workers.transfer.importing import import_file
from support import forewarn

FOLDER = Path(__file__).with_name("0.1.0-rulings")
CASES = json.loads((FOLDER / "cases.json").read_text())
AGES = ("kept", "expired")
PINNED = ("plain", "wrapped", "refused", "argv", "secret", "written", "merged")
# Their signatures hashed a secret or a file's contents, which have expired and are no part of a
# review now. The rulings stay on the lessons, but no call can be tied to them, so they are named.
UNTIED = {("expired", "secret"), ("expired", "harm_write")}


@pytest.fixture(scope="module")
def upgraded():
    """The database of 0.1.0, once a worker of today has opened it."""
    ageless = {"retention_days": 100_000, "prune_stale_days": 100_000}
    with local_stack(Settings(log_level="warning", **ageless), None, workers=0) as stack:
        psql = [find_postgres().with_name("psql"), "-Xq", "-v", "ON_ERROR_STOP=1"]
        script = ["-f", FOLDER / "postgres.sql", stack.settings.database_url]
        subprocess.run([*psql, *script], check=True, stdout=subprocess.DEVNULL)
        stack.workers.append(stack.start_worker())
        stack.workers[-1].wait_until_ready()
        yield stack.settings


def guard_on(settings, namespace):
    patient = {"deadline": 60, "connect_timeout": 60, "stale_after": 50}
    return Guard(settings.url, namespace=namespace, clock=lambda: CASES["made_at"] + 900, **patient)


async def check_rulings(guard, age):
    cases = CASES[age]

    async def warnings(name):
        review = await guard.before_step(**cases[name]["call"])
        assert review.status == "checked"
        return review.warnings

    for name in PINNED:
        if (age, name) not in UNTIED:
            found = [(one.pinned, one.fix, one.frequency) for one in await warnings(name)]
            assert (True, f"the fix for {name}", cases[name]["frequency"]) in found, (age, name)
    twin = (await warnings("twin"))[0]
    assert (twin.fix, twin.frequency) == ("the fix for merged", 2)
    for name in ("harm", "harm_argv", "harm_write"):
        # Two of them run the same command, so each now hears of the other's mark too.
        found = {one.feedback for one in await warnings(name) if one.harmful}
        assert found == {"it held the only copy"} or (age, name) in UNTIED, (age, name)
    assert "sudo apt-get install" in (await warnings("approved"))[0].fix
    assert (await warnings("held"))[0].frequency == 2

    alarm = cases["false_alarm"]
    for _ in range(3):
        guard.run().record_step(**alarm["call"], ok=False, output=alarm["output"])
    assert await guard.settle(120)
    assert not [one for one in await warnings("false_alarm") if "sync_" in one.trigger], age


@pytest.mark.parametrize("age", AGES)
async def test_rulings_in_its_database_stay_in_force(upgraded, age):
    async with guard_on(upgraded, "default") as guard, connect(upgraded) as services:
        assert await guard.settle(120)
        await check_rulings(guard, age)
        async with leased(services, "default") as lease:
            await rebuild(lease)
        assert await guard.settle(120)
        await check_rulings(guard, age)


async def test_an_id_that_was_noted_finds_its_lesson(upgraded):
    async with guard_on(upgraded, "default") as guard, connect(upgraded) as services:
        assert await guard.settle(120)
        async with leased(services, "default") as lease:
            for age in AGES:
                for name, case in CASES[age].items():
                    lesson = await find_lesson(lease.tx, lease.namespace, case["id"])
                    assert bool(lesson.ruling.pinned) == (name in (*PINNED, "twin")), (age, name)
    noted = CASES["kept"]["wrapped"]["id"]
    env = {"FOREWARN_URL": upgraded.url, "FOREWARN_DATABASE_URL": upgraded.database_url}
    shown = json.loads(forewarn("lessons", "show", noted, "--json", env=env).stdout)
    assert (shown["lesson_id"] != noted, "ticket is locked" in shown["feedback"]) == (True, True)
    trail = json.loads(forewarn("audit", "--lesson", noted, "--json", env=env).stdout)
    assert [one["action"] for one in trail] == ["lesson_pinned", "fix_written"]


@pytest.mark.parametrize("namespace", ["empty", "in-use"])
async def test_rulings_in_its_export_stay_in_force(upgraded, namespace):
    async with guard_on(upgraded, namespace) as guard, connect(upgraded) as services:
        if namespace == "in-use":
            guard.record("water the plants", "the floor got wet")
            assert await guard.settle(120)
        with capture_logs() as logs:
            await import_file(services, namespace, FOLDER / "export.jsonl", actor="ops")
        named = {one["lesson"] for one in logs if one["event"] == "ruling_needs_checking"}
        assert named == {CASES[age][name]["id"] for age, name in UNTIED}
        again = await import_file(services, namespace, FOLDER / "export.jsonl", actor="ops")
        assert not again["added"]
        assert await guard.settle(120)
        # As many as the file has: a link from an old id is no merge.
        assert (await guard.stats())["merged_phrasings"] == 4
        for age in AGES:
            await check_rulings(guard, age)
