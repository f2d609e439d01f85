"""Finds the commands that a shell script really runs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from forewarn_shared.calls import syntax, wrappers
from forewarn_shared.calls.command import Command, Enclosure, Redirect, Span, read_options, resolve

if TYPE_CHECKING:
    from tree_sitter import Node

# Characters, not counting here-documents that are only data.
_MOST_READ = 4_000_000
_DEEPEST = 16
_LONGEST_REMEMBERED = 4000
_LONGEST_VALUE = 1000
_JOINS = {"&&": "&&", "||": "||", "|": "|", "|&": "|", "&": "&", ";": ";", ";;": ";"}
_SIMPLE = {"command", "declaration_command", "unset_command"}
_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
_ENCLOSES: dict[str, Enclosure] = {
    "negated_command": "condition",
    "case_item": "branch",
    "else_clause": "branch",
    "do_group": "loop",
    "function_definition": "function",
}
_CONDITIONAL = {"if_statement", "elif_clause", "while_statement"}
_SUBSTITUTES = re.compile(r"[$<>]\(|`")
# The grammar takes such a line for the end of the one before it.
_ESCAPE_AT_START = re.compile(r"\n\\[\w\n]")
_BRACES = re.compile(r"""([^{}'"$\\]*)\{([^{}'"$\\]*,[^{}'"$\\]*)\}([^{}'"$\\]*)""")


class Script(NamedTuple):
    # In the order in which they start: a substitution comes before the command that holds it.
    commands: tuple[Command, ...]
    # False if it may run more than these: it is malformed, or it runs text that it does not show.
    whole: bool
    malformed: bool


def read_shell(text: str) -> Script:
    """Never raises, and takes time in proportion to the text."""
    return _remembered(text) if len(text) <= _LONGEST_REMEMBERED else _last_long(text)


def _read(text: str) -> Script:
    reading = _Reading()
    _Walk(reading, text, _Setting()).run()
    return Script(tuple(reading.commands), reading.whole, reading.malformed)


# A call is read when it is reviewed, and again when it is reported.
_remembered = lru_cache(maxsize=256)(_read)
_last_long = lru_cache(maxsize=1)(_read)


@dataclass
class _Reading:
    commands: list[Command] = field(default_factory=list)
    # `None` for a variable whose value depends on how the script goes.
    variables: dict[str, str | None] = field(default_factory=dict)
    allowance: int = _MOST_READ
    whole: bool = True
    malformed: bool = False


@dataclass(frozen=True)
class _Setting:
    """What a command inherits from what is around it."""

    within: tuple[Enclosure, ...] = ()
    wrappers: tuple[str, ...] = ()
    assignments: tuple[tuple[str, str], ...] = ()
    directory: str = ""
    depth: int = 0


class _Word(NamedTuple):
    value: str
    span: Span
    known: bool


class _Streams(NamedTuple):
    redirects: tuple[Redirect, ...] = ()
    fed: str | None = None
    piped_from: Command | None = None


class _Walk:
    """Reads one text. A script that it holds as a string gets a walk of its own."""

    def __init__(self, reading: _Reading, text: str, setting: _Setting) -> None:
        self._reading = reading
        self._text = text
        self._setting = setting
        self._directory = setting.directory
        self._last: Command | None = None
        self._documents: dict[int, syntax.Document | None] = {}

    def run(self) -> None:
        reading = self._reading
        view, self._documents = syntax.without_documents(self._text)
        reading.allowance -= len(view) - view.count(" ") + 20
        if reading.allowance < 0 or self._setting.depth > _DEEPEST:
            reading.whole = False
            return
        root = syntax.parse(_ESCAPE_AT_START.sub(_unescaped, view))
        if root.has_error:
            reading.whole = False
            reading.malformed |= not self._setting.depth
        self._statements(root, self._setting.within)

    def _statements(self, top: "Node", within: tuple[Enclosure, ...]) -> None:
        # A chain of `&&` nests as deep as it is long, so this cannot recurse.
        stack: list[tuple[Node | str, tuple[Enclosure, ...], list[Node]]] = [(top, within, [])]
        while stack:
            node, within, redirects = stack.pop()
            if isinstance(node, str):
                self._directory = node
                continue
            kind = node.type
            if kind in _SIMPLE:
                self._simple(node, within, redirects)
            elif kind in _JOINS:
                if self._last and not self._last.then:
                    is_pipe = kind == ";" and self._text[node.start_byte] == "|"
                    self._last.then = "|" if is_pipe else _JOINS[kind]
            elif kind == "test_command":
                self._substitutions(node, within)
                start, end = node.start_byte, node.end_byte
                words = [_Word(one[0], (start + one.start(), start + one.end()), True)
                         for one in re.finditer(r"\S+", self._text[start:end])]  # fmt: skip
                words = [words[0]._replace(value="test"), *words[1:-1]]
                self._add(words, (start, end), _Streams(), within)
            elif kind == "variable_assignment":
                self._substitutions(node, within)
                self._assign(self._word(node), within)
            elif kind in _SUBSTITUTIONS and node is not top:
                self._substitutions(node, within)
            elif node.child_count:
                if kind == "subshell":
                    stack.append((self._directory, within, []))
                stack += reversed(self._parts(node, within, redirects))

    def _parts(
        self, node: "Node", within: tuple[Enclosure, ...], redirects: list["Node"]
    ) -> list[tuple["Node", tuple[Enclosure, ...], list["Node"]]]:
        kind, children = node.type, node.children
        if kind == "redirected_statement":
            redirects = [one for one in children if one.type == "file_redirect"] + redirects
            children = [one for one in children if one.type != "file_redirect"]
        elif kind == "for_statement" and (name := node.child_by_field_name("variable")):
            self._reading.variables[self._word(name).value] = None
        elif kind in _ENCLOSES:
            within = _inside(within, _ENCLOSES[kind])
        if not children:
            self._simple(None, within, redirects)
        parts: list[tuple[Node, tuple[Enclosure, ...], list[Node]]] = []
        inner = _inside(within, "condition") if kind in _CONDITIONAL else within
        for child in children:
            if kind in _CONDITIONAL and child.type in ("then", "do_group"):
                inner = _inside(within, "branch") if child.type == "then" else within
            parts.append((child, inner, []))
        # The grammar hangs a redirect on a whole list; the shell gives it to the last command.
        if redirects:
            last = next((part for part in reversed(parts) if part[0].is_named), None)
            if last:
                last[2].extend(redirects)
        return parts

    def _simple(
        self, node: "Node | None", within: tuple[Enclosure, ...], redirects: list["Node"]
    ) -> None:
        parts = [*(node.children if node else ()), *redirects]
        span = parts[0].start_byte, parts[-1].end_byte
        if _SUBSTITUTES.search(self._text, *span):
            for part in parts:
                self._substitutions(part, within)
        words: list[_Word] = []
        assignments: list[tuple[str, str]] = []
        found: list[Redirect] = []
        fed = None
        for part in parts:
            kind = part.type
            if kind == "file_redirect":
                redirect, text, rest = self._redirect(part, within)
                found.append(redirect)
                fed = fed if text is None else text
                self._extend(words, rest)
            elif kind == "variable_assignment" and not words:
                name, _, value = self._word(part).value.partition("=")
                assignments.append((name, value))
            elif kind == "subshell":
                self._statements_apart(part, within)
            elif kind != "comment":
                self._extend(words, [part])
                if kind == "variable_assignment":
                    self._assign(words[-1], within)
        source = self._last if self._last and self._last.then == "|" else None
        if fed is None and source:
            fed = _output_of(source)
        words = words or [_Word(":", (span[0], span[0]), True)]
        self._add(words, span, _Streams(tuple(found), fed, source), within, assignments)

    def _extend(self, words: list[_Word], nodes: Sequence["Node"]) -> None:
        for node in nodes:
            word = self._word(node)
            raw = self._text[word.span[0] : word.span[1]]
            if words and self._text[words[-1].span[1] : word.span[0]] in ("", "\\\n"):
                value, (start, _), known = words.pop()
                words.append(_Word(value + word.value, (start, word.span[1]), known and word.known))
            elif raw.startswith("$") and word.known and not raw.startswith(("$'", '$"')):
                words += [word._replace(value=one) for one in word.value.split()]
            elif "{" in raw and len(raw) < _LONGEST_VALUE and (braces := _BRACES.fullmatch(raw)):
                before, choices, after = braces.groups()
                words += [word._replace(value=before + one + after) for one in choices.split(",")]
            else:
                words.append(word)

    def _word(self, node: "Node") -> _Word:
        start, end = node.start_byte, node.end_byte
        value, known = syntax.unquote(self._text[start:end], self._reading.variables)
        return _Word(value, (start, end), known)

    def _assign(self, word: _Word, within: tuple[Enclosure, ...]) -> None:
        name, _, value = word.value.partition("=")
        sure = word.known and name.isidentifier() and len(value) < _LONGEST_VALUE
        sure = sure and not within and not value.startswith("(")
        self._reading.variables[name.rstrip("+")] = value if sure else None

    def _redirect(
        self, node: "Node", within: tuple[Enclosure, ...]
    ) -> tuple[Redirect, str | None, list["Node"]]:
        """The redirect, the text that it feeds, and words after it that are the command's."""
        targets = node.children_by_field_name("destination")
        sign = next((one for one in node.children if not one.is_named), node)
        start, at = node.start_byte, sign.start_byte
        if not targets or sign.type.endswith("-"):
            return Redirect(sign.type, "", (start, sign.end_byte)), None, targets
        target, span = self._word(targets[0]).value, (start, targets[0].end_byte)
        if at not in self._documents:
            return Redirect(self._text[start : sign.end_byte], target, span), None, targets[1:]
        document = self._documents[at]
        if document is None:
            return Redirect("<<<", "", span), target, targets[1:]
        scripts = syntax.substitutions_in(document.text) if document.expands else []
        self._reading.whole &= document.closed and scripts is not None
        for script in scripts or ():
            _Walk(self._reading, script, self._nested(_inside(within, "substitution"))).run()
        body = document.start, document.start + len(document.text)
        return Redirect("<<", "", span, body), document.text, targets[1:]

    def _substitutions(self, top: "Node", within: tuple[Enclosure, ...]) -> None:
        stack = [top]
        while stack:
            node = stack.pop()
            if node.type in _SUBSTITUTIONS:
                self._statements_apart(node, _inside(within, "substitution"))
            else:
                stack += reversed(node.children)

    def _statements_apart(self, node: "Node", within: tuple[Enclosure, ...]) -> None:
        if self._setting.depth > _DEEPEST:
            self._reading.whole = False
            return
        walk = _Walk(self._reading, self._text, self._nested(within))
        walk._documents = self._documents
        walk._statements(node, within)

    def _nested(self, within: tuple[Enclosure, ...]) -> _Setting:
        outer = self._setting
        return replace(outer, within=within, directory=self._directory, depth=outer.depth + 1)

    def _add(
        self,
        words: Sequence[_Word],
        span: Span,
        streams: _Streams,
        within: tuple[Enclosure, ...],
        assignments: Sequence[tuple[str, str]] = (),
    ) -> None:
        if self._last and not self._last.then:
            self._last.then = ";"
        values = [word.value for word in words]
        around, assigned = self._setting.wrappers, (*self._setting.assignments, *assignments)
        start = 0
        while len(around) < _DEEPEST and (inner := wrappers.wrapped(values, start)):
            name = wrappers.program_of(values[start])
            if wrappers.script_in(name, values[start + 1 : inner + 1]) is not None:
                break
            around += (name,)
            given = map(wrappers.ASSIGNMENT.match, values[start + 1 : inner])
            assigned += tuple((one[1], one[2]) for one in given if one)
            start = inner
        program, rest = wrappers.program_of(values[start]), values[start + 1 :]
        if len(around) >= _DEEPEST or (not words[start].known and re.search("[$`]", program)):
            self._reading.whole = False
        subcommand, flags, operands, directory = read_options(program, rest)
        command = Command(
            program, subcommand, flags, operands, tuple(rest), self._text, span,
            tuple([word.span for word in words[start:]]), assigned, around,
            resolve(self._directory, directory) if directory else self._directory,
            *streams, "", within,
            "xargs" in around or not all(word.known for word in words[start:]),
        )  # fmt: skip
        self._last = self._run(command, words[start + 1 :])
        if program in ("cd", "pushd"):
            self._directory = resolve(self._directory, operands[0] if operands else "~")[-1000:]
        elif program in ("read", "unset"):
            self._reading.variables |= dict.fromkeys(operands)

    def _run(self, command: Command, words: Sequence[_Word]) -> Command:
        """Lists the command, or what it runs in its place. Returns the last of them."""
        commands, program = self._reading.commands, command.program
        count = len(commands)
        script = wrappers.script_in(program, command.words)
        reads = script is None and wrappers.runs_its_input(program, command.words)
        if reads:
            script = command.fed
            unseen = command.piped_from or any(one.startswith("<(") for one in command.words)
            self._reading.whole &= script is not None or not unseen
        if script is not None:
            within = _inside(command.within, "launched") if program == "ssh" else command.within
            _Walk(self._reading, script, self._started_by(command, within)).run()
            if len(commands) > count and program != "ssh":
                last = commands[-1]
                last.redirects += command.redirects
                last.piped_from = last.piped_from or command.piped_from
                last.fed = command.fed if last.fed is None and not reads else last.fed
                last.then = ""
                return last
        for part in wrappers.launched(program, command.words):
            self._launch(command, words[part])
        commands.append(command)
        return command

    def _launch(self, command: Command, words: Sequence[_Word]) -> None:
        setting = self._started_by(command, _inside(command.within, "launched"))
        if command.program in ("ssh", "watch", "git") and any(" " in one.value for one in words):
            # These join their words and hand them to a shell.
            _Walk(self._reading, " ".join(word.value for word in words), setting).run()
        elif setting.depth > _DEEPEST:
            self._reading.whole = False
        elif words:
            streams = _Streams((), command.fed, command.piped_from)
            span = words[0].span[0], words[-1].span[1]
            _Walk(self._reading, self._text, setting)._add(words, span, streams, setting.within)

    def _started_by(self, command: Command, within: tuple[Enclosure, ...]) -> _Setting:
        around = (*command.wrappers, command.program)
        depth = self._setting.depth + 1
        return _Setting(within, around, command.assignments, command.directory, depth)


def _unescaped(found: re.Match[str]) -> str:
    return "\n  " if found[0].endswith("\n") else "\nxx"


def _inside(within: tuple[Enclosure, ...], kind: Enclosure) -> tuple[Enclosure, ...]:
    return within if kind in within else (*within, kind)


def _output_of(command: Command) -> str | None:
    """What a command prints, where the script spells that out."""
    words = command.words
    if command.program == "echo":
        flags = words[0] if words and re.fullmatch("-[neE]+", words[0]) else ""
        text = " ".join(words[bool(flags) :])
        return syntax.unescape(text) if "e" in flags else text
    if command.program == "printf" and words:
        return "\n".join([re.sub("%[sb]", "", syntax.unescape(words[0])), *words[1:]]).strip("\n")
    passes_on = command.program == "tee" or (command.program == "cat" and not command.operands)
    return command.fed if passes_on else None
