"""The fleet's figures over time."""

import math
import time

from forewarn_shared.errors import InvalidInput
from forewarn_workers.activity.adding_up import catch_up
from forewarn_workers.activity.lag import waiting_events
from forewarn_workers.activity.rules import MINUTE, minute_of, total
from forewarn_workers.activity.shapes import Bucket, Counts, Overview
from forewarn_workers.memory.incidents import closes_at
from forewarn_workers.memory.outages import LONGEST
from forewarn_workers.services import Services
from forewarn_workers.store import activity, namespaces, outcomes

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
        found = await outcomes.incidents(tx, namespace, since=since) if namespace else []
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
