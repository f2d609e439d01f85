"""Limits that the user set on a run, whether or not it is making progress."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, field

from forewarn_shared.loops.signals import Signal
from forewarn_shared.prompt import quote
from forewarn_shared.settings.loops import LoopSettings

_WARN_FROM = 0.8


@dataclass
class Spent:
    steps: int = 0
    tool_calls: int = 0
    seconds: float = 0.0
    tokens: int = 0
    cost: float = 0.0
    # Only of the tools that have a limit.
    by_tool: Counter[str] = field(default_factory=Counter)


def any_set(settings: LoopSettings) -> bool:
    totals = settings.max_steps, settings.max_tool_calls, settings.max_seconds
    by_tool = (limits.max_calls for limits in settings.tool_limits.values())
    return any((*totals, settings.max_tokens, settings.max_cost, *by_tool))


def detect(spent: Spent, tool: str, settings: LoopSettings) -> Iterator[Signal]:
    for name, used, limit in (
        ("steps", spent.steps, settings.max_steps),
        ("tool_calls", spent.tool_calls, settings.max_tool_calls),
        ("seconds", spent.seconds, settings.max_seconds),
        ("tokens", spent.tokens, settings.max_tokens),
        ("cost", spent.cost, settings.max_cost),
        ("calls", spent.by_tool[tool], settings.limits_for(tool).max_calls),
    ):
        if limit is None or used < _WARN_FROM * limit:
            continue
        # Sums of prices are inexact, and spending exactly the budget is within it.
        used = round(used, 9)
        what = f"calls of {quote(tool)}" if name == "calls" else name.replace("_", " ")
        evidence = {"budget": f"max_{name}", "used": used, "limit": limit}
        state = f"{used:,.10g} of {limit:,.10g}"
        if used > limit:
            message = f"The budget for {what} is spent ({state}). Report what you have."
            yield Signal("budget", 1.0, message, evidence, hard=True)
        else:
            message = f"The budget for {what} is nearly spent ({state}). Finish what matters most."
            yield Signal("budget", settings.loop_warn_at, message, evidence)
