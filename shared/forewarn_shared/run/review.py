"""The answer to `before_step`."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from forewarn_shared.hashing import digest
from forewarn_shared.prompt import advice, compose
from forewarn_shared.review import (
    Decision,
    DriftResult,
    Findings,
    Reinforcement,
    Related,
    Status,
    StepWarning,
)
from forewarn_shared.run.policy import Objection
from forewarn_shared.settings import Policy


class Telling(NamedTuple):
    """What a review's model may hear of it."""

    findings: Findings
    # Shared by a run's reviews: the step at which each line was given, by the hash of its key.
    # Only hashes, since the text may be erased at any time.
    lines: dict[int, str]
    objection: Objection | None = None
    # In shadow or held out: there is no advice on loops either.
    hushed: bool = False


@dataclass(frozen=True, kw_only=True)
class Review:
    """What the guard says about a step before it runs."""

    step_id: str
    query: str
    timestamp: datetime
    status: Status
    # Why the status is not `checked`.
    reason: str | None = None
    risk: float = 0.0
    warnings: list[StepWarning] = field(default_factory=list)
    reinforcements: list[Reinforcement] = field(default_factory=list)
    related: list[Related] = field(default_factory=list)
    decision: Decision = field(default_factory=Decision)
    nudge: str | None = None
    # Drift found since the last review, under `warn` or `nudge`.
    drift: DriftResult | None = None
    # The one that was applied. An operator's mode or hold-out wins over the guard's own.
    policy: Policy = "warn"
    # The step would have been blocked, and is let through to see whether it works again.
    trial: bool = False

    @property
    def _telling(self) -> Telling:
        # Not a field, so that `dataclasses.asdict` gives the review and nothing else.
        bound: Telling | None = vars(self).get("telling")
        return bound or Telling(Findings(self.risk, self.warnings, self.reinforcements), {})

    @property
    def confidence(self) -> float:
        """The highest confidence of any warning."""
        return max((warning.confidence for warning in self.warnings), default=0.0)

    @property
    def chains(self) -> list[list[str]]:
        """Action, feedback and outcome of each warning."""
        return [[one.trigger, one.feedback, one.outcome] for one in self.warnings]

    def as_prompt(self, max_chars: int | None = None) -> str:
        """A few lines for the model, or "" when there is nothing that its run was not told.

        Args:
            max_chars: The most that the lines may take. Without it they take about 1,200, and
                more where a person's words need it. The reason for a stop is always given.
        """
        findings, lines, objection, hushed = self._telling
        text, keys = compose(
            findings,
            () if hushed else advice(self.decision),
            nudge=self.nudge,
            trial=self.trial,
            stopped=objection is not None,
            heard=lambda key: lines.get(digest(key), self.step_id) != self.step_id,
            budget=max_chars,
        )
        if objection is None:
            lines.update(dict.fromkeys(map(digest, keys), self.step_id))
        return text
