"""What counting leaves for the later stages: runs to mine, and what must be served afresh."""

from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from typing import NamedTuple

from forewarn_shared.lessons import outages
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.events import NOW, SHARDS

# The kinds of row in `stale`. The last two have no keys: the first of them stands for a row of
# every key there is, and the second follows those rows and has every replica reload.
OF_LESSONS = ("actions", "causes", "words", "incidents", "scopes", "remedies", "reload")
OF_COUNTS = ("features",)
EVERYTHING = "everything"

# Even numbers, since some kinds hold pairs.
_KEYS_IN_A_ROW = dict.fromkeys(OF_LESSONS, 200) | dict.fromkeys(OF_COUNTS, 1_000)
_MICROSECONDS = 1e6


@dataclass
class Stale:
    """What must be served afresh."""

    features: set[int] = field(default_factory=set)
    actions: set[int] = field(default_factory=set)
    causes: set[int] = field(default_factory=set)
    # Words that may have become common, or ceased to be.
    words: set[int] = field(default_factory=set)
    # The keys of incidents' memories.
    incidents: set[int] = field(default_factory=set)
    # The time from which each scope's outcomes have changed.
    scopes: dict[int, float] = field(default_factory=dict)
    # How often each remedy, by cause and key, was found or taken back.
    remedies: Counter[tuple[int, int]] = field(default_factory=Counter)
    reload: bool = False
    everything: bool = False

    def note_scope(self, scope: int, since: float) -> None:
        self.scopes[scope] = min(since, self.scopes.get(scope, since))

    def rows(self) -> Iterator[tuple[str, list[int]]]:
        scopes = ((scope, int(at * _MICROSECONDS) - 1) for scope, at in self.scopes.items())
        kinds = {one: list(vars(self)[one]) for one in ("features", *OF_LESSONS[:4])}
        kinds["scopes"] = [number for pair in scopes for number in pair]
        kinds["remedies"] = [number for pair in self.remedies.elements() for number in pair]
        for kind, keys in kinds.items():
            for start in range(0, len(keys), most := _KEYS_IN_A_ROW[kind]):
                yield kind, keys[start : start + most]
        if self.everything:
            yield EVERYTHING, []

    def add_row(self, kind: str, keys: list[int]) -> None:
        if kind == "scopes":
            for scope, at in zip(keys[::2], keys[1::2], strict=True):
                self.note_scope(scope, at / _MICROSECONDS)
        elif kind == "remedies":
            self.remedies.update(zip(keys[::2], keys[1::2], strict=True))
        elif kind == "reload":
            self.reload = True
        else:
            vars(self)[kind].update(keys)


async def add_stale(tx: Transaction, namespace: str, stale: Stale, *, urgent: bool = False) -> None:
    if rows := list(stale.rows()):
        await tx.run(
            """INSERT INTO stale (namespace, urgent, kind, keys)
               SELECT :namespace, :urgent, kind, keys::bigint[]
               FROM unnest(CAST(:kinds AS text[]), CAST(:keys AS text[])) given (kind, keys)""",
            namespace=namespace,
            urgent=urgent,
            kinds=[kind for kind, _ in rows],
            keys=[f"{{{','.join(map(str, keys))}}}" for _, keys in rows],
        )


async def take_stale(
    tx: Transaction, namespace: str, kinds: Collection[str], most: int, *, only_urgent: bool = False
) -> Stale | None:
    """About `most` keys, urgent ones first; more of a backlog, in which many come twice."""
    mine = "FROM stale WHERE namespace = :namespace AND kind = ANY(:kinds)"
    rows = await tx.rows(
        # All remedies at once, since who must hear of one depends on how much it has changed.
        f"""DELETE {mine} AND ((kind = 'remedies' AND NOT :only_urgent) OR number = ANY(ARRAY(
                SELECT number FROM (
                    SELECT number, sum(size) OVER (ORDER BY urgent DESC, number) - size AS before,
                           sum(size) OVER () AS waiting
                    FROM (SELECT number, urgent, cardinality(keys) AS size {mine}
                          AND (urgent OR NOT :only_urgent)
                          ORDER BY urgent DESC, number LIMIT 200) first) sized
                WHERE before < least(greatest(:most, waiting / 4), 6 * :most))))
            RETURNING kind, keys""",
        namespace=namespace,
        kinds=list(kinds),
        most=most,
        only_urgent=only_urgent,
    )
    stale = Stale()
    for kind, keys in rows:
        stale.add_row(kind, keys)
    return stale if rows else None


async def stale_kinds(tx: Transaction, namespace: str, through: int | None) -> dict[str, int]:
    """For each kind that waits, its last number; only up to `through`, if that is given."""
    rows = await tx.rows(
        """SELECT kind, max(number) FROM stale WHERE namespace = :namespace
           AND number <= coalesce(:through, number) GROUP BY kind""",
        namespace=namespace,
        through=through,
    )
    return dict(map(tuple, rows))


