"""Finds the real failures that a warning could cite, and describes how each bears on the call."""

import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import lru_cache
from math import log, log1p, sqrt
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.actions.action import words_in
from forewarn_shared.actions.parsing import probe_marker
from forewarn_shared.actions.parts import Part, Probe, other_signatures
from forewarn_shared.lessons.memory import Lesson, Memory, is_retired, lesson_id
from forewarn_shared.lessons.replica import CountTable, Replica
from forewarn_shared.lessons.warning import readable_feedback
from forewarn_shared.review import is_severe
from forewarn_shared.risk.evidence import Evidence, Inputs
from forewarn_shared.risk.history import Failure

# Finds the lessons about a command that were taught by other calls which ran it.


# They start a program in another environment, which is often what mends it.
_RUNNERS = ("python", "uv", "npx", "poetry", "pipenv", "conda", "bundle", "pnpm")


def deliberate_memories(action: Action, replica: Replica) -> Iterator[Memory]:
    """Each holds only the recorded, pinned and severe lessons whose parts this action all runs."""
    if action.script is None and action.text is None:
        # A lesson on the call with its paths in their normal form needs no index.
        for part in action.parts:
            if part.signature != action.signature and (memory := replica.memory(part.signature)):
                yield memory
    if not replica.has_cues:
        return
    run: dict[int, list[Part]] = {}
    for part in action.parts:
        for signature in (part.signature, *other_signatures(part)):
            run.setdefault(signature, []).append(part)
    for signature in sorted({one for cue in run for one in replica.cued_by(cue)}):
        if signature != action.signature and (memory := replica.memory(signature)):
            lessons = [lesson for lesson in memory.mistakes if _strikes(lesson, run)]
            yield replace(memory, mistakes=lessons, reinforcements=[])


def _strikes(lesson: Lesson, run: dict[int, list[Part]]) -> bool:
    return bool(lesson.about) and all(
        any(not is_mended(lesson, part) for part in run.get(one, ())) for one in lesson.about
    )


def is_mended(lesson: Lesson, part: Part) -> bool:
    """Whether the command is run in the way that gets round the lesson. No way does for harm."""
    if is_severe(lesson.severity) or (command := part.command) is None:
        return False
    if any(wrapper.startswith(_RUNNERS) for wrapper in command.wrappers):
        return True
    manner = [*command.wrappers, *(name for name, _ in command.assignments), command.directory]
    advised = (lesson.fix or "").replace("=", " ").replace("`", " ").split()
    return lesson.fix_kind == "change" and any(word in advised for word in manner)


_OWN_FAILURES = 4
_SIMILAR_ACTIONS = 4
_LESSONS_EACH = 2
# With fewer failures of a tool, another call's error must name a part of this one to be cited.
_TOOL_FAILURES = 3
_ALIKE = 0.3
_PROBES: tuple[Probe, ...] = ("question", "check")
_PLACEHOLDER = re.compile(r"<[a-z]+>")
_LETTERS = re.compile(r"[^\W\d]+")
_ABSENT = re.compile(
    r"([\w.+-]+)'?(?:: (?:command )?not found| is not recognized)|not found: (\S+)"
)
_NEVER_RAN = re.compile(r"command not found|: not found|^usage:|^grep: ", re.I | re.MULTILINE)


@dataclass
class Citation:
    """A failure as it would be shown. `memory` holds the counts of its action."""

    memory: Memory
    lesson: Lesson
    feedback: str
    exact: bool
    own: Failure | None
    # It was a probe that got the answer "no".
    expected: bool
    # It says that a program of this call is not installed.
    absent: bool
    inputs: Inputs
    # It is how a command of this call failed in another, and that command has never worked.
    same_command: bool = False


def find_citations(evidence: Evidence, namespace: str) -> list[Citation]:
    found: dict[str, Citation] = {}
    for citation in (*_own(evidence, namespace), *_fleet(evidence)):
        first = found.setdefault(citation.lesson.id, citation)
        if first.own and not citation.own:
            _add_fleet_counts(first, citation)
    citations = list(found.values())
    worded = [_wording(one.feedback) for one in citations]
    for citation, (words, _, blanks, _) in zip(citations, worded, strict=True):
        # They share at least half of all the words that they have.
        agreeing = sum(
            [len(words & other.words) * 3 >= len(words) + len(other.words) for other in worded]
        )
        citation.inputs |= {
            "agreement": agreeing / (len(citations) + 1),
            "length": log1p(len(words)),
            "blanks": blanks / (blanks + len(words) + 1),
            "exact": citation.exact,
            "absent": citation.absent,
            "frequency": log(max(1, citation.lesson.frequency)),
            "share": citation.lesson.runs / max(1, citation.memory.failures),
            "runs code": evidence.action.runs_code,
        }
    return citations


def _add_fleet_counts(own: Citation, fleet: Citation) -> None:
    """The fleet's counts may or may not hold this run's steps yet, so the larger stands."""
    frequency = max(own.lesson.frequency, fleet.lesson.frequency)
    own.lesson = replace(fleet.lesson, frequency=frequency, last_seen=own.lesson.last_seen)
    own.memory = replace(
        own.memory,
        failures=max(own.memory.failures, fleet.memory.failures),
        successes=max(own.memory.successes, fleet.memory.successes),
    )


class _Wording(NamedTuple):
    words: frozenset[str]
    names: frozenset[str]
    blanks: int
    absent: frozenset[str]


