"""Anthropic's content blocks, in which calls and results are parts of a message."""

from forewarn._traces.conversation import Conversation
from forewarn._traces.fields import Fields

_CALLS = ("tool_use", "server_tool_use", "mcp_tool_use")


def add_content(
    conversation: Conversation, message: Fields, *, from_user: bool, always_flagged: bool = False
) -> list[str]:
    """Add the calls, results and reasoning, and return what a user's message says besides."""
    content = message.optional("content", str | list, "a string or a list of blocks") or []
    said: list[str] = []
    say = said.append if from_user else conversation.reasoning
    has_results = False
    for number, item in enumerate([content] if isinstance(content, str) else content):
        if isinstance(item, str):
            say(item)
            continue
        block = Fields(item, f"content block {number}")
        kind = block.required("type", str, "a string")
        if kind in _CALLS:
            tool = block.required("name", str, "a string")
            conversation.call(block.name("id"), tool, block.get("input"))
        elif kind.endswith("tool_result"):
            has_results = True
            _add_result(conversation, block, always_flagged)
        elif kind in ("thinking", "refusal"):
            say(block.text(kind))
        elif kind.startswith(("tool", "function")):
            # Passing over another SDK's calls would make the run look clean.
            raise block.wrong("type", '"tool_use" or "tool_result"')
        elif "text" in block.values:
            say(block.text("text"))
    # Text that rides along with results comes from the harness, not from a person.
    return [] if has_results else said


def _add_result(conversation: Conversation, block: Fields, always_flagged: bool) -> None:
    content, failed = block.get("content"), block.flag("is_error")
    if isinstance(content, dict) and str(content.get("type")).endswith("_error"):
        failed = True
    failed = bool(failed) if always_flagged else failed
    conversation.result(block.name("tool_use_id"), content, failed)
