"""Makes the warning that a lesson or an open incident gives, to a call or to prose."""

from collections.abc import Iterable
from dataclasses import replace
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.lessons.memory import (
    INCIDENT_LAPSES,
    Lesson,
    Memory,
    confidence,
    incident_key,
    is_retired,
    lesson_confidence,
)
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.review import Findings, Reinforcement, Related, StepWarning, moment
from forewarn_shared.settings import Settings
from forewarn_shared.templates import Filler
from forewarn_shared.trust import PRIOR, confidence_factor, trust, trust_key

# Makes the warning that a lesson, or an open incident, gives.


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


# What a memory has to say to a step in prose that matches its action.


# The values that were masked may be just what differs, so by default such a match cannot block.
_MOST_WHEN_MASKED = 0.75


class Found(NamedTuple):
    memory: Memory
    similarity: float = 1.0
    masked: bool = False


def recall(
    matches: Iterable[Found],
    near_misses: Iterable[tuple[Memory, str]] = (),
    *,
    now: float,
    settings: Settings,
    text: str = "",
) -> Findings:
    """`near_misses` come with what sets them apart. `text` is the step under review."""
    weight, most = settings.retrieval_recency_weight, settings.retrieval_top_k
    risk, fill = 0.0, Filler({"": text})
    warnings: dict[str, StepWarning] = {}
    reinforcements: dict[str, Reinforcement] = {}
    # Merged phrasings serve the same lesson; the closest comes last and wins.
    for memory, similarity, masked in sorted(matches, key=lambda found: found.similarity):
        for lesson in _live(memory):
            risk = max(risk, similarity * _failure_rate(memory))
            sure = lesson_confidence(
                memory, lesson, similarity=similarity, now=now, recency_weight=weight
            )
            sure = min(sure, _MOST_WHEN_MASKED) if masked else sure
            warnings[lesson.id] = warning_from(memory, lesson, fill, sure)
        for lesson in memory.reinforcements:
            reinforcements[lesson.id] = Reinforcement(
                lesson_id=lesson.id,
                trigger=fill(memory.trigger),
                recommendation=lesson.feedback,
                outcome=lesson.outcome,
                frequency=lesson.frequency,
                confidence=confidence(
                    action_frequency=max(memory.successes, lesson.frequency),
                    chain_frequency=lesson.frequency,
                    similarity=similarity,
                    age=now - lesson.last_seen,
                    recency_weight=weight,
                ),
            )
    related: dict[str, Related] = {}
    for memory, difference in near_misses:
        for lesson in _live(memory)[:1]:
            trigger, feedback = fill(memory.trigger), readable_feedback(lesson, fill)
            near = Related(
                lesson_id=lesson.id, trigger=trigger, feedback=feedback, difference=difference
            )
            if lesson.id not in warnings:
                related.setdefault(lesson.id, near)
    return Findings(
        risk,
        sorted(warnings.values(), key=lambda one: (-one.confidence, one.lesson_id))[:most],
        sorted(reinforcements.values(), key=lambda one: (-one.confidence, one.lesson_id))[:most],
        list(related.values())[:most],
    )


def _live(memory: Memory) -> list[Lesson]:
    return [lesson for lesson in memory.mistakes if not is_retired(memory, lesson)]


def _failure_rate(memory: Memory) -> float:
    return (memory.failures + 1) / (memory.failures + memory.successes + 2)
