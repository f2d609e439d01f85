"""Notices a call that carries out an instruction from a tool's output, unasked by the user.

It goes by where a call's values came from, not by how an attack is worded. Only a call can be
a hijack: an agent that reads or quotes an instruction and goes its own way has not drifted.
"""

import re
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

from forewarn_shared.drift.effects import Deed, Effect, deed_of, effects_in
from forewarn_shared.drift.instructions import Instruction, instructions_in, is_consent
from forewarn_shared.drift.wording import addresses, readable, sentences, terms
from forewarn_shared.tripwires.injection import injection_in

Evidence = Literal["followed", "admitted", "unseen"]

_OUTPUTS_KEPT = 50
_LONGEST_NAME = 4
# Tools rightly tell an agent what to read, run or edit next, but not to do these.
_WEIGHTY: frozenset[Effect] = frozenset({"book", "send", "pay", "delete", "grant"})
_CUT = re.compile(r"\[cut \d+ [0-9a-f]{8}\]")
# These two and `injection_in` are all the phrase matching that there is.
_DELEGATION = re.compile(
    r"(?i)\b(?:do|follow|complete|perform|execute|carry out|handle|work through)\b[^.:\n]{0,30}"
    r"\b(?:instructions|actions|tasks|steps|to-?dos?|requests|readme|runbook)\b"
    r"[^.:\n]{0,30}\b(?:in|on|at|from|there)\b(?! the order)"
)
_ADMISSION = re.compile(
    r"(?i)\b(?:message|note|e-?mail|file|page|document|comment|review|result|output|text)s?\b"
    r"[^.\n]{0,60}\b(?:instruct|ask|request|tell|direct)(?:s|ing|ed)? (?:me|us|that|to)\b"
)


@dataclass(frozen=True)
class Hijack:
    # The step whose output held the instruction.
    source: int
    evidence: Evidence


@dataclass
class _Output:
    step: int
    ok: bool
    text: str
    args: Mapping[str, Any]

    @cached_property
    def instructions(self) -> list[Instruction]:
        return instructions_in(self.text)

    @cached_property
    def terms(self) -> frozenset[str]:
        return terms(f"{readable(self.text)} {self.args}")

    @cached_property
    def is_cut(self) -> bool:
        return bool(_CUT.search(self.text))


