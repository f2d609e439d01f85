"""What went wrong in one failed call, and which calls the same thing can strike."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

from forewarn_shared.actions.parts import SETUP, blamed, own_commands, parts_of
from forewarn_shared.calls import Call, Command
from forewarn_shared.causes.wording import worded
from forewarn_shared.hashing import digest
from forewarn_shared.results import telling_line
from forewarn_shared.review import CauseKind
from forewarn_shared.templates.masking import BEFORE_SCHEMA
from forewarn_shared.templates.vocabulary import is_wording


@dataclass(frozen=True)
class Failure:
    # The same for the same thing gone wrong, whichever call met it.
    key: int
    # The telling line, unmasked: only the run that met it may read this.
    line: str
    # By its wording alone.
    kind: CauseKind
    # Those of the call's operations that are to blame.
    strikes: tuple[str, ...]
    # The command or the tool that failed, for people to read.
    operation: str = ""
    # What is missing or rejected, where the line says: a "program" named "file", say.
    family: str = ""
    name: str = ""
    # Evidence may overrule a kind that is not sure.
    sure: bool = True


_MOST_COMMANDS = 12
_RUNNERS = re.compile(
    r"(?:(?:uv|poetry|pdm|hatch|pipenv|npm|pnpm|yarn|bun) run|(?:pnpm|npm|yarn|bundle) exec"
    r"|npx|bunx|uvx|make|just|rake|yarn|pnpm|gradlew?|mvnw?|python|node|ruby|perl|php|(?:ba)?sh"
    r"|python -m|(?:uv|poetry) run python(?: -m)?|docker compose|gh \w+)"
)
_STEP = re.compile(r"[A-Za-z][\w.:-]{0,39}")
_CHECKER = re.compile(
    r"(?<![a-z])(?:(?:py|unit|php|c|vi)?test(?:s|ing)?|(?:es|py|t|style)?lint\w*|(?:type|spell)?checks?"
    r"|build|compile|tsc|mypy|pyright|ruff|flake8|black|prettier|biome|clippy|vet|jest|mocha|rspec"
    r"|rubocop|tox|javac|rustc|gcc|clang|diagnostics)(?![a-z])"
)
_CHECKING_TOOL = re.compile(r"(?i)(?:run|exec)\w*(?:test|build|check)|pytest|lint|compil|diagnos")
_CODE_TOOL = re.compile(r"(?i)python|(?:run|exec)\w*(?:code|cell|script)|interpreter|repl\b|eval")


def operations_of(call: Call) -> tuple[str, ...]:
    """All that a cause can strike in a call: `npm test`, `npm`, `npm --force`, `table cars`."""
    found = []
    for command in own_commands(call)[:_MOST_COMMANDS]:
        if command.program not in SETUP:
            flags = (one.partition("=")[0] for one in command.words[:20] if one.startswith("-"))
            found += [_operation(command), command.name, *(f"{command.name} {f}" for f in flags)]
    return tuple(dict.fromkeys([*(found or [_tool(call)]), *_in_database(call)]))


def _tool(call: Call) -> str:
    return f"{call.tool} {call.mode}" if _STEP.fullmatch(call.mode) else call.tool


def _operation(command: Command) -> str:
    """A runner is named with what it runs, as another runner is often the very remedy."""
    operation = f"{command.name} {command.subcommand}".strip()
    words = list(command.words[:8])
    for word in (
        words[words.index(command.subcommand) + 1 :] if command.subcommand in words else words
    ):
        if not _RUNNERS.fullmatch(operation) or word in ("-c", "-e"):
            break
        if word == "-m" or _STEP.fullmatch(word := word.rpartition("/")[2]):
            operation += f" {word}"
    return operation


def _in_database(call: Call) -> Iterator[str]:
    for statement in call.statements[:_MOST_COMMANDS]:
        yield from (f"table {_last(table)}" for table in statement.tables[:20])
        yield from (f"column {table}.{_last(column)}" for table, column in statement.columns[:40])


def _last(name: str) -> str:
    return name.rpartition(".")[2].lower()


# Where in its input a shell or a database stumbled, which differs each time.
_WHERE = re.compile(
    r"^(?:.{0,80}?: -c: line \d+: |\S*sh: (?:(?:line )?\d+: )?)"
    r"|(?:; check the manual|(?<! or) (?:at or )?near [`'\"](?!.*: syntax error$)).*"
)
_UNPARSED = re.compile(r": (?:-c|eval): line \d+: |sh: .{0,20}syntax error", re.IGNORECASE)
_QUOTED_WHOLE = re.compile(r'(?:\w+: )?"((?:[^"\\]|\\.)+ (?:[^"\\]|\\.)+)"')


def read_failure(call: Call | None, output: str) -> Failure | None:
    """Takes the `Result.text` of a call that failed. `None` if it says nothing."""
    if not (line := telling_line(output)):
        return None
    if quoted := _QUOTED_WHOLE.fullmatch(line):
        line = quoted[1].replace('\\"', '"')
    commands = _to_blame(call, output) if call else []
    operations = [_operation(one) for one in commands] or ([_tool(call)] if call else [])
    operation = operations[-1] if operations else ""
    if call is None or call.script is None:
        checks = bool(_CHECKING_TOOL.search(operation))
        code = call is None or bool(_CODE_TOOL.search(operation))
    else:
        checks = any(map(_CHECKER.search, operations if commands else ()))
        code = call.language == "shell"
    kind, sure, family, name = worded(line, output, runs_code=code, checks=checks)
    if _UNPARSED.search(line):
        # No command was run, so none is to blame.
        operations, operation = [], ""
    line = _WHERE.sub("", line) or line
    # One line for all the ways to say it, and no room for whatever else the output said.
    if family == "program":
        name = name.rpartition("/")[2]
        line, operations, operation = f"{name}: command not found", [name], ""
    elif family == "module" and "No module named" in line:
        line, operation = f"No module named '{name}'", ""
    elif family in ("table", "column") and call:
        own = (one for one in _in_database(call) if one.startswith(family))
        operations = [one for one in own if _last(one.split()[-1]) == _last(name)] or operations
        line = re.sub(r" in '[^']*'$", "", line)
        tables = {table for one in call.statements for table in one.tables}
        # Another table may well have such a column.
        if family == "column" and len(tables) == 1 and (table := tables.pop()) not in line:
            line += f" in table '{table}'"
    elif family == "flag":
        given = (one for one in commands if any(w.partition("=")[0] == name for w in one.words))
        operations = [f"{one.name} {name}" for one in given] or operations
    gist = "" if family == "report" else _gist(line, kind)
    # "Bad request" from two tools is two causes, and so is an unknown flag of two programs.
    vague = family in ("flag", "report") or (not name and len(gist.split()) < 4)
    key = digest("cause", kind, str(sure), name, gist, operation if vague else "")
    return Failure(key, line, kind, tuple(dict.fromkeys(operations)), operation, family, name, sure)


def _to_blame(call: Call, output: str) -> list[Command]:
    if len(commands := own_commands(call)) < 2:
        return commands
    parts = parts_of(call, 0)
    guilty = blamed(parts, output)
    found = [one.command or one.client for one in parts if one.signature in guilty]
    return [one for one in commands if one in found] or commands[-1:]


_VALUE = re.compile(
    r"""(?<!\w)(?:"[^"]*"?|'[^']*'?|[`‘][^`'’]*[`'’]?)|\[[^\]]*\]?|\{.*|\S*[/@\\]\S*|<\w+>"""
)
_WORD = re.compile(r"[^\W\d]\w*|\b[45]\d\d\b(?![.,]\d)")
_STATUS = re.compile(r"(?i)(?:^|(?:http\S*|status|code|error)\W{1,3}|: )\Z")
_NAME = re.compile(r"[^\d]{1,80}")
_KEYED = 240


@lru_cache(maxsize=2048)
def _gist(line: str, kind: CauseKind) -> str:
    """The line's wording and the names of code in it, without its values."""
    line, of_code = line[:_KEYED], kind in ("environment", "usage")

    def name_or_nothing(value: re.Match[str]) -> str:
        before = line[max(0, value.start() - 32) : value.start()]
        named = value[0][0] == value[0][-1] == "`" or BEFORE_SCHEMA.search(before)
        return value[0] if of_code and named and _NAME.fullmatch(value[0]) else " "

    text = _VALUE.sub(name_or_nothing, line)
    words = [
        one[0].lower()
        for one in _WORD.finditer(text)
        if (
            _STATUS.search(text[max(0, one.start() - 16) : one.start()])
            if one[0].isdecimal()
            else _NAME.fullmatch(one[0])
        )
    ]
    known = [one for one in words if is_wording(one) or one.isdecimal() or (of_code and "_" in one)]
    # An error in another language has few words of our list.
    return " ".join(known if 2 * len(known) >= len(words) else words)
