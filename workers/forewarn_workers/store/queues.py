"""The work that waits in Postgres."""

from forewarn_workers.store.database import Transaction


async def ping(tx: Transaction) -> None:
    await tx.value("SELECT 1")


async def waiting(tx: Transaction) -> dict[str, tuple[int, int]]:
    """The events to fold and the texts to embed, for every namespace."""
    rows = await tx.rows(
        """SELECT namespace, coalesce(events, 0), coalesce(texts, 0) FROM namespaces
           FULL JOIN (SELECT namespace, count(*) AS events FROM unfolded GROUP BY 1) a
               USING (namespace)
           FULL JOIN (SELECT namespace, count(*) AS texts FROM texts WHERE NOT embedded
                      GROUP BY 1) b USING (namespace)"""
    )
    return {name: (events, texts) for name, events, texts in rows}
