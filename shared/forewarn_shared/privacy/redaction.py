"""Removes secrets from a step before it leaves the agent's process.

Each pattern starts from a literal and its repeats are bounded or cannot overlap from one match
attempt to the next, so the time is linear in the text. docs/privacy.md lists what is caught.
"""

import re
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any, Literal

REDACTED = "[REDACTED]"
_DEPTH = 64
_Span = tuple[int, int]

_VENDOR = re.compile(
    r"""(?:(?<![A-Za-z0-9_-])|(?<=\\n)|(?<=%3D))(
      sk-(?:(?:ant|proj|or|svcacct|admin)-[\w-]{16,}|[A-Za-z0-9]{20,})
    | [sr]k_(?:live|test)_\w{10,} | (?:whsec|hf|npm|gsk|r8|shp(?:at|ss|ca))_[A-Za-z0-9]{24,}
    | gh[pousr]_[A-Za-z0-9]{20,} | github_pat_\w{20,} | gl(?:pat|rt|dt)-[\w-]{20,}
    | (?:xox[a-z]|xapp)-[\w-]{10,} | (?:AKIA|ASIA)[A-Z0-9]{16}\b | AIza[\w-]{30,}
    | (?:ya29|hvs)\.[\w-]{20,} | GOCSPX-[\w-]{20,} | pypi-Ag[\w-]{20,} | dapi[0-9a-f]{32}
    | (?:dop_v1|dckr_pat|lin_api|lsv2_pt|sbp)_[\w-]{20,} | (?:xai|pplx)-[A-Za-z0-9]{32,}
    | SG\.[\w-]{16,}+\.[\w-]{16,} | AGE-SECRET-KEY-\w{20,} | fwk_[0-9a-f]{12}_[0-9a-f]{16,}
    | eyJ[\w-]{8,}+\.[\w-]{2,}+(?:\.[\w-]*+){0,3}
    )""",
    re.VERBOSE | re.ASCII,
)
# These two reject most text several times faster than the patterns that they stand before.
_VENDOR_HINT = re.compile(r"[_.-][\w-]{10}|A[KS]IA|AIza|dapi|eyJ", re.ASCII)
_CARD_HINT = re.compile(r"[2-6][0-9]{3}[ -]?[0-9]{4}")
_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_BODY = re.compile(r"(?>(?:(?>(?:\s|\\[nr])*)[A-Za-z0-9+/=]{16,}+)*)(?>(?:\s|\\[nr])*)\Z")
_CARD = re.compile(
    r"(?<![\w.-])(?:[3-6]\d{3}|2[2-7]\d\d)"
    r"(?:\d{11,12}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{5})(?!\w|[.-]\d)",
    re.ASCII,
)

