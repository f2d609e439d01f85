"""Connections and transactions."""

import functools
import json
import re
import ssl
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import parse_qsl, urlencode, urlsplit

import asyncpg
import structlog
from sqlalchemy import TextClause, event, text
from sqlalchemy.engine import ExceptionContext
from sqlalchemy.exc import DBAPIError, InterfaceError, OperationalError
from sqlalchemy.exc import TimeoutError as PoolTimeout
from sqlalchemy.ext.asyncio import AsyncConnection, create_async_engine

from forewarn_shared.errors import SettingsError, cause_of

log = structlog.get_logger()

# asyncpg would send these to the server as settings. A dead connection is found by
# `database_timeout`, in place of keepalives.
_LIBPQ_ONLY = re.compile(
    r"keepalives\w*|tcp_user_timeout|connect_timeout|hostaddr|load_balance_hosts|replication"
    r"|channel_binding|require\w+|gss(?:encmode|delegation)|m(?:in|ax)_protocol_version"
    r"|fallback_application_name|ssl(?:certmode|compression|crldir|keylogfile|sni)?"
)
# Marks our sessions, since the database may have other users.
APPLICATION = "forewarn"
# The classes of error that speak only of connections, logins, the schema and shutdowns.
_QUOTABLE = ("08", "28", "3D", "42", "57")


def is_outage(error: BaseException) -> bool:
    """Whether the server is away, as opposed to refusing what we sent."""
    if isinstance(error, DBAPIError):
        state = getattr(error.orig, "sqlstate", None) or ""
        gone = error.connection_invalidated or isinstance(error, InterfaceError | OperationalError)
        return gone or state.startswith(("08", "53", "57"))
    return isinstance(error, OSError | PoolTimeout | asyncpg.PostgresError | asyncpg.InterfaceError)


def is_bad_data(error: BaseException) -> bool:
    state = getattr(getattr(error, "orig", None), "sqlstate", None) or ""
    return state.startswith(("22", "54"))


def describe(error: BaseException) -> str:
    """One line, without the statement and its values, which may be somebody's data."""
    cause = getattr(error, "orig", None) or error
    return cause_of(cause) or type(cause).__name__


def _drop_quoted_values(context: ExceptionContext) -> None:
    """Postgres quotes the values that it refuses, and a traceback would show every cause."""
    error = context.original_exception
    state = getattr(error, "sqlstate", None)
    if not state or state.startswith(_QUOTABLE) or context.connection is None:
        return
    said = f"Postgres reports {type(error.__cause__ or error).__name__} (SQLSTATE {state})"
    for one in filter(None, (error, context.sqlalchemy_exception)):
        one.args = (said,)
    error.__cause__ = error.__context__ = None


@functools.cache
def _statement(sql: str) -> TextClause:
    return text(sql)


class Transaction:
    def __init__(self, connection: AsyncConnection) -> None:
        self.connection = connection

    async def run(self, sql: str, **values: Any) -> int:
        """Returns the number of rows that it changed."""
        return (await self.connection.execute(_statement(sql), values)).rowcount

    async def rows(self, sql: str, **values: Any) -> Sequence[Any]:
        return (await self.connection.execute(_statement(sql), values)).all()

    async def column(self, sql: str, **values: Any) -> list[Any]:
        return [row[0] for row in await self.rows(sql, **values)]

    async def value(self, sql: str, **values: Any) -> Any:
        return (await self.connection.execute(_statement(sql), values)).scalar()

    async def insert(
        self, table: str, namespace: str, rows: Iterable[Mapping[str, Any]], on_conflict: str
    ) -> list[Any]:
        """Inserts in one statement, in order. In `on_conflict`, the stored row is `old`.

        If that ends in a RETURNING clause, this gives its rows.
        """
        if not (complete := [{"namespace": namespace, **row} for row in rows]):
            return []
        sql = f"INSERT INTO {table} AS old SELECT * FROM {given(table)} ON CONFLICT {on_conflict}"
        result = await self.connection.execute(_statement(sql), {"rows": as_json(complete)})
        return list(result) if result.returns_rows else []


def given(table: str) -> str:
    """The value `rows`, from `as_json`, as rows of the table."""
    return f"json_populate_recordset(NULL::{table}, CAST(:rows AS text)::json)"


