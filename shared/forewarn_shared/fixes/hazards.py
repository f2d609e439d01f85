"""Why a fix must wait for an operator.

It searches the commands as they will run, so variables, escapes and wrappers hide nothing, and
also the text as it was typed, for the sake of inline code.
A false alarm costs one approval; a miss reaches every agent.
"""

import re

from forewarn_shared.calls import Call
from forewarn_shared.calls.sql import KEYWORDS
from forewarn_shared.fixes.steps import DENIAL
from forewarn_shared.tripwires.hazards import SHIPS, hazards_in

_LONGEST = 20_000
_AGGREGATES = {"count", "sum", "avg", "min", "max"}
# After these, `-f` or `-y` overwrites something.
_IN_THE_WAY = re.compile(r"(?i)(?:already|file) exists|overwrit")
_CAMEL = re.compile(r"(?<=[a-z])(?=[A-Z])")


def hazard_of(call: Call, error: str, failed: Call | None = None) -> str | None:
    """For the whole step that a fix was taken from, the error that it cured, and whose that was."""
    text = _spelt_out(call)
    if len(text) > _LONGEST:
        return "too long to check"
    text = re.sub(r"""\\\n|['"\\]""", "", text).lower()
    found = hazards_in(text)
    if "moves money" in found and _is_plain_query(call):
        found.remove("moves money")
    if _IN_THE_WAY.search(error) and re.search(r"\s-[a-z]?[fy]\b", text):
        found.append("deletes")
    if DENIAL.search(error):
        found.append("gets round a denial")
    if failed and _sends(call) and not _sends(failed):
        found.append("sends or publishes")
    if not call.whole:
        found.append("cannot be read in full")
    return found[0] if found else None


def _sends(call: Call) -> bool:
    heads = (" ".join([one.program, *one.words[:2]]) for one in call.commands)
    return "send" in call.effects or any(map(SHIPS.search, heads))


def _is_plain_query(call: Call) -> bool:
    """Reading a table of payments makes none, though a function that a query calls may."""
    called = {word for one in call.statements for word in one.keywords} - KEYWORDS
    return call.language == "sql" and call.read_only and called <= _AGGREGATES


def _spelt_out(call: Call) -> str:
    """Names are split into words; of a script's other arguments, only switches count."""
    names, values = [call.tool], [call.script or ""]
    for command in call.commands:
        # Their short flags can be bundled, or stand far from the subcommand.
        flags = [name for name, _ in command.flags] if command.program in ("git", "curl") else []
        values.append(" ".join([command.program, *command.words, *flags]))
    for leaf in call.leaves:
        if leaf.type == "switch" or call.script is None:
            names.append(f"{leaf.name}={leaf.value[:40]}")
            values.append(leaf.value)
    spaced = _CAMEL.sub(" ", "\n".join(names)).replace("_", " ")
    # The mark keeps a download in one part from seeming to feed an interpreter in the next.
    return "\n# ".join([spaced, *values])
