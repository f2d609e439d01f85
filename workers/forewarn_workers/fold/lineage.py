"""Gives events the subject and the context that their run inherits, before they are counted."""

import asyncio
import contextlib
import json
import math
from collections.abc import Mapping
from typing import Any

from forewarn_shared.lessons.sighting import Reading
from forewarn_shared.run.lineage import Ancestry, inherited
from forewarn_shared.wire.events import UNKNOWN_SUBJECT
from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.schema import Event, Recorded, RunStarted, Step, load_event
from forewarn_workers.feed.lease import Lease
from forewarn_workers.fold.counting import Reader
from forewarn_workers.fold.recounting import uncounted
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import all_stored
from forewarn_workers.store import events as events_store
from forewarn_workers.store import lineage

# Seconds that a question waits for ingest to store what was published before it.
_PATIENCE = 2.0


class Overtaken(Exception):
    """Steps have been counted before the start of their run, which says whose they are."""


async def amend(lease: Lease, batch: list[Reading], read: Reader) -> list[Reading]:
    """The batch, with what its events inherit. That is stored too.

    Counting a step again takes `stop_counting`. Without it, this raises `Overtaken` instead.
    """
    tx, name, events = lease.tx, lease.name, [one.event for one in batch]
    starts = {one.run: one.at for one in events if isinstance(one, RunStarted) and one.run}
    # What a run did before anybody named its subject was rightly counted as nobody's.
    since: dict[str, float] = {}
    for root, run in await lineage.descendants(tx, name, starts) if starts else ():
        since[run] = min(starts[root], since.get(run, math.inf))
    runs = {one.run for one in events if one.run} | since.keys()
    links = await lineage.links(tx, name, runs)
    if not any(map(any, links.values())):
        return batch
    found = {run: inherited(run, links) for run in runs}
    related = {run: at for run, at in since.items() if found[run].subject or found[run].parent}
    if related:
        await _amend_strays(lease, related, found, {one.id for one in events})
    # A step may overtake the start of its run, and must stay masked until that has come.
    known = [one for one in events if one.run in links]
    changed = {one.id: new for one in known if (new := _with(one, found, counted=False))}
    anew = await read(await lineage.amend(tx, name, list(changed.values())))
    kept = [one for one in batch if one.event.id not in changed]
    return sorted(kept + anew, key=lambda one: one.event.at)


async def _amend_strays(
    lease: Lease, since: Mapping[str, float], found: Mapping[str, Ancestry], in_hand: set[str]
) -> None:
    tx, name = lease.tx, lease.name
    stored = (load_event(json.loads(one)) for one in await lineage.without_subject(tx, name, since))
    strays = [
        new for one in stored if one.id not in in_hand and (new := _with(one, found, counted=True))
    ]
    # Whoever counts these will look their runs up later than this.
    waiting = await events_store.untouched(tx, name, [one.id for one in strays])
    strays = [one for one in strays if one.id not in waiting]
    counted = [(one.run, one.source, one.at) for one in strays if isinstance(one, Step | Recorded)]
    if not counted:
        await lineage.amend(tx, name, strays)
        return
    if not lease.has_stopped_counting:
        raise Overtaken
    async with uncounted(lease, counted, leaving=in_hand):
        await lineage.amend(tx, name, strays)


async def amend_all(lease: Lease) -> None:
    """For what 0.1.0 stored, whose runs inherited no subject. It must be recounted afterwards."""
    tx, name = lease.tx, lease.name
    async for bodies in events_store.pages(tx, name):
        events = [load_event(json.loads(body)) for body in bodies]
        links = await lineage.links(tx, name, {one.run for one in events if one.run})
        found = {run: inherited(run, links) for run in links}
        known = (_with(one, found, counted=True) for one in events if one.run in links)
        await lineage.amend(tx, name, [one for one in known if one])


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
