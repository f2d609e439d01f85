"""Logistic regression over named inputs."""

from collections.abc import Mapping
from itertools import repeat
from math import exp, log, log1p, sqrt
from operator import mul
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.actions.parts import FILTERS, SETUP, ends_in_filter
from forewarn_shared.risk.evidence import Evidence, Inputs, log_odds, rate

# The model's inputs from other runs. Each is signed so that more means riskier.


_UNKNOWN_TOOL = 0.1
# How many runs it takes for a level to outweigh the broader one before it.
_STRENGTHS = (1.0, 1.0, 3.0, 2.0, 0.3)
# A tool that runs scripts is many tools in one, so one call says little about the next.
_SCRIPT_STRENGTHS = (6.0, *_STRENGTHS[1:])
_DETAIL_STRENGTH = 2.0
_FEW_RUNS = 3
_TARGETS = ("value", "part", "entity")


def level_rates(evidence: Evidence) -> list[float]:
    """The failure rate at each level, from tool to literal call. Each is the next one's prior."""
    rates, estimate, before = [], _UNKNOWN_TOOL, (0.0, 0.0)
    strengths = _STRENGTHS if evidence.action.script is None else _SCRIPT_STRENGTHS
    for level, strength in zip(evidence.levels, strengths, strict=True):
        # Equal counts are the same runs again, and must not be believed twice.
        if level.kind == "exact" or (level.failed, level.worked) != before:
            estimate = rate(level.failed, level.worked, estimate, strength)
        before = (level.failed, level.worked)
        rates.append(estimate)
    return rates


def fleet_inputs(evidence: Evidence, rates: list[float]) -> Inputs:
    exact, literal = evidence.exact, evidence.literal
    tool_odds, _, shape_odds, exact_odds, literal_odds = map(log_odds, rates)
    inputs: Inputs = {
        "fleet tool": tool_odds,
        "fleet exact": exact_odds,
        "fleet head never failed": 0 if evidence.head.failed else -log1p(evidence.head.worked),
        "fleet exact only failed": bool(exact.failed and not exact.worked),
        "fleet exact only worked": -bool(exact.worked and not exact.failed),
        "fleet literal only failed": 0 if literal.proven else log1p(literal.failed),
        "fleet literal only worked": -bool(literal.worked and not literal.failed),
        "fleet literal failures": log1p(literal.failed),
        "fleet literal successes": -log1p(literal.worked),
        "fleet literal over shape": literal_odds - shape_odds,
        "fleet command only failed": log1p(sum(count.failed for _, count in evidence.doomed)),
    }
    if memory := evidence.memory:
        inputs["fleet failed last time"] = memory.streak == 0
        inputs["fleet steps"] = log_odds(rate(memory.failures, memory.successes, 0.5, 1))
    return inputs | _details(evidence, rates[0]) | _first_tries(evidence) | _novelty(evidence)


def _details(evidence: Evidence, prior: float) -> Inputs:
    """How far the call's programs, flags, values and words stand from the tool's usual rate."""
    base = log_odds(prior)
    seen: list[float] = []
    untried: list[float] = []
    pooled: list[float] = []
    surprise = only_failed = target_only_failed = 0.0
    for kind, failed, worked, _, own, _ in evidence.details:
        if not (failed or worked or own.failed or own.worked):
            pooled.append(0)
            continue
        both = rate(
            failed + min(own.failed, 2), worked + min(own.worked, 2), prior, _DETAIL_STRENGTH
        )
        pooled.append(log_odds(both) - base)
        if not (runs := failed + worked):
            continue
        seen.append(log_odds(rate(failed, worked, prior, _DETAIL_STRENGTH)) - base)
        if own.worked:
            continue
        if not own.failed:
            untried.append(seen[-1])
        spread = sqrt((runs + 1) * prior * (1 - prior) + 0.5)
        surprise = max(surprise, (failed - runs * prior) / spread)
        if not worked:
            only_failed = max(only_failed, failed)
            if kind in _TARGETS:
                target_only_failed = max(target_only_failed, failed)
    inputs = {
        "fleet mean detail": _mean(seen),
        "fleet mean untried detail": _mean(untried),
        "fleet surprise": log1p(surprise),
        "fleet detail only failed": log1p(only_failed),
        "fleet target only failed": log1p(target_only_failed),
        "pooled mean detail": _mean(pooled),
    }
    # After a run or two, every detail of the one failure looks guilty.
    runs = evidence.tool.failed + evidence.tool.worked
    return {name: value * runs**2 / (runs**2 + _FEW_RUNS**2) for name, value in inputs.items()}


