import random
import time

import pytest

from forewarn import Guard
from forewarn_shared.lessons.outages import Outcome, outages
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold.settle import rebuild
from support import step, teach

DOWN = "503 Service Unavailable"


def weather(city):
    return {"tool": "weather", "args": {"city": city}}


@pytest.mark.parametrize("cities", [["Oslo"] * 4, ["Lima", "Pune", "Graz", "Cork"]])
async def test_an_outage_opens_one_incident_which_closes_and_leaves_no_lesson(
    guard, options, operator, cities
):
    await teach(guard, weather("Oslo"), ok=True, runs=12)
    for city in cities:
        await teach(guard, weather(city), output=DOWN)
    review = await guard.run().before_step(**weather("Nice"), policy="block")
    [warning] = review.warnings
    assert (warning.incident, warning.runs, warning.feedback) == (True, 4, DOWN)
    assert "Incident" in review.as_prompt()
    assert [one["state"] for one in operator("incidents")] == ["open"]

    async with Guard(**options, clock=lambda: time.time() + 3600) as an_hour_on:
        assert (await an_hour_on.before_step(**weather("Nice"))).warnings == []

    await teach(guard, weather("Oslo"), ok=True)
    for city in "Nice", *cities:
        assert (await guard.run().before_step(**weather(city))).warnings == []
    assert [one["state"] for one in operator("incidents")] == ["closed"]
    assert operator("lessons", "list") == []


@pytest.mark.parametrize(
    ("history", "failures", "gap", "is_incident"),
    [
        ("+" * 10, "abc", 1, True),
        ("+" * 10, "aaaa", 1, False),
        ("+" * 10, "abc", 200, False),
        ("++-+-++-++", "abc", 1, False),
        ("++", "abc", 1, False),
    ],
    ids=["outage", "one stuck run", "far apart", "always flaky", "hardly known"],
)
def test_what_makes_an_incident(history, failures, gap, is_incident):
    past = [
        Outcome(f"p{n}", n, f"old{n}", None if mark == "+" else 5, None)
        for n, mark in enumerate(history)
    ]
    now = [Outcome(f"f{n}", 100 + n * gap, run, 7, None) for n, run in enumerate(failures)]
    judged = outages([], past + now)
    assert [judged[one.event] for one in now] == [100 if is_incident else None] * len(now)


async def test_incidents_do_not_depend_on_the_order_of_arrival(bench):
    marks = "+" * 12 + "-" * 70 + "+" * 8 + "-+--+" + "+" * 10 + "-" * 4
    start = time.time() - 500
    events = [
        step("curl status", ok=mark == "+", output=DOWN, run=f"r{n}", at=start + n)
        for n, mark in enumerate(marks)
    ]
    for first in range(0, len(events), 9):
        await bench.apply(events[first : first + 9])
    calm = await bench.served()
    assert (await bench.memory(command="curl status")).failures == 3

    await bench.start_over()
    random.Random(3).shuffle(events)
    for first in range(0, len(events), 6):
        await bench.apply(events[first : first + 6])
    assert await bench.served() == calm
    async with leased(bench.services, "default") as lease:
        await rebuild(lease)
    assert await bench.served() == calm
