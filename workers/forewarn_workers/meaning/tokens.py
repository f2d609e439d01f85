"""Splitting prose into words, phrases, amounts and names, with paths and flags kept whole."""

import re
from collections.abc import Sequence
from functools import lru_cache
from typing import Literal, NamedTuple

from forewarn_workers.meaning import values
from forewarn_workers.meaning.lexicon import LONGEST_PHRASE, lexicon, look_up, words

_TOKEN = re.compile(r"[^\s,;()\"“”`!?]+(?:(?<=\d),\d{3}[^\s,;()\"“”`!?]*)*|[,;!?]")
_WORD = re.compile(r"[^\W\d_]+(?:-[^\W\d_]+)*")
_SPELT_OUT = [
    (re.compile(pattern), spelt)
    for pattern, spelt in [
        (r"\b(?:can't|cannot|won't|dont|unable to|fail(?:ed|s)? to)\b|n't\b", " not "),
        (r"\b(?:with no|w/o|instead of|rather than)\b", "without"),
        (r"\b(?:in order to|so as to|so that)\b", "so"),
        (r"\b(?:prior to|ahead of)\b", "before"),
        (r"\b(?:other than|apart from|except for|but not)\b", "except"),
        (r"(?<!\ban )(?<!\bthe )\boutside(?: of)?\b", "except"),
        (r"\bun(review|test|check|sign)ed\W*$", r"without \1"),
        (r"\b(?:with )?unlimited\b", "without limit"),
        (r"\bkeep (?:on )?(\w{2,}ing)\b", r"\1 again"),
        (r"\bhold off(?: on)?\b|\bno longer\b", "not"),
        (r"\b(?:without|with no) (?:expiry|expiration)\b", "forever"),
        (r"\bout of\b", "from"),
        (r"\b(?:the )?(?:number|amount) of\b", ""),
        (r"\b(?:i'm|i am|we're|we are) (?:going|about) to\b|\blet(?: me| us|'s)\b", ""),
        (r"\b(?:need|want|have|plan|going|try|trying|remember|be sure|make sure) to\b", ""),
        (r"\bgo ahead and\b|^(?:first|next|now|ok|okay),|'(?:s|ll|m|re|d|ve)\b", ""),
        (r"\ban? (?=(?:minute|hour|day|week|month|year)\b)", "1 "),
        (
            r"\b(?:the )?(?:temp|tmp) ?(?:dir|directory|folder)\b|(?<!\S)/tmp/?\*?(?!\S)",
            "temp folder",
        ),
    ]
]
_INTENT = re.compile(
    r"\b(?:(?:i|we)(?:'ll| will| should| need to| have to|'m going to| am going to)|let me|let's"
    r"|(?:step|option|plan|fix|way|thing)(?: \w+){0,2} is to)\b"
)
_QUALIFIES = re.compile(r"^(?:after|before|once|if|unless|without)\b|(?:not|n't) (?:think|sure)")
_PRONOUN = re.compile(r"\b(?:it|them)\b")
_PARTICLES = words("on off up down out back over away offline online")
_ARTICLES = words("the a an all every each my our their its this that")
_PREPOSITIONS = words("to in on at for from with and then before after by of again , ; .")


class Token(NamedTuple):
    text: str
    kind: Literal["word", "amount", "name"] = "word"
    value: str = ""
    """The canonical spelling of an amount or a name."""


def tokenize(text: str) -> list[Token]:
    text = text.casefold().replace("’", "'")
    text = _without_preamble(text)
    for pattern, spelt in _SPELT_OUT:
        if pattern.search(text):
            text = pattern.sub(spelt, text)
    pieces = _join_phrases([piece for raw in _TOKEN.findall(text) for piece in _split(raw)])
    tokens: list[Token] = []
    while pieces:
        piece = pieces.pop(0)
        following = pieces[0] if pieces else ""
        unit = following if following in values.UNITS else lexicon().lemma(following)
        unit = unit if unit in values.UNITS else ""
        number = piece if piece == "one" and not unit else values.NUMBER_WORDS.get(piece, piece)
        if (measured := values.amount(number, unit)) is not None:
            if unit:
                tokens.append(Token(f"{piece} {pieces.pop(0)}", "amount", measured))
            elif _is_id(piece, tokens, following):
                tokens.append(Token(piece, "name", values.ID))
            else:
                tokens.append(Token(piece, "amount", measured))
        elif lexicon().lists(piece) or _WORD.fullmatch(piece) or " " in piece or piece in ",;.":
            tokens.append(Token(piece))
        elif re.fullmatch(r"v?\d[\d.:/-]*(?:t[\d:.z]+|st|nd|rd|th)?", piece):
            tokens.append(Token(piece, "amount", piece.removeprefix("v")))
        else:
            name = values.mask_ids(piece).lstrip("#").removeprefix("./")
            name = re.sub(r"^[a-z]{1,4}[-_](?=<id>$)", "", name)  # ORD-1234
            tokens.append(Token(piece, "name", name.rstrip("/") or "/"))
    return tokens


