"""The export format: a header line, a line for each row, and a last line that proves it whole."""

import hashlib
import json
import time
from array import array
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO

from pydantic import BaseModel

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import from_hex
from forewarn_shared.lessons.memory import ANY_ERROR, lesson_id
from forewarn_shared.lessons.sighting import action_of, chain_of
from forewarn_shared.review import moment
from forewarn_shared.templates import error_signature
from forewarn_shared.wire.schema import Event, Recorded, Step, load_event
from forewarn_workers.fold.upgrade import FIRST_FEATURES, Upgrade, renamed_body
from forewarn_workers.store import transfer
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.events import ERASED
from forewarn_workers.store.namespaces import Namespace
from forewarn_workers.store.transfer import Row
from forewarn_workers.transfer.files import open_text, record

FORMAT, VERSION = "forewarn_export", 1
_LONGEST_HEADER = 10_000
_CUT_SHORT = "the export is cut short; copy or export it again"


class Header(BaseModel):
    namespace: str
    features_version: int
    evidence_from: int


def _line(value: Row) -> str:
    # ASCII, so that remembered text can neither steer a terminal nor break a line.
    return json.dumps(value, separators=(",", ":"), sort_keys=True) + "\n"


async def write(tx: Transaction, namespace: Namespace, out: TextIO) -> Counter[str]:
    """Needs a frozen view. Returns the number of rows of each table."""
    checksum, written = hashlib.sha256(), Counter[str]()

    def put(value: Row) -> None:
        line = _line(value)
        checksum.update(line.encode())
        out.write(line)

    put(
        {
            "format": FORMAT,
            "version": VERSION,
            "exported_at": moment(time.time()).isoformat(timespec="seconds"),
            "namespace": namespace.name,
            "features_version": namespace.features_version,
            "evidence_from": namespace.evidence_from,
        }
    )
    for table in transfer.exported_tables():
        async for row in transfer.stream(tx, namespace.name, table):
            put({table: row})
            written[table] += 1
    out.write(_line({"end": {"rows": written.total(), "sha256": checksum.hexdigest()}}))
    return written


def header_of(path: Path) -> Header | None:
    """`None` if the file is no export."""
    with open_text(path) as file:
        lines = iter(lambda: file.readline(_LONGEST_HEADER), "")
        first = next((line for line in lines if line.strip()), "")
    if f'"{FORMAT}"' not in first:
        return None
    fields = _parsed(first, 1)
    if fields.get("format") != FORMAT:
        return None
    if fields.get("version") != VERSION:
        raise InvalidInput(
            f"is an export of version {fields.get('version')!r:.20}, "
            f"and this release reads {VERSION}; upgrade forewarn"
        )
    header = record(Header, fields, "the header")
    if header.features_version > FEATURES_VERSION:
        raise InvalidInput("holds the counts of a newer release; upgrade forewarn")
    return header


def rows_of(path: Path) -> Iterator[tuple[str, Row]]:
    """Each row with its table. Whether they were all there is known only at the end."""
    # Over the values, so that a change of encoding or line ends does no harm.
    checksum, end = hashlib.sha256(), None
    known = {name: set(transfer.tables()[name]) for name in transfer.exported_tables()}
    with open_text(path) as file:
        lines = ((number, line) for number, line in enumerate(file, 1) if line.strip())
        for index, (number, line) in enumerate(lines):
            if end is not None:
                raise InvalidInput(f"line {number} follows the end; give each export its own file")
            fields = _parsed(line, number)
            if index > 0:
                table, row = next(iter(fields.items()), ("", None))
                if len(fields) != 1 or not isinstance(row, dict):
                    raise InvalidInput(f"line {number} is not a row of an export")
                if table == "end":
                    end = row
                    continue
                _check_shape(known, table, row, number)
                # 0.1.0 counted in one shard.
                yield table, ({"shard": 0} if table == "feature_counts" else {}) | row
            checksum.update(_line(fields).encode())
    if end is None:
        raise InvalidInput(_CUT_SHORT)
    if end.get("sha256") != checksum.hexdigest():
        raise InvalidInput("does not match its checksum: lines were changed, moved or lost")


def _check_shape(known: dict[str, set[str]], table: str, row: Row, number: int) -> None:
    if table not in known:
        raise InvalidInput(f"line {number}: this release has no {table[:40]}; upgrade forewarn")
    if odd := sorted(row.keys() - known[table]):
        raise InvalidInput(f"line {number}: {table} has no {odd[0][:40]} here; upgrade forewarn")


