"""Masks what changes from one occurrence of an action to the next. Amounts are left alone."""

import re

ID = "<id>"
# Ids in the depths of a long text are not worth the time that it takes to find them.
_REACH = 2000

_NUMBERED = (
    "id|pid|process|order|ticket|invoice|issue|pr|job|task|user|customer|account|session|request"
    "|transaction|payment|booking|reservation|message|record|build|run|container|case|shipment"
)
_PATTERNS = re.compile(
    r"""
      \b[0-9a-fA-F]{8}(?:-[0-9a-fA-F]{4}){3}-[0-9a-fA-F]{12}\b               # a uuid
    | (?<!\d)\d{4}-?\d\d-?\d\d[Tt_ -]\d\d[:-]?\d\d(?:[:-]?\d\d(?:\.\d+)?)?   # a time, not a date
      (?:[Zz]|[+-]\d\d:\d\d)?(?!\d)
    | (?<![\d$€£.])1[5-9]\d{8}(?:\d{3})?(?:\.\d+)?(?!\d)                     # seconds since 1970
    | \b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,64}\b                             # a hash
    | (?<=/tmp)(?:\.[A-Za-z0-9]{6,12}|(?=[a-z_]{0,7}\d)[a-z0-9_]{8})\b       # a temporary name
    | (?<=/tmp/tmp)[a-z0-9_]{8}\b
    | (?<=/pytest-)\d+ | (?<=/proc/)\d+
    | (?<=[a-z]s/)\d+(?![\w.-])                                              # /orders/17
    | (?<=[\s(]\#)[A-Za-z]?\d+\b
    | (?<=[A-Za-z]{2}[-_])\d{4,}(?![\w.-]*\d)\b                              # ORD-1001
    """,
    re.VERBOSE,
)
# A plural after the number makes it an amount: "order 500 units".
_AFTER_NOUN = re.compile(
    rf"((?:\b(?:{_NUMBERED}|kill(?: -\w+)?) |(?:\b|_)p?id\"? ?[=:] ?)['\"]?)"
    r"(?:[a-z]{1,4}[-_]?)?\d+\b(?![.,]\d|%| [a-z]{3,}s\b)",
    re.IGNORECASE,
)
_AFTER_NOUN_HINT = re.compile(r"[ =:]['\"]?(?:[a-z]{1,4}[-_]?)?\d", re.IGNORECASE)
_DIGIT = re.compile(r"\d")
_ID_NAME = re.compile(
    rf"(?:^|[_.-])(?i:p?ids?|uuid|guid|nonce|timestamp|(?:{_NUMBERED})(?:_?(?:number|no))?"
    r"|idempotency_?key)$|[a-z](?:Id|ID)s?$"
)
_ID_VALUE = re.compile(r"(?=.*\d)[\w#:+-]{1,64}|[A-Z]{6,12}|\d+\.\d+")


def mask_text(text: str) -> str:
    head = text[:_REACH]
    if not _DIGIT.search(head) and "/tmp" not in head:
        return text
    head = _PATTERNS.sub(ID, head)
    if _AFTER_NOUN_HINT.search(head):
        head = _AFTER_NOUN.sub(rf"\1{ID}", head)
    return head + text[_REACH:]


def is_id(name: str, value: str) -> bool:
    """Whether an argument of this name and value picks out one of many like things."""
    return len(value) <= 64 and bool(_ID_NAME.search(name) and _ID_VALUE.fullmatch(value))
