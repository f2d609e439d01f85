"""A first reading of an export, before any lock is taken: is it whole, and what does it name?"""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path

from forewarn_shared.errors import InvalidInput
from forewarn_shared.event_schema import load_event
from forewarn_workers.memory.upgrade import FIRST_FEATURES, Upgrade
from forewarn_workers.store.events import ERASED
from forewarn_workers.store.transfer import Row
from forewarn_workers.transfer.archive import Header, rows_of
from forewarn_workers.transfer.renaming import Renaming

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
