"""Brings the schema up to date. Any number of workers may try at once."""

from pathlib import Path

from sqlalchemy import Connection

from forewarn_shared.errors import ForewarnError
from forewarn_shared.hashing import digest
from forewarn_workers.store.database import Database

# Not Alembic's default, which the database's other users may have taken.
VERSION_TABLE = "forewarn_schema_version"
_MIGRATIONS = Path(__file__).with_name("migrations")


async def migrate(database: Database) -> None:
    async with database.transaction() as tx:
        await tx.run("SELECT pg_advisory_xact_lock(:key)", key=digest("@migrations"))
        current = None
        if await tx.value("SELECT to_regclass(:table) IS NOT NULL", table=VERSION_TABLE):
            current = await tx.value(f"SELECT version_num FROM {VERSION_TABLE}")
        if current is not None and current not in revisions():
            raise ForewarnError(
                f"the database has schema {current}, which is newer than this release; "
                "upgrade forewarn"
            )
        if current != revisions()[0]:
            await tx.connection.run_sync(_upgrade)


def revisions() -> list[str]:
    """Those that this release knows, the latest first. Each file is named for its revision."""
    return sorted((path.name[1:5] for path in _MIGRATIONS.glob("versions/v*.py")), reverse=True)


def _upgrade(connection: Connection) -> None:
    # Late: Alembic is slow to import, and nearly every start finds nothing to do.
    from alembic import command
    from alembic.config import Config

    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(_MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
