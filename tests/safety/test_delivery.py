"""Nothing is lost or doubled silently."""

import json
import signal
import subprocess
import sys
import time

import pytest

from forewarn import Guard, guard_step
from forewarn_shared.review import DAY
from support import CLONE, NO_GIT, forewarn, teach

PROGRAM = """
import multiprocessing, os, signal, sys, time
from concurrent.futures import ProcessPoolExecutor
from forewarn import SyncGuard
guard = SyncGuard(*sys.argv[1:3], close_timeout=30)

def step(n):
    with guard.run() as run:
        run.record_step(tool="job", args={"n": n}, ok=True)

if __name__ == "__main__":
"""
ENDINGS = {
    **{
        f"pool-{method}": f"""
    with multiprocessing.get_context("{method}").Pool(2) as pool:
        pool.map(step, range(6))"""
        for method in ("fork", "spawn")
    },
    "executor": """
    with ProcessPoolExecutor(2) as pool:
        list(pool.map(step, range(6)))""",
    "sigterm": """
    with guard.run() as run:
        for n in range(6):
            run.record_step(tool="job", args={"n": n}, ok=True)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(100)""",
    "own-handler": """
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(7))
    list(map(step, range(6)))
    os.kill(os.getpid(), signal.SIGTERM)
    time.sleep(100)""",
}


@pytest.mark.parametrize("ending", ENDINGS)
async def test_every_step_arrives_however_the_process_ends(ending, options, stored, tmp_path):
    (script := tmp_path / "agent.py").write_text(PROGRAM + ENDINGS[ending])
    ended = subprocess.run([sys.executable, script, options["url"], options["namespace"]])
    assert ended.returncode == {"sigterm": -signal.SIGTERM, "own-handler": 7}.get(ending, 0)
    assert sorted(step["args"]["n"] for step in await stored()) == list(range(6))


async def test_a_generator_that_raises_after_its_first_item_has_failed(guard, stored):
    @guard_step(guard, tool="rows")
    def rows(fail):
        assert (yield 1) == "more"
        if fail:
            raise OSError("the cursor was closed")

    @guard_step(guard, tool="pages")
    async def pages(fail):
        assert (yield 1) == "more"
        if fail:
            raise OSError("the stream was reset")

    for fail, end, async_end in (
        (True, OSError, OSError),
        (False, StopIteration, StopAsyncIteration),
    ):
        plain, later = rows(fail), pages(fail)
        assert (next(plain), await anext(later)) == (1, 1)
        with pytest.raises(end):
            plain.send("more")
        with pytest.raises(async_end):
            await later.asend("more")
    next(rows(True))  # Abandoned: neither a failure nor a success.
    assert [(step["tool"], step["ok"]) for step in await stored()] == [
        ("rows", False),
        ("pages", False),
        ("rows", True),
        ("pages", True),
    ]


async def test_a_second_replay_adds_only_what_is_new_and_says_so(options, stored, tmp_path):
    def replay(**runs):
        step = {"kind": "tool", **CLONE, "ok": False, "output": NO_GIT}
        lines = (json.dumps({"run_id": name, "steps": [step] * n}) for name, n in runs.items())
        (path := tmp_path / "runs.jsonl").write_text("\n".join(lines))
        result = forewarn(
            "replay", path, "--url", options["url"], "--namespace", options["namespace"]
        )
        assert result.returncode == 0, result.stderr
        return result.stdout

    replay(a=1, b=1)
    before = await stored(None)
    again = replay(a=1, b=1)
    assert "Skipped 2 runs" in again and "Nothing was added" in again
    assert await stored(None) == before
    assert "Replayed 2 runs with 2 tool calls" in replay(a=1, b=2, c=1)
    assert sorted(step["run"] for step in await stored()) == ["a", "b", "b", "c"]


def skewed(options, seconds, monkeypatch, *, given):
    """A guard on a machine whose clock is wrong, or one that was given such a clock."""

    def clock():
        return time.time() + seconds

    if not given:
        monkeypatch.setattr("forewarn._core._MACHINE_CLOCK", clock)
    return Guard(**options, clock=clock)


@pytest.mark.parametrize("given", [False, True])
@pytest.mark.parametrize("seconds", [600, 2 * DAY])
async def test_failures_from_a_fast_clock_fade(guard, options, monkeypatch, seconds, given):
    async with skewed(options, seconds, monkeypatch, given=given) as fast:
        await teach(fast, runs=3)
    assert await guard.settle() and (await guard.before_step(**CLONE)).warnings
    await teach(guard, ok=True, output="", runs=20)
    assert not (await guard.before_step(**CLONE)).warnings


@pytest.mark.parametrize("seconds", [-600, -40 * DAY])
async def test_successes_from_a_slow_clock_count_and_keep_their_order(
    guard, options, stored, monkeypatch, seconds
):
    await teach(guard, runs=3)
    async with skewed(options, seconds, monkeypatch, given=False) as slow:
        for number in range(20):
            slow.run().record_step(**CLONE, ok=True, output=str(number))
        assert await slow.settle()
    assert [step["output"] for step in await stored()] == [NO_GIT] * 3 + [*map(str, range(20))]
    assert not (await guard.before_step(**CLONE)).warnings


async def test_a_refusal_reaches_the_guard_that_sent_the_event(guard, options, caplog):
    async with Guard(**options, clock=lambda: time.time() - 400 * DAY) as late:
        late.record("water the ferns", "no water")
        assert not await late.settle()
        assert "older than retention_days" in caplog.text
        assert await late.settle()
    await teach(guard)
