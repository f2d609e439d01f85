"""A command that worked after one small change that its error explains."""

import re
from difflib import SequenceMatcher

from forewarn_shared.actions import Action
from forewarn_shared.fixes.commands import pipelines_of, shown_words
from forewarn_shared.fixes.remedy import Remedy, Way, as_code
from forewarn_shared.fixes.steps import (
    DENIAL,
    LACKS_SOFTWARE,
    Stumble,
    complaint,
    mentions,
    missing_programs,
)
from forewarn_shared.templates.slots import SLOT
from forewarn_shared.templates.vocabulary import is_plain, parts

_READ = 4000
_FIELD = re.compile(r"[A-Za-z_][\w-]{3,}")
_QUOTED = re.compile(rf"""['"`]({_FIELD.pattern})['"`]""")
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


def shell_change(stumble: Stumble, later: Action) -> Remedy | None:
    failed, error = stumble.action, stumble.error
    old, new = _words(failed), _words(later)
    if not old or not new or max(len(old), len(new)) > _MOST_WORDS:
        return None
    if old[0] == "sudo" and "sudo" in missing_programs(error) and _plain(old[1:]) == _plain(new):
        return Remedy("drop", old="sudo")
    matcher = SequenceMatcher(None, _plain(old), _plain(new), autojunk=False)
    edits = [edit for edit in matcher.get_opcodes() if edit[0] != "equal"]
    if len(edits) != 1:
        return None
    _, old_start, old_end, start, end = edits[0]
    gone, come = old[old_start:old_end], new[start:end]
    if max(len(gone), len(come)) > _MOST_CHANGED or {"|", "&&"} & {*gone, *come}:
        return None
    way: Way
    if not gone:
        way, explained = "add", _addition_explained(come, error)
    elif not come:
        way, explained = "drop", bool(_FLAG.match(gone[0])) and _rejected(gone[0], error)
    else:
        way, explained = "swap", _swap_explained(gone, come, len(old) - len(gone), error)
    if not explained:
        return None
    was = " ".join(shown_words(old[:old_end], failed)[old_start:])
    now = " ".join(shown_words(new[:end], failed)[start:])
    if was == now or SLOT.match(now or was) or (gone and SLOT.search(now)):
        return None
    return Remedy(way, as_code(now), as_code(was))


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


def respelling(stumble: Stumble, later: Action) -> Remedy | None:
    """A field that the error quotes, in a query or in inline code, worked in another spelling."""
    old, new = (set(_FIELD.findall((one.script or "")[:_READ])) for one in (stumble.action, later))
    for was in sorted(set(_QUOTED.findall(stumble.failure.line)) & (old - new)):
        for now in sorted(new - old):
            if parts(was) == parts(now) and is_plain(was) and is_plain(now):
                return Remedy("swap", now, was)
    return None
