"""The tables. A test proves that the migrations add up to exactly this.

Times are seconds since the epoch, a period is a UTC day, and hashes are signed 64-bit numbers.
"""

from typing import Any

from sqlalchemy import (
    ARRAY,
    BigInteger,
    Boolean,
    Column,
    Double,
    Identity,
    Index,
    Integer,
    LargeBinary,
    MetaData,
    PrimaryKeyConstraint,
    SmallInteger,
    Table,
    Text,
    text,
)

metadata = MetaData()

# Marks sort by time and then by hash, which must not depend on the server's locale.
Mark = Text(collation="C")


def table(name: str, key: dict[str, Any], columns: dict[str, Any], *more: Any) -> Table:
    """Every table is keyed by namespace first, and only the columns in `more` may be null."""
    described = {"namespace": Text, **key, **columns}
    return Table(
        name,
        metadata,
        *(Column(column, kind, nullable=False) for column, kind in described.items()),
        *more,
        PrimaryKeyConstraint("namespace", *key),
    )


_COUNTED_BY = {"source": Text, "period": Integer}

# Evidence: written once by ingest.
table(
    "events",
    {"id": Text},
    # The body is text, not jsonb, which would reorder the arguments.
    {
        "version": Integer,
        "kind": Text,
        "source": Text,
        "at": Double,
        "position": BigInteger,
        "body": Text,
    },
    Column("run", Text),
    Column("step", Text),
    Column("subject", Text),
    Column("ok", Boolean),
    Index("events_by_run", "namespace", "run", "at"),
    Index("events_by_time", "at"),
    Index("events_that_start", "namespace", "run", postgresql_where=text("kind = 'run_started'")),
    Index(
        "events_by_parent",
        "namespace",
        text("(body::json ->> 'parent'::text)"),
        postgresql_where=text("kind = 'run_started'"),
    ),
    Index(
        "events_of_subjects", "namespace", "run", "at", postgresql_where=text("subject IS NOT NULL")
    ),
    Index(
        "events_by_subject", "namespace", "subject", postgresql_where=text("subject IS NOT NULL")
    ),
    Index("events_that_failed", "namespace", "source", "at", postgresql_where=text("NOT ok")),
    Index("events_that_warned", "namespace", postgresql_where=text("kind = 'warned'")),
)

# The queues between the stages of learning: count, mine, serve.
table(
    "unfolded",
    {"event": Text},
    # Events of one run share a shard, and workers take different shards of a backlog.
    {"urgent": Boolean, "shard": SmallInteger},
    Column("number", BigInteger, Identity(), nullable=False),
    Column("claimed_at", Double),
    Index("unfolded_in_order", "namespace", "urgent", "number"),
    Index("unfolded_by_shard", "namespace", "urgent", "shard", "number"),
)
table(
    "unmined",
    # The earliest of a run's steps that were counted together, and its time.
    {"run": Text, "event": Text},
    {"source": Text, "at": Double, "probing": Boolean, "shard": SmallInteger, "queued_at": Double},
    Column("number", BigInteger, Identity(), nullable=False),
    Index("unmined_in_order", "namespace", "number"),
    Index("unmined_by_shard", "namespace", "shard", "number"),
)
Table(
    "stale",
    metadata,
    Column("namespace", Text, nullable=False),
    Column("number", BigInteger, Identity(), nullable=False),
    Column("kind", Text, nullable=False),
    Column("urgent", Boolean, nullable=False),
    Column("keys", ARRAY(BigInteger), nullable=False),
    PrimaryKeyConstraint("namespace", "number"),
)

