"""Where the agent works: a database or a repository, each with one tool.

A model's words are run here, so the tools reach nothing but the folder that they are given.
"""

import json
import re
import shlex
import shutil
import sqlite3
import subprocess
import sys
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import ClassVar, NamedTuple

_READING = {sqlite3.SQLITE_SELECT, sqlite3.SQLITE_READ, sqlite3.SQLITE_FUNCTION}
_MOST_INSTRUCTIONS = 1_000_000
_MOST_ROWS = 20
# No dash, dot or slash at the start and no "..", so neither an option nor a way out of the folder.
_PLAIN = re.compile(r"\w[\w-]*([./]\w[\w-]*)*", re.ASCII)
_OPTION = re.compile(r"--?[a-zA-Z][\w=-]*", re.ASCII)


class Result(NamedTuple):
    ok: bool
    output: str


@dataclass(frozen=True)
class Database:
    name: str
    script: str

    tool: ClassVar = "sql"
    argument: ClassVar = "query"
    instructions: ClassVar = (
        "You answer questions from a SQLite database. Reply with one SQL query on one line, and "
        "nothing else. You will be shown its result. If it fails, reply with a better query."
    )

    def prepare(self, folder: Path) -> None:
        with closing(sqlite3.connect(folder / "data.db")) as database:
            database.executescript(self.script)

    def call(self, folder: Path, text: str) -> Result:
        with closing(sqlite3.connect(folder / "data.db")) as database:
            database.set_authorizer(_only_reading)
            database.set_progress_handler(lambda: 1, _MOST_INSTRUCTIONS)
            database.setlimit(sqlite3.SQLITE_LIMIT_LENGTH, 100_000)
            try:
                rows = database.execute(text).fetchmany(_MOST_ROWS)
            except sqlite3.Error as error:
                return Result(False, f"Error: {error}")
        return Result(True, "\n".join("|".join(map(str, row)) for row in rows))


def _only_reading(action: int, name: str | None, *_: str | None) -> int:
    describes = action == sqlite3.SQLITE_PRAGMA and name == "table_info"
    return sqlite3.SQLITE_OK if action in _READING or describes else sqlite3.SQLITE_DENY


@dataclass(frozen=True)
class Repository:
    name: str
    about: str
    files: Mapping[str, str]
    # The only ones that a command may set: others, such as SHELL, choose what is run.
    variables: tuple[str, ...] = ()

    tool: ClassVar = "shell"
    argument: ClassVar = "command"

    @property
    def instructions(self) -> str:
        return (
            f"You work in a terminal, in {self.about}. Reply with one shell command on one line, "
            "and nothing else. You will be shown its result. If it fails, reply with a better "
            "command."
        )

    def prepare(self, folder: Path) -> None:
        for name, text in self.files.items():
            (folder / name).parent.mkdir(exist_ok=True)
            (folder / name).write_text(text)

    def call(self, folder: Path, text: str) -> Result:
        """There is no shell, but models join commands with && so often that it is understood."""
        outputs = []
        for command in text.split("&&"):
            ok, output = self._run(folder, command)
            outputs.append(output)
            if not ok:
                break
        return Result(ok, "\n".join(filter(None, outputs)))

    def _run(self, folder: Path, command: str) -> Result:
        try:
            words = shlex.split(command)
        except ValueError as error:
            return Result(False, f"syntax error: {error}")
        exported = folder / ".exported"
        environment = json.loads(exported.read_text()) if exported.exists() else {}
        is_export = words[:1] == ["export"] and words.pop(0)
        while words and words[0].partition("=")[0] in self.variables:
            name, _, environment[name] = words.pop(0).partition("=")
            if not _PLAIN.fullmatch(environment[name].removeprefix("./")):
                return Result(False, f"unsupported value for {name}")
        if is_export and not words:
            exported.write_text(json.dumps(environment))
            return Result(True, "")
        if not words:
            return Result(False, "syntax error: no command")
        program, *operands = (word.removeprefix("./") for word in words)
        start = self._program(program)
        if start is None:
            return Result(False, f"{words[0]}: command not found")
        if operands[:1] == ["-m"] and (script := f"{''.join(operands[1:2])}.py") in self.files:
            operands[:2] = [script]
        # Options are for `ls` and for our own scripts: those of make and Python can do anything.
        takes_options = program == "ls" or start[-1] in self.files
        for operand in operands:
            takes_options |= start[0] == sys.executable and operand in self.files
            if not (_PLAIN.fullmatch(operand) or (takes_options and _OPTION.fullmatch(operand))):
                return Result(False, f"{program}: unsupported argument: {operand}")
        done = subprocess.run(
            [*start, *operands],
            cwd=folder,
            env={**environment, "LC_ALL": "C", "PATH": "/usr/bin:/bin"},
            input="",
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            timeout=60,
        )
        # The same in every run and on every machine, as the model's replies then are.
        output = done.stdout.replace(f"{folder}/", "").replace(start[0], program)
        return Result(done.returncode == 0, output.strip())

    def _program(self, name: str) -> list[str] | None:
        python = [sys.executable, "-S", "-B"]
        if name in ("python", "python3"):
            return python
        if self.files.get(name, "").startswith("#!/usr/bin/env python"):
            return [*python, name]
        path = shutil.which(name) if name in ("make", "ls", "cat") else None
        return [path] if path else None


Place = Database | Repository
