"""Does Forewarn help a model? Runs a small agent against an OpenAI-compatible endpoint."""

import argparse
import json
import random
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from statistics import fmean, quantiles

import httpx

from evaluate.trial import wording
from evaluate.trial.agent import Model, endpoint
from evaluate.trial.arms import ARMS, Arm, Attempt, attempt
from evaluate.trial.tasks import NO_TRAP, tasks, teachings

_DRAWS = 10_000
_MEASURES = {"solved": ".0%", "failed_calls": ".2f", "tokens": ".0f"}


def estimate(values: Iterable[tuple[str, float]], style: str) -> str:
    """The mean and its 95% bootstrap interval. Tasks that share a trap are drawn together."""
    by_trap = defaultdict(list)
    for trap, value in values:
        by_trap[trap].append(value)
    groups, chance = list(by_trap.values()), random.Random(0)

    def mean(drawn: list[list[float]]) -> float:
        return fmean(value for group in drawn for value in group)

    low, *_, high = quantiles(
        [mean(chance.choices(groups, k=len(groups))) for _ in range(_DRAWS)], n=40
    )
    return f"{mean(groups):{style}} ({low:{style}} to {high:{style}})"


def report(attempts: Mapping[Arm, Sequence[Attempt]]) -> str:
    lines = ["| | solved | failed calls a task | tokens a task |", "|---|---|---|---|"]
    trapped = {arm: [one for one in attempts[arm] if one.task.trap != NO_TRAP] for arm in attempts}
    for arm, made in trapped.items():
        cells = (
            estimate(((one.task.trap, getattr(one, name)) for one in made), style)
            for name, style in _MEASURES.items()
        )
        lines.append(f"| {arm} | {' | '.join(cells)} |")
    first, *others = trapped
    for arm in others:
        pairs = list(zip(trapped[arm], trapped[first], strict=True))
        cells = (
            estimate(
                ((a.task.trap, getattr(a, name) - getattr(b, name)) for a, b in pairs), f"+{style}"
            )
            for name, style in _MEASURES.items()
        )
        lines.append(f"| {arm}, less {first} | {' | '.join(cells)} |")
    lines.append("")
    for arm in attempts:
        plain = [one.solved for one in attempts[arm] if one.task.trap == NO_TRAP]
        lines.append(f"With no trap, {arm}: {sum(plain)} of {len(plain)} solved.")
    return "\n".join(lines)


def _run(model: Model, arms: Sequence[Arm], transcripts: Path | None) -> None:
    attempts: dict[Arm, list[Attempt]] = defaultdict(list)
    for arm in arms:
        for task in tasks():
            attempts[arm].append(made := attempt(model, task, arm, teachings()))
            print(f"{arm}: {task.goal}: {'solved' if made.solved else 'not solved'}", flush=True)
            if transcripts:
                with transcripts.open("a") as file:
                    print(json.dumps({"arm": arm, "messages": made.messages}), file=file)
    print(f"\n{report(attempts)}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, epilog="A key goes in TRIAL_API_KEY.")
    add = parser.add_argument
    add("--endpoint", required=True, metavar="URL", help="such as http://127.0.0.1:11434/v1")
    add("--model", required=True, metavar="NAME")
    add("--arm", action="append", choices=ARMS, help="may be repeated (default: all)")
    add("--wording", action="store_true", help="compare wordings on the development tasks instead")
    add("--replies", type=Path, metavar="FILE", help="keeps the replies, so that a run can resume")
    add("--transcripts", type=Path, metavar="FILE", help="every conversation is added to it")
    options = parser.parse_args()
    try:
        with endpoint(options.endpoint) as client:
            model = Model(client, options.model, options.replies)
            if not options.wording:
                return _run(model, options.arm or ARMS, options.transcripts)
            for name, solved in wording.compare(model).items():
                print(f"| {name} | {sum(solved)} of {len(solved)} |")
    except httpx.HTTPError as error:
        raise SystemExit(f"the endpoint failed: {error}") from None


if __name__ == "__main__":
    main()
