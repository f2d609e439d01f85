"""Reviews simulated runs, and says how good the verdicts were."""

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import fmean
from typing import NamedTuple

from evaluate.risk.simulation import Call, play
from evaluate.score.ranking import average_precision
from forewarn_shared.risk import review_call
from forewarn_shared.risk.model import Model
from forewarn_shared.settings import Settings

_BANDS = (0, 0.02, 0.05, 0.1, 0.2, 0.35, 0.5, 0.65, 0.8, 0.9, 1)
_WORD = re.compile(r"[^\W\d]+")


class Verdict(NamedTuple):
    call: Call
    risk: float
    # The top warning's feedback, or `None` if there was no warning.
    cited: str | None
    # The run had not failed yet, so only other runs can have taught the review.
    clean: bool


def judge(runs: list[list[Call]], model: Model, settings: Settings) -> list[Verdict]:
    verdicts: list[Verdict] = []
    failed: set[str] = set()
    for at in play(runs):
        found = review_call(
            at.call.action,
            at.history,
            at.replica,
            now=at.now,
            settings=settings,
            subject=at.call.reading.event.subject,
            model=model,
        )
        cited = found.warnings[0].feedback if found.warnings else None
        verdicts.append(Verdict(at.call, found.risk, cited, at.call.run_id not in failed))
        if not at.call.ok:
            failed.add(at.call.run_id)
    return verdicts


def same_error(cited: str, actual: str) -> bool:
    ours, theirs = set(_WORD.findall(cited.lower())), set(_WORD.findall(actual.lower()))
    return 2 * len(ours & theirs) >= len(ours | theirs)


def figures(verdicts: list[Verdict]) -> dict[str, float]:
    failed = [verdict for verdict in verdicts if not verdict.call.ok]
    return {
        "ap": average_precision((one.risk, not one.call.ok) for one in verdicts),
        "fleet_ap": average_precision((one.risk, not one.call.ok) for one in verdicts if one.clean),
        "precision": _mean([not one.call.ok for one in verdicts if one.cited is not None]),
        "recall": _mean([one.cited is not None for one in failed]),
        "named": _mean(
            [same_error(one.cited, one.call.output) for one in failed if one.cited is not None]
        ),
    }


def figures_table(files: dict[str, list[Verdict]]) -> str:
    rows = {name: figures(verdicts) for name, verdicts in files.items()}
    columns = list(next(iter(rows.values())))
    rows["mean"] = {column: fmean(row[column] for row in rows.values()) for column in columns}
    body = [[name, *(f"{value:.3f}" for value in row.values())] for name, row in rows.items()]
    return _table(["file", *columns], body)


def calibration_table(files: dict[str, list[Verdict]]) -> str:
    pooled = [verdict for verdicts in files.values() for verdict in verdicts]
    body = []
    for low, high in pairwise(_BANDS):
        band = [one for one in pooled if low < one.risk <= high]
        said, failed = _mean([one.risk for one in band]), _mean([not one.call.ok for one in band])
        body.append([f"{low:.2f} to {high:.2f}", str(len(band)), f"{said:.3f}", f"{failed:.3f}"])
    return _table(["risk", "calls", "mean risk", "share that failed"], body)


def _table(head: list[str], body: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [head, ["---"] * len(head), *body])


def _mean(values: Sequence[float]) -> float:
    return fmean(values) if values else 0.0
