"""Turns a step into an action: its identity, and the features that the fleet counts."""

from forewarn_shared.actions.action import Action
from forewarn_shared.actions.parsing import parse_call, parse_text, warm_up

# Raise it whenever a signature or a feature changes: stored counts must then be rebuilt.
FEATURES_VERSION = 2

__all__ = ["FEATURES_VERSION", "Action", "parse_call", "parse_text", "warm_up"]
