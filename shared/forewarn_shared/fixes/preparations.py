"""Remedies that prepare: something was done, and the same call then worked."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from forewarn_shared.actions import Action
from forewarn_shared.calls import Statement
from forewarn_shared.fixes.commands import (
    Pipeline,
    is_interpreted,
    is_project_task,
    own_command,
    pipelines_of,
    shown_command,
)
from forewarn_shared.fixes.installs import Install, read_install, refreshes_index
from forewarn_shared.fixes.remedy import Remedy
from forewarn_shared.fixes.steps import (
    DENIAL,
    LACKS_SOFTWARE,
    NEEDS_A_STEP,
    complaint,
    mentions,
    missing_programs,
    missing_software,
    shown_call,
)
from forewarn_shared.templates import call_template
from forewarn_shared.templates.slots import SLOT
from forewarn_shared.templates.vocabulary import EXTENSION, is_identifier, parts

_MOST_WORDS = 24
_ABSENT = r"no such file|not exist|doesn't exist|non-?existent|not found|cannot (?:open|create)"
_UNREACHABLE = r"refused|(?:not|n't|unable to|failed to) connect|not running|is the .{0,30}running"
_BUILD_FAILED = re.compile(r"(?i)failed (?:to build|building)")
_INSTALL_SCRIPT = r"(?:curl|wget) .*\| (?:sudo )?\w*sh\b|\w*sh .*\((?:curl|wget) "
_LOADS_SETTINGS = r"(?:source|\.) \S*env\S*$|cp \S*\.env\S+ \.env$"
# An error, a command that cures it, and whether the error must name one of its operands.
_CURES = [
    (re.compile(error, re.IGNORECASE), re.compile(command), by_name)
    for error, command, by_name in (
        (_ABSENT, r"(?:mkdir|touch|ln|createdb) ", True),
        (r"exists|not empty|lock", r"(?:rm|rmdir|unlink) ", True),
        (r"no space left|disk (?:is )?full|quota", r"rm |.* (?:prune|clean|purge)\b", False),
        (DENIAL.pattern, r"(?:chmod|chown|chgrp|setfacl|usermod|setenforce) |.* login\b", False),
        (_UNREACHABLE, r"(?:service|systemctl|pg_ctl|docker).* (?:(?:re)?start|up)\b", False),
        (r"already (?:in use|allocated)", r"(?:p?kill|killall|fuser) |docker (?:stop|rm)", False),
        (r"unable to locate package|no installation candidate", r"apt(?:-get)? update", False),
        (r"not a git repository", r"git init", False),
        (r"fetch first|non-fast-forward|is behind", r"git (?:pull|rebase)", False),
        (r"would be overwritten|unstaged changes", r"git (?:stash|reset|clean|restore)", False),
        (r"certificate", r"update-ca-|.* config .*(?i:ssl)|export \w*(?:SSL|TLS|CA_)", False),
        (r"no such table|relation .* does not exist", r".* (?:migrate|upgrade head)\b", False),
        (r"no makefile found", r"\./configure|cmake ", False),
        (r"cannot open shared object", r"ldconfig|export LD_LIBRARY_PATH=", False),
        (r"(?:is not|n't|un) ?set\b|environment variable|keyerror", _LOADS_SETTINGS, False),
        (r"no module named", r"export PYTHONPATH=", False),
        (r"command not found", r"export PATH=", False),
        (LACKS_SOFTWARE.pattern, r"(?:source|\.) \S*activate$|conda activate", False),
        (LACKS_SOFTWARE.pattern, _INSTALL_SCRIPT, False),
    )
]  # fmt: skip
_SETTING = re.compile(r"([A-Z][A-Z_\d]{2,60})=")
# These report on the project or ship it. If a call works after one, that is chance.
_NO_PREPARATION = re.compile(r"\b(?:tests?|check|lint|help|version|list|deploy|release|publish)\b")
# What these did lies in text that cannot be shown.
_WRITES_CONTENT = re.compile(r"edit|write|replace|patch|insert|append|todo|plan|note|message")
_NOTES = re.compile(r"(?i)todo|think|update_plan")
_VAGUE = {"error", "file", "call", "tool", "command", "run", "set", "the", "for", "not", "and"}
_TOOL_CURES = (
    (DENIAL, re.compile(r"log_?in|sign_?in|auth|token|grant|role|permission")),
    (re.compile(r"(?i)insufficient|not enough"), re.compile(r"transfer|deposit|top_?up|fund")),
)


class Deed(NamedTuple):
    """Something done after the failure: a tool call, or one pipeline of a script."""

    action: Action
    pipeline: Pipeline | None = None
    previous: Pipeline | None = None


def only_takes_notes(action: Action) -> bool:
    return action.script is None and bool(_NOTES.search((action.tool or "")[-60:]))


def find_install(failed: Action, error: str, deeds: Sequence[Deed], *, sure: bool) -> Remedy | None:
    """If `sure`, nothing came in between, and a lone install need not be named by the error."""
    lacks = LACKS_SOFTWARE.search(error)
    if not lacks and not _BUILD_FAILED.search(error):
        return None
    installs = [
        (deed, install)
        for deed in deeds
        if deed.pipeline
        and (install := read_install(deed.pipeline))
        and (lacks or install.is_system)
    ]
    programs = {name.lower() for name in missing_programs(error)}
    lines = [line for line in error.lower().splitlines() if LACKS_SOFTWARE.search(line)]
    names = programs or set(re.findall(r"[\w+]+", " ".join(lines))) | set(
        re.findall(r"[\w@/+-]+", " ".join(lines))
    )
    # A path through an interpreter's folders names these without lacking them.
    names -= set() if programs else {"python", "python3", "pip", "node", "npm"}
    missing = missing_software(error)
    for choose, wanted in (Install.supplying, missing), (Install.named, names):
        for deed, install in reversed(installs):
            if packages := choose(install, wanted):
                return _install_remedy(failed, deed, install.only(packages), missing)
    if programs:
        installs = [one for one in installs if one[1].is_system] or installs
    if sure and len({install.essence for _, install in installs}) == 1:
        return _install_remedy(failed, *installs[-1], missing)
    return None


def find_deed(failed: Action, error: str, deeds: Sequence[Deed]) -> Remedy | None:
    """The latest deed that the error calls for, with its like from the same script."""
    own = {one.command for one in pipelines_of(failed.call)}
    deeds = [
        deed
        for deed in deeds
        if deed.pipeline is None
        or not (deed.pipeline.command in own or _only_pleases(failed, error, deed.pipeline))
    ]
    for deed in reversed(deeds):
        if deed.pipeline is None:
            if _call_answers(deed.action, failed, error):
                return _call_remedy(deed.action)
        elif _command_answers(deed.pipeline, error):
            together = [
                one.pipeline
                for one in deeds
                if one.action is deed.action
                and one.pipeline
                and _command_answers(one.pipeline, error)
            ]
            return _run_remedy(failed, deed.action, together)
    return None


def find_task(failed: Action, error: str, deeds: Sequence[Deed]) -> Remedy | None:
    """Errors seldom name the task that was needed, so it counts if nothing else was done."""
    if len(deeds) != 1 or (task := deeds[0].pipeline) is None or len(task.words) > _MOST_WORDS:
        return None
    # Agents also run scripts just to look around, so those count only where something was absent.
    absent = re.search(_ABSENT + "|no such table", error, re.IGNORECASE)
    made_it = absent and not missing_programs(error) and is_interpreted(task.commands[0])
    if not (made_it or is_project_task(task)) or _NO_PREPARATION.search(" ".join(task.command)):
        return None
    if task.command in {one.command for one in pipelines_of(failed.call)}:
        return None
    return _run_remedy(failed, deeds[0].action, [task])


def find_variable(failed: Action, error: str, actions: Sequence[Action]) -> Remedy | None:
    """The error names a variable that the failing call did not set, and one of these steps did."""
    had = _settings(failed)
    for action in reversed(actions):
        shown, own = [], []
        for name, word in sorted(_settings(action).items()):
            if name not in had and name in error and mentions(error, name) and is_identifier(name):
                masked, value = shown_command([word], failed), word.partition("=")[2]
                shown.append(name if SLOT.search(masked) else masked)
                is_file = EXTENSION.search(value) and own_command([value], failed) == value
                own.append(word if is_file else shown[-1])
        if shown:
            return Remedy("set", " and ".join(shown[:3]), own=" and ".join(own[:3]), source=action)
    return None


def _settings(action: Action) -> dict[str, str]:
    words = [
        word
        for one in action.call.commands
        for word in (one.words if one.program == "export" else map("=".join, one.assignments))
    ]
    return {found[1]: word for word in words if (found := _SETTING.match(word))}


def find_folder(failed: Action, later: Action) -> Remedy | None:
    """The same command worked in a folder of the project."""
    was, now = (
        [one.commands[0].directory for one in pipelines_of(action.call)][-1:]
        for action in (failed, later)
    )
    if was != [""] or not now or not now[0] or now[0].startswith(("/", "~", "$")):
        return None
    words = ["cd", now[0]]
    return Remedy("run", shown_command(words, failed), own=own_command(words, failed))


def _run_remedy(failed: Action, source: Action, pipelines: Sequence[Pipeline]) -> Remedy:
    shown, own = (
        " && ".join(list(dict.fromkeys(show(one.words, failed) for one in pipelines))[:3])
        for show in (shown_command, own_command)
    )
    essence = re.sub(r"mkdir -p|apt-get|^\.(?= )|\./|/$", _alike, shown)
    return Remedy("run", shown, essence=essence, own=own, source=source)


def _call_remedy(action: Action) -> Remedy:
    if action.script is not None:
        return Remedy("call", call_template(action.tool or "", action.args), source=action)
    essence = f"call {action.tool} {action.call.mode}"
    return Remedy("call", shown_call(action), essence=essence, source=action)


def _only_pleases(failed: Action, error: str, pipeline: Pipeline) -> bool:
    """Making an empty folder or file silences a call that reads it, and supplies nothing."""
    looked = (
        failed.read_only and not any(one.program == "cd" for one in failed.call.commands)
    ) or "cannot stat" in error
    return looked and pipeline.command[0] in ("mkdir", "touch")


def _alike(spelling: re.Match[str]) -> str:
    return {"mkdir -p": "mkdir", "apt-get": "apt", ".": "source"}.get(spelling[0], "")


def _install_remedy(
    failed: Action, deed: Deed, install: Install, missing: set[str]
) -> Remedy | None:
    if len(install.words) > _MOST_WORDS:
        return None
    command = shown_command(install.words, failed)
    if SLOT.search(command) and not any(package in command for package in install.packages):
        return None
    # A fresh image has no package lists, and the install alone would fail there.
    if deed.previous and refreshes_index(deed.previous):
        command = f"{shown_command(deed.previous.words, failed)} && {command}"
    unexplained = not install.is_explained(missing)
    return Remedy("run", command, "", install.essence, "", deed.action, unexplained)


def _command_answers(pipeline: Pipeline, error: str) -> bool:
    if len(pipeline.words) > _MOST_WORDS or read_install(pipeline):
        return False
    command = pipeline.words if len(pipeline.commands) > 1 else pipeline.command
    line = " ".join(command)
    operands = [word.strip("'\"") for word in command[1:] if not word.startswith("-")]
    # The error spells the command out, as git's do.
    if operands and re.search(
        rf"(?:^\s+|[`'\"]|(?i:run|try|use):? ){re.escape(' '.join(command[:3]))}",
        error,
        re.MULTILINE,
    ):
        return True
    return any(
        cure.match(line)
        and symptom.search(error)
        and (not by_name or any(_names_path(error, operand) for operand in operands))
        for symptom, cure, by_name in _CURES
    )


def _names_path(error: str, path: str) -> bool:
    return mentions(error, path.removeprefix("./").rstrip("/"))


def _call_answers(action: Action, failed: Action, error: str) -> bool:
    if action.language == "sql":
        return any(_statement_answers(one, error) for one in action.call.statements[:1])
    tool = "_".join(parts(f"{(action.tool or '').rpartition('__')[2][:100]} {action.call.mode}"))
    if (action.tool, action.call.mode) == (failed.tool, failed.call.mode):
        return False
    if action.read_only or failed.language == "shell":
        # Neither a read nor another tool bears on the call, unless the error asks for it.
        verb = tool.split("_")[0] if not action.call.mode else action.call.mode
        named = mentions(error, verb) or mentions(error, (action.tool or "").rpartition("__")[2])
        return named and bool(NEEDS_A_STEP.search(error))
    if _WRITES_CONTENT.search(tool):
        return False
    if any(symptom.search(error) and cure.search(tool) for symptom, cure in _TOOL_CURES):
        return True
    said = {word[:5] for word in re.findall(r"[a-z]+", complaint(error).lower())}
    words = {word[:5] for word in tool.split("_") if len(word) > 2 and word not in _VAGUE}
    own = {word[:5] for word in parts((failed.tool or "")[:100])}
    # A noun that both tools share links them only if the deed made what was lacking.
    makes = re.match(r"(?:create|add|make|open|start|init)", tool) and re.search(_ABSENT, error)
    return bool(said & (words if makes else words - own))


def _statement_answers(statement: Statement, error: str) -> bool:
    """It grants what was denied, or makes, drops or selects the thing that the error names."""
    words = [token.value for token in statement.tokens]
    if statement.verb == "grant" or words[:2] == ["set", "role"]:
        return bool(DENIAL.search(error))
    start = {"create": 2, "drop": 2, "use": 1}.get(statement.verb, len(words))
    start = words.index("add") if statement.verb == "alter" and "add" in words else start
    names = (token.value for token in statement.tokens[start:] if token.kind != "keyword")
    return mentions(error, next(names, ""))