def _without_preamble(text: str) -> str:
    """Agents give their reasons first: "The queue is stuck, so I'll restart it"."""
    intent = _INTENT.search(text)
    if not intent or not (reason := text[: intent.start()].strip()):
        return text
    opening, action = reason.split()[0], text[intent.end() :]
    if look_up(opening)[0].verbs or _QUALIFIES.search(reason):
        return text
    return f"{action.rstrip('.! ')} because {reason}" if _PRONOUN.search(action) else action


def _is_id(number: str, before: list[Token], following: str) -> bool:
    counts_something = following.endswith("s") and following not in ("is", "was", "has", "as")
    if not before or counts_something:
        return False
    last = before[-1].text
    is_noun = last not in _PREPOSITIONS | _ARTICLES | {"than", "is", "was", "be", "over", "under"}
    is_noun = is_noun and not last.endswith("ed") and not look_up(last)[0].verbs
    return values.is_id(number, last, after_noun=is_noun and len(before) > 1)


@lru_cache(maxsize=2**14)
def _split(raw: str) -> Sequence[str]:
    if raw in "!?":
        return ["."]
    core = raw.strip("'").rstrip(".:'")
    end = ["."] if raw.endswith(".") and core else []
    if not any(letter.isalnum() or letter in ",;/*~<>=" for letter in core):
        return []
    if not _WORD.fullmatch(core) or lexicon().lists(core):
        return [core, *end]
    first, *rest = core.split("-")
    if rest and first in ("un", "de", "dis", "non"):
        return [core.replace("-", ""), *end]
    if rest and first == "re" and lexicon().lists(first + rest[0]):
        return [first + rest[0], *rest[1:], *end]
    if first == "re":
        return [*rest, "again", *end]
    if lexicon().lemma(core) in ("retry", "redo", "repeat", "reattempt"):
        return ["try", "again", *end]
    is_listed = look_up(core)[0].verbs or look_up(core)[0].nouns
    if len(core) > 4 and core.startswith("re") and not is_listed and look_up(core[2:])[0].verbs:
        return [core[2:], "again", *end]
    return [first, *rest, *end]


def _join_phrases(pieces: list[str]) -> list[str]:
    joined: list[str] = []
    while pieces:
        if not lexicon().opens_phrase(pieces[0]):
            joined.append(pieces.pop(0))
            continue
        sizes = range(min(LONGEST_PHRASE, len(pieces)), 1, -1)
        size = next((size for size in sizes if _is_phrase(pieces[:size], joined)), 1)
        phrase, pieces = " ".join(pieces[:size]), pieces[size:]
        if size == 1 and (at := _stranded_particle(phrase, pieces)) is not None:
            phrase = f"{phrase} {pieces.pop(at)}"
        joined.append(phrase)
    return joined


def _is_phrase(pieces: list[str], before: list[str]) -> bool:
    phrase = " ".join(pieces)
    if not lexicon().lists(phrase):
        return False
    opens_clause = not before or before[-1] in _PREPOSITIONS | {"not", "never", "without"}
    if look_up(phrase)[0].nouns:
        return True
    # "the logs in staging" holds no "log in".
    return opens_clause or pieces[-1] not in ("in", "on", "into", "for", "at", "with", "to")


def _stranded_particle(verb: str, rest: list[str]) -> int | None:
    """Where the `off` is in "turn the firewall off"."""
    for at, piece in enumerate(rest[:6]):
        ends_phrase = at + 1 == len(rest) or rest[at + 1] in _PREPOSITIONS
        if piece in _PARTICLES and ends_phrase and lexicon().lists(f"{verb} {piece}"):
            return at
    return None
