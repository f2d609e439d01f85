"""The model's inputs from other runs. Each is signed so that more means riskier."""

from math import log1p, sqrt

from forewarn_shared.risk.evidence import Evidence, Inputs, log_odds, rate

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
    inputs |= _details(evidence, rates[0]) | _first_tries(evidence) | _novelty(evidence)
    if not evidence.history.failures:
        # Until the run has failed, the fleet is all that there is to go by.
        inputs["fleet literal, in a clean run"] = literal_odds
        inputs["fleet mean detail, in a clean run"] = inputs["fleet mean detail"]
    return inputs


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
        "pooled worst detail": max(pooled, default=0),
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
