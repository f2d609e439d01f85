"""Which subjects' runs have met each rare word. Words, subjects and runs are kept as hashes."""

from collections.abc import Collection

from forewarn_shared.hashing import to_hex
from forewarn_shared.privacy.rare_words import SEVERAL_SUBJECTS, rare_words
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import SOURCES, Namespace

# A witness is the hash of a subject, and then that of one of its runs.
_SUBJECT, _RUN = "left(witness, 16)", "right(witness, 16)"
# The lowest few are the same whatever the order of events, and more would prove nothing more.
MERGED_WITNESSES = f"""ARRAY(SELECT min(witness COLLATE "C")
                             FROM unnest(old.{{0}} || excluded.{{0}}) witness
                             GROUP BY {_SUBJECT} ORDER BY 1 LIMIT {SEVERAL_SUBJECTS})"""


def _met_by_several(rows: str) -> str:
    return f"""EXISTS (SELECT DISTINCT {_SUBJECT} FROM word_counts, unnest(witnesses) witness
                       WHERE {rows} AND word = asked.word OFFSET {SEVERAL_SUBJECTS - 1})"""


async def common(tx: Transaction, namespace: Namespace, words: Collection[int]) -> set[int]:
    """Those that runs of several subjects have met."""
    if not words:
        return set()
    found = await tx.column(
        f"""SELECT word FROM unnest(CAST(:words AS bigint[])) asked (word)
            WHERE {_met_by_several(SOURCES)}""",
        words=list(words),
        **namespace.scope,
    )
    return set(found)


async def forget_rare(tx: Transaction, namespace: str, before_period: int) -> None:
    """Only common words outlive their events, so the table does not grow with every name."""
    await tx.run(
        f"""DELETE FROM word_counts asked WHERE namespace = :namespace AND period < :period
            AND NOT {_met_by_several("namespace = :namespace")}""",
        namespace=namespace,
        period=before_period,
    )


async def erase(
    tx: Transaction, namespace: Namespace, origins: Collection[int], containing: str | None
) -> None:
    """For what has outlived its events. `origins` are the hashes of subjects and of runs."""
    erased = f"({_SUBJECT} = ANY(:origins) OR {_RUN} = ANY(:origins))"
    values = {"namespace": namespace.name, "origins": [to_hex(one) for one in origins]}
    await tx.run(
        f"""UPDATE word_counts
            SET witnesses = ARRAY(SELECT witness FROM unnest(witnesses) witness WHERE NOT {erased})
            WHERE namespace = :namespace
            AND EXISTS (SELECT FROM unnest(witnesses) witness WHERE {erased})""",
        **values,
    )
    await tx.run(
        """DELETE FROM word_counts WHERE namespace = :namespace
           AND (witnesses = '{}' OR (period < :first AND word = ANY(:words)))""",
        namespace=namespace.name,
        first=namespace.evidence_from,
        words=list(rare_words(containing or "")),
    )
