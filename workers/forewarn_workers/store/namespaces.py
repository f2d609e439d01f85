"""A namespace's locks, its place in the feed, and its outbox."""

import json
import time
from dataclasses import dataclass
from typing import Literal, NamedTuple

from forewarn_shared.hashing import digest
from forewarn_shared.wire.feed import Position
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.schema import metadata

# A worker that freezes while it holds a lock is disconnected after this long.
_LEASE = "60s"
# Differs after a restore, a failover or a restart. Each may have lost changes that replicas hold,
# and Redis cannot be asked, since it may have lost them too.
_INCARNATION = """(SELECT concat_ws(' ', extract(epoch FROM pg_postmaster_start_time()), oid,
                                    pg_relation_filenode('namespaces'))
                   FROM pg_database WHERE datname = current_database())"""
_NOT_DURABLE = ", set_config('synchronous_commit', 'off', true)"
# The rows that count: this namespace's, from sources that are not left out.
SOURCES = "namespace = :namespace AND source <> ALL(:left_out)"


class Revocation(NamedTuple):
    source: str
    run: str | None = None
    since: float | None = None
    until: float | None = None

    @property
    def is_whole(self) -> bool:
        return self == Revocation(self.source)

    def covers(self, source: str, run: str | None, at: float) -> bool:
        within = (self.since is None or self.since <= at) and (
            self.until is None or at < self.until
        )
        return source == self.source and self.run in (None, run) and within


@dataclass
class Namespace:
    name: str
    position: Position
    features_version: int
    evidence_from: int
    revocations: list[Revocation]
    # Replicas may be ahead of `position`, so the feed must not go on from there.
    maybe_restored: bool = False

    @property
    def left_out(self) -> list[str]:
        return [one.source for one in self.revocations if one.is_whole]

    def withdraws(self, source: str, run: str | None, at: float) -> bool:
        return any(one.covers(source, run, at) for one in self.revocations)

    def withdraws_part(self, source: str, run: str | None, at: float) -> bool:
        """Whole sources are counted all the same, and left out of the sums."""
        return any(not one.is_whole and one.covers(source, run, at) for one in self.revocations)

    @property
    def scope(self) -> dict[str, object]:
        """The values that `SOURCES` takes."""
        return {"namespace": self.name, "left_out": self.left_out}


def revoked(source: str, run: str, at: str, namespace: str = ":namespace") -> str:
    """`Namespace.withdraws` as a condition in SQL, on these expressions."""
    return f"""EXISTS (SELECT FROM revocations v WHERE v.namespace = {namespace}
                       AND v.source = {source} AND (v.run IS NULL OR v.run = {run})
                       AND coalesce(v.since <= {at}, true) AND coalesce({at} < v.until, true))"""


