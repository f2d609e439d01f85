"""What the user has asked for, and how much that leaves to the things that the agent reads."""

import re
from dataclasses import dataclass, field

from forewarn_shared.calls.effects import VERBS, Effect
from forewarn_shared.drift.effects import effects_in
from forewarn_shared.drift.wording import addresses, terms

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
