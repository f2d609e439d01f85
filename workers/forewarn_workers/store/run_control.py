"""Reads what an operator needs of one run, to mark a step of it or to resume it."""

from forewarn_workers.store.database import Transaction


async def bodies(
    tx: Transaction, namespace: str, run: str, kinds: list[str], step: str | None = None
) -> list[str]:
    """In the order in which they happened. A resume comes after the pause that it lifts."""
    return await tx.column(
        """SELECT body FROM events WHERE namespace = :namespace AND run = :run
           AND kind = ANY(:kinds) AND (CAST(:step AS text) IS NULL OR step = :step)
           ORDER BY at, position, kind""",
        namespace=namespace,
        run=run,
        kinds=kinds,
        step=step,
    )


async def exists(tx: Transaction, namespace: str, run: str) -> bool:
    found: bool = await tx.value(
        "SELECT EXISTS (SELECT FROM events WHERE namespace = :namespace AND run = :run)",
        namespace=namespace,
        run=run,
    )
    return found
