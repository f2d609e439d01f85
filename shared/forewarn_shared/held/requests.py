"""The `run_review` request, and its reply."""

from typing import Annotated, Any, Self

from pydantic import BaseModel, Field, model_validator

from forewarn_shared.event_schema import Name
from forewarn_shared.policy import Objection
from forewarn_shared.requests import ReviewReply
from forewarn_shared.review import Decision
from forewarn_shared.settings import Policy


class RunReviewRequest(BaseModel):
    run: Name
    source: Name
    step: Name
    now: Annotated[float, Field(allow_inf_nan=False)]
    tool: Name | None = None
    args: dict[str, Any] = {}
    action: str | None = None
    subject: Name | None = None
    context: dict[str, str] = {}
    acknowledged: bool = False
    max_chars: int = 1200
    # Those for which `is_run_setting` holds. The rest have their defaults.
    settings: dict[str, Any] = {}

    @model_validator(mode="after")
    def _names_one_action(self) -> Self:
        if (self.tool is None) == (self.action is None):
            raise ValueError("needs either a tool or an action")
        return self


class RunReviewReply(ReviewReply):
    decision: Decision = Decision()
    # Why the run's policy stops the step.
    objection: Objection | None = None
    # The one that was applied. An operator's mode or hold-out wins over the run's own.
    policy: Policy = "warn"
    trial: bool = False
    # Notes for the model, without what the run was told before.
    prompt: str = ""
