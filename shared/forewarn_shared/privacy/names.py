"""Secrets that are known by the name that they are given: of an argument, a variable or a flag."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Literal

from forewarn_shared.privacy.shapes import Span, looks_random

# What a value must be like to count as a secret under such a name: anything at all, more than a
# plain word or number, or random.
Kind = Literal["secret", "likely", "doubtful"]

QUOTED = r"""\\"([^"\\\n]*+)|"((?>(?:[^"\\\n]|\\.)*))|'((?>(?:[^'\\\n]|\\.|'')*))"""
# What people write in place of a secret.
STAND_IN = re.compile(
    r"\[(?:REDACTED|redacted\]|cut \d)|\$[({]|\$[A-Z_][A-Z0-9_]*$|\$[a-z_]+$|\$env:|\{\{|\{[\w.]*\}"
    r"|%s$|%\(\w+\)s|%\w+%$|</?[\w -]+>|[*.x]+$|[|>][+-]?$"
    r"|(?i:none|null|nil|true|false|yes|no|undefined|str|string|bytes|int|bool|any)\W*$"
)

_PASSWORD = (
    r"pass(?:wor[dt]|wd|phrase|code)s?|kennwort|wachtwoord|contrase[ñn]a|(?:^|_)senha|mot_de_passe"
)
_TELLING = (
    rf"(?:{_PASSWORD}|secrets?|token|credentials?|authorization|cookies?"
    r"|(?:api|access|secret|private|priv|signing|encryption|master|licen[sc]e|auth|account|app"
    r"|client|subscription|session|shared)_?keys?(?:_base|_data)?|._(?:pass|pwd|auth|pw|psw)"
    r"|(?:require|store|key|ssh|root|admin|db|bind)(?:pass|pw)|masterauth|userpwd"
    r"|(?:security|secret)_?answer|(?:unlock|recovery|backup)_?codes?"
    r"|(?:seed|recovery)_?phrase|(?:^|_)(?:cv[vc]|psk|pswd|passw))"
)
_SECRET_NAME = re.compile(rf"{_TELLING}_?\d?$")
_LIKELY_NAME = re.compile(rf"{_TELLING}_|(?:^|_)(?:pass|pwd|pw|creds?)\d?(?:_|$)")
_DOUBTFUL_NAME = re.compile(
    r"(?:^|_)(?:keys?|tokens|auth|sig|signature|pin|otp|salt|pepper|seed|hmac|jwt|pat|sas|bearer"
    r"|mnemonic)(?:_|$)|sess(?:ion)?id$"
)
_HARMLESS_NAME = re.compile(
    r"(?:^|_)(?:(?:page|next|continuation|sync|eos|bos|pad|unk|sep|cls|mask|max|per|stop)_tokens?"
    r"|(?:public|pub|primary|foreign|sort|partition|cache|idempotency|object|s3|host)_key)(?:_|$)"
    r"|(?:^|_)(?:first|second|last|single|multi|forward|backward|render)_pass$|(?:^|_)pass_through"
    r"|^(?:is|has|use|no|ask|show|require|allow|with)_"
    # These say something about a secret, and do not hold it.
    r"|_(?:ids?|names?|files?|path|dir|ur[il]|endpoint|type|len|length|size|count|limit|usage|ttl|at"
    r"|expir\w+|policy|env|var|ref|arn|address|symbol|version|format|method|fingerprint|stdin)$"
)
_FOR_ACCESS = re.compile(r"access|auth|api|refresh|bearer|session|secret|private|bot|admin")
_COIN = re.compile(r"[a-z]{0,3}[A-Z]{2,6}\d?(?:\.e)?|0x[0-9a-fA-F]{40}")
_MORE_THAN_A_WORD = re.compile(
    r"(?![/~.]|\w+://|\S+@\S+\.[a-z]+$|\S+\.[a-z]{2,4}$|[\d.:TZ+-]+[a-z]{0,3}$)"
    r"(?=.*[A-Za-z])(?=.*[\d!@#$%^&*+])\S{6,}"
)
_UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)

# These read lower-cased text.
_ASSIGNED = re.compile(
    r"(?:p(?:ass|w|s[wk]|in|epper|at(?![a-z])|hrase)|s(?:ecret|ig|alt|eed|ess|as(?![a-z]))|token|key"
    r"|auth|c(?:red|ookie|v[vc])|otp|hmac|jwt|mnemonic)[\w-]{0,40}+"
    r"""(?=([\\"'\]`*]{0,3}[ \t]{0,30}+"""
    r"""(?:: ?(?:str|string) ?=|:=|:-(?=[\w\[])|=>|\?=|=|:)"""
    r"""(?:\*\*)?[ \t]*+(?:[|>][+-]?\r?\n[ \t]++)?"""
    r"""|\\?["'], ?(?=\\?["'])|>(?=[^<\n]{1,300}</)|[ \t]++(?:\|[ \t]++)?))"""
)
_VALUE_FIELD = re.compile(r"""value(?:\\?["']? {0,30}[:=][ \t]*+|>|(?<=--value) +)""")
_NAME_FIELD = re.compile(
    r"""(?:name|key|type)(?:\\?["']? {0,30}[:=] *+|>|(?<=--name) +)\\?["']?([\w./:-]{1,120})""",
    re.IGNORECASE,
)
_NAME_BEFORE = re.compile(r"[\w-]*?(?=[nrt]\\)|[\w-]*")
_VALUE = re.compile(
    rf"""[bru]?(?:{QUOTED})|((?>(?:[^\s"'`,;&\\<]|<(?!/)|[,;&](?!\s|$|[\w ]{{1,40}}=))+))"""
)
_CODE = re.compile(r"[=:(\[{]|[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)+[)\]}:]*$")
_WORD = re.compile(r"[A-Za-z_]+[)\]}:.]*")


@lru_cache(maxsize=2048)
def _snake(name: str) -> str:
    return re.sub(r"(?<=[a-z0-9])(?=[A-Z])|[\W_]+", "_", name).strip("_").lower()


@lru_cache(maxsize=2048)
def kind_of(name: str) -> Kind | None:
    words = _snake(name)
    if _HARMLESS_NAME.search(words):
        return None
    if _SECRET_NAME.search(words):
        return "secret"
    if _LIKELY_NAME.search(words) or (name.isupper() and words.endswith(("_key", "_salt"))):
        return "likely"
    return "doubtful" if _DOUBTFUL_NAME.search(words) else None


def hides(name: str, value: str) -> bool:
    """Whether `value`, given whole under this name, is a secret."""
    name = name[-80:]
    kind, words = kind_of(name), _snake(name)
    if kind is None or not value.strip() or STAND_IN.match(value):
        return False
    if words.endswith("token") and not _FOR_ACCESS.search(words):
        # Currencies, parsers and language models have tokens too.
        in_shell = name[0] == "-" or name.isupper()
        is_word = not in_shell and len(value) < 12 and not is_more_than_a_word(value)
        return not (is_word or _COIN.fullmatch(value))
    if kind == "secret":
        return True
    if words.endswith(("pin", "otp")) and value.isdigit():
        return len(value) >= 4
    if words.endswith("mnemonic"):
        return value.count(" ") >= 11
    if words in ("pass", "pwd", "pw", "auth") or (name.isupper() and "PASSW" in name):
        return len(value) > 3 and value[0] not in "/~" and not value.isdigit()
    if kind == "likely" and is_more_than_a_word(value):
        return True
    return _is_random_value(value)


def hides_beside(name: str, value: str) -> bool:
    """For a value that merely follows the name, as the next column of a table might."""
    if not hides(name, value):
        return False
    if name.startswith(("-", "aws_")) and not name.endswith(("cookies", "secrets")):
        return value[0] != "-"
    words = _snake(name)
    if kind_of(name[-80:]) == "secret" and ("_" in words or "pass" in words or "pw" in words):
        return is_more_than_a_word(value) and not _CODE.match(value)
    return _is_random_value(value)


def is_more_than_a_word(value: str) -> bool:
    """Letters with digits or symbols, and no path, address, date or amount."""
    return bool(_MORE_THAN_A_WORD.fullmatch(value[:200]))


def _is_random_value(value: str) -> bool:
    start = value[:200]
    is_other = " " in start or _UUID.fullmatch(start) or re.search(r"[/_][a-z]{4,}[/_]", start)
    return len(start) >= 16 and not is_other and looks_random(start)


def named_secrets(text: str, lower: str) -> Iterator[Span]:
    done = 0
    for match in _ASSIGNED.finditer(lower):
        if match.start() < done:
            continue
        behind = _NAME_BEFORE.match(text[max(0, match.end() - 80) : match.end()][::-1])
        name = behind[0][::-1] if behind else ""
        value = _VALUE.match(text, match.end(1), match.end(1) + 400) if kind_of(name) else None
        if value and _is_assigned_secret(name, match[1], value):
            start, done = _whole(value)
            yield start, done
    if "value" in lower:
        yield from _paired_secrets(text, lower)


def _whole(start: re.Match[str]) -> Span:
    value = _VALUE.match(start.string, start.start()) or start
    if value.lastindex != 4:
        return value.span(value.lastindex or 0)
    return value.start(), value.start() + (len(value[0].rstrip(")]}")) or 1)


def _is_assigned_secret(name: str, sign: str, found: re.Match[str]) -> bool:
    value, quoted = found[found.lastindex or 0], found.lastindex != 4
    after = found.string[found.end() : found.end() + 2]
    if name.lower().endswith("authorization") and re.match(r"[A-Za-z][\w-]* ", value + after):
        return False  # A scheme: the header rule takes what follows it.
    if sign.strip("\\\"' \t|") in ("", ","):
        return hides_beside(name, value)
    if not hides(name, value):
        return False
    if quoted or sign == ">" or name[0] == "-" or (sign == "=" and name.isupper()):
        return True
    if name.lower() == "password" and value.startswith(("http://", "https://")):
        return False  # "Reset your password: https://...". The rules for URLs still read it.
    if _CODE.match(value) or (name == "PASS" and sign.strip() == ":"):  # A test that passed.
        return False
    if not _WORD.fullmatch(value) or looks_random(value):
        return True
    # A bare word is a variable or the start of a sentence more often than it is a password.
    is_variable = (
        kind_of(value.rstrip(")]}:."))
        or not value[-1].isalpha()
        or ("_" in value and sign.startswith(" "))
    )
    continues = after[:1] == "," or (sign != "=" and after[:1] == " " and after[1:].isalpha())
    return not is_variable and not continues and (sign == "=" or kind_of(name) == "secret")


def _paired_secrets(text: str, lower: str) -> Iterator[Span]:
    """A `value` field, where a `name` or `key` field of the same record says what it is."""
    done = 0
    for field in _VALUE_FIELD.finditer(lower):
        if field.start() < done or not (
            value := _VALUE.match(text, field.end(), field.end() + 400)
        ):
            continue
        before = re.split(r"[{}]|\n\s*- |/>", text[max(done, field.start() - 200) : field.start()])
        after = re.split(r"[{}]|\n\s*- |/>", text[value.end() : value.end() + 200])
        names = _NAME_FIELD.findall(before[-1])[-2:] or _NAME_FIELD.findall(after[0])[:1]
        if "SecureString" in before[-1] + after[0]:
            names = ["secret"]
        if any(hides(name, value[value.lastindex or 0]) for name in names):
            start, done = _whole(value)
            yield start, done
