"""The fleet's figures over time."""

import math
import time
from dataclasses import replace

from forewarn_shared.activity.comparison import compare
from forewarn_shared.activity.shapes import Bucket, Counts, Impact, Overview
from forewarn_shared.activity.summary import MINUTE, minute_of, total
from forewarn_shared.errors import InvalidInput
from forewarn_shared.lessons.outages import LONGEST
from forewarn_workers.activity.adding_up import catch_up, waiting_events
from forewarn_workers.fold.incidents import closes_at
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import activity, namespaces
from forewarn_workers.store import incidents as incidents_store
from forewarn_workers.store.controls import list_experiments

# In minutes. Beyond these, whole days.
_WIDTHS = (1, 2, 5, 10, 15, 30, 60, 120, 180, 360, 720)
_A_DAY = 1440
_MOST_BUCKETS = 60
_FEWEST_BUCKETS = 15


def bucket_starts(first: int, last: int) -> range:
    """Round minutes, few enough to draw, whose buckets cover these two."""
    first = min(first, last - _FEWEST_BUCKETS + 1)
    least = (last - first) / _MOST_BUCKETS
    width = next((one for one in _WIDTHS if one >= least), math.ceil(least / _A_DAY) * _A_DAY)
    return range(first - first % width, last + 1, width)


async def overview(services: Services, name: str, *, seconds: float | None = None) -> Overview:
    """The last `seconds`, or else all from the first activity to the last."""
    now = time.time()
    if seconds is not None and not 0 < seconds < now:
        raise InvalidInput("the period must be a positive number of seconds")
    complete = await catch_up(services, name)
    async with services.database.frozen_view() as tx:
        span = await activity.span(tx, name)
        recent = minute_of(now - (seconds or 3600)), minute_of(now)
        starts = bucket_starts(*(span if span and seconds is None else recent))
        counts = await activity.counts(tx, name, starts)
        lag = await activity.lag(tx, name, starts)
        namespace, since = await namespaces.load(tx, name), starts[0] * MINUTE - 2 * LONGEST
        found = await incidents_store.incidents(tx, namespace, since=since) if namespace else []
    width, incidents = starts.step * MINUTE, [(one.began, closes_at(one)) for one in found]

    def bucket(minute: int) -> Bucket:
        start = minute * MINUTE
        open_then = sum(began < start + width and start < closed for began, closed in incidents)
        return Bucket(start, counts.get(minute, Counts()), open_then, lag.get(minute))

    return Overview(
        buckets=list(map(bucket, starts)),
        width=width,
        totals=total(list(counts.values())),
        open_incidents=sum(now < closed for _, closed in incidents),
        lag=(await waiting_events(services)).get(name, 0),
        last_active=span and span[1] * MINUTE,
        complete=complete,
    )


# What the guard changed, judged by the runs that were held out.


# A run that has been silent for this long is taken to be over.
_SILENCE = 600.0
# One run that never ends must not hold back the comparison for ever.
_LONGEST_WAIT = 3600.0


async def impact(
    services: Services, name: str, *, since: float = 0, patience: float = 2.0
) -> Impact:
    complete, now = await catch_up(services, name, patience), time.time()
    async with services.database.frozen_view() as tx:
        going = await activity.oldest_going(tx, name, now - _SILENCE)
        # By when they began: to leave out only the unfinished would favour the quicker arm.
        until = math.inf if going is None else max(going, now - _LONGEST_WAIT)
        experiments = await list_experiments(tx, name)
        groups = await activity.arms(tx, name, experiments, since, until) if experiments else []
    found = compare(groups)
    share = experiments[0].share if experiments and experiments[0].ended_at is None else 0.0
    notes = list(found.notes) if experiments else []
    if experiments and going is not None:
        notes.append("Some runs are still going; they and those begun after them are left out.")
        notes.append(f"A run ends with run.finish(), or after {_SILENCE / 60:g} silent minutes.")
    if not complete:
        notes.append("The latest events have yet to be added up.")
    if share:
        notes.append(f"{100 * share:g}% of runs are being held out.")
    else:
        notes.append("No runs are being held out. To start: forewarn impact --hold-out 0.1")
    return replace(found, notes=notes, share=share)