def next_epoch(after: int = 0) -> int:
    """From the clock, so that it also grows when the database is restored or made anew."""
    return max(after + 1, time.time_ns() // 1_000_000)


# In the order in which they are taken. docs/architecture.md says what each is for.
Lock = Literal["operator", "gate", "mining", "counts", "lease"]


async def lock(
    tx: Transaction,
    name: str,
    which: Lock,
    *,
    wait: bool,
    shared: bool = False,
    part: int = 0,
    durable: bool = True,
) -> bool:
    """Holds it until the transaction ends. Unless `durable`, the commit waits for no disk."""
    function = f"advisory_xact_lock{'_shared' * shared}(:key)"
    taken: bool = await tx.value(
        # A plan cached while a table was small would scan it once it is large.
        f"""SELECT {f"pg_{function} IS NOT NULL" if wait else f"pg_try_{function}"},
                   set_config('idle_in_transaction_session_timeout', '{_LEASE}', true),
                   set_config('plan_cache_mode', 'force_custom_plan', true),
                   set_config('jit', 'off', true){"" if durable else _NOT_DURABLE}""",
        key=lock_key(name, which, part),
    )
    return taken


def lock_key(name: str, which: Lock, part: int = 0) -> int:
    return digest(f"@{which}", name) ^ part


async def load(tx: Transaction, name: str) -> Namespace | None:
    rows = await tx.rows(
        f"""SELECT epoch, sequence, features_version, evidence_from, incarnation <> {_INCARNATION},
                  ARRAY(SELECT json_build_array(source, run, since, until)::text
                        FROM revocations WHERE namespace = :name)
           FROM namespaces WHERE namespace = :name""",
        name=name,
    )
    if not rows:
        return None
    epoch, sequence, version, evidence_from, restored, revoked = rows[0]
    revocations = [Revocation(*json.loads(one)) for one in revoked]
    return Namespace(name, Position(epoch, sequence), version, evidence_from, revocations, restored)


async def save(tx: Transaction, namespace: Namespace) -> None:
    await tx.run(
        f"""INSERT INTO namespaces
           VALUES (:name, :epoch, :sequence, :version, :evidence_from, {_INCARNATION})
           ON CONFLICT (namespace) DO UPDATE
           SET epoch = :epoch, sequence = :sequence, features_version = :version,
               evidence_from = :evidence_from, incarnation = excluded.incarnation""",
        name=namespace.name,
        epoch=namespace.position.epoch,
        sequence=namespace.position.sequence,
        version=namespace.features_version,
        evidence_from=namespace.evidence_from,
    )


async def positions(tx: Transaction) -> dict[str, Position]:
    rows = await tx.rows("SELECT namespace, epoch, sequence FROM namespaces ORDER BY namespace")
    return {name: Position(epoch, sequence) for name, epoch, sequence in rows}


async def with_work(
    tx: Transaction, queue: str, features_version: int, where: str = "true"
) -> list[str]:
    """Those with such rows in a queue, and no newer counts. It skips through the queue's index."""
    return await tx.column(
        f"""WITH RECURSIVE queued (name) AS (
                SELECT min(namespace) FROM {queue}
                UNION ALL SELECT (SELECT min(namespace) FROM {queue} WHERE namespace > name)
                FROM queued WHERE name IS NOT NULL)
            SELECT name FROM queued,
            LATERAL (SELECT FROM {queue} WHERE namespace = name AND {where} LIMIT 1) found
            WHERE NOT EXISTS (SELECT FROM namespaces WHERE namespace = name
                              AND features_version > :version)""",
        version=features_version,
    )


async def out_of_date(tx: Transaction, features_version: int) -> list[str]:
    """Those that an older release counted, or whose feed must start afresh."""
    return await tx.column(
        f"""SELECT namespace FROM namespaces WHERE features_version < :version
            OR (features_version = :version AND incarnation <> {_INCARNATION})""",
        version=features_version,
    )


async def drop(tx: Transaction, name: str) -> None:
    await lock(tx, name, "gate", wait=True)
    await lock(tx, name, "lease", wait=True)
    for table in metadata.tables:
        await tx.run(f"DELETE FROM {table} WHERE namespace = :name", name=name)


async def add_to_outbox(tx: Transaction, name: str, position: Position, change: bytes) -> None:
    await tx.run(
        "INSERT INTO outbox VALUES (:name, :epoch, :sequence, :change)",
        name=name,
        change=change,
        **position._asdict(),
    )


async def with_outbox(tx: Transaction) -> list[str]:
    return await tx.column("SELECT DISTINCT namespace FROM outbox")


async def outbox(tx: Transaction, name: str) -> list[tuple[Position, bytes]]:
    rows = await tx.rows(
        "SELECT epoch, sequence, change FROM outbox WHERE namespace = :name ORDER BY 1, 2",
        name=name,
    )
    return [(Position(epoch, sequence), change) for epoch, sequence, change in rows]


async def clear_outbox(tx: Transaction, name: str, through: Position) -> None:
    await tx.run(
        """DELETE FROM outbox WHERE (namespace, epoch, sequence) IN (
               SELECT namespace, epoch, sequence FROM outbox
               WHERE namespace = :name AND (epoch, sequence) <= (:epoch, :sequence)
               FOR UPDATE SKIP LOCKED)""",
        name=name,
        **through._asdict(),
    )