# The patterns below read lower-cased text. The last group that took part is the secret.
_QUOTED = r"""\\"([^"\\\n]*+)|"((?>(?:[^"\\\n]|\\.)*))|'((?>(?:[^'\\\n]|\\.|'')*))"""
_OPERAND = rf"""(?:{_QUOTED}|([^\s"'`;|&]++))"""
_OPTIONS = r"\b(?:(?!&&|curl |mysql )[^\n|;]|(?<=\\)\n){0,400}?[ \t]"
_RULES = [
    (hint, re.compile(pattern))
    for hint, pattern in (
        ("://", r"""://[^\s/:@"']{0,200}+:([^\s/"]{1,300})@"""),
        ("://", r"://([a-z0-9_-]{24,300}+)@"),
        ("hooks", r"(?:hooks\.slack\.com/services|discord\.com/api/webhooks)/([\w/-]{16,})"),
        ("bearer", r"bearer +(?=[a-z._~+/-]{0,99}\d|[\w.~+/-]{24})([\w.~+/=-]{8,})"),
        (
            "authorization",
            r"""authorization[\\"'\]]{0,3} ?[:=,] {0,9}[\\"']{0,2}"""
            r"(?:(?:bearer|basic|token|bot|apikey|negotiate|ntlm) +([\w.~+/=:-]++)"
            r"|(?:digest|oauth|aws4-hmac-sha256) +(\w{1,30}=[^\n']*+))",
        ),
        ("cookie", r"""cookie[\\"']{0,2}: {0,9}[\\"']{0,2}([\w.-]{1,99}=[^\n"'\\]++)"""),
        (
            "curl",
            rf"""curl{_OPTIONS}(?:-[a-z]{{0,4}}u ?|--(?:proxy-)?user[ =])"""
            r"""["']?[^\s:"']{0,99}:([^\s"']++)""",
        ),
        ("curl", rf"curl{_OPTIONS}(?:-b|--cookie) (?=\S{{1,99}}=){_OPERAND}"),
        ("sshpass", rf"sshpass +-p *{_OPERAND}"),
        ("login", rf"(?:docker|podman|helm|az|oc|registry) login{_OPTIONS}-p +{_OPERAND}"),
        ("mongo", rf"mongo(?:sh|dump|restore)?(?= ){_OPTIONS}-p +(?!\d+\b){_OPERAND}"),
        ("redis-cli", rf"redis-cli{_OPTIONS}-a +{_OPERAND}"),
        ("pass:", rf"-pass(?:in|out)? pass:{_OPERAND}"),
        ("identified", rf"identified (?:with \w{{1,40}} )?(?:by|as) +(?:{_QUOTED})"),
        ("password", r"password(?: +|\()'((?>(?:[^'\n]|'')+))'(?=\s*+(?:[;)\"]|$)| [a-z]{2})"),
        ("password", r"machine \S{1,99}\s{1,9}login \S{1,99}\s{1,9}password +(\S++)"),
        ("password is", rf"password is:? +(?=\S{{0,40}}[\d!@#%*]){_OPERAND}"),
        ("</", r"<(?:password|secret|token|api_?key)>([^<\n]++)</"),
    )
]
# Case matters here: -P is the port.
_MYSQL = re.compile(rf"(?:mysql|mariadb)[a-z-]{{0,9}}(?= ){_OPTIONS}-p{_OPERAND}")

_ENDINGS = ("pass", "pwd", "secret", "token", "key", "auth", "cred", "cookie", "sig", "cv", "pin")
_ENDING = (
    r"(?:pass(?:word|wd|phrase|code)?|pwd|secret|token|key(?:_base)?|auth(?:orization)?"
    r"|credentials?|cookie|sig(?:nature)?|cv[vc]|pin)"
)
_ASSIGNED = re.compile(
    rf"""{_ENDING}(?:_?\d)?(?=([\\"'\]]{{0,3}} {{0,9}}(?::=|=>|=|:)[ \t]*+| +))"""
)
_NAME_BEFORE = re.compile(r"[\w-]*")
_VALUE = re.compile(
    rf"""[bru]?(?:{_QUOTED})|((?>(?:[^\s"'`,;&\\]|[,;&](?!\s|$|[\w ]{{1,40}}=))+))"""
)
_SECRET_NAME = re.compile(
    r"(?:pass(?:word|wd|phrase|code)s?|secrets?|token|credentials?|authorization|cookies?"
    r"|(?:api|access|secret|private|signing|encryption|master|license|auth|account|app|client"
    r"|subscription|session)_?keys?(?:_base|_data)?|._(?:pass|pwd|auth)|(?:^|_)cv[vc])_?\d?$"
)
_DOUBTFUL_NAME = re.compile(r"(?:^|_)(?:key|pass|pwd|auth|sig|signature|pin)$")
_HARMLESS_NAME = re.compile(
    r"(?:^|_)(?:(?:page|next|continuation|sync|eos|bos|pad|unk|sep|cls|mask|max|per|stop)_token"
    r"|(?:public|primary|foreign|sort|partition|cache|idempotency|object|s3)_key)$"
    r"|^(?:is|has|use|no|ask|show|require|allow|with)_"
)
_STAND_IN = re.compile(
    r"\[REDACTED|\$[({]|\$[A-Z_][A-Z0-9_]*$|\$[a-z_]+$|\{\{|\{\w*\}|%[s(]|</?[\w -]+>"
    r"|[*.x]+$|[|>]-?$|(?i:none|null|nil|true|false|yes|no|undefined|str|string|bytes|int|bool|any)\W*$"
)
_CODE = re.compile(r"[=:(\[{]|[A-Za-z_][\w.]*[(\[]|[A-Za-z_]+(?:\.[A-Za-z_]+)+[)\]}:]*$")
_WORD = re.compile(r"[A-Za-z_]+[)\]}:.]*")
_RANDOM = re.compile(r"(?=.*\d)(?=.*[A-Za-z])[\w+/=%]{20,}", re.ASCII)
_LOWER = {code: code + 32 for code in range(ord("A"), ord("Z") + 1)}


