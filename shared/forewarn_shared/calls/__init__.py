"""The one reading of a tool call: what it runs, with which arguments, and to what effect."""

from forewarn_shared.calls.call import Call, read_call
from forewarn_shared.calls.command import Command, normal_path
from forewarn_shared.calls.effects import Effect
from forewarn_shared.calls.shell import Script, read_shell
from forewarn_shared.calls.sql import Statement, looks_like_sql, read_sql

__all__ = [
    "Call",
    "Command",
    "Effect",
    "Script",
    "Statement",
    "looks_like_sql",
    "normal_path",
    "read_call",
    "read_shell",
    "read_sql",
]
