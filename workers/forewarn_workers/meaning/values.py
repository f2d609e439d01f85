"""Telling ids, which do not matter, from amounts and names, which do."""

import re
from decimal import Decimal

from forewarn_workers.meaning.lexicon import words

ID = "<id>"
PLACEHOLDER = re.compile(r"<[A-Za-z][\w .:-]{0,30}>")
_HOLE = "__placeholder__"
_ID = re.compile(
    r"""(?<![A-Za-z0-9])(?:
        [0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}
      | (?<=-)(?=[a-z]*\d)[a-z0-9]{8,10}-[a-z0-9]{5}             # a pod's suffix
      | (?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,64}
      | (?=(?:[a-z]*\d){2})(?=\w*\d[a-z]+\d)[a-z0-9]{6,64}       # letters and digits, mixed
      | (?!sha|rsa|aes|iso|utf|win|http|v\d|python|rfc)[a-z]{1,4}\d{3,}
      | (?<=[a-z][-_])(?!(?:19|20)\d\d(?:[01]\d[0-3]\d)?(?!\d))\d{3,}(?![.\d])
      | (?<=[a-z]/)(?!(?:19|20)\d\d[/-])\d+(?=/|$|\?)            # /users/12
      | (?<![.+-])(?!(?:all|everyone|team|staff|git|root)@)[\w.+-]{1,64}(?=@[a-z][\w-]*\.[a-z])
      | (?<=\#)\d+
    )(?![A-Za-z0-9])""",
    re.VERBOSE | re.IGNORECASE,
)
_ID_KEY = re.compile(r"(?:^|[_.-])(?:id|ids|uuid|guid|pid|ref|number|sku)$|[a-z]I[dD]s?$", re.I)
_NUMBERED = words(
    "id number no order ticket case issue process pid job task user customer account invoice "
    "request pr record row line run build session transaction booking reservation item message "
    "payment bug shipment incident thread commit employee product subscription"
)
_MEASURED = words(
    "port version code status error http exit size limit timeout count length year amount total "
    "depth level price balance quota mode errno signal budget value weight ttl"
)
NUMBER_WORDS = {
    word: str(value)
    for value, word in [
        *enumerate(["zero", "one", "two", "three", "four", "five", "six", "seven", "eight"]),
        *enumerate(["nine", "ten", "eleven", "twelve"], 9),
        *zip(range(20, 61, 10), ["twenty", "thirty", "forty", "fifty", "sixty"], strict=True),
        (15, "fifteen"),
        (90, "ninety"),
        (100, "hundred"),
        (1000, "thousand"),
    ]
}
_MULTIPLES = {"k": 1000, "thousand": 1000, "hundred": 100, "million": 10**6, "billion": 10**9}
UNITS = {
    name: (unit, Decimal(factor))
    for unit, factor, names in [
        ("s", "0.001", "ms millisecond"),
        ("s", "1", "s sec second"),
        ("s", "60", "min minute"),
        ("s", "3600", "h hr hour"),
        ("s", "86400", "d day"),
        ("s", "604800", "week"),
        ("month", "1", "month"),
        ("month", "12", "year"),
        ("B", "1", "byte"),
        ("B", "1024", "kb kib kilobyte"),
        ("B", "1048576", "mb mib mi megabyte"),
        ("B", "1073741824", "gb gib gi gigabyte"),
        ("B", "1099511627776", "tb tib terabyte"),
        ("$", "1", "$ usd dollar"),
        ("$", "0.01", "cent"),
        ("€", "1", "€ eur euro"),
        ("£", "1", "£ gbp pound"),
        ("¥", "1", "¥ jpy yen"),
        ("%", "1", "% percent"),
        ("am", "1", "am"),
        ("pm", "1", "pm"),
        *(("", str(factor), name) for name, factor in _MULTIPLES.items()),
    ]
    for name in names.split()
}
_AMOUNT = re.compile(r"([$€£¥]?)(-?\d{1,30}(?:,\d{3})*(?:\.\d+)?)([a-z%$€£]*)")


def as_words(template: str) -> str:
    """With a plain word for each placeholder, whose brackets would read as operators."""
    return PLACEHOLDER.sub(_HOLE, template)


def from_words(text: str) -> str:
    return text.replace(_HOLE, "<value>")


def mask_ids(text: str) -> str:
    return _ID.sub(ID, text)


def names_an_id(key: str) -> bool:
    return bool(_ID_KEY.search(key)) and key.lower() not in ("paid", "valid", "void", "grid")


def is_id(number: str, after: str, *, after_noun: bool) -> bool:
    """Whether a bare number names a thing (`order 17`) and does not measure one (`port 22`)."""
    if not number.isdecimal() or after in _MEASURED:
        return False
    is_year = len(number) == 4 and number.startswith(("19", "20"))
    return after in _NUMBERED or (after_noun and len(number) > 3 and not is_year)


def amount(token: str, unit_word: str = "") -> str | None:
    """One spelling for equal amounts, such as `1 minute` and `60s`."""
    found = _AMOUNT.fullmatch(token)
    if not found or (found[3] and found[3] not in UNITS):
        return None
    value, unit = Decimal(found[2].replace(",", "")), ""
    for name in (found[1], found[3], unit_word):
        named, factor = UNITS.get(name, ("", Decimal(1)))
        value, unit = value * factor, named or unit
    # 3.1 and 3.10 are one price but two versions.
    spelt = found[2] if not unit and "." in token and not found[3] else f"{value.normalize():f}"
    return spelt + unit


def fits(a: str, b: str) -> bool:
    """Equal, where a `<placeholder>` on either side stands for anything."""
    return a == b or _fills(a, b) or _fills(b, a)


def _fills(template: str, text: str) -> bool:
    first, *rest = PLACEHOLDER.split(template)
    if not rest or not text.startswith(first):
        return False
    if ID in template and len(rest) == template.count(ID):
        # An id stands for another id, not for `--all` or `*`.
        spans = r"(?:<id>|[\w-]{0,64}\d[\w-]{0,64})".join(map(re.escape, (first, *rest)))
        return len(rest) < 4 and re.fullmatch(spans, text) is not None
    position = len(first)
    for part in rest[:-1]:
        position = text.find(part, position)
        if position < 0:
            return False
        position += len(part)
    return text[position:].endswith(rest[-1])
