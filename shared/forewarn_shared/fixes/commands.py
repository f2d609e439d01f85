"""A script as a chain of pipelines, each kept as it was typed so that it can be offered again."""

import re
from collections.abc import Collection, Sequence
from itertools import takewhile
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.calls import Call, Command
from forewarn_shared.results.result import counted
from forewarn_shared.templates.shell import shell_template
from forewarn_shared.templates.slots import SLOT, Echoes, restorable
from forewarn_shared.templates.vocabulary import EXTENSION, NAMES, WORD, is_identifier, is_plain

# Longer scripts are mostly a file's content, and no small change can be told in them.
_LONGEST = 4000
_ASIDES = {"cd", "echo", "printf", "pwd", "sleep", "true", ":"}
_TIDIES = {"head", "tail", "grep"}


class Pipeline(NamedTuple):
    commands: tuple[Command, ...]
    # Without what only tidies its output.
    trimmed: bool = False

    @property
    def words(self) -> tuple[str, ...]:
        each = (typed(one, trimmed=self.trimmed) for one in self.commands)
        return tuple(word for words in each for word in ("|", *words))[1:]

    @property
    def command(self) -> tuple[str, ...]:
        """Its first program and what that is given, without `sudo` and the like."""
        return self.commands[0].program, *self.commands[0].words

    def trim(self) -> "Pipeline":
        rest = takewhile(lambda one: one.program not in _TIDIES, self.commands[1:])
        return Pipeline((self.commands[0], *rest), trimmed=True)


def typed(command: Command, *, trimmed: bool = False, without: Collection[str] = ()) -> list[str]:
    source, spans = command.source, command.spans
    # Its assignments and wrappers.
    words = source[command.span[0] : spans[0][0]].split()
    for span, value in zip(spans, (command.program, *command.words), strict=True):
        if value not in without:
            # One variable may have stood for several words.
            words.append(source[slice(*span)] if spans.count(span) == 1 else value)
    for redirect in command.redirects:
        if redirect.writes or redirect.operator == "<" or not trimmed:
            words += [redirect.operator, redirect.target or command.fed or ""]
    return words


def pipelines_of(call: Call) -> list[Pipeline]:
    """Those that do something. Empty for anything but a shell script of a readable length."""
    chain: list[list[Command]] = []
    for command in _own(call) if len(call.script or "") <= _LONGEST else ():
        if chain and chain[-1][-1].then == "|":
            chain[-1].append(command)
        else:
            chain.append([command])
    return [Pipeline(tuple(one)) for one in chain if len(one) > 1 or not _is_aside(one[0])]


def sets_environment(call: Call) -> bool:
    """Such a step writes nothing, yet later steps may depend on it."""
    return any(one.program in ("export", "source", ".") for one in call.commands)


def hides_more(failed: Call, later: Call) -> bool:
    """Whether `later` has ways to swallow a failure that `failed` had not."""
    return _hidden(later) > _hidden(failed)


def proves_program(call: Call, program: str) -> bool:
    """Whether the script could only have succeeded if this program did."""
    if any(one.then == "||" or "+e" in one.words for one in call.commands):
        return False
    return any(one.program == program and not one.within for one in counted(call))


def _own(call: Call) -> list[Command]:
    """What a command launches or substitutes is among that command's words."""
    return [one for one in call.commands if not {"launched", "substitution"} & set(one.within)]


def _is_aside(command: Command) -> bool:
    return command.program in _ASIDES and not any(one.writes for one in command.redirects)


def _hidden(call: Call) -> int:
    deciding = counted(call)
    working = (one for one in _own(call) if not _is_aside(one) and one.program != "export")
    return sum(one not in deciding for one in working)


_TASK_RUNNER = re.compile(r"make|just|task|rake|mage|nx|turbo|(?:\S*/)?(?:gradlew?|mvnw?)")
_HAS_VERBS = re.compile(r"p?npm|yarn|bun|deno|composer|cargo|go|dotnet|pip[\d.]*|uv|poetry|bundle")
_INTERPRETERS = ("python", "node", "ruby", "php", "perl", "sh", "bash")
_TASK = re.compile(r"[a-z][\w:.-]*")


def task_of(words: Sequence[str]) -> tuple[str, int]:
    """The target, script or verb that a command names, and how many words lead up to its end."""
    length = 3 if words[1:2] and words[1] in ("run", "run-script", "task") else 2
    runs_tasks = _TASK_RUNNER.fullmatch(words[0]) or _HAS_VERBS.fullmatch(words[0])
    if runs_tasks and len(words) >= length and _TASK.fullmatch(words[length - 1]):
        return words[length - 1], length
    return "", 1


def names_a_script(words: Sequence[str]) -> bool:
    """As opposed to a verb of the runner's own, such as `npm install`."""
    task, length = task_of(words)
    by_name = _TASK_RUNNER.fullmatch(words[0]) or words[0] in ("pnpm", "yarn")
    return bool(task) and bool(length == 3 or by_name or task == "generate")


def is_interpreted(command: Command) -> bool:
    """Whether it runs a script from a file, as `python seed.py` does."""
    script = "".join(command.words[:1])
    return command.name in _INTERPRETERS and bool(EXTENSION.search(script))


