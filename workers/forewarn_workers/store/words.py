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


def as_served(words: Collection[int], common: Collection[int]) -> set[int]:
    """A mark for each word: its hash while it is hidden, and the complement while it is shown."""
    return {~word if word in common else word for word in words}


async def turned(tx: Transaction, namespace: Namespace, words: Collection[int]) -> set[int]:
    """The marks that these words must no longer have."""
    return {~mark for mark in as_served(words, await common(tx, namespace, words))}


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
) -> list[int]:
    """For what has outlived its events. `origins` are the hashes of subjects and of runs.

    Returns the words that have lost a witness.
    """
    erased = f"({_SUBJECT} = ANY(:origins) OR {_RUN} = ANY(:origins))"
    expired = "namespace = :namespace AND period < :first"
    values = {"namespace": namespace.name, "first": namespace.evidence_from}
    touched = await tx.column(
        f"""UPDATE word_counts
            SET witnesses = ARRAY(SELECT witness FROM unnest(witnesses) witness WHERE NOT {erased})
            WHERE {expired} AND EXISTS (SELECT FROM unnest(witnesses) witness WHERE {erased})
            RETURNING word""",
        origins=[to_hex(one) for one in origins],
        **values,
    )
    return touched + await tx.column(
        f"""DELETE FROM word_counts WHERE {expired} AND (witnesses = '{{}}' OR word = ANY(:words))
            RETURNING word""",
        words=list(rare_words(containing or "")),
        **values,
    )