def as_json(rows: Sequence[Mapping[str, Any]]) -> str:
    return json.dumps(rows, ensure_ascii=False, default=_as_bytea)


def _as_bytea(value: bytes) -> str:
    return "\\x" + value.hex()


def _connection(url: str) -> dict[str, Any]:
    """asyncpg's arguments for a URL that libpq takes."""
    address, _, query = url.partition("://")[2].partition("?")
    # To libpq a plus sign is no space.
    given = dict(parse_qsl(query.replace("+", "%2B")))
    kept = {name: value for name, value in given.items() if not _LIBPQ_ONLY.fullmatch(name)}
    seconds = given.get("connect_timeout", "")
    arguments: dict[str, Any] = {"timeout": (seconds.isdecimal() and int(seconds)) or 10}
    if "require" in (given.get("gssencmode"), given.get("sslcertmode")):
        raise SettingsError("setting database_url: gssencmode and sslcertmode cannot be required")
    wants_tls = given.get("channel_binding") == "require" or given.get("requiressl") == "1"
    if (wants_tls or given.get("ssl") == "true") and "verify" not in given.get("sslmode", ""):
        kept["sslmode"] = "require"
    if given.get("sslrootcert") == "system":
        kept |= {
            "sslmode": "verify-full",
            "sslrootcert": ssl.get_default_verify_paths().cafile or "",
        }
    unproven = given.get("channel_binding") == "require" or "require_auth" in given
    if unproven and kept.get("sslmode") != "verify-full":
        log.warning("server_not_verified", advice="add sslmode=verify-full&sslrootcert=system")
    # A certificate is checked against the name, so then that has to be looked up.
    if "hostaddr" in given and kept.get("sslmode") != "verify-full":
        arguments["host"] = given["hostaddr"].split(",")
        arguments["port"] = int(given.get("port") or urlsplit(url).port or 5432)
    return {"dsn": f"postgresql://{address}?{urlencode(kept)}", **arguments}


class Database:
    def __init__(self, url: str, timeout: float | None = None) -> None:
        """`timeout` bounds each statement: a connection can die without ever closing."""
        self._engine = create_async_engine(
            "postgresql+asyncpg://",
            connect_args={
                **_connection(url),
                "command_timeout": timeout,
                "server_settings": {"application_name": APPLICATION},
                # Unnamed statements, parsed as they are run, leave nothing in a session, so a
                # pooler such as PgBouncer may give each transaction to another.
                "statement_cache_size": 0,
                "prepared_statement_name_func": str,
            },
            pool_size=10,
            max_overflow=10,
            hide_parameters=True,
        )
        event.listen(self._engine.sync_engine, "handle_error", _drop_quoted_values)

    @asynccontextmanager
    async def transaction(self) -> AsyncIterator[Transaction]:
        async with self._engine.begin() as connection:
            yield Transaction(connection)

    @asynccontextmanager
    async def statements(self) -> AsyncIterator[Transaction]:
        """Each statement commits by itself, which saves two round trips."""
        async with self._engine.connect() as connection:
            yield Transaction(await connection.execution_options(isolation_level="AUTOCOMMIT"))

    @asynccontextmanager
    async def frozen_view(self) -> AsyncIterator[Transaction]:
        """Every statement sees the same moment."""
        async with self._engine.connect() as connection:
            yield Transaction(await connection.execution_options(isolation_level="REPEATABLE READ"))

    async def close(self) -> None:
        await self._engine.dispose()


# Ends the transactions of frozen workers, which frees their leases and the rows they locked.


SILENCE_SECONDS = 60.0


async def end_silent(tx: Transaction) -> int:
    """Postgres's own timeout misses a worker that froze part way through a statement."""
    ended = await tx.column(
        """SELECT pg_terminate_backend(pid) FROM pg_stat_activity
           WHERE application_name = :application AND datname = current_database()
             AND usename = current_user AND xact_start IS NOT NULL AND wait_event_type = 'Client'
             AND state_change < now() - make_interval(secs => :seconds)""",
        application=APPLICATION,
        seconds=SILENCE_SECONDS,
    )
    return sum(ended)


# Searching for words with LIKE, which is several times faster than a subquery for each row.


def like_patterns(words: Iterable[str]) -> list[str]:
    return ["%" + re.sub(r"[\\%_]", r"\\\g<0>", word) + "%" for word in words]
