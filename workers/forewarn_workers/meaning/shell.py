"""Shell commands, compared by program, flags and operands."""

import re
from dataclasses import dataclass

from forewarn_shared.calls import Command, normal_path, read_shell
from forewarn_workers.meaning import values
from forewarn_workers.meaning.alignment import Difference
from forewarn_workers.meaning.lexicon import look_up, words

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


def _arguments(command: Command) -> list[str]:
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
    before, now = _arguments(a), _arguments(b)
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
    program, operands = values.from_words(command.name), _arguments(command)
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
