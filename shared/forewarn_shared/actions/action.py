"""A step, reduced to what the rules need."""

import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise
from typing import Any, Literal, NamedTuple

from forewarn_shared.actions.parts import (
    Part,
    at_work,
    blamed,
    main_command,
    own_commands,
    parts_of,
)
from forewarn_shared.actions.parts import Probe as Probe
from forewarn_shared.calls import Call, Statement
from forewarn_shared.calls.call import Language, Leaf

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
    # The labels of the run that makes it.
    context: Mapping[str, str] = field(default_factory=dict)
    # What each term after the first five stands for.
    details: Mapping[Kind, Iterable[str]] = field(default_factory=dict, compare=False)

    @cached_property
    def fleeting(self) -> frozenset[int]:
        """The features that hold a random value, which other runs are unlikely to meet."""
        texts = [text for kind in self.details.values() for text in kind]
        pairs = zip(self.terms[5:], texts, strict=True)
        terms = [term for term, text in pairs if _DIGITS.search(text) and _RANDOM.search(text)]
        terms += self.terms[4:5] if terms else ()
        return frozenset(one for term in terms for one in (term.feature, *term.local))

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


# Lists the things about a call that are worth counting.


# Every feature costs the workers a write.
_MOST: dict[Kind, int] = {
    "program": 8, "flag": 12, "part": 10, "value": 12, "entity": 4,
    "word": 20, "pair": 10, "trait": 8,
}  # fmt: skip
_MOST_NAMES = 40
_SHORT = 160
_MODES = {".command", ".action", ".operation", ".op", ".method", ".mode"}
_SHELL_MARKS = ("$(", "`", "\\", '"', "'", "*", "<<", "&&", ";")
_VERB = re.compile(r"[a-z][a-z-]{1,19}")
_UUID = r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}"
# A uuid is one word, or its short pieces would be met again by chance.
_WORD = re.compile(rf"{_UUID}|\w{{2,}}")
# What is made afresh for each thing or moment: a uuid, a hash, a long number, a token, a time.
_RANDOM = re.compile(
    rf"{_UUID}|(?<![a-z\d])(?=(?:[a-z]*\d){{3}})(?:[0-9a-f]{{12}}|[a-z\d]{{16}}|\d{{10}})"
    r"|\d-\d\d[t ]\d\d:\d\d:\d\d",
    re.IGNORECASE,
)
# Each of those has this, which is far quicker to rule out.
_DIGITS = re.compile(r"\d[a-zA-Z-]*\d")
_MARK = re.compile(r"[^\w\s]")
_FORMS = (
    (re.compile(r"[A-Z]+[a-z]*"), "A"),
    (re.compile(r"[a-z]+"), "a"),
    (re.compile(r"\d+"), "9"),
    (re.compile(r"([Aa])(?: \1)+"), r"\1"),
)


def words_in(text: str) -> list[str]:
    return _WORD.findall(text.lower())


