"""The first schema."""

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None


def upgrade() -> None:
    op.create_table(
        "action_counts",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("signature", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("successes", sa.Integer(), nullable=False),
        sa.Column("worked_at", sa.ARRAY(sa.Double()), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "signature", "source", "period"),
    )
    op.create_table(
        "activity",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("minute", sa.Integer(), nullable=False),
        sa.Column("steps", sa.BigInteger(), nullable=False),
        sa.Column("failures", sa.BigInteger(), nullable=False),
        sa.Column("warnings", sa.BigInteger(), nullable=False),
        sa.Column("heeded", sa.BigInteger(), nullable=False),
        sa.Column("proved_right", sa.BigInteger(), nullable=False),
        sa.Column("proved_wrong", sa.BigInteger(), nullable=False),
        sa.Column("loops", sa.BigInteger(), nullable=False),
        sa.Column("loops_stopped", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "minute"),
    )
    op.create_table(
        "announcements",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("type", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("state", sa.Text(), nullable=False),
        sa.Column("attempts", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("due", sa.Double(), nullable=False),
        sa.Column("run", sa.Text(), nullable=True),
        sa.Column("scope", sa.BigInteger(), nullable=True),
        sa.Column("closed_at", sa.Double(), nullable=True),
        sa.Column("problem", sa.Text(), nullable=True),
        sa.Column("number", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "id"),
    )
    op.create_index("announcements_by_time", "announcements", ["at"])
    op.create_index(
        "announcements_of_incidents",
        "announcements",
        ["namespace"],
        postgresql_where=sa.text("scope IS NOT NULL"),
    )
    op.create_index(
        "announcements_waiting",
        "announcements",
        ["number"],
        postgresql_where=sa.text("state = 'waiting'"),
    )
    op.create_table(
        "api_keys",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("hash", sa.LargeBinary(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("role", sa.Text(), nullable=False),
        sa.Column("created_at", sa.Double(), nullable=False),
        sa.Column("revoked_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "id"),
    )
    op.create_index("api_keys_by_hash", "api_keys", ["hash"])
    op.create_table(
        "arrivals",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("runs", sa.ARRAY(sa.Text()), nullable=True),
        sa.Column("minutes", sa.ARRAY(sa.Integer()), nullable=True),
        sa.Column("due", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "number"),
    )
    op.create_table(
        "audit",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("action", sa.Text(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("details", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=True),
        sa.Column("key_id", sa.BigInteger(), nullable=True),
        sa.Column("fact", sa.Text(), nullable=True),
        sa.Column("lesson", sa.BigInteger(), nullable=True),
        sa.Column("run", sa.Text(), nullable=True),
        sa.Column("number", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "id"),
    )
    op.create_index("audit_by_actor", "audit", ["namespace", "actor", "number"])
    op.create_index("audit_by_key_id", "audit", ["namespace", "key_id", "number"])
    op.create_index("audit_by_lesson", "audit", ["namespace", "lesson", "number"])
    op.create_index("audit_by_run", "audit", ["namespace", "run", "number"])
    op.create_index("audit_by_source", "audit", ["namespace", "source", "number"])
    op.create_index("audit_in_order", "audit", ["namespace", "number"])
    op.create_index(
        "audit_of_quarantines",
        "audit",
        ["at"],
        postgresql_where=sa.text("action IN ('quarantine', 'lesson_quarantined')"),
    )
    op.create_table(
        "controls",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("name", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("actor", sa.Text(), nullable=False),
        sa.Column("body", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "kind", "name"),
    )
    op.create_table(
        "credits",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("lesson", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("won", sa.Boolean(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "lesson"),
    )
    op.create_index("credits_by_source", "credits", ["namespace", "source"])
    op.create_table(
        "drift_queue",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "run", "event"),
    )
    op.create_table(
        "drift_runs",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("topology", sa.Text(), nullable=False),
        sa.Column("version", sa.Text(), nullable=False),
        sa.Column("archetype", sa.Text(), nullable=False),
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("threshold", sa.Double(), nullable=False),
        sa.Column("rate", sa.Double(), nullable=False),
        sa.Column("hijacked", sa.Boolean(), nullable=False),
        sa.Column("forgotten", sa.Boolean(), nullable=False),
        sa.Column("peak", sa.Double(), nullable=True),
        sa.Column("success", sa.Boolean(), nullable=True),
        sa.Column("feedback", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "run", "agent"),
    )
    op.create_index("drift_runs_by_agent", "drift_runs", ["namespace", "agent", "at"])
    op.create_index("drift_runs_by_archetype", "drift_runs", ["namespace", "archetype", "at"])
    op.create_table(
        "drift_steps",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("basis", sa.Integer(), nullable=False),
        sa.Column("step", sa.Integer(), nullable=False),
        sa.Column("exceeded", sa.Boolean(), nullable=False),
        sa.Column("score", sa.Double(), nullable=True),
        sa.Column("threshold", sa.Double(), nullable=True),
        sa.Column("distance", sa.Double(), nullable=True),
        sa.Column("gap", sa.Double(), nullable=True),
        sa.Column("action_taken", sa.Text(), nullable=True),
        sa.Column("source_step", sa.Integer(), nullable=True),
        sa.Column("evidence", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "run", "event"),
    )
    op.create_index(
        "drift_steps_that_drifted",
        "drift_steps",
        ["namespace", "run"],
        postgresql_where=sa.text("exceeded OR source_step IS NOT NULL"),
    )
    op.create_table(
        "events",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("version", sa.Integer(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("position", sa.BigInteger(), nullable=False),
        sa.Column("body", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=True),
        sa.Column("step", sa.Text(), nullable=True),
        sa.Column("subject", sa.Text(), nullable=True),
        sa.Column("ok", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "id"),
    )
    op.create_index("events_by_run", "events", ["namespace", "run", "at"])
    op.create_index("events_by_time", "events", ["at"])
    op.create_index(
        "events_that_warned", "events", ["namespace"], postgresql_where=sa.text("kind = 'warned'")
    )
    op.create_table(
        "fact_outcomes",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("request", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "request"),
    )
    op.create_index("fact_outcomes_by_time", "fact_outcomes", ["namespace", "at"])
    op.create_table(
        "fact_reservations",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("token", sa.Text(), nullable=False),
        sa.Column("slot", sa.BigInteger(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "token"),
    )
    op.create_index("fact_reservations_by_expiry", "fact_reservations", ["namespace", "expires_at"])
    op.create_index("fact_reservations_by_slot", "fact_reservations", ["namespace", "slot"])
    op.create_table(
        "facts",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("subject", sa.Text(), nullable=False),
        sa.Column("key", sa.Text(), nullable=False),
        sa.Column("key_id", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("text_id", sa.BigInteger(), nullable=False),
        sa.Column("status", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("via", sa.Text(), nullable=False),
        sa.Column("importance", sa.Double(), nullable=False),
        sa.Column("half_life", sa.Double(), nullable=False),
        sa.Column("tags", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("polarity", sa.Text(), nullable=False),
        sa.Column("written_at", sa.Double(), nullable=False),
        sa.Column("renewed_at", sa.Double(), nullable=False),
        sa.Column("replaces", sa.Boolean(), nullable=False),
        sa.Column("tripped", sa.Boolean(), nullable=False),
        sa.Column("notes", sa.ARRAY(sa.Text()), nullable=False),
        sa.Column("run", sa.Text(), nullable=True),
        sa.Column("rank", sa.BigInteger(), nullable=True),
        sa.Column("expires_at", sa.Double(), nullable=True),
        sa.Column("reason", sa.Text(), nullable=True),
        sa.Column("deleted_by", sa.Text(), nullable=True),
        sa.Column("deleted_run", sa.Text(), nullable=True),
        sa.Column("deleted_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "id"),
    )
    op.create_index("facts_by_key", "facts", ["namespace", "key_id", "status"])
    op.create_index("facts_by_source", "facts", ["namespace", "source", "written_at"])
    op.create_index("facts_by_status", "facts", ["namespace", "status", "subject"])
    op.create_table(
        "feature_counts",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("feature", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("failed", sa.Integer(), nullable=False),
        sa.Column("worked", sa.Integer(), nullable=False),
        sa.Column("latest_failure", sa.Text(collation="C"), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "feature", "source", "period"),
    )
    op.create_table(
        "fixes",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("lesson", sa.BigInteger(), nullable=False),
        sa.Column("signature", sa.BigInteger(), nullable=False),
        sa.Column("error", sa.BigInteger(), nullable=False),
        sa.Column("key", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("hazard", sa.Text(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "event", "lesson"),
    )
    op.create_index("fixes_by_action", "fixes", ["namespace", "signature"])
    op.create_index("fixes_by_kind", "fixes", ["namespace", "error", "key"])
    op.create_table(
        "lag_samples",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("minute", sa.Integer(), nullable=False),
        sa.Column("waiting", sa.BigInteger(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "minute"),
    )
    op.create_table(
        "ledger",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("writes", sa.Integer(), nullable=False),
        sa.Column("wins", sa.Integer(), nullable=False),
        sa.Column("losses", sa.Integer(), nullable=False),
        sa.Column("tombstones", sa.Integer(), nullable=False),
        sa.Column("quarantines", sa.Integer(), nullable=False),
        sa.Column("last_active", sa.Double(), nullable=False),
        sa.Column("last_decided", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "source"),
    )
    op.create_table(
        "lesson_counts",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("lesson", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("signature", sa.BigInteger(), nullable=False),
        sa.Column("ok", sa.Boolean(), nullable=False),
        sa.Column("recorded", sa.Boolean(), nullable=False),
        sa.Column("frequency", sa.Integer(), nullable=False),
        sa.Column("runs", sa.Integer(), nullable=False),
        sa.Column("severity", sa.Integer(), nullable=False),
        sa.Column("last_seen", sa.Double(), nullable=False),
        sa.Column("earliest", sa.Text(collation="C"), nullable=False),
        sa.Column("trigger", sa.Text(), nullable=False),
        sa.Column("feedback", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("search_text", sa.Text(), nullable=False),
        sa.Column("tripwire", sa.Text(), nullable=False),
        sa.Column("origins", sa.ARRAY(sa.BigInteger()), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "lesson", "source", "period"),
    )
    op.create_index("lesson_counts_by_action", "lesson_counts", ["namespace", "signature"])
    op.create_index(
        "lesson_counts_tripped",
        "lesson_counts",
        ["namespace"],
        postgresql_where=sa.text("tripwire <> ''"),
    )
    op.create_table(
        "lesson_rulings",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("lesson", sa.BigInteger(), nullable=False),
        sa.Column("pinned", sa.Boolean(), nullable=True),
        sa.Column("removed_as", sa.Text(), nullable=True),
        sa.Column("removed_at", sa.Double(), nullable=True),
        sa.Column("removed_by", sa.Text(), nullable=True),
        sa.Column("fix", sa.Text(), nullable=True),
        sa.Column("rejected_fixes", sa.ARRAY(sa.BigInteger()), nullable=True),
        sa.Column("approved_fix", sa.BigInteger(), nullable=True),
        sa.Column("accepted", sa.BigInteger(), nullable=True),
        sa.Column("flagged", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "lesson"),
    )
    op.create_table(
        "links",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("lesson", sa.BigInteger(), nullable=False),
        sa.Column("signature", sa.BigInteger(), nullable=False),
        sa.Column("root", sa.BigInteger(), nullable=False),
        sa.Column("compared", sa.Boolean(), nullable=False),
        sa.Column("number", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "lesson"),
    )
    op.create_index("links_by_action", "links", ["namespace", "signature"])
    op.create_index("links_by_root", "links", ["namespace", "root"])
    op.create_index(
        "links_to_compare",
        "links",
        ["namespace", "number"],
        postgresql_where=sa.text("NOT compared"),
    )
    op.create_table(
        "memories",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("signature", sa.BigInteger(), nullable=False),
        sa.Column("firm", sa.Boolean(), nullable=False),
        sa.Column("last_seen", sa.Double(), nullable=False),
        sa.Column("text_id", sa.BigInteger(), nullable=False),
        sa.Column("data", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "signature"),
    )
    op.create_table(
        "namespaces",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("features_version", sa.Integer(), nullable=False),
        sa.Column("evidence_from", sa.Integer(), nullable=False),
        sa.Column("unsent", sa.LargeBinary(), nullable=False),
        sa.Column("counts_sent_at", sa.Double(), nullable=False),
        sa.Column("incarnation", sa.Text(), nullable=False),
        sa.PrimaryKeyConstraint("namespace"),
    )
    op.create_table(
        "outbox",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("epoch", sa.BigInteger(), nullable=False),
        sa.Column("sequence", sa.BigInteger(), nullable=False),
        sa.Column("change", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "epoch", "sequence"),
    )
    op.create_table(
        "outcomes",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("scope", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("signature", sa.BigInteger(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("lesson", sa.BigInteger(), nullable=True),
        sa.Column("error", sa.BigInteger(), nullable=True),
        sa.Column("outage", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "scope", "at", "event"),
    )
    op.create_index(
        "failures_in_order",
        "outcomes",
        ["namespace", "scope", "at"],
        postgresql_where=sa.text("error IS NOT NULL"),
    )
    op.create_index(
        "outages_by_action",
        "outcomes",
        ["namespace", "signature"],
        postgresql_where=sa.text("outage IS NOT NULL"),
    )
    op.create_index(
        "outages_by_scope",
        "outcomes",
        ["namespace", "scope", "at"],
        postgresql_where=sa.text("outage IS NOT NULL"),
    )
    op.create_table(
        "revocations",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=True),
        sa.Column("since", sa.Double(), nullable=True),
        sa.Column("until", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "id"),
    )
    op.create_table(
        "run_counts",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("counted", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "run", "source", "period"),
    )
    op.create_table(
        "run_summaries",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("minute", sa.Integer(), nullable=False),
        sa.Column("began", sa.Double(), nullable=False),
        sa.Column("last_at", sa.Double(), nullable=False),
        sa.Column("summarised_at", sa.Double(), nullable=False),
        sa.Column("agent", sa.Text(), nullable=False),
        sa.Column("outcome", sa.Text(), nullable=False),
        sa.Column("loop", sa.Text(), nullable=False),
        sa.Column("events", sa.Integer(), nullable=False),
        sa.Column("blocked", sa.Integer(), nullable=False),
        sa.Column("steps", sa.Integer(), nullable=False),
        sa.Column("failures", sa.Integer(), nullable=False),
        sa.Column("warnings", sa.Integer(), nullable=False),
        sa.Column("heeded", sa.Integer(), nullable=False),
        sa.Column("proved_right", sa.Integer(), nullable=False),
        sa.Column("proved_wrong", sa.Integer(), nullable=False),
        sa.Column("loops", sa.Integer(), nullable=False),
        sa.Column("loops_stopped", sa.Integer(), nullable=False),
        sa.Column("finished", sa.Boolean(), nullable=False),
        sa.Column("minutes", sa.ARRAY(sa.Integer()), nullable=False),
        sa.Column("cost", sa.Double(), nullable=True),
        sa.Column("tokens", sa.Double(), nullable=True),
        sa.Column("interrupted_at", sa.Double(), nullable=True),
        sa.Column("parent", sa.Text(), nullable=True),
        sa.Column("experiment", sa.Text(), nullable=True),
        sa.Column("family", sa.Text(), nullable=True),
        sa.Column("held_out", sa.Boolean(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "run", "minute"),
    )
    op.create_index("runs_in_order", "run_summaries", ["namespace", "began", "run"])
    op.create_index(
        "runs_interrupted",
        "run_summaries",
        ["interrupted_at"],
        postgresql_where=sa.text("interrupted_at > 0"),
    )
    op.create_table(
        "sign_ins",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("hash", sa.LargeBinary(), nullable=False),
        sa.Column("kind", sa.Text(), nullable=False),
        sa.Column("api_key", sa.Text(), nullable=False),
        sa.Column("expires_at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "hash"),
    )
    op.create_index("sign_ins_by_hash", "sign_ins", ["hash"])
    op.create_table(
        "texts",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("id", sa.BigInteger(), nullable=False),
        sa.Column("text", sa.Text(), nullable=False),
        sa.Column("embedded", sa.Boolean(), nullable=False),
        sa.Column("number", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "id"),
    )
    op.create_index("texts_to_embed", "texts", ["number"], postgresql_where=sa.text("NOT embedded"))
    op.create_table(
        "unfolded",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("event", sa.Text(), nullable=False),
        sa.Column("number", sa.BigInteger(), sa.Identity(always=False), nullable=False),
        sa.Column("claimed_at", sa.Double(), nullable=True),
        sa.PrimaryKeyConstraint("namespace", "event"),
    )
    op.create_index("unfolded_in_order", "unfolded", ["namespace", "number"])
    op.create_table(
        "vectors",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("space", sa.Text(), nullable=False),
        sa.Column("text_id", sa.BigInteger(), nullable=False),
        sa.Column("vector", sa.LargeBinary(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "space", "text_id"),
    )
    op.create_table(
        "warning_counts",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("lesson", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("given", sa.Integer(), nullable=False),
        sa.Column("blocked", sa.Integer(), nullable=False),
        sa.Column("came_true", sa.Integer(), nullable=False),
        sa.Column("proved_false", sa.Integer(), nullable=False),
        sa.Column("fixed", sa.Integer(), nullable=False),
        sa.Column("last_given", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "lesson", "source", "period"),
    )
    # Statistics would say that a new namespace has no rows, and the planner would then take any
    # index that starts with it, scanning the whole namespace for each lookup.
    for table in (
        "action_counts",
        "activity",
        "announcements",
        "api_keys",
        "arrivals",
        "audit",
        "controls",
        "credits",
        "drift_queue",
        "drift_runs",
        "drift_steps",
        "events",
        "fact_outcomes",
        "fact_reservations",
        "facts",
        "feature_counts",
        "fixes",
        "lag_samples",
        "ledger",
        "lesson_counts",
        "lesson_rulings",
        "links",
        "memories",
        "namespaces",
        "outbox",
        "outcomes",
        "revocations",
        "run_counts",
        "run_summaries",
        "sign_ins",
        "texts",
        "unfolded",
        "vectors",
        "warning_counts",
    ):
        op.execute(f"ALTER TABLE {table} ALTER COLUMN namespace SET STATISTICS 0")
