"""What an operator has set: modes, rules and experiments. A rebuild leaves them alone."""

import json
from collections.abc import Iterator
from typing import Any, Literal, NamedTuple

from sqlalchemy import Column, Double, Integer, Text

from forewarn_shared.controls.document import CONTROLS_VERSION, Controls, Experiment, Scope
from forewarn_shared.controls.rules import rule_from
from forewarn_shared.hashing import from_hex, to_hex
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.schema import table

table(
    "controls",
    {"kind": Text, "name": Text},
    {"version": Integer, "at": Double, "actor": Text},
    # Null once it is cleared. The row stays, so that an older export cannot bring it back.
    Column("body", Text),
)

Kind = Literal["mode", "rule", "experiment"]


class Control(NamedTuple):
    kind: Kind
    name: str
    body: dict[str, Any]
    at: float
    actor: str


async def put(
    tx: Transaction,
    namespace: str,
    kind: Kind,
    name: str,
    body: dict[str, Any] | None,
    *,
    at: float,
    actor: str,
) -> None:
    text = None if body is None else json.dumps(body, ensure_ascii=False)
    row = {"kind": kind, "name": name, "version": CONTROLS_VERSION, "at": at, "actor": actor}
    await tx.insert(
        "controls",
        namespace,
        [{**row, "body": text}],
        """(namespace, kind, name) DO UPDATE SET version = excluded.version, at = excluded.at,
           actor = excluded.actor, body = excluded.body""",
    )


async def standing(tx: Transaction, namespace: str, kind: Kind | None = None) -> list[Control]:
    rows = await tx.rows(
        """SELECT kind, name, body, at, actor FROM controls
           WHERE namespace = :namespace AND body IS NOT NULL AND version <= :version
           AND kind = coalesce(CAST(:kind AS text), kind) ORDER BY kind, name COLLATE "C" """,
        namespace=namespace,
        version=CONTROLS_VERSION,
        kind=kind,
    )
    return [Control(row.kind, row.name, json.loads(row.body), row.at, row.actor) for row in rows]


async def load(tx: Transaction, namespace: str) -> Controls:
    found = await standing(tx, namespace)

    def bodies(kind: Kind) -> Iterator[dict[str, Any]]:
        return (one.body for one in found if one.kind == kind)

    # An import may bring a second one that never ended; the latest decides.
    latest = max(bodies("experiment"), key=lambda one: one["started_at"], default=None)
    return Controls(
        {Scope(one["agent"], one["tool"]): one["mode"] for one in bodies("mode")},
        tuple(map(rule_from, bodies("rule"))),
        Experiment(**latest) if latest and latest["ended_at"] is None else None,
    )


async def hits(tx: Transaction, namespace: str, rule_ids: list[str]) -> dict[str, dict[str, int]]:
    """How many reviews each rule has been a warning in, and how many of those stopped the step."""
    rows = await tx.rows(
        """SELECT lesson, sum(given), sum(blocked) FROM warning_counts
           WHERE namespace = :namespace AND lesson = ANY(:ids) GROUP BY lesson""",
        namespace=namespace,
        ids=[from_hex(one) for one in rule_ids],
    )
    return {to_hex(rule): {"hits": given, "blocked": blocked} for rule, given, blocked in rows}


async def list_experiments(tx: Transaction, namespace: str) -> list[Experiment]:
    """The latest first. It is running if its `ended_at` is `None`."""
    found = [Experiment(**one.body) for one in await standing(tx, namespace, "experiment")]
    return sorted(found, key=lambda one: -one.started_at)
