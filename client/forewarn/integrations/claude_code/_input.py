"""Reads the JSON that Claude Code gives a hook."""

import json
from dataclasses import dataclass
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.privacy.outgoing import checked_name
from forewarn_shared.wire.events import new_id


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

    def result(self) -> tuple[bool, str] | None:
        """Whether the call worked, and its output. None if that is not known."""
        # Here, so that the hook does not load the rules for the events that have no result.
        from forewarn_shared.calls import read_call
        from forewarn_shared.results import read_result
        from forewarn_shared.results.telling import shows_error

        args, response = self.fields.get("tool_input"), self.fields.get("tool_response")
        call = read_call(self.tool, args if isinstance(args, dict) else {})
        if self.fields.get("is_interrupt"):
            return None
        if self.event == "PostToolUseFailure":
            result = read_result(self.fields.get("error"), ok=False, call=call)
        elif isinstance(response, dict):
            result = read_result(_shown(response), ok=response.get("isError") is not True)
        elif call.script is not None:
            # Codex, whose events have a `turn_id`, sends failed commands here too, with no status.
            result = read_result(response, call=call)
            if result.kind == "success" and ("turn_id" in self.fields or shows_error(result.text)):
                return None
        else:
            result = read_result(response, ok=True)
        return None if result.ok is None else (result.ok, result.text)


def _shown(response: dict[str, Any]) -> object:
    """What the model reads, without the bookkeeping around it."""
    if isinstance(file := response.get("file"), dict):
        # An image or a PDF comes as base64, and has no `content`.
        return file.get("content", "")
    # An edit comes back with the whole of the file as it was.
    return {name: value for name, value in response.items() if name != "originalFile"}
