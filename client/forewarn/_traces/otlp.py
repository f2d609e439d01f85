"""OTLP's JSON encoding of spans. What their attributes mean is in `otlp_attributes`."""

import base64
import re
from collections import defaultdict
from collections.abc import Iterator
from typing import Any, NamedTuple

from forewarn._traces.documents import Document
from forewarn._traces.fields import Fields, Problem
from forewarn._traces.origin import Origin
from forewarn._traces.otlp_attributes import interpret
from forewarn._traces.recorded import RecordedRun
from forewarn._traces.spans import Span, run_of
from forewarn_shared.results.envelopes import text_of
from forewarn_shared.results.wording import never_finished

_RESOURCES = ("resourceSpans", "resource_spans", "batches")
_SCOPES = ("scopeSpans", "scope_spans", "instrumentationLibrarySpans")
_BASE64_ID = re.compile(r"[A-Za-z0-9+/]{11}=|[A-Za-z0-9+/]{22}==")


class Trace(NamedTuple):
    id: str
    spans: list[Span]
    service: str | None


def recognises(first: Any) -> bool:
    return isinstance(first, dict) and any(key in _unwrapped(first) for key in _RESOURCES)


def _unwrapped(export: dict[str, Any]) -> dict[str, Any]:
    """Tempo and Jaeger answer queries with the export under one more key."""
    inner = export.get("trace", export.get("result"))
    return inner if isinstance(inner, dict) else export


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    found = list(runs(documents, origin))
    if not found:
        raise origin.error("no span is a GenAI or OpenInference tool or model call")
    yield from found


def runs(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    found = [one for one in traces(documents, origin) if any(s.kind != "other" for s in one.spans)]
    for trace in sorted(found, key=lambda trace: min(span.start or 0 for span in trace.spans)):
        yield run_of(*trace)


def traces(documents: Iterator[Document], origin: Origin) -> list[Trace]:
    spans: dict[str, list[Span]] = defaultdict(list)
    services: dict[str, str | None] = {}
    for document in documents:
        with origin.reading(document):
            for service, raw in _raw_spans(Fields(document.value, "the export")):
                trace_id = _id(raw.required(raw.first("traceId", "trace_id"), str, "a string"))
                spans[trace_id].append(span := _span(raw))
                if span.kind != "other":
                    services.setdefault(trace_id, service)
    return [Trace(trace_id, found, services.get(trace_id)) for trace_id, found in spans.items()]


def _raw_spans(export: Fields) -> Iterator[tuple[str | None, Fields]]:
    # Protobuf's JSON leaves empty lists out, so an empty request is {}.
    if export.values and not recognises(export.values):
        raise Problem('the export has no "resourceSpans"')
    export = Fields(_unwrapped(export.values), "the export")
    for resource in export.children(export.first(*_RESOURCES), "resource"):
        service = text_of(_attributes(resource.child("resource")).get("service.name"))
        for scope in resource.children(resource.first(*_SCOPES), "scope"):
            for raw in scope.children("spans", "span"):
                yield None if service.startswith("unknown_service") else service or None, raw


def _span(raw: Fields) -> Span:
    attributes = _attributes(raw)
    span = Span(
        _id(raw.required(raw.first("spanId", "span_id"), str, "a string")),
        _id(raw.text(raw.first("parentSpanId", "parent_span_id"))) or None,
        raw.moment(raw.first("startTimeUnixNano", "start_time_unix_nano")),
    )
    status = raw.child("status")
    failed = str(status.get("code")).upper() in ("2", "STATUS_CODE_ERROR", "ERROR")
    raised, kind = _exception(raw), text_of(attributes.get("error.type"))
    # Instrumentations disagree on the status of an interrupt, but each names it somewhere.
    if interrupt := next(filter(never_finished, (raised, kind)), None):
        span.error = interrupt
    elif failed or kind:
        span.error = status.text("message") or raised
    interpret(span, raw.text("name"), attributes)
    if span.error == "" and not span.output:
        span.error = kind
    return span


def _exception(raw: Fields) -> str:
    for event in reversed(raw.children("events", "event")):
        if event.text("name") == "exception":
            details = _attributes(event)
            parts = (details.get("exception.type"), details.get("exception.message"))
            return ": ".join(text_of(part) for part in parts if part)
    return ""


def _id(text: str) -> str:
    """The standard says hexadecimal, but protobuf's own JSON printer writes base64."""
    return base64.b64decode(text).hex() if _BASE64_ID.fullmatch(text) else text.lower()


def _attributes(holder: Fields, key: str = "attributes") -> dict[str, Any]:
    if isinstance(holder.get(key), dict):
        return holder.mapping(key)
    pairs = holder.children(key, "attribute")
    return {pair.text("key"): _value(pair.child("value")) for pair in pairs}


def _value(value: Fields) -> Any:
    for key, inner in value.values.items():
        if inner is None:
            continue
        if key in ("arrayValue", "array_value"):
            return [_value(item) for item in value.child(key).children("values", "value")]
        if key in ("kvlistValue", "kvlist_value"):
            return _attributes(value.child(key), "values")
        if key in ("intValue", "int_value") and re.fullmatch(r"-?[0-9]{1,20}", str(inner)):
            return int(inner)
        if key.endswith(("Value", "_value")):
            return inner
    return None
