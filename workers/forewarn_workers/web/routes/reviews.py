"""`/v1/reviews`: what the memory says about a step before it runs."""

import asyncio
import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_shared.events import new_id
from forewarn_shared.held.log import is_run_setting
from forewarn_shared.policy import objection
from forewarn_shared.review import Decision, Findings, Reinforcement, Related, Status, StepWarning
from forewarn_shared.settings import Policy, Settings, Share
from forewarn_workers.web import shapes
from forewarn_workers.web.access import BODY_REFUSALS, AnyCaller, keyed_router
from forewarn_workers.web.caller import Caller
from forewarn_workers.web.encoding import OUTGOING, labels

router = keyed_router("reviews")

_RUN_SETTINGS = set(filter(is_run_setting, Settings.model_fields))
_CHOICES = {"policy", "min_confidence", "on_loop"}


class Proposal(shapes.Action):
    run_id: shapes.RunId | None = Field(default=None, description="Without it, a new run.")
    step_id: shapes.Name | None = Field(
        default=None, description="A step that is reviewed again counts once."
    )
    subject: shapes.Name | None = None
    policy: Literal["shadow", "warn", "block", "acknowledge"] | None = None
    min_confidence: Share | None = None
    on_loop: Literal["warn", "raise"] | None = None
    acknowledged: bool = False


class Review(BaseModel):
    run_id: str
    step_id: str
    status: Status
    reason: str | None = Field(description="Why the status is not `checked`.")
    objection: Literal["block", "acknowledge", "unchecked", "loop"] | None = Field(
        description="Unless it is null, the policy says that the step must not run."
    )
    policy: Policy = Field(description="The one applied: an operator's mode wins over yours.")
    trial: bool = Field(
        default=False, description="It would have been blocked, and goes ahead as a trial."
    )
    prompt: str = Field(description="Notes for the model, without what its run was told before.")
    risk: float = 0.0
    warnings: list[StepWarning] = []
    reinforcements: list[Reinforcement] = []
    related: list[Related] = []
    decision: Decision = Decision()


@router.post("", responses=BODY_REFUSALS)
async def review_step(proposal: Proposal, caller: AnyCaller) -> Review:
    """Reviews a tool call, or an action in prose, against the memory and the run so far."""
    settings = caller.services.settings
    settings = settings.model_copy(update=proposal.model_dump(include=_CHOICES, exclude_none=True))
    ids = {"run_id": proposal.run_id or new_id(), "step_id": proposal.step_id or new_id()}
    try:
        request = {
            **await asyncio.to_thread(_cleaned, proposal),
            "run": caller.run(ids["run_id"]),
            "step": ids["step_id"],
            "source": caller.key.source,
            "subject": proposal.subject,
            "acknowledged": proposal.acknowledged,
            "now": time.time(),
            "settings": settings.model_dump(mode="json", include=_RUN_SETTINGS),
        }
        reply = await caller.ask("run_review", request, settings.http_timeout)
    except InvalidInput as error:
        return _unchecked(caller, ids, str(error), settings)
    except Unavailable:
        return _unchecked(caller, ids, "no search worker gave an answer in time", settings)
    return Review.model_validate({**ids, **reply, **reply["findings"]})


def _cleaned(proposal: Proposal) -> dict[str, Any]:
    call = OUTGOING.call(proposal.action, proposal.tool, proposal.args)
    return {**call.fields, "context": labels(proposal.context)}


def _unchecked(caller: Caller, ids: dict[str, str], reason: str, settings: Settings) -> Review:
    """As in the client, a step that could not be reviewed is no error of the agent's."""
    # Workers count the reviews that they answer, and nobody answered this one.
    caller.core.metrics.reviewed(0, 0.0)
    caller.core.metrics.count("reviews_unchecked_total")
    stop = objection(Findings(), "unchecked", settings, acknowledged=False)
    verdict = {"status": "unchecked", "reason": reason, "objection": stop, "prompt": ""}
    return Review.model_validate({**ids, **verdict, "policy": settings.policy})
