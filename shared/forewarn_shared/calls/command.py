"""One program that a script runs, and what it is given."""

import posixpath
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, NamedTuple

Flag = tuple[str, str]
Span = tuple[int, int]
# `launched`: another command of the script starts it, as `ssh`, `uv run` and `find -exec` do.
Enclosure = Literal["substitution", "condition", "branch", "loop", "function", "launched"]

_NO_PATH = re.compile(r"://|\n")
_VERSION = re.compile(r"(?<=[a-z]{3})[\d.]+$|(?<=^apt)-get$")


def normal_path(path: str) -> str:
    """One spelling for `./a/b`, `a//b/` and `a/x/../b`. A URL is left as it is."""
    if "/" not in path or _NO_PATH.search(path):
        return path
    normal = posixpath.normpath(path)
    return normal[1:] if normal.startswith("//") else normal


def resolve(directory: str, path: str) -> str:
    """Where a path leads from a directory, which may be empty."""
    if not directory or path.startswith(("/", "~", "$")) or "://" in path:
        return normal_path(path)
    return normal_path(f"{directory}/{path}")


class Redirect(NamedTuple):
    # As typed, with its descriptor: `>`, `2>>`, `2>&`, `<`, `<<` or `<<<`.
    operator: str
    # A file or a descriptor; empty for `<<` and `<<<`, whose text is the command's `fed`.
    target: str
    span: Span
    # Where the text of a here-document is.
    body: Span | None = None

    @property
    def writes(self) -> bool:
        to_descriptor = self.operator.endswith(("&", "&-")) and len(self.target) < 2
        to_nowhere = self.target in ("/dev/null", "/dev/stdout", "/dev/stderr")
        return ">" in self.operator and not (to_descriptor or to_nowhere)


@dataclass(slots=True, eq=False, repr=False)
class Command:
    """Readings are cached and shared, so only the reader may change one."""

    # `rm` for `/bin/rm`; a script keeps its path, as in `./deploy.sh`.
    program: str
    # Empty unless the program is known to have subcommands.
    subcommand: str
    # Each in its long spelling where one is known, with its value or an empty one.
    flags: tuple[Flag, ...]
    operands: tuple[str, ...]
    # All that follows the program, in order and without quotes.
    words: tuple[str, ...]
    # The text that it is written in: the script, or the string that `bash -c` was given.
    source: str
    # From its first assignment or wrapper to its last word or redirect.
    span: Span
    # Of the program, and then of each word.
    spans: tuple[Span, ...]
    assignments: tuple[tuple[str, str], ...] = ()
    # Outermost first, such as ("sudo", "timeout", "bash").
    wrappers: tuple[str, ...] = ()
    # Where `cd` or `git -C` has led; empty for where the call starts.
    directory: str = ""
    redirects: tuple[Redirect, ...] = ()
    # Its input, if the script spells it out: a here-document, or what `echo` pipes into it.
    fed: str | None = None
    piped_from: "Command | None" = None
    # What joins it to the next: `&&`, `||`, `|`, `&`, `;` (a newline too), or nothing.
    then: str = ""
    within: tuple[Enclosure, ...] = ()
    # Some of its words are known only when it runs: `$FLAGS`, `$(...)`, what `xargs` adds.
    open_ended: bool = False

    def __repr__(self) -> str:
        return f"Command({self.text[:200]!r})"

    @property
    def text(self) -> str:
        return self.source[self.span[0] : self.span[1]]

    @property
    def name(self) -> str:
        """The program without its folder or version: `pip` for `.venv/pip3`."""
        return _VERSION.sub("", self.program.rpartition("/")[2])

    @property
    def paths(self) -> tuple[str, ...]:
        """Its operands and the files of its redirects, as seen from where the call starts."""
        files = [one.target for one in self.redirects if one.writes or one.operator == "<"]
        return tuple(resolve(self.directory, one) for one in (*self.operands, *files))

    def has(self, *flags: str) -> bool:
        """Whether it has any of these flags."""
        return any(name in flags for name, _ in self.flags)

    def runs(self, pattern: "Command") -> bool:
        """Whether this is the pattern's program, with at least its flags and operands."""
        if self.name != pattern.name or pattern.subcommand not in ("", self.subcommand):
            return False
        # A flag that we do not know may have taken an operand for its value.
        given = {*self.operands, *self.paths, *(normal_path(value) for _, value in self.flags)}
        return given.issuperset(pattern.operands) and all(
            self.has(name) and (not value or normal_path(value) in given)
            for name, value in pattern.flags
        )


