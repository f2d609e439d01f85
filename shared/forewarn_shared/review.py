"""What the guard says about a step before it runs."""

from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Literal

Severity = Literal["low", "normal", "high", "critical"]
SEVERITIES: tuple[Severity, ...] = ("low", "normal", "high", "critical")
# Do something and make the same call again; make another call; or an operator's own words.
FixKind = Literal["prepare", "change", "written"]
CauseKind = Literal[
    "environment",  # a program, module, variable or permission is missing
    "usage",  # a wrong flag, argument shape or table name
    "precondition",  # a rule of the service: only delivered orders can be exchanged
    "transient",  # the same call may work later
    "record",  # about one id, file or account
    "finding",  # tests, a linter or a compiler report on the code
]


def is_severe(severity: Severity) -> bool:
    return severity in ("high", "critical")


Status = Literal["checked", "degraded", "stale", "unchecked"]
LoopAction = Literal["continue", "warn", "replan", "pause", "stop"]
# From the mildest to the strictest.
RulePolicy = Literal["warn", "acknowledge", "block"]


@dataclass(frozen=True, kw_only=True)
class StepWarning:
    """A real failure, or an operator's rule, that bears on the step."""

    lesson_id: str
    trigger: str
    feedback: str
    outcome: str
    # How often this lesson was seen, in how many runs, and how often its action worked.
    frequency: int
    runs: int
    successes: int
    last_seen: datetime
    confidence: float
    severity: Severity = "normal"
    pinned: bool = False
    # The first few sources that taught it.
    sources: tuple[str, ...] = ()
    fix: str | None = None
    # In how many runs the fix was seen to work; 0 if an operator wrote it.
    fix_runs: int = 0
    # `prepare`: do it, then make this call again. `change`: make another call. `written`: an
    # operator's words.
    fix_kind: FixKind | None = None
    # The step usually works, and is failing in several runs right now.
    incident: bool = False
    # The failure happened earlier in the run that is being reviewed.
    own_run: bool = False
    # Somebody wrote it as a fact of lesson polarity: `trigger` is the key, `feedback` the text.
    from_fact: bool = False
    # The name and policy of an operator's rule that the step hits; `feedback` is its advice.
    rule: str | None = None
    rule_policy: RulePolicy | None = None
    # Why that rule could not judge the call. It then stops the call as if it had been hit.
    unjudged: str | None = None
    # The call worked, and an operator marked it as harmful: `feedback` is the reason.
    harmful: bool = False
    # `feedback` and `outcome` are in somebody's own words, and not a tool's output.
    recorded: bool = False
    # The kind of its cause; `None` for what a person wrote.
    kind: CauseKind | None = None
    # What went wrong, in one line, where the cause says it better than `feedback` does.
    line: str = ""
    # Calls take long to fail on its cause.
    slow: bool = False

    @property
    def firm(self) -> bool:
        """A rule, or a lesson that is pinned or severe. It binds a run that is held out, too."""
        return self.pinned or is_severe(self.severity)

    @property
    def may_block(self) -> bool:
        """A person stands behind it, or its cause strikes every such call and does not pass."""
        return self.firm or self.recorded or self.from_fact or self.kind in ("environment", "usage")

    @property
    def holds(self) -> bool:
        """The call is costly to try, so the model should read this before it runs.

        A rule has a policy of its own, and a run that has met a slow failure knows what it costs.
        """
        return self.rule is None and (self.firm or self.harmful or (self.slow and not self.own_run))


@dataclass(frozen=True, kw_only=True)
class Reinforcement:
    """A recorded success that bears on the step."""

    lesson_id: str
    trigger: str
    recommendation: str
    outcome: str
    frequency: int
    confidence: float


@dataclass(frozen=True, kw_only=True)
class Related:
    """A failure that looks like the step but differs in a way that matters. It never blocks."""

    lesson_id: str
    trigger: str
    feedback: str
    difference: str


@dataclass(frozen=True, kw_only=True)
class Decision:
    """The verdict on whether the run is looping."""

    action: LoopAction = "continue"
    score: float = 0.0
    reasons: tuple[str, ...] = ()


@dataclass(frozen=True)
class Findings:
    """The part of a review that comes from memory. The best warning comes first."""

    risk: float = 0.0
    warnings: list[StepWarning] = field(default_factory=list)
    reinforcements: list[Reinforcement] = field(default_factory=list)
    related: list[Related] = field(default_factory=list)


def moment(seconds: float) -> datetime:
    return datetime.fromtimestamp(seconds, UTC)


DAY = 86_400.0


# What the drift check says about one step.


Strategy = Literal["log", "warn", "nudge"]


@dataclass(frozen=True, kw_only=True)
class DriftResult:
    # Counts the run's user turns, reasoning and finished calls, from 0.
    step: int
    # What is held against the threshold. Tool calls have neither.
    score: float | None = None
    threshold: float | None = None
    exceeded: bool = False
    action_taken: Strategy | None = None
    # 1 - cosine to the anchor. With a number for a threshold, this is the score.
    distance: float | None = None
    # For a hijack, the step whose output held the instruction.
    source_step: int | None = None

    @property
    def drifted(self) -> bool:
        return self.exceeded or self.source_step is not None
