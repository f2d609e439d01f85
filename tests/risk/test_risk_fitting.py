"""The script that fits the weights."""

import json
import os
import subprocess
import sys
from pathlib import Path

OPS = Path(__file__).parents[2] / "ops"


def write_runs(path: Path, broken: str) -> None:
    steps = [
        {"kind": "tool", "tool": tool, "args": {}, "ok": tool != broken, "output": "no access"}
        for tool in ("fetch", "store", "notify")
    ]
    runs = [{"run_id": f"{path.stem}-{number}", "steps": steps} for number in range(30)]
    path.write_text("".join(json.dumps(run) + "\n" for run in runs))


def test_each_file_starts_from_an_empty_memory_and_learns_from_earlier_runs(tmp_path: Path) -> None:
    files, saved = [tmp_path / "a.jsonl", tmp_path / "b.jsonl"], tmp_path / "verdicts.jsonl"
    for path in files:
        write_runs(path, broken="notify")
    done = subprocess.run(
        [sys.executable, "-m", "evaluate.risk", *files, "--verdicts", saved],
        env={**os.environ, "PYTHONPATH": str(OPS)},
        capture_output=True,
        text=True,
        check=True,
    )
    verdicts = [json.loads(line) for line in saved.read_text().splitlines()]
    warned = {(one["run_id"], one["step"]) for one in verdicts if one["warned"]}
    assert warned == {(f"{name}-{number}", 2) for name in "ab" for number in range(1, 30)}
    assert "fitted on the others" in done.stdout
