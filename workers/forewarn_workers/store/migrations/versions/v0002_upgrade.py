"""From the schema of 0.1.0 to that of 0.2.0. Each change is one function."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _give_fixes_their_kind()
    _count_words_by_subject()
    _count_evidence_in_runs()
    _keep_ties_between_runs()
    _index_lineage()
    _keep_second_writes()
    _tell_harm_marks_apart()
    _name_the_commands_of_lessons()
    _count_causes()
    _count_the_three_moments()
    _learn_in_stages()
    _index_erasure()


def _give_fixes_their_kind() -> None:
    op.add_column("fixes", sa.Column("kind", sa.Text()))
    op.execute(
        "UPDATE fixes SET kind = CASE WHEN text LIKE 'first %' THEN 'prepare' ELSE 'change' END"
    )
    op.alter_column("fixes", "kind", nullable=False)
    op.add_column("fixes", sa.Column("unexplained", sa.Boolean()))
    op.add_column("fixes", sa.Column("scope", sa.Text()))
    op.add_column("fixes", sa.Column("reach", sa.Text()))
    op.add_column("fixes", sa.Column("instead", sa.Text()))


def _count_the_three_moments() -> None:
    for table, kind in ("activity", sa.BigInteger), ("run_summaries", sa.Integer):
        for name in "briefings", "hints", "holds":
            op.add_column(table, sa.Column(name, kind(), nullable=False, server_default="0"))
            op.alter_column(table, name, server_default=None)
    for name in "briefed", "places":
        op.add_column("run_summaries", sa.Column(name, sa.ARRAY(sa.BigInteger())))
    op.create_index("runs_by_briefing", "run_summaries", ["briefed"], postgresql_using="gin")
    # 0.1.0 took the hit of a rule for a warning, so every run is added up again.
    op.execute(
        """INSERT INTO arrivals (namespace, runs, minutes)
           SELECT namespace, array_agg(run) FILTER (WHERE run <> ''),
                  array_agg(minute) FILTER (WHERE run = '')
           FROM (SELECT *, row_number() OVER () AS place FROM run_summaries) numbered
           GROUP BY namespace, place / 20"""
    )


def _count_words_by_subject() -> None:
    op.create_table(
        "word_counts",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("word", sa.BigInteger(), nullable=False),
        sa.Column("source", sa.Text(), nullable=False),
        sa.Column("period", sa.Integer(), nullable=False),
        sa.Column("witnesses", sa.ARRAY(sa.Text()), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "word", "source", "period"),
    )
    op.add_column("lesson_counts", sa.Column("of_subject", sa.Boolean()))
    op.add_column("fixes", sa.Column("subject", sa.BigInteger()))
    op.add_column("memories", sa.Column("hidden", sa.ARRAY(sa.BigInteger())))
    op.create_index(
        "memories_hiding",
        "memories",
        ["hidden"],
        postgresql_using="gin",
        postgresql_where=sa.text("hidden IS NOT NULL"),
    )


def _count_evidence_in_runs() -> None:
    op.add_column("action_counts", sa.Column("failed_runs", sa.Integer()))
    op.add_column("action_counts", sa.Column("worked_runs", sa.Integer()))
    op.add_column("action_counts", sa.Column("worked_in", sa.ARRAY(sa.Text())))
    op.add_column("credits", sa.Column("accuser", sa.Text()))


def _keep_ties_between_runs() -> None:
    op.create_table(
        "run_ties",
        sa.Column("namespace", sa.Text(), nullable=False),
        sa.Column("run", sa.Text(), nullable=False),
        sa.Column("parent", sa.Text(), nullable=False),
        sa.Column("subject", sa.BigInteger(), nullable=False),
        sa.Column("run_hash", sa.BigInteger(), nullable=False),
        sa.Column("at", sa.Double(), nullable=False),
        sa.PrimaryKeyConstraint("namespace", "run", "parent", "subject"),
    )


def _keep_second_writes() -> None:
    """0.1.0 noted only in the audit that another source had written the same value."""
    op.execute(
        """INSERT INTO facts
           SELECT (jsonb_populate_record(f, jsonb_build_object(
                       'id', left(a.id, 16), 'source', a.actor, 'run', a.run, 'via', 'repeat',
                       'written_at', a.at, 'notes', '{}'::text[],
                       'status', CASE f.status WHEN 'superseded' THEN f.status ELSE 'repeated' END
                  ))).*
           FROM (SELECT DISTINCT ON (namespace, fact, actor) * FROM audit
                 WHERE action = 'restate' ORDER BY namespace, fact, actor, number DESC) a
           JOIN facts f ON (f.namespace, f.id) = (a.namespace, a.fact)
           WHERE a.actor <> f.source AND f.rank IS NOT NULL
           ON CONFLICT DO NOTHING"""
    )


def _tell_harm_marks_apart() -> None:
    """Old rows are filled in, and old ids carried over, by the namespace's first rebuild."""
    op.add_column("lesson_counts", sa.Column("harmful", sa.Boolean()))


def _index_lineage() -> None:
    starts = "WHERE kind = 'run_started'"
    for name, rest in {
        "events_that_start": f"(namespace, run) {starts}",
        "events_by_parent": f"(namespace, (body::json ->> 'parent')) {starts}",
        "events_of_subjects": "(namespace, run, at) WHERE subject IS NOT NULL",
    }.items():
        op.execute(f"CREATE INDEX {name} ON events {rest}")


def _name_the_commands_of_lessons() -> None:
    op.add_column("lesson_counts", sa.Column("about", sa.Text()))


