"""Carries what 0.1.0 counted and ruled over to today's signatures and lesson ids.

It is done once: to a stored namespace before it is first recounted, or to an export as it is read.
"""

import asyncio
import contextlib
import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any, NamedTuple

import structlog

from forewarn_shared.actions import Action, parse_call, parse_text
from forewarn_shared.hashing import digest, from_hex, to_hex
from forewarn_shared.lessons.evidence import is_operator, marked_hash
from forewarn_shared.lessons.memory import ANY_ERROR, HARMFUL, OPERATOR, STREAK_LIMIT, lesson_id
from forewarn_shared.lessons.sighting import chain_of, read
from forewarn_shared.privacy.redaction import redact_text, redact_value
from forewarn_shared.templates import error_signature
from forewarn_shared.templates.slots import SLOT
from forewarn_shared.text import is_cut
from forewarn_shared.wire.schema import Recorded
from forewarn_workers.store import transfer
from forewarn_workers.store.counts import COUNTS
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Namespace

# Finds what the calls and lessons that 0.1.0 stored are called today, without its parser.
#
# The tables tie each kept event to the signature and the lesson that it had, and reading the event
# again gives those that it has now. Once the events have expired, there is only the wording.


log = structlog.get_logger()

Row = dict[str, Any]
ACTION_KINDS = ("step", "recorded")

# 0.1.0 took the wrapping of a result for its error, and masked the error inside.
_WRAPPING = re.compile(
    r"""(?s)(?=[\[{]|content=).*?\b(?:text|std(?:out|err)|output|content)["']?(?:: ?|=)["']<value"""
    r"|\{<value>: ?\[\{"
)
_CALL_TEMPLATE = re.compile(r"(?s)[^(]+\(.*[)…]|.*…")
_WRITES = re.compile(r"\b(?:contents?|file_text|(?:old|new)_str(?:ing)?|patch|edits)=|<<")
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
            elif not taught and self._is_ruled(row) and _may_have_lost_its_call(row):
                about = {"namespace": self._namespace, "lesson": to_hex(old)}
                log.warning("ruling_needs_checking", **about, call=row["trigger"])
        return found

    def _is_ruled(self, row: Row) -> bool:
        return row["lesson"] in self.rulings or row["outcome"] == HARMFUL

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


def _may_have_lost_its_call(row: Row) -> bool:
    """Its signature may hash a secret or a file's contents, which no review holds now."""
    filled = SLOT.sub("s3cret-Word", row["trigger"])
    is_template = not row["recorded"] or row["outcome"] == HARMFUL
    return is_template and (redact_text(filled) != filled or bool(_WRITES.search(filled)))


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


FIRST_FEATURES = 1

_ID_FIELDS = {"warned": ("lessons", "shown"), "step": ("lessons", "fixed")}

# These keep their keys. Rows of the others get new ones, which two of them may then share.
_IN_PLACE = ("events", "audit")
_REKEYED = (
    *("feature_counts", "action_counts", "lesson_counts", "warning_counts"),
    *("fixes", "outcomes", "lesson_rulings", "links"),
)
_SUMS = {name for counts in COUNTS for name in counts.sums}
_MAXIMA = {"latest_failure", "severity", "last_seen", "last_given"}


async def upgrade_store(tx: Transaction, namespace: Namespace) -> None:
    name, upgrade = namespace.name, Upgrade(namespace.name, namespace.evidence_from)
    for table in ("events", "lesson_counts", "outcomes", "lesson_rulings"):
        async for page in transfer.pages(tx, name, table):
            # On a thread, so that heartbeats go out while calls are parsed.
            await asyncio.to_thread(upgrade.see, [(table, row) for row in page])
    for table in (*_IN_PLACE, *_REKEYED):
        old: list[Row] = []
        async for page in transfer.pages(tx, name, table):
            old += await asyncio.to_thread(upgrade.concerned, table, page)
        await transfer.replace(tx, name, table, old, upgrade.carried(table, old))


