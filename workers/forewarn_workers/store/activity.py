"""The fleet's counts by the minute, and samples of how far the workers were behind."""

from collections.abc import Mapping

from sqlalchemy import BigInteger, Integer

from forewarn_workers.activity.shapes import Counts
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.schema import table

table("activity", {"minute": Integer}, dict.fromkeys(Counts._fields, BigInteger))
# A namespace has a row only for a minute in which something waited.
table("lag_samples", {"minute": Integer}, {"waiting": BigInteger})

# No namespace has this name. Its samples say that a worker was there to look.
_LOOKED = "@"
_WITHIN = "minute >= :first AND minute <= :last"


async def add(tx: Transaction, namespace: str, changes: Mapping[int, Counts]) -> None:
    """A change may be negative."""
    sums = ", ".join(f"{name} = old.{name} + excluded.{name}" for name in Counts._fields)
    rows = ({"minute": minute, **change._asdict()} for minute, change in changes.items())
    await tx.insert("activity", namespace, rows, f"(namespace, minute) DO UPDATE SET {sums}")
    if lowered := [minute for minute, change in changes.items() if min(change) < 0]:
        await tx.run(
            f"""DELETE FROM activity WHERE namespace = :namespace AND minute = ANY(:minutes)
                AND {" + ".join(Counts._fields)} = 0""",
            namespace=namespace,
            minutes=lowered,
        )


async def span(tx: Transaction, namespace: str) -> tuple[int, int] | None:
    [(first, last)] = await tx.rows(
        "SELECT min(minute), max(minute) FROM activity WHERE namespace = :namespace",
        namespace=namespace,
    )
    return None if first is None else (first, last)


async def counts(tx: Transaction, namespace: str, starts: range) -> dict[int, Counts]:
    """By the first minute of each bucket."""
    rows = await tx.rows(
        f"""SELECT minute - minute % :width,
                   {", ".join(f"sum({name})::bigint" for name in Counts._fields)}
            FROM activity WHERE namespace = :namespace AND {_WITHIN} GROUP BY 1""",
        namespace=namespace,
        **_bounds(starts),
    )
    return {start: Counts(*sums) for start, *sums in rows}


async def lag(tx: Transaction, namespace: str, starts: range) -> dict[int, int]:
    rows = await tx.rows(
        f"""SELECT minute - minute % :width, max(waiting) FROM lag_samples
            WHERE namespace IN (:namespace, '{_LOOKED}') AND {_WITHIN} GROUP BY 1""",
        namespace=namespace,
        **_bounds(starts),
    )
    return dict(map(tuple, rows))


def _bounds(starts: range) -> dict[str, int]:
    return {"first": starts[0], "last": starts[-1] + starts.step - 1, "width": starts.step}


async def add_lag(tx: Transaction, minute: int, waiting: Mapping[str, int]) -> None:
    samples = {_LOOKED: 0} | {name: waiting[name] for name in sorted(waiting) if waiting[name]}
    await tx.run(
        """INSERT INTO lag_samples AS old
           SELECT name, :minute, waiting
           FROM unnest(CAST(:names AS text[]), CAST(:waiting AS bigint[])) s (name, waiting)
           ON CONFLICT (namespace, minute) DO UPDATE SET waiting = excluded.waiting
           WHERE excluded.waiting > old.waiting""",
        minute=minute,
        names=list(samples),
        waiting=list(samples.values()),
    )


async def delete_before(tx: Transaction, namespace: str, minute: int) -> None:
    for name in "activity", "lag_samples":
        await tx.run(
            f"DELETE FROM {name} WHERE namespace IN (:namespace, '{_LOOKED}') AND minute < :minute",
            namespace=namespace,
            minute=minute,
        )
