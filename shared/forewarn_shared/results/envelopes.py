"""Takes a result out of its wrapping: content blocks, messages, and a process's streams.

The wrapping may arrive as objects, as JSON, or as the text that Python prints for it.
"""

import ast
import contextlib
import dataclasses
import json
import re
import zlib
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from forewarn_shared.text import abridged, as_text

# What a wrapping can say of a call that has no outcome yet, or will never have one.
Unfinished = Literal["waiting", "interrupted"]

_TEXT_BLOCKS = ("text", "input_text", "output_text", "summary_text")
_MEDIA_BLOCKS = ("image", "image_url", "input_image", "input_audio", "audio", "document")
_EXIT_KEYS = ("exit_code", "exitCode", "returncode", "return_code", "exit_status")
_ERROR_KEYS = ("error", "Error", "errorMessage", "error_message")
_BESIDE_ERRORS = frozenset(["errors", "extensions", "message"])
# Beside `content`, these make it a tool's message and not a record that happens to have content.
_OF_A_MESSAGE = frozenset(["tool_call_id", "tool_use_id", "toolCallId", "isError", "is_error"])
_BESIDE_OUTPUT = frozenset(["output", "kwargs", "metadata", "error", "type", *_EXIT_KEYS])
_STATED_EXIT = re.compile(
    r"\s*(?:(?:Chunk ID|Wall time): .*\n){0,2}"
    r"(?:<returncode>|Exit code:? |Process exited with code )(-?\d{1,10})(?:</returncode>|\r?\n|$)"
)
# Codex's report of a command goes on like this after the status.
_BEFORE_OUTPUT = re.compile(
    r"(?:(?:Wall time|Original token count|Total output lines): .*\n)+Output:\n?"
)
# Gemini CLI's ends like this, and has no status for a command that worked.
_AFTER_OUTPUT = re.compile(
    r"(?:\nExit Code: (-?\d{1,10}))?(\nSignal: \w+)?(?:\nBackground PIDs: .*)?"
    r"\nProcess Group PGID: \d+\Z"
)
_UNTRUSTED = "<untrusted_context>\n", "\n</untrusted_context>"
_TIMED_OUT = "Command was automatically cancelled because it exceeded the timeout"
_CUT_SHORT = re.compile(
    r"Command was cancelled by user|Subagent '.{1,100}' finished\.\nTermination Reason: (?!GOAL)"
)
_MAY_SPELL = re.compile(r"\s*(?:[\[{]|\w+[(=])")
_JSON = re.compile(r"\s*[\[{]")
# Pydantic prints a model as `a=1 b='x'`, with no brackets or commas.
_PRINTED_MODEL = re.compile(r"(?:meta=(?:None|\{.{0,500}?\}) )?content=['\"\[]")
_PRINTED_FIELD = re.compile(r"""('(?>(?:[^'\\]|\\.)*)'?|"(?>(?:[^"\\]|\\.)*)"?)|(?<!,) (?=\w+=)""")
_PRINTED = re.compile(r"""\s*(?:\[?\{'|\[?[A-Z]\w+\(\w+=)""")
# A syntax tree takes hundreds of times the memory of its text.
_LONGEST_PRINTED = 200_000
MAX_DEPTH = 100
_MOST_LAYERS = 6
# Only the two ends of a result are kept, so the agent does not wait for the rest to be read.
_MOST_VALUES = 3_000
_LONGEST_JSON = 2_000_000


class Unwrapped(NamedTuple):
    text: str
    # The object or list that the text spells, if it does.
    structure: Any = None
    # What the wrapping says of the outcome, where it says anything.
    failed: bool | None = None
    exit_code: int | None = None
    unfinished: Unfinished | None = None


def unwrap(output: object) -> Unwrapped:
    try:
        return _unwrap(output)
    except Exception:
        # It is the user's object: an array will not say whether it is true, and `str` may raise.
        return Unwrapped(_spelled(output))


