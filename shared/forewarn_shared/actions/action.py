"""A step, reduced to what the rules need."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from forewarn_shared.actions.parts import Part, at_work, blamed, parts_of
from forewarn_shared.actions.purpose import Probe as Probe
from forewarn_shared.calls import Call
from forewarn_shared.calls.arguments import Language

_MOST_COUNTED = 6

Kind = Literal[
    "tool",  # the tool
    "head",  # the operation: program and subcommand, SQL verb, or the tool and its mode
    "shape",  # the call without its values
    "exact",  # the signature
    "literal",  # the call with its ids left in
    "program",  # each program of a command
    "flag",  # a program with one flag, or an argument's name and type
    "part",  # one command of a pipeline, or a column with its table
    "value",  # an argument's value, a path, a table
    "entity",  # the same value, whichever tool or argument it is given to
    "word",
    "pair",  # two neighbouring words or programs
    "trait",  # length, punctuation, capitals
]


class Term(NamedTuple):
    """One thing about a call that the fleet counts."""

    kind: Kind
    feature: int
    # The same thing, counted apart for each label of the context.
    local: tuple[int, ...] = ()


@dataclass(frozen=True)
class Action:
    tool: str | None
    args: Mapping[str, Any]
    # Set for a step that was given as text, and `None` for a tool call.
    text: str | None
    signature: int
    # For a call that is in essence one command or statement: the signature of that text.
    text_signature: int | None
    features: tuple[int, ...]
    # For a text, this is the text read as a command or a statement, if it may be one.
    call: Call
    # The first five are always the tool, head, shape, exact and literal terms.
    terms: tuple[Term, ...] = ()
    language: Language = "json"
    # The command or statement, if there is one.
    script: str | None = None
    # In the order of their terms, which come next.
    programs: tuple[str, ...] = ()
    # Lower-case words that refer to something: files, tables, columns, ids.
    names: frozenset[str] = frozenset()
    # The first words of all its values, numbers too.
    words: frozenset[str] = frozenset()
    probe: Probe | None = None
    runs_code: bool = False

    @cached_property
    def read_only(self) -> bool:
        return self.text is None and self.call.read_only

    @cached_property
    def parts(self) -> tuple[Part, ...]:
        return parts_of(self.call, self.signature)

    @cached_property
    def working(self) -> list[Part]:
        return at_work(self.parts)[:_MOST_COUNTED]

    def counted(self, *, ok: bool, output: str) -> tuple[int, ...]:
        """What a result counts for. A failure counts for a part only if it is known to be its."""
        if ok:
            parts = tuple(part.signature for part in self.working)
        else:
            parts = blamed(self.parts, output)
            parts = parts if len(parts) == 1 else ()
        return tuple(dict.fromkeys(self.features + parts))
