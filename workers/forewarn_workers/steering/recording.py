"""Stores a control, audits the change and sends it to every replica."""

import time
from typing import Any

from forewarn_shared.review import moment
from forewarn_workers.memory.lease import Lease
from forewarn_workers.store import audit, controls
from forewarn_workers.store.controls import Control, Kind

Row = dict[str, Any]


async def record(
    lease: Lease, kind: Kind, name: str, body: Row | None, *, action: str, actor: str, details: Row
) -> None:
    """A `body` of `None` clears the control."""
    now = time.time()
    await controls.put(lease.tx, lease.name, kind, name, body, at=now, actor=actor)
    await audit.append(lease.tx, lease.name, at=now, action=action, actor=actor, details=details)
    lease.controls_changed = True


def described(control: Control) -> Row:
    when = moment(control.at).isoformat(timespec="seconds")
    return {**control.body, "set_at": when, "set_by": control.actor}
