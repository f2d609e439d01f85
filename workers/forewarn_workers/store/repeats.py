"""How often experience has only confirmed a lesson."""

from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import SOURCES, Namespace


async def repeated_sightings(tx: Transaction, namespace: Namespace) -> int:
    """Every sighting of a lesson but its first. Merged phrasings are one lesson."""
    repeats: int = await tx.value(
        f"""SELECT coalesce(sum(frequency), 0) - count(DISTINCT coalesce(root, lesson))
            FROM lesson_counts LEFT JOIN links USING (namespace, lesson) WHERE {SOURCES}""",
        **namespace.scope,
    )
    return repeats
