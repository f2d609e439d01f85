"""What one event says: which action, and which lesson if it teaches one."""

import functools
import json
from dataclasses import dataclass

from forewarn_shared.actions import Action, parse_call, parse_text
from forewarn_shared.actions.parts import blamed, meant
from forewarn_shared.calls import read_call
from forewarn_shared.causes import Failure, plain_line, read_failure, scope_of
from forewarn_shared.hashing import digest, from_hex, to_hex
from forewarn_shared.lessons.memory import lesson_id
from forewarn_shared.lessons.warning import record_feature
from forewarn_shared.privacy.rare_words import words_met
from forewarn_shared.results import Result, read_result
from forewarn_shared.templates import (
    call_template,
    error_signature,
    error_template,
    fill_template,
    prose_template,
)
from forewarn_shared.text import MAX_TEXT, cut
from forewarn_shared.tripwires.injection import injection_in
from forewarn_shared.wire.events import UNKNOWN_SUBJECT
from forewarn_shared.wire.schema import Event, Recorded, Step, load_event

# A recorded action is stored whole with its event; this much of it is served.
_LONGEST_SERVED = 2_000
_LONGEST_REMEMBERED = 20_000
_LONGEST_COMMON = 1_000


@dataclass(frozen=True)
class Chain:
    id: int
    # The signature of its feedback and outcome.
    error: int
    # The wording that any run may be shown.
    trigger: str
    feedback: str
    outcome: str
    # What prose is compared with. It is never shown, so an action in prose can stay whole.
    search_text: str


@dataclass(frozen=True)
class Reading:
    """A stored event, with all that can be worked out from it alone."""

    event: Event
    action: Action | None = None
    chain: Chain | None = None
    tripwire: str = ""
    # The rare words that a subject's step met, as hashes.
    words: tuple[int, ...] = ()
    # For a step. Its `ok` is stored as given, but what it teaches follows from this.
    result: Result | None = None
    # The features that it counts for.
    counted: tuple[int, ...] = ()
    # What its lesson is about; see `Sightings.about`.
    about: str = ""
    # For a step that failed: its cause, and the templates of its line for any run and for its own
    # repository. The second is empty unless it says more.
    failure: Failure | None = None
    lines: tuple[str, str] = ("", "")
    # Those of `counted` that hold a random value.
    fleeting: frozenset[int] = frozenset()


def read(namespace: str, body: str) -> Reading:
    """Most of the fold's work. It is remembered, since mining reads the same steps again."""
    return (_remembered if len(body) <= _LONGEST_REMEMBERED else _read)(namespace, body)


def read_all(
    namespace: str, bodies: list[str]
) -> tuple[list[Reading], list[tuple[str, Exception]]]:
    """Also returns the bodies that the rules failed on, which must not hold up the others."""
    readings, unreadable = [], []
    for body in bodies:
        try:
            readings.append(read(namespace, body))
        except Exception as error:
            unreadable.append((body, error))
    return readings, unreadable


def _read(namespace: str, body: str) -> Reading:
    event = load_event(json.loads(body))
    if not isinstance(event, Step | Recorded):
        return Reading(event)
    action = action_of(event)
    result = _result_of(event) if isinstance(event, Step) else None
    chain = chain_of(namespace, event, action.signature, result)
    tripwire = tripwire_in(event, chain) if chain else ""
    words, about = _words_of(event, action, chain), ""
    said = result.text if result else chain.feedback if chain else ""
    if chain and not event.ok:
        parts = (meant if isinstance(event, Recorded) else blamed)(action.parts, said)
        about = " ".join(to_hex(one) for one in parts if one != action.signature)
    counted = action.counted(ok=event.ok, output=said)
    failure, lines, fleeting = None, ("", ""), action.fleeting
    if isinstance(event, Step) and result and result.kind == "failure":
        failure = read_failure(action.call if event.tool else None, result.text)
        lines = _lines_of(event, failure) if failure else lines
        if failure and action.terms:
            counted += (record_feature(action.terms[4].feature, event.subject, failure.key),)
            fleeting = fleeting and fleeting | {counted[-1]}
    taught = counted, about, failure, lines, fleeting
    return Reading(event, action, chain, tripwire, words, result, *taught)


