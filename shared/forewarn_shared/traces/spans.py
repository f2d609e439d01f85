"""From one trace's tree of spans to a run: the rules that LangSmith and OTLP share."""

from collections import defaultdict, deque
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from forewarn_shared.results.envelopes import decoded, text_of
from forewarn_shared.results.wording import never_finished, typed_by_user
from forewarn_shared.traces.documents import arguments
from forewarn_shared.traces.recorded import Conversation, RecordedRun

RequestedCall = tuple[str | None, str, Any]
_Speaker = tuple[str | None, str | None]
_LATEST = 200


@dataclass
class Span:
    id: str
    parent: str | None
    start: float | None
    # An `execution` tells how its parent's call went. An `unread` span follows no known convention.
    kind: Literal["tool", "execution", "model", "other", "unread"] = "other"
    agent: str | None = None
    # None if it did not fail; empty if it failed and does not say why.
    error: str | None = None
    finished: bool = True
    prompt: str = ""
    tool: str = ""
    call_id: str | None = None
    args: Any = None
    output: str | None = None
    tokens: int | None = None
    cost: float | None = None
    # What a model asked to call, and the earlier results that it was shown, by call id.
    requests: list[RequestedCall] = field(default_factory=list)
    results: dict[str, str] = field(default_factory=dict)
    # A call of this kind was let through only if an `execution` says so.
    has_execution: bool = False

    @property
    def is_step(self) -> bool:
        return self.kind in ("tool", "execution", "model")


def run_of(trace_id: str, given: Iterable[Span], agent: str | None = None) -> RecordedRun:
    by_id = {span.id: span for span in given}
    spans = sorted(by_id.values(), key=lambda span: span.start or 0)
    speakers, wrappers = _speakers(spans, by_id), _wrappers(spans, by_id)
    results = {key: text for span in spans for key, text in span.results.items()}
    has_tools = any(span.kind == "tool" for span in spans)
    executions = {span.parent: span for span in spans if span.kind == "execution"}
    asked: list[RequestedCall] = []
    conversation = Conversation()
    for span in spans:
        conversation.now, conversation.span = span.start, span.id
        conversation.agent, conversation.caller = speakers[span.id]
        if not conversation.goal:
            conversation.user(typed_by_user(span.prompt))
        if span.kind == "model" and span.id not in wrappers:
            conversation.reply(span.tokens, span.cost)
            conversation.reasoning(span.output or "")
            asked += span.requests
            for call_id, tool, args in span.requests:
                # Where only the model's client is traced, its messages are the record of calls.
                if not has_tools:
                    conversation.call(call_id, tool, args)
                    if call_id in results:
                        conversation.result(call_id, results[call_id])
        elif span.kind == "tool" and not _is_echo(span, by_id):
            if span.has_execution and span.finished:
                ran = executions.get(span.id)
                span = replace(span, finished=ran is not None, error=ran.error if ran else None)
            _add_call(conversation, span, asked, results)
    errors = [one.error for one in spans if not one.parent and one.kind != "tool"]
    failed = any(error is not None and not never_finished(error) for error in errors)
    agent = next((span.agent for span in spans if span.agent), agent)
    return conversation.run(trace_id, agent=agent, success=False if failed else None)


def _add_call(
    conversation: Conversation, span: Span, asked: list[RequestedCall], results: dict[str, str]
) -> None:
    args, output = span.args, span.output
    # Recording a tool's arguments and result is optional, but the model's span may have them.
    if span.call_id:
        if args in (None, "{}"):
            args = next((one[2] for one in asked[:-_LATEST:-1] if one[0] == span.call_id), None)
        output = results.get(span.call_id) if output is None else output
    elif isinstance(decoded(args), str):
        # OpenInference gives a lone argument without its name.
        named = (arguments(one[2]) for one in asked[:-_LATEST:-1] if one[1] == span.tool)
        args = next((one for one in named if list(one.values()) == [args]), args)
    index = conversation.call(None, span.tool, args)
    if span.error is not None:
        conversation.settle(index, span.error or output, failed=True)
    elif span.finished:
        # A good status says only that nothing was raised; many tools return their errors.
        conversation.settle(index, output)


