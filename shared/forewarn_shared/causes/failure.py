"""What went wrong in one failed call."""

import re
from dataclasses import dataclass

from forewarn_shared.actions.parts import SETUP
from forewarn_shared.calls import Call
from forewarn_shared.causes.cause import Kind
from forewarn_shared.hashing import digest
from forewarn_shared.results import telling_line, wording


@dataclass(frozen=True)
class Failure:
    # The same for the same thing gone wrong, whichever call met it.
    key: int
    # The telling line, unmasked: only the run that met it may read this.
    line: str
    # By its wording alone.
    kind: Kind
    # Those of the call's operations that are to blame.
    strikes: tuple[str, ...]


def operations_of(call: Call) -> tuple[str, ...]:
    """What a call does, without its values: `npm test`, `pytest`, or a tool's name."""
    commands = (one for one in call.commands if one.program not in SETUP)
    named = (f"{one.program} {one.subcommand}".strip() for one in commands)
    return tuple(dict.fromkeys(named)) or (call.tool,)


def read_failure(call: Call | None, output: str) -> Failure | None:
    """Takes the `Result.text` of a call that failed. `None` if it says nothing."""
    if not (line := telling_line(output)):
        return None
    kind: Kind = "usage"
    if re.search(r"command not found|No module named|is not set", line):
        kind = "environment"
    elif wording.is_retryable(line):
        kind = "transient"
    elif wording.is_missing(line):
        kind = "record"
    key = digest("cause", *re.findall(r"\b[a-z]+\b", line.lower()))
    return Failure(key, line, kind, operations_of(call) if call else ())
