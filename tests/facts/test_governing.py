import json

import pytest

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.requests import Caller
from forewarn_shared.text import plain
from forewarn_shared.wire.feed import decode_change
from forewarn_shared.wire.keys import Keys
from forewarn_workers.facts.changes import erase_facts
from forewarn_workers.feed.lease import leased
from forewarn_workers.feed.snapshots import Snapshots
from forewarn_workers.store import audit, sources
from forewarn_workers.store import facts as stored
from forewarn_workers.store.schema import metadata
from forewarn_workers.store.target import Target
from forewarn_workers.transfer.facts import import_rows
from support import leave_out


async def in_redis(services, namespace):
    """The facts in the feed and the snapshot, which are compressed."""
    keys = Keys(namespace)
    changes = [fields[b"change"] for _, fields in await services.redis.xrange(keys.feed)]
    changes += filter(None, [await services.redis.get(keys.snapshot)])
    return str([list(decode_change(one, FEATURES_VERSION).facts) for one in changes])


async def in_postgres(services, namespace):
    async with services.database.statements() as tx:
        sql = "SELECT CAST(t AS text) FROM {} t WHERE namespace = :name"
        return str([await tx.column(sql.format(one), name=namespace) for one in metadata.tables])


async def test_a_purge_leaves_the_text_nowhere(services, namespace, agent):
    guard = agent("ada")
    guard.facts.write("quince.key", "quince jam", tags=["quince"])
    assert guard.settle()
    await Snapshots(services).write(namespace)
    guard.facts.delete("quince.key", reason="no more quince")
    assert "quince" in await in_redis(services, namespace)
    assert guard.facts.purge("quince.key") == 1
    assert "quince" not in await in_redis(services, namespace) + await in_postgres(
        services, namespace
    )
    assert guard.stats()["vectors"] == 0
    assert [one["action"] for one in guard.facts.audit(key="quince.key")] == [
        "write",
        "delete",
        "purge",
    ]


async def test_a_subjects_facts_never_enter_the_feed_or_a_snapshot(services, namespace, facts):
    facts.write("jam", "quince", subject="kim")
    await Snapshots(services).write(namespace)
    assert "quince" not in await in_redis(services, namespace)


@pytest.mark.parametrize("by", [{"subject": "kim"}, {"runs": {"r1"}}, {"containing": "QUINCE"}])
async def test_erasing_takes_live_and_pending_values(services, namespace, agent, clock, by):
    guard = agent("ada")
    guard.facts.write("bread", "rye")
    with guard.run(run_id="r1", subject="kim"):
        guard.facts.write("jam", "quince")
        guard.facts.write("jam", "more quince")
    async with leased(services, namespace) as lease:
        assert await erase_facts(lease, Caller(source="operator", now=clock()), Target(**by)) == 2
    assert "quince" not in await in_postgres(services, namespace)
    assert [one.text for one in guard.facts.query(subject="kim")] == ["rye"]


async def test_erasing_a_value_revives_none_that_it_replaced(services, namespace, other, clock):
    for text in "plum", "pear", "quince":
        other.write("jam", text, on_conflict="overwrite")
    async with leased(services, namespace) as lease:
        await erase_facts(
            lease, Caller(source="operator", now=clock()), Target(containing="quince")
        )
        await leave_out(lease, [])
    assert other.read("jam") is None


async def test_leaving_a_source_out_undoes_its_changes_reversibly(services, namespace, agent):
    guard, eve = agent("ada"), agent("eve", fact_on_conflict="overwrite").facts
    for key in "replaced", "deleted", "corrected":
        guard.facts.write(key, "good")
    for key in "replaced", "corrected", "invented":
        eve.write(key, "bad")
    eve.delete("deleted")
    guard.facts.write("corrected", "better", on_conflict="overwrite")
    eve.write("corrected", "worse", on_conflict="manual")

    async def served(left_out):
        async with leased(services, namespace) as lease:
            await leave_out(lease, left_out)
        assert guard.settle()
        found = map(guard.facts.read, ("replaced", "deleted", "corrected", "invented"))
        return [one and one.text for one in found], len(guard.facts.pending_conflicts())

    assert await served(["eve"]) == (["good", "good", "better", None], 0)
    assert eve.write("fresh", "bad").status == "withdrawn"
    assert await served([]) == (["bad", None, "better", "bad"], 1)


async def export_rows(tx, namespace):
    values = sorted(
        await stored.everything(tx, namespace), key=lambda one: (one.written_at, one.id)
    )
    records = await sources.records(tx, namespace)
    return [
        *({"kind": "fact", **plain({n: vars(one)[n] for n in stored.FIELDS})} for one in values),
        *({"kind": "ledger", **vars(records[source])} for source in sorted(records)),
        *({"kind": "audit", **vars(row)} for row in await audit.search(tx, namespace, limit=None)),
    ]


async def test_an_export_imports_back_whole_and_only_once(services, namespace, facts, other, agent):
    facts.write("jam", "plum", tags=["food"], ttl=900)
    facts.resolve_conflict(other.write("jam", "pear").id, winner="new")
    facts.write("jam", "fig")
    facts.write("seat", "aisle", subject="kim")
    facts.delete("seat", reason="moved", subject="kim")
    async with services.database.frozen_view() as tx:
        rows = json.loads(json.dumps(await export_rows(tx, namespace)))
    async with leased(services, f"{namespace}-copy") as lease:
        assert await import_rows(lease, rows) == {"fact": 4, "ledger": 2, "audit": 7}
        assert await import_rows(lease, rows) == {"fact": 0, "ledger": 0, "audit": 0}
        assert await export_rows(lease.tx, lease.name) == rows
        with pytest.raises(InvalidInput, match="half_life"):
            await import_rows(lease, [{**rows[0], "half_life": 0}])
    assert agent("cy", namespace=lease.name).facts.query("jam")[0].text == "pear"
