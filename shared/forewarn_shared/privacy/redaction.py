"""Removes secrets from a step before it leaves the agent's process.

A secret is known by its shape, its name or its place. Each pattern's repeats are bounded or cannot
overlap from one match attempt to the next, so the time is linear in the text. docs/privacy.md
lists what is caught.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from forewarn_shared.privacy.names import STAND_IN, hides, hides_beside, kind_of, named_secrets
from forewarn_shared.privacy.places import placed_secrets
from forewarn_shared.privacy.shapes import Span, is_card_number, shaped_secrets

REDACTED = "[REDACTED]"
_DEPTH = 64
_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}
# Headers, environments and forms come as {"name": ..., "value": ...} and the like.
_VALUE_FIELD = re.compile(r"(?i)(?:\w*values?|val|v|text|keys|input|data|string)")
_LABEL_FIELD = re.compile(
    r"(?i)\w*(?:name|key|selector|element|label|field|locator|xpath|placeholder|variable|header)"
    r"|id|type|target|ref|var|param(?:eter)?|k|setting|option|property|attribute|prompt"
)
_WIDGET = re.compile(r"(?i)(?:[\W_]*(?:input|field|text|box|area))*\W*$")
_PROGRAM_FIELDS = ("command", "cmd", "program", "executable")


def redact_text(text: str) -> str:
    return _redact(text, [])


def redact_value(value: Any) -> Any:
    """A copy of JSON-like data without its secrets."""
    return _walk(value, [], False, ())


def secrets_in(value: Any) -> list[str]:
    """The strings that `redact_value` removes, longest first."""
    found: list[str] = []
    _walk(value, found, False, ())
    # A header's credential is echoed without its scheme.
    found += [one.split()[1] for one in found if re.fullmatch(r"(?i:bearer|basic|token) \S+", one)]
    return sorted(dict.fromkeys(found), key=len, reverse=True)


def _walk(
    value: Any, found: list[str], secret: bool, above: tuple[int, ...], program: object = None
) -> Any:
    if isinstance(value, str):
        if not secret or not value or STAND_IN.match(value):
            return _redact(value, found)
    elif isinstance(value, Mapping | list | tuple) and (len(above) > _DEPTH or id(value) in above):
        return REDACTED
    elif isinstance(value, Mapping):
        program = next((value[name] for name in _PROGRAM_FIELDS if name in value), None)
        return {
            _redact(key, found) if isinstance(key, str) else key: _walk(
                item,
                found,
                (secret and key not in ("name", "type", "user", "username"))
                or (isinstance(key, str) and _is_secret_field(key, item, value)),
                (*above, id(value)),
                program,
            )
            for key, item in value.items()
        }
    elif isinstance(value, list | tuple):
        if not secret and value and all(isinstance(item, str) for item in value):
            return _redact_words(value, program if isinstance(program, str) else "", found)
        return [
            _walk(item, found, secret or _follows_flag(before, item), (*above, id(value)))
            for before, item in zip((None, *value), value, strict=False)
        ]
    elif type(value) not in (int, float) or not (secret or is_card_number(value)):
        return value
    found.append(str(value))
    return REDACTED


def _follows_flag(before: Any, item: Any) -> bool:
    return isinstance(before, str) and before[:2] == "--" and _is_secret_under(before, item)


def _is_secret_field(key: str, item: Any, record: Mapping[Any, Any]) -> bool:
    if _is_secret_under(key, item):
        return True
    if key == "data" and str(record.get("kind", record.get("path"))).lower().startswith("secret"):
        return True
    if not _VALUE_FIELD.fullmatch(key[:40]):
        return False
    return any(
        label == "SecureString" or _is_secret_under(_WIDGET.sub("", label[-80:]), item)
        for name, label in record.items()
        if isinstance(label, str) and _LABEL_FIELD.fullmatch(str(name)[:40])
    )


def _is_secret_under(name: str, item: Any) -> bool:
    if (kind := kind_of(name[-80:])) is None:
        return False
    if isinstance(item, str) or (type(item) is int and 0 < item < 10**8):
        return hides(name, str(item))
    if isinstance(item, Mapping):
        return kind == "secret" and "symbol" not in item  # A currency's token has one.
    # `auth` holds a user and a password.
    return kind == "secret" or (
        name == "auth" and isinstance(item, list | tuple) and len(item) == 2
    )


def _redact_words(words: Sequence[str], program: str, found: list[str]) -> list[str]:
    """A list of strings may be a command, or a name and its value."""
    line, starts = program[-80:], []
    for word in words:
        # A long word is no password, and it is read by itself below.
        quote = "'" * (" " in word and "'" not in word)
        starts.append(len(line) + 1 + len(quote))
        line += f" {quote}{word}{quote}" if len(word) <= 200 else " ."
    spans, redacted = sorted(_spans(line), reverse=True), []
    for before, word, start in zip(("", *words), words, starts, strict=False):
        own = []
        while len(word) <= 200 and spans and spans[-1][0] < start + len(word):
            first, last = spans.pop()
            if last > start:
                own.append((max(0, first - start), min(len(word), last - start)))
            if last > start + len(word) + 1:  # It goes on, as the lines of a private key do.
                spans.append((start + len(word) + 1, last))
        if before and len(before) <= 80 and " " not in before and hides_beside(before, word):
            own = [(0, len(word))]
        redacted.append(_redact(_without(word, own, found), found))
    return redacted


def _redact(text: str, found: list[str]) -> str:
    if len(text) < 8 or (len(text) < 20 and text.isidentifier() and "k_" not in text):
        return text
    # Removing one secret can bring another within a pattern's reach.
    for _ in range(4):
        if not (spans := sorted(_spans(text))):
            break
        text = _without(text, spans, found)
    return text


def _without(text: str, spans: Iterable[Span], found: list[str]) -> str:
    parts, done = [], 0
    for start, end in spans:
        if start >= done:
            parts += [text[done:start], REDACTED]
        found.append(text[start:end])
        done = max(done, end)
    return "".join(parts) + text[done:]


def _spans(text: str) -> Iterator[Span]:
    lower = text.lower() if text.isascii() else text.translate(_LOWER)
    yield from shaped_secrets(text)
    yield from placed_secrets(text, lower)
    yield from named_secrets(text, lower)
