"""What a briefing and a hint cost, beside a review."""

import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from typing import Any

from bench import rig, workload
from bench.measuring import against, say, spread
from forewarn import SyncGuard
from forewarn_shared.settings import Settings

_PROGRAMS = ("jq", "rsync", "curl", "unzip", "wget", "tree", "rg", "file", "zip", "less", "dig")
_RUNS = 500
_PAUSE = 0.005


def run(settings: Settings, sizes: tuple[int, int]) -> None:
    print("Briefings and hints")
    stored = 0
    with rig.workers(settings):
        with rig.guard(settings, "advice", cache=False) as guard:
            _teach_remedies(guard)
        for size in sizes:
            rig.load(settings, "advice", map(rig.failure_event, workload.calls(stored, size)))
            rig.wait_until_counted(settings, "advice")
            stored = size
            with rig.guard(settings, "advice") as guard:
                found = {name: spread(times) for name, times in _timed(guard, size).items()}
            review = found.pop("review")
            say(f"a review at {size:,} lessons", review)
            for name, ours in found.items():
                say(name, ours)
                against("  in reviews", ours.median / review.median, "x", 2, at_most=True)


def _teach_remedies(guard: SyncGuard) -> None:
    for program in _PROGRAMS * 3:
        run, call = guard.run(), {"command": f"{program} --version"}
        run.record_step(tool="bash", args=call, ok=False, output=_missing(program))
        run.record_step(tool="bash", args={"command": f"apt-get install -y {program}"}, ok=True)
        run.record_step(tool="bash", args=call, ok=True)


def _missing(program: str) -> str:
    return f"bash: {program}: command not found"


def _timed(guard: SyncGuard, size: int) -> dict[str, list[float]]:
    """Each run has a goal and calls that the fleet has not seen."""
    seconds: dict[str, list[float]] = defaultdict(list)

    def timed(name: str, work: Callable[[], Any]) -> Any:
        time.sleep(_PAUSE)
        began = time.perf_counter()
        result = work()
        seconds[name].append(time.perf_counter() - began)
        return result

    calls = workload.calls(200_000 + size, 200_000 + size + _RUNS)
    for number, (call, (goal, _)) in enumerate(zip(calls, workload.prose(0, _RUNS), strict=True)):
        run, program = guard.run(goal), _PROGRAMS[number % len(_PROGRAMS)]
        assert timed("a run's first briefing", run.briefing)
        assert timed("the same briefing again", run.briefing)
        timed("review", partial(run.before_step, tool=call.tool, args=call.args))
        review = run.before_step(tool="bash", args={"command": f"{program} notes{number}.txt"})
        failing = partial(run.after_step, review, ok=False, output=_missing(program))
        assert timed("a hint, with all the rest of after_step", failing)
    return seconds
