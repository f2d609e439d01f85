"""Makes the warning that a lesson or an open incident gives, to a call or to prose."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.actions.action import words_in
from forewarn_shared.causes import TOLD, Cause, Kind, read_failure
from forewarn_shared.hashing import digest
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
from forewarn_shared.prompt import error_line
from forewarn_shared.results import telling_line
from forewarn_shared.review import Findings, Reinforcement, Related, StepWarning, moment
from forewarn_shared.settings import Settings
from forewarn_shared.templates import Filler
from forewarn_shared.trust import PRIOR, confidence_factor, trust, trust_key

# Below the default for blocking: only a call that runs can show that the incident is over.
_INCIDENT_CONFIDENCE = 0.75
_INCIDENT_RISK = 0.9


def readable_feedback(lesson: Lesson, fill: Filler) -> str:
    return lesson.feedback if lesson.recorded else fill(lesson.feedback)


class Bearing(NamedTuple):
    """What a lesson's cause is in one context. It has no kind where it does not hold."""

    kind: Kind | None = None
    cause: Cause | None = None


def bearing_of(lesson: Lesson, replica: Replica, context: Mapping[str, str]) -> Bearing:
    worded = lesson.kind or _worded_kind(lesson.feedback)
    if not lesson.cause or worded is None:
        return Bearing(worded)
    causes = replica.causes
    return Bearing(
        causes.kind_here(lesson.cause, worded, context), causes.find(lesson.cause, context)
    )


@lru_cache(maxsize=256)
def _worded_kind(feedback: str) -> Kind | None:
    """For a lesson that names no cause: one that was recorded, or one whose events have expired."""
    failure = read_failure(None, Filler({})(feedback).replace("<n>", "2"))
    return failure.kind if failure else None


def record_feature(literal: int, subject: str | None, cause: int) -> int:
    """Counts the runs in which this very call, ids and all, met this cause for this subject."""
    return digest("record", str(literal), subject or "", str(cause)) or 1


def with_cause(warning: StepWarning, bearing: Bearing) -> StepWarning:
    """In its own repository, a cause's line keeps words that a lesson masks."""
    kind, cause = bearing
    if warning.recorded:
        return warning
    if cause is None:
        return replace(warning, kind=kind)
    line, feedback = "", warning.feedback
    if not warning.own_run and _says_more(cause.line, feedback):
        line, masked = cause.line, telling_line(feedback)
        feedback = feedback.replace(masked, line) if cause.local else feedback
    return replace(warning, kind=kind, slow=cause.slow, line=line, feedback=feedback)


@lru_cache(maxsize=256)
def _says_more(line: str, feedback: str) -> bool:
    masked = error_line(feedback)
    if line.count("…") < masked.count("…"):
        return True
    return "…" in masked and not set(words_in(line)) <= set(words_in(masked))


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
        if memory is None or now - memory.mistakes[0].last_seen >= INCIDENT_LAPSES:
            continue
        if replica.causes.kind_here(memory.mistakes[0].cause, "transient", action.context):
            fill = Filler(action.args, action.tool)
            warning = warning_from(memory, memory.mistakes[0], fill, _INCIDENT_CONFIDENCE)
            warnings = [replace(warning, incident=True, kind="transient"), *findings.warnings]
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
    action: Action,
    subject: str | None,
    replica: Replica,
    now: float,
    settings: Settings,
) -> Findings:
    """`near_misses` come with what sets them apart. `action` is the step under review."""
    weight, most = settings.retrieval_recency_weight, settings.retrieval_top_k
    risk, text = 0.0, action.text or ""
    fill = Filler({"": text})
    warnings: dict[str, StepWarning] = {}
    reinforcements: dict[str, Reinforcement] = {}

    def heard(memory: Memory) -> Iterator[tuple[Lesson, Bearing]]:
        for lesson in memory.mistakes:
            bearing = bearing_of(lesson, replica, action.context)
            # Prose is not counted by subject, so only a record that is nobody's can be heard.
            is_same = bearing.kind == "record" and subject is None and memory.trigger == text
            bears = lesson.recorded or lesson.firm or bearing.kind in TOLD or is_same
            if bears and not is_retired(memory, lesson):
                yield lesson, bearing

    # Merged phrasings serve the same lesson; the closest comes last and wins.
    for memory, similarity, masked in sorted(matches, key=lambda found: found.similarity):
        for lesson, bearing in heard(memory):
            risk = max(risk, similarity * _failure_rate(memory))
            sure = lesson_confidence(
                memory, lesson, similarity=similarity, now=now, recency_weight=weight
            )
            sure = min(sure, _MOST_WHEN_MASKED) if masked else sure
            warnings[lesson.id] = with_cause(warning_from(memory, lesson, fill, sure), bearing)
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
        for lesson, _ in islice(heard(memory), 1):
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


def _failure_rate(memory: Memory) -> float:
    return (memory.failures + 1) / (memory.failures + memory.successes + 2)
