"""What `before_step` raises, and only under a policy that the user or the operator chose."""

from typing import Any

from forewarn_shared.errors import ForewarnError
from forewarn_shared.prompt import objection_line
from forewarn_shared.review import Decision
from forewarn_shared.run.review import Review


class GuardrailError(ForewarnError):
    """The step must not run as it stands. `review` says why."""

    def __init__(self, review: Review) -> None:
        self.review = review
        super().__init__(self._message())

    def __reduce__(self) -> tuple[Any, ...]:
        return type(self), (self.review,)

    def _message(self) -> str:
        return objection_line(self.review._telling.findings.warnings[0])


class GuardrailTriggered(GuardrailError):
    """The `block` policy, or a rule that has it, stopped the step."""


class GuardrailAcknowledgementRequired(GuardrailError):
    """The `acknowledge` policy wants the step confirmed."""

    def _message(self) -> str:
        return f"{super()._message().removesuffix('.')}; pass acknowledged=True to go ahead"


class GuardrailUnchecked(GuardrailError):
    """The step could not be reviewed, and `on_unchecked` is `raise`."""

    def _message(self) -> str:
        return f"the step could not be reviewed: {self.review.reason}"


class LoopInterrupted(GuardrailError):
    """The run is paused or stopped, and `on_loop` is `raise`. `run.resume()` lifts a pause."""

    @property
    def decision(self) -> Decision:
        return self.review.decision

    def _message(self) -> str:
        state = "stopped" if self.decision.action == "stop" else "paused"
        return f"the run is {state}: {self.decision.reasons[0]}"
