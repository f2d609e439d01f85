"""The same job, done another way: by another runner, script, program or tool."""

import re
from collections.abc import Sequence
from itertools import takewhile
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.calls import Command
from forewarn_shared.fixes.commands import (
    Pipeline,
    is_interpreted,
    names_a_script,
    own_command,
    pipelines_of,
    shown_command,
    task_of,
    typed,
)
from forewarn_shared.fixes.remedy import Remedy, as_code
from forewarn_shared.fixes.steps import NEEDS_A_STEP, Stumble, mentions, missing_programs
from forewarn_shared.templates import call_template
from forewarn_shared.templates.slots import SLOT
from forewarn_shared.templates.vocabulary import is_identifier

# Another runner or script.


_RUNNER = re.compile(
    r"(?:(?:uv|poetry|pipenv|pdm|hatch|pixi|rye) run(?: --[a-z-]+)* |(?:bundle|p?npm|mise) exec "
    r"|npx |bunx |uvx |yarn exec |xvfb-run (?:-a )?)?(?:\S*python[\d.]* -m )?"
)
# Those of one family take the same tasks and packages.
_FAMILIES = [{"npm", "pnpm", "yarn", "bun"}, {"pip", "uv", "poetry", "pipenv", "pdm"}]
_JOBS = {
    word: words.split()[0]
    for words in (
        "test tests check spec unit pytest unittest jest vitest mocha rspec phpunit tox ctest",
        "lint eslint ruff flake8 pylint clippy rubocop",
        "typecheck types tsc mypy pyright",
        "format fmt prettier black",
        "build compile",
        "start dev serve",
        "install i ci add sync",
    )
    for word in words.split()
}
_CHORES = re.compile(
    r"^all$|help|list|clean|setup|deps|init|bootstrap|gen(?:erate)?\b|migrat|deploy|release|publish"
)
_COSMETIC = re.compile(r"-[qvsx]+|--(?:quiet|verbose|silent)?")
# The command was turned away before it did its job, so a pass elsewhere hides no finding.
_TURNED_AWAY = re.compile(
    r"(?i)missing script|no rule to make|no such (?:task|target|script|command)|no test specified"
    r"|(?:script|task|target|recipe|command)\b.{0,60}\bnot (?:found|exist)|not contain recipe"
    r"|unknown (?:command|task|target)|unsupported|\buses? \W?(?:p?npm|yarn|bun|uv|poetry)\b"
)


class _Invocation(NamedTuple):
    # As typed: the runner, the program and its task.
    head: tuple[str, ...]
    runner: str
    program: str
    task: str
    rest: tuple[str, ...]

    @property
    def is_scripted(self) -> bool:
        return bool(self.task) and names_a_script(self.head)

    @property
    def job(self) -> str:
        """`test` for `pytest`, `npm run test:unit` and `./scripts/run_tests.sh` alike."""
        words = re.findall(r"[a-z\d]+", self.task or self.program)
        return next((_JOBS[word] for word in words if word in _JOBS), self.task)


def _invocation(command: Command) -> _Invocation:
    words = typed(command, trimmed=True)[_leading(command) :]
    found = _RUNNER.match(" ".join(words))
    runner = found[0] if found else ""
    start = runner.count(" ")
    if words[:2] == ["uv", "pip"]:
        runner, start = "uv ", 1
    task, length = task_of(words[start:])
    program = re.sub(r"(?<=[a-z]{3})[\d.]+$|(?<=gradle)w$|(?<=mvn)w$", "", words[start])
    end = start + length
    rest = tuple(word for word in words[end:] if not _COSMETIC.fullmatch(word))
    return _Invocation(tuple(words[:end]), runner, program.rpartition("/")[2], task, rest)


def _leading(command: Command) -> int:
    """How many words its assignments and wrappers take."""
    return len(command.source[command.span[0] : command.spans[0][0]].split())


def _blamed(stumble: Stumble) -> Pipeline | None:
    pipelines = pipelines_of(stumble.action.call)
    named = [one for one in pipelines if mentions(stumble.error, one.commands[0].name)]
    return next(iter(named or pipelines), None) if len(named or pipelines) == 1 else None


