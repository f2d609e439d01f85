"""The review that `forewarn explain` shows."""

from dataclasses import asdict
from typing import Any

from forewarn_shared.requests import REVIEW_SETTINGS
from forewarn_shared.settings import Settings
from forewarn_workers.asking import ask_and_wait
from forewarn_workers.search.questions import answer_in, question_about


def explanation(
    settings: Settings,
    action: str | None,
    tool: str | None,
    args: dict[str, Any] | None,
    context: dict[str, str],
) -> dict[str, Any]:
    """A review that leaves no trace: it is not counted as a warning given."""
    chosen = {"settings": settings.model_dump(include=set(REVIEW_SETTINGS)), "explain": True}
    reply = ask_and_wait(settings, "review", question_about(action, tool, args, context) | chosen)
    findings, status, reason = answer_in(reply, tool, args)
    verdict = {"status": status, "reason": reason, **asdict(findings)}
    return verdict | (reply.get("explained") or {"counts": [], "weighed": {}})
