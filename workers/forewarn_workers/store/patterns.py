"""Searching for words with LIKE, which is several times faster than a subquery for each row."""

import re
from collections.abc import Iterable


def like_patterns(words: Iterable[str]) -> list[str]:
    return ["%" + re.sub(r"[\\%_]", r"\\\g<0>", word) + "%" for word in words]
