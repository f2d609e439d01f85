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
from forewarn_shared.actions.parts import Part, other_signatures
from forewarn_shared.calls import Command
from forewarn_shared.causes import TOLD
from forewarn_shared.fixes.hints import is_news
from forewarn_shared.lessons.memory import Lesson, Memory, is_retired, lesson_id
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.lessons.warning import Bearing, bearing_of, readable_feedback, record_feature
from forewarn_shared.loops.watch import OUTCOME as STUCK
from forewarn_shared.results.result import merely_answers
from forewarn_shared.review import is_severe
from forewarn_shared.risk.evidence import Evidence, Inputs
from forewarn_shared.risk.history import OwnFailure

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
    if _has_runner(command):
        return True
    manner = [*command.wrappers, *(name for name, _ in command.assignments), command.directory]
    advised = (lesson.fix or "").replace("=", " ").replace("`", " ").split()
    return lesson.fix_kind == "change" and any(word in advised for word in manner)


def _has_runner(command: Command) -> bool:
    return any(wrapper.startswith(_RUNNERS) for wrapper in command.wrappers)


_OWN_FAILURES = 4
_SIMILAR_ACTIONS = 4
_LESSONS_EACH = 2
# With fewer failures of a tool, another call's error must name a part of this one to be cited.
_TOOL_FAILURES = 3
_ALIKE = 0.3
_PLACEHOLDER = re.compile(r"<[a-z]+>")
_QUOTED = re.compile(r"""['"`‘]([\w./ -]{2,60})['"`’]""")
_LETTERS = re.compile(r"[^\W\d]+")
_ABSENT = re.compile(
    r"([\w.+-]+)'?(?:: (?:command )?not found| is not recognized)|not found: (\S+)"
)


@dataclass
class Citation:
    """A failure as it would be shown. `memory` holds the counts of its action."""

    memory: Memory
    lesson: Lesson
    feedback: str
    exact: bool
    own: OwnFailure | None
    bearing: Bearing
    # It says that a program of this call is not installed.
    absent: bool
    inputs: Inputs
    # It is how a command of this call failed in another, and that command has never worked.
    same_command: bool = False

    def lesson_id(self, namespace: str) -> str:
        """That of the run's own failure is dear to work out, and seldom needed."""
        if self.lesson.id or self.own is None:
            return self.lesson.id
        return lesson_id(namespace, self.memory.signature, self.own.error_signature)

    def is_also(self, other: "Citation", namespace: str) -> bool:
        """Whether the two are one failure of one call."""
        if self.memory.signature != other.memory.signature:
            return False
        if self.lesson.cause and other.lesson.cause:
            return self.lesson.cause == other.lesson.cause
        return self.lesson_id(namespace) == other.lesson_id(namespace)


def find_citations(evidence: Evidence, namespace: str) -> list[Citation]:
    citations: list[Citation] = []
    for citation in (*_own(evidence), *_fleet(evidence)):
        first = next((one for one in citations if one.is_also(citation, namespace)), None)
        if first is None:
            citations.append(citation)
        elif first.own and not citation.own and not first.lesson.id:
            _add_fleet_counts(first, citation)
    worded = [_wording(one.feedback) for one in citations]
    for citation, (words, _, _, blanks, _) in zip(citations, worded, strict=True):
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
    quoted: frozenset[str]
    blanks: int
    absent: frozenset[str]


@lru_cache(maxsize=256)
def _wording(error: str) -> _Wording:
    absent = _ABSENT.findall(error) if "not found" in error or "not recognized" in error else []
    return _Wording(
        frozenset(_LETTERS.findall(error.lower())),
        frozenset(words_in(error)),
        frozenset(words_in(" ".join(_QUOTED.findall(error)))),
        len(_PLACEHOLDER.findall(error)),
        frozenset(one or other for one, other in absent),
    )


def absent_programs(error: str) -> frozenset[str]:
    return _wording(error).absent


def quoted_words(error: str) -> frozenset[str]:
    return _wording(error).quoted


