"""The webhook's outbox. A row stays after it is sent, so that nothing is announced twice."""

import json
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from sqlalchemy import BigInteger, Column, Double, Identity, Index, Integer, Text, text

from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.review import moment
from forewarn_workers.store import audit  # noqa: F401  For its table.
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.incidents import Incident
from forewarn_workers.store.schema import metadata, table

VERSION = 1


@dataclass(frozen=True)
class Announcement:
    namespace: str
    type: str
    # What it is about. With the two above, it makes the id, so whoever notices it agrees.
    about: str
    at: float
    text: str
    data: dict[str, Any] = field(default_factory=dict)
    # So that it can be erased with its run.
    run: str | None = None
    # That of an incident which has opened.
    scope: int | None = None

    @property
    def id(self) -> str:
        return to_hex(digest(self.namespace, self.type, self.about))

    def body(self) -> str:
        return json.dumps(
            {
                "version": VERSION,
                "id": self.id,
                "type": self.type,
                "timestamp": moment(self.at).isoformat(timespec="seconds"),
                "namespace": self.namespace,
                "text": f"Forewarn, {self.namespace}: {self.text}",
                "data": self.data,
            }
        )


State = Literal["waiting", "sent", "given_up", "in_digest"]

table(
    "announcements",
    {"id": Text},
    {"type": Text, "body": Text, "state": Text, "attempts": Integer, "at": Double, "due": Double},
    Column("run", Text),
    # Of an incident that was announced as open; then when it closed, once that is announced too.
    Column("scope", BigInteger),
    Column("closed_at", Double),
    Column("problem", Text),
    Column("number", BigInteger, Identity(), nullable=False),
    Index("announcements_waiting", "number", postgresql_where=text("state = 'waiting'")),
    Index("announcements_of_incidents", "namespace", postgresql_where=text("scope IS NOT NULL")),
    Index("announcements_by_time", "at"),
)
QUARANTINES = "action IN ('quarantine', 'lesson_quarantined')"
Index("audit_of_quarantines", metadata.tables["audit"].c.at, postgresql_where=text(QUARANTINES))

_COLUMNS = "namespace, id, type, body, state, attempts, at, due, run, scope"


async def hold(tx: Transaction) -> bool:
    """Makes this transaction the only one that adds announcements."""
    held: bool = await tx.value(
        "SELECT pg_try_advisory_xact_lock(:key)", key=digest("@announcements")
    )
    return held


async def known(tx: Transaction, namespace: str, ids: Collection[str]) -> set[str]:
    sql = "SELECT id FROM announcements WHERE namespace = :namespace AND id = ANY(:ids)"
    return set(await tx.column(sql, namespace=namespace, ids=list(ids)))


async def made_since(tx: Transaction, namespace: str, kind: str, since: float) -> tuple[int, bool]:
    """How many of this type went out one by one, and whether any went into a digest."""
    [(single, digested)] = await tx.rows(
        """SELECT count(*) FILTER (WHERE state <> 'in_digest'),
                  count(*) FILTER (WHERE state = 'in_digest')
           FROM announcements WHERE namespace = :namespace AND type = :kind AND at > :since""",
        namespace=namespace,
        kind=kind,
        since=since,
    )
    return single, digested > 0


async def add(tx: Transaction, made: Sequence[Announcement], state: State, now: float) -> None:
    if made:
        await tx.run(
            f"""INSERT INTO announcements ({_COLUMNS})
                SELECT :namespace, id, type, body, :state, 0, :now, :now, run, scope FROM unnest(
                    CAST(:ids AS text[]), CAST(:types AS text[]), CAST(:bodies AS text[]),
                    CAST(:runs AS text[]), CAST(:scopes AS bigint[])) a (id, type, body, run, scope)
                ON CONFLICT DO NOTHING""",
            namespace=made[0].namespace,
            state=state,
            now=now,
            ids=[one.id for one in made],
            types=[one.type for one in made],
            bodies=[one.body() for one in made],
            runs=[one.run for one in made],
            scopes=[one.scope for one in made],
        )


