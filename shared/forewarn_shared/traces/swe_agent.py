"""SWE-agent's `.traj` files."""

import re
from collections.abc import Iterator
from typing import Any

from forewarn_shared.results.envelopes import text_of
from forewarn_shared.traces.documents import Document, Fields
from forewarn_shared.traces.recorded import Conversation, Origin, RecordedRun

_OWN_COMMAND = re.compile(
    r"(open|goto|scroll_up|scroll_down|create|edit|insert|submit|search_dir|search_file|find_file"
    r"|str_replace_editor|filemap)(\s+|$)"
)
# No exit codes are recorded; these are the agent's own fixed refusals.
_REFUSED = re.compile(
    r"\s*(Your proposed edit has introduced new syntax error|Your bash command contained syntax"
    r"|No replacement was performed|No file open\.|EXECUTION TIMED OUT|COMMAND FAILED TO EXECUTE"
    r"|(File|Directory) \S+ not found|The path \S+ does not exist|Invalid `\w+` parameter"
    r"|The command '(?s:.{0,5000}?)' was cancelled because it took more than)"
)
_TASK_BOUNDS = (("ISSUE:\n", "\nINSTRUCTIONS:"), ("<pr_description>", "</pr_description>"))


def recognises(first: Any) -> bool:
    steps = first.get("trajectory") if isinstance(first, dict) else None
    return isinstance(steps, list) and any(
        isinstance(step, dict) and "action" in step and "observation" in step for step in steps
    )


def read(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    return origin.each_run(documents, _run)


def _run(fields: Fields, default_id: str) -> RecordedRun:
    fields.required("trajectory", list, "a list")
    conversation = Conversation()
    conversation.user(_task(fields))
    for step in fields.children("trajectory", "step"):
        conversation.reasoning(step.text("thought"))
        if action := step.stated_text("action").strip():
            own = _OWN_COMMAND.match(action)
            index = conversation.call(None, own[1] if own else "bash", {"command": action})
            if step.get("observation") is not None:
                output = text_of(step.get("observation"))
                conversation.settle(index, output, True if _REFUSED.match(output) else None)
    conversation.require_steps()
    info = fields.child("info")
    totals, status = info.child("model_stats"), info.text("exit_status")
    return conversation.run(
        fields.name("instance_id") or default_id,
        agent="swe-agent",
        # A submitted patch may still be wrong.
        success=False if status and not status.startswith("submitted") else None,
        tokens=(totals.count("tokens_sent") or 0) + (totals.count("tokens_received") or 0),
        cost=totals.amount("instance_cost"),
    )


def _task(fields: Fields) -> str:
    for message in fields.children("history", "message"):
        if message.get("role") == "user" and not message.get("is_demo"):
            return task_in(text_of(message.get("content")))
    return ""


def task_in(prompt: str) -> str:
    """The task without the instructions that surround it in every run."""
    for opening, closing in _TASK_BOUNDS:
        if opening in prompt:
            return prompt.partition(opening)[2].partition(closing)[0].strip()
    return prompt
