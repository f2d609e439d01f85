"""The counts of features as replicas hold them. Snapshots read these, and not the evidence."""

import struct
from collections.abc import Collection, Iterator, Sequence

from forewarn_shared.lessons.admission import Room, Tier, Total
from forewarn_workers.store.database import Transaction

Count = tuple[int, int, int, int]

_PACKED = struct.Struct(">qiiq")
_MINE = "WHERE namespace = :namespace"
# Read with the counts, so that a revocation which has just been made is not missed.
_LEFT_OUT = f"SELECT source FROM revocations {_MINE} AND num_nonnulls(run, since, until) = 0"


async def changed(tx: Transaction, namespace: str, features: Collection[int]) -> list[Total]:
    """The totals of those that are not served as they now stand."""
    rows = await tx.rows(
        f"""SELECT key, new.*, old.tier FROM unnest(CAST(:features AS bigint[])) key,
            LATERAL (SELECT coalesce(sum(failed), 0) AS failed, coalesce(sum(worked), 0) AS worked,
                            ('x' || coalesce(nullif(right(max(latest_failure), 16), ''), '0')
                            )::bit(64)::bigint AS latest,
                            coalesce(max(last_seen), 0), bool_or(fleeting) IS TRUE
                     FROM feature_counts {_MINE} AND feature = key
                     AND source <> ALL(ARRAY({_LEFT_OUT}))) new
            LEFT JOIN LATERAL (SELECT * FROM served_counts {_MINE} AND feature = key OFFSET 0) old
            ON true WHERE (new.failed, new.worked, new.latest) <> (coalesce(old.failed, 0),
                coalesce(old.worked, 0), coalesce(old.latest_failure, 0))""",
        namespace=namespace,
        features=sorted(features),
    )
    return [Total(*row) for row in rows]


async def write(
    tx: Transaction, namespace: str, admitted: Sequence[tuple[Total, Tier | None]]
) -> list[Count]:
    """Returns them as the feed carries them."""
    kept = [(*total[:5], int(tier)) for total, tier in admitted if tier is not None]
    if kept:
        columns = zip("abcdef", zip(*kept, strict=True), strict=True)
        await tx.run(
            """INSERT INTO served_counts
                   (namespace, feature, failed, worked, latest_failure, last_seen, tier)
               SELECT :namespace, * FROM unnest(
                   CAST(:a AS bigint[]), CAST(:b AS int[]), CAST(:c AS int[]),
                   CAST(:d AS bigint[]), CAST(:e AS float8[]), CAST(:f AS smallint[]))
               ON CONFLICT (namespace, feature) DO UPDATE
               SET (failed, worked, latest_failure, last_seen, tier) = (excluded.failed,
                   excluded.worked, excluded.latest_failure, excluded.last_seen, excluded.tier)""",
            namespace=namespace,
            **dict(columns),
        )
    if gone := [total.feature for total, tier in admitted if tier is None]:
        sql = f"DELETE FROM served_counts {_MINE} AND feature = ANY(:gone)"
        await tx.run(sql, namespace=namespace, gone=gone)
    return [row[:4] for row in kept] + [(feature, 0, 0, 0) for feature in gone]


async def evict(tx: Transaction, namespace: str, tier: Tier, many: int) -> dict[int, float]:
    """Those that were seen longest ago, each with that time."""
    rows = await tx.rows(
        f"""DELETE FROM served_counts WHERE ctid = ANY(ARRAY(
                SELECT ctid FROM served_counts {_MINE} AND tier = :tier
                ORDER BY last_seen, feature LIMIT :many))
            RETURNING feature, last_seen""",
        namespace=namespace,
        tier=int(tier),
        many=many,
    )
    return dict(map(tuple, rows))


async def every(tx: Transaction, namespace: str) -> Iterator[Count]:
    """Fetched as one value, which takes a tenth of the memory that rows would."""
    packed = await tx.value(
        f"""SELECT string_agg(int8send(feature) || int4send(failed) || int4send(worked)
                              || int8send(latest_failure), '' ORDER BY feature)
            FROM served_counts {_MINE}""",
        namespace=namespace,
    )
    return _PACKED.iter_unpack(packed or b"")


async def room(tx: Transaction, namespace: str) -> Room:
    sql = f"SELECT sizes, floors, spent_until, rare_until FROM rooms {_MINE}"
    rows = await tx.rows(sql, namespace=namespace)
    return Room(*rows[0]) if rows else Room()


async def save_room(tx: Transaction, namespace: str, room: Room) -> None:
    columns = ", ".join(f"{name} = excluded.{name}" for name in vars(room))
    await tx.insert("rooms", namespace, [vars(room)], f"(namespace) DO UPDATE SET {columns}")
