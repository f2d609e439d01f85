"""Tool calls, written as JSON or as `name(key=value)`, compared argument by argument."""

import ast
import json
import re
from dataclasses import dataclass

from forewarn_shared.calls.arguments import flatten
from forewarn_workers.meaning import values
from forewarn_workers.meaning.alignment import Difference

_CALL = re.compile(r"([A-Za-z_][\w.-]*)\((.*(?=\)$)|\w+=.*)\)?", re.DOTALL)  # It may be cut short.
_ARGUMENT = re.compile(
    r"""(?:^|,\s*)([A-Za-z_][\w.-]*)\s*=\s*|(?<!\w)(?:"[^"]*"|'[^']*')|([\[{(])|([\]})])"""
)
_WRAPPERS = ("args", "arguments", "input", "parameters", "params")
_LONGEST_TEMPLATE = 500
_TOOL_KEYS = ("tool", "tool_name", "function", "action")


@dataclass(frozen=True)
class Call:
    arguments: dict[str, str]
    """By dotted path; the tool's name is under `tool`."""

    @property
    def gloss(self) -> str:
        tool = self.arguments.get("tool", "")
        spoken = [
            key if value == "true" else value
            for key, value in sorted(self.arguments.items())
            if value not in (tool, "false", "none") and not values.PLACEHOLDER.search(value)
        ]
        name = re.sub(r"[_.-]+|(?<=[a-z])(?=[A-Z])", " ", tool.rpartition("__")[2])
        details = " ".join(part.replace("_", " ") for part in spoken)
        return f"{name} with {details}" if name and details else name or details

    def difference(self, other: "Call") -> Difference | None:
        ours, theirs = self.arguments, other.arguments
        for key in sorted({*ours, *theirs}, key=lambda key: (key != "tool", key)):
            if key in ours and key in theirs:
                if not values.fits(ours[key], theirs[key]):
                    detail = f'{key} is "{theirs[key]}" instead of "{ours[key]}"'
                    return Difference("tool" if key == "tool" else "arguments", detail)
            elif not _is_covered(key, theirs if key in ours else ours, ours | theirs):
                return Difference(
                    "arguments", f'the step {"drops" if key in ours else "adds"} "{key}"'
                )
        return None


def _is_covered(key: str, other: dict[str, str], both: dict[str, str]) -> bool:
    """Whether a placeholder on one side stands for a whole list or object on the other."""
    if values.PLACEHOLDER.fullmatch(both[key]) and any(k.startswith(f"{key}.") for k in other):
        return True
    return any(key.startswith(f"{k}.") and values.PLACEHOLDER.fullmatch(other[k]) for k in other)


def call_in(text: str) -> tuple[str, dict[str, object]] | None:
    """The tool, if the text names one, and its arguments."""
    try:
        if text.startswith(("{", "[")):
            given = _literal(text)
            given = dict(enumerate(given)) if isinstance(given, list) else given
        elif found := _CALL.fullmatch(text):
            given = {**_arguments(found[2]), "tool": found[1]}
        else:
            return None
    except RecursionError:
        return None
    if not isinstance(given, dict):
        return None
    arguments: dict[str, object] = {}
    for name, value in given.items():
        arguments |= value if name in _WRAPPERS and isinstance(value, dict) else {name: value}
    key = next((key for key in _TOOL_KEYS if isinstance(arguments.get(key), str)), None)
    return str(arguments.pop(key)) if key else "", arguments


def comparable(tool: str, arguments: dict[str, object]) -> Call:
    spelt = {"tool": tool} if tool else {}
    for leaf in flatten(arguments) if arguments else ():
        key = re.sub(r"\[(\d+)\]", r".\1", leaf.place)[1:]
        is_id = values.names_an_id(leaf.name[1:]) and any(map(str.isdecimal, leaf.value))
        value = leaf.value.lower() if leaf.type == "switch" else leaf.value
        spelt[key] = values.ID if is_id else values.mask_ids(value)
    return Call(spelt)


def _arguments(text: str) -> dict[str, object]:
    """Templates leave their values unquoted, so they are not Python and `ast` cannot read them."""
    given: dict[str, object] = {}
    name, start, depth = "arguments", 0, 0
    for found in _ARGUMENT.finditer(text):
        depth = max(0, depth + bool(found[2]) - bool(found[3]))
        if found[1] and not depth:
            if found.start():
                given[name] = _literal(text[start : found.start()])
            name, start = found[1], found.end()
    if text.strip():
        given[name] = _literal(text[start:])
    return given


def _literal(text: str) -> object:
    if len(text) > _LONGEST_TEMPLATE and re.match(r"\[?\{\w+=", text):
        return text  # Each level reads the rest again.
    if re.match(r"\{\w+=", text):
        return _arguments(text[1:].removesuffix("}"))
    if re.match(r"\[\{\w+=", text):
        return [_literal(item) for item in re.split(r"(?<=\}), (?=\{)", text[1:].removesuffix("]"))]
    try:
        return json.loads(text)
    except ValueError:
        pass
    try:
        # Python prints a warning for an unknown escape, and for a number that runs into a word.
        would_warn = "\\" in text or re.search(r"\d\.?[A-Za-z]", re.sub(r"'[^']*'", "", text))
        return text.strip() if would_warn else ast.literal_eval(text.strip())
    except (ValueError, SyntaxError, TypeError, MemoryError):
        return text.strip()
