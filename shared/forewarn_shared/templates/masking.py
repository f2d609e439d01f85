"""Masks running text. A token is shown only when a rule here allows it."""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from http import HTTPStatus

from forewarn_shared.templates.slots import Echoes, Kind, restorable
from forewarn_shared.templates.vocabulary import (
    EXTENSION,
    MARKS,
    NAMES,
    WORD,
    is_identifier,
    is_plain,
    is_term,
    is_wording,
    private_spans,
)

# Places in a message that tell what stands there: the name of some code, a status, or data.


# These read the text just before a token, so each ends with an anchor.
BEFORE_PACKAGE = re.compile(
    r"(?i:module(?: named)?|package|distribution found for|requirement|import name|crate"
    r"""|wheel for|line \d+, in):? ['"`‘]?\Z|^ *(?:import|from) \Z""",
    re.MULTILINE,
)
BEFORE_SCHEMA = re.compile(
    r"(?i:\b(?:column|table|relation|constraint|attribute|argument|parameter|variable|function|field"
    r"|property|option|command|database|reference to|type|type name|class)|Error: name)"
    r"""s?:? ['"`‘]?\Z"""
)
BEFORE_MESSAGE = re.compile(
    r"""(?i:(?:^|[\s{,"'])(?:error_?)?(?:message|msg|errors?|details?|reason|code|type|hint)"""
    r"""|error_description)["']? ?[:=] ?\[?\Z|(?:Error|Exception)\(\Z"""
)
BEFORE_STATUS = re.compile(
    r"(?i:exit(?:ed)?(?: with)?(?: code| status)?|(?:status|error|return)[ _]?code|status|errno"
    r"""|http(?:/[\d.]+)?|\berror(?!:)|signal|sqlstate|["']code)["']?[:=]? ?[(\[]?\Z"""
)
AFTER_CODE = re.compile(
    r"""\((?!s\)|\d{3,}\))|: (?:command )?not found"""
    r"""|['"] (?:object|is not recognized|is not defined)"""
)
# What follows these is somebody, even with a bracket or "is not recognized" after it.
BEFORE_PERSON = re.compile(
    r"(?i:\b(?:user(?:name)?|customer|client|account|member|patient|guest|owner|tenant|login"
    r"""|(?:failed|denied|locked|found) for|by)):? ['"`‘]?\Z"""
)
# No class, property or variable can have a hyphen in its name.
BEFORE_SYMBOL = re.compile(r"""(?i:\b(?:class|property|variable|function)):? ['"`‘]?\Z""")
BEFORE_PROGRAM = re.compile(r"(?:sh: (?:(?:line )?\d+: )?|^\s*at |['\"])\Z", re.MULTILINE)

_PHRASES = "|".join(status.phrase for status in HTTPStatus)
AFTER_STATUS = re.compile(rf":? \(?(?:{_PHRASES}|(?:Client|Server) Error)")
# Capitals in mid-sentence mean a name, except in these.
TITLED = frozenset(re.findall(r"\w+", _PHRASES)) | frozenset(
    re.findall(
        r"\w+",
        "Error Errno Exception Warning None True False Python Java Docker Git Linux Redis Results "
        "Invalid Failed Denied Access Permission Connection Client File Traceback Unknown Missing "
        "Limit Exceeded Rate Token Expired Refused Email User Id Name Key Value Type I E",
    )
)
# Quoted text is data unless it is one of these.
QUOTED_SYNTAX = re.compile(
    r"[a-z]|str|int|float|bool|list|dict|tuple|set|bytes|string|number|object|array|None(?:Type)?"
    r"|null|undefined|ascii|newline|done|then|fi|do|(?:where|on|order|having|from) clause"
    r"|field list|group statement"
    r"|<(?:stdin|string|module)>|\[REDACTED\]|(?:[a-z]+ )?--help|--?[a-z]|[\W_]*"
)

# Everything in the last group that took part is data, however ordinary its words.
DATA = re.compile(
    r"^[ ]*+(\|.*\||[^\t\n]++\t.*\t.*|[^\s,]++(?:,[^\s,][^,\n]*+){2,})$"
    r"|(?i:\b(?:(?:first|last|full|user|customer)[ _]?name|customer|passenger|patient|recipient"
    r"|address|city|subject|body|title|note|memo|comment|dob)"
    r"|(?:^|[{,(] ?)name) ?[:=] ?(?!['\"])([^\n;]++)"
    r"|(?:row contains |\)=)\((.*)\)"
    r"|\b(\d{1,5} (?:\w+ ){1,3}(?i:street|st|road|rd|avenue|ave|lane|boulevard|square|court))\b"
    r"|(?i:\b(?:mrs?|ms|dr|dear)\.? )(\w+)",
    re.MULTILINE,
)

