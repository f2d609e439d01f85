"""From what a caller says to an event for the stream, cleaned as the client would have."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from forewarn_shared.privacy.outgoing import Outgoing, SafeCall
from forewarn_shared.results import read_result
from forewarn_shared.run.log import MARK_KEY, appending, is_run_setting, mark_of
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import EVENT_FIELD, encode_event, new_id
from forewarn_shared.wire.keys import NAMESPACES
from forewarn_workers.web import shapes
from forewarn_workers.web.access import Caller

OUTGOING = Outgoing(None, {})
_LONGEST_SPEECH = 32_000
_RUN_SETTINGS = set(filter(is_run_setting, Settings.model_fields))


@dataclass(frozen=True)
class Encoded:
    run: str | None
    data: bytes
    # For the run's log alone; see `mark_of`.
    mark: int = 0
    # The fields of its kind, as they were cleaned.
    content: dict[str, Any] = field(default_factory=dict)


def for_run(settings: Settings) -> dict[str, Any]:
    """Those that go with a question about a run."""
    return settings.model_dump(mode="json", include=_RUN_SETTINGS)


def labels(context: dict[str, str]) -> dict[str, str]:
    return {OUTGOING.label(name): OUTGOING.label(value) for name, value in context.items()}


def encode(
    caller: Caller,
    event: shapes.Event,
    index: int,
    reviewed: dict[str, Any] | None = None,
    mark_key: bytes = MARK_KEY,
) -> Encoded:
    """`index` is its place in the request, and `reviewed` what its review had warned of."""
    run = event.run_id and caller.run(event.run_id)
    # By source: only the event that starts a run names its agent.
    agent, topology = caller.key.source, caller.commons.topology
    watch = topology.monitoring(agent, caller.services.settings) if run and topology else None
    call = (
        OUTGOING.call(event.action, event.tool, event.args)
        if isinstance(event, shapes.Action)
        else SafeCall()
    )
    content = _content(caller, event, call)
    data = encode_event(
        event.kind,
        id=new_id() if event.id is None else caller.own_id("event", event.id),
        at=time.time(),
        index=index,
        source=caller.key.source,
        run=run,
        subject=event.subject,
        watched=agent if watch else None,
        drift=watch.published(OUTGOING.text)
        if watch and isinstance(event, shapes.RunStarted)
        else None,
        **content,
        **(reviewed or {}),
    )
    return Encoded(run, data, mark_of(call.withheld, mark_key), content)


def _content(caller: Caller, event: shapes.Event, call: SafeCall) -> dict[str, Any]:
    match event:
        case shapes.RunStarted():
            return {
                "goal": OUTGOING.text(event.goal, _LONGEST_SPEECH),
                "agent": event.agent and OUTGOING.label(event.agent),
                "parent": event.parent and caller.run(event.parent),
                "context": labels(event.context),
            }
        case shapes.Said():
            return {"text": OUTGOING.text(event.text, _LONGEST_SPEECH)}
        case shapes.RunFinished():
            return {"success": event.success}
    fields = {**call.fields, "context": labels(event.context) or None, "ok": event.ok}
    if isinstance(event, shapes.Step):
        output = event.output if isinstance(event.output, str) else read_result(event.output).text
        return fields | {
            "step": event.step_id or new_id(),
            "output": OUTGOING.text(output, withheld=call.withheld),
            "tokens": event.tokens,
            "cost": event.cost,
            "seconds": event.seconds,
        }
    return fields | {
        "feedback": OUTGOING.text(event.feedback, withheld=call.withheld),
        "outcome": OUTGOING.text(event.outcome, withheld=call.withheld),
        "severity": event.severity,
    }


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
