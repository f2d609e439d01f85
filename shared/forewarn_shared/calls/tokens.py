"""A shell script's words and operators in the order in which they are written."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Literal, NamedTuple

from forewarn_shared.calls import syntax

if TYPE_CHECKING:
    from tree_sitter import Node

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
    view, documents = syntax.without_documents(text)
    root = syntax.parse(view)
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