# Tells a command's flags from its operands, as far as that can be known without running it.


# The spellings of each flag, of which the last stands for the rest; `=` marks one with a value.
# A subcommand has its program's flags too, unless it gives them another meaning.
_FLAGS = {
    "rm|cp": "-r -R --recursive, -f --force, -i --interactive, -v --verbose",
    "cp|mv|ln": "-f --force, -v --verbose, -t --target-directory=",
    "cp": "-a --archive",
    "ln": "-s --symbolic",
    "chmod|chown|chgrp": "-R --recursive, -v --verbose",
    "mkdir": "-p --parents, -m --mode=",
    "ls": "-a --all, -R --recursive",
    "head|tail": "-n --lines=, -c --bytes=",
    "cut": "-d --delimiter=, -f --fields=, -c --characters=",
    "sort": "-k --key=, -t --field-separator=, -o --output=",
    "tee": "-a --append",
    "cat|wc|rmdir|shred|unlink|gunzip|gzip|df|which|type|command|export|unset": "--help",
    "du": "-d --max-depth=, -t --threshold=",
    "diff": "-U --unified=, -x --exclude=",
    "uniq": "-f=, -s=, -w=",
    "touch": "-d --date=, -r --reference=, -t=",
    "truncate": "-s --size=",
    "grep|egrep|rg": """-i --ignore-case, -v --invert-match, -n --line-number, -e --regexp=,
        -f --file=, -m --max-count=, -A --after-context=, -B --before-context=, -C --context=""",
    "grep|egrep": "-r --recursive, -E --extended-regexp, --include=, --exclude=, --exclude-dir=",
    "rg": "-g --glob=, -t --type=",
    "sed": "-i --in-place, -e --expression=, -f --file=",
    "kill|pkill|killall": "-KILL -SIGKILL -9, -TERM -SIGTERM -15, -HUP -SIGHUP -1, -s --signal=",
    "rsync": """-a --archive, -r --recursive, -n --dry-run, -v --verbose, -z --compress, -e --rsh=,
        --exclude=""",
    "scp": "-i=, -P=, -o=, -F=",
    "tar": "-x --extract, -c --create, -z --gzip, -f --file=, -C --directory=, -v --verbose",
    "unzip": "-d=, -P=",
    "curl": """-X --request=, -k --insecure, -H --header=, -d --data=, -L --location, -s --silent,
        -o --output=, -F --form=, -T --upload-file=, -u --user=, -A --user-agent=, -b --cookie=,
        -m --max-time=, -w --write-out=, -x --proxy=, -f --fail, -I --head, -S --show-error""",
    "wget": "-O --output-document=, -P --directory-prefix=, -q --quiet",
    "git": "-f --force, -q --quiet, -v --verbose",
    "git push": "-u --set-upstream, -d --delete, -n --dry-run, -o --push-option=",
    "git commit|git tag|git merge|git stash": "-m --message=, -F --file=",
    "git commit": "-a --all, -n --no-verify, --author=",
    "git clean": "-n --dry-run, -e --exclude=",
    "git add": "-A --all",
    "git branch|git tag": "-d --delete",
    "git checkout|git clone": "-b=, -B=, --depth=",
    "git log": "-n --max-count=, --author=, --grep=, --since=, -S=",
    "git pull": "-r --rebase",
    "docker|podman": """-a --all, -d --detach, -e --env=, -p --publish=, -f --force, -H --host=,
        -v --volumes, -q --quiet""",
    "docker run|docker exec|podman run|podman exec": """-v --volume=, -w --workdir=, -u --user=,
        -i --interactive, -t --tty, -m --memory=, -l --label=, --privileged, --init, --read-only""",
    "docker build|podman build": "-f --file=, -t --tag=",
    "docker compose|docker-compose": "-v --volumes, -f --file=, -d --detach, -p --project-name=",
    "kubectl|helm": """-n --namespace=, -A --all-namespaces, -l --selector=, -o --output=,
        -c --container=, -f --filename=""",
    "kubectl logs": "-f --follow",
    "helm": "-f --values=",
    "terraform|tofu": "--auto-approve -auto-approve, --destroy -destroy",
    "pip|uv": """-U --upgrade, -r --requirement=, -e --editable=, -q --quiet, -y --yes,
        -i --index-url=, -c --constraint=, --user, --system, --break-system-packages""",
    "npm|pnpm|yarn": "-g --global, -D --save-dev, -f --force, -w --workspace=",
    "apt|apt-get|yum|dnf|conda": "-y --assume-yes --yes, -q --quiet, -o=, -t=, -n=, -c=",
    "make": "-C --directory=, -f --file=",
    "pytest": "-k=, -m=, -n=, -p=, -c=, -o=, -W=, -r=, -x --exitfirst, -q --quiet, -v --verbose",
    "psql": "-c --command=, -d --dbname=, -U --username=, -h --host=, -p --port=, -f --file=, -v=",
    "mysql|mariadb": "-e --execute=, -u --user=, -h --host=, -P --port=, -D --database=",
}
_SHORT_FOR = {
    ("git branch", "-D"): ("--delete", "--force"),
    ("git branch", "-M"): ("-m", "--force"),
}
_SUBCOMMAND_ALIASES = {"npm i": "install", "pnpm i": "install", "npm rm": "uninstall"}
_HAS_SUBCOMMANDS = re.compile(
    r"git|docker(?:-compose)?|podman|kubectl|helm|terraform|tofu|pip|uv|p?npm|yarn|bun|cargo|go|gem"
    r"|apt(?:-get|-cache)?|yum|dnf|apk|brew|conda|poetry|systemctl|aws|gcloud|az|gh|alembic|dotnet"
)
# Their long options take one dash, so `-name` is not four flags.
_ONE_DASH = re.compile(r"find|terraform|tofu|java|go|g?cc|g\+\+|clang\+*|ffmpeg|openssl|sqlite3?")
# Nearly all their options that take a value are listed above.
_WELL_KNOWN = re.compile(r"git|rm|cp|mv|ln|ch(?:mod|own|grp)|mkdir|ls|cat|e?grep|sed|rsync|tar")
# Their first operand is a pattern or a message, in which slashes matter.
_TAKES_TEXT = re.compile(r"sed|[gm]?awk|[ef]?grep|rg|echo|printf|tr|jq|perl|rsync")
SWITCH = re.compile(
    r"--(?:no-[\w-]+|force[\w-]*|all|yes|quiet|silent|verbose|recursive|hard|soft|dry-run|global"
    r"|upgrade|amend|cached|delete|detach|rm|help|version|debug|oneline|rebase|save(?:-dev)?|tags)"
)
_GIT_VALUED = {"-C", "-c", "--git-dir", "--work-tree", "--namespace", "--config-env"}


