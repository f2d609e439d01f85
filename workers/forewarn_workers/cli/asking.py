"""Puts a command's question to the workers, the way a client would."""

from dataclasses import asdict
from typing import Any

from forewarn import SyncGuard
from forewarn._lookup import look_up
from forewarn._waiting import block, finish
from forewarn_shared.errors import Unavailable
from forewarn_shared.requests import Kind
from forewarn_shared.risk import RunHistory
from forewarn_shared.risk.explanation import explain
from forewarn_shared.settings import Settings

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
    ask(settings, "ping")
    patient = {"cache": True, "deadline": 60, "connect_timeout": 60}
    with SyncGuard(**{**dict(settings), **patient}) as guard:
        core = guard._core
        call = core.outgoing.call(action, tool, args)
        answer = finish(look_up(core, block, call, context, RunHistory(), [], set()))
        replica = core.link.cache.replica if core.link.cache else None
    if answer.status == "unchecked":
        raise Unavailable(answer.reason or "the step could not be reviewed")
    reasons = explain(answer.action, replica) if answer.action and replica is not None else {}
    verdict = {"status": answer.status, "reason": answer.reason, **asdict(answer.findings)}
    return verdict | {"counts": [], "weighed": {}} | reasons
