"""From the schema of 0.1.0 to that of the next release. Each change is one function."""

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
