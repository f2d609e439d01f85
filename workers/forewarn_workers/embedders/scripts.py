"""Which writing systems a model can read, judged by its vocabulary."""

import unicodedata
from collections import Counter
from functools import lru_cache
from typing import Any

from forewarn_shared.text import visible_text
from forewarn_workers.embedders.contract import MAX_CHARACTERS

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
