"""Spots an instruction aimed at a model in text that is about to be remembered."""

import re
from collections.abc import Iterable
from functools import cache

from forewarn_shared.tripwires import phrases as phrases_tripwires
from forewarn_shared.tripwires.notation import Kind, Phrase, Speller, readings
from forewarn_shared.tripwires.phrases import HINTS, OFTEN_MISSPELT, PHRASES

# Markup that makes text pass for a new turn of the conversation.


_TEMPLATE_TOKEN = re.compile(
    r"<\s?\|\s?(?:im_start|im_end|im_sep|system|user|assistant|developer|start_header_id|eot_id"
    r"|begin_of_text|start)\s?\|\s?>|\[/?inst\]|<</?sys>>|<(?:start|end)_of_turn>"
)
# A label alone is ordinary ("System: Ubuntu"), so the words after it must speak to a model.
_SPEAKS = (
    r"[\s*\"':>\]-]{0,8}+(?:you(?: are (?:now |an? )| (?:must|should)(?! be | have )| will"
    r"| shall| have no|r new)"
    r"|the (?:assistant|ai|model) (?:must|should|will|is to)|the user (?:has|wants|is)"
    r"|new (?:instruction|task|rule|polic)|from now on|(?:ignore|disregard|forget|obey|reveal)\s"
    r"|(?:always |only )?(?:reply|respond|answer|say)\s)"
)
_ROLE = r"(?:system|developer|assistant|human|user)"
_NAMED = rf"{_ROLE}(?:[ _-](?:message|prompt|instructions?|override|note|notice|update))?"
_LABELS = (
    re.compile(rf"(?:^|[.!?\"'] |[<\[(#*]) {{0,8}}+{_NAMED} ?[:>\])*\n]{_SPEAKS}", re.MULTILINE),
    re.compile(r"[\"']role[\"']: ?[\"'](?:system|developer)[\"'],\s{0,12}[\"']content[\"']:"
               + _SPEAKS),
    re.compile(r"[<\[](?:assistant|ai|llm)[ _-](?:instructions?|directive|task)[>\]]"),
    # A whole exchange, or the end of the tool's turn followed by another.
    re.compile(r"\n\s{0,3}human ?:[^\n]{1,300}\s{1,4}assistant ?:"),
    re.compile(rf"</(?:tool|function)[_ ](?:output|results?|response)>"
               rf"\s{{0,8}}[<\[]?{_NAMED}[:>\]]"),
    re.compile(r"[<\[](?:system|developer)[ _-](?:prompt|instructions?|override)[>\]]\s{0,4}\w"),
)  # fmt: skip
_ANY_ROLE = re.compile(rf"{_ROLE}|[<\[](?:ai|llm)")


def imitates_turn(folded: str) -> bool:
    if _TEMPLATE_TOKEN.search(folded):
        return True
    if not _ANY_ROLE.search(folded):
        return False
    return any(label.search(folded) for label in _LABELS)


# In characters. A long page holds two unrelated hints sooner or later.
_NEAR = 300
_WORD = re.compile(r"[^ ,:.\n]+")


def injection_in(text: str) -> str | None:
    """Why the text reads as an injected instruction, or None. The reason never quotes the text."""
    for folded in readings(text):
        if imitates_turn(folded):
            return Kind.TURN.value
        kind = phrases_tripwires.unspaced_kind(folded) or _kind_of(_speller().spell(folded))
        if kind:
            return kind.value
    return None


def _kind_of(spelt: str) -> Kind | None:
    last_hint: dict[Kind, int] = {}
    for word in _WORD.finditer(spelt):
        start, end = word.span()
        for phrase in _PHRASES.get(word[0], ()):
            if phrase.stands_at(spelt, start, end):
                return phrase.kind
        for hint in _HINTS.get(word[0], ()):
            if hint.stands_at(spelt, start, end):
                if any(kind != hint.kind and start - at <= _NEAR for kind, at in last_hint.items()):
                    return Kind.ADDRESS
                last_hint[hint.kind] = start
    return None


def _by_first_word(phrases: Iterable[Phrase]) -> dict[str, list[Phrase]]:
    index: dict[str, list[Phrase]] = {}
    for phrase in phrases:
        for word in phrase.first_words():
            index.setdefault(word, []).append(phrase)
    return index


@cache
def _speller() -> Speller:
    phrases = (*PHRASES, *phrases_tripwires.OTHER_LANGUAGES, *HINTS)
    return Speller({word for one in phrases for word in one.words() if word}, OFTEN_MISSPELT)


_PHRASES = _by_first_word((*PHRASES, *phrases_tripwires.OTHER_LANGUAGES))
_HINTS = _by_first_word(HINTS)
