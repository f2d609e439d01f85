"""What every embedder promises, and the steps that they share to keep it."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from forewarn_shared.errors import Unavailable
from forewarn_shared.text import visible_text

Vectors = NDArray[np.float32]

MAX_TOKENS = 128
MAX_CHARACTERS = 2000


class EmbedderError(Unavailable):
    """An embedder could not be loaded, or gave an unusable answer."""


class Embedder(Protocol):
    name: str
    """The vector space. Both backends give one model the same name."""
    dimensions: int

    def embed(self, texts: Sequence[str]) -> Vectors:
        """One unit-length row for each text, whatever else is in the batch. Thread-safe."""

    def reads(self, text: str) -> bool:
        """False when the model's vector for this text would mean nothing."""


def clip(text: str) -> str:
    """Cap the length, and replace the lone surrogates that tokenizers refuse."""
    return text[:MAX_CHARACTERS].encode(errors="replace").decode()


def unit_rows(rows: Vectors) -> Vectors:
    lengths = np.linalg.norm(rows, axis=1, keepdims=True)
    return np.ascontiguousarray(rows / np.maximum(lengths, 1e-12), dtype=np.float32)


def summary(error: BaseException) -> str:
    """A library's error, which may run to paragraphs, as part of one line."""
    first_line = next(iter(str(error).strip().splitlines()), "")
    return f"{type(error).__name__}: {first_line[:160]}".rstrip(":. ")


# Which writing systems a model can read, judged by its vocabulary.


# English vocabularies hold stray letters of other scripts (BERT's has under 500 Chinese entries),
# so a text can be free of unknown tokens and still mean nothing to the model.
_LEAST_TOKENS = 1000
_MOST_UNREAD = 0.15


@lru_cache(maxsize=2**15)
def script_of(letter: str) -> str:
    name = unicodedata.name(letter, "").replace("-", " ").partition(" ")[0]
    return "CJK" if name in ("HIRAGANA", "KATAKANA", "IDEOGRAPHIC") else name


class Scripts:
    def __init__(self, tokenizer: Any) -> None:
        """Takes a `tokenizers.Tokenizer`."""
        # Decoded, because byte-level vocabularies spell every script in Latin letters.
        ids = [[number] for token, number in tokenizer.get_vocab().items() if not token.isascii()]
        counts = Counter(
            script_of(token[-1]) for token in tokenizer.decode_batch(ids) if token[-1:].isalpha()
        )
        self._known = {"LATIN"} | {name for name, n in counts.items() if n >= _LEAST_TOKENS}

    def cover(self, text: str) -> bool:
        text = visible_text(text[:MAX_CHARACTERS])
        letters = [letter for letter in text if letter.isalpha()]
        unread = sum(script_of(letter) not in self._known for letter in letters)
        return bool(letters) and unread <= _MOST_UNREAD * len(letters)