async def incidents(tx: Transaction, closed_since: float) -> Sequence[Any]:
    return await tx.rows(
        """SELECT namespace, id, scope, closed_at, body FROM announcements
           WHERE scope IS NOT NULL AND coalesce(closed_at > :since, true) ORDER BY number""",
        since=closed_since,
    )


async def close_incident(tx: Transaction, namespace: str, identity: str, at: float) -> None:
    await tx.run(
        "UPDATE announcements SET closed_at = :at WHERE namespace = :namespace AND id = :id",
        namespace=namespace,
        id=identity,
        at=at,
    )


async def claim(tx: Transaction, now: float, until: float) -> Any | None:
    """The oldest that is due. If its sender dies, it is due again at `until`."""
    rows = await tx.rows(
        """UPDATE announcements SET due = :until, attempts = attempts + 1
           WHERE (namespace, id) = (
               SELECT namespace, id FROM announcements WHERE state = 'waiting' AND due <= :now
               ORDER BY number LIMIT 1 FOR UPDATE SKIP LOCKED)
           RETURNING namespace, id, body, attempts""",
        now=now,
        until=until,
    )
    return rows[0] if rows else None


async def conclude(
    tx: Transaction, namespace: str, identity: str, state: State, due: float, problem: str | None
) -> None:
    await tx.run(
        """UPDATE announcements SET state = :state, due = :due, problem = :problem
           WHERE namespace = :namespace AND id = :id AND state <> 'sent'""",
        namespace=namespace,
        id=identity,
        state=state,
        due=due,
        problem=problem,
    )


async def latest(tx: Transaction, namespace: str, most: int) -> Sequence[Any]:
    return await tx.rows(
        """SELECT id, type, at, state, attempts, problem FROM announcements
           WHERE namespace = :namespace AND state <> 'in_digest'
           ORDER BY number DESC LIMIT :most""",
        namespace=namespace,
        most=most,
    )


async def delete_before(tx: Transaction, moment: float) -> None:
    await tx.run("DELETE FROM announcements WHERE at < :moment", moment=moment)


# What has happened lately that an operator should hear of, in every namespace.


async def quarantines(tx: Transaction, since: float) -> Sequence[Any]:
    """Those that still wait. An old lesson that a replay or an import brings in is no news."""
    return await tx.rows(
        f"""SELECT namespace, at, source, fact, lesson, details FROM audit a
            WHERE {QUARANTINES} AND at > :since AND (
                EXISTS (SELECT FROM facts f WHERE f.namespace = a.namespace AND f.id = a.fact
                        AND status = 'pending' AND via <> 'import')
                OR EXISTS (SELECT FROM lesson_counts l WHERE l.namespace = a.namespace
                           AND l.lesson = a.lesson AND last_seen > :since))
            ORDER BY at""",
        since=since,
    )


async def interruptions(tx: Transaction, since: float) -> Sequence[Any]:
    """The latest decision that paused or stopped each run."""
    return await tx.rows(
        """SELECT s.namespace, s.run, agent, e.id, e.at, e.body FROM run_summaries s JOIN events e
           ON (e.namespace, e.run, e.at) = (s.namespace, s.run, interrupted_at)
           WHERE interrupted_at > 0 AND interrupted_at > :since AND kind = 'decision'
           ORDER BY e.at""",
        since=since,
    )


async def with_incidents(tx: Transaction, since: float) -> list[str]:
    return await tx.column(
        """SELECT namespace FROM namespaces n WHERE EXISTS (
               SELECT FROM outcomes WHERE namespace = n.namespace
               AND outage IS NOT NULL AND at > :since)""",
        since=since,
    )


async def tool_of(tx: Transaction, namespace: str, incident: Incident) -> str | None:
    body = await tx.value(
        """SELECT body FROM outcomes o JOIN events e ON e.namespace = o.namespace AND e.id = event
           WHERE o.namespace = :namespace AND scope = :scope AND o.at = :began LIMIT 1""",
        namespace=namespace,
        scope=incident.scope,
        began=incident.began,
    )
    tool: str | None = json.loads(body or "{}").get("tool")
    return tool
