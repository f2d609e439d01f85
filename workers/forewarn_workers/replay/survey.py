"""A first pass over the traces, which checks them and measures them."""

import functools
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

from forewarn_shared.traces import RecordedRun, read_runs, trace_files


@dataclass(frozen=True)
class Trace:
    path: Path
    name: str
    runs: int
    steps: int
    read: Callable[[], Iterable[RecordedRun]]


def survey(paths: Sequence[str], on_note: Callable[[str], None]) -> list[Trace]:
    files = trace_files(paths)
    names_differ = len({path.name for path in files}) == len(files)
    traces = []
    for path in files:
        runs: Iterable[RecordedRun] = read_runs(path, on_note)
        read: Callable[[], Iterable[RecordedRun]] = functools.partial(
            read_runs, path, lambda _: None
        )
        if not path.is_file():  # A pipe can be read only once.
            runs = list(runs)
            read = runs.copy
        lengths = [len(run.steps) for run in runs]
        name = path.name if names_differ else str(path)
        traces.append(Trace(path, name, len(lengths), sum(lengths), read))
    return traces
