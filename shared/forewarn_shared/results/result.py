"""What came of a call."""

from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from forewarn_shared.calls import Call
from forewarn_shared.results import statuses, wording
from forewarn_shared.results.envelopes import Unwrapped, unwrap
from forewarn_shared.results.noise import gets_receipt, without_noise
from forewarn_shared.results.telling import telling_line

Kind = Literal[
    "success",
    "failure",
    "answer",  # it exits 1 to say "no", as `grep`, `diff` and `which` do
    "waiting",  # its process is still running
    "unknown",  # it was refused or interrupted, or it shows an error and hides its exit status
]


@dataclass(frozen=True)
class Result:
    kind: Kind
    # What to record: the caller's word, else the output's own. None if the call came to no end.
    ok: bool | None
    # The output, out of its wrapping.
    text: str
    _structure: Any = field(default=None, repr=False, compare=False)
    _call: Call | None = field(default=None, repr=False, compare=False)

    @cached_property
    def telling(self) -> str:
        """The line that says what went wrong."""
        return telling_line(self.text, self._structure)

    @cached_property
    def payload(self) -> str:
        """The text without what would differ if the same thing happened again."""
        failed = self.kind in ("failure", "unknown")
        receipt = not failed and self._call is not None and gets_receipt(self._call)
        # An id that comes with "nothing found" stands for nothing new either.
        in_vain = failed or wording.is_nothing(self.text)
        return without_noise(self.text, failed=in_vain, receipt=receipt)


def read_result(output: object, *, ok: bool | None = None, call: Call | None = None) -> Result:
    """Reads what a tool gave or raised, and never raises.

    `ok` is the word of someone who knows, such as the caller or an exit status. Leave it out when
    all that is known is that nothing was raised: many tools return their errors.
    """
    found = unwrap(output)
    kind, ok = _judged(found, ok, call)
    return Result(kind, ok, found.text, found.structure, call)


def _judged(found: Unwrapped, ok: bool | None, call: Call | None) -> tuple[Kind, bool | None]:
    text = found.text
    if found.unfinished == "waiting" or wording.still_running(text):
        return "waiting", None
    if found.unfinished == "interrupted" or (not ok and wording.never_finished(text)):
        return "unknown", None
    if ok is None:
        ok = _claims_success(found)
    if ok:
        return "unknown" if call and statuses.hides_failure(call, text) else "success", True
    # A process that has an exit status was let through.
    of_command = call is not None and bool(call.commands)
    if found.exit_code is None and wording.not_permitted(text, of_command=of_command):
        return "unknown", None
    if call and found.exit_code in (None, 1) and statuses.merely_answers(call, text):
        return "answer", False
    return "failure", False


def _claims_success(found: Unwrapped) -> bool:
    if found.exit_code is not None:
        return found.exit_code == 0
    if found.failed is not None:
        return not found.failed
    return not wording.opens_with_error(found.text)
