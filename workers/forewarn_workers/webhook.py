"""Announces incidents, pauses and quarantines to an address of the operator's."""

import asyncio
import base64
import hmac
import json
import math
import re
import time
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import httpx
import structlog

from forewarn_shared.hashing import to_hex
from forewarn_shared.lessons.memory import INCIDENT_LAPSES
from forewarn_shared.lessons.outages import LONGEST
from forewarn_shared.privacy.redaction import redact_text
from forewarn_shared.settings import Settings
from forewarn_shared.wire.requests import SCRATCH_PREFIX
from forewarn_workers.fold.incidents import closes_at
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import announcements, incidents, namespaces
from forewarn_workers.store.announcements import Announcement
from forewarn_workers.store.database import Transaction

# What is said, and how it is signed. No text of a run, a lesson or a fact is ever included.

# Of one type in one namespace, in a minute. The rest are announced as a number.
MOST_A_MINUTE = 5
_LONGEST_NAME = 80


def named(name: str) -> str:
    """An agent chooses its names, and a chat tool would take some for a mention or a link."""
    return "`" + re.sub(r"[^\w.:/# -]", "?", redact_text(name))[:_LONGEST_NAME] + "`"


def digest_of(held_back: Sequence[Announcement], now: float) -> Announcement:
    first, count = held_back[0], len(held_back)
    text = f"{count:,} more of the type {first.type}. See the console."
    data = {"of": first.type, "count": count}
    return Announcement(first.namespace, "digest", first.id, now, text, data)


def headers(identity: str, body: bytes, now: float, secret: str | None) -> dict[str, str]:
    """Those of Standard Webhooks. The time is signed too, so a receiver can refuse a replay."""
    sent = {
        "content-type": "application/json",
        "webhook-id": identity,
        "webhook-timestamp": str(int(now)),
    }
    if secret is not None:
        signed = f"{identity}.{int(now)}.".encode() + body
        signature = hmac.digest(_key(secret), signed, "sha256")
        sent["webhook-signature"] = "v1," + base64.b64encode(signature).decode()
    return sent


def _key(secret: str) -> bytes:
    encoded = re.fullmatch(r"whsec_([A-Za-z0-9+/]+)=*", secret)
    if encoded and len(encoded[1]) % 4 != 1:
        return base64.b64decode(encoded[1] + "==")
    return secret.encode()


# Finds what is worth announcing in what is stored, so the fold never waits for the webhook.


# Anything older is history: a rebuild, an import or a replay has brought it up.
_RECENT = 3600.0


async def notice(tx: Transaction, now: float) -> None:
    """Adds to the outbox whatever is not in it yet."""
    if not await announcements.hold(tx):
        return
    found = [
        *await _incidents(tx, now),
        *filter(None, map(_interruption, await announcements.interruptions(tx, now - _RECENT))),
        *map(_quarantine, await announcements.quarantines(tx, now - _RECENT)),
    ]
    alike = defaultdict(list)
    for one in found:
        if not one.namespace.startswith(SCRATCH_PREFIX):
            alike[one.namespace, one.type].append(one)
    for (name, kind), group in alike.items():
        known = await announcements.known(tx, name, [one.id for one in group])
        if new := list({one.id: one for one in group if one.id not in known}.values()):
            for one in await _add(tx, new, now):
                if kind == "incident.closed":
                    await announcements.close_incident(tx, name, one.about, one.at)


async def _add(tx: Transaction, new: list[Announcement], now: float) -> list[Announcement]:
    """Returns those that it added. The others are found again, and go into the next digest."""
    single, digested = await announcements.made_since(tx, new[0].namespace, new[0].type, now - 60)
    room = max(0, MOST_A_MINUTE - single)
    first, rest = new[:room], [] if digested else new[room:]
    await announcements.add(tx, [*first, digest_of(rest, now)] if rest else first, "waiting", now)
    await announcements.add(tx, rest, "in_digest", now)
    return first + rest


