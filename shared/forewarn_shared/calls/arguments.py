"""Reads a call's arguments: which hold a script, which are commentary, and what the rest say."""

import re
import shlex
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from forewarn_shared.calls.sql import looks_like_sql

Language = Literal["shell", "sql", "json", "prose"]

_DEEPEST = 12
_MOST_LEAVES = 20_000
_COMMENTARY = {"explanation", "justification", "rationale", "reasoning", "thought"}
# Beside a script these say why it is run; elsewhere they may be the content of the call.
_SCRIPT_COMMENTARY = {"comment", "description", "purpose", "reason", "summary", "title"}
_COMMAND_NAMES = {"argv", "cmd", "command", "command_line", "commandline", "commands"}
_SCRIPT_NAMES = {"args", "code", "input", "script"}
_SQL_NAMES = {"query", "queries", "sql", "sql_query", "statement", "statements"}
_SHELL_TOOL = re.compile(r"bash|shell|terminal|(?:^|_)z?sh$", re.IGNORECASE)


class Leaf(NamedTuple):
    """A scalar and the names that lead to it. `place` has the list positions too."""

    name: str
    place: str
    type: str
    value: str


class Arguments(NamedTuple):
    language: Language
    script: str | None
    # The name of the argument that holds the script.
    script_name: str | None
    # Everything but the script and the commentary.
    rest: dict[str, Any]
    commentary: dict[str, Any]


def read_arguments(tool: str, args: Mapping[str, Any]) -> Arguments:
    given = {str(name): value for name, value in args.items()}
    rest = {name: value for name, value in given.items() if name not in _COMMENTARY} or given
    plain = {name: value for name, value in rest.items() if name not in _SCRIPT_COMMENTARY}
    # `args` is the script only if nothing else is.
    for name in sorted(plain, key=lambda name: (name == "args", name)):
        value, more = plain[name], plain.get("args")
        # A program in one argument, and its words in another.
        split = name.lower() in _COMMAND_NAMES and isinstance(value, str) and _is_words(more)
        if split:
            value = f"{value} {shlex.join(map(str, plain['args']))}"
        if found := _script(tool, name.lower(), value, alone=len(plain) == 1):
            commentary = {key: given[key] for key in given if key not in plain}
            del plain[name]
            if split:
                del plain["args"]
            return Arguments(*found, name, plain, commentary)
    commentary = {key: given[key] for key in given if key not in rest}
    return Arguments("json", None, None, rest, commentary)


def _is_words(value: Any) -> bool:
    if not (value and isinstance(value, list | tuple)):
        return False
    return all(isinstance(one, str) or (type(one) is int and one < 2**64) for one in value)


def _script(tool: str, name: str, value: Any, *, alone: bool) -> tuple[Language, str] | None:
    if _is_words(value):
        words = [str(word) for word in value]
        if name in _SQL_NAMES and (name == "sql" or any(map(looks_like_sql, words))):
            return "sql", "\n;".join(words)
        if name not in _COMMAND_NAMES and not (name in _SCRIPT_NAMES and _SHELL_TOOL.search(tool)):
            return None
        if len(words) == 3 and words[1] in ("-c", "-lc") and words[0].endswith("sh"):
            return "shell", words[2]
        # A list of whole commands, or the words of one.
        lines = " " in words[0] or (name == "commands" and any(" " in word for word in words))
        return "shell", "\n".join(words) if lines else shlex.join(words)
    if not isinstance(value, str):
        return None
    if name in _SQL_NAMES and (name.startswith("sql") or "sql" in tool.lower()):
        return "sql", value
    if (alone or name in _SQL_NAMES or name in _COMMAND_NAMES) and looks_like_sql(value):
        return "sql", value
    in_shell = bool(_SHELL_TOOL.search(tool))
    # One word beside other arguments is a mode, as in an editor's `command="view"`.
    if name in _COMMAND_NAMES and (in_shell or alone or " " in value):
        return "shell", value
    return ("shell", value) if in_shell and name in _SCRIPT_NAMES else None


def flatten(value: Any) -> list[Leaf]:
    """The scalars in an order that does not depend on the order of keys."""
    leaves: list[Leaf] = []

    def visit(node: Any, name: str, place: str, depth: int) -> None:
        if len(leaves) >= _MOST_LEAVES:
            return
        if isinstance(node, str):
            leaves.append(Leaf(name, place, "text", node))
        elif node is None or isinstance(node, bool):
            leaves.append(Leaf(name, place, "switch", str(node)))
        elif isinstance(node, int | float):
            leaves.append(Leaf(name, place, "number", _number(node)))
        elif not isinstance(node, Mapping | list | tuple) or depth > _DEEPEST:
            leaves.append(Leaf(name, place, "other", _other(node)))
        elif not node:
            leaves.append(Leaf(name, place, "empty", ""))
        elif isinstance(node, Mapping):
            for key in sorted(node, key=str):
                label = str(key)[:100]
                visit(node[key], f"{name}.{label}", f"{place}.{label}", depth + 1)
        else:
            for position, item in enumerate(node):
                visit(item, name, f"{place}[{position}]", depth + 1)

    visit(value, "", "", 0)
    return leaves


def _number(value: float) -> str:
    if isinstance(value, int):
        # Python refuses to print a huge integer in decimal.
        return str(value) if value.bit_length() < 1000 else hex(value)
    return repr(value).removesuffix(".0")


def _other(value: object) -> str:
    if isinstance(value, Mapping | list | tuple):
        return "..."
    try:
        return re.sub(r" at 0x[0-9a-f]+", "", str(value))
    except Exception:
        return type(value).__name__