class Options(NamedTuple):
    subcommand: str
    flags: tuple[Flag, ...]
    operands: tuple[str, ...]
    # Where the program is told to work, as by `git -C`.
    directory: str


class _Grammar(NamedTuple):
    # For each spelling: the one that stands for it, and whether it takes a value.
    flags: Mapping[str, tuple[str, bool]]
    has_subcommands: bool
    clusters: bool
    well_known: bool
    takes_text: bool


def read_options(program: str, words: Sequence[str]) -> Options:
    program = "pip" if program.startswith("pip3") else program.rpartition("/")[2]
    grammar = _grammar(program, "")
    subcommand = directory = ""
    flags: list[Flag] = []
    operands: list[str] = []
    if program == "git":
        directory, words = _past_git_options(words)
    waiting = ""
    for position, word in enumerate(words):
        is_flag = word.startswith("-") and word != "-"
        if waiting == "surely" or (waiting and not is_flag):
            flags[-1], waiting = (flags[-1][0], word), ""
        elif word == "--":
            operands += words[position + 1 :]
            break
        elif is_flag:
            waiting = _add_flags(word, grammar, flags)
            # Better to lose a value than the subcommand.
            if waiting == "perhaps" and grammar.has_subcommands and not subcommand:
                following = words[position + 2 : position + 3]
                waiting = waiting if following and following[0][:1].isalpha() else ""
        elif grammar.has_subcommands and not subcommand:
            subcommand = _SUBCOMMAND_ALIASES.get(f"{program} {word}", word)
            grammar = _grammar(program, subcommand[:40])
        else:
            operands.append(word)
    if program == "git":
        flags, operands = _spell_out(f"git {subcommand}", flags, operands)
    elif program.endswith(("kill", "killall")):
        flags = [_signal(flag, grammar) for flag in flags]
    kept = 1 if grammar.takes_text else 0
    operands[kept:] = map(normal_path, operands[kept:])
    return Options(subcommand, tuple(flags), tuple(operands), directory)


