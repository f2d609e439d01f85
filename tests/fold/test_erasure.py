import time

import pytest

from forewarn import Guard
from forewarn_shared.review import DAY
from forewarn_shared.wire.keys import Keys
from forewarn_workers.embedders import load_embedder
from forewarn_workers.feed.snapshots import Snapshots
from forewarn_workers.fold.prune import expire_events
from forewarn_workers.ingest.intake import losses
from forewarn_workers.meaning import Matcher
from forewarn_workers.operate.erasing import erase
from forewarn_workers.runtime.services import connect
from forewarn_workers.search.embedding import Embedding
from forewarn_workers.store.target import Target
from support import CLONE, Bench, places_that_hold, recorded, step, teach

NAME = "Zoltána Quibble"
HERS = {"run": "her-run", "subject": "customer-7"}
TARGETS = [{"subject": "customer-7"}, {"runs": {"her-run"}}, {"containing": "ZOLTÁNA  quibble"}]


@pytest.mark.parametrize("target", TARGETS, ids=["subject", "run", "containing"])
async def test_erased_text_is_nowhere_and_survives_redelivery(bench, target):
    services = bench.services
    others = [step("make", run="other"), recorded("water the plants")]
    await bench.apply(others)
    untouched = await bench.served()
    stored = [
        recorded(f"refund {NAME}", "she was paid twice", **HERS),
        # From a process that joined the run without naming its subject.
        step("make", output=f"no such customer {NAME}", run="her-run"),
    ]
    await bench.apply([*stored, recorded(f"call {NAME}", at=1.0, **HERS)])
    matcher = Matcher(load_embedder(services.settings), services.settings)
    await Embedding(services, matcher).embed_batch()
    await Snapshots(services).write("default")
    await services.tell_run("default", "her-run", {"kind": "note", "text": NAME})
    unread = recorded(f"write to {NAME}", **HERS)
    await bench.publish([unread])
    before = await places_that_hold(bench)
    assert before >= {
        "events",
        "lesson_counts",
        "memories",
        "texts",
        "feed",
        "snapshot",
        "dead-letters",
    }

    await erase(services, "default", Target(**target), "operator", dry_run=True)
    assert await places_that_hold(bench) == before
    receipt = await erase(services, "default", Target(**target), "operator")
    assert (receipt["events"], receipt["dead_letters"]) == (4, 1)
    assert await places_that_hold(bench) == set()
    assert await bench.rows("SELECT count(*) FROM vectors") == [(2,)]
    assert await bench.served() == untouched

    await bench.apply([*stored, unread])
    assert await bench.served() == untouched
    assert await places_that_hold(bench) <= {"events"}  # The stream, until it is next trimmed.
    assert await bench.rows("SELECT id FROM events WHERE body LIKE '%Quibble%'") == []
    assert (await losses(bench.redis, Keys("default")))["events_lost"] == 0


@pytest.mark.parametrize("target", TARGETS, ids=["subject", "run", "containing"])
async def test_a_lesson_that_has_outlived_its_event_is_erased_too(bench, target):
    await bench.apply([recorded(f"refund {NAME}", **HERS)])
    await expire_events(bench.services, "default", now=time.time() + 40 * DAY)
    receipt = await erase(bench.services, "default", Target(**target), "operator")
    assert receipt["other_rows"]
    assert await places_that_hold(bench) == set()


async def test_the_command_reaches_facts_and_live_clients_and_prints_a_receipt(guard, operator):
    async with guard.run(subject="customer-7"):
        guard.record(f"refund {NAME}", "she was paid twice")
        await guard.facts.write("name", NAME)
    await teach(guard)
    assert operator("erase", "--containing", "step", "--dry-run")["events"] == 0

    receipt = operator("erase", "--subject", "customer-7")
    assert (receipt["events"], receipt["facts"]) == (2, 1)
    assert await guard.settle()
    assert (await guard.before_step(f"refund {NAME}")).warnings == []
    assert (await guard.before_step(**CLONE)).warnings
    assert receipt["receipt"] in operator("audit", text=True) + str(operator("audit"))


async def test_a_mistyped_name_is_not_reported_as_erased(guard, operator):
    with_her = guard.run(run_id="her-run", subject="customer-7")
    with_her.reasoning("I will refund her.")
    assert await guard.settle()
    assert operator("erase", "--run", "her-rum")["runs"] == 0
    for typo in ("--run", "her-rum"), ("--subject", "customer7"):
        assert operator("erase", *typo, text=True).startswith("Nothing in namespace")
    assert operator("erase", "--run", "her-run", "--dry-run")["runs"] == 1
    assert operator("erase", "--run", "her-run", text=True).startswith("Erased")


async def test_drift_scores_go_with_their_run_or_with_time(options, operator, stack):
    async with Guard(**options, on_drift="log") as guard:
        for run_id in "erased", "expired":
            guard.run("Book a table", run_id=run_id).reasoning("I will ring the restaurant.")
        assert await guard.settle()

    async with connect(stack.settings) as services:
        sql, name = (
            "SELECT DISTINCT run FROM drift_steps WHERE namespace = :n",
            options["namespace"],
        )
        operator("erase", "--run", "erased")
        assert await Bench(services).rows(sql, n=name) == [("expired",)]
        await expire_events(services, name, now=time.time() + 40 * DAY)
        assert await Bench(services).rows(sql, n=name) == []
