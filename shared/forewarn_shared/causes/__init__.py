"""Failures grouped by what went wrong, whichever call met it."""

from forewarn_shared.causes.briefing import Briefed, briefing_text
from forewarn_shared.causes.cause import TOLD, Cause, Kind, Remedy, place_of, scope_of
from forewarn_shared.causes.failure import Failure, operations_of, read_failure
from forewarn_shared.causes.lines import plain_line
from forewarn_shared.causes.shelf import CauseShelf

__all__ = [
    "TOLD",
    "Briefed",
    "Cause",
    "CauseShelf",
    "Failure",
    "Kind",
    "Remedy",
    "briefing_text",
    "operations_of",
    "place_of",
    "plain_line",
    "read_failure",
    "scope_of",
]
