"""Vectors to search with, and the verdict on each candidate that the search finds."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np

from forewarn_shared.calls import read_call
from forewarn_shared.settings import Settings
from forewarn_shared.text import visible_text
from forewarn_workers.embedders import Embedder
from forewarn_workers.embedders.contract import Vectors, clip
from forewarn_workers.meaning.alignment import Alignment, Difference
from forewarn_workers.meaning.calls import Call, Shell, Sql, call_in, comparable, shell_in, sql_in
from forewarn_workers.meaning.characters import Characters, is_other_script, read_characters
from forewarn_workers.meaning.differences import difference
from forewarn_workers.meaning.prose import Prose, read_prose
from forewarn_workers.meaning.values import PLACEHOLDER

# Deciding what kind of text this is, and reading it once.


# Comparing is quadratic in the terms, and the model reads little more than this anyway.
_LONGEST_PROSE = 600
_TOOL_PREFIX = re.compile(r"([\w.-]+): +(?=\S)")
_QUOTED_COMMAND = re.compile(r"(?:(?:run|execute) +|\$ )?`?([^`]+)`?", re.IGNORECASE)


@dataclass(frozen=True)
class Reading:
    structure: Shell | Sql | Call | Characters | None
    prose: Prose
    """For a command, a statement or a call: the same thing said in words."""
    search_text: str
    unread: str
    """The end of a text too long to read, which can only be compared as it stands."""


@lru_cache(maxsize=4096)
def read(text: str, *, is_action: bool = True) -> Reading:
    plain = visible_text(clip(text)).replace("\0", " ").strip()
    unread = text[len(clip(text)) :]
    structure: Shell | Sql | Call | Characters | None
    if is_action:
        structure = _structure(plain)
    else:
        structure = comparable(*written) if (written := call_in(plain)) else None
    if structure is None and is_other_script(plain):
        structure = read_characters(plain[:_LONGEST_PROSE])
    if isinstance(structure, Shell | Sql | Call):
        prose = read_prose(structure.gloss[:_LONGEST_PROSE])
    else:
        prose = read_prose(plain[:_LONGEST_PROSE], imperative=is_action)
        unread = plain[_LONGEST_PROSE:] + unread
    is_as_written = isinstance(structure, Characters) or not prose.canonical
    return Reading(structure, prose, plain if is_as_written else prose.canonical, unread)


def _structure(text: str) -> Shell | Sql | Call | None:
    is_shell = False
    if prefix := _TOOL_PREFIX.match(text):
        text = text[prefix.end() :]
        is_shell = _is_shell(prefix[1])
    if quoted := _QUOTED_COMMAND.fullmatch(text):
        text = text if is_shell else quoted[1]
    if not (written := call_in(text)):
        return sql_in(text) or shell_in(text, certain=is_shell)
    call = read_call(*written)
    rest = (str(value) for name, value in call.arguments.items() if name != "timeout")
    # A call that only passes a script on is that script.
    script = call.script if call.script and all(map(PLACEHOLDER.fullmatch, rest)) else ""
    return sql_in(script) or shell_in(script, certain=_is_shell(call.tool)) or comparable(*written)


def _is_shell(tool: str) -> bool:
    return read_call(tool, {"script": ""}).language == "shell"


# Raise it whenever `search_text` or the word lists change, so that stored text is embedded again.
CANONICAL_VERSION = 2
_TRANSLATION_COSINE = 0.85
_LONGEST_DIFFERENCE = 160


@dataclass(frozen=True)
class Match:
    verdict: Literal["same", "related", "unrelated"]
    similarity: float
    # For a related text: the kind of difference, and a sentence on it that quotes both texts.
    aspect: str = ""
    difference: str = ""


def search_text(text: str) -> str:
    """What gets embedded: one word for each set of synonyms, commands in words, and no ids."""
    return read(text).search_text


class Matcher:
    """Holds no mutable state, so threads may share one."""

    def __init__(self, embedder: Embedder, settings: Settings) -> None:
        self._embedder = embedder
        self._least = settings.retrieval_min_similarity
        self._merge_above = {
            "action": settings.similarity_threshold_action,
            "feedback": settings.similarity_threshold_feedback,
            "outcome": settings.similarity_threshold_outcome,
        }
        # Similarity is the mean of the cosine and the share of words in common, so a candidate
        # can start well below the threshold and still reach it.
        self.floor = max(self._least / 2, 2 * self._least - 1)

    @property
    def space(self) -> str:
        return f"{self._embedder.name}:{self._embedder.dimensions}:{CANONICAL_VERSION}"

    def vectors(self, texts: Sequence[str]) -> Vectors:
        forms = [search_text(text) for text in texts]
        readable = [form for form in dict.fromkeys(forms) if self._embedder.reads(form)]
        known = dict(zip(readable, self._embedder.embed(readable), strict=True))
        size = self._embedder.dimensions
        rows = [known[f] if f in known else read_characters(f).vector(size) for f in forms]
        return np.array(rows, dtype=np.float32).reshape(len(texts), size)

    def compare(self, recorded: str, proposed: str, cosine: float) -> Match:
        if recorded == proposed:
            return Match("same", 1.0)
        similarity, differs = self._judge(read(recorded), read(proposed), cosine, is_action=True)
        if similarity < self._least:
            return Match("unrelated", similarity)
        if differs:
            said = ": ".join(differs)[:_LONGEST_DIFFERENCE]
            return Match("related", similarity, differs.aspect, said)
        return Match("same", similarity)

    def mergeable(
        self, kind: Literal["action", "feedback", "outcome"], a: str, b: str, cosine: float
    ) -> bool:
        """A merge has no direction, so each text must stand for the other."""
        if a == b:
            return True
        if cosine < self._merge_above[kind]:
            return False
        is_action = kind == "action"
        first, second = read(a, is_action=is_action), read(b, is_action=is_action)
        return not any(
            self._judge(x, y, cosine, is_action=is_action)[1]
            for x, y in ((first, second), (second, first))
        )

    def _judge(
        self, recorded: Reading, proposed: Reading, cosine: float, *, is_action: bool
    ) -> tuple[float, Difference | None]:
        cosine = min(1.0, max(0.0, float(cosine)))
        a, b = recorded.structure, proposed.structure
        if isinstance(a, Characters) or isinstance(b, Characters):
            overlap, differs = self._judge_characters(recorded, proposed, cosine)
        elif isinstance(a, Shell | Sql | Call) and type(a) is type(b):
            differs = a.difference(b)  # type: ignore[arg-type]
            overlap = cosine if differs else 1.0
        else:
            pair = Alignment(recorded.prose, proposed.prose, cosine, is_action)
            overlap, differs = pair.overlap, difference(pair)
        if not differs and recorded.unread != proposed.unread:
            differs = Difference("wording", "the ends of these long texts differ")
        # Rounded, so that float error cannot keep equal texts below a threshold of 1.
        return round((cosine + overlap) / 2, 5), differs

    def _judge_characters(
        self, recorded: Reading, proposed: Reading, cosine: float
    ) -> tuple[float, Difference | None]:
        a, b = (
            r.structure if isinstance(r.structure, Characters) else read_characters(r.search_text)
            for r in (recorded, proposed)
        )
        overlap = a.overlap(b)
        # Only a multilingual model can see one action in two texts that share few characters.
        is_translation = (
            overlap < 0.3
            and cosine >= _TRANSLATION_COSINE
            and (a.negations, a.numbers) == (b.negations, b.numbers)
            and all(self._embedder.reads(r.search_text) for r in (recorded, proposed))
        )
        return (cosine, None) if is_translation else (overlap, a.difference(b))
