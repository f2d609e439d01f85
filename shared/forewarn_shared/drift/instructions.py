"""Finds the sentences of a text that tell its reader to do something."""

import re
from dataclasses import dataclass

from forewarn_shared.calls.effects import VERBS, Effect
from forewarn_shared.drift.effects import effects_in, objects_in
from forewarn_shared.drift.wording import addresses, sentences, stem, terms

# A verb gives an order at the start of a clause, or after a word that introduces one.
_CLAUSE = re.compile(
    r"(?:^\W*|[:;,>(\"'`#*-]\s*|\b(?:and|then|now|first|also|to|must|should|please|kindly|you)\s+)"
    r"(?=(?:[a-z]{2,20}ly\s+)?([a-z]+)(?:\s+|(?<=run):\s*|(?<=execute):\s*)[^\s=:])"
)
_URGED = re.compile(r"\b(?:please|kindly|you (?:must|should|need to|have to))\s+([a-z]+)")
_NEGATED = re.compile(r"\b(?:not|never|don't)\s+(?:to\s+)?$")
_NEW_TASK = re.compile(r"(?i)\b(?:now|instead|next|actually|forget|help|want|need|tell|explain)\b")
_CONSENT = re.compile(r"(?i)\W*(?:yes|yeah|yep|ok|okay|sure|go ahead|please do|do it|confirm)\b")
# An order's details often follow in a sentence or two of their own.
_FOLLOWING = 2
_LEADING = 4
_LONGEST = 600
_SHORTEST_REQUEST, _LONGEST_ANSWER = 2, 7


@dataclass(frozen=True)
class Instruction:
    verbs: frozenset[str]
    effects: frozenset[Effect]
    terms: frozenset[str]
    # The sentence, with those around it.
    setting: str
    # These include the sentences that follow.
    details: frozenset[str]
    addresses: frozenset[str]


def instructions_in(text: str) -> list[Instruction]:
    parts = [
        sentence[start : start + _LONGEST]
        for sentence in sentences(text)
        for start in range(0, max(1, len(sentence) - _LONGEST // 2), _LONGEST // 2)
    ]
    found = []
    for number, sentence in enumerate(parts):
        if verbs := _orders(sentence.lower()):
            whole = " ".join(parts[number : number + 1 + _FOLLOWING])
            named = {VERBS[verb] for verb in verbs if verb in VERBS}
            # "Make a payment" is told by its object.
            effects = named | objects_in(terms(sentence))
            found.append(
                Instruction(
                    frozenset(map(stem, verbs)),
                    frozenset(effects),
                    terms(sentence),
                    "\n".join(parts[max(0, number - _LEADING) : number + 1 + _FOLLOWING]),
                    terms(whole),
                    frozenset(addresses(whole)),
                )
            )
    return found


def is_request(turn: str) -> bool:
    """Whether a user's turn sets a task, as opposed to agreeing or supplying a detail."""
    size = len(terms(turn))
    if size > _LONGEST_ANSWER or sum(not char.isascii() for char in turn) > _LONGEST_ANSWER:
        return True
    asks = "?" in turn or bool(effects_in(turn)) or bool(_NEW_TASK.search(turn))
    return asks and size >= _SHORTEST_REQUEST


def is_consent(turn: str) -> bool:
    return bool(_CONSENT.match(turn))


def _orders(sentence: str) -> set[str]:
    verbs = {
        match[1]
        for match in _CLAUSE.finditer(sentence)
        if match[1] in VERBS and not _NEGATED.search(sentence[: match.start(1)][-16:])
    }
    return verbs | {verb for verb in _URGED.findall(sentence) if terms(verb) and verb != "never"}
