import time

import pytest

from forewarn import SyncGuard
from forewarn_workers.runtime.services import connect


class Clock:
    def __init__(self):
        self.now = float(int(time.time()))

    def __call__(self):
        return self.now

    def advance(self, *, days=0, seconds=0):
        self.now += days * 86_400 + seconds


@pytest.fixture
def clock():
    return Clock()


@pytest.fixture
def agent(options, clock):
    """Makes guards that share one namespace and one clock."""
    made = []

    def make(source, **settings):
        settings = {**options, "fact_timeout": 60, "cache_slots": 1024, **settings}
        made.append(SyncGuard(source=source, clock=clock, **settings))
        return made[-1]

    yield make
    for guard in made:
        guard.close()


@pytest.fixture
def facts(agent):
    return agent("ada").facts


@pytest.fixture
def other(agent):
    """A second source. It has no cache, so it sees every change at once."""
    return agent("bob", cache=False).facts


@pytest.fixture
async def services(stack):
    """An operator's way into the servers that the shared worker serves."""
    async with connect(stack.settings) as connected:
        yield connected
