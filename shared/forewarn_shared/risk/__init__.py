"""Reviews a tool call against what the fleet and its own run have seen. See docs/learning.md."""

from forewarn_shared.risk.history import RunHistory
from forewarn_shared.risk.verdict import review_call

__all__ = ["RunHistory", "review_call"]
