import asyncio

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext

import forewarn_workers.worker  # noqa: F401  Each part of the store declares its own tables.
from forewarn_shared.errors import ForewarnError
from forewarn_workers.runtime.services import connect
from forewarn_workers.store.database import Database
from forewarn_workers.store.migrate import VERSION_TABLE, migrate
from forewarn_workers.store.schema import metadata


async def test_workers_that_start_together_migrate_to_the_declared_schema(empty_settings):
    def differences(connection):
        context = MigrationContext.configure(connection, opts={"version_table": VERSION_TABLE})
        return compare_metadata(context, metadata)

    databases = [Database(empty_settings.database_url) for _ in range(3)]
    await asyncio.gather(*map(migrate, databases))
    async with databases[0].transaction() as tx:
        assert await tx.connection.run_sync(differences) == []
    for database in databases:
        await database.close()


async def test_a_newer_schema_is_left_alone(bench):
    await bench.run(f"UPDATE {VERSION_TABLE} SET version_num = '9999'")
    with pytest.raises(ForewarnError, match="upgrade forewarn"):
        await migrate(bench.services.database)


async def test_a_redis_that_evicts_is_refused(bench):
    await bench.redis.config_set("maxmemory-policy", "allkeys-lru")
    try:
        with pytest.raises(ForewarnError, match="noeviction"):
            await connect(bench.services.settings).__aenter__()
    finally:
        await bench.redis.config_set("maxmemory-policy", "noeviction")
