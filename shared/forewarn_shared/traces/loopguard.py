"""LoopGuard's traces: a run's steps, under any of the names that it accepts for their keys."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from forewarn_shared.results.envelopes import text_of
from forewarn_shared.traces.documents import Document, Fields, arguments
from forewarn_shared.traces.recorded import Origin, RecordedRun, RecordedStep, answered

_TOOL = ("tool", "tool_name", "name", "function")
_ARGS = ("args", "arguments", "input", "parameters", "params")
_OUTPUT = ("output", "result", "observation", "response", "content")
_AGENT = ("agent", "node", "actor", "role")
_CALLER = ("caller", "parent", "parent_agent", "invoked_by")


def recognises(first: Any) -> bool:
    steps = first.get("steps") if isinstance(first, dict) else None
    return isinstance(steps, list) and any(map(_is_call, steps))


def _is_call(step: Any) -> bool:
    if not isinstance(step, dict):
        return False
    # Build pipelines have steps with a "name" too.
    has_args, has_output = (not step.keys().isdisjoint(keys) for keys in (_ARGS, _OUTPUT))
    named = "name" in step and (has_args or has_output or any(key in step for key in _AGENT))
    return named or (has_args and has_output) or any(key in step for key in _TOOL if key != "name")


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    return origin.each_run(documents, _run)


def _run(fields: Fields, default_id: str) -> RecordedRun:
    steps: list[RecordedStep] = []
    began = None
    for index, values in enumerate(fields.required("steps", list, "a list")):
        raw = Fields(values, f"step {index}")
        step = _step(raw)
        if step.at is None and (moment := raw.moment("timestamp")) is not None:
            began = moment if began is None else began
            step = replace(step, at=max(0.0, round(moment - began, 6)))
        last = steps[-1] if steps else step
        is_open = last.kind == "tool" and last.ok is None and not last.output
        if step.kind == "reasoning" and is_open and raw.get(*_OUTPUT) is not None:
            # LoopGuard lets a result be a step of its own.
            steps[-1] = _with_result(last, raw)
        else:
            steps.append(step)
    success = fields.get("success")
    return RecordedRun(
        fields.name("run_id") or default_id,
        agent=fields.name("agent"),
        goal=text_of(fields.get("goal")),
        success=success if isinstance(success, bool) else None,
        steps=steps,
    )


def _step(raw: Fields) -> RecordedStep:
    common: dict[str, Any] = {
        "at": raw.amount("at"),
        "agent": raw.name(raw.first(*_AGENT)),
        "caller": raw.name(raw.first(*_CALLER)),
        "tokens": raw.count("tokens"),
        "cost": raw.amount("cost"),
    }
    if raw.get("tool_calls"):
        raise raw.wrong("tool_calls", 'absent: a step names one "tool"')
    key = raw.first(*_TOOL)
    # Passing over a call for want of its name would make the run look clean.
    if raw.get(key) is None and (raw.get(*_ARGS) is None or common["agent"] == "user"):
        text = text_of(raw.get(*_OUTPUT, "text", "thought"))
        if common["agent"] == "user":
            return RecordedStep("user", text=text, at=common["at"])
        return RecordedStep("reasoning", text=text, **common)
    call, key = (raw.child(key), "name") if isinstance(raw.get(key), dict) else (raw, key)
    args = arguments(call.get(*_ARGS)) or arguments(raw.get(*_ARGS))
    tool = "unnamed" if raw.get(*_TOOL) is None else call.name(key) or ""
    return _with_result(RecordedStep("tool", tool=tool, args=args, **common), raw)


def _with_result(step: RecordedStep, raw: Fields) -> RecordedStep:
    output, error = text_of(raw.get(*_OUTPUT)), text_of(raw.get("error") or None)
    if (ok := raw.flag(raw.first("ok", "success"))) is not None:
        return replace(step, output=output or error, ok=ok)
    if error or raw.flag("is_error") or raw.get("status") == "error":
        return answered(step, output or error, failed=True)
    return step if raw.get(*_OUTPUT) is None else answered(step, output, None)
