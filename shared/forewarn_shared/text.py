"""When two texts count as the same: for lessons, facts, search and erasure alike."""

import re
import unicodedata

# Unicode's default ignorable code points, which a reader does not see. The two selectors that
# choose how an emoji is drawn are not among them here, since they do change what is seen.
_INVISIBLE = re.compile(
    "[\u00ad\u034f\u061c\u115f\u1160\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u202a-\u202e"
    "\u2060-\u206f\u3164\ufe00-\ufe0d\ufeff\uffa0\ufff0-\ufffb\U0001bca0-\U0001bca3"
    "\U0001d173-\U0001d17a\U000e0000-\U000e0fff]"
)


def visible_text(text: str) -> str:
    """In one Unicode form (NFKC) and without invisible characters. Case and lines are kept."""
    return text if text.isascii() else unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))


def normal_text(text: str) -> str:
    """`visible_text`, with case folded and one space between words."""
    return " ".join(visible_text(text).casefold().split())
