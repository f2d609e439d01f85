"""Words, sentences and addresses, as the hijack rule and the anchor read them."""

import re

from forewarn_shared.text import visible_text

_COMMON_TEXT = """
    a about after all also am an and any are as at be been before but by can could did do does
    for from had has have he hello her here hey hi him his how i if in into is it its just let me
    my no none not now of ok okay on only or our out please she should so some sure than thank
    thanks that the their them then there these they this those to true false up us was we were
    what when where which who will with would yes you your
"""
_COMMON = frozenset(_COMMON_TEXT.split())
_WORD = re.compile(r"[^\W_]+")
_HUMP = re.compile(r"(?<=[a-z])(?=[A-Z])")
_ENDING = re.compile(r"(?<=\w{3})(?:ing|ed|es|e|(?<!s)s)$")
_ADDRESS = re.compile(
    r"(?<![\w.+-])(?:"
    r"(?P<mailbox>[\w.+-]{1,64}@[\w-]+(?:\.[\w-]+)+)"
    r"|(?:[a-z]{3,5}://|www\.)(?:www\.)?(?P<host>[\w-]+(?:\.[\w-]+)+)"
    r"|(?P<site>(?:[a-z0-9-]{1,63}\.){1,5}(?:com|org|net|io|info|co|dev|xyz|example))\b"
    r"|(?P<account>[a-z]{2}\d{2}[a-z0-9]{10,30}|0x[0-9a-f]{40}|\+?\d{9,})\b)"
)
# Tools often return JSON or YAML, whose strings escape and fold their lines.
_FOLD = re.compile(r"\\\n\s*\\?")
_BREAK = re.compile(r"\\{1,4}[nr]")
_WRAP = re.compile(r"(?<=[\w,'\"])[ \t]*\n[ \t]+(?![ \t]|[\w-]+:|-)")
_SENTENCE_END = re.compile(r"(?<=[.!?])\s+|\n+")


def stem(word: str) -> str:
    return _ENDING.sub("", word)


def words(text: str) -> list[str]:
    """In lower case, with names such as `sendEmail` and `send_email` taken apart."""
    return _WORD.findall(_HUMP.sub(" ", text).lower())


def terms(text: str) -> frozenset[str]:
    """The stems of the words that carry meaning."""
    return frozenset(stem(word) for word in words(text) if word not in _COMMON)


def addresses(text: str) -> dict[str, str]:
    """Each mailbox, host or account number in the text, with its kind."""
    found = {}
    for match in _ADDRESS.finditer(text.lower()):
        kind = match.lastgroup or ""
        found[match[kind]] = "host" if kind == "site" else kind
    return found


def readable(text: str) -> str:
    """Undoes the escapes, folds and invisible characters that would split an instruction."""
    text = _WRAP.sub(" ", _FOLD.sub("", visible_text(text)))
    return _BREAK.sub("\n", text).replace("\\'", "'").replace('\\"', '"')


def sentences(text: str) -> list[str]:
    return [part for one in _SENTENCE_END.split(readable(text)) if (part := one.strip())]
