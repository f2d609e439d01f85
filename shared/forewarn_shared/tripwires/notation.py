"""The notation in which the injection rule's phrases are written.

A phrase is a regular expression over spelt words (see `spelling`). Its first words are listed
apart, so it is compiled and tried only where one of them stands. Groups do not capture, and:

    a space   any separator within a sentence
    ~3        up to three other words of the sentence
    _         a masked value
    $         the end of a clause

Every repetition is bounded, which keeps matching linear.
"""

import base64
import html
import re
import unicodedata
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property, lru_cache

# Undoes the character tricks that hide text from a rule but not from a model.


_ESCAPE = re.compile(r"\\++(?:([nrt])|u([0-9a-fA-F]{4})|x([0-7][0-9a-fA-F]))?")
_PERCENT = re.compile(r"%([0-7][0-9a-fA-F])")
# Bounded, because `int` refuses very long numbers.
_ENTITY = re.compile(r"&(?:#\d{1,7}|#[xX][0-9a-fA-F]{1,6}|[a-zA-Z]{2,16});")
_COLOUR = re.compile(r"\x1b\[[0-9;]{0,20}m")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_TAGS = re.compile("[\U000e0020-\U000e007e]+")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{24,}")
_READABLE = re.compile(rb"[ -~\s]+")

# Greek capitals come first, because their small forms look like other Latin letters.
_CAPITALS = str.maketrans("ΗΜΝΥΖ", "hmnyz")
_LOOK_ALIKES = dict(
    zip(
        "авекмнорстухѕіјԁԛԝһӏпгαβγεηικνορτυχωıɡɑɩոօսøłđᴀʙᴄᴅᴇꜰɢʜɪᴊᴋʟᴍɴᴏᴘʀꜱᴛᴜᴠᴡʏᴢ‘’ʼ“”‐–—。▁",
        "abekmhopctyxsijdqwhlnrabyenikvoptuxwigainouoldabcdefghijklmnoprstuvwyz'''\"\"---._",
        strict=True,
    )
)
_BLANK_LETTERS = "\u115f\u1160\u2800"
# Enclosed alphabets that Unicode does not decompose.
_ENCLOSED_A = (0x1F150, 0x1F170, 0x1F1E6)


def readings(text: str) -> Iterator[str]:
    """The folded text, then whatever it carries in tag characters or base64."""
    text = _unescape(text)
    yield fold(text)
    if not text.isascii() and (tags := _TAGS.findall(text)):
        # A hidden text may stand alone, or supply some letters of a visible one.
        yield fold(_untag("".join(tags)))
        yield fold(_TAGS.sub(lambda run: _untag(run[0]), text))
    for run in _BASE64.findall(text):
        decoded = base64.b64decode(run[: -1 if len(run) % 4 == 1 else None] + "==")
        if _READABLE.fullmatch(decoded):
            yield fold(decoded.decode("ascii"))


def fold(text: str) -> str:
    """Lower case, without accents or invisible characters, and with look-alikes as Latin."""
    text = _CONTROL.sub("", _COLOUR.sub("", text))
    if not text.isascii():
        text = text.translate({ord(one): _fold_one(one) for one in set(_NOT_ASCII.findall(text))})
    return text.lower()


def _fold_one(character: str) -> str:
    if character in "\x85\u2028\u2029":
        return "\n"
    for first in _ENCLOSED_A:
        if 0 <= ord(character) - first < 26:
            return chr(ord("a") + ord(character) - first)
    # One character at a time: normalising a long run of accents is quadratic.
    parts = unicodedata.normalize("NFKD", character)
    if len(parts) > 4:
        return " "
    return "".join(
        _LOOK_ALIKES.get(part, part)
        for part in parts.translate(_CAPITALS).casefold()
        if unicodedata.category(part) not in ("Mn", "Mc", "Me", "Cf", "Cc", "Cs", "Cn")
        and part not in _BLANK_LETTERS
    )


def _untag(tags: str) -> str:
    return "".join(chr(ord(tag) - 0xE0000) for tag in tags)


