"""Runs an operator's command against Postgres, which agents cannot reach."""

import asyncio
import getpass
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from typing import TypeVar

from forewarn_shared import addresses
from forewarn_shared.errors import ForewarnError, InvalidInput, Unavailable
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import print_note
from forewarn_workers.feed.lease import DELAYED, Lease, leased
from forewarn_workers.runtime.services import Services, connect, is_outage
from forewarn_workers.store import namespaces
from forewarn_workers.store.database import Transaction, describe
from forewarn_workers.store.namespaces import Lock, Namespace


def with_servers(settings: Settings) -> Settings:
    """Fills in the URLs of the running local stack, where no other servers are named."""
    data = addresses.data_dir(settings.data_dir)
    # `up` prints its FOREWARN_URL, so people export that one alone.
    if settings.url not in (None, addresses.redis_url(data)) or settings.database_url is not None:
        return settings
    from forewarn_workers.local import running_urls

    urls = running_urls(data)
    if urls is None:
        raise ForewarnError(
            "no local stack is up; run `forewarn up`, or set FOREWARN_URL and FOREWARN_DATABASE_URL"
        )
    return settings.model_copy(update={"url": urls[0], "database_url": urls[1]})


T = TypeVar("T")


def operator() -> str:
    """Who the audit says it was."""
    try:
        return f"operator:{getpass.getuser()}"
    except (KeyError, OSError):
        return "operator"


def operate(settings: Settings, work: Callable[[Services], Awaitable[T]]) -> T:
    async def connected() -> T:
        async with connect(with_servers(settings)) as services:
            return await work(services)

    try:
        return asyncio.run(connected())
    except Exception as error:
        if isinstance(error, ForewarnError) or not is_outage(error):
            raise
        raise Unavailable(describe(error)) from None


@asynccontextmanager
async def _existing(services: Services) -> AsyncIterator[tuple[Transaction, Namespace]]:
    name = services.settings.namespace
    async with services.database.frozen_view() as tx:
        if (namespace := await namespaces.load(tx, name)) is None:
            raise InvalidInput(f"there is no namespace {name}; nothing has been published to it")
        yield tx, namespace


def read(settings: Settings, work: Callable[[Transaction, Namespace], Awaitable[T]]) -> T:
    async def viewed(services: Services) -> T:
        async with _existing(services) as view:
            return await work(*view)

    return operate(settings, viewed)


def change(
    settings: Settings,
    work: Callable[[Lease], Awaitable[T]],
    first: Lock = "lease",
    *,
    dry_run: bool = False,
) -> T:
    async def held(services: Services) -> T:
        async with _existing(services):
            pass
        async with leased(services, settings.namespace, first, dry_run=dry_run) as lease:
            result = await work(lease)
        if lease.is_delayed:
            print_note(DELAYED)
        return result

    return operate(settings, held)
