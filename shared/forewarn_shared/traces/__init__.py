"""Reading recorded runs from trace files. docs/traces.md describes the formats and the limits."""

from forewarn_shared.traces.reader import read_runs, runs_in, trace_files
from forewarn_shared.traces.recorded import RecordedRun, RecordedStep

__all__ = ["RecordedRun", "RecordedStep", "read_runs", "runs_in", "trace_files"]
