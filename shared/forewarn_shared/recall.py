"""What a memory has to say to a step in prose that matches its action."""

from collections.abc import Iterable
from typing import NamedTuple

from forewarn_shared.confidence import confidence, is_retired, lesson_confidence
from forewarn_shared.memory import Lesson, Memory
from forewarn_shared.review import Findings, Reinforcement, Related, StepWarning
from forewarn_shared.settings import Settings
from forewarn_shared.templates import Filler
from forewarn_shared.warning import readable_feedback, warning_from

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