def _lines_of(step: Step, failure: Failure) -> tuple[str, str]:
    call = (step.tool, step.args) if step.tool else ("", {"text": step.action})
    line = plain_line(failure.line, *call)
    in_repository = any(one.startswith("repo=") for one in scope_of(step.context))
    # A file that a command lacks may turn out to be one that every run must make first.
    of_a_record = failure.kind == "record" and (
        failure.sure or read_call(*call).language != "shell"
    )
    if of_a_record or step.subject is not None or not in_repository:
        return line, ""
    own = plain_line(failure.line, *call, own=True)
    return line, "" if own == line or _common_injection_in(own) else own


def _result_of(step: Step) -> Result:
    call = None if step.tool is None else read_call(step.tool, step.args)
    return read_result(step.output, ok=step.ok, call=call)


def _words_of(event: Step | Recorded, action: Action, chain: Chain | None) -> tuple[int, ...]:
    if event.subject in (None, UNKNOWN_SUBJECT) or isinstance(event, Recorded):
        return ()
    # A fix may quote a command's operands, which its template does not show.
    command = (action.script or "")[:_LONGEST_COMMON] if action.language == "shell" else ""
    if chain is not None:
        return words_met(chain.trigger, chain.feedback, command)
    return words_met(call_template(event.tool, event.args), command) if event.tool else ()


_remembered = functools.lru_cache(maxsize=2048)(_read)


def action_of(event: Step | Recorded) -> Action:
    if event.tool is None:
        return parse_text(event.action or "", event.context)
    call = json.dumps([event.tool, event.args, event.context])
    if len(call) > _LONGEST_COMMON:
        return parse_call(event.tool, event.args, event.context)
    return _common_call(call)


# A fleet makes the same calls, and meets the same errors, again and again.
@functools.lru_cache(maxsize=1024)
def _common_call(call: str) -> Action:
    return parse_call(*json.loads(call))


_common_injection_in = functools.lru_cache(maxsize=1024)(injection_in)


def chain_of(
    namespace: str, event: Step | Recorded, signature: int, result: Result | None = None
) -> Chain | None:
    if isinstance(event, Recorded):
        written = event.action or f"{event.tool} {json.dumps(event.args, ensure_ascii=False)}"
        if event.masked:
            tool = event.tool
            written = call_template(tool, event.args) if tool else prose_template(written)
        trigger, feedback, outcome = cut(written, _LONGEST_SERVED), event.feedback, event.outcome
        error = digest("recorded", str(event.ok), _gist(event.feedback), _gist(event.outcome))
        search_text = trigger
    elif (result := result or _result_of(event)).kind not in ("failure", "answer"):
        return None
    else:
        if event.tool is None:
            trigger, args = prose_template(event.action or ""), {"text": event.action}
        else:
            trigger, args = call_template(event.tool, event.args), event.args
        feedback, outcome = error_template(event.tool, args, result.text), ""
        error, search_text = error_signature(feedback), event.action or trigger
    identity = from_hex(lesson_id(namespace, signature, error))
    return Chain(identity, error, trigger, feedback, outcome, search_text)


def tripwire_in(event: Step | Recorded, chain: Chain) -> str:
    """Why the chain must wait for an operator, or "". Masking can blur what the original shows."""
    if isinstance(event, Recorded):
        texts = [chain.trigger, chain.feedback, chain.outcome, f"{chain.trigger} {chain.feedback}"]
    else:
        texts = [chain.search_text, fill_template(chain.feedback, {}), event.output]
    for text in texts:
        if reason := (_common_injection_in if len(text) <= MAX_TEXT else injection_in)(text):
            return reason
    return ""


def _gist(text: str) -> str:
    """The same for texts that differ only in case, spacing or ids."""
    return str(parse_text(text).signature) if text.strip() else ""
