import asyncio
import contextlib
import time

import httpx2
import pytest

from forewarn_shared.settings import Settings
from forewarn_workers.store import access
from forewarn_workers.web.listening import address, listen
from forewarn_workers.worker import run_worker


@pytest.fixture
async def holder(api, services, namespace):
    """Makes a key, and a client that sends it."""
    async with contextlib.AsyncExitStack() as opened:

        async def make(source="coder", role="agent", *, name=namespace, at=api, of=services):
            async with of.database.transaction() as tx:
                _, token = await access.create(tx, name, source, role, at=time.time(), actor="t")
            headers = {"Authorization": f"Bearer {token}"}
            client = httpx2.AsyncClient(
                base_url=f"{at}/v1", headers=headers, timeout=60, trust_env=False
            )
            return await opened.enter_async_context(client)

        yield make


@pytest.fixture
async def agent(holder):
    return await holder()


@pytest.fixture
async def alone(bench, holder):
    """A client of a web worker that has no other worker behind it, and `bench`'s settings."""
    with listen(Settings(http_port=0)) as listener:
        bench.configure(http_timeout=0.05, fact_timeout=0.1)
        task = asyncio.create_task(run_worker(bench.services, ["web"], listener=listener))
        yield await holder(name="default", at=address(listener), of=bench.services)
        bench.services.stopping.set()
        await task
