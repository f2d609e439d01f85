"""The answer to `before_step`."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import NamedTuple

from forewarn_shared.hashing import digest
from forewarn_shared.prompt import advice, beside, compose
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

_HELD = (
    "Forewarn held this call, so it has not run. Read the note below. "
    "If you still want the call, make it again and it will run."
)


class Telling(NamedTuple):
    """What a review's model may hear of it."""

    findings: Findings
    # Shared by a run's reviews: the step at which each line was given, by the hash of its key.
    # Only hashes, since the text may be erased at any time.
    lines: dict[int, str]
    objection: Objection | None = None
    # In shadow or held out: there is no advice on loops either.
    hushed: bool = False
    # The run has not made this call before.
    novel: bool = False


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
    # The call is costly to try, and new to the run: give the model `as_held()` instead of running
    # it. The same call again goes through.
    hold: bool = False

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
        return self._composed(self._telling.findings, max_chars)

    def as_held(self, max_chars: int | None = None) -> str:
        """What to give the model in place of the result of a call that was held.

        Args:
            max_chars: As for `as_prompt`. The reason for the hold is always given.
        """
        return f"{_HELD}\n{self.as_prompt(max_chars)}"

    def _beside_result(self, max_chars: int | None = None, *, worked: bool = False) -> str:
        """`as_prompt` for a model that reads it together with the call's result."""
        if self.hold or self._telling.objection:
            return self.as_prompt(max_chars)
        return self._composed(beside(self._telling.findings, worked=worked), max_chars)

    def _composed(self, findings: Findings, max_chars: int | None) -> str:
        _, lines, objection, hushed, novel = self._telling
        text, keys = compose(
            findings,
            () if hushed else advice(self.decision, novel=novel),
            nudge=self.nudge,
            trial=self.trial,
            stopped=objection is not None or self.hold,
            heard=lambda key: lines.get(digest(key), self.step_id) != self.step_id,
            budget=max_chars,
        )
        if objection is None:
            lines.update(dict.fromkeys(map(digest, keys), self.step_id))
        return text
