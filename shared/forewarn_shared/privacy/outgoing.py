"""Everything that leaves the process passes through here: cleaned, cut and rid of secrets."""

import json
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, field
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.privacy.redaction import redact_text, redact_value, secrets_in
from forewarn_shared.text import (
    MAX_NAME,
    MAX_TEXT,
    abridged,
    as_text,
    clean_text,
    cut,
    cut_out,
    is_cut,
    plain,
)
from forewarn_shared.wire.events import MAX_EVENT_BYTES

# Leaves room in the event for the step's output.
_MAX_ARGS_BYTES = MAX_EVENT_BYTES * 3 // 4
# Redaction sees this much beyond a cut, so that the cut cannot leave half of a secret behind.
_MARGIN = 8_000
# What is kept of a call's lists, and how much more of them redaction sees.
_MOST_VALUES, _MARGIN_VALUES = 500, 250
_SHORTEST_ECHO = 4
_LONGEST_SCRIPT = 100_000


@dataclass(frozen=True)
class SafeCall:
    """A tool call or an action in prose, as it may be sent."""

    tool: str | None = None
    args: dict[str, Any] | None = None
    action: str | None = None
    # What was taken out of the arguments, since tools echo their input.
    withheld: tuple[str, ...] = field(default=(), repr=False)

    @property
    def fields(self) -> dict[str, Any]:
        return (
            {"action": self.action} if self.tool is None else {"tool": self.tool, "args": self.args}
        )

    @property
    def query(self) -> str:
        return self.action or f"{self.tool} {json.dumps(self.args, ensure_ascii=False)}"


def checked_name(what: str, value: object) -> str:
    if not isinstance(value, str) or not 0 < len(value) <= MAX_NAME:
        raise InvalidInput(f"{what} must be a string of 1 to {MAX_NAME} characters")
    return clean_text(value)


def check_one_action(action: object, tool: object, args: object) -> None:
    if (action is None) == (tool is None) or (tool is None and args is not None):
        raise InvalidInput("give either an action in prose, or tool= with its args=")
    if tool is None and not isinstance(action, str):
        raise InvalidInput(f"the action must be a string, not {type(action).__name__}")


@dataclass(frozen=True)
class Outgoing:
    hook: Callable[[str], str] | None
    drop_fields: Mapping[str, Collection[str]]

    def text(self, value: object, limit: int = MAX_TEXT, withheld: tuple[str, ...] = ()) -> str:
        if isinstance(value, dict | list):
            value = _as_json(value)
        text = self._prepare(as_text(value), limit)
        for secret in withheld:
            text = text.replace(secret, "[redacted]")
        return cut(redact_text(text), limit)

    def label(self, value: object) -> str:
        try:
            return self.text(value, MAX_NAME)
        except InvalidInput:
            return "[redacted]"

    def call(self, action: str | None, tool: str | None, args: object) -> SafeCall:
        if tool is None:
            if not action or not action.strip() or len(action) > MAX_TEXT:
                raise InvalidInput(f"an action must have 1 to {MAX_TEXT:,} characters")
            return SafeCall(action=self.text(action), withheld=_echoes(secrets_in(action)))
        given = plain({} if args is None else args, self._prepare)
        # Some frameworks pass a tool its one argument bare.
        named: dict[str, Any] = given if isinstance(given, dict) else {"input": given}
        dropped = [named.pop(name, None) for name in self.drop_fields.get(tool, ())]
        if len(json.dumps(named, ensure_ascii=False).encode()) > _MAX_ARGS_BYTES:
            raise InvalidInput(f"arguments take more than {_MAX_ARGS_BYTES:,} bytes")
        named = _shortened(named, _MOST_VALUES + _MARGIN_VALUES)
        safe = redact_value(named)
        secrets = [] if safe == named else secrets_in(named)
        plain(dropped, lambda text: _keep(secrets, text))
        # Models do call tools without naming one, and that failure is worth remembering too.
        name = checked_name("tool", tool or "(unnamed)")
        return SafeCall(name, plain(_shortened(safe, _MOST_VALUES), cut), withheld=_echoes(secrets))

    def script(self, call: SafeCall, args: object) -> str | None:
        """The call's shell script or SQL with its middle, if `call` has lost that.

        It is for the review alone, and is never stored.
        """
        kept = call.args or {}
        if not isinstance(args, Mapping) or not any(is_cut(str(one)) for one in kept.values()):
            return None
        # Few calls get here, and the hook cannot spare the others this import.
        from forewarn_shared.calls import read_call

        whole = read_call(call.tool or "", args)
        if whole.script_name not in kept or len(whole.script or "") <= MAX_TEXT:
            return None
        return self.text(whole.script, _LONGEST_SCRIPT)

    def _prepare(self, text: str, limit: int = MAX_TEXT) -> str:
        text = cut(text, limit + _MARGIN)
        if self.hook is not None:
            try:
                text = self.hook(text)
            except Exception as error:
                raise InvalidInput(f"the redact hook raised {type(error).__name__}") from None
            if not isinstance(text, str):
                raise InvalidInput("the redact hook must return a string")
        return clean_text(text)


def _shortened(args: dict[str, Any], room: int) -> Any:
    return abridged(args, room, lambda middle: cut_out(_as_json(middle)), lambda one: one)


def _as_json(value: object) -> str:
    try:
        return json.dumps(value, ensure_ascii=False, default=as_text)
    except (TypeError, ValueError):
        return str(value)


def _keep(found: list[str], text: str) -> str:
    found.append(text)
    return text


def _echoes(secrets: Collection[str]) -> tuple[str, ...]:
    worth = {secret for secret in secrets if len(secret) >= _SHORTEST_ECHO}
    return tuple(sorted(worth, key=len, reverse=True))