class Upgrade:
    """It is shown every row once, and can then rewrite them."""

    def __init__(self, namespace: str, evidence_from: int) -> None:
        self._read = Rereading(namespace)
        # A recount leaves the rows of this period alone.
        self._expired = evidence_from - 1

    def see(self, rows: Iterable[tuple[str, Row]]) -> None:
        for table, row in rows:
            self._read.see(table, row)

    def rows(self, rows: Iterable[tuple[str, Row]]) -> Iterator[tuple[str, Row]]:
        """An export's rows as they would be today. Those with new keys come last."""
        held: dict[str, list[Row]] = {table: [] for table in _REKEYED}
        for table, row in rows:
            if table in held and self.concerned(table, [row]):
                held[table].append(row)
            else:
                yield table, self._rewritten(table, row) if table in _IN_PLACE else row
        for table, old in held.items():
            yield from ((table, row) for row in self.carried(table, old))

    def concerned(self, table: str, rows: list[Row]) -> list[Row]:
        """Those that change, and those that a changed one may have to be added to."""
        subject = transfer.key_of(table)[0]
        subject = "lesson" if table == "fixes" else subject
        return [
            row
            for row in rows
            if row[subject] in self._involved or self._rewritten(table, row) != row
        ]

    def carried(self, table: str, old: list[Row]) -> list[Row]:
        new = [self._rewritten(table, row) for row in old]
        for lesson, heirs in self._read.heirs.items():
            first, *others = heirs
            if table == "lesson_rulings" and (ruling := self._read.rulings.get(lesson)):
                new += [self._rewritten(table, ruling) | {"lesson": one.lesson} for one in others]
            elif table == "links" and first.lesson != lesson:
                # It has no counts, and is there so that the old id still finds the lesson.
                link = {"signature": first.signature, "root": first.lesson, "compared": True}
                new.append({"lesson": lesson, **link})
        by_key: dict[tuple[Any, ...], list[Row]] = defaultdict(list)
        for row in new:
            by_key[tuple(row[name] for name in transfer.key_of(table))].append(row)
        return [combined(rows) for rows in by_key.values()]

    @cached_property
    def _involved(self) -> set[int | None]:
        lessons = (one.lesson for heirs in self._read.heirs.values() for one in heirs)
        return {*lessons, *self._read.signatures.values()}

    @cached_property
    def _ids(self) -> dict[int, int]:
        return {old: heirs[0].lesson or old for old, heirs in self._read.heirs.items()}

    def _rewritten(self, table: str, row: Row) -> Row:
        read, new = self._read, dict(row)
        if table == "events":
            body = redacted_body(row["body"]) if row["kind"] in ACTION_KINDS else row["body"]
            return row | {"body": renamed_body(row["kind"], body, self._ids)}
        for name in row.keys() & {"signature", "feature", "scope"}:
            new[name] = read.signatures.get(row[name], row[name])
        if heirs := read.heirs.get(row.get("lesson") or 0):
            known = {name: one for name, one in heirs[0]._asdict().items() if one is not None}
            new |= {name: known[name] for name in known.keys() & row.keys()}
        if table == "feature_counts":
            if call := read.signatures.get(marked_hash(row["latest_failure"])):
                new["latest_failure"] = row["latest_failure"][:-16] + to_hex(call)
        elif table == "links":
            new["root"] = self._ids.get(row["root"], row["root"])
        elif table == "lesson_rulings":
            new |= self._ruling(row)
        elif table in ("lesson_counts", "fixes"):
            new |= self._kept(table, row)
        if table == "lesson_counts" and (row["source"], row["outcome"]) == (OPERATOR, HARMFUL):
            new["harmful"] = row["recorded"]
        return new

    def _ruling(self, row: Row) -> Row:
        changes: Row = {}
        if (first := self._read.earliest.get(row["lesson"])) is None:
            return changes
        was_accepted = digest(first["trigger"], first["feedback"], first["outcome"])
        now = self._read.events.get(marked_hash(first["earliest"]))
        if row["accepted"] == was_accepted and now and now.wording:
            changes["accepted"] = now.wording
        # An agent's false alarm now yields to failures, but only to those that are yet to come.
        if row["removed_as"] == "false_alarm" and not is_operator(row["removed_by"]):
            changes["removed_at"] = max(row["removed_at"] or 0, self._read.last_seen[row["lesson"]])
        return changes

    def _kept(self, table: str, row: Row) -> Row:
        """What an operator vouched for must outlast the recount, which might not find it again."""
        ruling = self._read.rulings.get(row["lesson"])
        if ruling is None or row["period"] <= self._expired:
            return {}
        if table == "fixes":
            if digest(row["text"]) != ruling["approved_fix"]:
                return {}
            # Apart from the row that the event gives when it is mined again, and before it.
            return {"period": self._expired, "event": f"{row['event']}+", "at": row["at"] - 0.001}
        vouched = ruling["pinned"] or ruling["fix"] or ruling["approved_fix"]
        return (
            {"period": self._expired} if vouched and self._read.is_untaught(row["lesson"]) else {}
        )


def renamed_body(kind: str, body: str, ids: Mapping[int, int]) -> str:
    """An event's body, with new ids for the lessons that it names."""
    if not ids or kind not in _ID_FIELDS:
        return body
    event = json.loads(body)
    renamed = {
        name: [to_hex(ids.get(one, one)) for one in map(from_hex, event[name])]
        for name in event.keys() & _ID_FIELDS[kind]
    }
    return changed_body(body, event, renamed)


def combined(rows: list[Row]) -> Row:
    """Rows that were kept apart, and that now have one key."""
    first, *others = sorted(rows, key=lambda row: (not row.get("pinned"), row.get("earliest", "")))
    whole = dict(first)
    for other in others:
        for name, value in other.items():
            if value is None:
                continue
            if whole.get(name) is not None and name in _SUMS:
                whole[name] += value
            elif whole.get(name) is not None and name in _MAXIMA:
                whole[name] = max(whole[name], value)
            elif name == "worked_at":
                whole[name] = sorted(whole[name] + value, reverse=True)[:STREAK_LIMIT]
            elif name == "rejected_fixes" and value:
                whole[name] = sorted({*value, *(whole[name] or ())})
            elif whole.get(name) is None and not (whole.get("pinned") and "removed" in name):
                whole[name] = value
    return whole
