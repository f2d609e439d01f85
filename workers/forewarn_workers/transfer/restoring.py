"""Adds an export to a namespace.

An empty namespace gets a copy. One with evidence of its own counts the events that are new to it,
and takes counts only for the days whose events one side or the other no longer has.
"""

import itertools
import json
import math
from collections import defaultdict
from collections.abc import Iterable, Iterator

from pydantic import TypeAdapter

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.facts.fact import StoredFact
from forewarn_shared.lessons.tally import period_of
from forewarn_workers.facts.slot import serve_facts
from forewarn_workers.feed.lease import Lease
from forewarn_workers.fold.rebuilding import fold_queued, recount_old
from forewarn_workers.fold.recounting import recount
from forewarn_workers.fold.upgrade import combined
from forewarn_workers.store import erasing, events, rolling_up, sources, transfer
from forewarn_workers.store.counts import COUNTS
from forewarn_workers.store.events import ERASED
from forewarn_workers.store.namespaces import Revocation
from forewarn_workers.store.sources import Record
from forewarn_workers.store.transfer import EXPORTED, Row
from forewarn_workers.transfer.archive import UNDOINGS, Survey
from forewarn_workers.transfer.facts import add_facts
from forewarn_workers.transfer.files import Report

IMPORTED = "imported"
_ROWS_AT_ONCE = 1_000
_COUNTS = {one.table for one in COUNTS}
_WITH_TEXT = ("lesson_counts", "cause_counts", "fixes", "sequels")
_DECISIONS = {"lesson_rulings": "rulings", "links": "merges"}
_FACT = TypeAdapter(StoredFact)


async def restore(lease: Lease, survey: Survey, report: Report) -> None:
    await fold_queued(lease)
    logged = await transfer.audited(lease.tx, lease.name, (*UNDOINGS, IMPORTED))
    origins = {json.loads(row.details).get("namespace") for row in logged if row.action == IMPORTED}
    related = survey.header.namespace in {lease.name, *origins}
    since = [row for row in logged if related and row.id not in survey.undoings]
    await _Restoring(
        lease,
        survey,
        report,
        merging=await transfer.has_evidence(lease.tx, lease.name),
        related=related,
        erased_since=any(row.action == "erased" for row in since),
        restored_since={row.source for row in since if row.action == "source_restored"},
    ).run()


