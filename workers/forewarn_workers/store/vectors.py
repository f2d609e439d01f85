"""Texts that wait to be embedded, and their vectors, each tagged with its model's space."""

from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from forewarn_workers.store.database import Transaction


class Text(NamedTuple):
    namespace: str
    id: int
    text: str


async def queue(tx: Transaction, namespace: str, texts: Mapping[int, str]) -> None:
    """Hands those that are new to the embedding stage."""
    if texts:
        # Not ON CONFLICT, which would wait for an embedder that is updating the row.
        await tx.run(
            """INSERT INTO texts (namespace, id, text, embedded)
               SELECT :namespace, new.*, false
               FROM unnest(CAST(:ids AS bigint[]), CAST(:texts AS text[])) AS new (id, text)
               WHERE new.id NOT IN
                   (SELECT id FROM texts WHERE namespace = :namespace AND id = ANY(:ids))""",
            namespace=namespace,
            ids=list(texts),
            texts=list(texts.values()),
        )


async def take_new(tx: Transaction, most: int) -> list[Text]:
    """Locked until the transaction ends, so that no two workers embed one text."""
    rows = await tx.rows(
        """UPDATE texts SET embedded = true WHERE ctid = ANY(ARRAY(
               SELECT ctid FROM texts WHERE NOT embedded ORDER BY number LIMIT :most
               FOR UPDATE SKIP LOCKED))
           RETURNING namespace, id, text""",
        most=most,
    )
    return [Text(*row) for row in rows]


async def pass_over_new(tx: Transaction) -> bool:
    """Leaves new texts for `take_missing`, but for facts'. Returns whether one of those waits."""
    return bool(
        await tx.value(
            """WITH new AS (
                   SELECT namespace, id, EXISTS (
                       SELECT FROM facts WHERE namespace = t.namespace AND text_id = t.id) AS stated
                   FROM texts t WHERE NOT embedded FOR UPDATE SKIP LOCKED),
               passed AS (
                   UPDATE texts t SET embedded = true FROM new
                   WHERE (t.namespace, t.id) = (new.namespace, new.id) AND NOT stated)
               SELECT bool_or(stated) FROM new"""
        )
    )


async def any_stored(tx: Transaction) -> bool:
    return bool(await tx.value("SELECT EXISTS (SELECT FROM vectors)"))


async def take_missing(tx: Transaction, space: str, most: int) -> list[Text]:
    """Texts that were passed over, or that only another model has embedded."""
    rows = await tx.rows(
        """SELECT namespace, id, text FROM texts t WHERE embedded AND NOT EXISTS (
               SELECT FROM vectors
               WHERE namespace = t.namespace AND space = :space AND text_id = t.id)
           LIMIT :most FOR UPDATE SKIP LOCKED""",
        space=space,
        most=most,
    )
    return [Text(*row) for row in rows]


async def save(tx: Transaction, space: str, texts: Sequence[Text], vectors: list[bytes]) -> None:
    await tx.run(
        """INSERT INTO vectors (space, namespace, text_id, vector) SELECT :space, * FROM unnest(
               CAST(:namespaces AS text[]), CAST(:ids AS bigint[]), CAST(:vectors AS bytea[]))
           ON CONFLICT DO NOTHING""",
        space=space,
        namespaces=[text.namespace for text in texts],
        ids=[text.id for text in texts],
        vectors=vectors,
    )


async def load(
    tx: Transaction, namespace: str, space: str, ids: Collection[int]
) -> dict[int, tuple[str, bytes | None]]:
    """The vector is `None` where only another model has made one. New texts are left out."""
    rows = await tx.rows(
        """SELECT id, text, vector FROM texts t
           LEFT JOIN vectors v ON v.namespace = t.namespace AND space = :space AND text_id = id
           WHERE t.namespace = :namespace AND id = ANY(:ids) AND embedded""",
        namespace=namespace,
        space=space,
        ids=list(ids),
    )
    return {text_id: (text, vector) for text_id, text, vector in rows}


async def waiting_range(tx: Transaction, namespace: str) -> tuple[int, int] | None:
    [(first, last)] = await tx.rows(
        "SELECT min(number), max(number) FROM texts WHERE namespace = :namespace AND NOT embedded",
        namespace=namespace,
    )
    return None if first is None else (first, last)


async def any_waiting(tx: Transaction, namespace: str, signatures: list[int]) -> bool:
    """Whether the text of one of these actions, or any that came before it, is still new."""
    return bool(
        await tx.value(
            """SELECT EXISTS (SELECT FROM texts WHERE namespace = :namespace AND NOT embedded
                   AND number <= (SELECT max(number) FROM texts t JOIN memories m USING (namespace)
                                  WHERE namespace = :namespace AND text_id = t.id
                                  AND signature = ANY(:signatures)))""",
            namespace=namespace,
            signatures=signatures,
        )
    )


async def delete_orphans(tx: Transaction, namespace: str) -> int:
    """Deletes the texts that no memory or live fact has any more, and their vectors."""
    gone = await tx.column(
        """DELETE FROM texts t WHERE namespace = :namespace AND NOT EXISTS (
               SELECT FROM memories WHERE namespace = :namespace AND text_id = t.id)
           AND NOT EXISTS (
               SELECT FROM facts
               WHERE namespace = :namespace AND text_id = t.id AND status = 'alive')
           RETURNING id""",
        namespace=namespace,
    )
    return await tx.run(
        "DELETE FROM vectors WHERE namespace = :namespace AND text_id = ANY(:gone)",
        namespace=namespace,
        gone=gone,
    )
