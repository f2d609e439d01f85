"""What changes in a result by itself, and so shows nothing new: times, references, receipts.

Counts and percentages are payload, since they are how progress shows. So is the id of a thing that
the call fetched or made, unless the call only handed something over and got a receipt for it.
"""

import re

from forewarn_shared.calls import Call

OF_A_REQUEST = r"req(?:uest)?|trace|span|correlation|call|tool[-_]?call|ray|idempotency"
LABELLED = (
    rf"(?:(?:{OF_A_REQUEST})[-_ ]?(?:id|key)|nonce|timestamp|ts)\b[\"':= ]{{1,4}}"
    r"(?=[\w.-]{0,64}\d)[\w.-]+"
    r"|(?:attempt|retry|try)[\"':=# ]{1,4}\d+"
)
_PASSING = re.compile(
    rf"""\b(?:
      (?=\d)(?:
          \d{{4}}[-/]\d\d[-/]\d\d[t\ ]\d\d[:_]\d\d(?:[:_]\d\d)?(?:[.,_]\d+)?
        | \d\d?:\d\d:\d\d(?:[.,]\d+)? | [0-2]\d:[0-5]\d\b
        | 1[5-9]\d{{8}}(?:\d{{3}})?(?:\.\d+)?\b                  # seconds since 1970
        | \d+(?:\.\d+)?\ ?ms\b | \d+\.\d+\ ?s(?:ec(?:ond)?s?)?\b
        | \d+\ ?[a-z]{{1,7}}\ (?:ago|elapsed)
        | 0x[0-9a-f]{{6,}})
    | {LABELLED}
    | (?:response|query|search|chunk|invocation|execution)[-_\ ]?id[\"':=\ ]{{1,4}}[\w.-]+
    | (?:request|req|trace|pid|ref)[-_\ :=\#]{{1,2}}(?=[\w-]{{0,64}}\d)[\w-]+
    | (?:took|elapsed|uptime|duration|latency)\w{{0,8}}[\"':=\ ]{{1,4}}\d[\d.hms]*
    | (?:in|after|for)\ \d+\ ?(?:s|secs?|seconds?|m|mins?|minutes?)\b
    | (?:poll|check)\ \#\d+ | poll[\"':=\ ]{{1,4}}\d+
    | tmp[._]?\w{{6,10}}\b
    )""",
    re.VERBOSE | re.IGNORECASE,
)
_OPAQUE = (
    r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}|[0-9a-f]{12,}"
    r"|(?=[a-z]*\d+[a-z]+\d)[a-z\d]{6,}|[a-z]+[-_]\d{3,}"
)
# In an error, a long number or a mix of letters and digits is a reference and not a measure.
_REFERENCE = re.compile(rf"\b(?:{_OPAQUE}|\d{{4,}})\b", re.IGNORECASE)
# A number with no such label may be a count: queries are sent too.
_RECEIPT = re.compile(
    r"(?:(?:\b|_)s?id|(?-i:Id|ID)|number|receipt|confirmation|reference|seq(?:uence)?|offset)"
    r"[\"':=# ]{1,4}<?(?=[\w.@+/=-]{0,64}\d)[\w.@+/=-]+|[#/]\d+\b|\b[a-z]{2,8}_(?=[a-z]*\d)\w+"
    r"|\b(?:message|comment|ticket|issue|post|email|sent|posted|queued)(?: as)?[ :(]{1,2}\d+\b"
    rf"|\b(?:{_OPAQUE})\b|^\d+$",
    re.IGNORECASE,
)
_CONTENT = re.compile(r"(?:^|[._])(?:text|message|body|content|title|subject|comment|note)$")
_TAKES = re.compile(r"claim|next|(?<![a-z])(?:pop|take|pull|receive)|dequeue", re.IGNORECASE)
# Of each end of an output. Masking is dear, and noise sits in headers and footers.
_READ = 4000


def without_noise(text: str, *, failed: bool = False, receipt: bool = False) -> str:
    text = text.strip()
    if len(text) > 2 * _READ:
        head, tail = (without_noise(end, failed=failed) for end in (text[:_READ], text[-_READ:]))
        return head + text[_READ:-_READ] + tail
    if receipt:
        text = _RECEIPT.sub("", text)
    text = _PASSING.sub("", text)
    return _REFERENCE.sub("", text) if failed else text


def gets_receipt(call: Call) -> bool:
    """Whether the call hands something over, so that an id in reply only says "received"."""
    if call.read_only or _TAKES.search(f"{call.tool} {(call.script or '')[:200]}"):
        return False
    if call.effects & {"send", "pay", "book"}:
        return True
    return any(_CONTENT.search(leaf.name) for leaf in call.leaves)