def _unwrap(output: object) -> Unwrapped:
    if isinstance(output, BaseException):
        return Unwrapped(f"{type(output).__name__}: {unwrap(str(output)).text}", failed=True)
    failed = code = unfinished = None
    if not isinstance(output, str):
        output = abridged(output, _MOST_VALUES, _left_out, _fields_of)
    for _ in range(_MOST_LAYERS):
        structure = decoded(output if isinstance(output, str) else _fields_of(output))
        if isinstance(structure, str):
            break
        if isinstance(structure, Mapping):
            code = _exit_code(structure) if code is None else code
            failed = failed or _flag(structure)
            unfinished = unfinished or _unfinished(structure)
        if (inner := _inside(structure)) is structure:
            break
        output = inner
    text = _spelled(output)
    if code is None:
        text, code = _as_reported(text)
        failed = text.startswith(_TIMED_OUT) or failed
        unfinished = "interrupted" if _CUT_SHORT.match(text) else unfinished
    structure = structure if isinstance(structure, Mapping | list) else None
    return Unwrapped(text, structure, failed, code, unfinished)


def _as_reported(text: str) -> tuple[str, int | None]:
    """A command's output and exit status, out of a coding agent's report of it."""
    if text.startswith(_UNTRUSTED[0]) and text.endswith(_UNTRUSTED[1]):
        text = text[len(_UNTRUSTED[0]) : -len(_UNTRUSTED[1])]
    if stated := _STATED_EXIT.match(text):
        code = int(stated[1])
        if not (header := _BEFORE_OUTPUT.match(text, stated.end())):
            return text, code
        printed = text[header.end() :]
    elif text.startswith("Output: ") and (end := _AFTER_OUTPUT.search(text, len(text) - 300)):
        code = int(end[1] or (-1 if end[2] else 0))
        printed = text[len("Output: ") : end.start()].removeprefix("(empty)")
    else:
        return text, None
    # In one spelling, so that a failure is the same whichever agent met it.
    return (f"Exit code {code}\n{printed}".rstrip() if code else printed), code


def _left_out(items: list[Any]) -> str:
    return f"[{len(items)} more]"


def text_of(content: object) -> str:
    """A list of content blocks as its text; any other structure as JSON."""
    if isinstance(content, list | tuple) and any(map(_is_block, blocks := _all_fields(content))):
        return "\n".join(map(_block_text, blocks))
    return _spelled(content)


def decoded(value: Any) -> Any:
    """The object or list that a string spells, in JSON or as Python prints it; else the value."""
    if not isinstance(value, str) or not _MAY_SPELL.match(value):
        return value
    parsed: Any = value
    with contextlib.suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        if len(value) <= _LONGEST_PRINTED and _PRINTED_MODEL.match(value):
            fields = _PRINTED_FIELD.sub(lambda found: found[1] or ", ", value)
            parsed = _evaluated(ast.parse(f"Model({fields})", mode="eval").body)
        elif len(value) <= _LONGEST_PRINTED and _PRINTED.match(value):
            parsed = _evaluated(ast.parse(value.strip(), mode="eval").body)
        elif len(value) <= _LONGEST_JSON and _JSON.match(value):
            parsed = json.loads(value, strict=False)
    return value if is_too_deep(parsed) else parsed


def is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(MAX_DEPTH):
        level = [
            child
            for parent in level
            if isinstance(parent, dict | list)
            for child in (parent.values() if isinstance(parent, dict) else parent)
            if isinstance(child, dict | list)
        ]
        if not level:
            return False
    return True


def _evaluated(node: ast.expr | None) -> Any:
    """Literals as they are, and `Class(a=1)` as its fields. Nothing is run."""
    match node:
        case ast.Call(func=ast.Name(id=name)) if name.islower():
            raise ValueError("this is code, not a printed value")
        case ast.Call(args=[], keywords=fields):
            return {field.arg: _evaluated(field.value) for field in fields}
        case ast.Dict(keys=keys, values=values):
            pairs = zip(keys, values, strict=True)
            return {str(_evaluated(key)): _evaluated(value) for key, value in pairs}
        case ast.List(elts=items) | ast.Tuple(elts=items):
            return [_evaluated(item) for item in items]
        case ast.Constant(value=str() | int() | float() | None as value):
            return value
        case ast.UnaryOp(op=ast.USub(), operand=ast.Constant(value=int() | float() as number)):
            return -number
    return ast.unparse(node) if node else ""


def _fields_of(value: object) -> object:
    """A library's object as a mapping, so that its wrapping is read like any other."""
    if isinstance(value, bytes | bytearray):
        return as_text(value)
    is_record = dataclasses.is_dataclass(value) or hasattr(value, "model_dump")
    if (is_record or hasattr(value, "returncode")) and not isinstance(value, type):
        return getattr(value, "__dict__", None) or value
    return value


