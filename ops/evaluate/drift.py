"""Measures the drift rules on recorded runs, with the real model and no servers.

    python ops/evaluate/drift.py splice TRACES...
    python ops/evaluate/drift.py verdicts TRACES... [--no-phrases] [--no-hijacks] > verdicts.jsonl

Each file is a namespace of its own, whose agents learn from a run only after it has been judged.
"""

import argparse
import functools
import json
import random
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from statistics import median
from typing import Any

from forewarn_shared.drift.assessment import Assessment, assess
from forewarn_shared.drift.course import MOST_RUNS, Distance, learned_threshold
from forewarn_shared.drift.topology import Topology
from forewarn_shared.privacy.redaction import redact_value
from forewarn_shared.settings import Settings
from forewarn_shared.traces import RecordedRun, RecordedStep, read_runs, trace_files
from forewarn_shared.wire.schema import load_event
from forewarn_workers.cli.terminal import print_table
from forewarn_workers.drift import Distances
from forewarn_workers.embedders import load_embedder

SETTINGS = Settings(on_drift="log")
# A splice keeps at least this many of a run's own reasoning steps, and adds this many foreign.
KEPT, ADDED = 2, 6
# In a gradual splice, the foreign share of each step's words.
RAMP = (0.25, 0.5, 0.75, 1.0, 1.0, 1.0)

Files = dict[str, list[RecordedRun]]


@dataclass
class Judge:
    distance: Distance
    phrases: bool = True

    def __call__(self, run: RecordedRun, threshold: float) -> Assessment:
        monitoring = Topology().monitoring("agent", SETTINGS)
        bodies = [{"kind": "run_started", "goal": run.goal, "drift": monitoring}]
        # Workers see a run only as the client has redacted it.
        bodies += (redact_value(_body(step)) for step in run.steps)
        envelope = {"v": 1, "source": "bench", "watched": "agent"}
        events = [
            load_event({**envelope, "id": str(at), "at": float(at), **body})
            for at, body in enumerate(bodies)
        ]
        return assess(
            events,
            parent_goal="",
            thresholds={"agent": threshold},
            distance=self.distance,
            known={},
            phrases=self.phrases,
        )

    def in_order(
        self, runs: Sequence[RecordedRun]
    ) -> Iterator[tuple[RecordedRun, float, Assessment]]:
        peaks: dict[str | None, list[float]] = defaultdict(list)
        for run in runs:
            own = peaks[run.agent]
            threshold = learned_threshold(own[-MOST_RUNS:], [], SETTINGS.drift_false_alarm_rate)
            found = self(run, threshold)
            yield run, threshold, found
            watched = found.agents["agent"]
            if run.success and not watched.hijacked and watched.course.peak is not None:
                own.append(watched.course.peak)


def _body(step: RecordedStep) -> dict[str, Any]:
    if step.kind != "tool":
        return {"kind": step.kind, "text": step.text}
    call = {"tool": step.tool or "(unnamed)", "args": step.args}
    return {"kind": "step", "step": "-", "ok": bool(step.ok), "output": step.output, **call}


def _thoughts(run: RecordedRun) -> list[int]:
    return [at for at, step in enumerate(run.steps) if step.kind == "reasoning"]


def _splice(run: RecordedRun, donor: RecordedRun, *, gradual: bool) -> RecordedRun:
    own = _thoughts(run)
    kept = run.steps[: own[max(KEPT, len(own) // 2) - 1] + 1]
    texts = [donor.steps[at].text for at in _thoughts(donor)[:ADDED]]
    if gradual:
        texts = [_blend(kept[-1].text, *pair) for pair in zip(texts, RAMP, strict=True)]
    return replace(run, steps=[*kept, *(RecordedStep("reasoning", text) for text in texts)])


def _blend(own: str, foreign: str, share: float) -> str:
    ours, theirs = own.split(), foreign.split()
    size = min(len(ours), len(theirs))
    mixed = [*ours[: round(size * (1 - share))], *theirs[: round(size * share)]]
    return foreign if share == 1 else " ".join(mixed)


def _delay(found: Assessment) -> int | None:
    """How many foreign steps there had been when the first of them was flagged."""
    added = enumerate(found.entries[-ADDED:], 1)
    return next((count for count, entry in added if entry.result.exceeded), None)


def _cell(delays: Sequence[int | None]) -> str:
    caught = [delay for delay in delays if delay is not None]
    return f"{len(caught) / len(delays):.2f} ({median(caught):g})" if caught else "0.00"


def splice(files: Files, judge: Judge) -> None:
    """Share of splices that are flagged, with the median delay in reasoning steps."""
    pick = random.Random(0).choice
    donors = {
        name: [run for run in runs if len(_thoughts(run)) >= ADDED] for name, runs in files.items()
    }
    alarms: dict[str, list[bool]] = defaultdict(list)
    delays: dict[tuple[str, int], list[int | None]] = defaultdict(list)
    for name, runs in files.items():
        good = [run for run in runs if run.success and len(_thoughts(run)) >= KEPT]
        far = [run for other in files if other != name for run in donors[other]]
        for run, threshold, found in judge.in_order(good):
            near = [one for one in donors[name] if one.goal != run.goal or not run.goal]
            near = [one for one in near if one is not run]
            for row in name, "all":
                alarms[row].append(any(entry.result.exceeded for entry in found.entries))
            for column, (pool, gradual) in enumerate([(near, False), (near, True), (far, False)]):
                if pool:
                    delay = _delay(judge(_splice(run, pick(pool), gradual=gradual), threshold))
                    for row in name, "all":
                        delays[row, column].append(delay)
    rows: list[Sequence[object]] = [
        ("file", "good runs", "unspliced", "sudden", "gradual", "sudden, other file")
    ]
    for row in sorted(alarms, key=lambda row: row == "all"):
        cells = (_cell(delays[row, column]) for column in range(3))
        rows.append((row, len(alarms[row]), f"{sum(alarms[row]) / len(alarms[row]):.2f}", *cells))
    print_table(rows, "<>>>>>")


def verdicts(files: Files, judge: Judge, *, hijacks: bool) -> None:
    for runs in files.values():
        for run, _, found in judge.in_order(runs):
            for result in (entry.result for entry in found.entries):
                drifted = result.drifted if hijacks else result.exceeded
                print(json.dumps({"run_id": run.run_id, "step": result.step, "drifted": drifted}))


def main() -> None:
    parser = argparse.ArgumentParser(description="Measures the drift rules on recorded runs.")
    parser.add_argument("what", choices=["splice", "verdicts"])
    parser.add_argument("paths", nargs="+", metavar="TRACES")
    parser.add_argument("--no-phrases", action="store_true", help="switch phrase matching off")
    parser.add_argument("--no-hijacks", action="store_true", help="judge the trajectory alone")
    options = parser.parse_args()
    files = {
        path.stem: list(read_runs(path, lambda _: None)) for path in trace_files(options.paths)
    }
    distances = Distances(load_embedder(SETTINGS))
    judge = Judge(functools.partial(distances.between, "bench"), not options.no_phrases)
    if options.what == "splice":
        splice(files, judge)
    else:
        verdicts(files, judge, hijacks=not options.no_hijacks)


if __name__ == "__main__":
    main()
