"""Adds tallies to the counts, and reads the counts of features back."""

from array import array
from collections.abc import Collection, Mapping
from typing import Any

from forewarn_shared.lessons.evidence import marked_hash
from forewarn_shared.lessons.memory import STREAK_LIMIT
from forewarn_shared.lessons.tally import RunKey, Tally
from forewarn_workers.store import causes
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.events import IN_PART, Part
from forewarn_workers.store.namespaces import SOURCES, Namespace
from forewarn_workers.store.words import MERGED_WITNESSES

_TABLES = (
    "feature_counts",
    "action_counts",
    "lesson_counts",
    "cause_counts",
    "warning_counts",
    "word_counts",
    "run_counts",
    "fixes",
    "sequels",
    "outcomes",
)


def _merge(key: str, **rules: str) -> str:
    """The conflict clause that combines each column of two rows by its rule."""
    changes = (f"{column} = {rule.format(column)}" for column, rule in rules.items())
    return f"(namespace, {key}, source, period) DO UPDATE SET {', '.join(changes)}"


_SUM = "old.{0} + excluded.{0}"
_MAX = "GREATEST(old.{0}, excluded.{0})"
_MIN = "LEAST(old.{0}, excluded.{0})"
_LATEST = f"ARRAY(SELECT unnest(old.{{0}} || excluded.{{0}}) ORDER BY 1 DESC LIMIT {STREAK_LIMIT})"
_LATEST_RUNS = f"""ARRAY(SELECT max(mark COLLATE "C") FROM unnest(old.{{0}} || excluded.{{0}}) mark
                        GROUP BY right(mark, 16) ORDER BY 1 DESC LIMIT {STREAK_LIMIT})"""
_EARLIEST = "CASE WHEN excluded.earliest < old.earliest THEN excluded.{0} ELSE old.{0} END"

_FEATURES = _merge("feature", failed=_SUM, worked=_SUM, latest_failure=_MAX)
_ACTIONS = _merge(
    "signature",
    failures=_SUM,
    successes=_SUM,
    failed_runs=_SUM,
    worked_runs=_SUM,
    worked_in=_LATEST_RUNS,
    worked_at=_LATEST,
)
_WORDS = _merge("word", witnesses=MERGED_WITNESSES)
_LESSONS = _merge(
    "lesson",
    frequency=_SUM,
    runs=_SUM,
    severity=_MAX,
    last_seen=_MAX,
    earliest=_MIN,
    trigger=_EARLIEST,
    feedback=_EARLIEST,
    outcome=_EARLIEST,
    search_text=_EARLIEST,
    tripwire=_EARLIEST,
    origins=_EARLIEST,
    of_subject=_EARLIEST,
    harmful=_EARLIEST,
    about=_EARLIEST,
    cause=_EARLIEST,
    kind=_EARLIEST,
)
_WARNINGS = _merge(
    "lesson",
    given=_SUM,
    blocked=_SUM,
    came_true=_SUM,
    proved_false=_SUM,
    fixed=_SUM,
    last_given=_MAX,
)
_RUNS = _merge("run", counted="old.{0} || excluded.{0}")


async def counted_for(
    tx: Transaction, namespace: str, runs: Collection[RunKey]
) -> dict[RunKey, set[int]]:
    if not runs:
        return {}
    rows = await tx.rows(
        """SELECT run, source, period, counted FROM run_counts
           WHERE namespace = :namespace AND run = ANY(:runs) AND period = ANY(:periods)""",
        namespace=namespace,
        runs=list({run for run, _, _ in runs}),
        periods=list({period for _, _, period in runs}),
    )
    return {(run, source, period): set(array("q", data)) for run, source, period, data in rows}


async def add(tx: Transaction, namespace: str, tally: Tally) -> None:
    def rows(key: str, counts: Mapping[Any, Any]) -> list[dict[str, Any]]:
        return [
            {key: name, "source": source, "period": period, **vars(count)}
            for (name, source, period), count in counts.items()
        ]

    if tally.features:
        # By far the most rows, so they go as arrays rather than as JSON.
        features, sources, periods = zip(*tally.features, strict=True)
        counts = tally.features.values()
        await tx.run(
            f"""INSERT INTO feature_counts AS old SELECT :namespace, * FROM unnest(
                    CAST(:features AS bigint[]), CAST(:sources AS text[]), CAST(:periods AS int[]),
                    CAST(:failed AS int[]), CAST(:worked AS int[]), CAST(:latest AS text[]))
                ON CONFLICT {_FEATURES}""",
            namespace=namespace,
            features=features,
            sources=sources,
            periods=periods,
            failed=[count.failed for count in counts],
            worked=[count.worked for count in counts],
            latest=[count.latest_failure for count in counts],
        )
    await tx.insert("action_counts", namespace, rows("signature", tally.actions), _ACTIONS)
    await tx.insert("lesson_counts", namespace, rows("lesson", tally.lessons), _LESSONS)
    await causes.add(tx, namespace, tally.causes)
    await tx.insert("warning_counts", namespace, rows("lesson", tally.warnings), _WARNINGS)
    await tx.insert("word_counts", namespace, rows("word", tally.words), _WORDS)
    await tx.insert("outcomes", namespace, tally.outcomes, "DO NOTHING")
    newly_counted = (
        {"run": run, "source": source, "period": period, "counted": array("q", new).tobytes()}
        for (run, source, period), new in tally.newly_counted.items()
    )
    await tx.insert("run_counts", namespace, newly_counted, _RUNS)


async def feature_totals(
    tx: Transaction, namespace: Namespace, features: list[int] | None = None
) -> list[tuple[int, int, int, int]]:
    """Sums over sources and periods, as the feed carries them; by default, of every feature."""
    if features == []:
        return []
    rows = await tx.rows(
        f"""SELECT feature, sum(failed), sum(worked), max(latest_failure) FROM feature_counts
            WHERE namespace = :namespace AND source <> ALL(:left_out)
                  {"" if features is None else "AND feature = ANY(:features)"}
            GROUP BY feature ORDER BY feature""",
        namespace=namespace.name,
        left_out=namespace.left_out,
        features=features,
    )
    return [(feature, failed, worked, marked_hash(mark)) for feature, failed, worked, mark in rows]


async def clear(tx: Transaction, namespace: str, part: Part) -> None:
    for table in _TABLES:
        sql = f"DELETE FROM {table} WHERE namespace = :namespace AND {IN_PART}"
        await tx.run(sql, namespace=namespace, **part._asdict())


async def forget_runs(tx: Transaction, namespace: str, before_period: int) -> None:
    await tx.run(
        "DELETE FROM run_counts WHERE namespace = :namespace AND period < :period",
        namespace=namespace,
        period=before_period,
    )


async def repeated_sightings(tx: Transaction, namespace: Namespace) -> int:
    """Every sighting of a lesson but its first. Merged phrasings are one lesson."""
    repeats: int = await tx.value(
        f"""SELECT coalesce(sum(frequency), 0) - count(DISTINCT coalesce(root, lesson))
            FROM lesson_counts LEFT JOIN links USING (namespace, lesson) WHERE {SOURCES}""",
        **namespace.scope,
    )
    return repeats
