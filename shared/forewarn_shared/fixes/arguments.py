"""A tool call that worked once its arguments had another name, type or shape."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from forewarn_shared.actions import Action
from forewarn_shared.calls.call import flatten
from forewarn_shared.fixes.remedy import Remedy
from forewarn_shared.fixes.steps import RunStep, Stumble, complaint, mentions, shown_call
from forewarn_shared.results.envelopes import decoded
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


def argument_change(stumble: Stumble, later: Action) -> Remedy | None:
    failed, error = stumble.action, stumble.error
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
        form = _new_value(tool, altered[0], old[altered[0]], new[altered[0]], error)
        return Remedy("pass", form) if form else None
    renamed = {now: was for now in come for was in gone if str(old[was]) == str(new[now])}
    if any(mentions(said, name) for pair in renamed.items() for name in pair):
        return Remedy("swap", _listed(list(renamed)), " and ".join(renamed.values()))
    # A call that kept none of its values is another call, unless it only gained some.
    if gone and come and not old.keys() & new.keys():
        return None
    if wanted := [name for name in come if mentions(said, name)]:
        return Remedy("pass", _listed(wanted))
    unwanted = [name for name in gone if mentions(said, name)]
    return Remedy("drop", old=_listed(unwanted)) if unwanted and _UNWANTED.search(error) else None


def _given(action: Action) -> dict[str, Any]:
    return {str(name): value for name, value in action.args.items() if value not in (None, "")}


def _listed(names: list[str]) -> str:
    return f"argument{'s' * (len(names) > 1)} {' and '.join(names)}"


def _new_value(tool: str, name: str, old: Any, new: Any, error: str) -> str | None:
    """Only its type, its form or a choice among fixed words: the value itself is one customer's."""
    if _type_of(old) != _type_of(new):
        same_content = new == [old] or str(old).lower() == str(new).lower()
        typed = re.search(r"(?i)type|valid|must be|expected", error)
        # A text in place of an object has a notation of its own, which "a string" does not tell.
        explained = (
            typed and (same_content or mentions(error, name)) and _type_of(old) != "an object"
        )
        return f"argument {name} as {_type_of(new)}" if explained and _type_of(new) else None
    if not isinstance(new, str):
        return None
    if re.search(r"(?i)format|absolute", error):
        for form, wording in _FORMATS:
            if form.fullmatch(new) and not form.fullmatch(old):
                return f"argument {name} as {wording}"
    is_choice = call_template(tool, {name: new}).endswith(f"({name}={new})")
    if is_choice and _UNWANTED.search(error) and mentions(error, old) and mentions(error, new):
        return f"{name}={new}"
    return None


def _type_of(value: Any) -> str | None:
    return next((name for kind, name in _TYPES if isinstance(value, kind)), None)


# Fields that a call gained, at any depth, while it kept all that it had.


_DEEPEST = 3
_MOST_FIELDS = 8
_LONGEST_ENCODED = 10_000
# No search term is the real one.
_TERMS = re.compile(r"(?i)\.(?:q|query|pattern|search|text|terms?|key_?words?)$")


def shape_change(stumble: Stumble, later: Action, *, undisturbed: bool) -> Remedy | None:
    """If `undisturbed`, nothing else was done meanwhile, and the error need not name a field."""
    old, new = _opened(stumble.action.call.arguments), _opened(later.call.arguments)
    gains = list(_gains(old, new, ()))
    # A response's envelope has fields of its own, such as `headers`.
    said = stumble.failure.line if stumble.error.startswith("{") else complaint(stumble.error)
    named = [gain for gain in gains if any(mentions(said, name) for name in gain[2])]
    explained = bool(named) or (undisturbed and len(gains) == 1)
    # Where a record was not found, another id would explain the success better.
    needs_values = not named or stumble.failure.kind == "record"
    if not explained or (needs_values and not _keeps_values(old, new)):
        return None
    path, fields, gained = (named or gains)[0]
    tool = later.tool or ""
    if not all(_is_shown(tool, name, depth) for depth, name in enumerate(path)):
        return None
    if not all(_is_shown(tool, name, len(path)) for name in gained):
        return None
    if not path:
        return Remedy("pass", _listed(gained))
    where = ".".join(path)
    shape = _shape(tool, fields, gained)
    return Remedy("pass", f"argument {where} as {shape}", essence=f"{where} {sorted(gained)}")


def _opened(value: Any, depth: int = 0) -> Any:
    """Models often send an object as its JSON text."""
    if isinstance(value, str) and len(value) < _LONGEST_ENCODED:
        value = decoded(value)
    if not isinstance(value, Mapping) or depth > _DEEPEST:
        return value
    items = list(value.items())[:_MOST_ARGUMENTS]
    return {str(name): _opened(one, depth + 1) for name, one in items if one not in (None, "")}


def _gains(
    old: Any, new: Any, path: tuple[str, ...]
) -> Iterator[tuple[tuple[str, ...], dict[str, Any], list[str]]]:
    """Where an object gained fields: that place, the object, and their names."""
    if not isinstance(old, dict) or not isinstance(new, dict) or len(path) > _DEEPEST:
        return
    if gained := [name for name in new if name not in old and name not in _REMARKS]:
        yield path, new, gained
    for name in new:
        yield from _gains(old.get(name), new[name], (*path, name))


def _keeps_values(old: Any, new: Any) -> bool:
    had = {leaf for leaf in flatten(old) if leaf.type != "empty"}
    return bool(had) and had <= set(flatten(new))


def _is_shown(tool: str, name: str, depth: int) -> bool:
    return f"{name}=" in call_template(tool, {"a": {name: 0}} if depth else {name: 0})


def _shape(tool: str, fields: Mapping[str, Any], gained: Sequence[str] = ()) -> str:
    names = [name for name in fields if _is_shown(tool, name, 1)]
    if len(names) > _MOST_FIELDS:
        names = [*(gained or names)[:_MOST_FIELDS], "..."]
    inner = (
        f"{name}: {_shape(tool, fields[name])}"
        if name in gained and isinstance(fields.get(name), dict)
        else name
        for name in names
    )
    return f"{{{', '.join(inner)}}}"


def value_lookup(stumble: Stumble, later: Action, reads: Sequence[RunStep]) -> Remedy | None:
    """The error rejects a value, and the one that worked came from another tool's answer."""
    leaves = flatten(_opened(stumble.action.call.arguments))
    old = {leaf.name: leaf.value for leaf in leaves if leaf.value and not _TERMS.search(leaf.name)}
    changed = [
        leaf
        for leaf in flatten(_opened(later.call.arguments))
        if leaf.value != old.get(leaf.name, leaf.value)
    ]
    if len(changed) != 1 or len(changed[0].value) < 3:
        return None
    name, value = changed[0].name.rpartition(".")[2], changed[0].value
    rejected = mentions(stumble.failure.line, name) or mentions(
        stumble.failure.line, old[changed[0].name]
    )
    if not rejected or not _is_shown(later.tool or "", name, changed[0].name.count(".") - 1):
        return None
    for read in reversed(reads):
        source = read.action
        if source.tool != later.tool and source.script is None and mentions(read.output, value):
            essence = f"{name} from {source.tool}"
            return Remedy("look", shown_call(source), name, essence, source=source)
    return None
