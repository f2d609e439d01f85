"""Hands shell text to tree-sitter safely, and takes the quotes off its words."""

import re
import threading
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import count
from typing import TYPE_CHECKING, Literal, NamedTuple

if TYPE_CHECKING:
    from tree_sitter import Node


# The grammar's scanner is C and assumes ASCII. One letter for one character keeps the offsets.
_NOT_ASCII = re.compile(r"[^\x01-\x7f]")
# The grammar's time and memory grow with the square of a pipeline's length, so long ones are split.
_LONGEST_PIPELINE = 100
_PIPE = re.compile(r"(?<![|>\\])\|(?!\||[\w*.|-]{1,200}\))&?")
_MARK = re.compile(r"""\\.|\$\(\(|\(\(|\$[({']|<<<|<<-?|(?<![^\s;&|(])\#|[\n'"`()}]""", re.DOTALL)
_DELIMITER = re.compile(r"""[ \t]*((?>(?:'[^'\n]*'|"[^"\n]*"|\\.|[^\s'"\\;&|<>()`])+))""")
_ENDS = {"'": re.compile(r"[^']*+'?"), "$'": re.compile(r"(?>(?:[^'\\]|\\.)*)'?", re.DOTALL)}
_ENDS["#"] = re.compile(r"[^\n]*+")
_CLOSERS = {"$((": "))", "((": "))", "$(": ")", "(": ")", "${": "}", '"': '"', "`": "`"}
_SPECIAL = re.compile(r"""['"\\$`]""")
_EXPANSION = r"\$(?P<name>\w+|\{\w+\})|(?P<unknown>\$[({@*]|`)"
_PIECE = re.compile(
    r"""'(?P<single>[^']*+)'?|\$'(?P<escapes>(?>(?:[^'\\]|\\.)*))'?"""
    rf"""|\$?"(?P<double>(?>(?:[^"\\]|\\.)*))"?|\\(?P<escaped>.)|{_EXPANSION}""",
    re.DOTALL,
)
_PIECE_IN_QUOTES = re.compile(rf"""\\(?P<escaped>["\\$`\n])|{_EXPANSION}""")
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{1,2})|([0-7]{1,3})|(.))", re.DOTALL)
_SUBSTITUTION = re.compile(
    r"\\.|`([^`]*+)`|\$\(((?>(?:[^()]|\((?>(?:[^()]|\([^()]*+\))*)\))*))\)|(\$\(|`)", re.DOTALL
)

_threads = threading.local()


class Document(NamedTuple):
    """The text of a here-document, and where it is written."""

    text: str
    start: int
    # Past its closing line.
    end: int
    # With a bare delimiter, the shell runs the substitutions in the text.
    expands: bool
    closed: bool


@lru_cache(maxsize=2)
def parse(text: str) -> "Node":
    """The text must hold few `<<`: the scanner keeps open here-documents in a fixed buffer."""
    # A parser holds state, so each thread has its own.
    if not hasattr(_threads, "parser"):
        import tree_sitter_bash
        from tree_sitter import Language, Parser

        _threads.parser = Parser(Language(tree_sitter_bash.language()))
    text = _NOT_ASCII.sub("x", text)
    if text.count("|") > _LONGEST_PIPELINE:
        pipes = count(1)
        text = _PIPE.sub(
            lambda pipe: pipe[0] if next(pipes) % _LONGEST_PIPELINE else ";".ljust(len(pipe[0])),
            text,
        )
    root: Node = _threads.parser.parse(text.encode()).root_node
    return root


def without_documents(text: str) -> tuple[str, dict[int, Document | None]]:
    """A text of the same length in which each `<<` is a `<` and each here-document is blank.

    The documents are keyed by where their `<<` stands, and `None` stands for a `<<<`.
    """
    documents: dict[int, Document | None] = {}
    if "<<" not in text:
        return text, documents
    kept: list[str] = []
    pending: list[tuple[int, str, str]] = []
    closers = [""]
    at = done = 0
    while found := _MARK.search(text, at):
        mark, at, inside = found[0], found.end(), closers[-1]
        if inside and text.startswith(inside, found.start()):
            at = found.start() + len(closers.pop())
        elif inside == '"' and mark not in ("$((", "$(", "${", "`"):
            continue
        elif mark in _CLOSERS:
            closers.append(_CLOSERS[mark])
        elif mark in _ENDS and (rest := _ENDS[mark].match(text, at)):
            at = at if mark == "#" and inside in ("}", "))") else rest.end()
        elif mark == "<<<":
            documents[found.start()] = None
        elif mark[0] == "<" and inside not in ("}", "))") and (word := _DELIMITER.match(text, at)):
            pending.append((found.start(), mark, word[1]))
            at = word.end()
        elif mark == "\n" and pending:
            kept.append(text[done:at])
            done = at
            for start, operator, delimiter in pending:
                documents[start] = document = _document(text, at, operator, delimiter)
                at = document.end
            kept.append(" " * (at - done))
            done, pending = at, []
    documents |= {start: Document("", at, at, False, False) for start, _, _ in pending}
    blanked = "".join([*kept, text[done:]])
    return re.sub(r"<<+-?", lambda run: "<".ljust(len(run[0])), blanked), documents


