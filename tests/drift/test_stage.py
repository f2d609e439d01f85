"""The drift stage, driven one call at a time."""

import asyncio
import random
import time

import pytest

from forewarn_shared.wire.events import encode_event
from forewarn_workers.drift import Scoring
from support import step

MONITORING = {"on_drift": "nudge", "threshold": "auto", "false_alarm_rate": 0.02, "cooldown": 2}
AUDIT = "SELECT run, step, score, distance, exceeded, action_taken FROM drift_steps ORDER BY 1, 2"


def run_of(name, goal, texts, *, agent="coder", success=None, **monitoring):
    bodies = [("run_started", {"goal": goal, "drift": MONITORING | monitoring})]
    bodies += [("reasoning", {"text": text}) for text in texts]
    bodies += [("run_finished", {"success": success})]
    now = time.time()
    return [
        encode_event(kind, at=now, index=index, source=agent, run=name, watched=agent, **fields)
        for index, (kind, fields) in enumerate(bodies)
    ]


@pytest.fixture
def score(bench, model):
    async def all_waiting(events, workers=1):
        await bench.publish(events)
        await bench.ingest()
        stages = [Scoring(bench.services, model) for _ in range(workers)]
        while await bench.rows("SELECT 1 FROM drift_queue"):
            await asyncio.gather(*(stage.score_waiting() for stage in stages))

    return all_waiting


async def test_two_workers_and_any_order_of_arrival_give_the_same_scores(bench, score, story):
    events = [
        event
        for number in range(4)
        for event in run_of(f"r{number}", story.goal, story.on_course[number:] + story.astray)
    ]
    await score(events)
    expected = await bench.rows(AUDIT)
    await bench.start_over()
    random.Random(0).shuffle(events)
    for start in range(0, len(events), 9):
        await score(events[start : start + 9], workers=2)
    await score(events[:5])
    assert await bench.rows(AUDIT) == expected
    assert {row[-1] for row in expected} == {None, "nudge", "log"}


async def test_counts_do_not_wait_for_drift_and_unwatched_runs_are_not_queued(bench, story):
    await bench.apply([step("make", run="plain")])
    assert await bench.rows("SELECT 1 FROM drift_queue") == []
    await bench.apply(
        [*run_of("r", story.goal, story.astray), step("ls", run="r", watched="coder")]
    )
    assert await bench.memory(command="ls") is not None
    assert await bench.rows("SELECT DISTINCT run FROM drift_queue") == [("r",)]


async def test_a_profile_belongs_to_one_version_and_lends_to_its_archetype(bench, score, story):
    taught = {"topology": "swarm", "version": "1", "archetype": "validator"}
    for number in range(4):
        await score(run_of(f"r{number}", story.goal, story.on_course, success=True, **taught))
    await score(run_of("same", story.goal, [], **taught))
    await score(run_of("kin", story.goal, [], agent="newcomer", **taught))
    await score(run_of("next", story.goal, [], topology="swarm", version="2"))
    await bench.run("INSERT INTO revocations VALUES ('default', 'one', 'coder')")
    await score(run_of("revoked", story.goal, [], **taught))
    levels = dict(await bench.rows("SELECT run, threshold FROM drift_runs"))
    assert levels["same"] == levels["kin"] < levels["next"] == levels["revoked"] == levels["r0"]


async def test_a_run_that_cannot_be_scored_holds_up_no_other(bench, model, story):
    class Faulty:
        name, reads = model.name, staticmethod(model.reads)

        def embed(self, texts):
            assert "poison" not in texts
            return model.embed(texts)

    await bench.apply(run_of("bad", story.goal, ["poison"]) + run_of("good", story.goal, ["fine"]))
    await Scoring(bench.services, Faulty()).score_waiting()
    assert await bench.rows("SELECT run FROM drift_steps") == [("good",)]
    assert await bench.rows("SELECT 1 FROM drift_queue") == []
