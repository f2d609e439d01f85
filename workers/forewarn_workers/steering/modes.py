"""Sets the mode of a namespace, an agent, a tool, or one agent's use of a tool."""

import json

from forewarn_shared.cleaning import clean_text
from forewarn_shared.controls.modes import MODES, Scope
from forewarn_shared.controls.values import unquoted
from forewarn_shared.errors import InvalidInput
from forewarn_shared.events import MAX_NAME
from forewarn_workers.memory.lease import Lease
from forewarn_workers.steering.recording import Row, described, record
from forewarn_workers.store import controls
from forewarn_workers.store.database import Transaction

# Every client holds them all.
_MOST_MODES = 1_000


async def list_modes(tx: Transaction, namespace: str) -> list[Row]:
    """Each has `mode`, `agent`, `tool`, `set_at` and `set_by`. The broadest comes first."""
    rows = [described(one) for one in await controls.standing(tx, namespace, "mode")]
    return sorted(rows, key=lambda row: (bool(row["tool"]), bool(row["agent"])))


async def set_mode(
    lease: Lease, mode: str, actor: str, *, agent: str | None = None, tool: str | None = None
) -> None:
    if mode not in MODES:
        raise InvalidInput(f"a mode is one of {', '.join(MODES)}, not {mode!r:.40}")
    scope, modes = _scope(agent, tool), (await controls.load(lease.tx, lease.name)).modes
    replaced = [one for one in modes if one.key == scope.key]
    if not replaced and len(modes) >= _MOST_MODES:
        raise InvalidInput(f"a namespace may have {_MOST_MODES:,} modes; clear one first")
    body = {"mode": mode, **scope._asdict()}
    details = {**body, "was": modes[replaced[0]] if replaced else None}
    for other in set(replaced) - {scope}:
        await _clear(lease, other, modes[other], actor)
    await record(
        lease, "mode", json.dumps(scope), body, action="mode_set", actor=actor, details=details
    )


async def clear_mode(
    lease: Lease, actor: str, *, agent: str | None = None, tool: str | None = None
) -> None:
    scope, modes = _scope(agent, tool), (await controls.load(lease.tx, lease.name)).modes
    if not (cleared := [one for one in modes if one.key == scope.key]):
        raise InvalidInput(f"no mode is set for {scope_in_words(agent, tool)}")
    for one in cleared:
        await _clear(lease, one, modes[one], actor)


async def _clear(lease: Lease, scope: Scope, was: str, actor: str) -> None:
    details = {**scope._asdict(), "was": was}
    await record(
        lease, "mode", json.dumps(scope), None, action="mode_cleared", actor=actor, details=details
    )


def scope_in_words(agent: str | None, tool: str | None) -> str:
    parts = [f"{what} {name}" for what, name in (("tool", tool), ("agent", agent)) if name]
    return " of ".join(parts) or "the whole namespace"


def _scope(agent: str | None, tool: str | None) -> Scope:
    agent, tool = (name and unquoted(clean_text(name)) for name in (agent, tool))
    for what, name in ("an agent", agent), ("a tool", tool):
        # An empty name, as from an unset shell variable, must not mean the whole namespace.
        if name is not None and not 0 < len(name) <= MAX_NAME:
            raise InvalidInput(f"the name of {what} must have 1 to {MAX_NAME} characters")
        if name is not None and "*" in name:
            raise InvalidInput(f"a mode takes the exact name of {what}, not a pattern")
    return Scope(agent, tool)
