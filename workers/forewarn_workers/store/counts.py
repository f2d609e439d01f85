"""Adds tallies to the counts."""

from array import array
from collections.abc import Collection, Mapping
from typing import Any, NamedTuple

from forewarn_shared.lessons.causes import MOST_OF, SUMS, CauseCount
from forewarn_shared.lessons.memory import STREAK_LIMIT
from forewarn_shared.lessons.tally import RunKey, Tally
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import SOURCES, Namespace
from forewarn_workers.store.words import MERGED_WITNESSES

SUM = "old.{0} + excluded.{0}"
_MAX = "GREATEST(old.{0}, excluded.{0})"
_MIN = "LEAST(old.{0}, excluded.{0})"
_LATEST = f"ARRAY(SELECT unnest(old.{{0}} || excluded.{{0}}) ORDER BY 1 DESC LIMIT {STREAK_LIMIT})"
_LATEST_RUNS = f"""ARRAY(SELECT max(mark COLLATE "C") FROM unnest(old.{{0}} || excluded.{{0}}) mark
                        GROUP BY right(mark, 16) ORDER BY 1 DESC LIMIT {STREAK_LIMIT})"""
_LOWEST = """ARRAY(SELECT DISTINCT one COLLATE "C" FROM unnest(old.{0} || excluded.{0}) one
                   ORDER BY 1 LIMIT %d)"""
_EARLIEST = "CASE WHEN excluded.earliest < old.earliest THEN excluded.{0} ELSE old.{0} END"


class Counts(NamedTuple):
    """A table of counts, with the rule by which each column of two rows is combined."""

    table: str
    # The attribute of a `Tally` that holds its rows, and the columns of that one's keys.
    tallied: str
    key: tuple[str, ...]
    rules: Mapping[str, str]

    @property
    def sums(self) -> list[str]:
        return [name for name, rule in self.rules.items() if rule == SUM]

    @property
    def merge(self) -> str:
        """The conflict clause."""
        changes = ", ".join(f"{name} = {rule.format(name)}" for name, rule in self.rules.items())
        return f"ON CONSTRAINT {self.table}_pkey DO UPDATE SET {changes}"

    def rows(self, tally: Tally) -> list[dict[str, Any]]:
        """In one order for all workers, so that two batches cannot deadlock."""
        counts = sorted(getattr(tally, self.tallied).items(), key=lambda pair: pair[0])
        return [dict(zip(self.key, key, strict=True)) | vars(count) for key, count in counts]


def _each(rule: str, names: str) -> dict[str, str]:
    return dict.fromkeys(names.split(), rule)


_BY = ("source", "period")
FEATURES = Counts(
    "feature_counts",
    "features",
    ("feature", *_BY),
    _each(SUM, "failed worked") | _each(_MAX, "latest_failure last_seen fleeting"),
)
ACTIONS = Counts(
    "action_counts",
    "actions",
    ("signature", *_BY),
    _each(SUM, "failures successes failed_runs worked_runs")
    | {"worked_in": _LATEST_RUNS, "worked_at": _LATEST},
)
LESSONS = Counts(
    "lesson_counts",
    "lessons",
    ("lesson", *_BY),
    _each(SUM, "frequency runs")
    | {"severity": _MAX, "last_seen": _MAX, "earliest": _MIN}
    | _each(_EARLIEST, "trigger feedback outcome search_text tripwire origins of_subject")
    | _each(_EARLIEST, "harmful about cause kind"),
)
CAUSES = Counts(
    "cause_counts",
    "causes",
    ("cause", "place", *_BY),
    dict.fromkeys(CauseCount.__annotations__, _EARLIEST)
    | dict.fromkeys(SUMS, SUM)
    | _each(_MAX, "last_seen of_subject")
    | {name: _LOWEST % most for name, most in MOST_OF.items()},
)
WARNINGS = Counts(
    "warning_counts",
    "warnings",
    ("lesson", *_BY),
    _each(SUM, "given blocked came_true proved_false fixed") | {"last_given": _MAX},
)
WORDS = Counts("word_counts", "words", ("word", *_BY), {"witnesses": MERGED_WITNESSES})
COUNTS = (FEATURES, ACTIONS, LESSONS, CAUSES, WARNINGS, WORDS)


async def hold_runs(
    tx: Transaction, namespace: str, runs: Collection[RunKey]
) -> dict[RunKey, set[int]]:
    """What each has been counted for. No other worker counts for them until the commit."""
    rows = await tx.insert(
        "run_counts",
        namespace,
        (_run_row(run, ()) for run in sorted(runs)),
        """(namespace, run, source, period) DO UPDATE SET period = old.period
           RETURNING run, source, period, counted""",
    )
    return {(run, source, period): set(array("q", data)) for run, source, period, data in rows}


def _run_row(run: RunKey, counted: Collection[int]) -> dict[str, Any]:
    return dict(zip(("run", *_BY), run, strict=True), counted=array("q", counted).tobytes())


async def add(tx: Transaction, namespace: str, tally: Tally, shard: int = 0) -> None:
    """The rows that other workers may want come last, so that they are locked least long."""
    await tx.insert(
        "run_counts",
        namespace,
        (_run_row(*one) for one in tally.newly_counted.items()),
        "(namespace, run, source, period) DO UPDATE SET counted = old.counted || excluded.counted",
    )
    await tx.insert("outcomes", namespace, tally.outcomes, "DO NOTHING")
    await tx.insert("sightings", namespace, tally.sightings, "DO NOTHING")
    await add_counts(tx, namespace, tally, shard)


async def add_counts(tx: Transaction, namespace: str, tally: Tally, shard: int = 0) -> None:
    others = [(counts, counts.rows(tally)) for counts in COUNTS if counts is not FEATURES]
    if tally.features:
        # By far the most rows, so they go as arrays rather than as JSON.
        features, sources, periods = zip(*tally.features, strict=True)
        found = tally.features.values()
        await tx.run(
            f"""INSERT INTO feature_counts AS old (namespace, shard, feature, source, period,
                    failed, worked, latest_failure, last_seen, fleeting)
                SELECT :namespace, :shard, * FROM unnest(
                    CAST(:features AS bigint[]), CAST(:sources AS text[]), CAST(:periods AS int[]),
                    CAST(:failed AS int[]), CAST(:worked AS int[]), CAST(:latest AS text[]),
                    CAST(:times AS float8[]), CAST(:fleeting AS boolean[]))
                ORDER BY 3, 4, 5 ON CONFLICT {FEATURES.merge}""",
            namespace=namespace,
            shard=shard,
            features=features,
            sources=sources,
            periods=periods,
            failed=[count.failed for count in found],
            worked=[count.worked for count in found],
            latest=[count.latest_failure for count in found],
            times=[count.last_seen for count in found],
            fleeting=[count.fleeting for count in found],
        )
    for counts, rows in others:
        await tx.insert(counts.table, namespace, rows, counts.merge)


async def repeated_sightings(tx: Transaction, namespace: Namespace) -> int:
    """Every sighting of a lesson but its first. Merged phrasings are one lesson."""
    repeats: int = await tx.value(
        f"""SELECT coalesce(sum(frequency), 0) - count(DISTINCT coalesce(root, lesson))
            FROM lesson_counts LEFT JOIN links USING (namespace, lesson) WHERE {SOURCES}""",
        **namespace.scope,
    )
    return repeats
