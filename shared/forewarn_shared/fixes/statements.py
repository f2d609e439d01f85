"""A statement that worked once the name that its error rejects was replaced, or looked up."""

import re
from difflib import SequenceMatcher
from itertools import pairwise
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.calls import Statement
from forewarn_shared.calls.sql import KEYWORDS
from forewarn_shared.fixes.remedy import Remedy
from forewarn_shared.fixes.steps import mentions
from forewarn_shared.templates.shell import sql_template

_LONGEST = 2000
_LEAST_ALIKE = 0.75
_KIND = r"(column|table|relation|function|object)"
_NAME = r"""['"`]?([\w.]+)['"`]?"""
_UNKNOWN = re.compile(
    rf"(?:unknown|no such|invalid|no) {_KIND}(?: name| named)?:? {_NAME}"
    rf"|{_KIND} (?:with name )?{_NAME}(?:\([^)]*\))? (?:of relation \S+ )?"
    r"(?:doesn.t exist|does not exist|not found)",
    re.IGNORECASE,
)
# How each dialect lists names. The remedy is this text, so nothing of the run's own is shown.
_LISTINGS = [
    (kind, re.compile(form, re.IGNORECASE), listing)
    for kind, form, listing in (
        ("column", r"\bdesc(?:ribe)? \S+\W*$|\bshow (?:full )?columns\b", "DESCRIBE <table>"),
        ("column", r"pragma.table_x?info", "PRAGMA table_info(<table>)"),
        ("column", r"information_schema\.columns",
         "SELECT column_name FROM information_schema.columns WHERE table_name = '<table>'"),
        ("column", r"sqlite_(?:master|schema)", "SELECT sql FROM sqlite_master"),
        ("column", r"\s['\"]?\.schema\b", ".schema"),
        ("column", r"\\d\+? \w", r"\d <table>"),
        ("table", r"\bshow (?:full )?tables\b", "SHOW TABLES"),
        ("table", r"sqlite_(?:master|schema)", "SELECT name FROM sqlite_master"),
        ("table", r"information_schema\.tables",
         "SELECT table_name FROM information_schema.tables"),
        ("table", r"\s['\"]?\.(?:tables|schema)\b", ".tables"),
        ("table", r"\\dt\b", r"\dt"),
    )
]  # fmt: skip


class Unknown(NamedTuple):
    kind: str
    # In lower case, and without its qualifier.
    name: str


def unknown_name(error: str) -> Unknown | None:
    if not (found := _UNKNOWN.search(error)):
        return None
    kind = (found[1] or found[3]).lower()
    name = (found[2] or found[4]).rstrip(".").rpartition(".")[2].lower()
    return Unknown(kind if kind in ("column", "function") else "table", name)


def sql_lookup(later: Action, unknown: Unknown) -> Remedy | None:
    script = (later.script or "")[:_LONGEST]
    for kind, form, listing in _LISTINGS:
        if kind == unknown.kind and form.search(script):
            return Remedy("look", listing, f"{kind} names")
    return None


def sql_change(failed: Action, later: Action, unknown: Unknown) -> Remedy | None:
    if len(failed.call.statements) != len(later.call.statements):
        return None
    pairs = zip(failed.call.statements, later.call.statements, strict=True)
    return next(filter(None, (_renaming(*pair, *unknown) for pair in pairs)), None)


def _renaming(before: Statement, after: Statement, kind: str, bad: str) -> Remedy | None:
    if max(len(before.text), len(after.text)) > _LONGEST:
        return None
    old, new = _tokens(before), _tokens(after)
    lower = [one.lower() for one in old], [one.lower() for one in new]
    good = _namesake(bad, before, after) if kind == "table" else None
    good = good or _replacement(bad, *lower)
    if bad not in lower[0] or good not in lower[1]:
        return None
    if not _plays_the_part(kind, bad, good, before, after):
        return None
    was, now = old[lower[0].index(bad)], new[lower[1].index(good)]
    # A forgotten pair of quotes makes a customer's name an unknown column.
    shown = sql_template(after.text)
    if not (mentions(sql_template(before.text), was) and mentions(shown, now)):
        return None
    # Another table may have another name for the same thing.
    tables = [table for table, name in after.columns if name == good and mentions(shown, table)]
    if kind == "column" and len(set(tables)) == 1:
        was += f" in table {tables[0]}"
    return Remedy("swap", now, was, f"{kind} {now} {was}".lower(), sort=kind)


def _tokens(statement: Statement) -> list[str]:
    """A qualifier is the writer's own alias, and differs between statements that mean the same."""
    words = [token.text.strip('"`') for token in statement.tokens]
    return [word for word, after in pairwise([*words, ""]) if "." not in (word, after)]


def _is_alike(bad: str, good: str) -> bool:
    return bad in good or SequenceMatcher(None, bad, good).ratio() >= _LEAST_ALIKE


def _namesake(bad: str, old: Statement, new: Statement) -> str | None:
    """A like name ties two tables together, however the rest of the statement was rewritten."""
    alike = {one for one in new.tables if one not in old.tables and _is_alike(bad, one)}
    return alike.pop() if len(alike) == 1 and bad not in new.tables else None


def _replacement(bad: str, old: list[str], new: list[str]) -> str | None:
    """The one word that stands wherever the bad name stood."""
    if bad not in old or old[:1] != new[:1]:
        return None
    # Having read the schema, a model puts all its names right at once.
    if _shape(old) == _shape(new):
        found = {now for was, now in zip(old, new, strict=True) if was == bad}
        return found.pop() if len(found) == 1 else None
    matcher = SequenceMatcher(None, old, new, autojunk=False)
    # The replacement itself must not count against a short statement.
    least = _LEAST_ALIKE - 2 / (len(old) + len(new))
    if matcher.quick_ratio() < least or matcher.ratio() < least:
        return None
    found = set()
    for edit, old_start, old_end, start, end in matcher.get_opcodes():
        if edit == "equal" or bad not in old[old_start:old_end]:
            continue
        if old_end - old_start != end - start:
            return None
        pairs = zip(old[old_start:old_end], new[start:end], strict=True)
        found |= {now for was, now in pairs if was == bad}
    return found.pop() if len(found) == 1 else None


def _shape(words: list[str]) -> list[str]:
    return ["" if word.isidentifier() and word not in KEYWORDS else word for word in words]


def _plays_the_part(kind: str, bad: str, good: str, old: Statement, new: Statement) -> bool:
    if good == bad:
        return False
    if kind == "function":
        return good in new.keywords
    if kind == "table":
        # A statement with no column fits any table, so only a like name ties the two together.
        tied = _is_alike(bad, good) or bool(old.columns)
        return good in new.tables and good not in old.tables and tied
    # With other tables, the new column would not help the statement that failed.
    return set(old.tables) == set(new.tables) and any(name == good for _, name in new.columns)
