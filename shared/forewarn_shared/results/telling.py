"""The one line of an output that says what went wrong."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

from forewarn_shared.results.envelopes import decoded

_LONGEST = 400
# Of each end of an output. Compilers put the cause first, and test runners last.
_READ = 12_000
_COLOUR = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_TAG = re.compile(r"</?(?:tool_use_error|error|output|stderr|stdout)>")
_MARGIN = re.compile(r"^(?:[\s│╰─>×✖✗●|]|#\d+ [\d.]+ |npm (?:error|ERR!)(?= |$))+")
_PAGE_TITLE = re.compile(r"<(?:title|h1)[^>]{0,200}>([^<]{1,200})<", re.IGNORECASE)
_MESSAGE_KEYS = (
    "message", "msg", "error_description", "detail", "error", "errors", "reason", "errorMessage",
    "errorMessages",
)  # fmt: skip
# A validator's list of complaints may follow a few words, and go on over many lines.
_COMPLAINTS = re.compile(r'(?P<lead>[^\n\[{]{0,200}?)(?P<list>\[\s*\{\s*".*\])\s*', re.DOTALL)
# npm repeats the script that it is about to run.
_BANNER = re.compile(r"^> \S+@\S* .*\n> .*", re.MULTILINE)

# Lines that say nothing by themselves: rules, frames, carets, statuses, and where to read more.
_FILLER = re.compile(
    r"[\W_]*$|[=!_*#~-]{3,}|(?:exit code:?|process exited with code|<returncode>) ?-?\d+\W*\w*>?$"
    r"|(?:chunk id|wall time|original token count|output):|traceback \(most|file \".*\", line \d"
    r"|at \S+(?: \S+){0,4}(?:\(.*\)|:\d+)(?: \{)?$|\d+ +\||(?:raise|throw|except|return) "
    r"|(?:\S+ )?(?:note|hint|help|warn|\w*warning)\b\S{0,12}[: ]|usage:|\[-"
    r"|for (?:more|further) information|try '.*--help|a complete log|node\.js v\d"
    r"|\[\d+ lines of output|\[end of output|require stack:"
    r"|(?:code|errno|syscall|path) \S+$|during handling of|the above exception",
    re.IGNORECASE,
)
# Lines that only report that something before them failed.
_AFTERMATH = re.compile(
    r"make(?:\[\d+\])?: \*\*\* \[|ld returned \d|linker command failed|aborting due to"
    r"|could not compile|compilation (?:terminated|aborted)|CalledProcessError|ELIFECYCLE"
    r"|subprocess-exited-with-error|did not (?:run|complete) successfully|non-zero (?:exit|code)"
    r"|(?:failed|exited|finished) with (?:exit )?(?:code|status)|^exit status \d|^command failed$"
    r"|^(?:found )?\d+ (?:errors?|failed|failing)\b|^FAILED \(|^(?:ERROR|FAIL): \w+ \([\w.]+\)$"
    r"|^build fail(?:ed|ure)|^(?:error|fail(?:ed|ure)?)\W*$|^test result:|failed to build"
    r"|failed building|test failed, to rerun|exiting (?:now|with failure)|child returned status",
    re.IGNORECASE,
)
_PYTEST = re.compile(r"E {3}")
_RAISED = re.compile(
    r"(?:Exception in thread \".*?\" |Caused by: |Uncaught )?"
    r"(?P<said>(?:[\w$]+\.)*(?:[A-Z]\w*(?:Error|Exception|Exit|Interrupt))(?: \[\w+\])?(?::.*|$))"
)
_NOT_THERE = re.compile(
    r": command not found|^\S+: (?:line )?\d+: \S+: not found$|: No module named "
    r"|is not recognized as"
)
_DIAGNOSIS = re.compile(
    r"(?:^|[:\])] |- )(?:fatal error|error|fatal|panic)(?: ?\[?[A-Z]+\d+\]?| \d+ \(\w+\))?:"
    r"|^E: |^\[?(?:ERROR|FATAL)\b|^ERR_\w+|undefined reference to|panicked at "
    r"|^\S+\.\w+:\d+:\d+: (?!warning|note)|^(?:FAILED|ERROR) \S+ - |^HTTP/[\d.]+ [45]\d\d",
    re.IGNORECASE,
)
_TROUBLE = re.compile(
    r"(?<![\w/.-])(?<!\b0 )(?<!\bno )(?:errors?|exception|fatal|fail(?:s|ed|ure)?|denied|refused"
    r"|invalid|cannot|can't|could(?: not|n't)|unable|no such|unknown|unrecognized|unexpected"
    r"|unsupported|illegal|missing|forbidden|unauthori[sz]ed|timed out|killed|segmentation fault"
    r"|not (?:found|set|defined|installed|permitted|allowed|supported|an? )|no module named"
    r"|does(?: not|n't) exist|already (?:exists|in use)|rejected|conflict|must|requires?"
    r"|(?:is )?required|no space left|no rule to make|nothing (?:added )?to commit)"
    r"(?![\w/-]|\.\w|[\"':= ]{1,3}(?:0|null|false)\b)",
    re.IGNORECASE,
)
_REPORT = re.compile(
    r"^npm (?:error|ERR!)|^make\S*: \*\*\*|^(?:--- )?FAIL(?:ED)?\b|^Traceback \(most|BUILD FAIL"
    r"|^[\s=]*(?:Tests?:? +|Found )?[1-9]\d* (?:failed|failing|errors?)\b|^Segmentation fault"
    r"|^(?i:(?:unknown|unrecognized|invalid) (?:option|command|flag)|can't|cannot|could not"
    r"|unable to|failed to|permission denied|no such)\b"
)
# A program signs its complaints: `cp: cannot stat`.
_SIGNED = re.compile(r"(?:/\S*/)?[a-z][\w.+-]*: (?!\")")
# The line announces the cause, and the next ones give it.
_ANNOUNCES = re.compile(r"(?::|(?P<fields>\d+ validation errors? for \S+))$")


def telling_line(text: str, structure: Any = None) -> str:
    """Without colours or margins. It is empty only if the text says nothing at all."""
    if message := _message_in(decoded(text) if structure is None else structure):
        text = message
    elif (found := _COMPLAINTS.fullmatch(text[:_READ])) and (
        message := _message_in(decoded(found["list"]), 1)
    ):
        text = found["lead"] + message
    elif "<html" in text[:400].lower() and (title := _PAGE_TITLE.search(text[:_READ])):
        text = title[1]
    raw = _lines(text)
    lines = [_MARGIN.sub("", line[1:] if _PYTEST.match(line) else line).strip() for line in raw]
    index = next(_candidates(raw, lines), None)
    if index is None:
        return ""
    line = raised["said"] if (raised := _RAISED.match(lines[index])) else lines[index]
    if announced := _ANNOUNCES.search(line):
        rest = [one for one in lines[index + 1 : index + 6] if not _FILLER.match(one)]
        cause = ": ".join(rest[: 2 if announced["fields"] else 1]).partition(" [type=")[0]
        line = f"{line.removesuffix(':')}: {cause}" if cause else line
    if (start := line.find('{"')) > 0 and (message := _message_in(decoded(line[start:]))):
        line = line[:start] + message
    line = " ".join(line.split())
    return line if len(line) <= _LONGEST else line[:_LONGEST].rsplit(" ", 1)[0] + " …"


def shows_error(text: str) -> bool:
    """Whether some line is a program's report of an error. The mere word is not enough."""
    for raw in _lines(text):
        line = _MARGIN.sub("", raw).strip()
        if _PYTEST.match(raw) or _RAISED.match(line) or _NOT_THERE.search(line):
            return True
        if _REPORT.search(raw) or (_DIAGNOSIS.search(line) and not _FILLER.match(line)):
            return True
        if _SIGNED.match(raw) and _TROUBLE.search(line) and not _FILLER.match(line):
            return True
    return False


