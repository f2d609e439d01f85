"""Times `forewarn install --yes` as a whole, in a new home that holds 200 saved transcripts.

The calls are those of the recorded runs that are named, laid out as Claude Code saves them, with
its bookkeeping around each. Exits 1 if the first install takes over a minute.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import uuid
from collections.abc import Iterator
from datetime import UTC, datetime
from itertools import cycle, islice
from pathlib import Path
from typing import Any

from bench.measuring import against, hardware, say
from forewarn_shared.review import DAY
from forewarn_shared.traces import RecordedStep, read_runs, trace_files

LIMIT = 60
TRANSCRIPTS, REPOSITORIES, DAYS = 200, 10, 25
# Beside a call and its result: lines on hooks, attachments and requests, and their size.
OTHER_LINES, OTHER_BYTES = 8, 1500
# Published runs have their outputs shortened, so a success's is repeated up to this length.
OUTPUT = 2000


def entries(calls: list[RecordedStep], began: float) -> Iterator[dict[str, Any]]:
    def turn(role: str, content: object, at: float) -> dict[str, Any]:
        moment = datetime.fromtimestamp(at, UTC).isoformat()
        message = {"role": role, "content": content}
        return {"type": role, "message": message, "uuid": str(uuid.uuid4()), "timestamp": moment}

    yield turn("user", "Make the checks pass", began)
    for number, call in enumerate(calls, 1):
        name, at = f"toolu_{uuid.uuid4().hex}", began + 10 * number
        use = {"type": "tool_use", "id": name, "name": call.tool, "input": call.args}
        result = {"type": "tool_result", "tool_use_id": name, "is_error": not call.ok}
        yield turn("assistant", [use], at)
        output = (f"{call.output}\n" * OUTPUT)[:OUTPUT] if call.ok else call.output
        answer = turn("user", [{**result, "content": output}], at + 1)
        yield {**answer, "toolUseResult": {"stdout": output}}
        yield from [{"type": "attachment", "attachment": {"text": "x" * OTHER_BYTES}}] * OTHER_LINES


def write_history(home: Path, calls: list[RecordedStep], each: int) -> int:
    """Gives the number of bytes."""
    supply, size = cycle(calls), 0
    for number in range(TRANSCRIPTS):
        folder = home / f"repository-{number * REPOSITORIES // TRANSCRIPTS}"
        if not folder.exists():
            subprocess.run(["git", "init", "-q", folder], check=True)
        about = {"sessionId": str(uuid.uuid4()), "cwd": str(folder)}
        path = home / ".claude" / "projects" / folder.name / f"{about['sessionId']}.jsonl"
        path.parent.mkdir(parents=True, exist_ok=True)
        lines = entries(list(islice(supply, each)), time.time() - (1 + number % DAYS) * DAY)
        size += path.write_text("".join(json.dumps(one | about) + "\n" for one in lines))
    return size


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("traces", nargs="+", help="recorded runs to take the calls from")
    parser.add_argument("--calls", type=int, default=60, help="in each transcript")
    options = parser.parse_args()
    runs = (run for path in trace_files(options.traces) for run in read_runs(path, print))
    calls = [step for run in runs for step in run.steps if step.ok is not None]
    with tempfile.TemporaryDirectory() as top:
        # As root, Postgres runs as another user, who must reach its data.
        Path(top).chmod(0o755)
        size = write_history(Path(top), calls, options.calls)
        environment = {"HOME": top, "PATH": os.environ["PATH"], "FOREWARN_HTTP_PORT": "0"}

        def forewarn(*arguments: str) -> float:
            start = time.perf_counter()
            command = [sys.executable, "-m", "forewarn_workers.cli", *arguments, "--yes"]
            subprocess.run(command, env=environment, cwd=top, check=True)
            return time.perf_counter() - start

        try:
            first, again = forewarn("install", "claude-code"), forewarn("install", "claude-code")
        finally:
            forewarn("uninstall")
    print(f"\n{hardware()}")
    say("transcripts", f"{TRANSCRIPTS}, each with {options.calls} calls; {size / 1e6:,.0f} MB")
    against("first install", first, "s", LIMIT, at_most=True)
    say("second install", f"{again:.1f} s")
    return int(first > LIMIT)


if __name__ == "__main__":
    sys.exit(main())
