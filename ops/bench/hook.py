"""Times `forewarn-hook` against a bare `python -c "import redis"`, on a throwaway local stack.

Each figure is a whole process, the worker's answer included. Exits 1 if a median is over twice
the baseline's.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from pathlib import Path
from typing import Any

from forewarn_shared.settings import Settings
from forewarn_workers.local.stack import local_stack

BASELINE = "import redis"
HOOK = [sys.executable, "-m", "forewarn.integrations.hook"]
LIMIT = 2.0


def timed(command: list[str], event: dict[str, object], environment: dict[str, str]) -> float:
    data = json.dumps(event).encode()
    start = time.perf_counter()
    result = subprocess.run(command, input=data, capture_output=True, env=environment, check=True)
    # Failing open is quick, and is not what we are timing.
    if result.stderr:
        sys.exit(result.stderr.decode())
    return (time.perf_counter() - start) * 1000


def events(number: int) -> list[dict[str, Any]]:
    """One step of a long session. Every other one fails."""
    command = f"python -m pytest tests/test_part_{number}.py -x"
    call = {
        "session_id": "bench",
        "cwd": str(Path.cwd()),
        "tool_name": "Bash",
        "tool_input": {"command": command},
    }
    step = {**call, "tool_use_id": f"toolu_{number}"}
    output = "\n".join(f"tests/test_part_{number}.py::test_case_{n} PASSED" for n in range(40))
    result: dict[str, Any] = (
        {"hook_event_name": "PostToolUse", "tool_response": {"stdout": output}}
        if number % 2
        else {"hook_event_name": "PostToolUseFailure", "error": f"Exit code 1\n{output}"}
    )
    batch: dict[str, Any] = {
        "hook_event_name": "PostToolBatch",
        "tool_calls": [{**step, "tool_response": output}],
    }
    start = {"session_id": f"bench-{number}", "hook_event_name": "SessionStart"}
    prompt = {**start, "hook_event_name": "UserPromptSubmit", "prompt": "Make the tests pass"}
    made: list[dict[str, Any]] = [
        {**step, "hook_event_name": "PreToolUse"},
        {**step, **result},
        {**step, **batch},
    ]
    return [start, prompt, *made]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--steps", type=int, default=30)
    steps = parser.parse_args().steps
    times: dict[str, list[float]] = defaultdict(list)
    with local_stack(Settings(log_level="warning"), None) as stack:
        environment = {k: v for k, v in os.environ.items() if not k.startswith("FOREWARN_")}
        environment |= {"FOREWARN_URL": stack.settings.url or "", "FOREWARN_DEADLINE": "30"}
        # In turns, so that whatever else the machine is doing weighs on both alike.
        for number in range(steps):
            times[BASELINE].append(timed([sys.executable, "-c", BASELINE], {}, environment))
            for event in events(number):
                times[str(event["hook_event_name"])].append(timed(HOOK, event, environment))
    medians = {name: statistics.median(taken) for name, taken in times.items()}
    for name, median in medians.items():
        print(f"{name:20} {median:6.0f} ms  {median / medians[BASELINE]:.2f}x")
    return int(max(medians.values()) > LIMIT * medians[BASELINE])


if __name__ == "__main__":
    sys.exit(main())
