"""Decides whether a call is warned, with which failures, and how firmly."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Any

from forewarn_shared.actions import Action
from forewarn_shared.actions.action import words_in
from forewarn_shared.facts.shelf import lessons_for_call, with_lessons
from forewarn_shared.lessons.memory import Memory, confidence, is_retired, lesson_confidence
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.lessons.warning import (
    bearing_of,
    readable_feedback,
    warning_from,
    with_cause,
    with_incident,
    with_trust,
)
from forewarn_shared.loops.watch import OUTCOME as STUCK
from forewarn_shared.results import telling_line
from forewarn_shared.review import Findings, Reinforcement, StepWarning, is_severe
from forewarn_shared.risk import weights
from forewarn_shared.risk.citations import (
    Citation,
    absent_programs,
    deliberate_memories,
    find_citations,
    is_same,
    quoted_words,
)
from forewarn_shared.risk.evidence import Evidence
from forewarn_shared.risk.history import RunHistory
from forewarn_shared.risk.model import Model, probability, risk_inputs
from forewarn_shared.settings import Settings
from forewarn_shared.templates import Filler
from forewarn_shared.templates.vocabulary import is_wording

# The fewest successes that can retire a lesson.
_ONCE_RETIRED = 4
_SEVERAL_RUNS = 3
# In a remedy: the words that introduce its step, and that step's flags and masked values.
_NO_NAME = re.compile(r"^first \w+: | -\S+|<[^>]*>")


def worth_a_look(evidence: Evidence) -> bool:
    """A cheap test that spares most calls the search for citations."""
    return bool(
        evidence.memory or evidence.doomed or evidence.literal.own.failing or _never_ran(evidence)
    )


def must_warn(citation: Citation, evidence: Evidence) -> bool:
    """The cases that warn whatever the risk, as a small memory gives the model little to go by."""
    absent = absent_programs(citation.feedback)
    if citation.absent and not absent.isdisjoint(_never_ran(evidence)):
        # In `a || b`, the call is ready for it.
        return citation.exact or not absent.isdisjoint(evidence.deciding)
    if not citation.exact:
        return citation.same_command
    memory, own, literal = citation.memory, evidence.exact.own, evidence.literal
    if literal.own.failing and evidence.history.last_change < literal.own.last_failed:
        return True
    if citation.bearing.kind not in ("environment", "usage"):
        # These come of the values, and the signature leaves ids out.
        return not (citation.own or literal.proven) and is_same(citation.lesson, evidence)
    if own.failing:
        return memory.failures >= 2 and not memory.successes
    here = evidence.exact.here
    if own.worked or (here and not here.failed):
        return False
    revived = memory.streak == 0 and memory.successes >= _ONCE_RETIRED
    # One failure among many successes may well have come of its id or its subject.
    revived &= citation.bearing.kind == "environment" or is_same(citation.lesson, evidence)
    # Its successes came after the fix, so they say little about a run that has not applied it.
    mendable = citation.lesson.fix is not None
    # One source can swell the counts that the model reads, but not these.
    mostly_fails = citation.lesson.runs >= max(_SEVERAL_RUNS, 2 * memory.successes)
    return not memory.successes or mostly_fails or revived or mendable


def is_supplied(citation: Citation, evidence: Evidence) -> bool:
    """Whether the run has provided what the error says is missing, as a briefed run will."""
    history, lesson, cause = evidence.history, citation.lesson, citation.bearing.cause
    since = citation.own.step.number if citation.own else evidence.exact.own.last_failed
    if history.last_change <= since:
        return False

    def changed(name: str) -> bool:
        return (history.changed.get(name) or 0) > since

    if citation.own and citation.bearing.kind == "environment" and not citation.absent:
        # A run that comes back to such a call has nearly always seen to it.
        return True
    if citation.absent:
        return any(map(changed, absent_programs(citation.feedback)))
    names = evidence.action.names
    if citation.bearing.kind == "environment":
        line = cause.line if cause else telling_line(citation.feedback)
        if any(map(changed, (_rare_words(line) | quoted_words(line)) - names)):
            return True
    if lesson.fix_kind != "prepare" or not lesson.fix:
        return False
    # With no telling word, as in `make build`, the run must have used all of them.
    needed = _rare_words(lesson.fix) - names or set(words_in(_NO_NAME.sub("", lesson.fix)))
    return bool(needed) and all(map(changed, needed))


@lru_cache(maxsize=256)
def _rare_words(text: str) -> frozenset[str]:
    return frozenset(word for word in words_in(text) if not (is_wording(word) or word.isdigit()))


def is_repaired(citation: Citation, evidence: Evidence) -> bool:
    """Whether the run has changed, since it last failed so, something that the failure rests on."""
    action, history = evidence.action, evidence.history
    since = citation.own.step.number if citation.own else evidence.exact.own.last_failed
    if citation.absent or not since:
        return False
    if action.runs_code or action.probe:
        return history.last_change > since
    suspects = citation.own.blamed if citation.own else action.names
    return any((history.changed.get(name) or 0) > since for name in suspects)


def _never_ran(evidence: Evidence) -> list[str]:
    """The call's programs that have failed and not worked; the run's own view comes first."""
    return [
        program
        for program, one in zip(evidence.action.programs, evidence.details, strict=False)
        if one.own.failing or (one.failed and not one.proven) or one.only_failed_here
    ]


SHIPPED = Model(weights.CLEAN, weights.TROUBLED, weights.RELEVANCE)

# Below this, a similar call's error is too unlikely to recur to be worth showing.
_LEAST_RELEVANCE = 0.15
_RISK_AFTER_WORK = 0.75
_PROBE_CEILING = 0.45
_THIN_CEILING = 0.7
_ENOUGH_RUNS = 3
_NEVER_WORKED_FLOOR = 0.8


def review_call(
    action: Action,
    history: RunHistory,
    replica: Replica,
    *,
    now: float,
    settings: Settings,
    subject: str | None = None,
    model: Model = SHIPPED,
    fix_applied: bool = False,
) -> Findings:
    """`fix_applied`: the run was offered a fix for this call, held back, and then did something."""
    evidence = Evidence(action, history, replica, subject)
    risk = probability(model.troubled if history.failures else model.clean, risk_inputs(evidence))
    as_text = replica.memory(action.text_signature) if action.text_signature else None
    memories = [memory for memory in (evidence.memory, as_text) if memory]

    elsewhere = deliberate_memories(action, replica)
    deliberate = _deliberate(evidence, [*memories, *elsewhere], now, settings)
    warnings: dict[str, StepWarning] = {}
    for warning in deliberate:
        warnings.setdefault(warning.lesson_id, warning)
    if risk >= settings.warn_risk or worth_a_look(evidence):
        for warning in _learned(evidence, risk, model, now, settings):
            warnings.setdefault(warning.lesson_id, warning)
    if deliberate:
        risk = max(risk, deliberate[0].confidence)
    reinforcements = _reinforcements(evidence.fill, memories, now, settings)
    most = settings.retrieval_top_k
    left = [
        one
        for one in warnings.values()
        if not (fix_applied and one.fix) or one.pinned or is_severe(one.severity)
    ]
    findings = with_incident(Findings(risk, left, reinforcements[:most]), action, replica, now)
    stated = lessons_for_call(replica.facts.lessons(), action)
    findings = with_lessons(findings, stated, now=now, settings=settings)
    del findings.warnings[most:]
    return with_trust(findings, replica, now)


def _deliberate(
    evidence: Evidence, memories: list[Memory], now: float, settings: Settings
) -> list[StepWarning]:
    """What someone recorded, pinned or called severe warns whatever the model says."""
    weight = settings.retrieval_recency_weight
    warnings = [
        warning_from(
            memory,
            lesson,
            evidence.fill,
            lesson_confidence(memory, lesson, similarity=1, now=now, recency_weight=weight),
        )
        for memory in memories
        for lesson in memory.mistakes
        if (lesson.recorded or lesson.firm) and not is_retired(memory, lesson)
        if lesson.firm or lesson.outcome != STUCK or _may_loop(memory.signature, evidence)
    ]
    return sorted(warnings, key=lambda warning: -warning.confidence)


def _may_loop(signature: int, evidence: Evidence) -> bool:
    """Nobody wrote a stopped loop's lesson, so it holds only where the call's errors do."""
    replica, context = evidence.replica, evidence.action.context
    memory = replica.memory(signature)
    met = [one for one in memory.mistakes if not one.recorded] if memory else []
    kinds = {bearing_of(one, replica, context).kind for one in met}
    return not kinds or not kinds.isdisjoint(("environment", "usage"))


def _learned(
    evidence: Evidence, risk: float, model: Model, now: float, settings: Settings
) -> Iterator[StepWarning]:
    ranked = [
        (probability(model.relevance, citation.inputs), citation)
        for citation in find_citations(evidence, settings.namespace)
    ]
    # What keeps a call from running comes before what it found when it ran.
    ranked.sort(key=lambda row: (row[1].bearing.kind == "finding", -row[0]))
    said: set[str] = set()
    left = [row for row in ranked if not is_supplied(row[1], evidence)]
    # Once one failure accounts for the risk, other calls' errors are only noise.
    explained = len(left) < len(ranked)
    for relevance, citation in left:
        bears = citation.exact or (relevance >= _LEAST_RELEVANCE and not explained)
        # Agents come back to a call because they expect their work to have mended it.
        tried = citation.own and evidence.history.last_change > citation.own.step.number
        least = max(settings.warn_risk, _RISK_AFTER_WORK if tried else 0)
        if not (bears and risk >= least) and (
            is_repaired(citation, evidence) or not must_warn(citation, evidence)
        ):
            continue
        # The call's own lessons are always listed: they may be the ones firm enough to block.
        if citation.feedback in said and not citation.exact:
            continue
        said.add(citation.feedback)
        explained = True
        trust = _trust(citation, evidence, relevance, risk, now, settings)
        warning = warning_from(citation.memory, citation.lesson, evidence.fill, trust)
        if citation.own is not None:
            # A run may see its own failure as it was.
            trigger, feedback = citation.memory.trigger, citation.feedback
            name = citation.lesson_id(settings.namespace)
            warning = replace(
                warning, lesson_id=name, trigger=trigger, feedback=feedback, own_run=True
            )
        yield with_cause(warning, citation.bearing)


def _trust(
    citation: Citation,
    evidence: Evidence,
    relevance: float,
    risk: float,
    now: float,
    settings: Settings,
) -> float:
    memory, lesson = citation.memory, citation.lesson
    trust = lesson_confidence(
        memory,
        lesson,
        similarity=1 if citation.exact else relevance,
        now=now,
        recency_weight=settings.retrieval_recency_weight,
    )
    if not citation.exact:
        # That another operation of the tool fails is a reason to warn, never to block.
        is_firm = lesson.runs >= _ENOUGH_RUNS and (citation.absent or evidence.head.failed)
        trust = min(trust, risk, 1 if is_firm else _THIN_CEILING)
    elif evidence.exact.own.worked and not evidence.exact.own.failing:
        trust = min(trust, _THIN_CEILING)
    elif memory.failures >= 2 and not memory.successes:
        # Failing in two different ways is no better than failing twice in one.
        trust = max(trust, _NEVER_WORKED_FLOOR)
    # Blocking the retry would leave the run no way to learn that its repair worked.
    since = citation.own.step.number if citation.own else evidence.exact.own.last_failed
    set_up = citation.bearing.kind == "environment" and evidence.history.last_setup > since
    if set_up or is_repaired(citation, evidence):
        trust = min(trust, _THIN_CEILING)
    if citation.bearing.kind == "finding" or evidence.action.probe == "question":
        trust = min(trust, _PROBE_CEILING)
    return trust


def _reinforcements(
    fill: Filler, memories: list[Memory], now: float, settings: Settings
) -> list[Reinforcement]:
    found = [
        Reinforcement(
            lesson_id=lesson.id,
            trigger=fill(memory.trigger),
            recommendation=readable_feedback(lesson, fill),
            outcome=lesson.outcome,
            frequency=lesson.frequency,
            confidence=confidence(
                action_frequency=max(memory.successes, lesson.frequency),
                chain_frequency=lesson.frequency,
                similarity=1,
                age=now - lesson.last_seen,
                recency_weight=settings.retrieval_recency_weight,
            ),
        )
        for memory in memories
        for lesson in memory.reinforcements
    ]
    return sorted(found, key=lambda one: -one.confidence)


# The evidence behind a call's risk, for a person to read.


_LEVELS = (
    "this tool",
    "this operation",
    "a call of this shape",
    "this call",
    "this call, with its ids",
)
_MOST_INPUTS = 6


def explain(action: Action, replica: Replica) -> dict[str, Any]:
    names = [*_LEVELS, *(f"the program {program}" for program in action.programs)]
    counts = [replica.counts.get(term.feature) for term in action.terms]
    inputs = risk_inputs(Evidence(action, RunHistory(), replica))
    weighed = {name: weights.CLEAN.get(name, 0) * value for name, value in inputs.items()}
    strongest = sorted(weighed, key=lambda name: -abs(weighed[name]))[:_MOST_INPUTS]
    return {
        "counts": [
            {"feature": name, "failed": count.failed, "worked": count.worked}
            for name, count in zip(names, counts, strict=False)
        ],
        "weighed": {name: round(weighed[name], 3) for name in strongest if weighed[name]},
    }
