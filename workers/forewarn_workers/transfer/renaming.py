"""Lesson ids hash the namespace, so an export that changes namespace needs new ones throughout."""

from array import array

from forewarn_shared.event_schema import Event, Recorded, Step
from forewarn_shared.hashing import from_hex
from forewarn_shared.memory import ANY_ERROR, lesson_id
from forewarn_shared.templates import error_signature
from forewarn_workers.memory.sighting import action_of, chain_of
from forewarn_workers.memory.upgrade import renamed_body
from forewarn_workers.store.transfer import Row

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
