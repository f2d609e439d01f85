"""Secrets that are known by how they look.

The vendors' prefixes were checked against the rules of gitleaks (MIT licence,
https://github.com/gitleaks/gitleaks). Lengths are loose on purpose, as vendors change them.
"""

import re
from collections.abc import Iterator

Span = tuple[int, int]

_VENDOR = re.compile(
    r"""(?:(?<![A-Za-z0-9_-])|(?<=\\n)|(?<=%3D)|(?<=/bot))(?=[\w.~:$-]{14}|\$)(?:
      sk-(?:(?:ant|proj|or|svcacct|admin|lf)-[\w-]{16,}|[A-Za-z0-9]{20,})
    | [sr]k_(?:live|test|prod)_\w{10,}
    | (?:whsec|hf|api_org|npm|gsk|r8|shp(?:at|ss|ca|pa)|gh[pousr]|pnu|ntn|rdme|rubygems|sgp|sq[upa]
        |CLOJARS|shippo_(?:live|test))_[A-Za-z0-9]{20,}+\w*
    | (?:github_pat|do[opr]_v1|dckr_pat|lin_api|lsv2_(?:pt|sk)|sbp|sb_secret|glsa|tfp|nfp|fo1|pcsk
        |duffel_(?:live|test)|pscale_(?:tkn|oauth|pw))_[\w-]{20,}
    | (?:glc|fm1[ar]|fm2|sntry[su]|ops(?=_eyJ))_[\w+/=]{32,} | sm_[aps]at_[A-Za-z0-9]{16}
    | (?:gl(?:pat|rt|dt|cbt|ffct|ft|imt|agent|oas|ptt|soat)|GOCSPX|HRKU|PMAK|NR(?:AK|II)|dnkey|fio-u
        |xkeysib|sq0(?:atp|csp)|AGE-SECRET-KEY|bedrock-api-key|s-s4t2(?:ud|af)|nvapi|tskey|tvly)
        -[\w-]{20,}+(?:\.\w{9,})?
    | (?:xox[a-z]|xapp|FLWSECK(?:_TEST)?)-[\w-]{10,} | (?:xai|pplx|p8e|pul|ico)-[A-Za-z0-9]{32,}
    | (?:AKIA|ASIA|ABIA|ACCA|A3T[A-Z0-9])[A-Z0-9]{16}\b | LTAI[A-Za-z0-9]{20}\b
    | (?:AIza|AQVN|AKCp|ATATT3|ATBB|ABSK|cmVmd|EZ[AT]K|EAA[ACM]|eyJrIjoi|ZXlK)[\w+=-]{30,}
    | (?:ya29|hv[sbr]|dp\.(?:pt|st|sa|ct)|dt0c01|[A-Za-z0-9]{14}\.atlasv1)\.[\w.=-]{20,}
    | (?:pypi-Ag|GR1348941|sha256~)[\w-]{20,} | tk-us-[\w-]{48} | (?:dapi|SK|key-)[0-9a-f]{32}\b
    | (?:SG|[ps]at)\.[\w-]{16,}+\.[\w.-]{16,} | pat[A-Za-z0-9]{14}\.[0-9a-f]{64}
    | A3-[A-Z0-9]{6}-[A-Z0-9-]{28,} | API-[A-Z0-9]{26}\b | [0-9a-f]{32}-us\d\d?\b
    | v1\.0-[0-9a-f]{24}-[0-9a-f]{100,} | access-(?:sandbox|development|production)-[0-9a-f-]{36}
    | [\w~.]{3}\dQ~[\w~.-]{31,} | [A-Za-z0-9]{6}_[A-Za-z0-9]{29}_mmk | \d{5,16}:A[\w-]{30,}
    | [MNO][A-Za-z0-9]{22,27}\.[\w-]{6}\.[\w-]{27,} | fwk_[0-9a-f]{12}_[0-9a-f]{16,}
    | eyJ[\w-]{8,}+\.[\w-]{2,}+(?:\.[\w-]*+){0,3}
    | \$(?:2[abxy]|[156y]|apr1|argon2i?d?)\$[\w./$=,+]{20,}(?<!,)
    )""",
    re.VERBOSE | re.ASCII,
)
# These two reject most text several times faster than the patterns that they stand before.
LONG_RUN_HINT = re.compile(r"[A-Z0-9_-][A-Za-z0-9]{9}")
_CARD_HINT = re.compile(r"[2-6][0-9]{3}[ -]?[0-9]{4}")
_KEY_EDGE = re.compile(r"-----(BEGIN|END) [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----")
_KEY_BODY = re.compile(r"(?>(?:(?>(?:\s|\\[nr])*)[A-Za-z0-9+/=]{16,}+)*)(?>(?:\s|\\[nr])*)\Z")
_CARD = re.compile(
    r"(?<![\w.-])(?:[3-6]\d{3}|2[2-7]\d\d)"
    r"(?:\d{11,12}|([ -])\d{4}\1\d{4}\1\d{4}|([ -])\d{6}\2\d{5})(?!\w|[.-]\d)",
    re.ASCII,
)

_RUN = re.compile(r"[A-Za-z0-9]{12,}")
_PIECE = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|\d+")
_SAYABLE = re.compile(r"(?=.*[aeiouy])(?!.*(?:[^aeiouy]{5}|q[^ul]|[jvwxz][^aeiouyhn]))[a-z]{3,}")


def shaped_secrets(text: str) -> Iterator[Span]:
    if LONG_RUN_HINT.search(text) or "A3-" in text:
        yield from (match.span() for match in _VENDOR.finditer(text))
    if _CARD_HINT.search(text):
        yield from (match.span() for match in _CARD.finditer(text) if _luhn(match[0]))
    if "PRIVATE KEY" in text:
        yield from _private_keys(text)


def is_card_number(number: float) -> bool:
    return 10**14 < number < 10**16 and bool(_CARD.fullmatch(str(number))) and _luhn(str(number))


def looks_random(value: str) -> bool:
    """Whether it holds a long run of letters and digits that is not made of words."""
    for run in _RUN.findall(value[:200]):
        pieces = _PIECE.findall(run)
        if len(pieces) >= 5:
            in_words = sum(len(one) for one in pieces if _SAYABLE.fullmatch(one.lower()))
            if in_words < 0.6 * len(run) or len(pieces) > 0.45 * len(run):
                return True
    return False


def _private_keys(text: str) -> Iterator[Span]:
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


def _luhn(number: str) -> bool:
    digits = [int(digit) for digit in reversed(number) if digit.isdigit()]
    return (sum(digits[::2]) + sum(sum(divmod(2 * digit, 10)) for digit in digits[1::2])) % 10 == 0