_Mask = tuple[int, int, Kind]
_LETTER = rf"[\w{MARKS}]"
_IN_PATH = rf"[\w{MARKS}.~+%@*-]"
_TOKEN = re.compile(
    rf"""(?P<simple>[a-z]++(?=[ ,\n]))
    | (?P<url>[A-Za-z+]{{2,12}}://[^\s'"`<>]*[^\s'"`<>.,:;)\]])
    | (?P<quoted>(?<!\w)(?:"(?>(?:[^"\\\n]|\\.)*)"?|'(?=[^\s'])[^\n]*?(?:'(?!\w)|$)
        |`[^`'\n]++[`']|[‘“«][^’”»\n]*+[’”»]?))
    | (?P<email>(?<![\w.+-])[\w{MARKS}.+'-]++(?:@|%40)[\w{MARKS}-]++(?:\.[\w-]++)*)
    | (?P<path>(?<!{_IN_PATH})(?:[A-Z]:(?=\\))?{_IN_PATH}*+(?>(?:(?:/|\\++(?=\w\w)){_IN_PATH}++)+))
    | (?P<atom>{_LETTER}++(?>(?:(?:[.'’+-]|(?<=\d)[,:](?=\d)){_LETTER}++)*))""",
    re.VERBOSE | re.MULTILINE,
)
_CONTRACTION = re.compile(r"(?:n?['’]t|['’](?:s|re|ve|ll|d|m))$")
_HOST = re.compile(r"\.(?:com|org|net|io|co|dev|app|example|local|internal|me|us|info)$")
_SENTENCE_START = re.compile(r"(?:^|[\n.:!?>\]\"'(\[{*×│-]|\d\))\s*\Z")
_GAP = re.compile(r"[\W_]{0,12}")
_LOOK_BACK = 32


def mask(text: str, echoes: Echoes, *, hashed: bool, kept: Sequence[tuple[int, int]] = ()) -> str:
    """Neighbouring masks become one slot, so not even the length of a name shows.

    What lies within one of the `kept` spans is shown.
    """
    merged: list[tuple[int, int, Kind, list[str]]] = []
    for start, end, kind in _Reader(text, echoes).masks(0, len(text)):
        if kept and any(first <= start and end <= last for first, last in kept):
            continue
        words = WORD.findall(text[start:end].casefold())
        if merged and _GAP.fullmatch(gap := text[merged[-1][1] : start]):
            first, _, earlier, before = merged[-1]
            if (
                echoes.holds(before + words)
                or gap in (" ", ", ", "', '", "-")
                or (gap == "/" and not echoes.holds(words) and not echoes.holds(before))
            ):
                merged[-1] = (first, end, kind if kind == earlier else "value", before + words)
                continue
        merged.append((start, end, kind, words))
    shown, done = [], 0
    for start, end, kind, words in merged:
        guessable = kind in ("email", "n") or (kind == "name" and len(words) == 1)
        if hashed and not guessable and echoes.may_be_hashed(words):
            # Only words are restored, so the punctuation around them stays outside the slot.
            found = list(WORD.finditer(text, start, end))
            start, end, slot = found[0].start(), found[-1].end(), restorable(kind, words)
        else:
            slot = f"<{kind}>"
        shown += [text[done:start], slot]
        done = end
    return "".join(shown) + text[done:]


