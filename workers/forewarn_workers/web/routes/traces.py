"""`/v1/traces`: OTLP/HTTP, in protobuf or JSON."""

import asyncio
import json
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from fastapi import Request, Response
from google.protobuf.json_format import MessageToDict, MessageToJson
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from pydantic import TypeAdapter, ValidationError
from starlette.exceptions import HTTPException

from forewarn_shared.calls.contents import without_contents
from forewarn_shared.errors import InvalidInput
from forewarn_shared.prompt import printable
from forewarn_shared.text import MAX_NAME
from forewarn_shared.traces.documents import arguments
from forewarn_shared.traces.otlp import Trace
from forewarn_shared.traces.reader import otlp_traces
from forewarn_shared.traces.recorded import RecordedRun, RecordedStep
from forewarn_shared.traces.spans import RequestedCall, Span, run_of
from forewarn_workers.ingest.intake import count_loss
from forewarn_workers.runtime.streams import write_anyway
from forewarn_workers.web import shapes
from forewarn_workers.web.access import BODY_REFUSALS, AnyCaller, Caller, keyed_router
from forewarn_workers.web.events import OUTGOING, Encoded, encode, publish
from forewarn_workers.web.refusals import PROTOBUF, media_type

# What a trace's later exports need to know of its earlier ones.
#
# An exporter sends spans as they end, so a model's request for a call, the call itself and the
# model's sight of its result often come apart.


_LIFE = 900
_KEPT = 16
_MOST_BYTES = 64_000


def note_of(span: Span) -> str:
    """It is unfinished, so it never becomes a step by itself."""
    note = {
        "id": span.id[:MAX_NAME],
        "parent": span.parent and span.parent[:MAX_NAME],
        "start": span.start,
        "kind": span.kind,
        "tool": span.tool[:MAX_NAME],
        "finished": False,
        # The span of its call is still to come, and does not say how it went.
        "error": span.error and OUTGOING.text(span.error) if span.kind == "execution" else None,
    }
    try:
        whole = json.dumps({**note, "requests": [_redacted(one) for one in span.requests]})
    except InvalidInput:
        return json.dumps(note)
    return whole if len(whole) <= _MOST_BYTES else json.dumps(note)


def _redacted(request: RequestedCall) -> RequestedCall:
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


# From an export's spans to events, by the rules that read a trace file.


_EVENT: TypeAdapter[shapes.Event] = TypeAdapter(shapes.Event)

# The span that gave rise to an event, and the event as `/v1/events` would take it.
_Draft = tuple[str, dict[str, Any]]


class Export:
    def __init__(
        self, caller: Caller, traces: list[Trace], earlier: Mapping[str, list[Span]]
    ) -> None:
        self._caller = caller
        self.events: list[Encoded] = []
        self.notes: dict[str, list[str]] = {}
        # The reason, by trace and span.
        self.rejected: dict[tuple[str, str], str] = {}
        for trace in traces:
            self._add_trace(trace, earlier[trace.id])

    def _add_trace(self, trace: Trace, earlier: list[Span]) -> None:
        telling = [span for span in trace.spans if span.is_step]
        if not (telling or earlier):
            return
        known = {span.id for span in earlier}
        self.notes[trace.id] = [note_of(span) for span in telling if span.id not in known]
        # Of two instrumentations of one call, the inner ends first, and may have been counted.
        fresh = {span.id for span in trace.spans}
        twins = {(span.parent, span.tool) for span in earlier if span.tool and span.id not in fresh}
        spans = [
            replace(span, finished=False, error=None) if (span.id, span.tool) in twins else span
            for span in trace.spans
        ]
        run = run_of(trace.id, [*earlier, *spans], trace.service)
        whole = any(span.parent is None for span in spans)
        for span_id, draft in _drafts(run, whole):
            name = self._caller.own_id("otlp", trace.id, json.dumps(draft.pop("id")))
            try:
                event = _EVENT.validate_python({**draft, "id": name, "run_id": trace.id})
                self.events.append(encode(self._caller, event, len(self.events)))
            except InvalidInput as error:
                self.rejected[trace.id, span_id] = str(error)
            except ValidationError as error:
                problem = error.errors()[0]
                self.rejected[trace.id, span_id] = f"{problem['loc'][-1]}: {problem['msg']}"


