"""What happens in a coding agent and what we say to it, in words that suit all of them."""

from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

Fields = dict[str, Any]


class Call(NamedTuple):
    # Each is as the agent gave it, and is checked where it is used.
    id: Any
    tool: Any
    args: Any


class Ended(NamedTuple):
    call: Call
    output: object
    # The agent's word. None if it does not say, and then only an error in the output counts.
    ok: bool | None
    seconds: float | None = None
    # The run of the sub-agent that the call waited for.
    child: str | None = None


@dataclass
class Event:
    """Whatever of this is set is dealt with, in this order."""

    run: str
    parent: str | None = None
    # The kind of sub-agent.
    agent: str | None = None
    # A session or a sub-agent begins.
    starts: bool = False
    # It may hold words that are not the user's.
    prompt: str | None = None
    # The agent has refused this call of its own accord, before any hook heard of it.
    refused: Call | None = None
    ended: list[Ended] = field(default_factory=list)
    briefs: bool = False
    proposed: Call | None = None

    @property
    def is_empty(self) -> bool:
        return not (self.briefs or self.ended or self.proposed) and self.prompt is None


@dataclass
class Advice:
    """There is no verdict that allows a call, as that would skip the user's permission prompt."""

    verdict: Literal["deny", "ask", "stop"] | None = None
    reason: str = ""
    # None if none was asked for, or none came.
    briefing: str | None = None
    notes: list[str] = field(default_factory=list)
    # The model sees neither of these: why its turn was stopped, and what is wrong with Forewarn.
    stopped: str = ""
    warning: str = ""

    @property
    def context(self) -> str:
        return "\n\n".join(filter(None, [self.briefing, *self.notes]))

    @property
    def refusal(self) -> str:
        """For an agent that can only deny a call: it can neither ask its user nor end the turn."""
        more = {
            "ask": "It cannot be confirmed from here, so ask the user to make it.",
            "stop": "End your turn now, and tell the user where you are stuck.",
        }
        return "\n".join(filter(None, [self.reason, more.get(self.verdict or "")]))


def not_guarding(problem: str) -> str:
    return f"Forewarn is not guarding this session: {problem}"


def child(fields: Fields, *names: str) -> Fields:
    """The object at that path, or an empty one."""
    for name in names:
        fields = found if isinstance(found := fields.get(name), dict) else {}
    return fields


def seconds_of(milliseconds: object) -> float | None:
    if isinstance(milliseconds, int | float) and 0 <= milliseconds < 1e12:
        return milliseconds / 1000
    return None
