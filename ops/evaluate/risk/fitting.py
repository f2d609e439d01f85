"""Collects examples from simulated runs and fits both models to them."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from evaluate.risk.figures import same_error
from evaluate.risk.simulation import Call, play
from forewarn_shared.risk.citations import find_citations
from forewarn_shared.risk.evidence import Inputs
from forewarn_shared.risk.model import Model, risk_inputs

_PENALTY = 15.0
_STATES = ("clean", "troubled")
_MOST_ROUNDS = 50
_SETTLED = 1e-5

Array = NDArray[np.float64]
Rows = list[tuple[Inputs, bool]]


@dataclass
class Examples:
    """One file's examples. Inputs do not depend on the weights, so they are collected once."""

    risk: Rows = field(default_factory=list)
    relevance: Rows = field(default_factory=list)


def collect(runs: list[list[Call]]) -> Examples:
    examples = Examples()
    for moment in play(runs):
        call = moment.call
        evidence = moment.evidence()
        # Each input has a weight for any run, and a further one for a run in this state.
        inputs, state = risk_inputs(evidence), _STATES[bool(moment.history.failures)]
        further = {f"{state}: {name}": value for name, value in (inputs | {"bias": 1}).items()}
        examples.risk.append((inputs | further, not call.ok))
        if not call.ok:
            examples.relevance += [
                (citation.inputs, same_error(citation.feedback, call.output))
                for citation in find_citations(evidence, "default")
            ]
    return examples


def fit(files: list[Examples]) -> Model:
    # Risk inputs are signed, so a negative weight could only be an accident of these files.
    fitted = regress([examples.risk for examples in files], lowest=0)
    clean, troubled = (_summed(fitted, state) for state in _STATES)
    return Model(clean, troubled, regress([one.relevance for one in files], lowest=-np.inf))


def _summed(fitted: dict[str, float], state: str) -> dict[str, float]:
    weights: dict[str, float] = {}
    for label, weight in fitted.items():
        within, _, name = label.rpartition(": ")
        if within in ("", state):
            weights[name] = round(weights.get(name, 0) + weight, 3)
    return dict(sorted(weights.items()))


def regress(files: list[Rows], *, lowest: float) -> dict[str, float]:
    """Ridge logistic regression by Newton's method, with no weight below `lowest`."""
    rows = [row for file in files for row in file]
    if not rows:
        return {"bias": 0.0}
    names = sorted({name for inputs, _ in rows for name in inputs})
    values = np.array([[1, *(inputs.get(name, 0) for name in names)] for inputs, _ in rows], float)
    labels = np.array([label for _, label in rows], float)
    # Every environment weighs the same, however many calls it has.
    shares = np.array([1 / len(file) for file in files for _ in file])
    shares /= shares.mean()
    penalty = np.array([1e-3, *[_PENALTY] * len(names)])
    floor = np.array([-np.inf, *[lowest] * len(names)])
    weights = np.zeros(len(penalty))
    for _ in range(_MOST_ROUNDS):
        predicted = 1 / (1 + np.exp(-values @ weights))
        slope = values.T @ (shares * (predicted - labels)) + penalty * weights
        curve = (values.T * (shares * predicted * (1 - predicted))) @ values + np.diag(penalty)
        step = _bounded_step(slope, curve, floor - weights)
        weights += step
        if np.abs(step).max() < _SETTLED:
            break
    fitted = zip(["bias", *names], weights.round(3).tolist(), strict=True)
    return {name: weight for name, weight in fitted if weight or name == "bias"}


def _bounded_step(slope: Array, curve: Array, least: Array) -> Array:
    """Minimises the quadratic approximation, one coordinate at a time."""
    step, slope = np.zeros(len(slope)), slope.copy()
    for _ in range(300):
        for index in range(len(step)):
            move = max(least[index] - step[index], -slope[index] / curve[index, index])
            if move:
                step[index] += move
                slope += move * curve[index]
    return step
