"""The figures over time and the list of runs follow the stored events, whatever happens to them."""

import asyncio
import random
import time

import pytest

from forewarn_shared.activity.shapes import Counts
from forewarn_shared.errors import InvalidInput
from forewarn_shared.review import DAY
from forewarn_shared.wire.events import encode_event
from forewarn_workers import jobs
from forewarn_workers.activity import adding_up
from forewarn_workers.activity.adding_up import sample_lag
from forewarn_workers.activity.overview import bucket_starts, overview
from forewarn_workers.activity.runs import list_runs, timeline
from forewarn_workers.feed.lease import leased
from forewarn_workers.fold.settle import rebuild
from forewarn_workers.operate.erasing import erase
from forewarn_workers.store.target import Target
from support import step

START = (time.time() - 3 * DAY) // 3600 * 3600
LESSON = ["0123456789abcdef"]


def run_of(name, *lines, began=START, gap=20, **shared):
    shared = {"source": "coder", "run": name, **shared}
    return [
        encode_event(kind, at=began + gap * place, **shared | fields)
        for place, (kind, fields) in enumerate(lines)
    ]


def warned(name, **more):
    return "warned", {"step": name, "lessons": LESSON, **more}


def did(name, ok=True, **more):
    return "step", {"step": name, "tool": "bash", "args": {"command": "make"}, "ok": ok, **more}


def decided(name, action, enforced=False):
    return "decision", {"step": name, "action": action, "score": 1.0, "enforced": enforced}


def started(goal="ship it", **more):
    return "run_started", {"goal": goal, **more}


def finished(success=None):
    return "run_finished", {"success": success}


def eventful(name, **options):
    return run_of(
        name,
        started(),
        *(warned("a"), did("a", ok=False, output="no", cost=0.5, tokens=10)),
        *(warned("b"), did("b", cost=0.25)),
        *(warned("c"), did("d")),
        *(decided("d", "warn"), decided("d", "stop", enforced=True)),
        **options,
    )


EVENTFUL = Counts(3, 1, 3, heeded=1, proved_right=1, proved_wrong=1, loops=1, loops_stopped=1)


async def totals(bench, **options):
    await adding_up.catch_up(bench.services, "default", 60)
    return (await overview(bench.services, "default", **options)).totals


async def runs(bench, **filters):
    await adding_up.catch_up(bench.services, "default", 60)
    return {one.run: one for one in (await list_runs(bench.services, "default", **filters)).runs}


async def test_any_order_redelivery_and_rebuild_give_the_same_figures(bench):
    events = [one for n in range(5) for one in eventful(f"r{n}", began=START + 500 * n)]
    await bench.apply(events)
    expected = await overview(bench.services, "default")
    assert expected.totals == Counts(*(5 * count for count in EVENTFUL))
    await bench.start_over()

    shuffled = random.Random(1).sample(events * 2, 2 * len(events))
    for start in range(0, len(shuffled), 9):
        await bench.apply(shuffled[start : start + 9])
        await asyncio.gather(*(adding_up.catch_up(bench.services, "default") for _ in range(3)))
    async with leased(bench.services, "default") as lease:
        await rebuild(lease)
    assert await overview(bench.services, "default") == expected


async def test_only_a_warning_that_was_shown_and_left_undone_is_heeded(bench):
    harm = "recorded", {**did("a", ok=False)[1], "feedback": "wrong", "source": "operator"}
    cases = {
        "moved on": ("heeded", warned("a"), did("b")),
        "finished": ("heeded", warned("a"), finished()),
        "blocked": ("heeded", warned("a", blocked=True)),
        "acknowledged": ("proved_right", warned("a", blocked=True), warned("a"), did("a", False)),
        "in parallel": ("proved_wrong", warned("a"), did("b"), did("a")),
        "in flight": ("unknown", did("b"), warned("a")),
        "in shadow": ("unknown", warned("a", shadow=True), did("b")),
        "by a rule": ("unknown", warned("a", lessons=[], rules=["big-refund"]), did("a")),
        "marked harmful": ("proved_right", warned("a"), did("a"), harm),
        "only praised": (None, warned("a", lessons=[], shown=LESSON), did("b")),
    }
    await bench.apply([one for name, (_, *lines) in cases.items() for one in run_of(name, *lines)])
    for name, (verdict, *_) in cases.items():
        line = await timeline(bench.services, "default", name)
        said = [one.verdict for one in line.moments if one.kind == "warning"]
        assert said == ([verdict] if verdict else []), name
    counts = await totals(bench)
    assert counts[2:6] == (8, 3, 2, 1)


async def test_how_a_run_ended(bench):
    pause, stop = decided("a", "pause", True), decided("a", "stop", True)
    cases = {
        "1": ("succeeded", did("a", False), finished(True)),
        "2": ("failed", finished(False), finished()),
        "3": ("unknown", decided("a", "stop"), finished()),
        "4": ("paused", pause, did("a")),
        "5": ("unknown", pause, did("a"), did("b")),
        "6": ("unknown", pause, ("resumed", {})),
        "7": ("paused", pause, did("b", source="another")),
        "8": ("stopped", pause, finished(False)),
        "9": ("stopped", stop, did("b")),
    }
    await bench.apply([one for name, (_, *lines) in cases.items() for one in run_of(name, *lines)])
    outcomes = {name: row.outcome for name, row in (await runs(bench)).items()}
    assert outcomes == {name: case[0] for name, case in cases.items()}