def _first_tries(evidence: Evidence) -> Inputs:
    """A run that fails, repairs and retries counts on both sides, which hides a risky first try."""
    return {
        f"first try of {level.kind}": level.failed / (max(level.failed, level.worked) + 1)
        for level in (evidence.tool, evidence.exact, evidence.literal)
        if not level.tried
    }


def _novelty(evidence: Evidence) -> Inputs:
    """What has never worked is suspect, the more so the better the operation is known."""
    unproven = [one.kind for one in evidence.details if not one.proven]
    known = evidence.head.worked / (evidence.head.worked + 5)
    language = evidence.action.language
    return {
        "new literal": not evidence.literal.proven,
        "new trait": known * ("trait" in unproven),
        "new value": known * ("value" in unproven),
        "new shape of arguments": known * (language == "json" and not evidence.shape.proven),
        "new column": known * (language == "sql" and "part" in unproven),
    }


def _mean(values: list[float]) -> float:
    return sum(values) / len(values) if values else 0


# The model's inputs from the run itself and from the call's form. More means riskier.


_STRENGTH = 2.0
_LATELY = 5
_HARDLY_FAIL = (FILTERS | SETUP) - {"cat", "cd", "source"}


def form_inputs(action: Action) -> Inputs:
    return {
        "malformed": action.call.malformed,
        "hides failure": -ends_in_filter(action.call),
        "only reads": -action.read_only,
        "asks a question": action.probe == "question",
    }


def run_inputs(evidence: Evidence, prior: float) -> Inputs:
    """`prior` is the fleet's failure rate for the operation."""
    return (
        _tallies(evidence, prior)
        | _repetition(evidence)
        | _persistence(evidence)
        | _programs(evidence)
        | _neighbours(evidence)
        | _blame(evidence)
        | _grounding(evidence)
    )


def _tallies(evidence: Evidence, prior: float) -> Inputs:
    base = log_odds(prior)
    inputs: Inputs = {}
    for level in (evidence.tool, evidence.shape, evidence.exact, evidence.literal):
        own = level.own
        inputs[f"own {level.kind}"] = (
            log_odds(rate(own.failed, own.worked, prior, _STRENGTH)) - base
        )
    if evidence.literal.tried:
        inputs["own latest literal"] = 1 if evidence.literal.own.failing else -1
    return inputs


def _repetition(evidence: Evidence) -> Inputs:
    action, history, own = evidence.action, evidence.history, evidence.literal.own
    if own.failing:
        return {
            "repeats a failure unchanged": history.last_change < own.last_failed,
            "repeats a failure at once": own.last_failed == history.steps,
        }
    if own.worked:
        return {
            "repeats a success unchanged": -(history.last_change <= own.last_worked),
            # Creating or deleting the same thing twice tends to be refused.
            "repeats a change": action.script is None and not action.read_only,
        }
    just_written = any(
        (history.changed.get(name) or -2) >= history.steps - 1 for name in action.names
    )
    return {
        "runs new code": action.runs_code,
        "runs code just written": action.runs_code and just_written,
        "varies only the ids of a failure": -evidence.exact.own.failing,
    }