def _drafts(run: RecordedRun, has_root: bool) -> Iterator[_Draft]:
    """Ids come from the spans, so they are the same however the spans are batched."""
    first = next((step.span for step in run.steps if step.span), "")
    # Only one start is kept for a run, so it waits for the goal while more spans are to come.
    if run.goal or has_root:
        agent = printable(OUTGOING.label(run.agent)) or None
        yield first, {"id": "start", "kind": "run_started", "goal": run.goal, "agent": agent}
    seen: Counter[tuple[str | None, str]] = Counter()
    for step in run.steps:
        seen[step.span, step.kind] += 1
        if step.kind == "tool" and step.ok is None:
            continue
        # Every model span repeats the prompt, and a trace has only one.
        place = (
            "user" if step.kind == "user" else (step.span, step.kind, seen[step.span, step.kind])
        )
        yield step.span or "", {"id": place, **_said_or_done(step, seen[step.span, step.kind])}
    if run.success is not None:
        yield first, {"id": "finish", "kind": "run_finished", "success": run.success}


def _said_or_done(step: RecordedStep, number: int) -> dict[str, Any]:
    if step.kind != "tool":
        return {"kind": step.kind, "text": step.text}
    fields = {name: vars(step)[name] for name in ("tool", "args", "ok", "output", "tokens", "cost")}
    return {"kind": "step", "step_id": f"{step.span}.{number}", **fields}


router = keyed_router("traces")

_JSON = "application/json"
_MOST_SPANS = 10_000
_TRACE_ID = re.compile(r"[0-9a-f]{1,32}")
_CONTENT = {
    _JSON: {
        "schema": {
            "type": "object",
            "properties": {"resourceSpans": {"type": "array", "items": {"type": "object"}}},
        }
    },
    PROTOBUF: {"schema": {"type": "string", "format": "binary"}},
}
_ANSWER = {"content": {**_CONTENT, _JSON: {"schema": {"type": "object"}}}}


@router.post(
    "",
    responses={200: _ANSWER, **BODY_REFUSALS},
    openapi_extra={"requestBody": {"required": True, "content": _CONTENT}},
)
async def export_traces(request: Request, caller: AnyCaller) -> Response:
    """Learns from the spans of tool and model calls. An export that is sent again counts once."""
    kind = media_type(request)
    if kind not in _CONTENT:
        raise HTTPException(415, f"Content-Type must be {PROTOBUF} or {_JSON}")
    traces = await asyncio.to_thread(_traces_in, await request.body(), kind)
    earlier = await load(caller, [trace.id for trace in traces])
    export = await asyncio.to_thread(Export, caller, traces, earlier)
    await publish(caller, export.events)
    await save(caller, export.notes)
    if unread := sum(trace.unread for trace in traces):
        await write_anyway(caller.services.redis, count_loss(caller.keys, "spans_unread", unread))
    answer = ExportTraceServiceResponse()
    if export.rejected:
        answer.partial_success.rejected_spans = len(export.rejected)
        answer.partial_success.error_message = next(iter(export.rejected.values()))
    data = answer.SerializeToString() if kind == PROTOBUF else MessageToJson(answer, indent=None)
    return Response(data, media_type=kind)


def _traces_in(data: bytes, kind: str) -> list[Trace]:
    try:
        traces = otlp_traces(_document(data, kind))
    except InvalidInput as error:
        raise HTTPException(400, str(error)) from None
    if sum(len(trace.spans) for trace in traces) > _MOST_SPANS:
        raise HTTPException(413, f"an export may hold {_MOST_SPANS:,} spans")
    if not all(_TRACE_ID.fullmatch(trace.id) for trace in traces):
        raise HTTPException(400, "a trace id must be 32 hexadecimal digits")
    return traces


def _document(data: bytes, kind: str) -> Any:
    try:
        if kind == PROTOBUF:
            return MessageToDict(ExportTraceServiceRequest.FromString(data))
        return json.loads(data)
    except (DecodeError, ValueError, RecursionError):
        raise InvalidInput(f"the body is not an OTLP export in {kind}") from None
