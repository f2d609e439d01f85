"""Finds what is worth announcing in what is stored, so the fold never waits for the webhook."""

import json
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any

from forewarn_shared.hashing import to_hex
from forewarn_shared.memory import INCIDENT_LAPSES
from forewarn_shared.privacy.redaction import redact_text
from forewarn_shared.requests import SCRATCH_PREFIX
from forewarn_workers.memory.incidents import closes_at
from forewarn_workers.memory.outages import LONGEST
from forewarn_workers.store import announcements, namespaces, news, outcomes
from forewarn_workers.store.database import Transaction
from forewarn_workers.webhook.announcement import MOST_A_MINUTE, Announcement, digest_of, named

# Anything older is history: a rebuild, an import or a replay has brought it up.
_RECENT = 3600.0


async def notice(tx: Transaction, now: float) -> None:
    """Adds to the outbox whatever is not in it yet."""
    if not await announcements.hold(tx):
        return
    found = [
        *await _incidents(tx, now),
        *filter(None, map(_interruption, await news.interruptions(tx, now - _RECENT))),
        *map(_quarantine, await news.quarantines(tx, now - _RECENT)),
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
    for name in sorted({*announced, *await news.with_incidents(tx, now - INCIDENT_LAPSES)}):
        if namespace := await namespaces.load(tx, name):
            found += await _opened(tx, namespace, announced[name], now)
            still_open = [row for row in announced[name] if row.closed_at is None]
            found += await _closed(tx, namespace, still_open, now)
    return found


async def _opened(
    tx: Transaction, namespace: namespaces.Namespace, announced: Sequence[Any], now: float
) -> list[Announcement]:
    found = []
    for one in reversed(await outcomes.incidents(tx, namespace, since=now - LONGEST)):
        # A late event can move its beginning, and it can spread from an action to its operation.
        # So it is known by its latest failure, not by when it began.
        is_known = any(
            row.scope in (one.scope, one.signature)
            and one.last_failed <= (row.closed_at or math.inf)
            for row in announced
        )
        if is_known or one.last_failed < now - INCIDENT_LAPSES:
            continue
        tool = await news.tool_of(tx, namespace.name, one)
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
    known = await outcomes.incidents(tx, namespace, scopes, since=now - 2 * LONGEST)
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