def _own(evidence: Evidence) -> Iterator[Citation]:
    action, history = evidence.action, evidence.history
    ranked: list[tuple[float, int, OwnFailure]] = []
    for failure in history.failures:
        step, earlier = failure.step, failure.action
        literal = earlier.terms[4].feature if earlier.terms else earlier.signature
        if history.tally(literal).last_worked > step.number:
            continue
        likeness = evidence.likeness(step)
        about_tool = step.tool == action.tool and evidence.tool.own.failed >= _TOOL_FAILURES
        if (about_tool or likeness >= _ALIKE or failure.blamed & action.names) and (
            earlier.signature == action.signature or _may_recur(failure, evidence)
        ):
            ranked.append((likeness, step.number, failure))
    ranked.sort(key=lambda row: row[:2], reverse=True)
    for likeness, number, failure in ranked[:_OWN_FAILURES]:
        signature = failure.action.signature
        tally = history.tally(signature)
        repeats = sum(
            one.action.signature == signature and one.key == failure.key for one in history.failures
        )
        bearing = _own_bearing(failure, evidence)
        lesson = Lesson("", failure.error, "", repeats, 1, failure.at, cause=failure.key)
        served = evidence.memory if signature == action.signature else None
        failures = max(tally.failed, repeats, served.failures if served else 0)
        successes = max(tally.worked, served.successes if served else 0)
        yield Citation(
            Memory(signature, failure.call, failures, successes, 0),
            _with_remedy(lesson, bearing, action),
            failure.error,
            exact=signature == action.signature,
            own=failure,
            bearing=bearing,
            absent=bool(_absent(failure.error, action)),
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


def _may_recur(failure: OwnFailure, evidence: Evidence) -> bool:
    """Whether what the run met in another call can strike this one."""
    met = failure.cause
    if met is None or met.kind == "finding" or not evidence.runs_any(met.strikes):
        return False
    return not _avoids(evidence.action, met.line, failure.call)


def _own_bearing(failure: OwnFailure, evidence: Evidence) -> Bearing:
    if (met := failure.cause) is None:
        return Bearing()
    cause = evidence.replica.causes.find(met.key, evidence.action.context)
    return Bearing(cause.kind if cause else met.kind, cause)


def _heard(memory: Memory, lesson: Lesson, evidence: Evidence) -> Bearing | None:
    """The lesson's cause, if another run's meeting with it says anything about this call."""
    kind, cause = bearing = bearing_of(lesson, evidence.replica, evidence.action.context)
    action, exact, retired = evidence.action, memory is evidence.memory, is_retired(memory, lesson)
    if lesson.outcome == STUCK:
        # It names no error, so its words say nothing of a cause.
        heard = False
    elif kind == "record":
        # Calls with other ids share its signature, so only its own success retires it.
        heard = exact and not (retired and evidence.literal.proven) and is_same(lesson, evidence)
    elif kind == "transient":
        # A call that has only ever timed out is no passing trouble, and is costly to try.
        heard = exact and bool(cause and cause.slow) and lesson.runs > 1 and not memory.successes
    elif kind not in TOLD:
        heard = False
    elif exact:
        heard = not retired and not (action.probe and merely_answers(action.call, lesson.feedback))
    elif cause is None:
        heard = not retired and bool(_absent(lesson.feedback, action))
    else:
        heard = (cause.local or not retired) and evidence.runs_any(cause.strikes)
    return bearing if heard else None


def is_same(lesson: Lesson, evidence: Evidence) -> bool:
    """Whether this very call, for this subject, has met the lesson's cause."""
    feature = record_feature(evidence.action.terms[4].feature, evidence.subject, lesson.cause)
    return bool(evidence.replica.counts.get(feature).failed)


def _absent(error: str, action: Action) -> frozenset[str]:
    return absent_programs(error).intersection(action.programs)


def _avoids(action: Action, line: str, other: str) -> bool:
    """Whether the call differs from the `other` call in what that one's error is about."""
    words = _wording(line)
    for command in action.call.commands:
        if command.program in words.absent:
            return _has_runner(command)
        if any(name.lower() in words.names for name, _ in command.assignments):
            return True
    if action.probe == "question":
        return True
    blamed = words.quoted and words.quoted & _wording(other).names
    return bool(blamed) and blamed.isdisjoint(action.names | action.words)


def _with_remedy(lesson: Lesson, bearing: Bearing, action: Action) -> Lesson:
    """A remedy that was seen in one repository is served only with its cause."""
    remedy = bearing.cause.remedy if bearing.cause and bearing.kind in TOLD else None
    if lesson.fix or remedy is None or not is_news(remedy.text, action, ""):
        return lesson
    return replace(lesson, fix=remedy.text, fix_kind=remedy.kind, fix_runs=remedy.runs)


def _fleet(evidence: Evidence) -> Iterator[Citation]:
    action, replica = evidence.action, evidence.replica
    known = evidence.memory
    # The call has outlived its own failures, and those of its look-alikes say even less.
    outlived = known and known.mistakes and all(is_retired(known, one) for one in known.mistakes)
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
    others = dict.fromkeys([] if outlived else [*doomed, *similar[:_SIMILAR_ACTIONS]])
    for memory in (evidence.memory, *map(replica.memory, others)):
        if memory is None:
            continue
        signature, exact = memory.signature, memory is evidence.memory
        part = doomed.get(signature)
        # Its other lessons may be about its other commands.
        newest = max(memory.mistakes, key=lambda one: one.last_seen, default=None) if part else None
        for lesson in memory.mistakes[: None if exact or part else _LESSONS_EACH]:
            if (bearing := _heard(memory, lesson, evidence)) is None:
                continue
            same_command = part is not None and lesson is newest and not is_mended(lesson, part)
            feedback = readable_feedback(lesson, evidence.fill)
            blamed = action.names & _wording(feedback).names
            if not (exact or same_command or blamed or about_tool):
                continue
            line = bearing.cause.line if bearing.cause else feedback
            follows_fix = not exact and lesson.fix and not is_news(lesson.fix, action, "")
            if follows_fix or (not exact and _avoids(action, line, memory.trigger)):
                continue
            yield Citation(
                memory,
                _with_remedy(lesson, bearing, action),
                feedback,
                exact=exact,
                own=None,
                bearing=bearing,
                absent=bool(_absent(feedback, action)),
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
