"""Compares tool calls, shell commands and SQL statements."""

import ast
import json
import re
from dataclasses import dataclass
from difflib import SequenceMatcher

from forewarn_shared.calls import Command, looks_like_sql, normal_path, read_shell, read_sql
from forewarn_shared.calls.call import flatten
from forewarn_workers.meaning import values
from forewarn_workers.meaning.alignment import Difference
from forewarn_workers.meaning.lexicon import look_up, words

# Tool calls, written as JSON or as `name(key=value)`, compared argument by argument.


_CALL = re.compile(r"([A-Za-z_][\w.-]*)\((.*(?=\)$)|\w+=.*)\)?", re.DOTALL)  # It may be cut short.
_ARGUMENT = re.compile(
    r"""(?:^|,\s*)([A-Za-z_][\w.-]*)\s*=\s*|(?<!\w)(?:"[^"]*"|'[^']*')|([\[{(])|([\]})])"""
)
_WRAPPERS = ("args", "arguments", "input", "parameters", "params")
_LONGEST_TEMPLATE = 500
_TOOL_KEYS = ("tool", "tool_name", "function", "action")


@dataclass(frozen=True)
class Call:
    arguments: dict[str, str]
    """By dotted path; the tool's name is under `tool`."""

    @property
    def gloss(self) -> str:
        tool = self.arguments.get("tool", "")
        spoken = [
            key if value == "true" else value
            for key, value in sorted(self.arguments.items())
            if value not in (tool, "false", "none") and not values.PLACEHOLDER.search(value)
        ]
        name = re.sub(r"[_.-]+|(?<=[a-z])(?=[A-Z])", " ", tool.rpartition("__")[2])
        details = " ".join(part.replace("_", " ") for part in spoken)
        return f"{name} with {details}" if name and details else name or details

    def difference(self, other: "Call") -> Difference | None:
        ours, theirs = self.arguments, other.arguments
        for key in sorted({*ours, *theirs}, key=lambda key: (key != "tool", key)):
            if key in ours and key in theirs:
                if not values.fits(ours[key], theirs[key]):
                    detail = f'{key} is "{theirs[key]}" instead of "{ours[key]}"'
                    return Difference("tool" if key == "tool" else "arguments", detail)
            elif not _is_covered(key, theirs if key in ours else ours, ours | theirs):
                return Difference(
                    "arguments", f'the step {"drops" if key in ours else "adds"} "{key}"'
                )
        return None


def _is_covered(key: str, other: dict[str, str], both: dict[str, str]) -> bool:
    """Whether a placeholder on one side stands for a whole list or object on the other."""
    if values.PLACEHOLDER.fullmatch(both[key]) and any(k.startswith(f"{key}.") for k in other):
        return True
    return any(key.startswith(f"{k}.") and values.PLACEHOLDER.fullmatch(other[k]) for k in other)


def call_in(text: str) -> tuple[str, dict[str, object]] | None:
    """The tool, if the text names one, and its arguments."""
    try:
        if text.startswith(("{", "[")):
            given = _literal(text)
            given = dict(enumerate(given)) if isinstance(given, list) else given
        elif found := _CALL.fullmatch(text):
            given = {**_arguments(found[2]), "tool": found[1]}
        else:
            return None
    except RecursionError:
        return None
    if not isinstance(given, dict):
        return None
    arguments: dict[str, object] = {}
    for name, value in given.items():
        arguments |= value if name in _WRAPPERS and isinstance(value, dict) else {name: value}
    key = next((key for key in _TOOL_KEYS if isinstance(arguments.get(key), str)), None)
    return str(arguments.pop(key)) if key else "", arguments


def comparable(tool: str, arguments: dict[str, object]) -> Call:
    spelt = {"tool": tool} if tool else {}
    for leaf in flatten(arguments) if arguments else ():
        key = re.sub(r"\[(\d+)\]", r".\1", leaf.place)[1:]
        is_id = values.names_an_id(leaf.name[1:]) and any(map(str.isdecimal, leaf.value))
        value = leaf.value.lower() if leaf.type == "switch" else leaf.value
        spelt[key] = values.ID if is_id else values.mask_ids(value)
    return Call(spelt)