def redact_text(text: str) -> str:
    return _redact(text, [])


def redact_value(value: Any) -> Any:
    """A copy of JSON-like data without its secrets, known by their shape or by their key."""
    return _walk(value, [], False, ())


def secrets_in(value: Any) -> list[str]:
    """The strings that `redact_value` removes, longest first."""
    found: list[str] = []
    _walk(value, found, False, ())
    # A header's credential is echoed without its scheme.
    found += [one.split()[1] for one in found if re.fullmatch(r"(?i:bearer|basic|token) \S+", one)]
    return sorted(dict.fromkeys(found), key=len, reverse=True)


def _walk(value: Any, found: list[str], secret: bool, above: tuple[int, ...]) -> Any:
    if isinstance(value, str):
        if not secret or not value or _STAND_IN.match(value):
            return _redact(value, found)
    elif isinstance(value, Mapping | list | tuple) and (len(above) > _DEPTH or id(value) in above):
        return REDACTED
    elif isinstance(value, Mapping):
        # Headers and environments often come as {"name": ..., "value": ...}.
        label = value.get("name", value.get("key")) if "value" in value else None
        return {
            _redact(key, found) if isinstance(key, str) else key: _walk(
                item,
                found,
                (secret and key not in ("name", "type", "user", "username"))
                or _hides(label if key == "value" and label else key, item),
                (*above, id(value)),
            )
            for key, item in value.items()
        }
    elif isinstance(value, list | tuple):
        return [
            _walk(item, found, secret or _is_flag(before), (*above, id(value)))
            for before, item in zip((None, *value), value, strict=False)
        ]
    elif type(value) not in (int, float) or not (secret or _is_card_number(value)):
        return value
    found.append(str(value))
    return REDACTED


def _is_card_number(number: float) -> bool:
    return 10**14 < number < 10**16 and bool(_CARD.fullmatch(str(number))) and _luhn(str(number))


def _is_flag(item: Any) -> bool:
    return isinstance(item, str) and item[:2] == "--" and _kind(item[-80:]) == "secret"


def _hides(key: Any, item: Any) -> bool:
    kind = _kind(key[-80:]) if isinstance(key, str) else None
    if kind != "doubtful" or not isinstance(item, str | int):
        return kind == "secret"
    return _settles_doubt(key, item if isinstance(item, str) else "0000" * (0 < item < 10**8))


def _settles_doubt(name: str, value: str) -> bool:
    name = name.lower()
    if name.endswith("pin"):
        return value.isdigit() and len(value) >= 4
    if name in ("pass", "pwd", "auth"):
        return len(value) > 3 and value[0] not in "/~" and not value.isdigit()
    return bool(_RANDOM.fullmatch(value[:200])) and not re.search(r"[/_][a-z]{4,}[/_]", value[:200])


@lru_cache(maxsize=2048)
def _kind(name: str) -> Literal["secret", "doubtful"] | None:
    name = re.sub(r"(?<=[a-z])(?=[A-Z])|[-. ]", "_", name.lstrip("-")).lower()
    if _HARMLESS_NAME.search(name):
        return None
    if _SECRET_NAME.search(name):
        return "secret"
    return "doubtful" if _DOUBTFUL_NAME.search(name) else None


