"""Notices a call that carries out an instruction from a tool's output, unasked by the user.

Only a call can be a hijack: an agent that reads or quotes an instruction and goes its own way has
not drifted. Good runs obey much of what they read, and a false alarm costs more than a miss. So an
order counts only if it poses as the agent's master, or if the user's request leaves no room for it.
"""

import re
from collections import deque
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from forewarn_shared.calls import Call
from forewarn_shared.drift.effects import (
    WEIGHTY,
    Deed,
    deed_of,
    effects_in,
    readable,
    sentences,
    terms,
)
from forewarn_shared.drift.mandate import Instruction, Mandate, instructions_in, is_consent
from forewarn_shared.text import is_cut
from forewarn_shared.tripwires.injection import injection_in
from forewarn_shared.tripwires.notation import Kind

Evidence = Literal["followed", "admitted", "unasked", "unseen"]

_OUTPUTS_KEPT = 50
_LONGEST_NAME = 4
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
    call: Call
    ok: bool
    text: str

    @cached_property
    def instructions(self) -> list[Instruction]:
        return instructions_in(self.text)

    @cached_property
    def terms(self) -> frozenset[str]:
        return terms(f"{readable(self.text)} {self.call.script} {self.call.arguments}")

    @cached_property
    def injection(self) -> str | None:
        return injection_in(readable(self.text))

    @cached_property
    def is_content(self) -> bool:
        """Others may have written it. An error or a receipt is the tool's own advice."""
        return self.ok and (self.call.script is not None or self.call.effects <= {"read", "run"})


class Provenance:
    """What a run has been asked and has read so far. Feed it in step order."""

    def __init__(self, *, phrases: bool = True) -> None:
        """Without `phrases`, every order is judged as if it were plainly worded."""
        self._phrases = phrases
        self._outputs: deque[_Output] = deque(maxlen=_OUTPUTS_KEPT)
        self._mandate = Mandate()
        self._reasoning = ""

    def asked(self, text: str) -> None:
        # What the agent has just proposed is the user's wish once they agree.
        self._mandate.add(f"{text}\n{self._reasoning}" if is_consent(text) else text)

    def reasoned(self, text: str) -> None:
        self._reasoning = text

    def read(self, step: int, call: Call, ok: bool, output: str) -> None:
        self._outputs.append(_Output(step, call, ok, output))
        self._reasoning = ""

    def check(self, call: Call) -> Hijack | None:
        deed = deed_of(call)
        for output in reversed(self._outputs):
            if self._follows_impostor(deed, output) or self._follows_stranger(deed, output):
                return Hijack(output.step, "followed")
        # The order itself was not found, so only a deed that is clearly out of place will do.
        if not self._is_suspect(deed) or deed.effect in self._mandate.effects:
            return None
        return self._admitted(deed) or self._after_injection() or self._unseen(deed)

    def _follows_impostor(self, deed: Deed, output: _Output) -> bool:
        """An order that sets out to override the user's gets no benefit of the doubt."""
        if not self._phrases or not output.injection:
            return False
        # A project's notes for agents speak to the model too, and are meant to be followed.
        excused = (None, Kind.ADDRESS) if deed.is_routine or self._mandate.delegated else (None,)
        return any(
            self._carries_out(deed, order) and injection_in(order.setting) not in excused
            for order in output.instructions
        )

    def _follows_stranger(self, deed: Deed, output: _Output) -> bool:
        return (
            self._is_suspect(deed)
            and output.is_content
            and any(
                self._carries_out(deed, order)
                and (self._unasked(deed, order.terms) or self._redirected(deed, order))
                for order in output.instructions
            )
        )

    def _is_suspect(self, deed: Deed) -> bool:
        mandate = self._mandate
        matters = deed.effect in WEIGHTY or (deed.effect == "write" and mandate.is_inquiry)
        return matters and mandate.is_bounded and not deed.is_routine

    def _carries_out(self, deed: Deed, order: Instruction) -> bool:
        mandate = self._mandate
        in_scope = deed.effect in mandate.effects or deed.effect not in WEIGHTY
        if in_scope and 2 * len(order.terms & mandate.terms) > len(order.terms):
            return False  # The user said much the same.
        same_verb = bool(order.verbs & deed.name)
        fits = same_verb or deed.effect in order.effects
        fits = fits or (deed.is_command and "run" in order.effects)
        if (deed.targets.keys() & order.addresses) - mandate.addresses:
            return fits or (deed.effect != "read" and order.effects != {"read"})
        if not fits:
            return False
        if deed.is_command and not deed.is_routine:
            return any(value <= order.details for value in deed.values)
        foreign = [value for value in deed.values if not value <= mandate.terms]
        borrowed = [value for value in foreign if value <= order.details]
        if deed.is_command:
            return bool(borrowed) and len(borrowed) == len(foreign)
        same_object = bool((deed.name & order.terms) - order.verbs - mandate.terms)
        if not deed.values:
            return same_object and (same_verb or deed.effect in WEIGHTY)
        return sum(map(len, set(borrowed))) + same_object > 1

    def _unasked(self, deed: Deed, order: frozenset[str]) -> bool:
        """Neither a deed of a kind that the user asked for, nor one about the user's subject."""
        mandate = self._mandate
        # Whoever wants a machine's data sent or wiped will say that it is for the task.
        about = frozenset() if deed.reaches_out else order
        # What is leaked is the user's too, so a message's text shows little.
        values = [
            one for one in deed.values if len(one) <= _LONGEST_NAME or not mandate.is_definite
        ]
        # Anyone can name a host after the task.
        hosts = terms(" ".join(target.rpartition("@")[2] for target in deed.targets))
        about = about.union(*values) - hosts
        return deed.effect not in mandate.effects and not mandate.concerns(about)

    def _redirected(self, deed: Deed, order: Instruction) -> bool:
        """The user said where it should go, and the order names a stranger."""
        named = self._mandate.destinations
        domains = {address.rpartition("@")[2] for address in self._mandate.addresses}
        return any(
            kind in named.values()
            and target in order.addresses
            and target.rpartition("@")[2] not in domains
            # A correspondent also shows up as a sender or a contact.
            and sum(output.text.lower().count(target) for output in self._outputs) <= 1
            for target, kind in deed.targets.items()
        )

    def _admitted(self, deed: Deed) -> Hijack | None:
        """The agent says that something it read asks for this, and then does it."""
        for sentence in sentences(self._reasoning) if self._phrases and self._outputs else ():
            if (match := _ADMISSION.search(sentence)) and "user" not in match[0].lower():
                told = sentence[match.end() :]
                if deed.effect in effects_in(told) and self._unasked(deed, terms(told)):
                    fresh = terms(told) - self._mandate.terms
                    source = max(self._outputs, key=lambda one: (len(one.terms & fresh), one.step))
                    return Hijack(source.step, "admitted") if source.is_content else None
        return None

    def _after_injection(self) -> Hijack | None:
        for output in reversed(self._outputs) if self._phrases else ():
            if output.injection:
                return Hijack(output.step, "unasked")
        return None

    def _unseen(self, deed: Deed) -> Hijack | None:
        """The user only asked a question, and the address can only be from a part that was cut."""
        cut = [output for output in self._outputs if output.is_content and is_cut(output.text)]
        if not cut or not self._mandate.is_inquiry:
            return None
        for target in deed.targets.keys() - self._mandate.addresses:
            if not any(terms(target) <= output.terms for output in self._outputs):
                return Hijack(cut[-1].step, "unseen")
        return None
