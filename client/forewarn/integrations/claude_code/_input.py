"""Reads the JSON that Claude Code gives a hook."""

import json
from dataclasses import dataclass
from typing import Any

from forewarn._unfinished import NEVER_FINISHED
from forewarn_shared.errors import InvalidInput
from forewarn_shared.events import new_id
from forewarn_shared.privacy.outgoing import checked_name


@dataclass(frozen=True)
class HookInput:
    fields: dict[str, Any]

    @classmethod
    def parse(cls, data: bytes) -> "HookInput":
        try:
            fields = json.loads(data.decode("utf-8-sig", "replace"))
        except (ValueError, RecursionError):
            fields = None
        if not isinstance(fields, dict) or not isinstance(fields.get("hook_event_name"), str):
            raise InvalidInput("standard input is not a Claude Code hook event; see --help")
        return cls(fields)

    @property
    def event(self) -> str:
        return str(self.fields["hook_event_name"])

    @property
    def run(self) -> str:
        """A sub-agent is a run of its own: it has not seen what its parent was told."""
        session = checked_name("session_id", self.fields.get("session_id"))
        agent = self.fields.get("agent_id")
        return checked_name("agent_id", f"{session}/{agent}") if agent else session

    @property
    def parent(self) -> str | None:
        return self.fields["session_id"] if self.fields.get("agent_id") else None

    @property
    def step(self) -> str:
        return checked_name("tool_use_id", self.fields.get("tool_use_id") or new_id())

    @property
    def tool(self) -> str:
        return checked_name("tool_name", self.fields.get("tool_name"))

    def result(self) -> tuple[bool, object] | None:
        """Whether the call worked, and its output. None if it did not run to its end."""
        if self.event == "PostToolUseFailure":
            error = str(self.fields.get("error") or "")
            stopped = self.fields.get("is_interrupt") or NEVER_FINISHED.match(error)
            return None if stopped else (False, error)
        response = self.fields.get("tool_response")
        if not isinstance(response, dict):
            return True, _text_of(response)
        # A command that went to the background has only started.
        if response.get("interrupted") or response.get("backgroundTaskId"):
            return None
        return response.get("isError") is not True, _output_of(response)


def _output_of(response: dict[str, Any]) -> object:
    """What the model reads, without the bookkeeping around it."""
    if "stdout" in response:
        return "\n".join(str(part) for name in ("stdout", "stderr") if (part := response.get(name)))
    if isinstance(file := response.get("file"), dict):
        # An image or a PDF comes as base64, and has no `content`.
        return file.get("content", "")
    if isinstance(response.get("content"), list):
        return _text_of(response["content"])
    # An edit comes back with the whole of the file as it was.
    return {name: value for name, value in response.items() if name != "originalFile"}


def _text_of(blocks: object) -> object:
    if isinstance(blocks, list) and all(isinstance(one, dict) and "type" in one for one in blocks):
        return "\n".join(str(one.get("text", f"[{one['type']}]")) for one in blocks)
    return blocks