@dataclass
class Outline:
    head: str = ""
    shape: str = ""
    names: dict[str, None] = field(default_factory=dict)
    found: dict[Kind, dict[str, None]] = field(default_factory=lambda: {kind: {} for kind in _MOST})

    def note(self, kind: Kind, *texts: str) -> None:
        held = self.found[kind]
        for text in texts:
            if len(held) >= _MOST[kind]:
                return
            held[text] = None

    def refer(self, *names: str) -> None:
        self.names.update(dict.fromkeys(names[: _MOST_NAMES - len(self.names)]))
        self.note("word", *names)

    def add_shell(self, call: Call, spelt: str) -> None:
        every = own_commands(call)
        commands = every[:12]
        programs = [command.program for command in commands]
        if main := main_command(every):
            verb = [word for word in (main.subcommand, *main.words[:1]) if _VERB.fullmatch(word)]
            self.head = " ".join(
                [main.program, *(main.words[:2] if "-m" in main.words[:1] else verb[:1])]
            )
            self.note("program", main.program)
            self.note("trait", f"ends with {every[-1].program}")
        self.shape = " ".join(programs)
        wrappers = [name for command in commands for name in command.wrappers]
        self.note("program", *wrappers, *programs)
        self.refer(*wrappers[:2])
        self.note("pair", *[f"{one} | {other}" for one, other in pairwise(programs)])
        self.note(
            "trait", f"commands {len(commands).bit_length()}", f"length {len(spelt).bit_length()}"
        )
        if call.malformed:
            self.note("trait", "malformed")
        start = spelt[:1000]
        self.note("trait", *[mark for mark in _SHELL_MARKS if mark in start])
        for command in commands:
            program, flags = command.program, command.flags[:40]
            self.note("part", " ".join([*command.wrappers, program, *command.words]))
            self.note("flag", *[f"{program} {name}" for name, _ in flags])
            self.refer(*words_in(program[:_SHORT]))
            given = [command.subcommand, *command.operands[:40], *[value for _, value in flags]]
            given += [one.target for one in command.redirects[:4] if not one.target.isdigit()]
            for operand in filter(None, given):
                self._add_operand(operand)

    def _add_operand(self, text: str) -> None:
        if len(text) > _SHORT:
            self.note("word", *words_in(text[:_SHORT]))
            return
        self.note("value", text.rstrip("/"))
        if " " not in text and (folder := text.rstrip("/").rpartition("/")[0]):
            self.note("value", folder)
        self.refer(*words_in(text))

    def add_sql(self, statements: Sequence[Statement]) -> None:
        statements = statements[:12]
        keywords = [word for one in statements for word in one.keywords[:100]]
        tables = [table for one in statements for table in one.tables[:40]]
        columns = [column for one in statements for column in one.columns[:100]]
        self.head = statements[0].verb if statements else ""
        self.shape = " ".join(keywords)
        self.note("value", *tables)
        self.note("part", *(f"{table}.{column}" for table, column in columns))
        self.note("flag", *keywords[1:])
        self.note("pair", *(f"{one} {other}" for one, other in pairwise(tables)))
        self.note("trait", f"tables {len(tables)}", f"columns {len(columns).bit_length()}")
        self.refer(*tables, *(column for _, column in columns))

    def add_leaves(self, leaves: list[Leaf]) -> None:
        leaves = leaves[:60]
        typed = dict.fromkeys(f"{leaf.name}:{leaf.type}" for leaf in leaves)
        self.shape += " ".join(typed)
        self.note("flag", *typed)
        if len(leaves) > len(typed):
            self.note("trait", f"items {min(len(leaves) - len(typed), 16)}")
        # Shallow arguments first: they say most, and the limits may cut the rest.
        for name, _, kind, value in sorted(leaves, key=lambda leaf: leaf.place.count(".")):
            if name in _MODES and len(value) < 30 and not self.head:
                self.head = value
            elif len(value) > _SHORT or "\n" in value:
                self.note("trait", f"{name} length {len(value).bit_length()}")
                self.note("part", f"{name}={value}")
            elif kind == "text":
                self._add_text(name, value)
            else:
                self.note("value", f"{name}={value}")

    def _add_text(self, name: str, value: str) -> None:
        words = words_in(value)
        self.note("value", f"{name}={value}")
        self.note("entity", value)
        self.refer(*words)
        self.note("pair", *(f"{one} {other}" for one, other in pairwise(words)))
        form = "#" if _RANDOM.match(value) else value[:60]
        for pattern, letter in _FORMS:
            form = pattern.sub(letter, form)
        self.note("trait", f"{name} form {form[:12]}")
        if " " in value:
            self.note("trait", f"{name} words {min(len(words), 8)}", f"{name} ends {form[-1]}")
            self.note("trait", *(f"{name} has {mark}" for mark in _MARK.findall(value)[:2]))
