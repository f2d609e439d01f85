"""Text in other scripts, matched by its characters: near-copies agree, and nothing else does."""

import hashlib
import re
import unicodedata
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby, pairwise

import numpy as np

from forewarn_shared.text import normal_text
from forewarn_workers.embedders.contract import Vectors, script_of
from forewarn_workers.meaning import values
from forewarn_workers.meaning.alignment import Difference
from forewarn_workers.meaning.lexicon import lines, words

_CHINESE = {word: first for first, *rest in lines("chinese.txt") for word in (first, *rest)}
_UNSPACED = words("CJK THAI LAO KHMER MYANMAR")
_HAN_WORD = re.compile("|".join(sorted(_CHINESE.keys() - {"-"}, key=len, reverse=True)) + "|.")
_NEGATION = re.compile(
    r"不|ない|ません|ずに|るな$|ไม่|อย่า|ห้าม|않|금지|마세요|말것"
    r"|\b(?:не|нет|ни|без|нельзя|никогда|δεν|μην|لا|لن|لم|לא|אל|안|못|नहीं|मत|not|never|no)\b"
)
_POLITE = words("の を は が пожалуйста please the")
_NUMBER = re.compile(r"\d+(?:[.,]\d+)*|[一二两三四五六七八九十百千万亿]")
_NUMBERED = re.compile(r"(订单|工单|用户|进程|编号|注文|заказ|тикет)号?\s*\d{3,}")
# Added to a rule, these change it; most other characters only fill it out.
_DECISIVE = words("前 后 所有 只 仅 除 反 取 消 停 止 备份 检查 测试 生产 强 免 拒 防")
_MOST_ADDED = 0.34


@dataclass(frozen=True)
class Characters:
    units: tuple[str, ...]
    """Words, or single characters in scripts that do not mark where words end."""

    @property
    def negations(self) -> int:
        return len(_NEGATION.findall(_spell(self.units)))

    @property
    def numbers(self) -> list[str]:
        return [unit for unit in self.units if _NUMBER.fullmatch(unit)]

    def overlap(self, other: "Characters") -> float:
        return SequenceMatcher(None, self.units, other.units, autojunk=False).quick_ratio()

    def difference(self, other: "Characters") -> Difference | None:
        if self.negations != other.negations:
            return Difference("negation", "only one of them is negated")
        lost, new = _without(self.units, other.units), _without(other.units, self.units)
        if lost and new:
            return Difference("wording", f'"{_spell(new)}" instead of "{_spell(lost)}"')
        extra = lost or new
        # In a language that we cannot read, any added word may be the one that says "not".
        is_filling = all(_is_han(unit) and unit not in _DECISIVE for unit in extra)
        is_small = len(extra) <= _MOST_ADDED * max(len(self.units), len(other.units))
        # The last noun says what is meant: "the database" is not "the database log".
        is_suffix = bool(extra) and extra[-1] == (self if lost else other).units[-1]
        if is_suffix or not (is_filling and is_small) or self.numbers != other.numbers:
            changed = _spell(extra or other.numbers)
            return Difference("wording", f'the step {"drops" if lost else "has"} "{changed}"')
        if _exchanges(_without(self.units, lost), _without(other.units, new)):
            return Difference("order", "the same words in other places")
        return None

    def vector(self, dimensions: int) -> Vectors:
        """Hashed n-grams. Random signs keep it near-orthogonal to the model's own vectors."""
        parts = [unit[i : i + 3] for unit in self.units for i in range(len(unit) - 2)]
        parts += map(" ".join, pairwise(self.units))
        grams = dict.fromkeys(parts, 0.5) | dict.fromkeys(self.units, 1.0)
        vector = np.zeros(dimensions, dtype=np.float32)
        for gram, weight in grams.items():
            number = int.from_bytes(hashlib.blake2b(gram.encode(), digest_size=8).digest())
            vector[(number >> 1) % dimensions] += weight if number & 1 else -weight
        if not vector.any():
            vector[0] = 1
        vector /= np.linalg.norm(vector)
        return vector


def is_other_script(text: str) -> bool:
    if text.isascii():
        return not any(map(str.isalpha, text))
    letters = [letter for letter in text if letter.isalpha()]
    other = sum(not letter.isascii() and script_of(letter) != "LATIN" for letter in letters)
    return not letters or other > 0.15 * len(letters)


def read_characters(text: str) -> Characters:
    text = values.mask_ids(_NUMBERED.sub(r"\1 ", normal_text(text))).replace(values.ID, " ")
    units: list[str] = []
    for kind, group in groupby(text, _kind):
        run = "".join(group)
        if kind == "unspaced":
            units += [_CHINESE.get(word, word) for word in _HAN_WORD.findall(run)]
        elif kind == "spaced":
            units.append(run.strip("."))
    kept = [unit for unit in units if unit and unit != "-" and unit not in _POLITE]
    return Characters(tuple(kept or text.split()))


def _kind(character: str) -> str:
    if script_of(character) in _UNSPACED and unicodedata.category(character)[0] in "LM":
        return "unspaced"
    is_kept = unicodedata.category(character)[0] in "LMNS" or character in "./-_*%"
    return "spaced" if is_kept else "gap"


def _is_han(unit: str) -> bool:
    return unicodedata.name(unit[0], "").startswith("CJK")


def _spell(units: tuple[str, ...] | list[str]) -> str:
    spaced = (unit if _kind(unit[0]) == "unspaced" else f" {unit} " for unit in units)
    return " ".join("".join(spaced).split())


def _without(units: tuple[str, ...], others: tuple[str, ...] | list[str]) -> list[str]:
    left = list(units)
    for unit in others:
        if unit in left:
            left.remove(unit)
    return left


def _exchanges(ours: list[str], theirs: list[str]) -> bool:
    """Moving one phrase rewords a rule; two that trade places around a third reverse it."""
    while ours and ours[0] == theirs[0]:
        ours, theirs = ours[1:], theirs[1:]
    while ours and ours[-1] == theirs[-1]:
        ours, theirs = ours[:-1], theirs[:-1]
    if {"前", "后", "到"}.intersection(ours):
        return True
    return bool(ours) and not any(ours[i:] + ours[:i] == theirs for i in range(len(ours)))