def _arguments(text: str) -> dict[str, object]:
    """Templates leave their values unquoted, so they are not Python and `ast` cannot read them."""
    given: dict[str, object] = {}
    name, start, depth = "arguments", 0, 0
    for found in _ARGUMENT.finditer(text):
        depth = max(0, depth + bool(found[2]) - bool(found[3]))
        if found[1] and not depth:
            if found.start():
                given[name] = _literal(text[start : found.start()])
            name, start = found[1], found.end()
    if text.strip():
        given[name] = _literal(text[start:])
    return given


def _literal(text: str) -> object:
    if len(text) > _LONGEST_TEMPLATE and re.match(r"\[?\{\w+=", text):
        return text  # Each level reads the rest again.
    if re.match(r"\{\w+=", text):
        return _arguments(text[1:].removesuffix("}"))
    if re.match(r"\[\{\w+=", text):
        return [_literal(item) for item in re.split(r"(?<=\}), (?=\{)", text[1:].removesuffix("]"))]
    try:
        return json.loads(text)
    except ValueError:
        pass
    try:
        # Python prints a warning for an unknown escape, and for a number that runs into a word.
        would_warn = "\\" in text or re.search(r"\d\.?[A-Za-z]", re.sub(r"'[^']*'", "", text))
        return text.strip() if would_warn else ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError):
        return text.strip()


# Shell commands, compared by program, flags and operands.


_GLOSSES = {
    "rm": "delete",
    "rmdir": "delete directory",
    "mkdir": "create directory",
    "chmod": "change permission",
    "chown": "change owner",
    "pkill": "kill",
    "wget": "download",
    "scp": "copy",
    "rsync": "sync",
}
# No sentence starts with one of these.
_PROGRAMS = {*_GLOSSES} | words(
    "git docker podman docker-compose kubectl helm terraform pip pip3 uv npm yarn pnpm cargo apt "
    "apt-get yum dnf apk brew conda poetry systemctl aws gcloud az gh alembic redis-cli "
    "sudo ls cp mv cd cat grep sed awk curl ssh tar dd ln ps du df psql mysql python python3 node "
    "pytest bash sh npx mvn gradle gcc xargs killall umount iptables ufw crontab echo"
)
_ENGLISH = words("the a an to of in on with without from into for my our your is was not and")
_SHELL_SYNTAX = re.compile(r"\s--?[A-Za-z0-9]|\s(?:\|\|?|&&|>>?)\s")
_TAKES_PIDS = words("kill renice wait")


@dataclass(frozen=True)
class Shell:
    commands: tuple[Command, ...]

    @property
    def gloss(self) -> str:
        return " then ".join(map(_gloss, self.commands))

    def difference(self, other: "Shell") -> Difference | None:
        ours, theirs = (" ".join(map(_head, one.commands)).strip("; ") for one in (self, other))
        if ours != theirs or len(self.commands) != len(other.commands):
            return Difference("command", f'"{theirs}" instead of "{ours}"')
        return next(filter(None, map(_arguments_difference, self.commands, other.commands)), None)


def shell_in(text: str, *, certain: bool = False) -> Shell | None:
    """None unless the text looks like a command and not like a sentence."""
    if not (certain or _looks_like_command(text)):
        return None
    commands, _, malformed = read_shell(values.as_words(text))
    # What a command launches or substitutes is among its own words.
    own = tuple(one for one in commands if not {"launched", "substitution"} & set(one.within))
    # The commands of a loop or a broken script do not say all that it says.
    return Shell(own) if own and not malformed and not any(one.within for one in own) else None


def _looks_like_command(text: str) -> bool:
    unquoted = re.sub(r"""(?<!\w)(?:'[^']*'|"[^"]*")""", "x", text)
    first, *rest = unquoted.split() or [""]
    if not re.fullmatch(r"[a-z./~][\w./+~-]*", first):
        return False
    if rest and rest[0].startswith("-") and (first in _PROGRAMS or "the" not in rest):
        return True
    if _ENGLISH.intersection(rest):
        return False
    if first in _PROGRAMS or first.startswith(("./", "/")):
        return True
    is_sentence = rest and rest[0] in _PROGRAMS and look_up(first)[0].verbs  # "run rm -rf x"
    return bool(_SHELL_SYNTAX.search(unquoted)) and not is_sentence


def _head(command: Command) -> str:
    program = command.program if "/" in command.program else command.name
    return values.from_words(f"{'sudo ' * ('sudo' in command.wrappers)}{program} {command.then}")


