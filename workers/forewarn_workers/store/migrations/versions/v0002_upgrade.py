"""From the schema of 0.1.0 to that of the next release. Each change is one function."""

revision = "0002"
down_revision = "0001"


def upgrade() -> None:
    pass
