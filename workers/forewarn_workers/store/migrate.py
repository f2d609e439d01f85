"""Brings the schema up to date. Any number of workers may try at once."""

from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import Connection

from forewarn_shared.errors import ForewarnError
from forewarn_shared.hashing import digest
from forewarn_workers.store.database import Database

# Not Alembic's default, which the database's other users may have taken.
VERSION_TABLE = "forewarn_schema_version"


async def migrate(database: Database) -> None:
    async with database.transaction() as tx:
        await tx.run("SELECT pg_advisory_xact_lock(:key)", key=digest("@migrations"))
        await tx.connection.run_sync(_upgrade)


def revisions() -> list[str]:
    """Those that this release knows, the latest first."""
    return [script.revision for script in ScriptDirectory.from_config(_config()).walk_revisions()]


def _config(connection: Connection | None = None) -> Config:
    config = Config(attributes={"connection": connection})
    location = str(Path(__file__).with_name("migrations"))
    config.set_main_option("script_location", location.replace("%", "%%"))
    return config


def _upgrade(connection: Connection) -> None:
    context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
    current = context.get_current_revision()
    if current is not None and current not in revisions():
        raise ForewarnError(
            f"the database has schema {current}, which is newer than this release; upgrade forewarn"
        )
    command.upgrade(_config(connection), "head")
