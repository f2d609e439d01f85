"""LangSmith's runs, which are spans in our words: exported flat, nested, or as post and patch."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from forewarn_shared.results.envelopes import text_of
from forewarn_shared.traces.documents import Document, Fields, Problem, arguments, tokens_in
from forewarn_shared.traces.recorded import Origin, RecordedRun
from forewarn_shared.traces.spans import Span, note_input, note_output, run_of

_LISTS = ("runs", "post", "patch")


def recognises(first: Any) -> bool:
    if not isinstance(first, dict):
        return False
    listed = [first[key][0] for key in _LISTS if isinstance(first.get(key), list) and first[key]]
    return "run_type" in first or "dotted_order" in first or any(map(recognises, listed))


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    records: dict[str, tuple[Document, dict[str, Any]]] = {}
    for document in documents:
        with origin.reading(document):
            for run_id, values in _records(Fields(document.value, "the run"), None):
                _, merged = records.setdefault(run_id, (Document(None, document.line), {}))
                merged.update({key: value for key, value in values.items() if value is not None})
    spans: dict[str, Span] = {}
    names, stated = {}, {}
    for run_id, (document, values) in records.items():
        with origin.reading(document):
            record = Fields(values, "the run")
            spans[run_id] = _span(run_id, record)
            names[run_id] = record.name("name")
            if trace_id := record.name("trace_id"):
                stated[run_id] = trace_id
    traces = defaultdict(list)
    for span in spans.values():
        traces[_trace_of(span.id, spans, stated)].append(span)
    runs = [run_of(key, trace, names.get(key)) for key, trace in traces.items()]
    if not any(span.kind != "other" for span in spans.values()):
        raise origin.error("no LangSmith tool or llm runs; export the child runs too")
    yield from runs


def _records(record: Fields, parent: str | None) -> Iterator[tuple[str, dict[str, Any]]]:
    run_id = record.name(record.first("id", "run_id"))
    nested = ("child_runs",) if run_id else _LISTS
    children = [child for key in nested for child in record.children(key, "run")]
    if run_id:
        yield run_id, record.values | {"parent_run_id": record.name("parent_run_id") or parent}
    elif not children:
        raise Problem('the run has no "id"')
    for child in children:
        yield from _records(child, run_id)


def _trace_of(run_id: str, spans: dict[str, Span], known: dict[str, str]) -> str:
    """Older exports have no trace id: the root's id is it."""
    path: set[str] = set()
    while run_id not in known and run_id not in path and run_id in spans:
        path.add(run_id)
        run_id = spans[run_id].parent or run_id
    trace_id = known.get(run_id, run_id)
    known.update(dict.fromkeys(path, trace_id))
    return trace_id


def _span(run_id: str, record: Fields) -> Span:
    kind, extra = record.required("run_type", str, "a string").lower(), record.child("extra")
    span = Span(run_id, record.name("parent_run_id"), record.moment("start_time"))
    span.agent = extra.child("metadata").name("lc_agent_name")
    if record.get("error") or record.get("status") == "error":
        span.error = text_of(record.get("error"))
    if kind == "tool":
        _note_tool(span, record)
        span.call_id = extra.name("tool_call_id")
        return span
    inputs = record.child("inputs")
    if kind == "llm" or not span.parent:
        asked = inputs.get("input", "question", "query")
        span.prompt = asked if isinstance(asked, str) else ""
        note_input(span, inputs.get("messages"))
    if kind == "llm":
        outputs = record.child("outputs")
        span.kind = "model"
        note_output(span, outputs.get("generations", "choices", "messages") or outputs.values)
        span.tokens = tokens_in(record) or _reported_tokens(outputs)
        span.cost = _cost(record)
    return span


def _note_tool(span: Span, record: Fields) -> None:
    span.kind, span.tool = "tool", record.stated_text("name")
    span.args = arguments(record.get("inputs"))
    if list(span.args) == ["input"] and "value" not in (inner := arguments(span.args["input"])):
        span.args = inner
    span.finished = record.get("outputs", "end_time") is not None
    if record.get("outputs") is not None:
        span.output = text_of(record.get("outputs"))


def _reported_tokens(outputs: Fields) -> int | None:
    """Before the server has added them up, the counts are wherever the provider put them."""
    usage = outputs.child(outputs.first("usage_metadata", "usage"))
    if tokens := tokens_in(usage) or tokens_in(outputs.child("llm_output").child("token_usage")):
        return tokens
    generation = outputs.get("generations")
    while isinstance(generation, list) and generation:
        generation = generation[0]
    message = Fields(generation or {}, "a generation").child("message")
    body = message.child("kwargs") if "kwargs" in message.values else message
    return tokens_in(body.child("usage_metadata"))


def _cost(record: Fields) -> float | None:
    # The SDK holds costs as decimals, which are written as strings.
    try:
        cost = float(record.text("total_cost"))
    except (Problem, ValueError):
        return record.amount("total_cost")
    return Fields({"total_cost": cost}, "the run").amount("total_cost")
