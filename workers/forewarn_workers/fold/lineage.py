"""Gives events the subject and the context that their run inherits, before they are counted."""

import asyncio
import contextlib
import json
import math
from collections.abc import Mapping
from typing import Any, NamedTuple

from forewarn_shared.run.lineage import Ancestry, inherited
from forewarn_shared.wire.events import UNKNOWN_SUBJECT
from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.schema import Event, Recorded, RunStarted, Step, load_event
from forewarn_workers.feed.lease import Lease
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import all_stored
from forewarn_workers.store import lineage

# Seconds that a question waits for ingest to store what was published before it.
_PATIENCE = 2.0


class Amended(NamedTuple):
    # The new bodies of those in the batch, by id.
    bodies: dict[str, str]
    # Events that had been counted as nobody's, since they came before the one that says whose.
    miscounted: list[Event]


async def amend(lease: Lease, batch: list[Event], *, again: bool) -> Amended:
    """Only the holder of the lease does this, so it sees every event of an earlier batch.

    `again` says that the batch has been counted before.
    """
    tx, name = lease.tx, lease.name
    starts = {one.run: one.at for one in batch if isinstance(one, RunStarted) and one.run}
    # What a run did before anybody named its subject was rightly counted as nobody's.
    since: dict[str, float] = {}
    for root, run in await lineage.descendants(tx, name, starts) if starts else ():
        since[run] = min(starts[root], since.get(run, math.inf))
    runs = {one.run for one in batch if one.run} | since.keys()
    links = await lineage.links(tx, name, runs)
    if not any(map(any, links.values())):
        return Amended({}, [])
    found = {run: inherited(run, links) for run in runs}
    # A step may overtake the start of its run, and must stay masked until that has come.
    known = [one for one in batch if one.run in links]
    changed = {one.id: new for one in known if (new := _with(one, found, counted=again))}
    taken, miscounted = {one.id for one in batch}, []
    related = {run: at for run, at in since.items() if found[run].subject or found[run].parent}
    for body, waits in await lineage.without_subject(tx, name, related) if related else ():
        stray = load_event(json.loads(body))
        if stray.id not in taken and not waits and (new := _with(stray, found, counted=True)):
            changed[stray.id] = new
            if stray.subject is None and isinstance(stray, Step | Recorded):
                miscounted.append(new)
    if not changed:
        return Amended({}, [])
    bodies = dict(zip(changed, await lineage.amend(tx, name, list(changed.values())), strict=True))
    return Amended({one: body for one, body in bodies.items() if one in taken}, miscounted)


def _with(event: Event, found: Mapping[str, Ancestry], *, counted: bool) -> Event | None:
    """The event with what it inherits, or None if that is nothing new."""
    if event.run is None:
        return None
    link, gains = found[event.run], dict[str, Any]()
    if event.subject in (None, UNKNOWN_SUBJECT) and event.subject != link.subject:
        gains["subject"] = link.subject
    # The context is part of a call's signature, so it cannot change once that has been counted.
    if isinstance(event, Step) and link.context and not event.context and not counted:
        gains["context"] = dict(link.context)
    return event.model_copy(update=gains) if gains else None


async def answer(services: Services, name: str, body: dict[str, Any]) -> dict[str, Any]:
    """What a run inherits, for a client that knows only its id or its parent's."""
    run, parent = str(body["run"]), body.get("parent")

    async def look() -> Ancestry:
        async with services.database.statements() as tx:
            links = await lineage.links(tx, name, [run], {run: Ancestry(parent)})
        return inherited(run, links)

    link = await look()
    if link.subject == UNKNOWN_SUBJECT or not (link.subject or parent):
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PATIENCE):
                await all_stored(services.redis, Keys(name).events)
        link = await look()
    return {"subject": link.subject, "context": link.context}