def runner_change(stumble: Stumble, later: Action) -> Remedy | None:
    if (blamed := _blamed(stumble)) is None:
        return None
    old = _invocation(blamed.commands[0])
    others = [_invocation(one.commands[0]) for one in pipelines_of(later.call)]
    if any(new.head == old.head for new in others):
        return None
    for new in others:
        if _does_its_job(stumble, old, new):
            was = as_code(shown_command(old.head, stumble.action))
            now = as_code(shown_command(new.head, stumble.action))
            own = as_code(own_command(new.head, stumble.action))
            # `uv run pytest` and `uv run python` are one remedy for a module that is missing.
            essence = f"runner {new.runner}" if new.runner and new.runner != old.runner else ""
            return Remedy("swap", now, was, essence, own) if was != own else None
    return None


def _does_its_job(stumble: Stumble, old: _Invocation, new: _Invocation) -> bool:
    if {"--version", "--help", "-h", "-V"} & set(new.rest) and old.rest != new.rest:
        return False
    turned_away = stumble.failure.kind == "environment" or bool(_TURNED_AWAY.search(stumble.error))
    if (old.program, old.task) == (new.program, new.task):
        # Another script for an interpreter is another job, and fewer tests prove nothing.
        return old.rest == new.rest or (turned_away and bool(old.job))
    # For a task that does not exist, one whose name tells of no other job may be the project's own.
    is_unknown = old.task and (old.program, old.task) == (new.program, stumble.failure.name)
    if is_unknown and new.is_scripted and not (new.job in _JOBS or _CHORES.search(new.task)):
        return old.rest == new.rest
    if not old.job or old.job != new.job:
        return False
    if old.job == "install" and bool(old.rest) != bool(new.rest):
        return False
    if any({old.program, new.program} <= family for family in _FAMILIES):
        if old.program != new.program and (old.task, old.rest) == (new.task, new.rest):
            return True
    elif old.job == "install":
        return False
    # A linter that passes says nothing about another that is missing.
    stands_in = bool(new.task) or "/" in new.head[0]
    return stands_in and (
        turned_away or stumble.failure.kind == "usage" or _states(stumble, new.head)
    )


# A way out that the error states, and that the run then took.


_OFFERS = re.compile(r"(?i)\b(?:use|try|run|call|did you mean|renamed|replaced by|similar command)")
_INSTEAD = re.compile(r"(?i)instead|did you mean|renamed|replaced by|deprecated|similar command")


def _states(stumble: Stumble, words: Sequence[str], offer: re.Pattern[str] = _OFFERS) -> bool:
    """Whether a sentence of the error offers these words. A list may follow on the next lines."""
    sentences = re.split(r"(?<=\.) |\n(?![ \t])", stumble.error)
    return any(offer.search(one) and mentions(one, " ".join(words)) for one in sentences)


def stated_change(stumble: Stumble, later: Action) -> Remedy | None:
    if not _INSTEAD.search(stumble.error) or (blamed := _blamed(stumble)) is None:
        return None
    old = typed(blamed.commands[0], trimmed=True)
    for pipeline in pipelines_of(later.call):
        new = typed(pipeline.commands[0], trimmed=True)
        for length in range(min(len(new), 4), 0, -1):
            head = new[:length]
            differs = head != old[:length] and (length > 1 or old[1:] == new[1:])
            if differs and _states(stumble, head, _INSTEAD):
                was, now = (shown_command(one[:length], stumble.action) for one in (old, new))
                was = "this command" if SLOT.search(was) else as_code(was)
                # The program itself has named these words.
                own = " ".join(head) if all(is_identifier(one.lstrip("-")) for one in head) else now
                return Remedy("swap", as_code(now), was, own=as_code(own))
    return None


# Another program or tool, put to the same file or address.


