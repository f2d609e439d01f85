"""Which of an operator's modes applies to a step."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from forewarn_shared.controls.values import tool_key, unquoted

if TYPE_CHECKING:
    from forewarn_shared.settings import Policy

Mode = Literal["off", "shadow", "warn", "block"]
MODES: tuple[Mode, ...] = get_args(Mode)


class Scope(NamedTuple):
    """With neither, the whole namespace."""

    agent: str | None = None
    tool: str | None = None

    @property
    def key(self) -> "Scope":
        """The same for names that were meant to be the same."""
        return Scope(self.agent and unquoted(self.agent), self.tool and tool_key(self.tool))


def mode_for(modes: Mapping[Scope, Mode], names: Sequence[str], tool: str | None) -> Mode | None:
    """The narrowest scope wins, and a tool is narrower than an agent.

    `off` wins wherever it applies, so that one command is enough in an emergency.
    `names` are the agent's: its own, then that of its source. `modes` are by `Scope.key`.
    """
    scopes = (Scope(agent, one).key for one in (tool, None) for agent in (*names, None))
    found = [modes[scope] for scope in scopes if scope in modes]
    return "off" if "off" in found else next(iter(found), None)


def policy_of(mode: Mode) -> "Policy":
    return "record_only" if mode == "off" else mode
