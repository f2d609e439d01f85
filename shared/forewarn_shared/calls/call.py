"""A tool call, read once for every rule that needs to know what it does."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from forewarn_shared.calls.arguments import Language, Leaf, flatten, read_arguments
from forewarn_shared.calls.command import Command
from forewarn_shared.calls.effects import Effect, command_effects, name_effects, statement_effects
from forewarn_shared.calls.shell import Script, read_shell
from forewarn_shared.calls.sql import Statement, looks_like_sql, read_sql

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
