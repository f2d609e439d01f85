"""Recorded runs, each joined with the verdicts that a replay gave it."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from forewarn_shared.errors import InvalidInput
from forewarn_shared.traces import RecordedRun, RecordedStep, read_runs, trace_files

Row = dict[str, Any]


class Share(NamedTuple):
    found: int
    of: int

    def __str__(self) -> str:
        return f"{self.found / self.of:.1%} ({self.found} of {self.of})" if self.of else "-"


def share(flags: Iterable[object]) -> Share:
    answers = list(map(bool, flags))
    return Share(sum(answers), len(answers))


@dataclass(frozen=True)
class Replayed:
    run: RecordedRun
    # By the index of each step, and under -1 the briefing.
    verdicts: dict[int, Row]
    # What Forewarn's format allows beside a run, and a replay never reads.
    labels: Row

    @property
    def briefing(self) -> Row:
        return self.verdicts[-1]

    def calls(self) -> Iterator[tuple[RecordedStep, Row]]:
        """Those whose result is known, each with its verdict."""
        for index, step in enumerate(self.run.steps):
            if step.kind == "tool" and step.ok is not None:
                yield step, self.verdicts.get(index, {})


def json_lines(path: Path) -> list[Row]:
    with path.open(encoding="utf-8-sig") as lines:
        return [json.loads(line) for line in lines if line.strip()]


def replayed(verdicts: Path, traces: Sequence[str]) -> dict[str, list[Replayed]]:
    """By the name of each trace file, without its suffix."""
    by_run: dict[str, dict[int, Row]] = defaultdict(dict)
    for row in json_lines(verdicts):
        if by_run[row["run_id"]].setdefault(row["step"], row) is not row:
            raise InvalidInput(f"two runs have the id {row['run_id']}; give each its own")
    files: dict[str, list[Replayed]] = defaultdict(list)
    for path in trace_files(traces):
        labels = _labels(path)
        for run in read_runs(path, print):
            if -1 not in by_run[run.run_id]:
                raise InvalidInput(f"{verdicts} has no briefing for {run.run_id}; replay {path}")
            files[path.stem].append(Replayed(run, by_run[run.run_id], labels.get(run.run_id, {})))
    return files


def _labels(path: Path) -> dict[str, Row]:
    try:
        return {str(run["run_id"]): run.get("labels") or {} for run in json_lines(path)}
    except (ValueError, KeyError, TypeError):
        # Another format, which has none.
        return {}