def _parsed(line: str, number: int) -> dict[str, Any]:
    try:
        fields = json.loads(line)
    except (ValueError, RecursionError):
        whole = line.endswith("\n")
        raise InvalidInput(f"line {number} is not JSON" if whole else _CUT_SHORT) from None
    if not isinstance(fields, dict):
        raise InvalidInput(f"line {number} is not a row of an export")
    return fields


# Lesson ids hash the namespace, so an export that changes namespace needs new ones throughout.


_ID_COLUMNS = ("lesson", "root")


class Renaming:
    """Is shown the whole file once, and can then rewrite its rows."""

    def __init__(self, old: str, new: str) -> None:
        self._old, self._new = old, new
        self._ids: dict[int, int] = {}
        self._counted: set[int] = set()

    @property
    def unknown(self) -> int:
        """Lessons whose id cannot be worked out again. They keep the one that they have."""
        return len(self._counted - self._ids.keys())

    def see_event(self, event: Event) -> None:
        if self._old == self._new or not isinstance(event, Step | Recorded):
            return
        # The counts lack what is revoked, and after an upgrade some of what is ruled on.
        if isinstance(event, Recorded) or not event.ok:
            self._learn_from(event, action_of(event).signature)

    def see_row(self, table: str, row: Row) -> None:
        if self._old == self._new or table != "lesson_counts" or row["lesson"] in self._ids:
            return
        self._counted.add(row["lesson"])
        if row["recorded"]:
            said = {name: row[name] for name in ("ok", "feedback", "outcome")}
            self._learn_from(
                Recorded.model_construct(action=row["trigger"], **said), row["signature"]
            )
        else:
            self._learn(row["signature"], error_signature(row["feedback"]))
            self._learn(row["signature"], ANY_ERROR)

    def _learn_from(self, event: Step | Recorded, signature: int) -> None:
        if chain := chain_of(self._old, event, signature):
            self._learn(signature, chain.error)

    def _learn(self, signature: int, error: int) -> None:
        old, new = (from_hex(lesson_id(name, signature, error)) for name in (self._old, self._new))
        self._ids[old] = new

    def rewrite(self, table: str, row: Row) -> Row:
        if not (ids := self._ids):
            return row
        changes: Row = {name: ids[row[name]] for name in _ID_COLUMNS if row.get(name) in ids}
        if table == "run_counts":
            hashes = array("q", bytes.fromhex(row["counted"][2:]))
            packed = array("q", (ids.get(one, one) for one in hashes))
            changes["counted"] = "\\x" + packed.tobytes().hex()
        elif table == "events":
            changes["body"] = renamed_body(row["kind"], row["body"], ids)
        return row | changes


# A first reading of an export, before any lock is taken: is it whole, and what does it name?


# What a namespace may have done since the export, and an import must not undo.
UNDOINGS = ("erased", "source_restored")


@dataclass
class Survey:
    path: Path
    header: Header
    renaming: Renaming
    upgrade: Upgrade | None
    # The ids of the file's audit rows for `UNDOINGS`.
    undoings: set[str] = field(default_factory=set)

    def rows(self) -> Iterator[tuple[str, Row]]:
        """As this release would have written them."""
        rows = rows_of(self.path)
        return rows if self.upgrade is None else self.upgrade.rows(rows)


def survey(path: Path, header: Header, namespace: str) -> Survey:
    # Damage is named as damage, before any value is relied on.
    for _ in rows_of(path):
        pass
    upgrade = None
    if header.features_version <= FIRST_FEATURES:
        upgrade = Upgrade(header.namespace, header.evidence_from)
        upgrade.see(rows_of(path))
    found = Survey(path, header, Renaming(header.namespace, namespace), upgrade)
    for table, row in found.rows():
        found.renaming.see_row(table, row)
        if table == "audit" and row["action"] in UNDOINGS:
            found.undoings.add(row["id"])
        elif table == "events" and row["kind"] != ERASED:
            try:
                # One that cannot be read would stop every later fold.
                found.renaming.see_event(load_event(json.loads(row["body"])))
            except InvalidInput as error:
                raise InvalidInput(f"event {row['id']}: {error}; upgrade forewarn") from None
    return found
