"""Links between recorded lessons that say the same thing. Each points to its group's root."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from forewarn_shared.hashing import digest
from forewarn_workers.store.database import Transaction


class Uncompared(NamedTuple):
    lesson: int
    signature: int


async def queue(tx: Transaction, namespace: str, lessons: Mapping[int, int]) -> None:
    """Takes the signature of each lesson's action. A lesson is compared only once."""
    if lessons:
        await tx.run(
            """INSERT INTO links (namespace, lesson, signature, root, compared)
               SELECT :namespace, lesson, signature, lesson, false
               FROM unnest(CAST(:lessons AS bigint[]), CAST(:signatures AS bigint[]))
                    new (lesson, signature)
               ORDER BY lesson ON CONFLICT DO NOTHING""",
            namespace=namespace,
            lessons=list(lessons),
            signatures=list(lessons.values()),
        )


async def root_of(tx: Transaction, namespace: str, lesson: int) -> int | None:
    root: int | None = await tx.value(
        "SELECT root FROM links WHERE namespace = :namespace AND lesson = :lesson",
        namespace=namespace,
        lesson=lesson,
    )
    return root


async def namespaces_waiting(tx: Transaction) -> list[str]:
    return await tx.column("SELECT DISTINCT namespace FROM links WHERE NOT compared")


async def take_uncompared(tx: Transaction, namespace: str, most: int) -> list[Uncompared]:
    """Nothing if another worker is comparing, since two twins must not each miss the other."""
    if not await tx.value(
        "SELECT pg_try_advisory_xact_lock(:key)", key=digest("@links", namespace)
    ):
        return []
    rows = await tx.rows(
        """SELECT lesson, signature FROM links WHERE namespace = :namespace AND NOT compared
           ORDER BY number LIMIT :most""",
        namespace=namespace,
        most=most,
    )
    return [Uncompared(*row) for row in rows]


async def roots_among(tx: Transaction, namespace: str, lessons: Collection[int]) -> set[int]:
    return set(
        await tx.column(
            """SELECT lesson FROM links WHERE namespace = :namespace AND lesson = ANY(:lessons)
               AND compared AND root = lesson""",
            namespace=namespace,
            lessons=list(lessons),
        )
    )


async def set_roots(tx: Transaction, namespace: str, roots: Mapping[int, int]) -> list[int]:
    """Returns the signatures of the lessons' actions."""
    return await tx.column(
        """UPDATE links l SET root = new.root, compared = true
           FROM unnest(CAST(:lessons AS bigint[]), CAST(:roots AS bigint[])) new (lesson, root)
           WHERE namespace = :namespace AND l.lesson = new.lesson RETURNING signature""",
        namespace=namespace,
        lessons=list(roots),
        roots=list(roots.values()),
    )


async def with_linked(tx: Transaction, namespace: str, signatures: Collection[int]) -> set[int]:
    """These actions, and those that share a merged lesson with one of them."""
    linked = await tx.column(
        """SELECT other.signature FROM links own JOIN links other USING (namespace, root)
           WHERE namespace = :namespace AND own.signature = ANY(:signatures)""",
        namespace=namespace,
        signatures=list(signatures),
    )
    return {*signatures, *linked}


async def waiting_range(tx: Transaction, namespace: str) -> tuple[int, int] | None:
    [(first, last)] = await tx.rows(
        "SELECT min(number), max(number) FROM links WHERE namespace = :namespace AND NOT compared",
        namespace=namespace,
    )
    return None if first is None else (first, last)
