import json

import pytest

from forewarn import GuardrailError
from forewarn_workers.memory.lease import leased
from forewarn_workers.services import connect


@pytest.fixture
async def services(stack):
    async with connect(stack.settings) as connected:
        yield connected


@pytest.fixture
def steer(services, namespace, guard):
    """Calls a steering function under a lease, and waits until `guard` has heard of it."""

    async def call(function, *arguments, **options):
        assert await guard.settle()
        async with leased(services, namespace) as lease:
            result = await function(lease, *arguments, "ops", **options)
        assert await guard.settle()
        return result

    return call


@pytest.fixture
def stored(services, guard, namespace):
    async def read(kind):
        assert await guard.settle()
        async with services.database.statements() as tx:
            bodies = await tx.column(
                """SELECT body FROM events WHERE namespace = :name AND kind = :kind
                   ORDER BY at, position""",
                name=namespace,
                kind=kind,
            )
        return list(map(json.loads, bodies))

    return read


@pytest.fixture
def fate():
    """What becomes of a call: it is `blocked`, `warned`, `silent`, `clear` or `skipped`."""

    async def of(run, call, **enforcement):
        try:
            review = await run.before_step(**call, **enforcement)
        except GuardrailError:
            return "blocked"
        if review.policy == "record_only":
            return "skipped"
        return "warned" if review.as_prompt() else "silent" if review.warnings else "clear"

    return of
