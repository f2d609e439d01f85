"""A tool call that worked once the argument that its error names was put right."""

import re
from collections.abc import Mapping
from typing import Any

from forewarn_shared.actions import Action
from forewarn_shared.fixes.symptoms import complaint, mentions
from forewarn_shared.templates import call_template

_MOST_ARGUMENTS = 40
_REMARKS = ("description", "reason")
_UNWANTED = re.compile(
    r"(?i)unexpected|unknown|unrecogni|unsupported|extra|invalid|cannot|deprecated"
    r"|not (?:\w+ ){0,2}(?:allowed|permitted|supported)"
)
_TYPES: tuple[tuple[type, str], ...] = (
    (bool, "true or false"),
    (int, "an integer"),
    (float, "a number"),
    (str, "a string"),
    (list, "a list"),
    (Mapping, "an object"),
)
_FORMATS = (
    (re.compile(r"\d{4}-\d\d-\d\d"), "YYYY-MM-DD"),
    (re.compile(r"\d{4}-\d\d-\d\d \d\d:\d\d"), "YYYY-MM-DD HH:MM"),
    (re.compile(r"\d{4}-\d\d-\d\dT[\d:.]+(?:Z|[+-][\d:]+)?"), "an ISO 8601 time"),
    (re.compile(r"/[^\n]*"), "an absolute path"),
)


def argument_change(failed: Action, later: Action, error: str) -> str | None:
    if max(len(failed.args), len(later.args)) > _MOST_ARGUMENTS:
        return None
    old, new = _given(failed), _given(later)
    gone, come = sorted(old.keys() - new.keys()), sorted(new.keys() - old.keys())
    altered = sorted(name for name in old.keys() & new.keys() if old[name] != new[name])
    altered = [name for name in altered if name not in (*later.call.commentary, *_REMARKS)]
    said = complaint(error)
    tool = later.tool or ""
    if not all(f"({name}=" in call_template(tool, {name: 0}) for name in [*gone, *come, *altered]):
        return None
    if altered:
        if gone or come or len(altered) > 1:
            return None
        return _new_value(tool, altered[0], old[altered[0]], new[altered[0]], error)
    renamed = {now: was for now in come for was in gone if str(old[was]) == str(new[now])}
    if any(mentions(said, name) for pair in renamed.items() for name in pair):
        return f"use {_listed(list(renamed))} instead of {' and '.join(renamed.values())}"
    # A call that kept none of its values is another call, unless it only gained some.
    if gone and come and not old.keys() & new.keys():
        return None
    if wanted := [name for name in come if mentions(said, name)]:
        return f"pass {_listed(wanted)}"
    unwanted = [name for name in gone if mentions(said, name)]
    return f"drop {_listed(unwanted)}" if unwanted and _UNWANTED.search(error) else None


def _given(action: Action) -> dict[str, Any]:
    return {str(name): value for name, value in action.args.items() if value not in (None, "")}


def _listed(names: list[str]) -> str:
    return f"argument{'s' * (len(names) > 1)} {' and '.join(names)}"


def _new_value(tool: str, name: str, old: Any, new: Any, error: str) -> str | None:
    """Only its type, its form or a choice among fixed words: the value itself is one customer's."""
    if _type_of(old) != _type_of(new):
        same_content = new == [old] or str(old).lower() == str(new).lower()
        typed = re.search(r"(?i)type|valid|must be|expected", error)
        explained = typed and (same_content or mentions(error, name))
        return f"pass argument {name} as {_type_of(new)}" if explained and _type_of(new) else None
    if not isinstance(new, str):
        return None
    if re.search(r"(?i)format|absolute", error):
        for form, wording in _FORMATS:
            if form.fullmatch(new) and not form.fullmatch(old):
                return f"pass argument {name} as {wording}"
    is_choice = call_template(tool, {name: new}).endswith(f"({name}={new})")
    if is_choice and _UNWANTED.search(error) and mentions(error, old) and mentions(error, new):
        return f"pass {name}={new}"
    return None


def _type_of(value: Any) -> str | None:
    return next((name for kind, name in _TYPES if isinstance(value, kind)), None)
