"""`/v1/events`: what an agent did, and how it went."""

import asyncio
import contextlib
import json
from typing import Annotated, Any

from pydantic import BaseModel, Field

from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_workers.web import shapes
from forewarn_workers.web.access import BODY_REFUSALS, AnyCaller, Caller, MarkKey, keyed_router
from forewarn_workers.web.events import Encoded, encode, publish
from forewarn_workers.web.refusals import refusals

router = keyed_router("events")

_SETTLE_TIMEOUT = 30.0


class Batch(shapes.Shape):
    events: Annotated[list[shapes.Event], Field(max_length=500)]
    settle: bool = Field(
        default=False, description="Also wait, for up to 30 s, until every review sees them."
    )


class Receipt(BaseModel):
    accepted: int
    settled: bool


@router.post("", status_code=202, responses=BODY_REFUSALS | refusals(403))
async def publish_events(batch: Batch, caller: AnyCaller, mark_key: MarkKey) -> Receipt:
    """Takes all of the events, in order, or none. They are in Redis before the answer is sent."""
    for event in batch.events:
        # Such a lesson blocks after one sighting, and never fades.
        if isinstance(event, shapes.Recorded) and event.severity in ("high", "critical"):
            caller.require_operator(f"severity {event.severity}")
    reviewed = await _reviews_of(caller, batch.events)
    encoded = await asyncio.to_thread(_encoded, caller, batch.events, reviewed, mark_key)
    await publish(caller, encoded)
    settled = False
    if batch.settle:
        # The events are accepted by now, and an error would tell the caller to send them again.
        with contextlib.suppress(Unavailable):
            await caller.ask("settle", {}, _SETTLE_TIMEOUT)
            settled = True
    return Receipt(accepted=len(batch.events), settled=settled)


async def _reviews_of(caller: Caller, events: list[shapes.Event]) -> dict[int, dict[str, Any]]:
    """What each step was warned of is the server's word, since it moves a lesson's standing."""
    notes = {
        index: caller.keys.step_note(caller.run(event.run_id), caller.key.source, event.step_id)
        for index, event in enumerate(events)
        if isinstance(event, shapes.Step) and event.run_id and event.step_id
    }
    found = await caller.services.redis.mget(list(notes.values())) if notes else []
    return {index: json.loads(data) for index, data in zip(notes, found, strict=True) if data}


def _encoded(
    caller: Caller, events: list[shapes.Event], reviewed: dict[int, dict[str, Any]], mark_key: bytes
) -> list[Encoded]:
    encoded = []
    for index, event in enumerate(events):
        try:
            encoded.append(encode(caller, event, index, reviewed.get(index), mark_key))
        except InvalidInput as error:
            raise InvalidInput(f"events.{index}: {error}") from None
    return encoded
