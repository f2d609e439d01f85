"""Fixes of the second kind: a call that worked after one small change that its error explains."""

import re
from collections.abc import Mapping
from difflib import SequenceMatcher
from itertools import pairwise
from typing import Any

from forewarn_shared.actions import Action
from forewarn_shared.calls import Statement
from forewarn_shared.fixes.commands import pipelines_of, shown_words
from forewarn_shared.fixes.steps import (
    DENIAL,
    LACKS_SOFTWARE,
    complaint,
    mentions,
    missing_programs,
)
from forewarn_shared.templates import call_template
from forewarn_shared.templates.shell import sql_template
from forewarn_shared.templates.slots import SLOT

# A command that worked after one small change that its error explains.


_MOST_WORDS = 60
_MOST_CHANGED = 3
_FLAG = re.compile(r"--?[A-Za-z]")
_VARIABLE = re.compile(r"[A-Z][A-Z_\d]+=")
_PIN = re.compile(r"""['"]?([A-Za-z][\w.-]*)(?:[=<>~]=?|@)\d""")
_REJECTED = re.compile(
    r"(?i)unknown|unrecogni[sz]ed|invalid|illegal|unexpected|no such (?:option|command)"
    r"|not a \w+ command|not supported|unsupported|deprecated|bad (?:option|flag)"
)
# Errors that call for a word without spelling it.
_CALLS_FOR = [
    (re.compile(error, re.IGNORECASE), re.compile(word))
    for error, word in (
        (r"no space left|killed|memory|hash(?:es)? (?:do not |mis)match", r"--no-cache(?:-dir)?"),
        (r"is a directory|omitting directory|not empty", r"-f?[rRa]f?|--recursive"),
        (r"cannot create directory", r"-p|--parents"),
        (r"abort|\[y/n\]", r"-y|--yes"),
        (r"exists|rejected|overwrit", r"-s?f|--force\S*|--overwrite"),
        (r"certificate|ssl", r"-k|--insecure|--no-check-cert\w*|--trusted-host|\w*SSL\w*"),
        (r"hook|pre-commit", r"--no-verify|-n"),
        (r"undefined reference", r"-l\w+|-pthread"),
        (r"file format not recognized", r"-x"),
        (r"no module named", r"PYTHONPATH"),
        (r"cannot open shared object", r"LD_LIBRARY_PATH"),
        (r"cannot change ownership", r"--no-same-owner"),
        (DENIAL.pattern, r"sudo|--user|--force|--privileged"),
    )
]  # fmt: skip


def shell_change(failed: Action, later: Action, error: str) -> str | None:
    old, new = _words(failed), _words(later)
    if not old or not new or max(len(old), len(new)) > _MOST_WORDS:
        return None
    if old[0] == "sudo" and "sudo" in missing_programs(error) and _plain(old[1:]) == _plain(new):
        return "drop sudo"
    matcher = SequenceMatcher(None, _plain(old), _plain(new), autojunk=False)
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    if len(edits) != 1:
        return None
    _, old_start, old_end, start, end = edits[0]
    gone, come = old[old_start:old_end], new[start:end]
    if max(len(gone), len(come)) > _MOST_CHANGED or {"|", "&&"} & {*gone, *come}:
        return None
    if not gone:
        text = "add {new}" if _addition_explained(come, error) else None
    elif not come:
        text = "drop {old}" if _FLAG.match(gone[0]) and _rejected(gone[0], error) else None
    else:
        explained = _swap_explained(gone, come, len(old) - len(gone), error)
        text = "use {new} instead of {old}" if explained else None
    if text is None:
        return None
    was = " ".join(shown_words(old[:old_end], failed)[old_start:])
    now = " ".join(shown_words(new[:end], failed)[start:])
    if was == now or SLOT.match(now or was) or (gone and SLOT.search(now)):
        return None
    return text.format(old=was, new=now)


def _words(action: Action) -> list[str]:
    return [word for one in pipelines_of(action.call) for word in ("&&", *one.words)][1:]


def _plain(words: list[str]) -> list[str]:
    return [word.replace('"', "'") for word in words]


def _addition_explained(words: list[str], error: str) -> bool:
    if not (_FLAG.match(words[0]) or _VARIABLE.match(words[0]) or words[0] == "sudo"):
        return False
    for name in (word.partition("=")[0] for word in words):
        if (_FLAG.match(name) or name.isupper()) and name in error and mentions(error, name):
            return True
        if any(word.fullmatch(name) and symptom.search(error) for symptom, word in _CALLS_FOR):
            return True
        telling = re.findall(r"[a-z]{5,}", name) if name.startswith("--") else []
        if any(mentions(complaint(error), word) for word in telling):
            return True
    return False


def _rejected(word: str, error: str) -> bool:
    name = word.partition("=")[0]
    return any(
        _REJECTED.search(line)
        and (mentions(line, name) or re.search(rf"-- '?{re.escape(name.lstrip('-'))}\b", line))
        for line in complaint(error).splitlines()
    )


def _swap_explained(gone: list[str], come: list[str], kept: int, error: str) -> bool:
    if gone[0].rpartition("/")[2] in missing_programs(error):
        # `gcc --version` and then `curl --version` asks about another program.
        related = any(_alike(gone[0], word) for word in [*come, "-".join(come)])
        return len(gone) == 1 and (related or (kept >= 2 and not _FLAG.match(come[0])))
    if len(gone) != 1 or len(come) != 1 or not kept:
        return False
    if pinned := _PIN.match(gone[0]):
        same_package = re.split(r"[=<>~@]", come[0].strip("'\""))[0] == pinned[1]
        return same_package and mentions(error, pinned[1])
    if re.fullmatch(r"python[\d.]*", gone[0]) and _alike(gone[0], come[0]):
        return bool(LACKS_SOFTWARE.search(error) or "SyntaxError" in error)
    if _FLAG.match(gone[0]):
        return bool(_FLAG.match(come[0])) and _rejected(gone[0], error)
    lacking = re.search(
        r"(?i)unable to locate|no matching distribution|no installation cand", error
    )
    named = _rejected(gone[0], error) or bool(lacking and mentions(error, gone[0]))
    return named and (_alike(gone[0], come[0]) or mentions(error, come[0]))


def _alike(one: str, other: str) -> bool:
    one, other = one.rpartition("/")[2], other.rpartition("/")[2]
    return one in other or SequenceMatcher(None, one[:60], other[:60]).ratio() >= 0.6


# A tool call that worked once the argument that its error names was put right.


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


# A statement that worked once the name that its error rejects was replaced.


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