async def test_steps_outside_any_run_count_but_are_no_run(bench):
    lines = warned("a"), did("a", False, lessons=LESSON), warned("b", blocked=True), warned("c")
    for event in run_of(None, *lines, gap=40):
        await bench.apply([event])
        counts = await totals(bench)
    assert counts == Counts(1, 1, 3, heeded=1, proved_right=1)
    assert await runs(bench) == {}


async def test_odd_bodies_stop_nothing(bench):
    odd = did("a", cost=1e308, tokens=10**400, output='"cost": \\u0000 \x00', family=[1])
    await bench.apply(run_of("odd", started(cost="free", arm={}), odd, odd, did("b", cost=-1.0)))
    assert (await runs(bench))["odd"].counts.steps == 3


async def test_runs_are_filtered_and_paged_without_gaps_or_repeats(bench):
    quiet = [run_of(f"q:{n}", started(agent="ada"), began=START + n // 3) for n in range(8)]
    await bench.apply([one for events in quiet for one in events] + eventful("loud"))
    row = (await runs(bench))["loud"]
    assert (row.goal, row.agent, row.cost, row.tokens) == ("ship it", "coder", 0.75, 10)
    assert (row.counts, row.loop, row.outcome) == (EVENTFUL, "stop", "stopped")
    for filters in {"having": "loops"}, {"agent": "coder"}, {"outcome": "stopped"}, {"prefix": "l"}:
        assert list(await runs(bench, **filters)) == ["loud"]
    assert await runs(bench, prefix="%") == await runs(bench, agent="\x00") == {}

    listed, after = [], None
    for number in range(3):
        page = await list_runs(bench.services, "default", agent="ada", limit=3, after=after)
        listed, after = listed + [one.run for one in page.runs], page.next
        await bench.apply(run_of(f"new{number}", started(agent="ada"), began=START + 99))
    assert (listed, after) == ([f"q:{n}" for n in reversed(range(8))], None)
    for bad in {"after": "soon"}, {"having": "fun"}, {"outcome": "won"}, {"limit": 0}:
        with pytest.raises(InvalidInput):
            await runs(bench, **bad)


async def test_a_timeline_comes_in_pages(bench):
    await bench.apply(eventful("r"))
    first = await timeline(bench.services, "default", "r", limit=5)
    rest = await timeline(bench.services, "default", "r", skip=first.next)
    kinds = [one.kind for one in first.moments + rest.moments]
    assert kinds == ["started", *["warning", "step"] * 3, "loop", "loop"]
    assert (first.moments[2].text, first.moments[2].ok) == ("bash: make", False)
    assert rest.next is None and rest.moments[-1].enforced
    assert await timeline(bench.services, "default", "") is None


async def test_erasure_takes_back_what_was_counted(bench):
    await bench.apply(eventful("kept") + eventful("gone", began=START + DAY, subject="c7"))
    await bench.apply([step("ls Okafor", at=START), step("ls Okafor", run="kept", at=START)])
    assert (await totals(bench)).steps == 8
    await erase(bench.services, "default", Target(subject="c7"), "op", dry_run=True)
    assert (await totals(bench)).steps == 8
    await erase(bench.services, "default", Target(subject="c7"), "op")
    assert await bench.rows("SELECT run FROM run_summaries WHERE run <> ''") == [("kept",)]
    await erase(bench.services, "default", Target(containing="okafor"), "op")
    found = await overview(bench.services, "default")
    assert found.totals == EVENTFUL and found.last_active < START + DAY


async def test_figures_expire_with_their_events(bench):
    cutoff = (time.time() // DAY - 9) * DAY
    straddling = run_of("both", did("a"), did("b", False), began=cutoff - 10)
    await bench.apply(eventful("old", began=cutoff - DAY) + straddling)
    assert (await totals(bench)).steps == 5
    bench.configure(retention_days=8)
    await jobs.retention({"services": bench.services})
    assert await totals(bench) == Counts(1, 1)
    assert {name: row.counts for name, row in (await runs(bench)).items()} == {"both": Counts(1, 1)}


async def test_a_long_run_is_not_read_again_for_each_step(bench, monkeypatch):
    monkeypatch.setattr(adding_up, "LONG_RUN", 1)
    monkeypatch.setattr(adding_up, "_EVENTS_A_SECOND", 0.001)
    for _ in range(2):
        await bench.apply([step("ls", run="long"), step("ls", run="long")])
        assert (await totals(bench)).steps == 2
    await bench.run("UPDATE arrivals SET due = 0")
    await bench.run("UPDATE run_summaries SET summarised_at = 0")
    assert (await totals(bench)).steps == 4


async def test_incidents_and_lag_are_shown_over_time(bench):
    now = time.time()
    working = [step("curl api", ok=True, run=f"w{n}", at=now - 900 + n) for n in range(6)]
    await bench.apply(working + [step("curl api", run=f"f{n}", at=now - 300) for n in range(3)])
    await bench.publish([step("ls")] * 4)
    bench.services.stopping.set()
    await sample_lag(bench.services)
    await bench.apply([])
    await sample_lag(bench.services)
    found = await overview(bench.services, "default", seconds=1200)
    assert (found.open_incidents, found.lag) == (1, 0)
    assert all(one.incidents == (one.start + 60 > now - 300) for one in found.buckets)
    assert found.buckets[0].lag is None and max(one.lag or 0 for one in found.buckets) == 4


@pytest.mark.parametrize("minutes", [0, 59, 61, 1440, 30 * 1440, 4000 * 1440])
def test_buckets_cover_any_period(minutes):
    last = 29_000_007
    starts = bucket_starts(last - minutes, last)
    assert starts[0] <= last - minutes and starts[-1] <= last < starts[-1] + starts.step
    assert 15 <= len(starts) <= 61
