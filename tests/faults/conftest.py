import asyncio
import contextlib
import sys

import pytest

from forewarn_shared.settings import Settings
from forewarn_workers.local.stack import local_stack
from forewarn_workers.worker import run_worker
from support import ROOT

sys.path.append(str(ROOT / "ops"))


@pytest.fixture(scope="session")
def stack():
    """Servers of this folder's own, since these tests fill and freeze them."""
    with local_stack(Settings(log_level="warning"), None, workers=0) as running:
        yield running


@pytest.fixture
def working():
    """Runs a worker in this process for the length of a block."""

    @contextlib.asynccontextmanager
    async def run(services, roles=("ingest", "fold")):
        task = asyncio.create_task(run_worker(services, roles))
        try:
            yield task
        finally:
            services.stopping.set()
            await task

    return run
