"""The model's inputs from the run itself and from the call's form. More means riskier."""

from math import log1p

from forewarn_shared.actions import Action
from forewarn_shared.actions.purpose import ends_in_filter
from forewarn_shared.risk.evidence import Evidence, Inputs, log_odds, rate

_STRENGTH = 2.0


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
        "clean run": not history.failures,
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
