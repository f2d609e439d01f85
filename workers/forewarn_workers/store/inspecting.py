"""What `forewarn doctor` asks of Postgres. Nothing here writes, not even the version table."""

from typing import NamedTuple

from forewarn_workers.store import transfer
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.migrate import VERSION_TABLE


class Server(NamedTuple):
    version: int
    encoding: str
    read_only: bool
    # Those of `fsync` and `synchronous_commit` that are off.
    unsafe: list[str]
    may_create: bool


async def server(tx: Transaction) -> Server:
    [row] = await tx.rows(
        """SELECT current_setting('server_version_num')::int / 10000,
                  current_setting('server_encoding'),
                  current_setting('transaction_read_only')::boolean,
                  ARRAY(SELECT name FROM pg_settings
                        WHERE name IN ('fsync', 'synchronous_commit') AND setting = 'off'),
                  coalesce(has_schema_privilege(current_schema(), 'CREATE'), false)"""
    )
    return Server(*row)


async def revision(tx: Transaction) -> str | None:
    if await tx.value("SELECT to_regclass(:name)::text", name=VERSION_TABLE) is None:
        return None
    found: str | None = await tx.value(f"SELECT version_num FROM {VERSION_TABLE}")
    return found


async def missing_tables(tx: Transaction) -> list[str]:
    return await tx.column(
        "SELECT name FROM unnest(CAST(:names AS text[])) name WHERE to_regclass(name) IS NULL",
        names=sorted(transfer.tables()),
    )