# They look for a thing, or handle it, without doing with it what the missing program would.
_NO_STAND_INS = re.compile(
    r"ls|which|whereis|type|command|test|\[|stat|wc|du|find|grep|cat|cp|mv|rm|ln|mkdir|touch|ch\w+"
    r"|apt.*|pip.*|dpkg|git|sudo"
)
# Except for these, whose job that is.
_STANDS_IN_FOR = {
    "ls": ("tree", "dir", "ll", "exa", "eza"),
    "find": ("tree", "fd", "fdfind", "locate"),
    "grep": ("rg", "ag", "ack"),
    "cat": ("bat", "less", "more"),
}
_SHORTEST = 4
_ABOUT_ARGUMENTS = re.compile(
    r"(?i)invalid|missing|required|must|validation|unexpected|expected \w+, |not found|not exist"
    r"|^4\d\d\b"
)


def program_change(stumble: Stumble, later: Action) -> Remedy | None:
    missing = missing_programs(stumble.error)
    old = next((one for one in stumble.action.call.commands if one.program in missing), None)
    if old is None or not (targets := [one for one in old.operands if len(one) >= _SHORTEST - 1]):
        return None
    commands = [one.commands[0] for one in pipelines_of(later.call)]
    if any(one.program in missing for one in later.call.commands):
        return None
    for new in commands:
        usual = old.program in _STANDS_IN_FOR.get(new.name, ())
        if new.program.startswith("/") or (_NO_STAND_INS.fullmatch(new.name) and not usual):
            continue
        given = " ".join([*new.words, new.fed or ""])
        if any(mentions(given, one) for one in targets if usual or re.search(r"[./]", one)):
            flags = list(takewhile(lambda word: word.startswith("-"), new.words))
            # A flag that takes a value would be left hanging.
            bare = new.words[len(flags) : len(flags) + 1] and new.words[len(flags)] in targets
            head = [new.program, *(flags if bare else ())]
            if is_interpreted(new) and new.words[0] not in targets:
                head = [new.program, new.words[0]]
            now, own = (show(head, stumble.action) for show in (shown_command, own_command))
            was = shown_command([old.program], stumble.action)
            essence = f"{now if is_interpreted(new) else new.name} for {was}"
            return Remedy("swap", as_code(now), was, essence, as_code(own))
    return None


def tool_change(stumble: Stumble, later: Action) -> Remedy | None:
    """For a tool that cannot do the job at all, as opposed to one that was called wrongly."""
    failed, error = stumble.action, stumble.error
    if failed.script is not None or later.tool in (None, failed.tool):
        return None
    if not _states(stumble, [(later.tool or "").rpartition("__")[2]], _INSTEAD):
        if stumble.failure.kind in ("record", "finding", "precondition"):
            return None
        if NEEDS_A_STEP.search(error) or _ABOUT_ARGUMENTS.search(stumble.failure.line):
            return None
        # Two tools that change things seldom make the same change.
        harmless = failed.call.effects | later.call.effects <= {"read", "run"}
        if not harmless or not _has_its_target(failed, later):
            return None
    now, was = (call_template(one.tool or "", {}).removesuffix("()") for one in (later, failed))
    if later.language == "shell":
        programs = [one.commands[0].name for one in pipelines_of(later.call)]
        if len(programs) != 1 or (_NO_STAND_INS.fullmatch(programs[0]) and programs[0] != "grep"):
            return None
        now = f"{shown_command(programs, failed)} in {now}"
    return None if SLOT.search(now + was) else Remedy("swap", now, was)


def _has_its_target(failed: Action, later: Action) -> bool:
    """Short values, such as a project's name, go with every call."""
    values = [leaf.value for leaf in failed.call.leaves if leaf.type == "text"]
    least = max(_SHORTEST, max(map(len, values), default=0) // 2)
    given = "\n".join([later.script or "", *(leaf.value[:2000] for leaf in later.call.leaves[:50])])
    targets = (one for one in values[:50] if len(one) >= least or re.fullmatch(r"\S+/\S+", one))
    return any(len(one) < 500 and mentions(given, one) for one in targets)
