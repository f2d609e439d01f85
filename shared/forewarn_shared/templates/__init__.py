"""What one run's steps may show to another run. docs/privacy.md states the rules and limits."""

from forewarn_shared.templates.calls import call_template
from forewarn_shared.templates.errors import error_signature, error_template, prose_template
from forewarn_shared.templates.slots import Filler, fill_template

__all__ = [
    "Filler",
    "call_template",
    "error_signature",
    "error_template",
    "fill_template",
    "prose_template",
]
