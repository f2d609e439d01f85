"""Usage: python ops/evaluate/fixes.py TRACES.jsonl... [--seed N] [--count N]

The draw shows calls and errors unmasked, for an operator to judge.
"""

import argparse
import json
import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from forewarn_shared.actions import parse_call
from forewarn_shared.fixes import MinedFix, RunStep, mine_fixes
from forewarn_shared.templates import fill_template


class Found(NamedTuple):
    file: str
    line: int
    step: RunStep
    fix: MinedFix


def read_runs(path: Path) -> Iterator[tuple[int, list[RunStep]]]:
    with path.open(encoding="utf-8") as lines:
        for number, line in enumerate(lines, 1):
            steps = json.loads(line)["steps"] if line.strip() else []
            yield (
                number,
                [
                    RunStep(
                        parse_call(step["tool"], step.get("args") or {}),
                        step["ok"],
                        step.get("output") or "",
                    )
                    for step in steps
                    if step.get("kind") == "tool" and step.get("ok") is not None
                ],
            )


def describe(found: Found) -> str:
    action = found.step.action
    call = action.script or f"{action.tool} {json.dumps(action.args, ensure_ascii=False)}"
    return (
        f"{found.file} line {found.line}, calls {found.fix.failed} and {found.fix.worked}\n"
        f"    call:   {call[:240]!r}\n"
        f"    error:  {found.step.output.strip()[-200:]!r}\n"
        f"    fix:    {fill_template(found.fix.text, action.args)}\n"
        f"    hazard: {found.fix.hazard or 'none'}"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description="Draw mined fixes at random, to be judged.")
    parser.add_argument("traces", type=Path, nargs="+")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--count", type=int, default=30)
    options = parser.parse_args()

    mined: list[Found] = []
    failures = 0
    for path in sorted(options.traces):
        for line, steps in read_runs(path):
            failures += sum(not step.ok for step in steps)
            mined += [Found(path.name, line, steps[fix.failed], fix) for fix in mine_fixes(steps)]

    draw = random.Random(options.seed).sample(mined, max(0, min(options.count, len(mined))))
    for number, found in enumerate(draw, 1):
        print(f"{number:2}. {describe(found)}")
    runs = Counter(key for *_, key in {(one.file, one.line, one.fix.key) for one in mined})
    print(f"\n{len(mined)} fixes for {failures} failing calls")
    print(f"{len(runs)} distinct, {sum(n > 1 for n in runs.values())} found by two runs or more")
    print(f"{sum(bool(one.fix.hazard) for one in mined)} hazardous")
    for file, count in Counter(one.file for one in mined).items():
        print(f"{count:5} {file}")


if __name__ == "__main__":
    main()
