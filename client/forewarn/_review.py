"""The answer to `before_step`."""

from dataclasses import dataclass, field
from datetime import datetime

from forewarn_shared.drift.result import DriftResult
from forewarn_shared.loops.advice import advice
from forewarn_shared.prompt import compose
from forewarn_shared.review import Decision, Findings, Reinforcement, Related, Status, StepWarning
from forewarn_shared.settings import Policy


@dataclass(frozen=True, kw_only=True)
class Review:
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

    def __post_init__(self) -> None:
        self._bind({}, silent=False)

    def _bind(self, told: dict[str, str], *, silent: bool) -> None:
        """`told` is shared by a run's reviews, and maps each note to the step that gave it."""
        # Not fields, so that `dataclasses.asdict` gives the review and nothing else.
        vars(self).update(_told=told, _silent=silent)

    @property
    def _is_silent(self) -> bool:
        """The model is to hear nothing of it."""
        return bool(vars(self)["_silent"])

    @property
    def confidence(self) -> float:
        """The highest confidence of any warning."""
        return max((warning.confidence for warning in self.warnings), default=0.0)

    @property
    def chains(self) -> list[list[str]]:
        """Action, feedback and outcome of each warning."""
        return [[one.trigger, one.feedback, one.outcome] for one in self.warnings]

    def as_prompt(self, max_chars: int | None = None) -> str:
        """A few lines for the model, or "" when there is nothing that its run was not told."""
        if self._is_silent:
            return ""
        told: dict[str, str] = vars(self)["_told"]
        findings = Findings(self.risk, self.warnings, self.reinforcements)
        text, keys = compose(
            findings,
            advice(self.decision),
            nudge=self.nudge,
            trial=self.trial,
            heard=lambda key: told.get(key, self.step_id) != self.step_id,
            budget=max_chars,
        )
        told.update(dict.fromkeys(keys, self.step_id))
        return text
