"""Hands a caller's events to Redis. Nothing is buffered, so a 2xx means that Redis has them."""

from collections.abc import Sequence

from forewarn_shared.events import EVENT_FIELD
from forewarn_shared.keys import NAMESPACES
from forewarn_shared.run.log import appending
from forewarn_workers.web.caller import Caller
from forewarn_workers.web.encoding import Encoded


async def publish(caller: Caller, events: Sequence[Encoded]) -> None:
    """All of them or none."""
    if not events:
        return
    # Later requests pay for these, so no batch is too large ever to pass.
    await caller.charge(len(events))
    keys, pipeline = caller.keys, caller.services.redis.pipeline(transaction=True)
    source = caller.key.source
    pipeline.sadd(NAMESPACES, keys.namespace)
    for event in events:
        pipeline.xadd(keys.events, {EVENT_FIELD: event.data})
        if event.run is not None:
            for command in appending(keys, event.run, source, event.data, mark=event.mark):
                pipeline.execute_command(*command)
    await pipeline.execute()
