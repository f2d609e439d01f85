"""The one reading of a result, for live calls and recorded ones alike."""

from forewarn_shared.results.result import Result, read_result
from forewarn_shared.results.telling import telling_line

__all__ = ["Result", "read_result", "telling_line"]