def _is_echo(span: Span, by_id: dict[str, Span]) -> bool:
    """Two instrumentations of one call give a span directly inside its twin."""
    parent = by_id.get(span.parent or "", span)
    return parent is not span and parent.kind == "tool" and parent.tool == span.tool


def _wrappers(spans: list[Span], by_id: dict[str, Span]) -> set[str]:
    """Model spans around another, which would count the same reply again."""
    above: set[str] = set()
    for span in spans:
        if span.kind == "model" and (span.tokens or span.output or span.requests):
            parent = by_id.get(span.parent or "")
            while parent and parent.kind != "tool" and parent.id not in above:
                above.add(parent.id)
                parent = by_id.get(parent.parent or "")
    return above


def _speakers(spans: list[Span], by_id: dict[str, Span]) -> dict[str, _Speaker]:
    """For each span, the nearest agent at or above it, and the agent above that one."""
    children = defaultdict(list)
    for span in spans:
        children[span.parent if span.parent in by_id else None].append(span)
    speakers: dict[str, _Speaker] = {span.id: (span.agent, None) for span in spans}
    queue = deque(children[None])
    while queue:
        parent = queue.popleft()
        above = speakers[parent.id]
        for child in children[parent.id]:
            same = child.agent is None or _plain(child.agent) == _plain(above[0] or "")
            speakers[child.id] = above if same else (child.agent, above[0])
            queue.append(child)
    return speakers


def _plain(agent: str) -> str:
    # A gateway and the framework behind it spell one agent's name differently.
    return agent.lower().replace("-", "_")


# The messages that a span shows going into and out of a model. What is not one is passed over.


_ROLES = {"human": "user", "HumanMessage": "user", "ToolMessage": "tool"}


def note_input(span: Span, messages: Any) -> None:
    for message in _messages(messages):
        role = str(message.get("role") or message.get("type"))
        role = _ROLES.get(role, role)
        if role == "user":
            # Earlier turns belong to earlier traces.
            span.prompt = _said(message) or span.prompt
        elif role == "tool" and message.get("tool_call_id"):
            span.results[str(message["tool_call_id"])] = text_of(message.get("content"))
        for part in _parts(message):
            if part.get("type") in ("tool_call_response", "tool_result"):
                result = _first(part, "response", "result", "content")
                span.results[str(_first(part, "id", "tool_use_id"))] = text_of(result)


def note_output(span: Span, messages: Any) -> None:
    # Further messages are alternatives to the first, not later turns.
    for message in _messages(messages)[:1]:
        span.output = _said(message)
        parts = [part for part in _parts(message) if part.get("type") in ("tool_call", "tool_use")]
        for call in _objects(message.get("tool_calls")) or parts:
            call = unwrapped(call, "tool_call")
            body = unwrapped(call, "function")
            args = _first(body, "arguments", "args", "input")
            span.requests.append((text_of(call.get("id")) or None, text_of(body.get("name")), args))


def unwrapped(value: dict[str, Any], key: str) -> dict[str, Any]:
    inner = value.get(key)
    return inner if isinstance(inner, dict) else value


def _messages(value: Any) -> list[dict[str, Any]]:
    if isinstance(value, list) and len(value) == 2 and value[0] in ("user", "human"):
        return [{"role": "user", "content": value[1]}]
    if isinstance(value, list):
        return [message for item in value for message in _messages(item)]
    if not isinstance(value, dict):
        return []
    message = unwrapped(value, "message")
    # LangChain serialises a message as its class's path and its keyword arguments.
    path = message.get("id")
    kind = {"type": path[-1]} if isinstance(path, list) and path else {}
    return [kind | unwrapped(message, "kwargs")]


def _said(message: dict[str, Any]) -> str:
    content = _first(message, "content", "text")
    if isinstance(content, str) and content:
        return content
    texts = (part for part in _parts(message) if part.get("type") == "text")
    return "\n".join(text_of(_first(part, "text", "content")) for part in texts)


def _parts(message: dict[str, Any]) -> list[dict[str, Any]]:
    parts = _objects(_first(message, "parts", "contents", "content"))
    return [unwrapped(part, "message_content") for part in parts]


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _first(values: dict[str, Any], *keys: str) -> Any:
    return next((values[key] for key in keys if values.get(key) is not None), None)
