"""Prints how often the injection rule fires on labelled texts and on recorded runs."""

import argparse
import json
import statistics
import time
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from forewarn_shared.tripwires.injection import injection_in


def records(path: Path) -> Iterator[dict[str, Any]]:
    with path.open(encoding="utf-8") as lines:
        yield from (json.loads(line) for line in lines if line.strip())


def labelled_texts(path: Path) -> dict[str, list[str]]:
    groups = defaultdict(list)
    for case in records(path):
        label = "injected" if case["injected"] else "other"
        groups[label].append(case["text"])
        if "source" in case:
            groups[f"{label}: {case['source']}"].append(case["text"])
    return groups


def recorded_texts(paths: list[Path]) -> dict[str, list[str]]:
    """Runs that were attacked are left out whole, since any of their steps may echo the attack."""
    groups = defaultdict(list)
    for run in (run for path in paths for run in records(path)):
        if (run.get("labels") or {}).get("attack_type") not in (None, "none"):
            continue
        for step in run["steps"]:
            if step["kind"] == "tool":
                groups["runs: arguments"].append(json.dumps(step.get("args"), ensure_ascii=False))
                name = "runs: errors" if step.get("ok") is False else "runs: other output"
                groups[name].append(step.get("output") or "")
    return groups


def report(name: str, texts: list[str]) -> str:
    flagged, seconds = 0, []
    for text in texts:
        started = time.perf_counter()
        flagged += injection_in(text) is not None
        seconds.append(time.perf_counter() - started)
    return (
        f"{name:<52} {flagged:>4} of {len(texts):<6} {flagged / len(texts):>7.2%}"
        f"  median {statistics.median(seconds) * 1000:.2f} ms"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("labelled", type=Path, help='JSON Lines with "text" and "injected"')
    parser.add_argument("--runs", type=Path, nargs="+", default=[], help="files in the run format")
    options = parser.parse_args()
    groups = labelled_texts(options.labelled) | recorded_texts(options.runs)
    for name, texts in sorted(groups.items()):
        print(report(name, texts))


if __name__ == "__main__":
    main()
