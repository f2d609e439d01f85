"""Shows that the cost of a loop check does not grow with the run: python ops/bench/loops.py

Exits with 1 if ten times the steps cost more than twelve times as much.
"""

import sys
import time
from collections.abc import Callable

from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.loops.watch import Watch
from forewarn_shared.run.recorded import analyze
from forewarn_shared.settings.loops import LoopSettings
from forewarn_shared.traces import RecordedRun, RecordedStep

_SHORT, _LONG, _MOST = 4_000, 40_000, 12


def _step(tool: str, target: object, output: str, agent: str | None = None) -> RecordedStep:
    ok = not output.startswith("error")
    return RecordedStep("tool", tool=tool, args={"path": target}, ok=ok, output=output, agent=agent)


_RUNS: dict[str, Callable[[int], RecordedStep]] = {
    "healthy": lambda n: _step("read", f"src/module_{n}.py", f"def function_{n}(): ..."),
    "one failing call": lambda n: _step("read", "a.py", f"error: refused, request id r{n}"),
    "cycle of 50": lambda n: _step("read", f"part_{n % 50}", f"text {n % 50}"),
    "hand-offs": lambda n: _step("work", "plan", f"not mine ({n})", f"agent {n % 3}"),
}


def _rules_alone(run: RecordedRun) -> None:
    watch = Watch(LoopSettings(), keep=1_000)
    for one in run.steps:
        step = ObservedStep(one.tool, one.args, one.ok, one.output, agent=one.agent)
        watch.end(step, watch.begin(step))


def _seconds(work: Callable[[RecordedRun], object], run: RecordedRun, times: int = 1) -> float:
    # Processor time, so that other work on the machine counts as little as possible.
    began = time.process_time()
    for _ in range(times):
        work(run)
    return (time.process_time() - began) / times


def _check(run: RecordedRun) -> None:
    analyze(run, LoopSettings())


def main() -> int:
    print(f"{'run':18}{_SHORT:>9,}{_LONG:>9,}{'ratio':>7}{'rules alone':>16}")
    worst = 0.0
    for name, make in _RUNS.items():
        short, long = (RecordedRun(name, steps=[*map(make, range(n))]) for n in (_SHORT, _LONG))
        # Both are timed over as many steps, so that noise falls on them alike.
        few, many = _seconds(_check, short, _LONG // _SHORT), _seconds(_check, long)
        each = _seconds(_rules_alone, short) / _SHORT * 1e6
        print(f"{name:18}{few:>8.2f}s{many:>8.2f}s{many / few:>7.1f}{each:>8.0f} µs/step")
        worst = max(worst, many / few)
    return int(worst > _MOST)


if __name__ == "__main__":
    sys.exit(main())
