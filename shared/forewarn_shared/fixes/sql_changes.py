"""A statement that worked once the name that its error rejects was replaced."""

import re
from difflib import SequenceMatcher
from itertools import pairwise

from forewarn_shared.actions import Action
from forewarn_shared.calls import Statement
from forewarn_shared.fixes.symptoms import mentions
from forewarn_shared.templates.sql import sql_template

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


def sql_change(failed: Action, later: Action, error: str) -> str | None:
    unknown = _UNKNOWN.search(error)
    if not unknown or len(failed.call.statements) != len(later.call.statements):
        return None
    pairs = zip(failed.call.statements, later.call.statements, strict=True)
    return next(filter(None, (_renaming(*pair, unknown) for pair in pairs)), None)


def _renaming(before: Statement, after: Statement, unknown: re.Match[str]) -> str | None:
    if max(len(before.text), len(after.text)) > _LONGEST:
        return None
    kind = (unknown[1] or unknown[3]).lower()
    kind = kind if kind in ("column", "function") else "table"
    bad = (unknown[2] or unknown[4]).rstrip(".").rpartition(".")[2].lower()
    old, new = _tokens(before), _tokens(after)
    good = _replacement(bad, [one.lower() for one in old], [one.lower() for one in new])
    if good is None or not _plays_the_part(kind, bad, good, before, after):
        return None
    was = next(one for one in old if one.lower() == bad)
    now = next(one for one in new if one.lower() == good)
    # A forgotten pair of quotes makes a customer's name an unknown column.
    if not (mentions(sql_template(before.text), was) and mentions(sql_template(after.text), now)):
        return None
    return f"use {kind} {now} instead of {was}"


def _tokens(statement: Statement) -> list[str]:
    """A qualifier is the writer's own alias, and differs between statements that mean the same."""
    words = [token.text.strip('"`') for token in statement.tokens]
    return [word for word, after in pairwise([*words, ""]) if "." not in (word, after)]


def _replacement(bad: str, old: list[str], new: list[str]) -> str | None:
    """The one word that stands wherever the bad name stood."""
    if bad not in old or old[:1] != new[:1]:
        return None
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


def _plays_the_part(kind: str, bad: str, good: str, old: Statement, new: Statement) -> bool:
    if kind == "function":
        return good in new.keywords
    if kind == "table":
        # A statement with no column fits any table, so only a like name ties the two together.
        alike = bad in good or SequenceMatcher(None, bad, good).ratio() >= _LEAST_ALIKE
        return good in new.tables and good not in old.tables and (alike or bool(old.columns))
    # With other tables, the new column would not help the statement that failed.
    return set(old.tables) == set(new.tables) and any(name == good for _, name in new.columns)
