"""Which of an operator's modes applies to a step."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

if TYPE_CHECKING:
    from forewarn_shared.settings import Policy

Mode = Literal["off", "shadow", "warn", "block"]
MODES: tuple[Mode, ...] = get_args(Mode)


class Scope(NamedTuple):
    """With neither, the whole namespace."""

    agent: str | None = None
    tool: str | None = None


def mode_for(modes: Mapping[Scope, Mode], names: Sequence[str], tool: str | None) -> Mode | None:
    """The narrowest scope wins, and a tool is narrower than an agent.

    `off` wins wherever it applies, so that one command is enough in an emergency.
    `names` are the agent's: its own, then that of its source.
    """
    scopes = (Scope(agent, one) for one in (tool, None) for agent in (*names, None))
    found = [modes[scope] for scope in scopes if scope in modes]
    return "off" if "off" in found else next(iter(found), None)


def policy_of(mode: Mode) -> "Policy":
    return "record_only" if mode == "off" else mode
