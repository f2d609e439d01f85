"""Carries what 0.1.0 counted and ruled over to today's signatures and lesson ids.

It is done once: to a stored namespace before it is first recounted, or to an export as it is read.
"""

import asyncio
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from functools import cached_property
from typing import Any

from forewarn_shared.hashing import digest, from_hex, to_hex
from forewarn_shared.memory import HARMFUL, OPERATOR, STREAK_LIMIT
from forewarn_workers.memory.evidence import is_operator, marked_hash
from forewarn_workers.memory.rereading import (
    ACTION_KINDS,
    Rereading,
    Row,
    changed_body,
    redacted_body,
)
from forewarn_workers.store import transfer
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Namespace

FIRST_FEATURES = 1

_ID_FIELDS = {"warned": ("lessons", "shown"), "step": ("lessons", "fixed")}

# These keep their keys. Rows of the others get new ones, which two of them may then share.
_IN_PLACE = ("events", "audit")
_REKEYED = (
    *("feature_counts", "action_counts", "lesson_counts", "warning_counts"),
    *("fixes", "outcomes", "lesson_rulings", "links"),
)
_SUMS = {
    *("failed", "worked", "failures", "successes", "frequency", "runs"),
    *("given", "blocked", "came_true", "proved_false", "fixed"),
}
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
        return [_combined(rows) for rows in by_key.values()]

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


def _combined(rows: list[Row]) -> Row:
    """Rows that 0.1.0 kept apart, and that are now about one call or lesson."""
    first, *others = sorted(rows, key=lambda row: (not row.get("pinned"), row.get("earliest", "")))
    whole = dict(first)
    for other in others:
        for name, value in other.items():
            if name in _SUMS:
                whole[name] += value
            elif name in _MAXIMA:
                whole[name] = max(whole[name], value)
            elif name == "worked_at":
                whole[name] = sorted(whole[name] + value, reverse=True)[:STREAK_LIMIT]
            elif name == "rejected_fixes" and value:
                whole[name] = sorted({*value, *(whole[name] or ())})
            elif whole.get(name) is None and not (whole.get("pinned") and "removed" in name):
                whole[name] = value
    return whole
