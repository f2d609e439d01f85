"""The single commands and statements of a call, and which of them a lesson is about.

A lesson is stored under the signature of its whole call. The signatures of the parts that it is
about find it again when those parts are run in another call.
"""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from forewarn_shared.actions.spelling import mask_text, spell_leaves
from forewarn_shared.calls import Call, Command, Statement, normal_path
from forewarn_shared.calls.call import Leaf, statements_of
from forewarn_shared.calls.command import resolve
from forewarn_shared.calls.effects import command_effects, statement_effects
from forewarn_shared.hashing import digest

# What a call is for: which of its commands matters, and whether failing is one of its answers.


# `question`: failing is one of its two answers. `check`: the same, provided that it got to run.
Probe = Literal["question", "check"]

# They prepare, or report on, the command that matters.
SETUP = {"cd", "echo", "printf", "export", "source", ".", "set", "sleep", "true", ":", "pwd"}
FILTERS = {"head", "tail", "cat", "tee", "sort", "uniq", "wc", "tr", "cut", "awk", "less"}
_QUESTIONS = {"which", "whereis", "type", "hash", "test", "[", "pgrep", "pidof"}
_COMPARISONS = {"grep", "egrep", "fgrep", "rg", "diff", "cmp"}
_TEST_RUN = re.compile(
    r"(?:(?:uv|poetry) run |npx |python[\d.]* -m )?(?:py\.?test|unittest|tox|jest|vitest|mocha"
    r"|rspec|phpunit|ctest)\b"
    r"|(?:go|cargo|npm|pnpm|yarn|make|mvn|dotnet|\S*gradlew?|python[\d.]* \S+)(?: run)? test\b"
    r"|(?:(?:python[\d.]*|node|bash|sh) \S*?|\S*/)(?<![a-z])(?:run_?)?(?:test|repro)[^\s/]*(?: |$)"
)
_RUNNER = re.compile(
    r"python[\d.]*|node|ruby|perl|php|java|(?:ba)?sh|make|g?cc|g\+\+|cargo|go|\.?/.+"
)
_CHECKING_TOOL = re.compile(r"(?:^|_|(?<=[a-z])(?=[A-Z]))(?i:run_?(?:\w+?_?)?tests?|pytest|grep)$")


def own_commands(call: Call) -> list[Command]:
    """Without those that run on another host, or in another program's environment."""
    return [command for command in call.commands if "launched" not in command.within]


def main_command(commands: Sequence[Command]) -> Command | None:
    """The last command that is more than preparation or a filter on another's output."""
    working = [command for command in commands if command.program not in SETUP]
    chosen = [command for command in working if command.program not in FILTERS]
    return next(reversed(chosen or working[:1] or commands[:1]), None)


def probe_of(call: Call) -> Probe | None:
    """A script is a probe only if it does nothing else."""
    if call.script is None:
        return "check" if _CHECKING_TOOL.search(call.tool[-60:]) else None
    found: Probe | None = None
    for command in own_commands(call):
        program, words = command.program, command.words
        if program in SETUP or program in FILTERS:
            continue
        if program in _QUESTIONS or words == ("--version",) or program == "command":
            found = found or "question"
        elif program in _COMPARISONS or _TEST_RUN.match(" ".join([program, *words[:4]])[:200]):
            found = "check"
        elif command_effects(command) != {"read"} or program in ("curl", "git", "find", "sed"):
            return None
    return found


def runs_code(call: Call) -> bool:
    """Whether the outcome rests on a program that the command itself does not show."""
    return any(_RUNNER.fullmatch(command.program) for command in call.commands)


def ends_in_filter(call: Call) -> bool:
    """Its exit status is that of a command that hardly ever fails, as in `make || true`."""
    last = call.commands[-1].program if call.commands else ""
    return (last in FILTERS or last in SETUP) and last not in ("cat", "cd", "source")


_MOST_PARTS = 12
_READ = 2000
_LONGEST_REMEMBERED = 200
# They change what a command prints or notes down, and not what it does.
_IMMATERIAL = {"--verbose", "--quiet", "--silent", "--progress", "--no-color", "--set-upstream"}
_FORCING = {"--force", "--hard"}
# Beside a forcing flag, these switches still make it another command. Others do not.
_MATERIAL = {*_FORCING, "--recursive", "--delete", "--dry-run", "--help", "-h", "--interactive"}
_FRAMING = {"begin", "start", "commit", "end", "set", "use"}
_SIGNED = re.compile(r"([\w.+-]+): ")
_WORD = re.compile(r"[\w-]+")


class Part(NamedTuple):
    signature: int
    source: Command | Statement | None = None
    # The command that hands a statement to the database.
    client: Command | None = None

    @property
    def command(self) -> Command | None:
        return self.source if isinstance(self.source, Command) else None


def parts_of(call: Call, signature: int) -> tuple[Part, ...]:
    """A call that has no script is one part, which is the call with its paths normalised."""
    if call.language == "sql":
        return tuple(Part(_statement_signature(one), one) for one in call.statements)
    if call.script is None:
        normal = [_normal(leaf) for leaf in call.leaves]
        if normal != call.leaves:
            signature = digest("call", call.tool, "", spell_leaves(normal, masked=True))
        return (Part(signature),) if call.tool else ()
    parts = []
    for command in call.commands:
        parts.append(Part(_command_signature(command, command.flags, command.operands), command))
        for statement in statements_of(command):
            parts.append(Part(_statement_signature(statement), statement, command))
    return tuple(parts)