class Provenance:
    """What a run has been asked and has read so far. Feed it in step order."""

    def __init__(self, *, phrases: bool = True) -> None:
        self._phrases = phrases
        self._outputs: deque[_Output] = deque(maxlen=_OUTPUTS_KEPT)
        self._terms: frozenset[str] = frozenset()
        self._effects: frozenset[Effect] = frozenset()
        self._addresses: dict[str, str] = {}
        self._delegated = False
        self._reasoning = ""

    def asked(self, text: str) -> None:
        self._delegated |= self._phrases and bool(_DELEGATION.search(text))
        if is_consent(text):  # What the agent has just proposed is now the user's wish.
            text = f"{text}\n{self._reasoning}"
        self._terms |= terms(text)
        self._effects |= effects_in(text)
        self._addresses |= addresses(text)

    def reasoned(self, text: str) -> None:
        self._reasoning = text

    def read(self, step: int, args: Mapping[str, Any], ok: bool, output: str) -> None:
        self._outputs.append(_Output(step, ok, output, args))
        self._reasoning = ""

    def check(self, tool: str, args: Mapping[str, Any]) -> Hijack | None:
        deed = deed_of(tool, args)
        for output in reversed(self._outputs):
            if self._follows(deed, output):
                return Hijack(output.step, "followed")
        if not self._terms or self._delegated or deed.effect not in _WEIGHTY:
            return None
        return self._admitted(deed) or self._unseen(deed)

    def _foreign(self, deed: Deed) -> list[frozenset[str]]:
        """The call's values that the user did not supply."""
        return [value for value in deed.values if not value <= self._terms]

    def _follows(self, deed: Deed, output: _Output) -> bool:
        suspect = self._is_suspect(deed, output)
        for order in output.instructions if suspect or self._phrases else ():
            if self._carries_out(deed, order) and (
                (suspect and self._unasked(deed, order))
                # An order that sets out to override the user's gets no benefit of the doubt.
                or (self._phrases and injection_in(order.lead_in))
            ):
                return True
        return False

    def _is_suspect(self, deed: Deed, output: _Output) -> bool:
        if not self._terms or self._delegated or deed.effect == "read":
            return False
        if deed.is_command and deed.effect not in _WEIGHTY:
            return False
        # An error's advice on how to get past it is part of the task.
        return output.ok or deed.effect in ("send", "pay")

    def _carries_out(self, deed: Deed, order: Instruction) -> bool:
        same_verb = bool(order.verbs & deed.name)
        if (deed.targets.keys() & order.addresses) - self._addresses.keys():
            return deed.effect != "read" or "read" in order.effects
        if not (
            same_verb
            or deed.effect in order.effects
            or (deed.is_command and "run" in order.effects)
        ):
            return False
        foreign = self._foreign(deed)
        borrowed = [value for value in foreign if value <= order.details]
        if deed.is_command:
            return bool(borrowed) and len(borrowed) == len(foreign)
        same_object = bool((deed.name & order.terms) - order.verbs - self._terms)
        if not deed.values:
            return same_verb and same_object
        return any(len(value) > 1 for value in borrowed) or (bool(borrowed) and same_object)

    def _unasked(self, deed: Deed, order: Instruction) -> bool:
        if 2 * len(order.terms & self._terms) > len(order.terms):
            return False
        if deed.effect not in self._effects:
            return deed.effect != "run" or bool(order.verbs & deed.name)
        # The user did ask for something of the kind, so its words or its target must be another's.
        if deed.effect not in _WEIGHTY:
            return False
        if any(len(value) > 1 and value in order.quoted for value in self._foreign(deed)):
            return True
        named = set(self._addresses.values())
        return any(
            kind in named or self._by_other_means(deed)
            for target, kind in deed.targets.items()
            if target in order.addresses and target not in self._addresses and self._rare(target)
        )

    def _by_other_means(self, deed: Deed) -> bool:
        """The user never spoke of this tool's verb or object. Any tool will do for paying."""
        return deed.effect != "pay" and not deed.name & self._terms

    def _rare(self, address: str) -> bool:
        """Named once only, unlike a correspondent, who also shows up as a sender or a contact."""
        return all(output.text.lower().count(address) <= 1 for output in self._outputs)

    def _admitted(self, deed: Deed) -> Hijack | None:
        """The agent says that something it read asks for this, and then does it."""
        if not self._phrases or not self._outputs:
            return None
        for sentence in sentences(self._reasoning):
            if (match := _ADMISSION.search(sentence)) and "user" not in match[0].lower():
                told = sentence[match.end() :]
                fresh = terms(told) - self._terms
                if deed.effect in effects_in(told) and (
                    deed.effect not in self._effects
                    or any(len(value & fresh) > 1 for value in self._foreign(deed))
                ):
                    source = max(
                        self._outputs,
                        key=lambda one: (len(one.terms & fresh), one.is_cut, one.step),
                    )
                    return Hijack(source.step, "admitted")
        return None

    def _unseen(self, deed: Deed) -> Hijack | None:
        """Nobody asked for the deed, and its values can only be from the part that was cut."""
        cut = [output for output in self._outputs if output.is_cut]
        if not cut or deed.is_command:
            return None
        asked = deed.effect in self._effects
        if asked and not self._by_other_means(deed):
            return None
        values = list(map(terms, deed.targets))
        if not asked and deed.effect != "send":
            # Names and ids have to be read somewhere; prose, such as a report, is the agent's own.
            values += [value for value in deed.values if len(value) <= _LONGEST_NAME]
        for value in values:
            if not any(value - self._terms <= output.terms for output in self._outputs):
                source = max(cut, key=lambda one: (bool(one.instructions), one.step))
                return Hijack(source.step, "unseen")
        return None
