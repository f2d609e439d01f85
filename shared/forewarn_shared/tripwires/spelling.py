"""Rewrites folded text as plainly spelt words, with one separator between each two."""

import re
from collections.abc import Iterable
from functools import lru_cache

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
