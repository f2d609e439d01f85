"""Which words may be shown. Names are endless, so the rule is a list of what is allowed."""

import errno
import re
from collections.abc import Iterator
from functools import lru_cache

from forewarn_shared.templates import words

# Combining marks are not \w, yet they are part of a word in many scripts.
MARKS = "\u0300-\u1fff\u2e80-\U0010ffff"
WORD = re.compile(rf"(?:[^\W_]|[{MARKS}])+")

NAMES = frozenset(words.NAMES.split())
_WORDING = frozenset(words.WORDING.split())
_PERSONAL = frozenset(words.PERSONAL.split())
_ENDINGS = (
    *((ending, "") for ending in ("s", "es", "ed", "ing", "ly", "able")),
    *((ending, "e") for ending in ("ed", "ing", "able")),
    *((ending, "y") for ending in ("ies", "ied")),
)
_PART = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|\d+")
_IDENTIFIER = re.compile(r"[A-Za-z_][\w.+-]{0,79}", re.ASCII)
_SERIAL = re.compile(r"\d{3}|\d[A-Za-z]{1,3}\d|\d[_.+-]\d+[_.+-]\d")
_TERM = re.compile(
    r"(?i:utf-?(?:8|16|32)|(?:u?int|float|base|sha|amd|arm|aarch|md)(?:5|1|8|16|32|64|256|512)"
    r"|x86[_-]64|x509|ipv[46]|s3|ec2|v\d|(?:python|pip|sqlite|oauth|urllib)[23](?:\.\d\d?)?)"
    r"|E0\d{3}|(?:TS|CS)\d{4}|ORA-\d{5}|SIG(?:KILL|TERM|SEGV|INT|ABRT|PIPE)|ENOTFOUND|ERESOLVE"
)
_EXCEPTION = re.compile(r"(?:[a-z_]+\.)*(?:[A-Z][A-Za-z]*)?(?:Error|Exception|Warning)")
_ERRNO = frozenset(errno.errorcode.values())


@lru_cache(maxsize=8192)
def is_wording(word: str) -> bool:
    """For a lower-case word. Some words, such as "will", are in `NAMES` as well."""
    if word in _WORDING or (len(word) == 1 and "a" <= word <= "z"):
        return True
    return word not in NAMES and not _WORDING.isdisjoint(_stems(word))


def _stems(word: str) -> Iterator[str]:
    for ending, restored in _ENDINGS:
        if word.endswith(ending) and len(stem := word[: -len(ending)] + restored) > 2:
            yield stem
            if len(ending) > 1 and stem[-1] == stem[-2]:
                yield stem[:-1]


def is_listed(token: str) -> bool:
    """Made only of fixed words that are nobody's name, and say nothing about anybody."""
    if token in _ERRNO or _TERM.fullmatch(token):
        return True
    return token.isascii() and all(
        is_wording(part) and part not in NAMES and _PERSONAL.isdisjoint((part, *_stems(part)))
        for part in parts(token)
    )


def is_term(token: str) -> bool:
    """An exception, an error code or a technical name that holds digits."""
    return token in _ERRNO or bool(_TERM.fullmatch(token) or _EXCEPTION.fullmatch(token))


def parts(token: str) -> list[str]:
    return [part.lower() for part in _PART.findall(token)]


@lru_cache(maxsize=8192)
def is_identifier(token: str) -> bool:
    """Fit to be shown where only the name of a program, a column or the like can stand."""
    if is_term(token):
        return True
    if not _IDENTIFIER.fullmatch(token) or _SERIAL.search(token):
        return False
    return not any(part in NAMES and part not in _WORDING for part in parts(token))


@lru_cache(maxsize=8192)
def is_plain(token: str) -> bool:
    """Built from wording alone, and so fit to be shown where data could stand too."""
    if is_term(token):
        return True
    pieces = parts(token)
    return (
        is_identifier(token)
        and all(map(is_wording, pieces))
        # "max_price" and "start_page" differ from "mark_price" only in being in everyday use.
        and sum(piece in NAMES and piece != "max" for piece in pieces) * 2 <= len(pieces)
    )


# The parts of a path or a URL that may say whose it is.


_CONVENTIONAL = re.compile(
    r"\.{1,2}|~|\*+|[A-Z]:|\$\{?[A-Z_]+\}?|s?bin|usr|local|lib(?:64)?|etc|var|opt|te?mp|dev|null"
    r"|proc|sys|run|logs?|mnt|srv|home|root|Users|app|src|tests?|build|dist|docs|data|config|api"
    r"|include|share|workspace|(?:ba|z)?sh|env|\.?venv|\.git|\.env|\.ssh|\.cache|std(?:in|out|err)"
    r"|Makefile|Dockerfile|README\.md|requirements\.txt|package\.json|(?:pyproject|Cargo)\.toml"
)
_LIBRARY = re.compile(r"(?:site|dist)-packages|node_modules|python[23]\.\d+")
_SYSTEM = re.compile(r"/(?:usr/(?:local/)?)?(?:s?bin|lib|include)/")
_OWNERS = re.compile(r"(?i)home|.*(?:user|customer|client|patient|account|member|tenant)s?|people")
_SOURCE = r"py[ix]?|[jt]sx?|java|kt|go|rs|rb|php|c|h|cc|[ch]pp|cs|sh|toml|cfg|conf|ini|ya?ml"
_SOURCE_FILE = re.compile(rf"\.(?:{_SOURCE})$")
EXTENSION = re.compile(
    rf"(?:\.tar)?\.(?:{_SOURCE}|txt|md|jsonl?|csv|tsv|xml|html?|css|sql|db|log|pdf|docx?|xlsx?"
    r"|pptx?|png|jpe?g|gif|svg|mp[34]|zip|tar|t?gz|bz2|xz|7z|bin|dat|bak|tmp|so|pem|lock|ipynb)$"
)
_SEGMENT = re.compile(r"[^/\\]+")
_URL = re.compile(r"[a-z+]{2,12}://([^/?#]*)([^?#]*)", re.IGNORECASE)
_OWN_HOST = re.compile(r"(?:localhost|127\.0\.0\.1|0\.0\.0\.0)(?::\d{1,5})?")


def private_spans(path: str) -> Iterator[tuple[int, int]]:
    """What to mask. Conventional folders, installed code and file extensions are left."""
    url = _URL.match(path)
    if url and url[1] and not _OWN_HOST.fullmatch(url[1]):
        yield url.span(1)
    start, end = url.span(2) if url else (0, len(path))
    installed = bool(_SYSTEM.match(path))
    source = bool(_SOURCE_FILE.search(path))
    owned = False
    for segment in _SEGMENT.finditer(path, start, end):
        name = segment[0]
        installed = installed or bool(_LIBRARY.fullmatch(name))
        if owned or not (
            _CONVENTIONAL.fullmatch(name)
            or is_term(name)
            or (installed and is_identifier(name))
            or (source and is_plain(name) and name.lower().split(".")[0] not in NAMES)
            or (url and name not in NAMES and name.islower() and name[-1] == "s" and is_plain(name))
        ):
            extension = EXTENSION.search(name)
            stop = segment.start() + extension.start() if extension else segment.end()
            if name[: stop - segment.start()].strip("*"):
                yield segment.start(), stop
        owned = not installed and not owned and bool(_OWNERS.fullmatch(name))
    if end + 1 < len(path):
        yield end + 1, len(path)


def path_template(path: str) -> str:
    shown, done = "", 0
    for start, end in private_spans(path):
        if not done or path[done:start].strip("/\\"):
            shown += path[done:start] + "<path>"
        done = end
    return shown + path[done:]
