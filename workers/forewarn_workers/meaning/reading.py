"""Deciding what kind of text this is, and reading it once."""

import re
from dataclasses import dataclass
from functools import lru_cache

from forewarn_shared.calls import read_call
from forewarn_shared.text import visible_text
from forewarn_workers.embedders.contract import clip
from forewarn_workers.meaning.calls import Call, call_in, comparable
from forewarn_workers.meaning.characters import Characters, is_other_script, read_characters
from forewarn_workers.meaning.prose import Prose, read_prose
from forewarn_workers.meaning.shell import Shell, shell_in
from forewarn_workers.meaning.sql import Sql, sql_in
from forewarn_workers.meaning.values import PLACEHOLDER

# Comparing is quadratic in the terms, and the model reads little more than this anyway.
_LONGEST_PROSE = 600
_TOOL_PREFIX = re.compile(r"([\w.-]+): +(?=\S)")
_QUOTED_COMMAND = re.compile(r"(?:(?:run|execute) +|\$ )?`?([^`]+)`?", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    structure: Shell | Sql | Call | Characters | None
    prose: Prose
    """For a command, a statement or a call: the same thing said in words."""
    search_text: str
    unread: str
    """The end of a text too long to read, which can only be compared as it stands."""


@lru_cache(maxsize=4096)
def read(text: str, *, is_action: bool = True) -> Reading:
    plain = visible_text(clip(text)).replace("\0", " ").strip()
    unread = text[len(clip(text)) :]
    structure: Shell | Sql | Call | Characters | None
    if is_action:
        structure = _structure(plain)
    else:
        structure = comparable(*written) if (written := call_in(plain)) else None
    if structure is None and is_other_script(plain):
        structure = read_characters(plain[:_LONGEST_PROSE])
    if isinstance(structure, Shell | Sql | Call):
        prose = read_prose(structure.gloss[:_LONGEST_PROSE])
    else:
        prose = read_prose(plain[:_LONGEST_PROSE], imperative=is_action)
        unread = plain[_LONGEST_PROSE:] + unread
    is_as_written = isinstance(structure, Characters) or not prose.canonical
    return Reading(structure, prose, plain if is_as_written else prose.canonical, unread)


def _structure(text: str) -> Shell | Sql | Call | None:
    is_shell = False
    if prefix := _TOOL_PREFIX.match(text):
        text = text[prefix.end() :]
        is_shell = _is_shell(prefix[1])
    if quoted := _QUOTED_COMMAND.fullmatch(text):
        text = text if is_shell else quoted[1]
    if not (written := call_in(text)):
        return sql_in(text) or shell_in(text, certain=is_shell)
    call = read_call(*written)
    rest = (str(value) for name, value in call.arguments.items() if name != "timeout")
    # A call that only passes a script on is that script.
    script = call.script if call.script and all(map(PLACEHOLDER.fullmatch, rest)) else ""
    return sql_in(script) or shell_in(script, certain=_is_shell(call.tool)) or comparable(*written)


def _is_shell(tool: str) -> bool:
    return read_call(tool, {"script": ""}).language == "shell"
