"""A tool call as another run may see it. It holds no hashes, so like calls read alike."""

import re
from collections.abc import Mapping
from itertools import islice
from typing import Any

from forewarn_shared.calls import read_call
from forewarn_shared.templates.shell import shell_template, sql_template
from forewarn_shared.templates.slots import shorten
from forewarn_shared.templates.vocabulary import NAMES, is_identifier, is_plain, path_template

_LIMIT = 300
_READ = 2000
_MOST_KEYS = 16
_CHOICE_KEY = re.compile(
    r"(?i)command|cmd|action|method|mode|op|operation|format|encoding|language"
)
_SCHEMA_KEY = re.compile(r"(?i)(?:table|column|package|module)(?:s|_?names?)?")
_PATH_KEY = re.compile(r"(?i).*(?:path|file|file_?name|dir|directory|url|uri)s?")


def call_template(tool: str, args: Mapping[str, Any]) -> str:
    """The tool and its argument names, with the values masked."""
    return shorten(whole_call(tool, args), _LIMIT)


def whole_call(tool: str, args: Mapping[str, Any]) -> str:
    # A model can put anything where a tool's name belongs.
    name = re.sub(r"[^\s/:]+", _tool_word, " ".join(tool[:100].split()))
    return f"{name}({_fields(tool[:100], args, 0)})"


def _tool_word(word: re.Match[str]) -> str:
    fits = is_plain if " " in word.string else is_identifier
    return word[0] if fits(word[0]) else "<name>"


def _fields(tool: str, fields: Mapping[Any, Any], depth: int) -> str:
    shown, call = [], read_call(tool, fields)
    for key, value in islice(fields.items(), _MOST_KEYS):
        name = key if isinstance(key, str) and _is_field(key[:100], depth) else "<id>"
        if call.script and key == call.script_name:
            template = shell_template if call.language == "shell" else sql_template
            shown.append(f"{name}={template(call.script)}")
        else:
            shown.append(f"{name}={_value(tool, name, value, depth)}")
    return ", ".join(dict.fromkeys(shown))


def _is_field(key: str, depth: int) -> bool:
    """Top-level keys come from the tool's schema; those below may be names or ids."""
    if not depth and key[:1].islower() and "." not in key:
        return is_identifier(key)
    key = key.lstrip("-$")
    return is_plain(key) and (key.islower() or key.lower() not in NAMES)


def _value(tool: str, key: str, value: Any, depth: int) -> str:
    if isinstance(value, str):
        return _text(key, value[:_READ], depth)
    if isinstance(value, Mapping):
        return f"{{{_fields(tool, value, depth + 1)}}}" if depth < 2 else "<value>"
    if isinstance(value, list | tuple):
        return f"[{_value(tool, key, value[0], depth + 1)}]" if value and depth < 3 else "[]"
    return "<n>" if type(value) in (int, float) else "<value>"


def _text(key: str, text: str, depth: int) -> str:
    if not text:
        return '""'
    if len(text) < 80 and (
        (_SCHEMA_KEY.fullmatch(key) and is_identifier(text))
        or (not depth and _CHOICE_KEY.fullmatch(key) and is_plain(text))
    ):
        return text
    if _PATH_KEY.fullmatch(key):
        return path_template(text)
    return "<id>" if re.search(r"(?:^id|_id|Id|ID)s?$", key) else "<value>"