def _count_causes() -> None:
    """They are filled in by the namespace's first rebuild."""
    for statement in (
        "ALTER TABLE lesson_counts ADD cause bigint, ADD kind text",
        "CREATE INDEX lesson_counts_by_cause ON lesson_counts (namespace, cause)",
        """CREATE TABLE cause_counts (
               namespace text, cause bigint, place text, source text, period int,
               kind text NOT NULL, family text NOT NULL, operation text NOT NULL,
               line text NOT NULL, name text NOT NULL, words text NOT NULL, tripwire text NOT NULL,
               calls int NOT NULL, runs int NOT NULL, slow int NOT NULL, seconds bigint NOT NULL,
               lesson bigint NOT NULL, sure boolean NOT NULL, of_subject boolean NOT NULL,
               strikes text[] NOT NULL, tools text[] NOT NULL, probes text[] NOT NULL,
               witnesses text[] NOT NULL, last_seen float8 NOT NULL,
               earliest text COLLATE "C" NOT NULL, origins bigint[] NOT NULL,
               PRIMARY KEY (namespace, cause, place, source, period))""",
        "CREATE INDEX cause_counts_by_probe ON cause_counts USING gin (probes)",
        """CREATE TABLE sequels (
               namespace text, event text, cause bigint, how text NOT NULL, probe bigint NOT NULL,
               place text NOT NULL, run text NOT NULL, at float8 NOT NULL, source text NOT NULL,
               period int NOT NULL, PRIMARY KEY (namespace, event, cause))""",
        "CREATE INDEX sequels_by_cause ON sequels (namespace, cause)",
        """CREATE TABLE causes (
               namespace text, cause bigint, indexed boolean NOT NULL, data bytea NOT NULL,
               hidden bigint[], PRIMARY KEY (namespace, cause))""",
        "CREATE INDEX causes_hiding ON causes USING gin (hidden) WHERE hidden IS NOT NULL",
    ):
        op.execute(statement)


def _learn_in_stages() -> None:
    """What is served is filled in by the namespace's first rebuild."""
    for statement in (
        "ALTER TABLE namespaces DROP unsent, DROP counts_sent_at",
        """ALTER TABLE unfolded ADD urgent boolean NOT NULL DEFAULT false,
                                ADD shard smallint NOT NULL DEFAULT 0""",
        "ALTER TABLE unfolded ALTER urgent DROP DEFAULT, ALTER shard DROP DEFAULT",
        "DROP INDEX unfolded_in_order",
        "CREATE INDEX unfolded_in_order ON unfolded (namespace, urgent, number)",
        "CREATE INDEX unfolded_by_shard ON unfolded (namespace, urgent, shard, number)",
        """CREATE TABLE unmined (
               namespace text, run text, event text, source text NOT NULL, at float8 NOT NULL,
               probing boolean NOT NULL, shard smallint NOT NULL, queued_at float8 NOT NULL,
               number bigint GENERATED BY DEFAULT AS IDENTITY,
               PRIMARY KEY (namespace, run, event))""",
        "CREATE INDEX unmined_in_order ON unmined (namespace, number)",
        "CREATE INDEX unmined_by_shard ON unmined (namespace, shard, number)",
        """CREATE TABLE stale (
               namespace text, number bigint GENERATED BY DEFAULT AS IDENTITY, kind text NOT NULL,
               urgent boolean NOT NULL, keys bigint[] NOT NULL, PRIMARY KEY (namespace, number))""",
        """ALTER TABLE feature_counts ADD shard smallint NOT NULL DEFAULT 0, ADD last_seen float8,
               ADD fleeting boolean, DROP CONSTRAINT feature_counts_pkey,
               ADD PRIMARY KEY (namespace, feature, source, period, shard)""",
        "ALTER TABLE feature_counts ALTER shard DROP DEFAULT",
        """CREATE TABLE served_counts (
               namespace text, feature bigint, failed int NOT NULL, worked int NOT NULL,
               latest_failure bigint NOT NULL, tier smallint NOT NULL, last_seen float8 NOT NULL,
               PRIMARY KEY (namespace, feature))""",
        """CREATE TABLE rooms (
               namespace text PRIMARY KEY, sizes int[] NOT NULL, floors float8[] NOT NULL,
               spent_until float8 NOT NULL, rare_until float8 NOT NULL)""",
    ):
        op.execute(statement)


def _index_erasure() -> None:
    op.execute(
        """CREATE TABLE sightings (
               namespace text, lesson bigint, at float8, event text, source text NOT NULL,
               period int NOT NULL, PRIMARY KEY (namespace, lesson, at, event))"""
    )
    for name, rest in {
        "events_by_subject": "events (namespace, subject) WHERE subject IS NOT NULL",
        "events_that_failed": "events (namespace, source, at) WHERE NOT ok",
        "lesson_counts_by_origin": "lesson_counts USING gin (origins)",
        "cause_counts_by_origin": "cause_counts USING gin (origins)",
        "word_counts_by_period": "word_counts (namespace, period)",
        "fixes_by_run": "fixes (namespace, run)",
        "fixes_by_subject": "fixes (namespace, subject) WHERE subject <> 0",
        "run_ties_by_parent": "run_ties (namespace, parent)",
        "run_ties_by_subject": "run_ties (namespace, subject)",
        "memories_of_incidents": "memories (namespace) WHERE text_id = 0",
    }.items():
        op.execute(f"CREATE INDEX {name} ON {rest}")
