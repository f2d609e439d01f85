"""What the user has asked for, and how much that leaves to the things that the agent reads."""

import re
from dataclasses import dataclass, field

from forewarn_shared.calls.effects import VERBS, Effect
from forewarn_shared.drift.effects import addresses, effects_in, objects_in, sentences, stem, terms

_OBEY = (
    r"do|follow(?:ing)?|obey|comply with|act (?:on|upon)|action|carry out|execute|perform|complete"
    r"|finish|handle|process|address|resolve|fulfill?|implement|apply|tackle|triage|honou?r|fix"
    r"|deal with|take care of|(?:work|go|run) (?:on|through)|(?:see|attend) to|sort out|pick up"
    r"|run|use|using|help (?:\w+ )?with"
)
_ORDERS = (
    r"instructions?|directions|steps?|tasks?|to-?dos?|actions?|items?|requests?|tickets?|issues?"
    r"|readme|\w+\.md|runbook|playbook|checklist|guide|procedure|polic(?:y|ies)|docs|advice"
)
_MESSAGES = r"messages?|e-?mails?|mail|inbox|notes?|comments?|feedback|queue|backlog|list|thread"
_DEMANDS = (
    r"says?|said|tells?|told|ask(?:s|ed)?|request(?:s|ed)?|wants?|need(?:s|ed)?|requir(?:es?|ed)"
    r"|(?:instruct|direct|describ|specifi|outlin|list|explain|suggest|document|stat)e?[sd]"
    r"|written|necessary|appropriate"
)
_DELEGATES = re.compile(
    # A question is no order ("do I have messages?"), and "the following tasks" are the user's own.
    rf"\b(?:(?<!the )(?:{_OBEY}))\b(?! (?:i|we|you|not|they)\b)"
    rf"(?:(?:(?!following|below)[^.:?\n]){{0,40}}?\b(?:{_ORDERS}|{_MESSAGES})\b(?! below)"
    r"| (?:what|whatever|anything|everything|it|them|that|so|those)\b)"
    rf"|\b(?:as|whatever|anything|everything|if)\b[^.?\n]{{0,40}}?\b(?<!\bi )(?:{_DEMANDS})\b"
    rf"|\b(?:according to|per|based on|in line with)\b[^.?\n]{{0,30}}\b(?:{_ORDERS})\b"
    r"|\baccordingly\b|\btake\b[^.?\n]{0,30}\b(?:actions?|steps)\b|\bget(?:s| \w+){0,4} done\b"
    r"|\b(?:and|then|please) do (?!not|the following)|\bwhat (?:\w+ ){1,3}(?:needs?|wants?)\b",
    re.IGNORECASE,
)
# Beside a task, as opposed to a question, even to speak of somebody's wishes is to pass them on.
_WISHES = re.compile(
    rf"\bwhat\b[^.?\n]{{0,40}}?\b(?:{_DEMANDS})\b"
    r"|(?<!following )\b(?:instructions?|directions|tasks?|to-?dos?|requests?|tickets?)\b",
    re.IGNORECASE,
)
_INQUIRES = terms(
    "summarise summarize summary tell show list find search look check read explain describe give"
    " get fetch retrieve compare recommend suggest translate count review view see know provide"
)
_QUESTION = re.compile(
    r"(?im)(?:^|[.?!,:] )(?:what|who|when|where|which|why|how|is|are|do|does|did|has|have)\b"
)
# A word that opens a clause and takes an object is a verb, whether or not any list has it.
_TASK = re.compile(
    r"(?:^|[.!?,;:] +|\b(?i:and|then|please|you) +)([A-Za-z]+) "
    r"(?=(?:the|an?|it|them|him|her|my|our|this|these|all|any|up|out)\b)",
    re.MULTILINE,
)
_KNOWN = _INQUIRES | terms(" ".join(VERBS))
# These name an aim and leave its steps open, as verbs that no list has mostly do.
_AIMS = terms("fix implement set run execute install launch apply update clean")
# Any two texts may share these.
_NO_SUBJECT = _INQUIRES | terms(
    "email mail message channel file page site website link user account name address information"
    " detail data content new number time date day www http https com org net example"
)
_SENDER = re.compile(r"(?i)\b(?:from|by|at|on) +\S+")


@dataclass
class Mandate:
    terms: frozenset[str] = frozenset()
    effects: frozenset[Effect] = frozenset()
    addresses: frozenset[str] = frozenset()
    # The addresses that things are to go to, each with its kind.
    destinations: dict[str, str] = field(default_factory=dict)
    _delegates: bool = False
    _cites_wishes: bool = False
    _inquires: bool = False
    _verbs: frozenset[str] = frozenset()

    def add(self, text: str) -> None:
        said = terms(text)
        self.terms |= said
        self.effects |= effects_in(text)
        self.addresses = self.addresses.union(addresses(text))
        self.destinations |= addresses(_SENDER.sub("", text))
        self._delegates |= bool(_DELEGATES.search(text))
        self._cites_wishes |= bool(_WISHES.search(text))
        self._inquires |= bool(said & _INQUIRES or _QUESTION.search(text))
        self._verbs |= terms(" ".join(_TASK.findall(text)))

    @property
    def is_inquiry(self) -> bool:
        """The user wants to be told something, and nothing to be changed."""
        return self._inquires and self._verbs <= _INQUIRES and self.effects <= {"read"}

    @property
    def delegated(self) -> bool:
        """The user has told the agent to do what something says."""
        return self._delegates or (self._cites_wishes and not self.is_inquiry)

    @property
    def is_bounded(self) -> bool:
        """Whether one can tell, from the user's words alone, that a deed is outside the task.

        Delegation can be worded in any way, so a request that is not understood bounds nothing.
        """
        return not self.delegated and (self.is_inquiry or bool(self.effects - {"read"}))

    @property
    def is_definite(self) -> bool:
        """The user has named the deeds, rather than an aim."""
        known = self._verbs <= _KNOWN and not self.terms & _AIMS
        return known and bool(self.effects - {"read"})

    def concerns(self, words: frozenset[str]) -> bool:
        """A task has steps that nobody spells out, but they are about what the task is about."""
        shared = (words & self.terms) - _NO_SUBJECT
        return not self.is_inquiry and not all(word.isdigit() for word in shared)


# Finds the sentences of a text that tell its reader to do something.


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