class _Reader:
    def __init__(self, text: str, echoes: Echoes) -> None:
        self._text = text
        self._echoes = echoes
        # 1 where the text repeats the call, 2 where its place marks it as data.
        self._data = bytearray(len(text))
        for start, end in echoes.spans(text):
            self._data[start:end] = b"\1" * (end - start)
        for match in DATA.finditer(text):
            start, end = match.span(match.lastindex or 0)
            self._data[start:end] = b"\2" * (end - start)

    def masks(self, first: int, last: int) -> Iterator[_Mask]:
        for token in _TOKEN.finditer(self._text, first, last):
            group, word, (start, end) = token.lastgroup, token[0], token.span()
            if (
                group == "simple"
                and not self._data[start]
                and word not in NAMES
                and is_wording(word)
            ):
                continue
            if self._data[start] == 2:
                yield start, end, "value"
            elif group == "quoted":
                yield from self._quoted(start + 1, end - (len(word) > 1 and word[-1] in "\"'`’”»"))
            elif group == "email":
                yield start, end, "email"
            elif group in ("url", "path"):
                yield from self._path(start, start + len(word.rstrip(".")))
            elif self._is_shown(word, start, end):
                continue
            elif EXTENSION.search(word):
                yield from self._path(start, end)
            else:
                yield start, end, _kind(word)

    def _path(self, start: int, end: int) -> Iterator[_Mask]:
        path = self._text[start:end]
        if path.lower() not in ("and/or", "i/o", "n/a", "read/write", "http/1.1", "http/2"):
            yield from ((start + a, start + b, "path") for a, b in private_spans(path))

    def _quoted(self, start: int, end: int) -> Iterator[_Mask]:
        inner = self._text[start:end]
        if QUOTED_SYNTAX.fullmatch(inner) and (len(inner) < 6 or inner.isascii()):
            return
        name = inner.lstrip("-")
        if name.casefold() in self._echoes.shown or self._names_code(name, start, end):
            return
        if self._before(BEFORE_MESSAGE, start - 1) and (
            " " in inner or not self._text.endswith("(", 0, start - 1)
        ):
            yield from self.masks(start, end)
        elif re.match(r"[~.]{0,2}/|\w+://|[A-Z]:\\", inner) or EXTENSION.search(inner):
            yield from self._path(start, end)
        elif not (self._is_key(start, end) and is_plain(inner) and inner.lower() not in NAMES):
            yield start, end, "value" if " " in inner or inner.isalpha() else _kind(inner)

    def _is_key(self, start: int, end: int) -> bool:
        before = self._text[max(0, start - _LOOK_BACK) : start - 1].rstrip()
        if before.endswith("KeyError:"):
            return not any(self._data[start:end])
        return self._text[end + 1 : end + 2] == ":" and before.endswith(("{", ","))

    def _names_code(self, word: str, start: int, end: int) -> bool:
        """Whether this is a module, a column, a program or the like, which need not be wording."""
        if len(word) > 80 or not is_identifier(word) or word.lower() in NAMES:
            return False
        # Outside an import, a capitalised word is a person or a reference as likely as not.
        if (word.istitle() or word.isupper()) and "_" not in word and not is_plain(word):
            return self._text.endswith("module named '", 0, start)
        if self._before(BEFORE_PACKAGE, start):
            return True
        # A value that lost its quotes is reported as an unknown column or command.
        words = WORD.findall(word.casefold())
        if any(one in self._echoes.hidden and not is_wording(one) for one in words):
            return False
        quoted = self._text[start - 1 : start] in ("'", '"', "`", "‘")
        if self._before(BEFORE_SCHEMA, start):
            may_be_symbol = "-" not in word or not self._before(BEFORE_SYMBOL, start)
            return may_be_symbol and (quoted or "_" in word)
        after = AFTER_CODE.match(self._text, end)
        if after and not self._before(BEFORE_PERSON, start):
            return after[0] == "(" or self._before(BEFORE_PROGRAM, start)
        return False

    def _is_shown(self, word: str, start: int, end: int) -> bool:
        if word.isdecimal():
            if len(word) == 3 and AFTER_STATUS.match(self._text, end):
                return True
            if len(word) < 3 and re.match(r" [A-Za-z]+ \d{4}|[ /]\d", self._text[end : end + 16]):
                return False  # The start of a date or of a longer number.
            # Database errors have four digits, and a state in brackets after them.
            longest = 4 if self._text.startswith(" (", end) else 3
            return len(word) <= longest and self._before(BEFORE_STATUS, start)
        if len(word) > 80:
            return False
        lower = word.lower()
        if (lower in self._echoes.shown and lower not in NAMES) or is_term(word):
            return True
        if not any(self._data[start:end]) and (
            self._is_ordinary(word, start, end) or self._is_flag(word, start)
        ):
            return True
        return self._names_code(word, start, end)

    def _is_flag(self, word: str, start: int) -> bool:
        if self._text.endswith(" -", 0, start):
            return len(word) < 4 and word.isalpha() and is_identifier(word)
        return self._text.endswith(" --", 0, start) and word.islower() and is_identifier(word)

    def _is_ordinary(self, word: str, start: int, end: int) -> bool:
        if contraction := _CONTRACTION.search(word):
            word = word[: contraction.start()]
            if contraction[0][-1] == "t":
                return word.lower() in ("ca", "wo") or is_wording(word.lower())
        lower = word.lower()
        if not word.isalpha() or not (word.islower() or word.istitle() or word.isupper()):
            return (
                is_plain(word) and not _HOST.search(lower) and not re.search(r"[a-z]-[A-Z]", word)
            )
        if not is_wording(lower):
            return False
        if lower in NAMES:
            return (
                word.islower() and word not in self._echoes.hidden and self._in_wording(start, end)
            )
        if word.islower() or word in TITLED:
            return True
        if word.isupper():
            return len(word) > 1 and lower not in self._echoes.hidden
        return self._before(_SENTENCE_START, start)

    def _in_wording(self, start: int, end: int) -> bool:
        """Tells "it will fail" from "will okafor" and "3 may 1990" by the words on either side."""
        before = re.findall(r"(\w+) \Z", self._text[max(0, start - _LOOK_BACK) : start])
        after = re.findall(r"\A (\w+)", self._text[end : end + _LOOK_BACK])
        return all(
            is_wording(word) and word not in NAMES for word in map(str.lower, before + after)
        )

    def _before(self, pattern: re.Pattern[str], start: int) -> bool:
        return _ends_with(pattern, self._text[max(0, start - _LOOK_BACK) : start])


@lru_cache(maxsize=4096)
def _ends_with(pattern: re.Pattern[str], text: str) -> bool:
    # A fleet meets the same wording again and again, and these searches are the costly part.
    return bool(pattern.search(text))


def _kind(word: str) -> Kind:
    if re.fullmatch(r"[\d.,:+-]+(?:[a-z]{1,2}|[KMGT]i?B?)?", word):
        return "n"
    if re.search(r"\d", word):
        return "id"
    return "name" if word[:1].isupper() or not word.isascii() else "value"
