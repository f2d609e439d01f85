"""Puts a command's question to the workers, the way a client would."""

from dataclasses import asdict
from typing import Any

from forewarn import SyncGuard
from forewarn._waiting import block, finish
from forewarn_shared.requests import REVIEW_SETTINGS, Kind
from forewarn_shared.settings import Settings
from forewarn_workers.search.questions import answer_in, question_about

_FIRST_ANSWER = 5.0


def ask(
    settings: Settings, kind: Kind, body: dict[str, Any] | None = None, timeout: float = 60.0
) -> dict[str, Any]:
    own = {"cache": False, "source": settings.source or "operator"}
    with SyncGuard(**{**dict(settings), **own}) as guard:
        # So that a missing worker is reported soon, however long the real work may take.
        finish(guard._core.ask(block, "ping", {}, _FIRST_ANSWER))
        return finish(guard._core.ask(block, kind, body or {}, timeout))


def explanation(
    settings: Settings,
    action: str | None,
    tool: str | None,
    args: dict[str, Any] | None,
    context: dict[str, str],
) -> dict[str, Any]:
    """A review that leaves no trace: it is not counted as a warning given."""
    chosen = {"settings": settings.model_dump(include=set(REVIEW_SETTINGS)), "explain": True}
    reply = ask(settings, "review", question_about(action, tool, args, context) | chosen)
    findings, status, reason = answer_in(reply, tool, args)
    verdict = {"status": status, "reason": reason, **asdict(findings)}
    return verdict | (reply.get("explained") or {"counts": [], "weighed": {}})
