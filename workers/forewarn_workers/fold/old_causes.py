"""Finds the causes of what 0.1.0 counted from events that have since expired."""

from forewarn_shared.causes import read_failure
from forewarn_shared.lessons.causes import CauseCount
from forewarn_shared.lessons.tally import Tally
from forewarn_shared.templates import fill_template
from forewarn_workers.feed.lease import Lease
from forewarn_workers.store import causes
from forewarn_workers.store.counts import add_counts


async def count_old_causes(lease: Lease) -> None:
    """Only the template of each error is left, so nothing is known of its call or its place."""
    tally = Tally({}, {})
    counts = tally.causes
    named: dict[int, tuple[int, str]] = {}
    counted = set()
    for row in await causes.lessons_without_a_cause(lease.tx, lease.namespace):
        if (failure := read_failure(None, fill_template(row.feedback, {}))) is None:
            continue
        named[row.lesson] = failure.key, failure.kind
        new = CauseCount(
            kind=failure.kind,
            sure=failure.sure,
            family=failure.family,
            calls=row.frequency,
            runs=row.runs,
            seconds=0,
            slow=0,
            last_seen=row.last_seen,
            strikes=[],
            tools=[],
            probes=[],
            witnesses=[],
            of_subject=len(row.origins) > 1 if row.of_subject is None else row.of_subject,
            earliest=row.earliest,
            lesson=row.lesson,
            operation="",
            line=failure.line,
            name=failure.name,
            words="",
            tripwire=row.tripwire,
            origins=row.origins,
        )
        where = (failure.key, "", row.source, row.period)
        # A row names only its first run, which may have met the cause with another call too.
        new.runs -= (first := (where, *row.origins[:1])) in counted
        counted.add(first)
        counts[where] = counts[where].plus(new) if where in counts else new
    await add_counts(lease.tx, lease.name, tally)
    await causes.name_causes(lease.tx, lease.name, named)
