"""A run's descendants, and whoever joins it, work for the same subject."""

import json
import time

import pytest
from langchain_core.tools import tool

from forewarn import Guard, Unavailable
from forewarn.integrations.langchain import ForewarnCallbackHandler
from forewarn_shared.run.lineage import Ancestry, inherited
from forewarn_shared.wire.events import UNKNOWN_SUBJECT, encode_event
from support import CLONE, NO_GIT, step
from ways import only

REPO = {"repo": "billing"}


def started(run, **fields):
    return encode_event("run_started", at=time.time() - 60, source="coder", run=run, **fields)


async def subjects(bench):
    rows = await bench.rows("SELECT run, subject, body FROM events WHERE kind = 'step'")
    assert all(subject == json.loads(body).get("subject") for _, subject, body in rows)
    return {run: subject for run, subject, _ in rows}


@only("guard", "sync", "no_cache", "hook", "http")
async def test_a_childs_steps_are_its_ancestors_subjects(way, stored):
    child = await way.start(parent=await way.start(subject="patient-3"))
    await child.step(**CLONE, ok=False, output=NO_GIT)
    await way.settle()
    assert {one.get("subject") for one in await stored(None)} == {"patient-3"}


@only("guard", "http")
async def test_a_grandchild_inherits_what_it_does_not_name(way, stored):
    child = await way.start(parent=await way.start(subject="patient-3", context=REPO))
    for own in {}, {"subject": "patient-4", "context": {"repo": "wards"}}:
        await (await way.start(parent=child, **own)).step(**CLONE)
    await way.settle()
    found = [(one["subject"], one["context"]["repo"]) for one in await stored()]
    assert found == [("patient-3", "billing"), ("patient-4", "wards")]


@pytest.mark.parametrize("how", ["parent", "run_id"])
@pytest.mark.parametrize("elsewhere", [False, True])
async def test_an_id_is_enough(guard, options, stored, how, elsewhere):
    first = guard.run(subject="patient-3", context=REPO)
    assert await guard.flush(30) == 0
    async with Guard(**options) as other:
        second = other if elsewhere else guard
        async with second.run(**{how: first.run_id}) as run:
            await second.facts.write("diet", "no nuts")
            run.after_step(await run.before_step(**CLONE), ok=True)
        assert await second.settle()
    assert [(one["subject"], one["context"]) for one in await stored()] == [("patient-3", REPO)]
    assert (await guard.facts.read("diet", subject="patient-3")).text == "no nuts"
    assert await guard.facts.read("diet", subject="patient-4") is None


async def test_a_child_elsewhere_is_reviewed_with_its_subjects_lessons(guard, options):
    lesson = {"polarity": "lesson", "subject": "patient-3"}
    await guard.facts.write("order peanut bars", "allergic to peanuts", **lesson)
    parent = guard.run(subject="patient-3").run_id
    assert await guard.settle()
    async with Guard(**options) as other:
        assert (await other.run(parent=parent).before_step("order peanut bars")).warnings
        assert not (await other.run().before_step("order peanut bars")).warnings


async def test_a_run_inside_anothers_block_keeps_its_subject(guard, stored):
    @tool
    def chart(ward: str) -> str:
        """Reads a chart."""
        guard.run().record_step(**CLONE, ok=True)
        return "fine"

    async with guard.run(subject="patient-3"):
        chart.invoke({"ward": "b"}, {"callbacks": [ForewarnCallbackHandler(guard)]})
    guard.run().record_step(**CLONE, ok=True)
    assert [one.get("subject") for one in await stored()] == ["patient-3", "patient-3", None]


async def test_no_fact_is_changed_for_a_parent_that_nobody_has_heard_of(guard):
    await guard.facts.write("menu", "soup")
    async with guard.run(parent="still-on-its-way"):
        assert (await guard.facts.read("menu")).text == "soup"
        with pytest.raises(Unavailable, match="parent has not been heard of"):
            await guard.facts.write("diet", "no nuts")
        assert (await guard.facts.write("diet", "anything", subject="")).subject is None


@pytest.mark.parametrize("subject", ["patient-3", None])
async def test_a_child_that_arrives_first_is_somebodys_until_its_parent_does(bench, subject):
    await bench.apply([started("child", parent="root"), started("leaf", parent="child")])
    await bench.apply([step("ls", run="leaf")])
    assert await subjects(bench) == {"leaf": UNKNOWN_SUBJECT}
    await bench.apply([started("root", subject=subject)])
    assert await subjects(bench) == {"leaf": subject}


async def test_steps_that_overtake_the_start_of_their_run_end_up_as_if_they_had_not(bench):
    start = started("root", subject="patient-3")
    steps = [step("admit", output="ward lindqvist(12) is full", run="root") for _ in range(3)]
    await bench.apply([start, *steps])
    in_order = await bench.served()
    await bench.start_over()
    await bench.apply(steps)
    await bench.apply([start])
    assert await subjects(bench) == {"root": "patient-3"}
    assert await bench.served() == in_order


def test_runs_that_are_each_others_parents_end_the_search():
    links = {"a": Ancestry("b"), "b": Ancestry("a", context=REPO)}
    assert inherited("a", links) == Ancestry("b", None, REPO)
