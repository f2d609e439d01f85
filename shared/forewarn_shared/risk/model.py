"""Logistic regression over named inputs."""

from collections.abc import Mapping
from itertools import repeat
from math import exp
from operator import mul
from typing import NamedTuple

from forewarn_shared.risk.evidence import Evidence, Inputs
from forewarn_shared.risk.fleet_inputs import fleet_inputs, level_rates
from forewarn_shared.risk.run_inputs import form_inputs, run_inputs

Weights = Mapping[str, float]


class Model(NamedTuple):
    # Will the call fail?
    risk: Weights
    # If it does, will it be with this cited error?
    relevance: Weights


def risk_inputs(evidence: Evidence) -> Inputs:
    rates = level_rates(evidence)
    return (
        fleet_inputs(evidence, rates)
        | run_inputs(evidence, rates[1])
        | form_inputs(evidence.action)
    )


def probability(weights: Weights, inputs: Inputs) -> float:
    score = weights["bias"] + sum(map(mul, map(weights.get, inputs, repeat(0)), inputs.values()))
    return 1 / (1 + exp(-max(-30.0, score)))
