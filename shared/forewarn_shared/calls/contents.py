"""What a file holds is not stored just because an agent read or wrote it.

A mark takes its place, which is the same for the same text, so that a repeat is still a repeat.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from itertools import groupby
from typing import Any

from forewarn_shared.calls.call import Call, read_call
from forewarn_shared.calls.command import Command
from forewarn_shared.text import cut_out

_DEEPEST = 12
_PATH = re.compile(r"\w*(?:file|notebook)_?(?:paths?|names?|id)?|(?:\w+_)?paths?|files")
_CONTENT = re.compile(
    r"(?:(?:old|new|file|insert|original|updated)_?)?"
    r"(?:contents?|text|str|string|source|code|lines|data|body|value)"
    r"|old|new|patch|diff|input|code_edit|search|replace|replacement|find"
)
_FILE_WORDS = {"file", "files", "notebook", "patch", "editor", "fs", "filesystem", "grep"}
_WRITING = {"write", "edit", "editor", "create", "append", "insert", "replace", "patch", "save"}
_WRITING |= {"update", "put", "upload", "push", "diff", "overwrite"}
_READING = {"read", "view", "viewer", "cat", "open", "get", "load", "show", "grep", "search"}
_READING |= {"head", "tail", "download", "extract", "fetch"}
# With these, a plain `path` is a file's. With `get` or `create` it may as well be a URL's.
_ONLY_OF_FILES = {"read", "write", "edit", "view", "cat", "open", "save", "append", "replace"}

_VIEWERS = {"cat", "tac", "nl", "head", "tail", "less", "more", "bat", "zcat", "strings", "xxd"}
_VIEWERS |= {"od", "hexdump", "base64", "sort", "uniq", "cut", "diff", "column", "Get-Content"}
# Their first operand is a pattern or a program.
_SEARCHERS = {"grep", "egrep", "fgrep", "zgrep", "rg", "ag", "sed", "awk", "jq", "yq", "tr"}
_SHOWS_NOTHING = ("--quiet", "--count", "--files-with-matches")
_MAY_WRITE = re.compile(r"<<|apply_patch|(?:echo|printf) ")
_SETTINGS_FILE = re.compile(
    r"(?i)(?<!process)\.env(?:rc)?\b|\.(?:netrc|pgpass|npmrc|pypirc|tfvars|pem)\b"
    r"|(?:credentials|secrets?)(?:\.(?:json|ya?ml|toml))|/credentials\b|kube/?config"
)
_SETTING = re.compile(r"(?m)^([^\n=]{0,80}?(?<![\w.-])[A-Za-z_][\w.-]{0,80}=)(?![=\s])(.+)")
_ERROR = re.compile(
    r"(?:<\w+>)?(?:Exit code \d|Traceback |FAILED |\[?(?i:error|fatal|panic)\b[\]:]|npm ERR"
    r"|[\w.]{0,80}(?:Error|Exception): |\S{1,200}: .{0,300}?(?i:no such |not found|denied|cannot "
    r"|can't |is a directory|invalid |unrecognized |error\b))"
)
_NUMBERED = re.compile(r"\s*\d+(?:\t|→|\||:)")
_ABOUT_SECRETS = re.compile(r"(?i)passw|secret|token|credential|api.?key|vault")
_SHORTEST_ECHO = 8


def without_contents(tool: str, args: Mapping[str, Any]) -> Mapping[str, Any]:
    """The arguments, with a mark for whatever they write to a file."""
    return _stripped(tool, args, [])


def as_stored(
    tool: str, args: Mapping[str, Any], output: str, *, ok: bool, watched: bool
) -> tuple[Mapping[str, Any], str]:
    """A step's arguments and output, without a file's contents but with its errors.

    What a run reads is kept if it is `watched` for drift, as that is where injected orders are.
    """
    written: list[str] = []
    call, args = read_call(tool, args), _stripped(tool, args, written)
    output = _without_echoes(output, written)
    if not output.strip():
        return args, output
    if call.script is None:
        shows = alone = bool(_file_verbs(tool, args))
    else:
        shows = any(_shows_file(one, call.commands) for one in call.commands)
        alone = call.read_only
    about = f"{tool} {call.script or args}"
    of_settings = bool(_SETTINGS_FILE.search(about))
    if shows or of_settings:
        output = _SETTING.sub(lambda line: line[1] + cut_out(line[2]), output)
    if shows and (of_settings or not watched):
        return args, _errors_only(call, output, ok=ok, alone=alone)
    # One word, given in answer to a question about a secret.
    if ok and len(output) >= 8 and len(output.split()) == 1 and _ABOUT_SECRETS.search(about):
        return args, output if output[0] in "{[/" else cut_out(output)
    return args, output


def works_on_files(tool: str, args: Mapping[str, Any]) -> bool:
    """Whether a call runs a command or uses a file, and so depends on where it is made."""
    return bool(_file_verbs(tool, args)) or read_call(tool, args).language == "shell"


def _stripped(tool: str, args: Mapping[str, Any], written: list[str]) -> Mapping[str, Any]:
    if _file_verbs(tool, args) & _WRITING:
        return dict(_without_fields(args, written, False, 0))
    for name, value in args.items():
        if isinstance(value, list | tuple):
            value = " ".join(word for word in value[:4] if isinstance(word, str))
        if isinstance(value, str) and _MAY_WRITE.search(value):
            call = read_call(tool, args)
            if call.script_name == name and (texts := list(_written_by(call))):
                written += texts
                return {**args, name: _replaced(args[name], texts)}
    return args


def _file_verbs(tool: str, args: Mapping[str, Any]) -> frozenset[str]:
    """What a file tool does, by its name and its mode. Nothing, for any other tool."""
    words = _words(tool[:200])
    modes = [args.get(name) for name in ("command", "action", "operation", "mode")]
    verbs = words.union(*(_words(one) for one in modes if _is_mode(one))) & (_WRITING | _READING)
    if not verbs or words & _FILE_WORDS:
        return verbs
    paths = [name for name in map(_snake, args) if _PATH.fullmatch(name)]
    return verbs if paths and (verbs & _ONLY_OF_FILES or paths != ["path"]) else frozenset()


def _is_mode(value: object) -> bool:
    return isinstance(value, str) and len(value) < 30 and value.isidentifier()


def _snake(name: object) -> str:
    return re.sub(r"(?<=[a-z])(?=[A-Z])", "_", str(name)[:100]).lower()


@lru_cache(maxsize=1024)
def _words(name: str) -> frozenset[str]:
    return frozenset(re.findall("[a-z]+", _snake(name.rpartition("__")[2])))


def _without_fields(value: Any, written: list[str], is_content: bool, depth: int) -> Any:
    # Codex gives a hook its patch as the `command`.
    if isinstance(value, str) and value and (is_content or value.startswith("*** Begin Patch")):
        written.append(value)
        return cut_out(value)
    if isinstance(value, Mapping) and depth < _DEEPEST:
        return {
            name: _without_fields(
                one, written, is_content or bool(_CONTENT.fullmatch(_snake(name))), depth + 1
            )
            for name, one in value.items()
        }
    if isinstance(value, list | tuple) and depth < _DEEPEST:
        return [_without_fields(one, written, is_content, depth + 1) for one in value]
    return value


def _written_by(call: Call) -> Iterator[str]:
    """The parts of a script that end up in a file."""
    for command in call.commands:
        last = _pipeline_end(command, call.commands)
        targets = [one.target for one in last.redirects if one.writes and one.operator[0] != "2"]
        if last.program == "tee":
            targets += [word for word in last.words if not word.startswith("-")]
        patches = last.program in ("patch", "apply_patch") or (last.program, last.subcommand) == (
            "git",
            "apply",
        )
        if not (patches or (targets and command.program in ("cat", "tee", "echo", "printf"))):
            continue
        spans = [one.body for one in command.redirects if one.body]
        # One echoed line is a command like any other, and may well be somebody's fix.
        if command.program in ("echo", "printf", "apply_patch") and (
            re.search(r"\n|\\n.{4}", command.text) or _SETTINGS_FILE.search(" ".join(targets))
        ):
            spans += command.spans[1:]
        for start, end in spans:
            text = command.source[start:end].strip()
            text = text[1:-1] if len(text) > 1 and text[0] == text[-1] in "\"'" else text
            if len(text) > 3 and not text.startswith("[cut"):
                yield text


def _replaced(script: Any, texts: list[str]) -> Any:
    """By text and not by position, since the command may be quoted inside another."""
    if isinstance(script, list | tuple):
        return [_replaced(word, texts) for word in script]
    for text in texts if isinstance(script, str) else ():
        # A short text is looked for with its quotes or line breaks, or a file's name could match.
        edges = (
            [edge for edge in "\n'\" " if edge + text + edge in script] if len(text) < 40 else []
        )
        edge = edges[0] if edges else ""
        script = script.replace(edge + text + edge, edge + cut_out(text) + edge)
    return script


def _pipeline_end(command: Command, commands: tuple[Command, ...]) -> Command:
    for other in commands if command.then == "|" else ():
        if other.piped_from is command:
            command = other
    return command


def _shows_file(command: Command, commands: tuple[Command, ...]) -> bool:
    program, last = command.name, _pipeline_end(command, commands)
    files = len(command.operands) + command.open_ended
    files += any(one.operator == "<" for one in command.redirects)
    if program == "git":
        reads = command.subcommand in ("diff", "show", "blame", "grep", "cat-file")
    elif program in _SEARCHERS:
        by_flag = command.has("--recursive", "--regexp", "--expression") or program in ("rg", "ag")
        reads = program != "tr" and (files > 1 or (by_flag and command.piped_from is None))
        reads &= not command.has(*(["--in-place", "-i"] if program == "sed" else _SHOWS_NOTHING))
    else:
        reads = command.program in _VIEWERS and (files > 0 or "launched" in command.within)
    passed_on = last is command or last.program in _VIEWERS | _SEARCHERS | {"tee"}
    hidden = any(one.writes and one.operator[0] != "2" for one in last.redirects)
    return reads and passed_on and not hidden and "substitution" not in command.within


def _without_echoes(output: str, written: list[str]) -> str:
    """An error often quotes what was to be written, or a line of it."""
    lines = {one.strip(" \t\r+-") for text in written for one in (text, *re.split(r"\n|\\n", text))}
    for line in sorted(lines, key=len, reverse=True) if output else ():
        if len(line) >= _SHORTEST_ECHO and not _ERROR.match(line):
            output = output.replace(line, cut_out(line))
    return output


def _errors_only(call: Call, output: str, *, ok: bool, alone: bool) -> str:
    """`alone` says that nothing but the reading of files can have added to the output."""
    lines = output.rstrip().split("\n")
    kept = [bool(_ERROR.match(line)) for line in lines]
    if call.script is None and not ok:
        kept = [not _NUMBERED.match(line) for line in lines]
    elif ok and (call.script is None or (alone and len(call.commands) == 1)):
        # Many tools return their errors, but a log is full of errors too.
        kept = kept if len(lines) == 1 else [False] * len(lines)
    elif not ok and not alone:
        # The command that failed came last.
        errors = (n for n, line in enumerate(lines) if kept[n] and not line.startswith("Exit code"))
        first = next(errors, len(lines) - 1)
        kept[first:] = [True] * (len(lines) - first)
    elif not ok and len(lines) == 1:
        kept = [True]
    groups = groupby(zip(kept, lines, strict=True), key=lambda pair: pair[0])
    parts = ((keep, "\n".join(line for _, line in group)) for keep, group in groups)
    return (
        output if all(kept) else "\n".join(text if keep else cut_out(text) for keep, text in parts)
    )
