"""What is served: one encoded memory for each action that has taught something."""

from collections.abc import Collection, Mapping, Sequence

from forewarn_shared.lessons.memory import Memory
from forewarn_shared.wire.feed import Entry
from forewarn_workers.store import vectors
from forewarn_workers.store.database import Transaction


async def write(
    tx: Transaction,
    namespace: str,
    memories: Sequence[Memory],
    texts: Mapping[int, str],
    hidden: Mapping[int, Collection[int]],
) -> list[Entry]:
    """Returns those that changed, and has new `texts` embedded. `hidden` is by signature."""
    if not memories:
        return []
    rows = []
    texts = {memory.text_id: texts[memory.text_id] for memory in memories if memory.text_id}
    for memory in memories:
        lessons = memory.mistakes + memory.reinforcements
        rows.append(
            {
                "signature": memory.signature,
                "firm": any(lesson.firm for lesson in lessons),
                "last_seen": max(lesson.last_seen for lesson in lessons),
                "text_id": memory.text_id,
                "data": memory.encode(),
                "hidden": sorted(hidden[memory.signature]) or None,
            }
        )
    written = await tx.insert(
        "memories",
        namespace,
        rows,
        """(namespace, signature) DO UPDATE SET firm = excluded.firm, data = excluded.data,
           last_seen = excluded.last_seen, text_id = excluded.text_id, hidden = excluded.hidden
           WHERE old IS DISTINCT FROM excluded RETURNING signature""",
    )
    await vectors.queue(tx, namespace, texts)
    news = {signature for (signature,) in written}
    rows = [row for row in rows if row["signature"] in news]
    return [Entry(row["signature"], row["firm"], row["data"], row["text_id"]) for row in rows]  # type: ignore[arg-type]


async def delete(tx: Transaction, namespace: str, signatures: Collection[int]) -> list[Entry]:
    if not signatures:
        return []
    gone = await tx.column(
        """DELETE FROM memories WHERE namespace = :namespace AND signature = ANY(:signatures)
           RETURNING signature""",
        namespace=namespace,
        signatures=list(signatures),
    )
    return [Entry(signature, False, b"") for signature in gone]


async def hiding(tx: Transaction, namespace: str, words: Collection[int]) -> list[int]:
    """The signatures of the memories that have any of these marks; see `words.as_served`."""
    if not words:
        return []
    return await tx.column(
        """SELECT signature FROM memories
           WHERE namespace = :namespace AND hidden && CAST(:words AS bigint[])""",
        namespace=namespace,
        words=list(words),
    )


async def of_incidents(tx: Transaction, namespace: str) -> list[int]:
    sql = "SELECT signature FROM memories WHERE namespace = :namespace AND text_id = 0"
    return await tx.column(sql, namespace=namespace)


async def entries(tx: Transaction, namespace: str) -> list[Entry]:
    """Oldest first, so that a cache which runs out of room keeps the latest."""
    rows = await tx.rows(
        """SELECT signature, firm, data, text_id FROM memories WHERE namespace = :namespace
           ORDER BY last_seen, signature""",
        namespace=namespace,
    )
    return [Entry(*row) for row in rows]