def _add_flags(word: str, grammar: _Grammar, flags: list[Flag]) -> str:
    """Says whether the next word is the value of the last flag: surely, perhaps, or not."""
    name, equals, value = word.partition("=")
    if name in grammar.flags:
        name, valued = grammar.flags[name]
        flags.append((name, value))
        return "surely" if valued and not equals else ""
    if word[1] == "-" or not (grammar.clusters and word[1].isalpha()):
        flags.append((name, value))
        is_switch = equals or grammar.well_known or SWITCH.fullmatch(name) or name[1:].isdigit()
        # An unknown flag keeps the next word, so `--from a --to b` is never `--to a --from b`.
        return "" if is_switch else "perhaps"
    for end, letter in enumerate(word[1:], 2):
        name, valued = grammar.flags.get(f"-{letter}", (f"-{letter}", False))
        if valued or not word[end : end + 1].isalpha():
            flags.append((name, word[end:].removeprefix("=")))
            if word[end:] or (grammar.flags and not valued):
                return ""
            return "surely" if valued else "perhaps" if len(word) == 2 else ""
        flags.append((name, ""))
    return ""


def _past_git_options(words: Sequence[str]) -> tuple[str, Sequence[str]]:
    """What comes before the subcommand says where and how git works, not what it does."""
    directory, at = "", 0
    while at < len(words) and words[at].startswith("-"):
        if words[at] == "-C" and at + 1 < len(words):
            directory = words[at + 1]
        at += 2 if words[at] in _GIT_VALUED else 1
    return directory, words[at:] if at < len(words) else words


def _spell_out(scope: str, flags: list[Flag], operands: list[str]) -> tuple[list[Flag], list[str]]:
    flags = [(one, value) for name, value in flags for one in _SHORT_FOR.get((scope, name), [name])]
    if scope == "git push":
        for mark, flag in (("+", "--force"), (":", "--delete")):
            if any(one.startswith(mark) for one in operands):
                flags.append((flag, ""))
                operands = [one.removeprefix(mark) for one in operands]
    return flags, operands


def _signal(flag: Flag, grammar: _Grammar) -> Flag:
    name = f"-{flag[1].upper()}"
    return (grammar.flags.get(name, (name,))[0], "") if flag[0] == "--signal" else flag


@lru_cache(maxsize=512)
def _grammar(program: str, subcommand: str) -> _Grammar:
    flags: dict[str, tuple[str, bool]] = {}
    for scope in (program, f"{program} {subcommand}"):
        for scopes, listed in _FLAGS.items():
            for spellings in listed.split(",") if scope in scopes.split("|") else ():
                names = spellings.rstrip("=").split()
                flags |= dict.fromkeys(names, (names[-1], spellings.endswith("=")))
    return _Grammar(
        flags,
        has_subcommands=bool(_HAS_SUBCOMMANDS.fullmatch(program)),
        clusters=not _ONE_DASH.fullmatch(program),
        well_known=bool(_WELL_KNOWN.fullmatch(program)),
        takes_text=bool(_TAKES_TEXT.fullmatch(program)),
    )