async def _incidents(tx: Transaction, now: float) -> list[Announcement]:
    announced = defaultdict(list)
    for row in await announcements.incidents(tx, now - INCIDENT_LAPSES):
        announced[row.namespace].append(row)
    found = []
    for name in sorted(
        {*announced, *await announcements.with_incidents(tx, now - INCIDENT_LAPSES)}
    ):
        if namespace := await namespaces.load(tx, name):
            found += await _opened(tx, namespace, announced[name], now)
            still_open = [row for row in announced[name] if row.closed_at is None]
            found += await _closed(tx, namespace, still_open, now)
    return found


async def _opened(
    tx: Transaction, namespace: namespaces.Namespace, announced: Sequence[Any], now: float
) -> list[Announcement]:
    found = []
    for one in reversed(await incidents.incidents(tx, namespace, since=now - LONGEST)):
        # A late event can move its beginning, and it can spread from an action to its operation.
        # So it is known by its latest failure, not by when it began.
        is_known = any(
            row.scope in (one.scope, one.signature)
            and one.last_failed <= (row.closed_at or math.inf)
            for row in announced
        )
        if is_known or one.last_failed < now - INCIDENT_LAPSES:
            continue
        tool = await announcements.tool_of(tx, namespace.name, one)
        text = (
            f"incident. {_call(tool)} usually works, and has failed {one.failures:,} times "
            f"in {one.runs:,} runs. See: forewarn incidents"
        )
        data = {"tool": tool and redact_text(tool), "failures": one.failures, "runs": one.runs}
        about = f"{one.scope}/{one.last_failed}"
        found.append(
            Announcement(
                namespace.name, "incident.opened", about, one.began, text, data, scope=one.scope
            )
        )
    return found


async def _closed(
    tx: Transaction, namespace: namespaces.Namespace, announced: Sequence[Any], now: float
) -> list[Announcement]:
    if not announced:
        return []
    scopes, found = [row.scope for row in announced], []
    known = await incidents.incidents(tx, namespace, scopes, since=now - 2 * LONGEST)
    latest = {one.scope: one for one in reversed(known)}
    for row in announced:
        incident = latest.get(row.scope)
        if incident is None or closes_at(incident) <= now:
            tool, recovered = (
                json.loads(row.body)["data"]["tool"],
                bool(incident and incident.ended),
            )
            how = "works again" if recovered else "has not been seen to work again"
            text = f"incident closed. {_call(tool)} {how}."
            data = {"opened": row.id, "tool": tool, "recovered": recovered}
            at = closes_at(incident) if incident else now
            found.append(Announcement(namespace.name, "incident.closed", row.id, at, text, data))
    return found


def _call(tool: str | None) -> str:
    return "A step" if tool is None else f"A call of {named(tool)}"


def _interruption(row: Any) -> Announcement | None:
    decision = json.loads(row.body)
    how = {"pause": "paused", "stop": "stopped"}.get(decision["action"])
    if how is None or not decision.get("enforced"):
        return None
    detectors = [redact_text(one) for one in dict.fromkeys(decision.get("detectors", ()))]
    why = f" ({', '.join(map(named, detectors[:3]))})" if detectors else ""
    text = f"run {named(row.run)} of {named(row.agent)} was {how}{why}."
    data = {"run": redact_text(row.run), "agent": redact_text(row.agent), "detectors": detectors}
    return Announcement(row.namespace, f"run.{how}", row.id, row.at, text, data, run=row.run)


def _quarantine(row: Any) -> Announcement:
    kind, identity = ("fact", row.fact) if row.fact else ("lesson", to_hex(row.lesson))
    details = json.loads(row.details)
    # A tripwire's reason never quotes the text.
    tripwire = details.get("rule") or details.get("reason")
    text = (
        f"a {kind} from {named(row.source)} is in quarantine ({tripwire}). "
        "See: forewarn quarantine list"
    )
    data = {kind: identity, "source": redact_text(row.source), "tripwire": tripwire}
    return Announcement(row.namespace, f"{kind}.quarantined", identity, row.at, text, data)


# Delivers the outbox, at least once.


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
