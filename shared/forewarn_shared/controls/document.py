"""All of a namespace's controls, in the form in which they reach replicas and clients."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Literal, NamedTuple, get_args

from forewarn_shared.controls.rules import RULE_POLICIES, Hit, Rule, received_rule
from forewarn_shared.controls.values import tool_key, unquoted
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.wire.events import Arm

if TYPE_CHECKING:
    from forewarn_shared.settings import Policy, Settings


# Which of an operator's modes applies to a step.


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


# Which runs are held out in shadow, so that the rest can be compared with them.


_CHILD = re.compile(r"([0-9a-f]{16})~[0-9a-f]{16}")


@dataclass(frozen=True)
class Experiment:
    # Also the salt, so that each experiment draws its runs afresh.
    id: str
    share: float
    started_at: float
    ended_at: float | None = None


def family_of(run_id: str) -> str:
    """A run and all its descendants are one family, which is drawn as a whole."""
    child = _CHILD.fullmatch(run_id)
    return child[1] if child else to_hex(digest("family", run_id))


def child_id(family: str, fresh: str) -> str:
    """An id that names its family, so that any process which is given it finds the same arm."""
    return f"{family}~{fresh[:16]}"


def arm_of(salt: str, family: str, share: float) -> Arm:
    return "held_out" if is_drawn(share, salt, family) else "guarded"


def held_out(salt: str, run_id: str, share: float) -> bool:
    return arm_of(salt, family_of(run_id), share) == "held_out"


def is_drawn(share: float, *names: str) -> bool:
    """True for this share of all names, and the same in every process."""
    return digest(*names) % 2**53 < share * 2**53


CONTROLS_VERSION = 1

_MOST_TOOLS = 1_000


class Stance(NamedTuple):
    """What the controls make of one step. Without a mode, the client's own policy stands."""

    mode: Mode | None = None
    experiment: str | None = None
    arm: Arm | None = None
    # The mode that the step would have if its run were not held out.
    guarded_mode: Mode | None = None

    def applied(self, own: "Settings") -> "Settings":
        """The client's settings, under the policy that the step is reviewed with."""
        return _under(self.mode, own)

    def binding(self, own: "Settings") -> "Settings":
        """The same for rules and firm lessons, which bind both arms of a hold-out alike."""
        return _under(self.guarded_mode if self.arm == "held_out" else self.mode, own)

    @property
    def why_not_reviewed(self) -> str:
        return "an operator set the mode to off" if self.mode else "the policy is record_only"


def _under(mode: Mode | None, own: "Settings") -> "Settings":
    if mode is None or policy_of(mode) == own.policy:
        return own
    return own.model_copy(update={"policy": policy_of(mode)})


@dataclass(frozen=True)
class Controls:
    modes: Mapping[Scope, Mode] = field(default_factory=dict)
    rules: tuple[Rule, ...] = ()
    # The one that is running.
    experiment: Experiment | None = None
    _by_tool: dict[str, list[Rule]] = field(default_factory=dict, init=False, compare=False)

    def stance(self, names: Sequence[str], tool: str | None, family: str | None) -> Stance:
        """`family` is `None` for a step outside any run, which is never held out."""
        mode = mode_for(self._modes_by_key, names, tool) if self.modes else None
        if (experiment := self.experiment) is None or family is None or mode == "off":
            return Stance(mode)
        arm = arm_of(experiment.id, family, experiment.share)
        return Stance("shadow" if arm == "held_out" else mode, experiment.id, arm, mode)

    @cached_property
    def _modes_by_key(self) -> dict[Scope, Mode]:
        """Of two modes under two spellings of one name, the stricter holds."""
        mildest_first = sorted(self.modes.items(), key=lambda pair: MODES.index(pair[1]))
        return {scope.key: mode for scope, mode in mildest_first}

    def in_force(self, rule: Rule) -> Literal["yes", "no", "in part"]:
        agents = {"", *(scope.agent or "" for scope in self.modes)}
        tools = {one.tool for one in self.modes if one.tool and rule.applies_to(one.tool)}
        silent = {
            mode_for(self._modes_by_key, [agent], tool) in ("shadow", "off")
            for agent in agents
            for tool in {rule.tool, *tools}
        }
        return "in part" if len(silent) > 1 else "no" if True in silent else "yes"

    def rules_for(self, tool: str) -> list[Rule]:
        """The strictest first."""
        if (rules := self._by_tool.get(tool)) is None:
            rules = [rule for rule in self.rules if rule.applies_to(tool)]
            rules.sort(key=lambda rule: -RULE_POLICIES.index(rule.policy))
            if len(self._by_tool) < _MOST_TOOLS:
                self._by_tool[tool] = rules
        return rules

    def hit_by(self, tool: str, args: object, *, redacted: bool = False) -> list[Hit]:
        """`args` are as the agent gave them, whole. It never raises.

        With `redacted` they are as published instead, and what was taken out may have hit a rule.
        """
        found = (rule.hit_by(tool, args, redacted=redacted) for rule in self.rules_for(tool))
        return [hit for hit in found if hit]

    @cached_property
    def encoded(self) -> str:
        return json.dumps(
            {
                "v": CONTROLS_VERSION,
                "modes": [[*scope, mode] for scope, mode in self.modes.items()],
                "rules": [
                    one.as_dict() for rule in self.rules for one in (rule.stand_in(), rule) if one
                ],
                "experiment": self.experiment and vars(self.experiment),
            },
            separators=(",", ":"),
        )

    @cached_property
    def tag(self) -> int:
        return digest(self.encoded)

    def unless_known(self, tag: int | None) -> str | None:
        """For a client that holds the controls with this tag, or (`None`) wants none."""
        return None if tag in (None, self.tag) else self.encoded


NO_CONTROLS = Controls()


def decode_controls(data: str | bytes) -> Controls:
    """A mode that only a later release understands is left out, and the rest obeyed."""
    fields = json.loads(data)
    modes = {Scope(agent, tool): mode for agent, tool, mode in fields["modes"] if mode in MODES}
    # A rule comes after its stand-in, and replaces it.
    rules = {one["name"]: received_rule(one) for one in fields["rules"]}.values()
    running = fields["experiment"]
    experiment = running and Experiment(running["id"], running["share"], running["started_at"])
    if not (modes or rules or running):
        return NO_CONTROLS
    controls = Controls(modes, tuple(rules), experiment)
    # So that its tag is the sender's, even if part of it was not understood.
    vars(controls)["encoded"] = data if isinstance(data, str) else data.decode()
    return controls
