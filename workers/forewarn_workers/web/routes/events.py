"""`/v1/events`: what an agent did, and how it went."""

import asyncio
import contextlib
import json
import time
from typing import Annotated, Any

from pydantic import BaseModel, Field

from forewarn_shared.calls import read_call
from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_shared.results import read_result
from forewarn_shared.run.advice import Hint
from forewarn_shared.wire.events import new_id
from forewarn_workers.web import shapes
from forewarn_workers.web.access import BODY_REFUSALS, AnyCaller, Caller, MarkKey, keyed_router
from forewarn_workers.web.events import Encoded, encode, for_run, publish
from forewarn_workers.web.refusals import refusals

router = keyed_router("events")

_SETTLE_TIMEOUT = 30.0
# A model is waiting on the latest steps of a batch, if on any.
_HINTED = 8


class Batch(shapes.Shape):
    events: Annotated[list[shapes.Event], Field(max_length=500)]
    settle: bool = Field(
        default=False, description="Also wait, for up to 30 s, until every review sees them."
    )


class Hinted(BaseModel):
    event: int = Field(description="The step's place in `events`, from 0.")
    step_id: str
    prompt: str = Field(description="For the model, to follow the tool's own error.")
    hint: Hint


class Receipt(BaseModel):
    accepted: int
    settled: bool
    hints: list[Hinted] = Field(default=[], description="Remedies for failed steps, if any.")


@router.post(
    "", status_code=202, responses=BODY_REFUSALS | refusals(403), response_model_exclude_unset=True
)
async def publish_events(batch: Batch, caller: AnyCaller, mark_key: MarkKey) -> Receipt:
    """Takes all of the events, in order, or none. They are in Redis before the answer is sent."""
    for event in batch.events:
        # Such a lesson blocks after one sighting, and never fades.
        if isinstance(event, shapes.Recorded) and event.severity in ("high", "critical"):
            caller.require_operator(f"severity {event.severity}")
    reviewed = await _reviews_of(caller, batch.events)
    encoded = await asyncio.to_thread(_encoded, caller, batch.events, reviewed, mark_key)
    await publish(caller, encoded)
    latest = await asyncio.to_thread(_latest_failures, encoded)
    hints = await asyncio.gather(
        *(_hint(caller, index, encoded[index], batch.events[index].subject) for index in latest)
    )
    settled = False
    if batch.settle:
        # The events are accepted by now, and an error would tell the caller to send them again.
        with contextlib.suppress(Unavailable):
            await caller.ask("settle", {}, _SETTLE_TIMEOUT)
            settled = True
    receipt = Receipt(accepted=len(batch.events), settled=settled)
    if any(hints):
        receipt.hints = list(filter(None, hints))
    return receipt


def _latest_failures(events: list[Encoded]) -> list[int]:
    """Their places. A command whose status is hidden may have failed too."""
    steps = [(index, one.content) for index, one in enumerate(events) if "step" in one.content]
    places = []
    for index, step in steps[-_HINTED:]:
        call = read_call(step["tool"], step["args"] or {}) if step.get("tool") else None
        if read_result(step["output"], ok=step["ok"], call=call).kind in ("failure", "unknown"):
            places.append(index)
    return places


async def _hint(caller: Caller, index: int, step: Encoded, subject: str | None) -> Hinted | None:
    """The step is accepted whether or not its hint comes in time."""
    settings = caller.services.settings
    request = {name: value for name, value in step.content.items() if value is not None}
    request |= {"run": step.run or new_id(), "source": caller.key.source}
    request |= {"subject": subject, "now": time.time(), "settings": for_run(settings)}
    try:
        reply = await caller.ask("run_hint", request, settings.deadline)
    except (Unavailable, InvalidInput):
        return None
    return Hinted(event=index, step_id=request["step"], **reply) if reply["hint"] else None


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
