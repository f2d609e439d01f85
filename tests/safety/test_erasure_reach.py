"""Erasure follows descendants, finds a text however it is written, and survives a crash."""

import json
import time

import pytest
from sqlalchemy import LargeBinary, Text

from forewarn_shared.controls.rules import rule_from
from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.requests import Caller, Delete, Write
from forewarn_shared.review import DAY
from forewarn_shared.wire.events import EVENT_FIELD, encode_event
from forewarn_shared.wire.keys import Keys
from forewarn_workers.facts import changes, writing
from forewarn_workers.feed import lease as leasing
from forewarn_workers.feed.lease import leased
from forewarn_workers.feed.snapshots import Snapshots
from forewarn_workers.fold.prune import expire_events
from forewarn_workers.operate import erasing, erasing_redis
from forewarn_workers.operate.controls import add_rules
from forewarn_workers.operate.erasing import erase
from forewarn_workers.store import announcements
from forewarn_workers.store.announcements import Announcement
from forewarn_workers.store.erasing import WORDED
from forewarn_workers.store.schema import metadata
from forewarn_workers.store.target import Target
from support import Bench, places_that_hold, recorded, step
from ways import only

NAME, KEYS = "Zoltána Quibble", Keys("default")
SPELLINGS = [
    "Zoltána\nQuibble",
    "ZOLTÁNA  QUIBBLE",
    "zolta\u0301na\u00a0quibble",
    "\uff3aol\u00adtána\u200bQuibble",
    json.dumps(json.dumps("Zoltána\r\nQuibble")),
    ascii("Zoltána\u00a0Quibble"),
]
BY_RUN = [{"subject": "customer-7"}, {"runs": {"root"}}]

# Columns that hold ids, states and the names of sources, agents and runs, and never free text.
NAMES = {
    *("namespace", "id", "source", "run", "event", "kind", "agent", "actor", "space", "parent"),
    *("latest_failure", "earliest", "tripwire", "worked_in", "witnesses", "counted", "hazard"),
    *("accuser", "removed_as", "removed_by", "action_taken", "evidence", "topology", "version"),
    *("archetype", "incarnation", "runs", "type", "state", "problem", "action", "fact"),
    *("name", "token", "request", "hash", "role", "api_key", "experiment", "family", "loop"),
}
NAMES_IN = {"fact_outcomes.outcome", "run_summaries.outcome", "lesson_counts.about"}
NAMES_IN |= {"cause_counts.probes", "sequels.how", "fixes.reach"}
ERASED_WHOLE = {"events", "facts"}
MADE_AFRESH = {"memories", "causes", "texts", "vectors", "outbox"}


def test_every_column_that_can_hold_text_has_its_place_in_erasure():
    unplaced = [
        f"{name}.{column.name}"
        for name, table in metadata.tables.items()
        for column in table.columns
        if isinstance(getattr(column.type, "item_type", column.type), Text | LargeBinary)
        and name not in ERASED_WHOLE | MADE_AFRESH
        and column.name not in NAMES
        and not (name in WORDED and column.name in WORDED[name].texts)
    ]
    assert set(unplaced) <= NAMES_IN


def started(run, parent=None, at=None, **more):
    at = at or time.time()
    return encode_event("run_started", at=at, source="coder", run=run, parent=parent, **more)


async def write(bench, key, text, **caller):
    async with leased(bench.services, "default") as lease:
        who = Caller(source="coder", now=time.time(), **caller)
        await writing.write(lease, who, Write(key=key, text=text))


async def fill_redis(bench, run, text):
    await bench.redis.xadd(
        KEYS.run_log(run, "coder"), {EVENT_FIELD: step("ls", output=text, run=run)}
    )
    await bench.services.tell_run("default", run, {"kind": "drift", "nudge": text})
    await bench.redis.rpush(KEYS.trace(run), json.dumps({"requests": [["1", "t", {"who": text}]]}))


