"""Lifts the pause of a live run."""

import json
import time

from forewarn_shared.errors import InvalidInput
from forewarn_shared.event_schema import Decided, Event, decode_event, load_event
from forewarn_shared.events import encode_event
from forewarn_shared.keys import Keys
from forewarn_shared.run.log import appending
from forewarn_workers.memory.lease import Lease
from forewarn_workers.store import audit, events, run_control
from forewarn_workers.store.database import Transaction


async def interruptions(tx: Transaction, namespace: str, run: str) -> list[Decided]:
    """The pauses and stops that hold the run now: the latest of each source that is in it."""
    return _holding(await _history(tx, namespace, run))


async def _history(tx: Transaction, namespace: str, run: str) -> list[Event]:
    bodies = await run_control.bodies(tx, namespace, run, ["decision", "resumed"])
    return [load_event(json.loads(body)) for body in bodies]


def _holding(history: list[Event]) -> list[Decided]:
    latest: dict[str, Decided] = {}
    for event in history:
        if isinstance(event, Decided) and event.enforced:
            latest[event.source] = event
        else:
            latest.pop(event.source, None)
    return list(latest.values())


async def resume_run(lease: Lease, run: str, actor: str) -> None:
    tx, name, services = lease.tx, lease.name, lease.services
    history = await _history(tx, name, run)
    held_by = _holding(history)
    if not (pauses := [one for one in held_by if one.action == "pause"]):
        if held_by:
            raise InvalidInput(f"run {run} was stopped, and only a pause can be lifted")
        if not await run_control.exists(tx, name, run):
            raise InvalidInput(f"namespace {name} has no run {run:.200}")
        raise InvalidInput(f"run {run} is not paused")
    now, keys = time.time(), Keys(name)
    for pause in pauses:
        # Right after the pause by the run's own clock, so that it sorts before any later one.
        place = {"at": pause.at, "index": pause.index}
        data = encode_event("resumed", source=pause.source, run=run, subject=pause.subject, **place)
        await events.insert(tx, name, [decode_event(data)])
        # Before the commit: if Redis is away, the run still shows as paused and can be resumed.
        if await services.redis.exists(keys.run_log(run, pause.source)):
            for command in appending(keys, run, pause.source, data):
                await services.redis.execute_command(*command)  # type: ignore[no-untyped-call]
    # Every pause so far, as several processes of one source may each be held by their own.
    steps = [one.step for one in history if isinstance(one, Decided) and one.action == "pause"]
    await services.tell_run(name, run, {"kind": "resume", "steps": steps})
    await audit.append(tx, name, at=now, action="run_resumed", actor=actor, run=run)