# Counts: sums, minima and maxima, so the order of events cannot matter.
table(
    "feature_counts",
    # By shard too, so that workers do not wait for each other's rows. Each night joins the shards.
    {"feature": BigInteger, **_COUNTED_BY, "shard": SmallInteger},
    {"failed": Integer, "worked": Integer, "latest_failure": Mark},
    # Null in rows from 0.1.0.
    Column("last_seen", Double),
    Column("fleeting", Boolean),
)
table(
    "action_counts",
    {"signature": BigInteger, **_COUNTED_BY},
    {
        "failures": Integer,
        "successes": Integer,
        # The latest few outside any run.
        "worked_at": ARRAY(Double),
    },
    # Null in rows from 0.1.0, whose `worked_at` is of all steps.
    Column("failed_runs", Integer),
    Column("worked_runs", Integer),
    # Marks of the latest few runs.
    Column("worked_in", ARRAY(Text)),
)
table(
    "lesson_counts",
    {"lesson": BigInteger, **_COUNTED_BY},
    {
        "signature": BigInteger,
        "ok": Boolean,
        "recorded": Boolean,
        "frequency": Integer,
        "runs": Integer,
        "severity": Integer,
        "last_seen": Double,
        # The wording is that of the earliest sighting.
        "earliest": Mark,
        "trigger": Text,
        "feedback": Text,
        "outcome": Text,
        "search_text": Text,
        "tripwire": Text,
        # Hashes of its run and subject, so that it can be erased after its event has expired.
        "origins": ARRAY(BigInteger),
    },
    Column("of_subject", Boolean),
    Column("harmful", Boolean),
    Column("about", Text),
    # The key of its cause, and that cause's kind by wording alone.
    Column("cause", BigInteger),
    Column("kind", Text),
    Index("lesson_counts_by_cause", "namespace", "cause"),
    Index("lesson_counts_by_origin", "origins", postgresql_using="gin"),
    Index("lesson_counts_by_action", "namespace", "signature"),
    Index("lesson_counts_tripped", "namespace", postgresql_where=text("tripwire <> ''")),
)
# The columns are those of `CauseCount`.
table(
    "cause_counts",
    {"cause": BigInteger, "place": Text, **_COUNTED_BY},
    {
        **dict.fromkeys(("kind", "family", "operation", "line", "name", "words", "tripwire"), Text),
        **dict.fromkeys(("calls", "runs", "slow"), Integer),
        **dict.fromkeys(("seconds", "lesson"), BigInteger),
        **dict.fromkeys(("sure", "of_subject"), Boolean),
        **dict.fromkeys(("strikes", "tools", "probes", "witnesses"), ARRAY(Text)),
        "last_seen": Double,
        "earliest": Mark,
        "origins": ARRAY(BigInteger),
    },
    Index("cause_counts_by_origin", "origins", postgresql_using="gin"),
    Index("cause_counts_by_probe", "probes", postgresql_using="gin"),
)
table(
    "warning_counts",
    {"lesson": BigInteger, **_COUNTED_BY},
    {
        "given": Integer,
        "blocked": Integer,
        "came_true": Integer,
        "proved_false": Integer,
        "fixed": Integer,
        "last_given": Double,
    },
)
# Hashes of a few subjects that met a rare word, each with that of a run; see store/words.py.
table(
    "word_counts",
    {"word": BigInteger, **_COUNTED_BY},
    {"witnesses": ARRAY(Text)},
    Index("word_counts_by_period", "namespace", "period"),
)
# What each run has been counted for already, as packed hashes.
table("run_counts", {"run": Text, **_COUNTED_BY}, {"counted": LargeBinary})
# The events that taught each lesson. A cause's key stands where a lesson's id does.
table("sightings", {"lesson": BigInteger, "at": Double, "event": Text}, _COUNTED_BY)

# Worked out from the order of steps.
table(
    "fixes",
    {"event": Text, "lesson": BigInteger},
    {
        # `error` is the key of the cause. In rows from 0.1.0 it is the signature of the error.
        **dict.fromkeys(("signature", "error", "key"), BigInteger),
        "text": Text,
        "kind": Text,
        "run": Text,
        "at": Double,
        **_COUNTED_BY,
    },
    Column("hazard", Text),
    # Null for a fix that 0.1.0 mined from events that have since expired.
    Column("unexplained", Boolean),
    # The hash of its run's subject, or 0 for none. Null in rows from 0.1.0.
    Column("subject", BigInteger),
    # Its run's repository or image.
    Column("scope", Text),
    # Set if only the cause serves it: "scope" for a scope's own words, or "fallback".
    Column("reach", Text),
    # The part of `text` that says what to use in place of something else.
    Column("instead", Text),
    Index("fixes_by_action", "namespace", "signature"),
    Index("fixes_by_kind", "namespace", "error", "key"),
    Index("fixes_by_run", "namespace", "run"),
    Index("fixes_by_subject", "namespace", "subject", postgresql_where=text("subject <> 0")),
)
# What a step that worked showed about a cause; see lessons/sequels.py.
table(
    "sequels",
    {"event": Text, "cause": BigInteger},
    {"how": Text, "probe": BigInteger, "place": Text, "run": Text, "at": Double, **_COUNTED_BY},
    Index("sequels_by_cause", "namespace", "cause"),
)
table(
    "outcomes",
    {"scope": BigInteger, "at": Double, "event": Text},
    {"signature": BigInteger, "run": Text, **_COUNTED_BY},
    # Null for a success.
    Column("lesson", BigInteger),
    Column("error", BigInteger),
    # When the incident that it is part of began.
    Column("outage", Double),
    Index(
        "failures_in_order", "namespace", "scope", "at", postgresql_where=text("error IS NOT NULL")
    ),
    Index(
        "outages_by_scope", "namespace", "scope", "at", postgresql_where=text("outage IS NOT NULL")
    ),
    Index(
        "outages_by_action", "namespace", "signature", postgresql_where=text("outage IS NOT NULL")
    ),
)
table(
    "credits",
    {"lesson": BigInteger},
    {"source": Text, "won": Boolean, "at": Double},
    Column("accuser", Text),
    Index("credits_by_source", "namespace", "source"),
)

