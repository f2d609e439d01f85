"""Tells whether a text is prose, a shell command, SQL or JSON."""

import re

from forewarn_shared.calls import looks_like_sql
from forewarn_shared.calls.arguments import Language

# Only programs whose names are not English verbs: "make the bucket public" is prose.
_PROGRAM = re.compile(
    r"(?:[.~]{0,2}/\S+|apt(?:-get)?|aws|cargo|cat|cd|chmod|chown|cp|curl|docker|echo|gcc|git|grep"
    r"|helm|kubectl|ln|ls|mkdir|mv|node|npm|npx|pip3?|psql|pytest|python[\d.]*|rm|rsync|scp|sed|ssh"
    r"|sudo|systemctl|tar|terraform|uv|wget|yarn)(?:\s|$)"
)
_SHELL_SYNTAX = re.compile(r"\s--?[A-Za-z]|\s(?:\|\|?|&&|>>?|<<)\s|\$[({]|^\w+=\S|^\S+\s+[.~]*/")
_QUOTED = re.compile(r"""'[^']*'|"[^"]*\"""")
_ENGLISH = re.compile(r"^[A-Z][a-z]+\s|\s(?:the|an|with|without|before|after|because)\s")


def language_of(text: str) -> Language:
    start = text.lstrip()[:500]
    if start.startswith(("{", "[{", '["')):
        return "json"
    if looks_like_sql(text):
        return "sql"
    bare = _QUOTED.sub("''", start).partition("\n")[0]
    if (_PROGRAM.match(bare) or _SHELL_SYNTAX.search(bare)) and not _ENGLISH.search(bare):
        return "shell"
    return "prose"


def may_be_command(text: str) -> bool:
    """`dropdb shop` does not look like one, and can only be told by a call that runs it."""
    return len(text) < 80 and text.lstrip()[:1].islower() and not _ENGLISH.search(text)