class _Restoring:
    def __init__(
        self,
        lease: Lease,
        survey: Survey,
        report: Report,
        *,
        merging: bool,
        related: bool,
        erased_since: bool,
        restored_since: set[str],
    ) -> None:
        """`related` says that the namespace has held this file's evidence, or part of it."""
        self._lease, self._survey, self._report = lease, survey, report
        self._merging, self._related = merging, related
        self._erased_since, self._restored_since = erased_since, restored_since
        self._kept_from = max(lease.namespace.evidence_from, survey.header.evidence_from)
        # Earlier days come as counts, and the rest as events to be counted here.
        self._counted_from = self._kept_from if merging or erased_since else math.inf
        self._unfolded: set[str] = set()
        self._to_recount: set[str] = set()
        self._facts: list[StoredFact] = []
        self._ledger: list[Record] = []

    async def run(self) -> None:
        lease, report = self._lease, self._report
        if self._merging:
            # Both sides' expired days are then in the same rows, of which the greater is kept.
            await rolling_up.join_shards(lease.tx, lease.name, before=self._kept_from)
            for counts, day in await rolling_up.days_to_roll_up(
                lease.tx, lease.name, self._kept_from
            ):
                await rolling_up.roll_up(lease.tx, lease.name, counts, day)
        for table, rows in self._batches():
            if table == "events":
                await self._add_events(rows)
            elif table == "revocations":
                await self._add_revocations(rows)
            elif table == "unfolded":
                self._unfolded.update(row["event"] for row in rows)
            elif table == "facts":
                self._facts += (
                    _FACT.validate_python(row | {"subject": row["subject"] or None}) for row in rows
                )
            elif table == "ledger":
                self._ledger += (Record(**row) for row in rows)
            else:
                await self._add_rows(table, rows)
        # Or a rebuild would clear the counts of days for which the file had no events.
        lease.namespace.evidence_from = self._kept_from
        if report.added.total():
            label = "lessons that keep their old id, so that new sightings are counted apart"
            report.notes[label] += self._survey.renaming.unknown
            lease.stale.everything = True
            if self._survey.header.features_version < FEATURES_VERSION:
                await recount_old(lease)
            elif self._to_recount:
                await recount(lease, self._to_recount)
            await fold_queued(lease)
        await add_facts(lease, self._facts, self._ledger, report)
        if report.added.total():
            lease.controls_changed = True
            await serve_facts(lease)

    def _batches(self) -> Iterator[tuple[str, list[Row]]]:
        rewrite = self._survey.renaming.rewrite
        for table, group in itertools.groupby(self._survey.rows(), lambda pair: pair[0]):
            rows: Iterator[Row] = (rewrite(*pair) for pair in group)
            if self._merging and table in _COUNTS:
                rows = _rolled_up(table, rows, self._kept_from)
            while page := list(itertools.islice(rows, _ROWS_AT_ONCE)):
                yield table, page

    async def _add_revocations(self, rows: list[Row]) -> None:
        lease, here = self._lease, self._lease.namespace.revocations
        offered = [Revocation(*(row[name] for name in Revocation._fields)) for row in rows]
        standing = [one for one in offered if one in here or one.source not in self._restored_since]
        self._report.not_carried["revocations that were undone here"] += len(rows) - len(standing)
        if new := [one for one in standing if one not in here]:
            here += new
            await sources.set_revocations(lease.tx, lease.name, here)
        if self._merging:
            self._to_recount |= {one.source for one in new if not one.is_whole}
        self._report.count("revocations", offered=len(standing), added=len(new))

    async def _add_events(self, rows: list[Row]) -> None:
        tx, name, report = self._lease.tx, self._lease.name, self._report
        stored = await transfer.stored_events(tx, name, [row["id"] for row in rows])
        new, to_blank, refused = [], {}, 0
        for row in rows:
            day, twin = period_of(row["at"]), stored.get(row["id"])
            if twin is None:
                # On a day that has expired here, nothing is left to show that it was erased.
                if day >= self._lease.namespace.evidence_from:
                    new.append(row)
            elif row["kind"] == ERASED and twin.kind != ERASED:
                to_blank[row["id"]] = row["at"]
                self._to_recount.add(twin.source)
            else:
                refused += twin.kind == ERASED and row["kind"] != ERASED
        await erasing.blank_events(tx, name, to_blank)
        await transfer.add(tx, name, "events", new)
        uncounted = [
            row["id"]
            for row in new
            if row["id"] in self._unfolded or period_of(row["at"]) >= self._counted_from
        ]
        await events.queue(tx, name, uncounted)
        report.count("events", offered=len(rows) - refused - len(to_blank), added=len(new))
        report.added["erasures of events"] += len(to_blank)
        report.not_carried["events that were erased here"] += refused

    async def _add_rows(self, table: str, rows: list[Row]) -> None:
        tx, name, report = self._lease.tx, self._lease.name, self._report
        rows = [row for row in rows if row.get("period", -1) < self._counted_from]
        if not rows:
            return
        if table == "fixes":
            # An export of 0.1.0 has a fix's kind only in its wording.
            for row in rows:
                row.setdefault("kind", "prepare" if row["text"][:6] == "first " else "change")
        taken, different = await transfer.overlap(tx, name, table, rows)
        if self._erased_since and table in _WITH_TEXT:
            # An erasure keeps no trace of its text, so any of these may be what it removed.
            label = "lessons and fixes of expired days, as the file predates an erasure here"
            report.not_carried[label] += len(rows) - taken
            return
        if table in _DECISIONS:
            report.not_carried[f"{_DECISIONS[table]} that differ from those here"] += different
        elif EXPORTED[table].weight and not self._related:
            label = "counts of expired days that both sides have; the greater was kept"
            report.notes[label] += taken
        added = await transfer.add(tx, name, table, rows)
        report.count(EXPORTED[table].noun, offered=len(rows), added=added)


def _rolled_up(table: str, rows: Iterable[Row], before: int) -> Iterator[Row]:
    """Those of expired days, joined as the nightly job would join them."""
    blocks = defaultdict(list)
    for row in rows:
        if row["period"] < before:
            moved = row | {"period": rolling_up.block_of(row["period"])}
            moved |= {"shard": 0} if "shard" in row else {}
            blocks[tuple(moved[name] for name in transfer.key_of(table))].append(moved)
    return map(combined, blocks.values())