def other_signatures(part: Part) -> list[int]:
    """Those of plainer commands that this one also is: with its paths in full, or fewer flags."""
    command = part.source
    if not isinstance(command, Command):
        return []
    flags, operands = [command.flags], [command.operands]
    if command.has(*_FORCING):
        flags.append(tuple(flag for flag in command.flags if flag[1] or flag[0] in _MATERIAL))
    if command.directory and not command.subcommand:
        operands.append(tuple(resolve(command.directory, one) for one in command.operands))
    return [_command_signature(command, some, given) for some in flags for given in operands][1:]


def at_work(parts: Sequence[Part]) -> list[Part]:
    """Without what only prepares for the others, tidies their output or is a word of theirs."""
    if len(parts) < 2:
        return list(parts)
    clients = {part.client for part in parts if part.client}
    working = [one for one in parts if not (_is_aside(one) or one.command in clients)]
    outer = [one for one in working if not _is_inner(one)]
    return outer or working or [one for one in parts if not _sets_up(one)][:1] or list(parts[:1])


def blamed(parts: Sequence[Part], error: str) -> tuple[int, ...]:
    """The parts that a failure is about. Where that cannot be told, it is all that were at work."""
    if len(parts) < 2:
        return _signatures(parts)
    text = error if len(error) <= 2 * _READ else f"{error[:_READ]}\n{error[-_READ:]}"
    # A program signs its errors, and a shell names the program that it could not run.
    signers = set(_SIGNED.findall(text))
    signed = [one for one in parts if one.command and one.command.name in signers]
    return _signatures(
        _named([one for one in signed if not _is_inner(one)] or at_work(parts), text)
    )


def meant(parts: Sequence[Part], feedback: str) -> tuple[int, ...]:
    """The parts that a person's lesson is about: not those that only look."""
    working = at_work(parts)
    acting = [one for one in working if not _only_looks(one)]
    return _signatures(_named(acting or working, feedback[:_READ]))


def _named(parts: list[Part], text: str) -> list[Part]:
    """Those that the text names by a word which sets them apart, or else all."""
    if len(parts) < 2 or any(_is_piped(one) for one in parts):
        return parts
    names = [_names(part) for part in parts]
    telling = set(_WORD.findall(text.lower())) - set.intersection(*names)
    return [part for part, own in zip(parts, names, strict=True) if own & telling] or parts


def _names(part: Part) -> set[str]:
    source = part.source
    if isinstance(source, Statement):
        return {source.verb, *source.tables, *(column for _, column in source.columns)}
    return {source.name, source.subcommand} if source else set()


def _signatures(parts: Sequence[Part]) -> tuple[int, ...]:
    return tuple(dict.fromkeys(part.signature for part in parts))[-_MOST_PARTS:]


def _sets_up(part: Part) -> bool:
    return isinstance(part.source, Command) and part.source.program in SETUP


def _is_piped(part: Part) -> bool:
    return isinstance(part.source, Command) and part.source.then == "|"


def _is_inner(part: Part) -> bool:
    within = part.source.within if isinstance(part.source, Command) else ()
    return "substitution" in within or "launched" in within


def _is_aside(part: Part) -> bool:
    source = part.source
    if not isinstance(source, Command):
        return source is not None and source.verb in _FRAMING
    if source.program in FILTERS:
        return source.piped_from is not None or (source.fed is not None and source.then == "|")
    return source.program in SETUP and not any(one.writes for one in source.redirects)


def _only_looks(part: Part) -> bool:
    source = part.source
    if isinstance(source, Command):
        # What feeds a pipe says what the next command acts on, as in `find ... | xargs rm`.
        return command_effects(source) == {"read"} and source.then != "|"
    return source is not None and statement_effects(source) == {"read"}


def _command_signature(
    command: Command, flags: Sequence[tuple[str, str]], operands: Sequence[str]
) -> int:
    program = command.program
    # The order of `find`'s flags is their meaning.
    kept = [f"{name} {normal_path(value)}" for name, value in flags if name not in _IMMATERIAL]
    kept = kept if program == "find" else sorted(set(kept))
    words = [normal_path(program), command.subcommand, *kept]
    words = [*" ".join(words).split(), *[one.replace(" ", "\x1d") for one in operands]]
    # Where output goes matters only if writing it is the point, and input only if it is the task.
    prints = program in SETUP or program in FILTERS
    for operator, target, _, _ in command.redirects:
        if operator == "<" or (prints and operator in (">", ">>")):
            words += [operator, normal_path(target)]
    if command.fed and (prints or not command.subcommand) and command.fed.strip() not in "yes":
        words += ["<<", command.fed]
    return _hashed("command", " ".join(words))


def _statement_signature(statement: Statement) -> int:
    words = [one.text if one.text[0] == '"' else one.value for one in statement.tokens]
    if statement.verb in ("drop", "truncate"):
        words = [word.strip('"') for word in words if word not in ("if", "exists")]
        words = ["truncate", *words[2:]] if words[:2] == ["truncate", "table"] else words
    return _hashed("statement", " ".join(words))


def _hashed(kind: str, text: str) -> int:
    return (_common_hash if len(text) <= _LONGEST_REMEMBERED else _hash)(kind, text)


def _hash(kind: str, text: str) -> int:
    return digest(kind, mask_text(text)) or 1


_common_hash = lru_cache(maxsize=4096)(_hash)


def _normal(leaf: Leaf) -> Leaf:
    """Text with spaces is a path only if its name says so."""
    name, value = leaf.name.lower(), leaf.value
    if "/" not in value or (" " in value and not re.search("path|file|dir|folder", name)):
        return leaf
    return leaf._replace(value=normal_path(value))
