"""Reviews the action in any planner's payload. It needs no framework."""

from collections.abc import Coroutine, Mapping
from typing import Any, Unpack, overload

from forewarn._errors import Enforcement
from forewarn._guard import Guard, SyncGuard
from forewarn._link.waiting import block, finish, suspend
from forewarn.integrations._payloads import review_action

__all__ = ["review_payload"]


@overload
def review_payload(
    guard: SyncGuard,
    payload: Mapping[str, Any],
    *,
    action_key: str = ...,
    **enforcement: Unpack[Enforcement],
) -> dict[str, Any]: ...


@overload
def review_payload(
    guard: Guard,
    payload: Mapping[str, Any],
    *,
    action_key: str = ...,
    **enforcement: Unpack[Enforcement],
) -> Coroutine[Any, Any, dict[str, Any]]: ...


def review_payload(
    guard: Guard | SyncGuard,
    payload: Mapping[str, Any],
    *,
    action_key: str = "action",
    **enforcement: Unpack[Enforcement],
) -> dict[str, Any] | Coroutine[Any, Any, dict[str, Any]]:
    """Reviews `payload[action_key]` and applies the policy. With a `Guard`, await the result."""
    if isinstance(guard, SyncGuard):
        return finish(review_action(guard, block, payload, action_key, enforcement))
    return review_action(guard, suspend, payload, action_key, enforcement)
