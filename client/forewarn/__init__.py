"""Forewarn: when one agent hits a wall, the rest of the fleet hears of it first."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from forewarn._decorator import guard_step
    from forewarn._errors import (
        GuardrailAcknowledgementRequired,
        GuardrailError,
        GuardrailTriggered,
        GuardrailUnchecked,
        LoopInterrupted,
    )
    from forewarn._guard import Guard, SyncGuard
    from forewarn._monitor import Monitor, analyze_file, analyze_trace
    from forewarn._run import Run, SyncRun
    from forewarn._testing import testing
    from forewarn_shared.causes import Briefed
    from forewarn_shared.errors import ForewarnError, InvalidInput, SettingsError, Unavailable
    from forewarn_shared.facts.fact import Fact
    from forewarn_shared.loops.report import LoopReport, convergence_score
    from forewarn_shared.loops.signals import Signal
    from forewarn_shared.loops.step import ObservedStep
    from forewarn_shared.review import Decision, DriftResult, Reinforcement, Related, StepWarning
    from forewarn_shared.run.advice import Briefing, Hint
    from forewarn_shared.run.review import Review

__all__ = [
    "Briefed",
    "Briefing",
    "Decision",
    "DriftResult",
    "Fact",
    "ForewarnError",
    "Guard",
    "GuardrailAcknowledgementRequired",
    "GuardrailError",
    "GuardrailTriggered",
    "GuardrailUnchecked",
    "Hint",
    "InvalidInput",
    "LoopInterrupted",
    "LoopReport",
    "Monitor",
    "ObservedStep",
    "Reinforcement",
    "Related",
    "Review",
    "Run",
    "SettingsError",
    "Signal",
    "StepWarning",
    "SyncGuard",
    "SyncRun",
    "Unavailable",
    "analyze_file",
    "analyze_trace",
    "convergence_score",
    "guard_step",
    "testing",
]

# Loaded on first use: `forewarn-hook` imports this package on every tool call, and needs none.
# They are tried in this order, so that a guard does not load the trace readers.
_HOMES = (
    "forewarn._guard",
    "forewarn._decorator",
    "forewarn._errors",
    "forewarn_shared.run.review",
    "forewarn_shared.run.advice",
    "forewarn._run",
    "forewarn._testing",
    "forewarn_shared.review",
    "forewarn_shared.errors",
    "forewarn_shared.facts.fact",
    "forewarn_shared.loops.report",
    "forewarn_shared.loops.signals",
    "forewarn_shared.loops.step",
    "forewarn._monitor",
)

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        for home in _HOMES:
            if name in globals():
                break
            names = vars(importlib.import_module(home))
            globals().update({one: names[one] for one in __all__ if one in names})
        return globals()[name]

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
