"""A stored call, as an operator reads it."""

import json
from collections.abc import Mapping
from typing import Any

from forewarn_shared.actions.spelling import ID, is_id, mask_text
from forewarn_shared.calls import read_call
from forewarn_shared.prompt import shorten

_MOST_NAMED = 12


def call_text(step: Mapping[str, Any]) -> str:
    if step.get("tool") is None:
        return str(step.get("action") or "")
    args = step.get("args") or {}
    bare = args.keys() == {"command"} and isinstance(args["command"], str)
    return f"{step['tool']}: {args['command'] if bare else json.dumps(args, ensure_ascii=False)}"


def alike_calls(tool: str | None, args: Mapping[str, Any], action: str | None) -> str:
    """Which calls count as this one. Its template hides more than may differ."""
    if tool is None:
        return f"an action that means the same as: {_any_id(action or '')}"
    call = read_call(tool, args)
    if call.script is not None:
        what = "command" if call.language == "shell" else "statement"
        return f"a call that runs this {what}, with the same values: {_any_id(call.script)}"
    values = [
        f"any {leaf.name.lstrip('.')}"
        if is_id(leaf.name, leaf.value)
        else f"{leaf.name.lstrip('.')} = {_any_id(leaf.value, 60)}"
        for leaf in call.leaves[:_MOST_NAMED]
    ]
    values += ["the same other values"] * (len(call.leaves) > _MOST_NAMED)
    return f"a call of {tool} with {', '.join(values) or 'no arguments'}"


def _any_id(text: str, most: int = 300) -> str:
    return shorten(mask_text(text).replace(ID, "<any id>"), most)