# A run's parent ("" for none) and the hash of its subject (0 for none), once its events are gone:
# for as long as something of it is left, or an erasure of it is unfinished.
table(
    "run_ties",
    {"run": Text, "parent": Text, "subject": BigInteger},
    {"run_hash": BigInteger, "at": Double},
    Index("run_ties_by_parent", "namespace", "parent"),
    Index("run_ties_by_subject", "namespace", "subject"),
)

# Rulings: not derived from events, so a rebuild keeps them.
table(
    "revocations",
    {"id": Text},
    {"source": Text},
    # All null for a whole source.
    Column("run", Text),
    Column("since", Double),
    Column("until", Double),
)
table(
    "lesson_rulings",
    {"lesson": BigInteger},
    {},
    Column("pinned", Boolean),
    Column("removed_as", Text),
    Column("removed_at", Double),
    Column("removed_by", Text),
    Column("fix", Text),
    Column("rejected_fixes", ARRAY(BigInteger)),
    Column("approved_fix", BigInteger),
    Column("accepted", BigInteger),
    Column("flagged", Boolean),
)
table(
    "links",
    {"lesson": BigInteger},
    {"signature": BigInteger, "root": BigInteger, "compared": Boolean},
    Column("number", BigInteger, Identity(), nullable=False),
    Index("links_by_action", "namespace", "signature"),
    Index("links_by_root", "namespace", "root"),
    Index("links_to_compare", "namespace", "number", postgresql_where=text("NOT compared")),
)

# What is served.
table(
    "served_counts",
    {"feature": BigInteger},
    {"failed": Integer, "worked": Integer, "latest_failure": BigInteger}
    | {"tier": SmallInteger, "last_seen": Double},
)
# The columns are those of `admission.Room`.
table(
    "rooms",
    {},
    {"sizes": ARRAY(Integer), "floors": ARRAY(Double), "spent_until": Double, "rare_until": Double},
)
table(
    "memories",
    {"signature": BigInteger},
    {"firm": Boolean, "last_seen": Double, "text_id": BigInteger, "data": LargeBinary},
    # Its subjects' words, so that it is served afresh when one turns; see `words.as_served`.
    Column("hidden", ARRAY(BigInteger)),
    # An incident has no text.
    Index("memories_of_incidents", "namespace", postgresql_where=text("text_id = 0")),
    Index(
        "memories_hiding",
        "hidden",
        postgresql_using="gin",
        postgresql_where=text("hidden IS NOT NULL"),
    ),
)
table(
    "causes",
    {"cause": BigInteger},
    {"indexed": Boolean, "data": LargeBinary},
    Column("hidden", ARRAY(BigInteger)),
    Index(
        "causes_hiding",
        "hidden",
        postgresql_using="gin",
        postgresql_where=text("hidden IS NOT NULL"),
    ),
)
table(
    "texts",
    {"id": BigInteger},
    {"text": Text, "embedded": Boolean},
    Column("number", BigInteger, Identity(), nullable=False),
    Index("texts_to_embed", "number", postgresql_where=text("NOT embedded")),
)
table("vectors", {"space": Text, "text_id": BigInteger}, {"vector": LargeBinary})

# Intent drift. No row holds any of a run's text.
table(
    "drift_queue",
    {"run": Text, "event": Text},
    {},
    Column("number", BigInteger, Identity(), nullable=False),
)
table(
    "drift_steps",
    {"run": Text, "event": Text},
    {
        "agent": Text,
        "kind": Text,
        "at": Double,
        "basis": Integer,
        "step": Integer,
        "exceeded": Boolean,
    },
    *(Column(name, Double) for name in ("score", "threshold", "distance", "gap")),
    Column("action_taken", Text),
    Column("source_step", Integer),
    Column("evidence", Text),
)
table(
    "drift_runs",
    {"run": Text, "agent": Text},
    {
        **dict.fromkeys(("topology", "version", "archetype", "space", "source"), Text),
        **dict.fromkeys(("at", "threshold", "rate"), Double),
        **dict.fromkeys(("hijacked", "forgotten"), Boolean),
    },
    Column("peak", Double),
    Column("success", Boolean),
    Column("feedback", Boolean),
    Index("drift_runs_by_agent", "namespace", "agent", "at"),
    Index("drift_runs_by_archetype", "namespace", "archetype", "at"),
)

# The feed.
table(
    "namespaces",
    {},
    {
        "epoch": BigInteger,
        "sequence": BigInteger,
        "features_version": Integer,
        # Events of earlier periods have expired, and live on in their counts alone.
        "evidence_from": Integer,
        # The life of the database in which the position was written; see store/namespaces.py.
        "incarnation": Text,
    },
)
table("outbox", {"epoch": BigInteger, "sequence": BigInteger}, {"change": LargeBinary})