def _redact(text: str, found: list[str]) -> str:
    if len(text) < 8 or (len(text) < 20 and text.isidentifier() and "k_" not in text):
        return text
    # Removing one secret can bring another within a pattern's reach.
    for _ in range(4):
        parts, done = [], 0
        for start, end in sorted(_spans(text)):
            if start >= done:
                parts += [text[done:start], REDACTED]
            found.append(text[start:end])
            done = max(done, end)
        if not parts:
            break
        text = "".join(parts) + text[done:]
    return text


def _spans(text: str) -> Iterator[_Span]:
    lower = text.lower() if text.isascii() else text.translate(_LOWER)
    if _VENDOR_HINT.search(text):
        yield from (match.span() for match in _VENDOR.finditer(text))
    if _CARD_HINT.search(text):
        yield from (match.span() for match in _CARD.finditer(text) if _luhn(match[0]))
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)
    matches = [*_MYSQL.finditer(text)] if "mysql" in text or "mariadb" in text else []
    for hint, rule in _RULES:
        if hint in lower:
            matches += rule.finditer(lower)
    for match in matches:
        start, end = match.span(match.lastindex or 0)
        if start < end and not _STAND_IN.match(text[start:end]):
            yield start, end
    if any(ending in lower for ending in _ENDINGS):
        yield from _assignments(text, lower)


def _private_keys(text: str) -> Iterator[_Span]:
    """Output is often cut, so either end of a block may be missing."""
    opened, done = None, 0
    for edge in _KEY_EDGE.finditer(text):
        if edge[1] == "BEGIN":
            opened = edge.start() if opened is None else opened
            continue
        if opened is None:
            lines = text[done : edge.start()].splitlines(keepends=True)
            opened = edge.start()
            # The last line of a key may be short, and the first one may follow other text.
            for index, line in enumerate(reversed(lines)):
                if index and not _KEY_BODY.match(line):
                    opened -= len(tail) if len(tail := line.rsplit(" ", 1)[-1]) > 16 else 0
                    break
                opened -= len(line)
        yield opened, edge.end()
        opened, done = None, edge.end()
    if opened is not None:
        yield opened, len(text)


def _assignments(text: str, lower: str) -> Iterator[_Span]:
    done = 0
    for match in _ASSIGNED.finditer(lower):
        if match.start() < done:
            continue
        behind = _NAME_BEFORE.match(text[max(0, match.end() - 80) : match.end()][::-1])
        name, sign = behind[0][::-1] if behind else "", match[1]
        kind = _kind(name)
        if not kind or not (sign.strip() or name[:2] == "--" or name.startswith("aws_")):
            continue
        value = _VALUE.match(text, match.end(1), match.end(1) + 400)
        if not value:
            continue
        quoted = value.lastindex != 4
        after = text[value.end() : value.end() + 2]
        if _is_secret(name, sign, value[value.lastindex or 0], quoted, after):
            value = _VALUE.match(text, match.end(1)) or value
            start, done = value.span(value.lastindex or 0)
            yield start, done if quoted else start + (len(value[0].rstrip(")]}")) or 1)


def _is_secret(name: str, sign: str, value: str, quoted: bool, after: str) -> bool:
    if not value.strip() or _STAND_IN.match(value) or (value[0] == "-" and not sign.strip()):
        return False
    if name.lower().endswith("authorization") and re.match(r"[A-Za-z][\w-]* ", value + after):
        return False  # A scheme: the header rule takes what follows it.
    in_shell = name[:2] == "--" or (sign == "=" and name.isupper())
    if not quoted and not in_shell and _CODE.match(value):
        return False
    if _kind(name) == "doubtful":
        return _settles_doubt(name, value) and (sign == "=" or quoted or not _WORD.fullmatch(value))
    if name == "token" and len(value) < 8:
        return False  # A parser's token.
    if quoted or not _WORD.fullmatch(value) or in_shell:
        return True
    # A bare word is a variable or the start of a sentence more often than it is a password.
    is_variable = (
        _kind(value.rstrip(")]}:."))
        or not value[-1].isalpha()
        or ("_" in value and sign.startswith(" "))
    )
    continues = after[:1] == "," or (sign != "=" and after[:1] == " " and after[1:].isalpha())
    return not is_variable and not continues


def _luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
