"""A script as a chain of pipelines, each kept as it was typed so that it can be offered again."""

import re
from functools import lru_cache
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.actions.shell import read_shell

# Longer scripts are mostly a file's content, and no small change can be told in them.
_LONGEST = 4000
_TOKEN = re.compile(
    r"""<<-?[ ]*["']?(\w+).*?(?:\n\s*+\1(?=\n|\Z)|\Z) | \#[^\n]* | \\\n
    | \d?>&[\d-] | &?\d?>>? | && | \|\| | [|;&\n]
    | (?>(?:'[^']*+'?|"(?>(?:[^"\\]|\\.)*)"?|\$\([^()]*+\)|\\.|[^\s'"\\|;&>])+)""",
    re.VERBOSE | re.DOTALL,
)
_JOINS = {"&&", "||", ";", "\n", "&"}
_ASIDES = {"cd", "echo", "printf", "pwd", "sleep", "true", ":"}
_REDIRECT = re.compile(r"&?\d?>")
_CATCHES = re.compile(r"set \+\w*e|(?:if|while|until|!) ")


class Pipeline(NamedTuple):
    words: tuple[str, ...]
    # What joins it to the next one; empty for the last.
    then: str

    @property
    def text(self) -> str:
        return " ".join(self.words)

    @property
    def command(self) -> tuple[str, ...]:
        """Its first program and what that is given, without `sudo` and the like."""
        return _first_command(self.text) or self.words

    @property
    def is_aside(self) -> bool:
        return self.words[0] in _ASIDES and not any(
            word == "|" or _REDIRECT.match(word) for word in self.words
        )

    def trimmed(self) -> "Pipeline":
        """Without what only tidies its output."""
        for position, word in enumerate(self.words):
            after = "".join(self.words[position + 1 : position + 2])
            if position and (
                (_REDIRECT.match(word) and ("&" in word[1:] or after == "/dev/null"))
                or (word == "|" and after in ("head", "tail", "grep"))
            ):
                return Pipeline(self.words[:position], self.then)
        return self


def pipelines_of(action: Action) -> tuple[Pipeline, ...]:
    """Empty for anything but a shell command of a readable length."""
    script = action.script or ""
    return _split(script) if action.language == "shell" and len(script) <= _LONGEST else ()


def core_of(action: Action) -> list[Pipeline]:
    return [one for one in pipelines_of(action) if not one.is_aside]


def sets_environment(action: Action) -> bool:
    """Such a step writes nothing, yet later steps may depend on it."""
    return any(one.words[0] in ("export", "source", ".") for one in pipelines_of(action))


def hides_more(failed: Action, later: Action) -> bool:
    """Whether `later` has ways to swallow a failure that `failed` had not."""
    return any(new > old for old, new in zip(_screens(failed), _screens(later), strict=True))


def proves_program(action: Action, program: str) -> bool:
    """Whether the script could only have succeeded if this program did."""
    chain = pipelines_of(action)
    return not any(_screens(action)[:2]) and any(
        one.command[0] == program
        and "|" not in one.words
        and all(rest.then in ("&&", "") for rest in chain[position:])
        for position, one in enumerate(chain)
    )


def _screens(action: Action) -> tuple[int, int, int, int]:
    chain = pipelines_of(action)
    return (
        sum(one.then in ("||", "&") for one in chain),
        sum(bool(_CATCHES.match(one.text)) for one in chain),
        sum(one.then in (";", "\n") and one.words[0] not in ("cd", "export") for one in chain),
        sum(one.words.count("|") for one in chain),
    )


@lru_cache(maxsize=256)
def _split(script: str) -> tuple[Pipeline, ...]:
    chain: list[Pipeline] = []
    words: list[str] = []
    for token in _TOKEN.finditer(script):
        word = token[0]
        if word not in _JOINS:
            words += [] if word.startswith(("#", "\\\n")) else [word]
        elif words:
            chain.append(Pipeline(tuple(words), word))
            words = []
    if words:
        chain.append(Pipeline(tuple(words), ""))
    elif chain and chain[-1].then != "&":
        chain[-1] = Pipeline(chain[-1].words, "")
    return tuple(chain)


@lru_cache(maxsize=512)
def _first_command(text: str) -> tuple[str, ...]:
    # A substitution is listed before the command that holds it.
    commands = read_shell(re.sub(r"\$\([^()]*\)", "$_", text)).commands
    return (commands[0].program, *commands[0].words) if commands else ()
