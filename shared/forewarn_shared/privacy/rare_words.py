"""Who may read a word that a subject's run met: evidence decides, and not the word's shape.

A template shows whatever stands where code could stand, and a table or a program may be named
after a customer. So before a subject's template is served, each word outside the fixed list is
hidden, unless runs of several subjects have met it. The stored template and its signature stay
as they are, so a word can come and go with the evidence.
"""

import re
from collections.abc import Container, Iterator
from functools import lru_cache
from http import HTTPStatus
from itertools import islice

from forewarn_shared.hashing import digest
from forewarn_shared.templates.slots import SLOT, restorable
from forewarn_shared.templates.vocabulary import NAMES, WORD, is_listed
from forewarn_shared.text import normal_text

# A word that this many subjects have met says nothing about one of them.
SEVERAL_SUBJECTS = 3
# How many words one step can add to the evidence.
_MOST_WORDS = 64
_HIGHEST_EXIT_CODE = 255
_STATUSES = frozenset(map(int, HTTPStatus))
# A name such as `acme-db` or `1.24.3` is one word: its parts may each be common when it is not.
_TOKEN = re.compile(rf"{SLOT.pattern}|(?P<word>{WORD.pattern}(?:[._+-]+{WORD.pattern})*)")


def rare_words(*texts: str) -> Iterator[int]:
    """The hashes of the words that are outside the fixed list."""
    for text in texts:
        for token in _TOKEN.finditer(text):
            if token["word"] and (rare := _hash_if_rare(token["word"])) is not None:
                yield rare


def words_met(*texts: str) -> tuple[int, ...]:
    """What one step adds to the evidence. The first texts have the first claim."""
    return tuple(islice(dict.fromkeys(rare_words(*texts)), _MOST_WORDS))


def hide_rare_words(template: str, allowed: Container[int], call: str) -> str:
    """Masks each rare word whose hash is not `allowed`.

    `call` is the template of the call that failed. Its words get a slot that a reader whose own
    call holds the same word can fill. Other words get no hash, so that they cannot be guessed.
    """
    held = f" {' '.join(WORD.findall(SLOT.sub('0', call).casefold()))} "

    def shown(token: re.Match[str]) -> str:
        word = token["word"]
        if not word or (rare := _hash_if_rare(word)) is None or rare in allowed:
            return token[0]
        pieces = WORD.findall(word.casefold())
        if all(piece.isdecimal() for piece in pieces):
            return "<n>"
        may_fill = f" {' '.join(pieces)} " in held and word.casefold() not in NAMES
        return restorable("value", pieces) if may_fill else "<value>"

    return _TOKEN.sub(shown, template)


@lru_cache(maxsize=8192)
def _hash_if_rare(word: str) -> int | None:
    if word.isdecimal() and len(word) < 4:
        listed = int(word) <= _HIGHEST_EXIT_CODE or int(word) in _STATUSES
    else:
        listed = is_listed(word)
    return None if listed else digest("word", normal_text(word))