def _lines(text: str) -> list[str]:
    if len(text) > 2 * _READ:
        text = text[:_READ] + "\n" + text[-_READ:].partition("\n")[2]
    text = _BANNER.sub("", _TAG.sub("", _COLOUR.sub("", text)))
    return [line[: 2 * _LONGEST] for line in text.splitlines()]


def _candidates(raw: list[str], lines: list[str]) -> Iterator[int]:
    """Places of lines, the likeliest first."""
    # Under each frame of a traceback stands its line of code.
    code = {at + 1 for at, line in enumerate(lines) if line.startswith('File "')}
    said = [
        at
        for at, line in enumerate(lines)
        if not _FILLER.match(line) and not (at in code and _is_deeper(raw[at], raw[at - 1]))
    ]
    causes = [at for at in said if not _AFTERMATH.search(lines[at])]
    for at in reversed(causes):
        if _PYTEST.match(raw[at]) and not (at and raw[at - 1].startswith("E ")):
            yield at
    for at in reversed(causes):
        if _RAISED.match(lines[at]) or _NOT_THERE.search(lines[at]) or _ends_traceback(raw, at):
            yield at
    yield from (at for at in causes if _DIAGNOSIS.search(lines[at]))
    # The manual that follows a complaint is full of such words.
    manual = next((at for at, line in enumerate(lines) if line == "Usage:"), len(lines))
    causes = [at for at in causes if at < manual] or causes
    # What a program says at the margin counts for more than the code or the data that it quotes.
    troubled = [at for at in causes if _TROUBLE.search(lines[at])]
    yield from (at for at in troubled if not raw[at].startswith((" ", "\t")))
    yield from troubled
    # A message begins with its point, and a log ends with it.
    if len(causes) <= 5:
        yield from causes
    summaries = [at for at in said if _AFTERMATH.search(lines[at])]
    yield from (at for at in reversed(summaries) if not lines[at].startswith("make"))
    yield from reversed(causes or said)
    yield from (at for at, line in enumerate(lines) if re.search(r"\w", line))