def is_project_task(pipeline: Pipeline) -> bool:
    """Whether it runs something that the project itself defines."""
    words = pipeline.command
    is_local = words[0].startswith("./") or (words[0] in ("sh", "bash") and len(words) == 2)
    return len(pipeline.commands) == 1 and (is_local or names_a_script(words))


# Words a command for another run: its template, with the harmless operands put back.


_FOLDER = (
    r"(?:out|outputs?|build|dist|target|bin|obj|lib|src|app|logs?|te?mp|data|cache|results?"
    r"|reports?|artifacts|config|docs|tests?|coverage|models?|var|run|node_modules|\.?venv)"
)
# What comes before an operand, and the operands that say nothing about anyone there.
_HARMLESS = [
    (re.compile(before), re.compile(operand))
    for before, operand in (
        (r"\b(?:mkdir|cd|rm|venv)\b", rf"(?:\.?/)?{_FOLDER}(?:/{_FOLDER})*/?"),
        (r"\bchmod(?: -\w+)*$", r"[ugoa]*[+=-][rwxXst]+|[0-7]{3,4}"),
        (r"(?:^source|^\.)$", r"(?:\./|/app/)?\.?v?env/bin/activate"),
        (r"^go mod$", r"tidy|download"),
        (r" -x$", r"c|c\+\+"),
        (r"^$", r"\./(?:gradlew|mvnw|configure)|(?:\./)?(?:\.?venv/|node_modules/\.)bin/[a-z]+3?"),
        (r" -m$", r"pytest|unittest|pip|venv|mypy|ruff"),
        (r"^(?:(?:uv|poetry|pipenv|pdm) run|(?:bundle|p?npm) exec)$", r"[a-z]{2,12}3?"),
        (r"^(?:sudo )?git (?:pull|push|fetch)\b", r"origin|upstream|main|master"),
        (r"\bservice \S+$", r"start|restart|reload"),
        (r"", r"[A-Z][A-Z_]{1,40}=(?:[01.]|true|false|noninteractive|src)"),
    )
]
_SETTING = re.compile(r"\b(?:git|npm|pip3?) config(?: set| --[a-z]+)*$")
_SERVICE = re.compile(r"\b(?:service|systemctl (?:re)?start)$")


def shown_words(words: Sequence[str], failed: Action) -> list[str]:
    """One template for each word. What the failing call held too gets a slot that can be filled."""
    shown: list[str] = []
    earlier = ""
    for position, word in enumerate(words):
        whole = shell_template(" ".join(words[: position + 1]))
        # A template folds neighbouring masks into one, so a word may add nothing.
        piece = whole[len(earlier) :].strip() or "<value>"
        earlier = whole
        if SLOT.search(piece) and _is_task(words, position):
            piece = word
        elif SLOT.search(piece):
            piece = _restored(word, piece, " ".join(words[:position]), failed)
        elif piece != word and piece == word[1:-1]:
            # `numpy<2` needs its quotes.
            piece = word if re.search(r"[^\w.=/@+-]", piece) else piece
        shown.append(piece)
    return shown


def shown_command(words: Sequence[str], failed: Action) -> str:
    return " ".join(shown_words(words, failed))


def own_command(words: Sequence[str], failed: Action) -> str:
    """For its own repository: with the relative paths, too, and the names of its scripts."""
    pairs = zip(["", *words], words, shown_words(words, failed), strict=False)
    return " ".join(
        word if SLOT.search(shown) and _is_own(word, before) else shown
        for before, word, shown in pairs
    )


def _is_own(word: str, before: str) -> bool:
    """A bare word may be anything, a password too, unless its place makes it a folder."""
    is_path = "/" in word or EXTENSION.search(word) or before == "cd" or word.startswith(".")
    names = [name.lstrip(".") for name in word.split("/")]
    fits = all(not name or is_identifier(name) for name in names)
    return bool(is_path) and fits and not word.startswith(("/", "..")) and before[:1] != "-"


def _is_task(words: Sequence[str], position: int) -> bool:
    """A task is named by the project, as a program is by its maker."""
    task, length = task_of(words)
    return position == length - 1 and bool(task) and is_identifier(task.replace(":", "-"))


def _restored(word: str, masked: str, before: str, failed: Action) -> str:
    bare = word.strip("'\"")
    if "=" in bare and not masked.startswith(bare.partition("=")[0] + "="):
        return masked
    if (
        any(place.search(before) and form.fullmatch(bare) for place, form in _HARMLESS)
        or (_SETTING.search(before) and re.fullmatch(r"[a-z]+\.\w+", bare) and is_plain(bare))
        or (_SERVICE.search(before) and bare.islower() and is_identifier(bare))
    ):
        return bare
    path = re.fullmatch(r"([./~]*)(\w[\w./-]*?)/?", bare)
    if not path or (bare.istitle() and bare.isalpha()) or bare.lower() in NAMES:
        return masked
    words = WORD.findall(path[2].casefold())
    if Echoes(failed.args, "").may_be_hashed(words):
        return path[1] + restorable("path" if "<path>" in masked else "value", words)
    return masked