def _all_fields(items: list[Any] | tuple[Any, ...]) -> list[Any]:
    return [_fields_of(item) for item in items]


def _inside(value: Any) -> Any:
    """What one layer of wrapping holds, or the value itself if it is not wrapping."""
    if isinstance(value, list | tuple):
        return text_of(value) if any(map(_is_block, _all_fields(value))) else value
    if not isinstance(value, Mapping):
        return value
    if "stdout" in value or "stderr" in value:
        streams = (value.get("stdout"), value.get("stderr"), value.get("error"))
        return "\n".join(_spelled(stream) for stream in streams if stream)
    if "lc" in value and "kwargs" in value:
        return value["kwargs"]
    if "jsonrpc" in value and "result" in value:
        return value["result"]
    if value.get("type") == "tool" and isinstance(value.get("data"), Mapping):
        return value["data"]
    if "content" in value:
        content = value["content"]
        has_blocks = isinstance(content, list) and any(map(_is_block, _all_fields(content)))
        if has_blocks or not _OF_A_MESSAGE.isdisjoint(value):
            return content or value.get("structuredContent") or ""
    if "output" in value and _BESIDE_OUTPUT.issuperset(value) and not value.get("error"):
        return value["output"]
    return _block_text(value) if value.get("type") in _TEXT_BLOCKS and _is_bare(value) else value


def _is_bare(block: Mapping[str, Any]) -> bool:
    return "text" in block and block.keys() <= {"type", "text", "id", "annotations", "meta"}


def _is_block(block: Any) -> bool:
    if not isinstance(block, Mapping):
        return False
    kind = block.get("type")
    return kind in _MEDIA_BLOCKS or (kind in _TEXT_BLOCKS and "text" in block)


def _block_text(block: Any) -> str:
    if not _is_block(block):
        return _spelled(block)
    if block["type"] in _TEXT_BLOCKS:
        return _spelled(block["text"])
    # Without the checksum every screenshot would look the same, and with its id none would.
    held = _spelled({name: block[name] for name in sorted(block, key=str) if name != "id"})
    return f"[{block['type']} {zlib.crc32(held.encode(errors='replace')):08x}]"


def _spelled(value: object) -> str:
    if isinstance(value, dict | list | tuple | bool):
        with contextlib.suppress(ValueError, TypeError, RecursionError):
            return json.dumps(value, ensure_ascii=False, default=_for_json)
    try:
        return as_text(value)
    except Exception:
        return type(value).__name__


def _for_json(value: object) -> object:
    return _spelled(value) if (fields := _fields_of(value)) is value else fields


def _exit_code(fields: Mapping[str, Any]) -> int | None:
    for holder in (fields, fields.get("metadata")):
        for key in _EXIT_KEYS:
            if isinstance(holder, Mapping) and type(code := holder.get(key)) is int:
                return code
    return None


def _flag(fields: Mapping[str, Any]) -> bool | None:
    # These are false by default, so then they say only that nothing was raised.
    if fields.get("isError") is True or fields.get("is_error") is True:
        return True
    for key in ("success", "ok"):
        if isinstance(fields.get(key), bool):
            return not fields[key]
    status = fields.get("status_code") or fields.get("statusCode") or fields.get("status")
    error = next((fields[key] for key in _ERROR_KEYS if fields.get(key)), None)
    # GraphQL's way. Beside other fields, the errors may be what a checker was asked for.
    if fields.get("errors") and not any(fields[key] for key in fields.keys() - _BESIDE_ERRORS):
        return isinstance(fields["errors"], list | Mapping) or None
    # A number under "error" is as likely a measurement.
    if isinstance(error, str | Mapping | bool) or status in ("error", "ERROR"):
        return True
    return True if type(status) is int and 400 <= status < 600 else None


def _unfinished(fields: Mapping[str, Any]) -> Unfinished | None:
    if fields.get("interrupted") is True:
        return "interrupted"
    status = fields.get("status")
    no_exit_yet = status == "running" and any(fields.get(key, 0) is None for key in _EXIT_KEYS)
    launched = status == "async_launched" or fields.get("backgroundTaskId")
    return "waiting" if launched or no_exit_yet else None
