"""Delivers the outbox, at least once."""

import asyncio
import time
from typing import NamedTuple

import httpx
import structlog

from forewarn_shared.settings import Settings
from forewarn_workers.services import Services
from forewarn_workers.store import announcements
from forewarn_workers.webhook.announcement import headers
from forewarn_workers.webhook.noticing import notice

log = structlog.get_logger()

MOST_ATTEMPTS = 30
_FIRST_WAIT, _LONGEST_WAIT = 5.0, 3600.0
_TIMEOUT = 8.0
_CLAIM_LAPSES = 60.0
_EVERY = 3.0


class Refusal(NamedTuple):
    # It never holds the address, which is often a secret itself.
    problem: str
    retry_after: float = 0


def wait_after(attempts: int, asked: float = 0) -> float:
    return min(_LONGEST_WAIT, max(asked, _FIRST_WAIT * 2.0 ** (attempts - 1)))


async def announce(services: Services) -> None:
    """One round of a worker's."""
    async with services.database.transaction() as tx:
        await notice(tx, time.time())
    # A slow receiver must not keep us from looking again.
    until = time.monotonic() + _EVERY
    while time.monotonic() < until and not services.stopping.is_set():
        if not await send_next(services, time.time()):
            await services.pause(until - time.monotonic())
            break


async def send_next(services: Services, now: float) -> bool:
    """False if nothing is due. No transaction is open while the receiver takes its time."""
    async with services.database.statements() as tx:
        row = await announcements.claim(tx, now, now + _CLAIM_LAPSES)
    if row is None:
        return False
    refusal = await post(services.settings, row.id, row.body)
    state: announcements.State = "sent"
    due = now
    if refusal is not None:
        state = "waiting" if row.attempts < MOST_ATTEMPTS else "given_up"
        due += wait_after(row.attempts, refusal.retry_after)
        event = "webhook_failed" if state == "waiting" else "webhook_given_up"
        log.warning(event, namespace=row.namespace, id=row.id, reason=refusal.problem)
    async with services.database.statements() as tx:
        problem = None if refusal is None else refusal.problem
        await announcements.conclude(tx, row.namespace, row.id, state, due, problem)
    return True


async def post(settings: Settings, identity: str, body: str) -> Refusal | None:
    """Follows no redirect, and reads nothing of the answer but its head."""
    content = body.encode()
    signed = headers(identity, content, time.time(), settings.webhook_secret)
    try:
        # On a thread, since loading the certificates would hold up the worker's other roles.
        client = await asyncio.to_thread(httpx.AsyncClient, timeout=None)
        async with (
            asyncio.timeout(_TIMEOUT),
            client,
            client.stream(
                "POST", settings.webhook_url or "", content=content, headers=signed
            ) as got,
        ):
            wait = got.headers.get("retry-after", "")
            asked = float(wait) if wait.isdecimal() else 0
            return None if got.is_success else Refusal(f"HTTP {got.status_code}", asked)
    except TimeoutError:
        return Refusal(f"no answer in {_TIMEOUT:g} s")
    # A bad address or proxy setting raises errors of many kinds, and their words may quote it.
    except Exception as error:
        return Refusal(type(error).__name__)
