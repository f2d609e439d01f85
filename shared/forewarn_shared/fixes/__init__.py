"""Finds, in one run, what made a failing step work. docs/learning.md gives the rules."""

from forewarn_shared.fixes.mining import WINDOW, mine_fixes
from forewarn_shared.fixes.steps import MinedFix, RunStep

__all__ = ["WINDOW", "MinedFix", "RunStep", "mine_fixes"]