async def family(bench):
    """As 0.1.0 stored one: only the root names the subject."""
    await bench.apply([started("root", subject="customer-7"), started("stranger")])
    await bench.apply([started("child", "root"), started("grandchild", "child")])
    await bench.apply([recorded(f"refund {NAME}", run="grandchild"), step("make", run="stranger")])
    await bench.run(
        """UPDATE events SET subject = NULL, body = CAST(body::jsonb - 'subject' AS text)
           WHERE run <> 'root'"""
    )
    await bench.run("UPDATE lesson_counts SET origins = origins[1:1]")
    await write(bench, "payee", NAME, run="grandchild")
    await write(bench, "shop", "opens at nine", run="stranger")
    await fill_redis(bench, "grandchild", NAME)
    await fill_redis(bench, "stranger", "nothing of hers")


async def assert_only_the_stranger_is_left(bench):
    assert await places_that_hold(bench) == set()
    assert await places_that_hold(bench, "customer-7") == set()
    assert await bench.rows("SELECT key FROM facts") == [("shop",)]
    assert await bench.rows("SELECT * FROM run_ties") == []
    assert await places_that_hold(bench, "nothing of hers") == {"held", "run", "trace"}


@pytest.mark.parametrize("expired", [False, True], ids=["held", "expired"])
@pytest.mark.parametrize("target", BY_RUN, ids=["subject", "run"])
async def test_descendants_go_with_their_ancestor(bench, target, expired):
    await family(bench)
    if expired:
        await expire_events(bench.services, "default", now=time.time() + 40 * DAY)
    # One more, of which only Redis has heard.
    await bench.publish([started("late", "grandchild"), recorded(NAME, run="late")])
    await erase(bench.services, "default", Target(**target), "operator")
    await assert_only_the_stranger_is_left(bench)


@pytest.mark.parametrize("trace", ["lesson", "fact"])
async def test_a_parent_that_expired_before_the_upgrade_is_known_by_what_it_left(bench, trace):
    if trace == "lesson":
        await bench.apply([recorded("ring her", run="root", subject="customer-7")])
    else:
        await write(bench, "seat", "aisle", run="root", subject="customer-7")
    await bench.run("DELETE FROM events")
    await bench.apply([started("child", "root"), recorded(f"refund {NAME}", run="child")])
    await erase(bench.services, "default", Target(subject="customer-7"), "operator")
    assert await places_that_hold(bench) == set()


async def test_a_child_with_a_subject_of_its_own_is_that_subjects(bench):
    await bench.apply([started("root", subject="customer-7")])
    await bench.apply([started("child", "root", subject="customer-8", goal=NAME)])
    await erase(bench.services, "default", Target(subject="customer-7"), "operator")
    assert await places_that_hold(bench) == {"events"}
    await erase(bench.services, "default", Target(runs={"root"}), "operator")
    assert await places_that_hold(bench) == set()


async def test_ties_are_let_go_with_the_last_thing_that_needs_them(bench):
    await bench.apply([started("root", subject="customer-7"), started("idle", "root")])
    await bench.apply([started("child", "root")])
    await write(bench, "payee", NAME, run="child")
    later = time.time() + 40 * DAY
    await expire_events(bench.services, "default", now=later)
    assert sorted(await bench.rows("SELECT DISTINCT run FROM run_ties")) == [("child",), ("root",)]
    await erase(bench.services, "default", Target(containing=NAME), "operator")
    await expire_events(bench.services, "default", now=later)
    assert await bench.rows("SELECT * FROM run_ties") == []


