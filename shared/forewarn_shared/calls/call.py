"""A tool call, read once for every rule that needs to know what it does."""

import re
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal, NamedTuple

from forewarn_shared.calls.command import Command
from forewarn_shared.calls.effects import Effect, command_effects, name_effects, statement_effects
from forewarn_shared.calls.shell import Script, read_shell
from forewarn_shared.calls.sql import Statement, looks_like_sql, read_sql

# Reads a call's arguments: which hold a script, which are commentary, and what the rest say.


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


_SQL_CLIENTS = {"psql", "mysql", "mariadb", "sqlite3", "sqlite", "duckdb", "clickhouse-client"}
_SQL_FLAGS = {"--command", "--execute", "--query", "-c", "-cmd", "-q"}
# A client's own commands end with their line, not with a semicolon.
_CLIENT_COMMAND = re.compile(r"^[ \t]*[.\\][a-z].*", re.MULTILINE)
_MODES = ("command", "action", "operation", "op", "method", "mode")
_NO_SCRIPT = Script((), whole=True, malformed=False)


@dataclass(frozen=True)
class Call:
    """Each part is worked out when it is first asked for."""

    tool: str
    language: Language
    # The shell script or the SQL, if there is one, and the argument that holds it.
    script: str | None
    script_name: str | None
    # The other arguments, without those that only say why the call is made.
    arguments: Mapping[str, Any]
    commentary: Mapping[str, Any]

    @cached_property
    def leaves(self) -> list[Leaf]:
        return flatten(self.arguments) if self.arguments or self.script is None else []

    @cached_property
    def mode(self) -> str:
        """The operation of a tool that has several, as in `command="view"`."""
        values = (self.arguments.get(name) for name in _MODES)
        return next((one for one in values if isinstance(one, str) and len(one) < 30), "")

    @cached_property
    def _shell(self) -> Script:
        return read_shell(self.script or "") if self.language == "shell" else _NO_SCRIPT

    @property
    def commands(self) -> tuple[Command, ...]:
        return self._shell.commands

    @cached_property
    def statements(self) -> tuple[Statement, ...]:
        """Those that a script hands to a database's client too."""
        if self.language == "sql":
            return read_sql(self.script or "")
        return tuple(one for command in self.commands for one in statements_of(command))

    @property
    def whole(self) -> bool:
        """False if the call may run commands or statements other than those listed."""
        return self._shell.whole and all(one.whole for one in self.statements)

    @property
    def malformed(self) -> bool:
        if self.language == "sql":
            return any(one.malformed for one in self.statements)
        return self._shell.malformed

    @cached_property
    def effects(self) -> frozenset[Effect]:
        """It holds `read` only if the call does nothing else."""
        if self.script is None:
            by_mode = name_effects(self.mode) - {"run"}
            by_name = name_effects(self.tool[:200])
            # An editor that is told to view only reads, but `delete_rows(mode="list")` may not.
            return by_mode | (by_name - {"read", "run", "write"}) if by_mode else by_name
        found = {effect for one in self.statements for effect in statement_effects(one)}
        for command in self.commands:
            own = command_effects(command)
            found |= own - {"run"} if statements_of(command) else own
        if not self.whole:
            found.add("run")
        return frozenset(found - {"read"} or {"read"})

    @property
    def read_only(self) -> bool:
        return self.effects == {"read"}


def read_call(tool: str, args: Mapping[str, Any]) -> Call:
    """Never raises."""
    return Call(tool, *read_arguments(tool, args))


def statements_of(command: Command) -> tuple[Statement, ...]:
    """The SQL that a command hands to a database's client."""
    if command.program not in _SQL_CLIENTS:
        return ()
    texts = [value for name, value in command.flags if name in _SQL_FLAGS]
    texts += [word for word in command.words if word not in texts and looks_like_sql(word)]
    texts.append(command.fed or "")
    return tuple(one for text in texts for one in read_sql(_CLIENT_COMMAND.sub("", text)))
