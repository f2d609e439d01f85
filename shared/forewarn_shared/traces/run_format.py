"""Forewarn's own trace format: one JSON object for each run."""

from collections.abc import Iterator
from typing import Any

from forewarn_shared.results.envelopes import text_of
from forewarn_shared.traces.documents import Document, Fields
from forewarn_shared.traces.recorded import Origin, RecordedRun, RecordedStep


def recognises(first: Any) -> bool:
    """Other tools' formats have "steps" too, but none with a "kind"."""
    if not isinstance(first, dict) or "steps" not in first:
        return False
    steps = first["steps"] if isinstance(first["steps"], list) else []
    return not steps or any(isinstance(step, dict) and "kind" in step for step in steps)


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    return origin.each_run(documents, _run)


def _run(fields: Fields, default_id: str) -> RecordedRun:
    return RecordedRun(
        run_id=fields.name("run_id") or default_id,
        agent=fields.name("agent"),
        goal=fields.text("goal"),
        success=fields.flag("success"),
        steps=[
            _step(Fields(step, f"step {index}"))
            for index, step in enumerate(fields.required("steps", list, "a list"))
        ],
        context={
            key: text_of(value)
            for key, value in fields.mapping("context").items()
            if value is not None
        },
    )


def _step(fields: Fields) -> RecordedStep:
    kind = fields.required("kind", str, '"user", "reasoning" or "tool"')
    common: dict[str, Any] = {
        "at": fields.amount("at"),
        "agent": fields.name("agent"),
        "caller": fields.name("caller"),
        "tokens": fields.count("tokens"),
        "cost": fields.amount("cost"),
    }
    if kind in ("user", "reasoning"):
        return RecordedStep(kind, text=fields.stated_text("text"), **common)
    if kind != "tool":
        raise fields.wrong("kind", '"user", "reasoning" or "tool"')
    return RecordedStep(
        "tool",
        # It may be empty: models do emit calls with no name, and those calls fail.
        tool=fields.required("tool", str, "a string"),
        args=fields.mapping("args"),
        ok=fields.flag("ok"),
        output=text_of(fields.values.get("output")),
        **common,
    )
