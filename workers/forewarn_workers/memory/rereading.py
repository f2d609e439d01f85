"""Finds what the calls and lessons that 0.1.0 stored are called today, without its parser.

The tables tie each kept event to the signature and the lesson that it had, and reading the event
again gives those that it has now. Once the events have expired, there is only the wording.
"""

import contextlib
import json
import re
from collections import Counter, defaultdict
from functools import cached_property
from typing import Any, NamedTuple

from forewarn_shared.actions import Action, parse_call, parse_text
from forewarn_shared.cleaning import is_cut
from forewarn_shared.event_schema import Recorded
from forewarn_shared.hashing import digest, from_hex
from forewarn_shared.memory import ANY_ERROR, HARMFUL, lesson_id
from forewarn_shared.privacy.redaction import redact_text, redact_value
from forewarn_shared.templates import error_signature
from forewarn_shared.templates.slots import SLOT
from forewarn_workers.memory.evidence import is_operator, marked_hash
from forewarn_workers.memory.sighting import chain_of, read

Row = dict[str, Any]
ACTION_KINDS = ("step", "recorded")

# 0.1.0 took the wrapping of a result for its error, and masked the error inside.
_WRAPPING = re.compile(
    r"""(?s)(?=[\[{]|content=).*?\b(?:text|std(?:out|err)|output|content)["']?(?:: ?|=)["']<value"""
    r"|\{<value>: ?\[\{"
)
_CALL_TEMPLATE = re.compile(r"(?s)[^(]+\(.*[)…]|.*…")
_WRITTEN_CALL = re.compile(r"(?s)(\S+) (\{.*\})")


class Identity(NamedTuple):
    signature: int
    lesson: int | None = None
    error: int | None = None
    # The hash by which an operator accepts a quarantined wording.
    wording: int | None = None


class Rereading:
    """It is shown every row of a namespace, events first, before it is asked anything."""

    def __init__(self, namespace: str) -> None:
        self._namespace = namespace
        # By the hash of the event's id, which is how a lesson names its earliest sighting.
        self.events: dict[int, Identity] = {}
        self.rulings: dict[int, Row] = {}
        # For each old lesson: the row of its earliest sighting, and when it was last seen.
        self.earliest: dict[int, Row] = {}
        self.last_seen: dict[int, float] = defaultdict(float)
        self._calls: dict[int, Counter[int]] = defaultdict(Counter)
        self._taught: dict[int, Counter[Identity]] = defaultdict(Counter)

    def see(self, table: str, row: Row) -> None:
        if table == "events" and row["kind"] in ACTION_KINDS:
            # The fold reports an event that cannot be read.
            with contextlib.suppress(Exception):
                self.events[digest(row["id"])] = self._identity(redacted_body(row["body"]))
        elif table == "outcomes":
            self._tie(row, digest(row["event"]))
        elif table == "lesson_rulings":
            self.rulings[row["lesson"]] = row
        elif table == "lesson_counts":
            lesson = row["lesson"]
            self._tie(row, marked_hash(row["earliest"]))
            self.last_seen[lesson] = max(self.last_seen[lesson], row["last_seen"])
            if row["earliest"] <= self.earliest.get(lesson, row)["earliest"]:
                self.earliest[lesson] = row

    def _identity(self, body: str) -> Identity:
        reading = read(self._namespace, body)
        assert reading.action is not None
        if (chain := reading.chain) is None:
            return Identity(reading.action.signature)
        wording = digest(chain.trigger, chain.feedback, chain.outcome)
        return Identity(reading.action.signature, chain.id, chain.error, wording)

    def _tie(self, row: Row, event: int) -> None:
        if (now := self.events.get(event)) is not None:
            self._calls[row["signature"]][now.signature] += 1
            if row["lesson"] is not None:
                self._taught[row["lesson"]][now._replace(wording=None)] += 1

    @cached_property
    def signatures(self) -> dict[int, int]:
        """Those that have changed."""
        found = {
            old: new.most_common(1)[0][0] for old, new in self._calls.items() if old not in new
        }
        for row in self.earliest.values():
            if row["recorded"] and (old := row["signature"]) not in self._calls:
                action = written_action(row)
                found[old] = action.signature if action else old
        return {old: new for old, new in found.items() if old != new}

    @cached_property
    def heirs(self) -> dict[int, list[Identity]]:
        """What each lesson has become, if it has changed. The first takes its counts."""
        found = {}
        for old, row in self.earliest.items():
            taught = [one for one, _ in self._taught[old].most_common() if one.lesson is not None]
            heirs = sorted(taught, key=lambda one: one.lesson != old) or [self._by_wording(row)]
            if [(one.lesson, one.signature) for one in heirs] != [(old, row["signature"])]:
                found[old] = heirs
        return found

    def is_untaught(self, lesson: int) -> bool:
        """Its events are kept, but no longer read as failures."""
        taught = self._taught.get(lesson)
        return bool(taught) and all(one.lesson is None for one in taught or ())

    def _by_wording(self, row: Row) -> Identity:
        signature: int = self.signatures.get(row["signature"]) or row["signature"]
        ruling, error = self.rulings.get(row["lesson"], {}), None
        if row["recorded"]:
            said = {name: row[name] for name in ("ok", "feedback", "outcome")}
            if not is_cut(row["feedback"] + row["outcome"]):
                event = Recorded.model_construct(action=row["trigger"], **said)
                chain = chain_of(self._namespace, event, signature)
                error = None if chain is None else chain.error
        elif (
            ruling.get("removed_as") == "false_alarm"
            and is_operator(ruling["removed_by"])
            and _WRAPPING.match(row["feedback"])
        ):
            error = ANY_ERROR
        elif signature != row["signature"]:
            error = error_signature(row["feedback"])
        if error is None:
            return Identity(signature, row["lesson"])
        return Identity(signature, from_hex(lesson_id(self._namespace, signature, error)), error)


def redacted_body(body: str) -> str:
    """A client now finds more secrets, and the call that it reviews has none of them."""
    event = json.loads(body)
    redacted = {name: redact_value(event[name]) for name in event.keys() & {"args"}}
    for name in ("action", "output"):
        if isinstance(event.get(name), str):
            redacted[name] = redact_text(event[name])
    return changed_body(body, event, redacted)


def changed_body(body: str, event: Row, changes: Row) -> str:
    if event | changes == event:
        return body
    return json.dumps(event | changes, ensure_ascii=False, separators=(",", ":"))


def written_action(row: Row) -> Action | None:
    """A recorded lesson's wording holds its whole action, unless it is a template or was cut."""
    trigger: str = row["trigger"]
    if row["outcome"] == HARMFUL or is_cut(trigger):
        return None
    if parse_text(trigger).signature != row["signature"]:
        if call := _WRITTEN_CALL.fullmatch(trigger):
            with contextlib.suppress(ValueError):
                return parse_call(call[1], redact_value(json.loads(call[2])))
        if SLOT.search(trigger) or _CALL_TEMPLATE.fullmatch(trigger):
            return None
    return parse_text(redact_text(trigger))