@lru_cache(maxsize=256)
def _wording(error: str) -> _Wording:
    absent = _ABSENT.findall(error) if "not found" in error or "not recognized" in error else []
    return _Wording(
        frozenset(_LETTERS.findall(error.lower())),
        frozenset(words_in(error)),
        len(_PLACEHOLDER.findall(error)),
        frozenset(one or other for one, other in absent),
    )


def absent_programs(error: str) -> frozenset[str]:
    return _wording(error).absent


def is_expected(probe: Probe | None, error: str) -> bool:
    return probe == "question" or (probe == "check" and not _NEVER_RAN.search(error))


def _own(evidence: Evidence, namespace: str) -> Iterator[Citation]:
    action, history = evidence.action, evidence.history
    ranked: list[tuple[float, int, Failure]] = []
    for failure in history.failures:
        step, earlier = failure.step, failure.action
        literal = earlier.terms[4].feature if earlier.terms else earlier.signature
        if history.tally(literal).last_worked > step.number:
            continue
        likeness = evidence.likeness(step)
        about_tool = step.tool == action.tool and evidence.tool.own.failed >= _TOOL_FAILURES
        if about_tool or likeness >= _ALIKE or failure.blamed & action.names:
            ranked.append((likeness, step.number, failure))
    ranked.sort(key=lambda row: row[:2], reverse=True)
    for likeness, number, failure in ranked[:_OWN_FAILURES]:
        signature = failure.action.signature
        tally = history.tally(signature)
        repeats = sum(
            one.action.signature == signature and one.error_signature == failure.error_signature
            for one in history.failures
        )
        identity = lesson_id(namespace, signature, failure.error_signature)
        lesson = Lesson(identity, failure.error, "", repeats, 1, failure.at)
        served = evidence.memory if signature == action.signature else None
        failures = max(tally.failed, repeats, served.failures if served else 0)
        successes = max(tally.worked, served.successes if served else 0)
        yield Citation(
            Memory(signature, failure.call, failures, successes, 0),
            lesson,
            failure.error,
            exact=signature == action.signature,
            own=failure,
            expected=is_expected(failure.action.probe, failure.error),
            absent=bool(absent_programs(failure.error).intersection(action.programs)),
            inputs={
                "own": 1,
                "own likeness": likeness,
                "own age": log1p(history.steps - number),
                "own latest": failure is history.failures[-1],
                "own changed since": history.last_change > number,
                "own same head": failure.action.terms[1:2] == action.terms[1:2],
                "own blame kept": len(failure.blamed & action.names) / (len(failure.blamed) or 1),
                "own blame dropped": bool(failure.blamed - action.names),
            },
        )


def _probe_of(signature: int, counts: CountTable) -> Probe | None:
    for probe in _PROBES:
        if counts.get(probe_marker(signature, probe)).failed:
            return probe
    return None


def _fleet(evidence: Evidence) -> Iterator[Citation]:
    action, replica = evidence.action, evidence.replica
    known = evidence.memory
    # The call has outlived its own failures, and those of its look-alikes say even less.
    if known and known.mistakes and all(is_retired(known, one) for one in known.mistakes):
        return
    # Each term votes for the action in which it last failed; a rare, failing term counts most.
    votes: dict[int, float] = defaultdict(float)
    shared: dict[int, int] = defaultdict(int)
    for _, failed, worked, latest, _, _ in evidence.sightings:
        if failed and latest:
            votes[latest] += failed / (failed + worked + 1) / sqrt(failed)
            shared[latest] += 1
    about_tool = evidence.tool.failed >= _TOOL_FAILURES
    similar = [one for one in votes if one != action.signature]
    similar.sort(key=votes.__getitem__, reverse=True)
    total = sum(votes.values()) or 1
    doomed = {count.latest_failure: part for part, count in evidence.doomed}
    others = dict.fromkeys([*doomed, *similar[:_SIMILAR_ACTIONS]])
    for memory in (evidence.memory, *map(replica.memory, others)):
        if memory is None:
            continue
        signature, exact = memory.signature, memory is evidence.memory
        probe = action.probe if exact else _probe_of(signature, replica.counts)
        live = [lesson for lesson in memory.mistakes if not is_retired(memory, lesson)]
        part = doomed.get(signature)
        # Its other lessons may be about its other commands.
        newest = max(live, key=lambda lesson: lesson.last_seen, default=None) if part else None
        for lesson in live if exact or part else live[:_LESSONS_EACH]:
            same_command = part is not None and lesson is newest and not is_mended(lesson, part)
            feedback = readable_feedback(lesson, evidence.fill)
            blamed = action.names & _wording(feedback).names
            # While a tool has only ever failed, one program's absence is still no news of another.
            beside_the_point = not evidence.tool.proven and absent_programs(feedback)
            if not (exact or same_command or blamed or (about_tool and not beside_the_point)):
                continue
            yield Citation(
                memory,
                lesson,
                feedback,
                exact=exact,
                own=None,
                expected=is_expected(probe, feedback),
                absent=bool(absent_programs(feedback).intersection(action.programs)),
                inputs={
                    "fleet vote": votes[signature] / total,
                    "fleet likeness": shared[signature] / max(1, len(evidence.sightings)),
                    "fleet runs": log(max(1, lesson.runs)),
                    "fleet blames a name": bool(blamed),
                    "fleet blames an unused name": not all(map(evidence.history.used.get, blamed)),
                    "fleet same command": same_command,
                },
                same_command=same_command,
            )