async def test_a_text_is_found_in_every_store_however_it_is_written(bench):
    for number, text in enumerate(SPELLINGS):
        await bench.apply(
            [recorded(f"pay invoice {'x' * number} of {text}"), recorded(text, at=1.0)]
        )
        await write(bench, f"payee-{number}", f"It is {text}.")
        await fill_redis(bench, f"only-in-redis-{number}", text)
        await bench.redis.hset(f"forewarn:default:of-a-new-kind:{number}", "said", text)
        await bench.redis.set(KEYS.request(str(number)), json.dumps({"body": {"action": text}}))
    await bench.apply([recorded("water the plants"), step("make", output=SPELLINGS[0])])
    calls = [("jq .", False), ("apt-get install -y jq", True), ("jq .", True)]
    where = {"run": "mending", "context": {"repo": SPELLINGS[1]}, "output": "jq: command not found"}
    for index, (command, ok) in enumerate(calls):
        said = where | {"output": ""} if ok else where
        await bench.apply([step(command, ok=ok, index=index, at=time.time(), **said)])
    await write(bench, "shop", "opens at nine")
    await write(bench, "till", "by the door")
    await bench.run(
        """INSERT INTO lesson_rulings (namespace, lesson, fix)
           SELECT namespace, lesson, :fix FROM lesson_counts WHERE trigger = 'water the plants'""",
        fix=f"ask {SPELLINGS[2]}",
    )
    async with leased(bench.services, "default") as lease:
        rule = {"name": "ask", "tool": SPELLINGS[1], "advice": f"Ask {SPELLINGS[1]}."}
        await add_rules(lease, [rule_from(rule)], "operator")
        caller = Caller(source="coder", now=time.time())
        await changes.delete(lease, caller, Delete(key="till", reason=SPELLINGS[2]))
        news = Announcement("default", "incident", "one", 0.0, f"{SPELLINGS[2]} is failing")
        await announcements.add(lease.tx, [news], "waiting", 0.0)
    await Snapshots(bench.services).write("default")
    assert await places_that_hold(bench) >= {
        *WORDED,
        *("events", "facts", "memories", "texts", "feed", "snapshot", "dead-letters"),
        *("held", "run", "trace", "request", "of-a-new-kind"),
    }
    receipt = await erase(bench.services, "default", Target(containing=NAME), "operator")
    assert await places_that_hold(bench) == set()
    assert (receipt["facts"], receipt["rules"]) == (len(SPELLINGS), 1)
    assert (await bench.memory(text="water the plants")) is not None
    assert await bench.rows("SELECT key FROM facts ORDER BY key") == [("shop",), ("till",)]


def test_a_text_that_is_all_invisible_would_match_everything_and_is_refused():
    with pytest.raises(InvalidInput, match="3 to 500"):
        Target(containing="\u200b\u200b\u200b \ufeff")


@pytest.mark.parametrize(
    ("module", "function"),
    [(erasing, "erase_facts"), (leasing, "publish"), (erasing_redis, "tidy")],
    ids=["before the commit", "after the commit", "halfway through Redis"],
)
@pytest.mark.parametrize("target", [*BY_RUN, {"containing": NAME}], ids=["subject", "run", "text"])
async def test_an_erasure_that_was_cut_short_finishes_when_run_again(
    bench, monkeypatch, target, module, function
):
    await family(bench)
    await bench.apply([recorded(NAME, run="child", at=1.0)])
    await Snapshots(bench.services).write("default")

    async def crash(*_):
        raise SystemError

    with monkeypatch.context() as patch:
        patch.setattr(module, function, crash)
        with pytest.raises(SystemError):
            await erase(bench.services, "default", Target(**target), "operator")
    assert await places_that_hold(bench)
    await erase(bench.services, "default", Target(**target), "operator")
    assert await places_that_hold(bench) == set()
    if "containing" not in target:
        await assert_only_the_stranger_is_left(bench)


@pytest.mark.parametrize("by", ["containing", "runs"])
@only("guard", "hook", "http", "mcp")
async def test_what_came_by_any_way_in_is_erased(way, services, namespace, stored, by):
    parent = await way.start("Settle the account")
    run = parent if way.name == "mcp" else await way.start("Pay her", parent=parent)
    await run.step("pay", {"to": SPELLINGS[0]}, ok=False, output=f"{SPELLINGS[2]} has no account")
    await way.settle()
    assert "quibble" in str(await stored(None)).lower()
    target = Target(containing=NAME) if by == "containing" else Target(runs={parent.id})
    await erase(services, namespace, target, "operator")
    assert await places_that_hold(Bench(services), namespace=namespace) == set()
