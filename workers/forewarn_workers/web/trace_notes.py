"""What a trace's later exports need to know of its earlier ones.

An exporter sends spans as they end, so a model's request for a call, the call itself and the
model's sight of its result often come apart.
"""

import json
from collections.abc import Mapping, Sequence

from forewarn._traces.fields import arguments
from forewarn._traces.spans import Request, Span
from forewarn_shared.calls.contents import without_contents
from forewarn_shared.errors import InvalidInput
from forewarn_shared.events import MAX_NAME
from forewarn_workers.web.caller import Caller
from forewarn_workers.web.encoding import OUTGOING

_LIFE = 900
_KEPT = 16
_MOST_BYTES = 64_000


def note_of(span: Span) -> str:
    """It holds no result, so it never becomes a step by itself."""
    note = {
        "id": span.id[:MAX_NAME],
        "parent": span.parent and span.parent[:MAX_NAME],
        "start": span.start,
        "kind": span.kind,
        "tool": span.tool[:MAX_NAME],
        "finished": False,
    }
    try:
        whole = json.dumps({**note, "requests": [_redacted(one) for one in span.requests]})
    except InvalidInput:
        return json.dumps(note)
    return whole if len(whole) <= _MOST_BYTES else json.dumps(note)


def _redacted(request: Request) -> Request:
    call_id, tool, args = request
    safe = OUTGOING.call(None, tool, arguments(args)).args or {}
    return call_id, tool, dict(without_contents(tool, safe))


async def load(caller: Caller, trace_ids: Sequence[str]) -> dict[str, list[Span]]:
    pipeline = caller.services.redis.pipeline(transaction=False)
    for trace_id in trace_ids:
        pipeline.lrange(_key(caller, trace_id), 0, -1)
    found = zip(trace_ids, await pipeline.execute(), strict=True)
    return {trace_id: [Span(**json.loads(one)) for one in notes] for trace_id, notes in found}


async def save(caller: Caller, notes: Mapping[str, Sequence[str]]) -> None:
    pipeline = caller.services.redis.pipeline(transaction=True)
    for trace_id, added in notes.items():
        if added:
            key = _key(caller, trace_id)
            pipeline.rpush(key, *added[-_KEPT:])
            pipeline.ltrim(key, -_KEPT, -1)
            pipeline.expire(key, _LIFE)
    await pipeline.execute()


def _key(caller: Caller, trace_id: str) -> str:
    return caller.keys.trace(caller.run(trace_id))