def _document(text: str, start: int, operator: str, delimiter: str) -> Document:
    name = re.sub(r"""['"\\]""", "", delimiter)
    at = start
    while at < len(text):
        end = text.find("\n", at) + 1 or len(text)
        line = text[at:end].rstrip("\r\n")
        line = line.lstrip("\t") if operator == "<<-" else line
        if line == name or line.startswith(f"{name})"):
            end = end if line == name else text.index(name, at) + len(name)
            return Document(text[start:at], start, end, name == delimiter, True)
        at = end
    return Document(text[start:], start, len(text), name == delimiter, False)


def substitutions_in(document: str) -> list[str] | None:
    """The scripts that expanding a here-document runs, or `None` if they cannot be told."""
    scripts = []
    for found in _SUBSTITUTION.finditer(document):
        if found[3]:
            return None
        if (script := found[1] or found[2]) and not script.startswith("("):
            scripts.append(script)
    return scripts


def unquote(word: str, variables: Mapping[str, str | None]) -> tuple[str, bool]:
    """What the program gets for this word, and whether all of that is known."""
    if not _SPECIAL.search(word):
        return word, True
    known = True

    def value(piece: re.Match[str]) -> str:
        nonlocal known
        kind = piece.lastgroup or ""
        text = piece[kind]
        if kind == "double":
            return _PIECE_IN_QUOTES.sub(value, text)
        if kind == "escapes":
            return unescape(text)
        if kind == "escaped":
            return text.strip("\n")
        if kind == "single":
            return text
        held = variables.get(text.strip("{}"))
        known = known and held is not None
        return piece[0] if held is None else held

    return _PIECE.sub(value, word), known


def unescape(text: str) -> str:
    """As `printf` and `$'...'` read backslashes."""

    def character(escape: re.Match[str]) -> str:
        if escape[3]:
            return {"n": "\n", "t": "\t", "r": "\r"}.get(escape[3], escape[3])
        return chr(int(escape[1], 16) if escape[1] else int(escape[2], 8))

    return _ESCAPE.sub(character, text)


# A shell script's words and operators in the order in which they are written.


Kind = Literal["word", "syntax", "document", "broken"]

_SUBSTITUTIONS = {"command_substitution", "process_substitution"}
# These are one word, unless a command is substituted into them.
_COMPOUNDS = {"concatenation", "variable_assignment"}
_WORDS = {
    "string",
    "translated_string",
    "expansion",
    "simple_expansion",
    "arithmetic_expansion",
    "brace_expression",
}


class ShellToken(NamedTuple):
    """`syntax` is an operator or a keyword. After `broken`, words cannot be told from data."""

    kind: Kind
    start: int
    end: int


def shell_tokens(text: str) -> Iterator[ShellToken]:
    """Without comments, and without the text of here-documents."""
    view, documents = without_documents(text)
    root = parse(view)
    stack = [(child, root.type) for child in reversed(root.children)]
    while stack:
        node, parent = stack.pop()
        start, end = node.start_byte, node.end_byte
        if node.type == "comment" or start == end:
            continue
        if start in documents and not node.child_count:
            is_string = documents[start] is None
            yield ShellToken("syntax" if is_string else "document", start, start + 2 + is_string)
        elif (node.is_error or parent == "ERROR") and _derails(node, text):
            yield ShellToken("broken", start, len(text))
            return
        elif node.child_count and not _is_word(node, parent):
            stack += ((child, node.type) for child in reversed(node.children))
        else:
            is_syntax = not node.is_named or node.type == "file_descriptor"
            yield ShellToken("syntax" if is_syntax else "word", start, end)


def _derails(node: "Node", text: str) -> bool:
    """A quote or a bracket that is not closed, or text that the grammar could not place."""
    return not node.child_count and (node.is_error or text[node.start_byte] in "\"'`()")


def _is_word(node: "Node", parent: str) -> bool:
    if node.type == "subshell":
        # After a word, a bracket is part of a sentence or of a file's name.
        return parent == "command"
    if node.type in _COMPOUNDS:
        return not any(one.type in _SUBSTITUTIONS for one in node.children)
    return node.type in _WORDS
