"""Harbor's Agent Trajectory Interchange Format."""

from collections.abc import Iterator
from typing import Any

from forewarn_shared.results.envelopes import text_of
from forewarn_shared.traces.documents import Document, Fields, tokens_in
from forewarn_shared.traces.recorded import Conversation, Origin, RecordedRun

_FAILURE_MARK = "[error] tool reported failure"


def recognises(first: Any) -> bool:
    if not isinstance(first, dict) or not isinstance(first.get("steps"), list):
        return False
    return str(first.get("schema_version")).startswith("ATIF") or any(
        isinstance(step, dict) and "step_id" in step and "source" in step and "kind" not in step
        for step in first["steps"]
    )


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    return origin.each_run(documents, _run)


def _run(fields: Fields, default_id: str) -> RecordedRun:
    conversation, totals = Conversation(), fields.child("final_metrics")
    _add_trajectory(conversation, fields, None)
    conversation.require_steps()
    return conversation.run(
        fields.name(fields.first("session_id", "trajectory_id")) or default_id,
        agent=fields.child("agent").name("name"),
        tokens=sum(totals.count(f"total_{part}_tokens") or 0 for part in ("prompt", "completion")),
        cost=totals.amount("total_cost_usd"),
    )


def _add_trajectory(conversation: Conversation, fields: Fields, caller: str | None) -> None:
    fields.required("steps", list, "a list")
    agent = fields.child("agent").name("name") or "agent"
    embedded = fields.children("subagent_trajectories", "sub-agent")
    unplaced = dict(enumerate(embedded))
    places = {_key(child): place for place, child in unplaced.items()}
    thought = ""
    for step in _in_order(fields.children("steps", "step")):
        # Steps carried over after a summary were already taken once.
        if step.flag("is_copied_context"):
            continue
        aside = step.child("extra").flag("is_sidechain")
        conversation.agent, conversation.caller = ("sidechain", agent) if aside else (agent, caller)
        results = step.child("observation").children("results", "result")
        # Harbor copies a reply's reasoning into each step that it makes of that reply.
        previous, thought = thought, step.text("reasoning_content")
        _add_step(conversation, step, results, "" if thought == previous else thought)
        for result in results:
            for reference in result.children("subagent_trajectory_ref", "reference"):
                if child := unplaced.pop(places.get(_key(reference), -1), None):
                    _add_trajectory(conversation, child, agent)
    for child in unplaced.values():
        _add_trajectory(conversation, child, agent)


def _in_order(steps: list[Fields]) -> list[Fields]:
    """Harbor puts a call that got no result at the end, under its true time."""
    if any(step.moment("timestamp") is None for step in steps):
        return steps
    return sorted(steps, key=lambda step: step.moment("timestamp") or 0)


def _key(fields: Fields) -> str | None:
    return fields.name(fields.first("trajectory_id", "session_id"))


def _add_step(
    conversation: Conversation, step: Fields, results: list[Fields], thought: str
) -> None:
    conversation.now = step.moment("timestamp")
    source, message = step.required("source", str, "a string"), text_of(step.get("message"))
    if source == "user":
        conversation.user(message)
    elif source == "agent":
        metrics = step.child("metrics")
        conversation.reply(tokens_in(metrics), metrics.amount("cost_usd"))
        conversation.reasoning(thought)
        calls = [
            (call.name("tool_call_id"), call.stated_text("function_name"), call.get("arguments"))
            for call in step.children("tool_calls", "call")
        ]
        # Harbor fills an empty message with this, which the model never said.
        fillers = [f"Executed {tool} {call_id}" for call_id, tool, _ in calls]
        if message not in (*fillers, step.text("reasoning_content")):
            conversation.reasoning(message)
        for call in calls:
            conversation.call(*call)
    elif source != "system":
        raise step.wrong("source", '"system", "user" or "agent"')
    for result in results:
        if source == "agent" or result.name("source_call_id"):
            extra = step.child("extra") if len(results) == 1 else Fields({}, "the step")
            conversation.result(result.name("source_call_id"), *_outcome(result, extra))


def _outcome(result: Fields, step_extra: Fields) -> tuple[str, bool | None]:
    for extra in (result.child("extra"), step_extra):
        # Harbor decorates Claude Code's results, and keeps the original beside them.
        raw = extra.child("tool_result_metadata").child("raw_tool_result")
        if raw.values:
            return text_of(raw.get("content")), bool(raw.flag("is_error"))
    output = text_of(result.get("content"))
    if output.endswith(_FAILURE_MARK):
        return output.removesuffix(_FAILURE_MARK).rstrip("\n"), True
    holders = (result, result.child("extra"), step_extra)
    flags = (holder.flag(holder.first("is_error", "tool_result_is_error")) for holder in holders)
    return output, next((flag for flag in flags if flag is not None), None)
