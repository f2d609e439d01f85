"""From the schema of 0.1.0 to that of the next release. Each change is one function."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    _give_fixes_their_kind()


def _give_fixes_their_kind() -> None:
    op.add_column("fixes", sa.Column("kind", sa.Text()))
    op.execute(
        "UPDATE fixes SET kind = CASE WHEN text LIKE 'first %' THEN 'prepare' ELSE 'change' END"
    )
    op.alter_column("fixes", "kind", nullable=False)
    op.add_column("fixes", sa.Column("unexplained", sa.Boolean()))
