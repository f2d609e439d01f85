"""Makes the warning that a lesson, or an open incident, gives."""

from dataclasses import replace

from forewarn_shared.actions import Action
from forewarn_shared.memory import INCIDENT_LAPSES, Lesson, Memory, incident_key
from forewarn_shared.replica import Replica
from forewarn_shared.review import Findings, StepWarning, moment
from forewarn_shared.templates import Filler
from forewarn_shared.trust import PRIOR, confidence_factor, trust, trust_key

# Below the default for blocking: only a call that runs can show that the incident is over.
_INCIDENT_CONFIDENCE = 0.75
_INCIDENT_RISK = 0.9


def readable_feedback(lesson: Lesson, fill: Filler) -> str:
    return lesson.feedback if lesson.recorded else fill(lesson.feedback)


def warning_from(memory: Memory, lesson: Lesson, fill: Filler, confidence: float) -> StepWarning:
    """Masked values are shown only where the step under review, that of `fill`, holds them too."""
    return StepWarning(
        lesson_id=lesson.id,
        trigger=fill(memory.trigger),
        feedback=readable_feedback(lesson, fill),
        outcome=lesson.outcome,
        frequency=lesson.frequency,
        runs=lesson.runs,
        successes=memory.successes,
        last_seen=moment(lesson.last_seen),
        confidence=confidence,
        severity=lesson.severity,
        pinned=lesson.pinned,
        recorded=lesson.recorded,
        harmful=lesson.harmful,
        sources=tuple(lesson.sources),
        fix=lesson.fix and fill(lesson.fix),
        fix_runs=lesson.fix_runs,
        fix_kind=lesson.fix_kind,
    )


def incident_scopes(action: Action) -> list[int]:
    """An outage may hit one action, or every call of its operation."""
    return [action.signature, *(term.feature for term in action.terms[1:2])]


def with_incident(findings: Findings, action: Action, replica: Replica, now: float) -> Findings:
    for scope in incident_scopes(action):
        memory = replica.memory(incident_key(scope))
        if memory and now - memory.mistakes[0].last_seen < INCIDENT_LAPSES:
            fill = Filler(action.args, action.tool)
            warning = warning_from(memory, memory.mistakes[0], fill, _INCIDENT_CONFIDENCE)
            warnings = [replace(warning, incident=True), *findings.warnings]
            return replace(findings, risk=max(findings.risk, _INCIDENT_RISK), warnings=warnings)
    return findings


def with_trust(findings: Findings, replica: Replica, now: float) -> Findings:
    """Scales each warning's confidence by the most trusted of its sources."""

    def trust_in(source: str) -> float:
        losses, wins, decided_at = replica.counts.get(trust_key(source))
        return trust(wins, losses, now - decided_at) if wins or losses else PRIOR

    def scaled(one: StepWarning) -> StepWarning:
        if one.pinned or one.own_run or not one.sources:
            return one
        factor = confidence_factor(max(map(trust_in, one.sources)))
        return one if factor == 1 else replace(one, confidence=min(1.0, one.confidence * factor))

    warnings = [scaled(one) for one in findings.warnings]
    return findings if warnings == findings.warnings else replace(findings, warnings=warnings)
