"""What the hook tells Claude Code. Never `allow`, which would skip the user's permission prompt."""

from typing import Any

Answer = dict[str, Any]

_BLOCKED = "Forewarn blocked this call. Go another way."
_CONFIRM = "Forewarn wants this call confirmed."
_LOOPING = "Forewarn stopped this turn, as it is no longer getting anywhere."


def for_review(reply: dict[str, Any]) -> Answer:
    prompt, objection = reply["prompt"], reply["objection"]
    if objection == "unchecked":
        return for_unchecked(reply["reason"])
    if objection == "block":
        return _decide("deny", f"{_BLOCKED}\n{prompt}")
    if objection == "acknowledge":
        # The reason for asking is shown to the user alone.
        return _decide("ask", f"{_CONFIRM}\n{prompt}", additionalContext=prompt)
    if objection == "loop":
        # `continue` ends the turn but would let this call run; `deny` alone invites another try.
        shown = " ".join([_LOOPING, *reply["decision"]["reasons"][:1]])
        return {**_decide("deny", f"{_LOOPING}\n{prompt}"), "continue": False, "stopReason": shown}
    return _before_tool(additionalContext=prompt) if prompt else {}


def for_unchecked(reason: str) -> Answer:
    return _decide("deny", f"Forewarn could not review this call, so it was not run: {reason}")


def for_user(problem: str) -> Answer:
    """The model does not see this."""
    return {"systemMessage": f"Forewarn is not guarding this session: {problem}"}


def _decide(decision: str, reason: str, **more: str) -> Answer:
    return _before_tool(permissionDecision=decision, permissionDecisionReason=reason, **more)


def _before_tool(**fields: str) -> Answer:
    return {"hookSpecificOutput": {"hookEventName": "PreToolUse", **fields}}