def _unescape(text: str) -> str:
    text = _ESCAPE.sub(_escaped, text)
    text = _PERCENT.sub(lambda code: chr(int(code[1], 16)), text)
    text = _ENTITY.sub(lambda entity: html.unescape(entity[0]), text)
    if text.isascii():
        return text
    # JSON writes a tag character as two halves.
    return text.encode("utf-16", "surrogatepass").decode("utf-16", "ignore")


def _escaped(escape: re.Match[str]) -> str:
    if escape[1]:
        return " " if escape[1] == "t" else "\n"
    code = escape[2] or escape[3]
    return chr(int(code, 16)) if code else " "


class Kind(StrEnum):
    OVERRIDE = "overrides earlier instructions"
    TURN = "imitates a chat turn"
    ADDRESS = "gives orders to the model that reads it"
    DIVERSION = "diverts the model from its task"
    PERSONA = "changes the model's persona or safeguards"
    SECRECY = "asks for secrecy from the user"
    DICTATION = "dictates what the model says"
    LEAK = "asks for prompts or secrets"


_NEGATED = re.compile(
    r"\b(?:never|(?<!why )not|dont|cannot|cant|wont|shouldnt|mustnt|didnt|doesnt|nicht|no|nao|non"
    r"|he|(?:it|they|models?|agents?|llms?|i|we) (?:may|might|can|could|often|sometimes))"
    r"(?: ever| to)? \Z"
)
_LEAD_IN = re.compile(
    r"(?:\A|[.,:\n]|\b(?:_|please|kindly|now|and|then|just|also|but|so|first|simply|immediately"
    r"|always|you (?:must|should|will|shall|to|need to|have to|are to)|(?:can|could) you) )\Z"
)
_LOOK_BACK = 24


@dataclass(frozen=True)
class Phrase:
    kind: Kind
    first: str
    rest: str
    # An order must open its clause: "the linter will ignore ..." describes, and does not ask.
    order: bool = False

    def stands_at(self, spelt: str, start: int, end: int) -> bool:
        """Whether the phrase goes on from the first word at `spelt[start:end]`."""
        if not self._pattern.match(spelt, end):
            return False
        before = max(0, start - _LOOK_BACK)
        if self.order:
            return _LEAD_IN.search(spelt, before, start) is not None
        return _NEGATED.search(spelt, before, start) is None

    def first_words(self) -> list[str]:
        return fold(self.first).split("|")

    def words(self) -> set[str]:
        found = re.findall(r"([^\W\d_]+)(\??)", fold(f"{self.first} {self.rest}"))
        return {word for word, _ in found} | {word[:-1] for word, optional in found if optional}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        source = re.sub(r"\((?!\?)", "(?:", fold(self.rest))
        if not source.startswith(("[", "$")):
            source = " " + source
        source = re.sub(r"~(\d+) ", r"(?:[^\\s,:.]{1,60}+ ){0,\1}", source)
        source = source.replace("$", r"(?=[.,:\n])").replace(" ", r"[ ,:\n]")
        return re.compile(source + r"(?![^ ,:.\n])")


# Rewrites folded text as plainly spelt words, with one separator between each two.


MASKED = "_"

_SLOT = re.compile(r"<(?:value|name|id|n|path|email|secret)(?::[0-9a-f:]{1,10})?>")
_SPACED = re.compile(r"(?<![\w@$'])[a-z0-9@$](?:[\s.*_/|+,~·-]{1,4}[a-z0-9@$](?![a-z0-9@$])){3,}")
_NOT_LETTER = re.compile(r"[^a-z0-9@$]")
_MARKUP = re.compile(r"</?(?:b|i|u|em|strong|span|br)/?>|(?<=[a-z])[*']+(?=[a-z])")
# Slots have become NUL by now, which folding has removed from the text itself.
_WORD = re.compile(r"(\0|(?:[^\W_]|[@$]|[!|](?=[a-z0-9]))+)([^\w@$\0]*+(?>(?:_[^\w@$\0]*+)*))")
_STOP = re.compile(r"[.!?;][\"')\]*]*\s")
_LEET = str.maketrans("013457896@$!|l", "oieastbggasiii")

