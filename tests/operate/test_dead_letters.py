import asyncio
import json
import time

import pytest

from forewarn_shared.lessons import sighting
from forewarn_shared.review import DAY
from forewarn_shared.wire.events import EVENT_FIELD, MAX_EVENT_BYTES
from forewarn_shared.wire.keys import Keys
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold.prune import expire_events
from forewarn_workers.fold.settle import rebuild
from forewarn_workers.ingest import intake
from forewarn_workers.operate import dead_letters
from forewarn_workers.operate.dead_letters import letters, replay
from forewarn_workers.operate.erasing import erase
from forewarn_workers.store.target import Target
from support import forewarn, step

KEYS = Keys("default")


def command(bench, *arguments, **variables):
    settings = bench.services.settings
    urls = {"FOREWARN_URL": settings.url, "FOREWARN_DATABASE_URL": settings.database_url}
    return forewarn("dead-letters", *arguments, env=urls | variables)


async def kept(bench):
    return await letters(bench.services, "default")


async def replay_all(bench):
    staying = await replay(bench.services, "default", await kept(bench))
    await bench.apply([])
    return list(staying.values())


async def failures(bench):
    return (await bench.rows("SELECT coalesce(sum(failures), 0) FROM action_counts"))[0][0]


async def rebuilt(bench):
    async with leased(bench.services, "default") as lease:
        await rebuild(lease)


def old(days=40, **more):
    return step("make", at=time.time() - days * DAY, **more)


@pytest.fixture
def faulty_parser(monkeypatch):
    """Fails on the events of the source "odd", until it is cleared."""
    real, odd = sighting.action_of, {"odd"}
    monkeypatch.setattr(sighting, "action_of", lambda e: 1 / 0 if e.source in odd else real(e))
    return odd


async def test_replay_takes_what_can_now_be_stored_and_keeps_the_rest(bench):
    event = old()
    await bench.apply([event, b"{broken", event, old(400)])
    before = await kept(bench)
    result = command(bench, "replay", FOREWARN_RETENTION_DAYS="90")
    assert result.stdout.startswith("Replayed 2 dead letters, and kept 2.")
    assert "1  older than retention_days (90)" in result.stdout
    await bench.apply([])
    assert await failures(bench) == 1
    assert await kept(bench) == [before[1], before[3]]

    again = json.loads(command(bench, "replay", "--json").stdout)
    assert (again["replayed"], len(again["kept"])) == (0, 2)
    counted = await intake.losses(bench.redis, KEYS)
    assert (counted["events_refused"], counted["events_dead_lettered"]) == (3, 1)


async def test_letters_can_be_chosen_by_id(bench):
    await bench.apply([old(), old()])
    first, second = (one["id"] for one in json.loads(command(bench, "list", "--json").stdout))
    wrong = command(bench, "replay", second, "1-1", FOREWARN_RETENTION_DAYS="90")
    assert (wrong.returncode, wrong.stderr) == (2, "forewarn: default has no dead letter 1-1\n")
    assert len(await kept(bench)) == 2
    command(bench, "replay", second, second, FOREWARN_RETENTION_DAYS="90")
    assert [one.id.decode() for one in await kept(bench)] == [first]


async def test_hostile_bytes_are_shown_as_text(bench):
    kind = json.dumps({"v": 1, "kind": "\x1b]0;title\x07"}).encode()
    await bench.apply([b"older", b"\x1b[2J\xff\x00\r\n" + "\u202e\x9b".encode(), kind])
    shown = command(bench, "list", "--limit", "2").stdout
    assert r"\x1b[2J\xff\x00\r\n\u202e\x9b" in shown
    assert shown.replace("\n", "").isprintable()
    assert shown.splitlines()[3:] == ["and 1 older"]


async def test_a_replay_that_is_interrupted_or_doubled_loses_and_repeats_nothing(
    bench, monkeypatch
):
    async def crash(*_):
        raise ConnectionResetError

    await bench.apply([old() for _ in range(5)])
    bench.configure(retention_days=90)
    with monkeypatch.context() as patch, pytest.raises(ConnectionResetError):
        patch.setattr(dead_letters, "_recount", crash)
        await replay_all(bench)
    found = await kept(bench)
    assert len(found) == 5
    await asyncio.gather(*(replay(bench.services, "default", found) for _ in range(2)))
    await bench.apply([])
    assert (await failures(bench), await kept(bench)) == (5, [])


async def test_an_event_whose_id_has_expired_is_not_counted_again(bench):
    event = old(20)
    await bench.apply([event])
    bench.configure(retention_days=8)
    await expire_events(bench.services, "default", now=time.time())
    await bench.apply([event])
    bench.configure(retention_days=90)
    [reason] = await replay_all(bench)
    assert "counted twice" in reason
    assert await failures(bench) == 1


@pytest.mark.parametrize("rebuilt_first", [False, True])
async def test_an_event_that_the_fold_could_not_read_counts_once_when_mended(
    bench, faulty_parser, rebuilt_first
):
    await bench.apply([step("make", source="odd"), step("make")])
    assert await replay_all(bench) == ["stored but not counted: ZeroDivisionError"]
    faulty_parser.clear()
    if rebuilt_first:
        await rebuilt(bench)
    assert await replay_all(bench) == []
    assert (await bench.memory(command="make")).failures == 2


async def test_a_rebuild_does_not_repeat_a_dead_letter(bench, faulty_parser):
    await bench.apply([step("make", source="odd"), b"junk"])
    await rebuilt(bench)
    await rebuilt(bench)
    assert len(await kept(bench)) == 2
    assert (await intake.losses(bench.redis, KEYS))["events_dead_lettered"] == 2


async def test_the_latest_are_kept_within_both_caps(bench, monkeypatch):
    monkeypatch.setattr(intake, "_MOST_BYTES", 100_000)
    monkeypatch.setattr(intake, "_MOST_LETTERS", 12)
    await bench.apply([b"%02d" % n + b"x" * 10_000 for n in range(30)])
    assert [int(one.event[:2]) for one in await kept(bench)] == list(range(20, 30))
    await bench.apply([b"x%d" % n for n in range(30)])
    assert [int(one.event[1:]) for one in await kept(bench)] == list(range(18, 30))
    assert (await intake.losses(bench.redis, KEYS))["events_dead_lettered"] == 60


async def test_a_letter_of_a_newer_release_is_left_alone(bench):
    await bench.redis.xadd(KEYS.dead_letters, {"v": 2, EVENT_FIELD: step("make")})
    assert await replay_all(bench) == ["written by a newer release"]
    assert await failures(bench) == 0


async def test_erasure_reaches_every_kind_of_letter_and_no_other(bench, faulty_parser):
    huge = json.dumps({"output": "x" * 3 * MAX_EVENT_BYTES, "subject": "kestrel"})
    theirs = [step("make", source="odd", subject="kestrel"), old(400, subject="kestrel"), huge]
    await bench.apply([old(subject="kestrel"), b"[]"])
    bench.configure(retention_days=90)
    await replay_all(bench)
    await erase(bench.services, "default", Target(subject="kestrel"), "test")
    await bench.redis.config_set("rdbcompression", "no")
    assert b"kestrel" not in await bench.redis.dump(KEYS.dead_letters)

    await bench.apply(theirs)
    receipt = await erase(bench.services, "default", Target(subject="kestrel"), "test")
    assert receipt["dead_letters"] == 3
    # The letter's own version is 1 too, and its size 2.
    await erase(bench.services, "default", Target(subject="1", runs={"2"}), "test")
    assert [one.event for one in await kept(bench)] == [b"[]"]