def _persistence(evidence: Evidence) -> Inputs:
    """A cause that has outlasted the run's other tries is likely to outlast this one."""
    if not evidence.head.own.failing:
        return {}
    lately, head = evidence.history.failures[-_LATELY:], evidence.action.terms[1].feature
    last = next((one for one in reversed(lately) if head in one.step.features), None)
    if last is None or len(lately) < 2 or last.cause is None:
        return {}
    keys = [one.cause.key for one in lately if one.cause]
    return {"same cause again": log(keys.count(last.cause.key))}


def _programs(evidence: Evidence) -> Inputs:
    """A program that tends to fail matters less if its status is hidden or it was installed."""
    if not (programs := evidence.action.programs):
        return {}
    suspects = [
        program
        for program, one in zip(programs, evidence.details, strict=False)
        if (one.failed > one.worked or one.own.failing) and not one.own.worked
    ]
    return {
        "only filters decide": -(evidence.deciding <= _HARDLY_FAIL),
        "failing program hidden": -(not evidence.deciding.issuperset(suspects)),
        "failing program supplied": -any(map(evidence.history.changed.get, suspects)),
    }


def _neighbours(evidence: Evidence) -> Inputs:
    """How the recent calls of the same tool went, by how much they resemble this one."""
    history = evidence.history
    nearest = like_failure = 0.0
    streak = 0
    for step in history.recent:
        if step.tool != evidence.action.tool:
            continue
        likeness = evidence.likeness(step)
        streak = 0 if step.ok else streak + 1
        if not step.ok:
            like_failure = max(like_failure, likeness)
        if likeness >= abs(nearest):
            nearest = -likeness if step.ok else likeness
    action = evidence.action
    corrects = not (evidence.literal.tried or action.read_only or action.script)
    return {
        "nearest step": nearest,
        "like a failure": like_failure**2,
        "corrects a refused change": -like_failure * corrects,
        "failures in a row": log1p(streak),
        "two failures in a row": streak >= 2,
        "last step failed": bool(history.recent) and not history.recent[-1].ok,
        "recent failures": sum(not step.ok for step in history.recent) / (len(history.recent) + 2),
    }


def _blame(evidence: Evidence) -> Inputs:
    """Whether the call keeps what an earlier error complained of, or takes the error's advice."""
    action, history = evidence.action, evidence.history
    inputs: Inputs = {}
    kept = 0.0
    for failure in history.failures:
        if suspects := {name for name in failure.blamed if not history.used.get(name)}:
            fresh = 1 if history.last_change < failure.step.number else 0.5
            kept = max(kept, fresh * len(suspects & action.names) / len(suspects))
    inputs["keeps what was blamed"] = kept
    if not history.failures or (last := history.failures[-1]).step.tool != action.tool:
        return inputs
    likeness, since = evidence.likeness(last.step), last.step.number
    inputs["drops what was blamed"] = -likeness * bool(last.blamed - action.names)
    if added := action.words - last.action.words:
        shown = [history.shown.get(word) or 0 for word in added]
        inputs["adds what the error said"] = -len(added & last.words) / len(added)
        inputs["adds what was shown"] = -likeness * sum(map(bool, shown)) / len(added)
        inputs["adds what was looked up"] = -sum(step > since for step in shown) / len(added)
    return inputs


def _grounding(evidence: Evidence) -> Inputs:
    """A name that the run has seen in a result is safer than one that it guessed."""
    action, history = evidence.action, evidence.history
    if not (names := action.names):
        return {}
    shown = {name for name in names if history.shown.get(name)}
    unused = {name for name in names if not history.used.get(name)}
    values = [one for one in action.args.values() if isinstance(one, str) and 3 < len(one) < 160]
    copied = sum(value in history.last_output for value in values[:10])
    return {
        "no name is a guess": -(unused <= shown),
        "names shown": -len(shown) / len(names),
        "names suggested": -sum(bool(history.suggested.get(name)) for name in unused) / len(names),
        "values copied": -copied / max(1, len(values)),
    }


Weights = Mapping[str, float]


class Model(NamedTuple):
    # Will the call fail? Until its run has failed, the fleet is nearly all that there is to go by.
    clean: Weights
    troubled: Weights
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
