"""What the console is given. Times are seconds since the epoch; any text may be hostile."""

from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from forewarn_shared.review import DriftResult, LoopAction

Verdict = Literal["heeded", "proved_right", "proved_wrong", "unknown"]
Outcome = Literal["succeeded", "failed", "stopped", "paused", "unknown"]
Having = Literal["failures", "warnings", "loops", "drift"]
Measure = Literal["success", "failed_calls", "cost", "tokens"]


class Counts(NamedTuple):
    """What is added up, in the order in which it is stored. `figures.py` says what each means."""

    steps: int = 0
    failures: int = 0
    warnings: int = 0
    heeded: int = 0
    proved_right: int = 0
    proved_wrong: int = 0
    loops: int = 0
    loops_stopped: int = 0
    briefings: int = 0
    hints: int = 0
    holds: int = 0


@dataclass(frozen=True)
class Bucket:
    start: float
    counts: Counts
    # Open at any time within it.
    incidents: int
    # The most events that were seen waiting for a worker. None if no worker was there to look.
    lag: int | None


@dataclass(frozen=True)
class Overview:
    # Oldest first, with no gaps, each of `width` seconds.
    buckets: list[Bucket]
    width: int
    totals: Counts
    # These two are as of now.
    open_incidents: int
    lag: int
    # The latest minute with anything in it, also when that lies outside the buckets.
    last_active: float | None
    # False while stored events have yet to be added up.
    complete: bool


@dataclass(frozen=True)
class RunRow:
    run: str
    agent: str
    goal: str
    parent: str | None
    began: float
    last_at: float
    outcome: Outcome
    counts: Counts
    # The strongest loop decision, whether or not it was enforced.
    loop: LoopAction
    drifted: bool
    cost: float | None
    tokens: int | None
    # None if it was in no experiment.
    held_out: bool | None


@dataclass(frozen=True)
class RunPage:
    runs: list[RunRow]
    # Pass it as `after` for the next page. None on the last.
    next: str | None


@dataclass(frozen=True)
class Cited:
    lesson_id: str
    # A cause has no trigger. Both are empty for an incident, a rule and a lesson that is gone.
    trigger: str = ""
    feedback: str = ""


@dataclass(frozen=True, kw_only=True)
class Moment:
    """One line of a run's timeline."""

    at: float
    kind: Literal[
        "started",
        "user",
        "reasoning",
        "anchor",
        "briefing",
        "warning",
        "step",
        "hint",
        "loop",
        "resumed",
        "finished",
    ]
    source: str
    event: str
    # The id of the step that it concerns.
    step: str | None = None
    # The goal, what was said, the call, or the reasons for a loop decision. A warning has its
    # call only if that was stopped or held.
    text: str = ""
    output: str = ""
    # Of a step, or of the run when it finished.
    ok: bool | None = None
    lessons: list[Cited] = field(default_factory=list)
    # The names of the operator's rules that a warning hit.
    rules: list[str] = field(default_factory=list)
    verdict: Verdict | None = None
    # A warning that the agent was not shown.
    shadow: bool = False
    # Its step was held, for the model to read it first.
    held: bool = False
    # A warning blocked its step, or a loop decision interrupted the run.
    enforced: bool = False
    # Why its step was refused, if for no lesson or rule: "loop" or "unchecked".
    refused: str | None = None
    nudge: str | None = None
    # For a step that worked: which calls would be warned of if it were marked as harmful.
    alike: str = ""
    loop: LoopAction | None = None
    detectors: list[str] = field(default_factory=list)
    drift: DriftResult | None = None


@dataclass(frozen=True)
class Timeline:
    run: RunRow
    moments: list[Moment]
    # How many came before these.
    skipped: int
    # Pass it as `skip` for the next page. None on the last.
    next: int | None
    # By agent, the scored steps of the whole run, each with its `step`, `score` and `threshold`.
    drift: dict[str, list[DriftResult]]


@dataclass(frozen=True)
class Arm:
    runs: int = 0
    # Runs that reported no outcome, and runs that the guard ended.
    unknown: int = 0
    stopped: int = 0
    blocked_calls: int = 0
    # Briefings on causes, hints on them and holds.
    briefings: int = 0
    hints: int = 0
    holds: int = 0


@dataclass(frozen=True)
class Effect:
    """Success is a share of runs; the other measures are means for a run."""

    measure: Measure
    finding: Literal["better", "worse", "unclear", "too_thin"]
    guarded: float | None = None
    held_out: float | None = None
    # Guarded less held out, and its interval. None when the data is too thin.
    difference: float | None = None
    low: float | None = None
    high: float | None = None


@dataclass(frozen=True)
class Impact:
    # One sentence, and what qualifies it.
    summary: str
    notes: list[str]
    guarded: Arm
    held_out: Arm
    effects: list[Effect]
    # The share of runs that is being held out now.
    share: float = 0.0