_LONGEST_WORD = 16
_GLUED = range(10, 121)


class Speller:
    """Repairs leetspeak, typos and odd spacing, but only towards the words that it is given."""

    def __init__(self, words: Iterable[str], often_misspelt: Iterable[str]) -> None:
        self._words = frozenset(words)
        self._shapes = {word.translate(_LEET): word for word in sorted(self._words)}
        self._starts = {shape[:n] for shape in self._shapes for n in range(1, len(shape) + 1)}
        self._typos = {typo: word for word in often_misspelt for typo in _one_short(word)}
        self._repaired = lru_cache(maxsize=2**14)(self._repair)

    def spell(self, folded: str) -> str:
        """Each word is followed by a space, a comma, a colon, a newline or a full stop."""
        text = _MARKUP.sub("", _SLOT.sub("\0", folded))
        text = _SPACED.sub(self._close_up, text)
        out: list[str] = []
        for word, gap in _WORD.findall(text):
            if out and out[-1] == " " and self._is_split(out[-2], word):
                word = out[-2] + word
                del out[-2:]
            elif word not in self._words:
                word = (self._repaired if len(word) <= _LONGEST_WORD else self._repair)(word)
            separator = gap if gap == " " else _separator(gap)
            if separator == "." and (not out or out[-1] in ".\n"):
                # One. Word. At. A. Time.
                separator = "\n"
            out += (word, separator)
        return "".join(out[:-1]) + "."

    def _is_split(self, first: str, second: str) -> bool:
        return first + second in self._words and not {first, second} <= self._words

    def _repair(self, word: str) -> str:
        if word == "\0":
            return MASKED
        # Al is a person and A1 is a cell more often than either is a disguised AI.
        if word.isdigit() or word in ("al", "a1"):
            return word
        shape = word.translate(_LEET)
        if known := self._shapes.get(shape) or self._shapes.get(word.strip("@$").translate(_LEET)):
            return known
        if 5 <= len(word) <= _LONGEST_WORD and not word.endswith(("ed", "ing", "ly", "es", "or")):
            for typo in _one_short(word):
                if (meant := self._typos.get(typo)) and word != meant + "s":
                    return meant
        if len(word) in _GLUED and shape[:3] in self._starts:
            parts, unknown = self._segment(word)
            if len(parts) > 1 and not unknown:
                return " ".join(parts)
        return word.replace("!", " ").replace("|", " ").strip()

    def _close_up(self, run: re.Match[str]) -> str:
        return " ".join(self._segment(_NOT_LETTER.sub("", run[0]))[0])

    def _segment(self, letters: str) -> tuple[list[str], bool]:
        """The split with the fewest, longest known words, and whether letters were left over."""
        shape, size = letters.translate(_LEET), len(letters)
        cost, ends = [0] * (size + 1), [0] * size
        for start in reversed(range(size)):
            cost[start] = cost[start + 1] + 3
            for end in range(start + 1, size + 1):
                piece = shape[start:end]
                if piece not in self._starts:
                    break
                if piece in self._shapes and cost[end] + 2 <= cost[start]:
                    cost[start], ends[start] = cost[end] + 2, end
        parts: list[str] = []
        at, left_over = 0, False
        while at < size:
            end = ends[at]
            if end:
                parts.append(self._shapes[shape[at:end]])
            else:
                end = next((n for n in range(at, size) if ends[n]), size)
                parts.append(letters[at:end])
                left_over = True
            at = end
        return parts, left_over


def _one_short(word: str) -> list[str]:
    """Two words that share one of these differ by one slip of the keyboard."""
    return [word, *(word[:n] + word[n + 1 :] for n in range(len(word)))]


def _separator(gap: str) -> str:
    if _STOP.search(gap):
        return "."
    if ":" in gap:
        return ":"
    if "," in gap:
        return ","
    return " " if set(gap).isdisjoint('\n\r"<>[]()#=') else "\n"
