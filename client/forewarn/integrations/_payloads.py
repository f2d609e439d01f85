"""Finds the action in a planner's state, and sums its review up for routing."""

from collections.abc import Mapping
from typing import Any

from forewarn._errors import Enforcement
from forewarn._guard import BaseGuard
from forewarn._link.waiting import Wait
from forewarn.integrations._invocation import parsed_arguments
from forewarn_shared.errors import InvalidInput

FIELDS = (
    "review",
    "prompt",
    "hold",
    "briefing",
    "warnings_count",
    "confidence",
    "top_warning",
    "reinforcements_count",
    "top_reinforcement",
)


def field_of(state: object, key: str) -> Any:
    return state.get(key) if isinstance(state, Mapping) else getattr(state, key, None)


async def review_action(
    guard: BaseGuard, wait: Wait, state: object, key: str, enforcement: Enforcement
) -> dict[str, Any]:
    action, steps = field_of(state, key), guard._current_steps()
    if isinstance(action, str):
        review = await steps.review(wait, action, None, None, None, enforcement)
    elif isinstance(tool := field_of(action, "tool") or field_of(action, "name"), str):
        args = parsed_arguments(field_of(action, "args") or field_of(action, "arguments"))
        review = await steps.review(wait, None, tool, args, None, enforcement)
    else:
        raise InvalidInput(f'"{key}" must hold an action in prose, or a "tool" with its "args"')
    # A planner that was not answered need not wait twice.
    silent = review.status == "unchecked" or enforcement.get("policy") == "shadow"
    briefing = "" if silent else (await steps.brief(wait)).as_prompt()
    # Planners branch on these, and under shadow no plan may change.
    told = review._telling.findings
    warnings, good = told.warnings, told.reinforcements
    return {
        "review": review,
        "prompt": review.as_prompt(),
        "hold": review.hold,
        "briefing": briefing,
        "warnings_count": len(warnings),
        "confidence": max((one.confidence for one in warnings), default=0.0),
        "top_warning": next(iter(warnings), None),
        "reinforcements_count": len(good),
        "top_reinforcement": next(iter(good), None),
    }