def _flags(command: Command) -> list[tuple[str, str]]:
    """With the variables and redirects, which also say how it runs."""
    redirects = [(one.operator, one.target or command.fed or "") for one in command.redirects]
    return sorted([*command.flags, *command.assignments, *redirects], key=lambda flag: flag[0])


def _shell_arguments(command: Command) -> list[str]:
    """Its subcommand and operands, and then the values of its flags."""
    given = ["<message>" if name == "--message" else value for name, value in _flags(command)]
    return [
        values.ID
        if command.program in _TAKES_PIDS and word.isdecimal() and int(word[:9]) > 1
        else values.mask_ids(values.from_words(word))
        for word in (command.subcommand, *command.operands, *map(normal_path, given))
        if word
    ]


def _arguments_difference(a: Command, b: Command) -> Difference | None:
    ours, theirs = ({name for name, _ in _flags(one)} for one in (a, b))
    before, now = _shell_arguments(a), _shell_arguments(b)
    if ours != theirs and all(map(values.fits, before[:1], now[:1])):
        changes = [f"adds {flag}" for flag in sorted(theirs - ours)]
        changes += [f"drops {flag}" for flag in sorted(ours - theirs)]
        return Difference("flags", values.from_words(f"the step {', '.join(changes)}"))
    if ours == theirs and len(before) == len(now) and all(map(values.fits, before, now)):
        return None
    lost, new = [x for x in before if x not in now], [x for x in now if x not in before]
    if not lost and not new:
        return Difference("order", "the same arguments in other places")
    return Difference("arguments", f'"{" ".join(new)}" instead of "{" ".join(lost)}"')


def _gloss(command: Command) -> str:
    """The command as a sentence, to be embedded and compared with prose."""
    program, operands = values.from_words(command.name), _shell_arguments(command)
    flags = [name[2:] for name, _ in command.flags if name.startswith("--")]
    if program == "rm":  # Nobody says "force" for the -f of rm -rf.
        operands += ["directory"] if "recursive" in flags else []
        flags = []
    if program == "git":
        operands = [operand for operand in operands if operand != "origin"]
    if command.subcommand:
        parts = [*operands, "with", program]
    else:
        parts = [_GLOSSES.get(program, program), *operands]
    flags += ["root"] if "sudo" in command.wrappers else []
    return " ".join([*parts, *(["with", *flags] if flags else [])])


# SQL statements, compared token by token once case, quoting and ids are set aside.


_SQL_ENGLISH = words("the an my our your without please")
_UNSPOKEN = words("from into set table if exists and as")


@dataclass(frozen=True)
class Sql:
    tokens: tuple[str, ...]

    @property
    def gloss(self) -> str:
        spoken = [t for t in self.tokens if t[0].isalpha() and t not in _UNSPOKEN]
        if self.tokens[0] in ("delete", "update") and "where" not in self.tokens:
            spoken.insert(1, "all")
        on_rows = self.tokens[0] in ("select", "insert", "update", "delete")
        return " ".join([*spoken, "table" if not on_rows and "table" in self.tokens else ""])

    def difference(self, other: "Sql") -> Difference | None:
        ours, theirs = self.tokens, other.tokens
        if len(ours) == len(theirs) and all(map(values.fits, ours, theirs)):
            return None
        for tag, i, j, k, m in SequenceMatcher(None, ours, theirs).get_opcodes():
            lost, new = " ".join(ours[i:j]), " ".join(theirs[k:m])
            if tag != "equal" and not (lost and new):
                return Difference(
                    "statement", f'the step {"adds" if new else "drops"} "{new or lost}"'
                )
            if tag != "equal" and not values.fits(lost, new):
                return Difference("statement", f'"{new}" instead of "{lost}"')
        return Difference("statement", "other values")


def sql_in(text: str) -> Sql | None:
    text = values.as_words(text)
    if not looks_like_sql(text):
        return None
    tokens: list[str] = []
    for token in (token for statement in read_sql(text) for token in statement.tokens):
        word = values.from_words(token.value) or token.text
        is_value = token.kind in ("literal", "number")
        if is_value and tokens[-1:] == ["="] and values.names_an_id(tokens[-2]):
            tokens.append(values.ID)
        elif token.kind == "literal":
            tokens.append(word[1:-1] if word == "'<value>'" else values.mask_ids(word))
        else:
            tokens.append("!=" if word == "<>" else word)
    if tokens[:2] == ["truncate", "table"]:
        del tokens[1]
    return None if _SQL_ENGLISH.intersection(tokens) else Sql(tuple(tokens))