_MINE = "WHERE namespace = :namespace"
# Each is what has evidence, and what is served and may have lost it.
_EVERY = {
    "actions": f"""SELECT signature FROM lesson_counts {_MINE}
                   UNION SELECT signature FROM memories {_MINE} AND text_id <> 0""",
    "causes": f"SELECT cause FROM cause_counts {_MINE} UNION SELECT cause FROM causes {_MINE}",
    "incidents": f"SELECT signature FROM memories {_MINE} AND text_id = 0",
    "features": f"""SELECT feature FROM feature_counts {_MINE}
                    UNION SELECT feature FROM served_counts {_MINE}""",
}


async def spell_out_everything(tx: Transaction, namespace: str) -> None:
    """Replaces the row for everything, if there is one, with rows of all the keys."""
    if not await tx.run(
        f"DELETE FROM stale {_MINE} AND kind = '{EVERYTHING}'", namespace=namespace
    ):
        return
    # Every scope that may have had an incident, from its oldest kept success on.
    failing = await tx.rows(
        f"""SELECT scope, min(at) FILTER (WHERE error IS NULL) FROM outcomes {_MINE} GROUP BY scope
            HAVING count(error) >= {outages.RUNS} AND count(error) < count(*)""",
        namespace=namespace,
    )
    await add_stale(tx, namespace, Stale(scopes=dict(map(tuple, failing))))
    insert = "INSERT INTO stale (namespace, urgent, kind, keys) SELECT :namespace, false, :kind,"
    for kind, keys in _EVERY.items():
        await tx.run(
            f"""{insert} array_agg(key) FROM (
                    SELECT key, row_number() OVER () AS place FROM ({keys}) every (key)) placed
                GROUP BY place / {_KEYS_IN_A_ROW[kind]}""",
            namespace=namespace,
            kind=kind,
        )
    await tx.run(f"{insert} '{{}}'", namespace=namespace, kind="reload")


class Unmined(NamedTuple):
    """A run is mined afresh from this step on."""

    at: float
    event: str
    # It may show that a cause is gone, and so is mined even if none of its steps failed.
    probing: bool = False


# By run and source.
ToMine = Mapping[tuple[str, str], Unmined]


def due_for_mining(seconds: float, backlog: int, behind_it: float) -> str:
    """For `namespaces.with_work`: a run has waited so long, or longer if there is a backlog."""
    return f"""(SELECT {NOW} - queued_at FROM unmined WHERE namespace = name
                ORDER BY number LIMIT 1)
               > CASE WHEN EXISTS (SELECT FROM unfolded WHERE namespace = name OFFSET {backlog})
                      THEN {behind_it} ELSE {seconds} END"""


async def add_unmined(tx: Transaction, namespace: str, runs: ToMine) -> None:
    if runs:
        await tx.run(
            f"""INSERT INTO unmined (namespace, run, source, at, event, probing, shard, queued_at)
                SELECT :namespace, *, hashtext(run) & {SHARDS - 1}, {NOW} FROM unnest(
                    CAST(:runs AS text[]), CAST(:sources AS text[]), CAST(:times AS float8[]),
                    CAST(:events AS text[]), CAST(:probing AS boolean[])) given (run)
                ON CONFLICT DO NOTHING""",
            namespace=namespace,
            runs=[run for run, _ in runs],
            sources=[source for _, source in runs],
            times=[one.at for one in runs.values()],
            events=[one.event for one in runs.values()],
            probing=[one.probing for one in runs.values()],
        )


async def unmined_shards(tx: Transaction, namespace: str, through: int | None) -> dict[int, int]:
    """Each shard that has runs to mine, with its last number. The longest waiting comes first."""
    of_shard = f"FROM unmined {_MINE} AND shard = one AND number <= coalesce(:through, number)"
    rows = await tx.rows(
        f"""SELECT one, (SELECT max(number) {of_shard}) FROM generate_series(0, {SHARDS - 1}) one,
            LATERAL (SELECT number {of_shard} ORDER BY number LIMIT 1) first ORDER BY number""",
        namespace=namespace,
        through=through,
    )
    return dict(map(tuple, rows))


async def take_unmined(tx: Transaction, namespace: str, shard: int, most: int) -> ToMine:
    """A rollback puts them back."""
    rows = await tx.rows(
        f"""DELETE FROM unmined {_MINE} AND run = ANY(ARRAY(
                SELECT run FROM unmined {_MINE} AND shard = :shard ORDER BY number LIMIT :most))
            RETURNING run, source, at, event, probing""",
        namespace=namespace,
        shard=shard,
        most=most,
    )
    probing = {row.run for row in rows if row.probing}
    latest_first = sorted(rows, key=lambda row: -row.at)
    return {(r.run, r.source): Unmined(r.at, r.event, r.run in probing) for r in latest_first}
