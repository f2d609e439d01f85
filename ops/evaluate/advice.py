"""Plays recorded runs through the rules for causes, with no servers, and writes verdict lines.

python -m evaluate.advice VERDICTS.jsonl RUNS.jsonl...

Each file starts with an empty memory, which learns from a run when it ends. The lines hold
briefings and hints. Notes need the whole review, so only `forewarn replay` writes those.
"""

import argparse
import json
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from forewarn_shared.causes import place_of
from forewarn_shared.fixes import WINDOW
from forewarn_shared.fixes.agreement import remedies_by_cause, rows_of
from forewarn_shared.fixes.hints import hint_for
from forewarn_shared.hashing import from_hex
from forewarn_shared.lessons.causes import (
    CauseEvidence,
    Pass,
    entry_of,
    evidence_of,
)
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.lessons.sequels import sequels
from forewarn_shared.lessons.sighting import Reading, read
from forewarn_shared.lessons.tally import Tally
from forewarn_shared.privacy.redaction import redact_text, redact_value
from forewarn_shared.settings import Settings
from forewarn_workers.replay.player import briefing_row

_START = 1_750_000_000.0


class CauseFleet:
    """Counts and serves causes as the workers do. No word is taken to be common among subjects."""

    def __init__(self, replica: Replica | None = None) -> None:
        self.replica = Replica(slots=8) if replica is None else replica
        self.causes: dict[int, CauseEvidence] = {}
        self._settings = Settings()
        self._fixes: dict[int, list[dict[str, Any]]] = defaultdict(list)
        self._probed: dict[int, set[int]] = defaultdict(set)

    def learn(self, steps: Sequence[Reading]) -> None:
        """Takes the steps of one run."""
        tally, touched = Tally({}, {}), set()
        for step in steps:
            if step.failure:
                tally.add(step)
        for (key, place, source, _), count in tally.causes.items():
            old = self.causes.get(key)
            counts = old.counts if old else {}
            held = counts.get((place, source))
            counts[place, source] = held.plus(count) if held else count
            new = self.causes[key] = evidence_of(key, counts)
            if old:
                new.sequels, new.passes = old.sequels, old.passes
            for probe in map(from_hex, count.probes):
                self._probed[probe].add(key)
            touched.add(key)
        for row in rows_of(steps) if touched else ():
            self._fixes[row["error"]].append(row)
        shown = {
            (key, how): (step, about)
            for how, step, about in sequels(steps, WINDOW)
            for key in (self._probed.get(about, ()) if how == "passed" else [about])
        }
        for (key, how), (event, probe) in shown.items():
            if how == "passed":
                self.causes[key].passes.append(
                    Pass(place_of(event.context), event.source, event.at, probe)
                )
            else:
                self.causes[key].sequels[how] += 1
            touched.add(key)
        for key in touched:
            cause = self.causes[key]
            cause.fixes = remedies_by_cause(self._fixes[key]).get(key, [])
            self.replica.causes.store([entry_of(cause, self._settings)])


def readings_of(run: dict[str, Any], name: str, start: float) -> dict[int, Reading]:
    """Of a run's tool steps, by their index."""
    shared = {"v": 1, "kind": "step", "run": name, "source": run.get("agent") or "replay"}
    shared |= {"context": run.get("context") or {}, "subject": run.get("subject")}
    readings = {}
    for index, step in enumerate(run["steps"]):
        if step["kind"] == "tool" and step["tool"]:
            event = {"id": f"{name}/{index}", "step": str(index), "at": start + index}
            event |= {"tool": step["tool"], "args": redact_value(step.get("args", {}))}
            event |= {"ok": step["ok"], "output": redact_text(step.get("output", ""))}
            readings[index] = read("evaluation", json.dumps(shared | event))
    return readings


def verdicts(path: Path, fleet: CauseFleet) -> Iterator[dict[str, Any]]:
    now = _START
    for number, line in enumerate(filter(str.strip, path.read_text("utf-8").split("\n"))):
        run = json.loads(line)
        name, context = run.get("run_id", str(number)), run.get("context") or {}
        items = fleet.replica.causes.briefing(context, run.get("goal") or "")
        yield briefing_row(name, items)
        steps, told = readings_of(run, name, now), set[int]()
        for index, step in steps.items():
            assert step.action and step.result
            known = {"context": context, "subject": run.get("subject"), "told": told, "now": now}
            if hint := hint_for(fleet.replica, step.action, step.result, **known):
                told.add(hint.id)
                yield {"run_id": name, "step": index, "hint": hint.text}
        fleet.learn(list(steps.values()))
        now += len(run["steps"]) + 60


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("verdicts", type=Path)
    parser.add_argument("runs", type=Path, nargs="+")
    options = parser.parse_args()
    with options.verdicts.open("w", encoding="utf-8") as out:
        for path in options.runs:
            out.writelines(json.dumps(one) + "\n" for one in verdicts(path, CauseFleet()))


if __name__ == "__main__":
    main()
