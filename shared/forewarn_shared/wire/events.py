"""How an event is written. Standard library only, so that publishing stays cheap.

`event_schema` says what each kind of event holds.
"""

import json
import os
from typing import Any, Literal

from forewarn_shared.errors import InvalidInput

EVENT_VERSION = 1
EVENT_FIELD = b"event"
# Beside an event in its stream entry: who sent it, so that a refusal can reach them, and the
# seconds to add to its time to get Redis's. A sender with no buffer may say JUST_NOW instead.
SENDER_FIELD, SKEW_FIELD, JUST_NOW = b"sender", b"skew", b"now"
# Clocks that differ by fewer seconds count as the same.
SAME_TIME = 1.0
MAX_EVENT_BYTES = 256 * 1024
# Stands in for the subject of a run whose parent has not been heard of. It is nobody's.
UNKNOWN_SUBJECT = "?unknown"
# Begins the id of an event that was read from a saved transcript, and not reported live.
PAST_PREFIX = "past-"

_encode = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), allow_nan=False).encode


def new_id() -> str:
    return os.urandom(16).hex()


def encode_event(kind: str, *, at: float, source: str, **fields: Any) -> bytes:
    """Fields that are `None` are left out, and so is what a step read from a file or wrote."""
    event = {"v": EVENT_VERSION, "id": new_id(), "kind": kind, "at": at, "source": source}
    event |= {name: value for name, value in fields.items() if value is not None}
    # Here, so that no way in can forget it. What is recorded on purpose is kept as written.
    if "tool" in event and (kind in ("step", "warned") or event.get("masked")):
        _leave_out_contents(event)
    data = _encode(event).encode()
    if len(data) > MAX_EVENT_BYTES:
        raise InvalidInput(f"an event may take {MAX_EVENT_BYTES:,} bytes, not {len(data):,}")
    return data


def _leave_out_contents(event: dict[str, Any]) -> None:
    # Slow to import, and most events have no need of it.
    from forewarn_shared.calls.contents import as_stored

    event["args"], output = as_stored(
        event["tool"],
        event.get("args", {}),
        event.get("output", ""),
        ok=event.get("ok", True),
        watched="watched" in event,
    )
    if output:
        event["output"] = output


Arm = Literal["guarded", "held_out"]