def _is_deeper(line: str, other: str) -> bool:
    return len(line) - len(line.lstrip()) > len(other) - len(other.lstrip())


def _ends_traceback(raw: list[str], at: int) -> bool:
    """An exception need not be named like one: `DoesNotExist`, `socket.timeout`."""
    return bool(re.match(r"[\w.]+(?::|$)", raw[at])) and any(
        line.startswith('  File "') for line in raw[max(0, at - 3) : at]
    )


def _message_in(value: Any, depth: int = 0) -> str:
    """What an API's body says, however deep it is put. An HTTP status goes before it."""
    if isinstance(value, list) and value and depth:
        return _message_in(value[0], depth + 1) or (value[0] if isinstance(value[0], str) else "")
    if not isinstance(value, Mapping) or depth > 5:
        return ""
    message = next(filter(None, _messages(value, depth)), "")
    # Zod and Pydantic say apart from the message which field it is about.
    path = value.get("loc") or ("code" in value and value.get("path"))
    if message and path and isinstance(path, list) and isinstance(path[-1], str):
        message = f"field '{path[-1]}': {message}"
    status = value.get("status_code") or value.get("statusCode") or value.get("status")
    if type(status) is int and status >= 400 and str(status) not in message:
        return f"{status} {message}".strip()
    return message


def _messages(fields: Mapping[str, Any], depth: int) -> Iterator[str]:
    for key in _MESSAGE_KEYS:
        inner = decoded(fields.get(key))
        yield inner if isinstance(inner, str) else _message_in(inner, depth + 1)
    for inner in fields.values():
        if isinstance(inner := decoded(inner), Mapping):
            yield _message_in(inner, depth + 1)
    yield title if isinstance(title := fields.get("title"), str) and "status" in fields else ""
