"""`/v1/reviews`: what the memory says about a step before it runs."""

import asyncio
import time
from typing import Any, Literal

from pydantic import BaseModel, Field

from forewarn_shared.controls.document import NO_CONTROLS, Controls, decode_controls
from forewarn_shared.controls.rules import Hit
from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_shared.review import Decision, Reinforcement, Related, Status, StepWarning
from forewarn_shared.run.log import mark_of
from forewarn_shared.run.remote import review_by_rules
from forewarn_shared.settings import Policy, Settings, Share
from forewarn_shared.wire.events import new_id
from forewarn_workers.monitoring.counting import count
from forewarn_workers.store import controls as stored_controls
from forewarn_workers.web import shapes
from forewarn_workers.web.access import BODY_REFUSALS, AnyCaller, Caller, MarkKey, keyed_router
from forewarn_workers.web.events import OUTGOING, for_run, labels

router = keyed_router("reviews")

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
    hold: bool = Field(
        default=False,
        description="The call is costly to try: give the model `held_prompt` instead of running "
        "it. The same call again, in the same run, goes through.",
    )
    held_prompt: str = ""
    risk: float = 0.0
    warnings: list[StepWarning] = []
    reinforcements: list[Reinforcement] = []
    related: list[Related] = []
    decision: Decision = Decision()


@router.post("", responses=BODY_REFUSALS)
async def review_step(proposal: Proposal, caller: AnyCaller, mark_key: MarkKey) -> Review:
    """Reviews a tool call, or an action in prose, against the memory and the run so far."""
    settings = caller.services.settings
    settings = settings.model_copy(update=proposal.model_dump(include=_CHOICES, exclude_none=True))
    ids = {"run_id": proposal.run_id or new_id(), "step_id": proposal.step_id or new_id()}
    request = {
        **await asyncio.to_thread(_cleaned, proposal, mark_key),
        "run": caller.run(ids["run_id"]),
        "step": ids["step_id"],
        "source": caller.key.source,
        "subject": proposal.subject,
        "acknowledged": proposal.acknowledged,
        "now": time.time(),
        "settings": for_run(settings),
    }
    try:
        reply = await _ask(caller, proposal, request, settings.http_timeout)
    except InvalidInput as error:
        reply = await _by_rules(caller, proposal, str(error), settings)
    except Unavailable:
        reason = "no search worker gave an answer in time"
        reply = await _by_rules(caller, proposal, reason, settings)
    return Review.model_validate({**ids, **reply, **reply["findings"]})


def _cleaned(proposal: Proposal, mark_key: bytes) -> dict[str, Any]:
    try:
        call = OUTGOING.call(proposal.action, proposal.tool, proposal.args)
    except InvalidInput as error:
        named = {"action": ""} if proposal.tool is None else {"tool": proposal.tool}
        return {**named, "unreadable": str(error)}
    mark = mark_of(call.withheld, mark_key)
    script = OUTGOING.script(call, proposal.args)
    return {**call.fields, "context": labels(proposal.context), "mark": mark, "script": script}


async def _hits(controls: Controls, proposal: Proposal) -> list[Hit]:
    """Rules are judged here, since only here is the call whole."""
    if proposal.tool is None or not controls.rules_for(proposal.tool):
        return []
    return await asyncio.to_thread(controls.hit_by, proposal.tool, proposal.args)


async def _ask(
    caller: Caller, proposal: Proposal, request: dict[str, Any], timeout: float
) -> dict[str, Any]:
    known, name = caller.commons.controls, caller.key.namespace
    until = time.monotonic() + timeout
    while True:  # Again only if the rules have changed, and never beyond the time-out.
        controls = known.get(name, NO_CONTROLS)
        hits = {rule.name: doubt for rule, doubt in await _hits(controls, proposal)}
        judged = {**request, "controls": controls.tag, "hits": hits}
        reply = await caller.ask("run_review", judged, max(0.001, until - time.monotonic()))
        if reply["controls"] is not None:
            known[name] = decode_controls(reply["controls"])
        if not reply.get("again"):
            return reply


async def _by_rules(
    caller: Caller, proposal: Proposal, reason: str, settings: Settings
) -> dict[str, Any]:
    """As in the client, a step that could not be reviewed is no error, and rules still bind it."""
    # Workers count the reviews that they answer, and nobody answered this one.
    counted = dict.fromkeys(["reviews_total", "reviews_unchecked_total"], 1)
    await count(caller.services.redis, caller.key.namespace, counted)
    async with caller.services.database.statements() as tx:
        controls = await stored_controls.load(tx, caller.key.namespace)
    reply = review_by_rules(
        await _hits(controls, proposal),
        controls.stance([caller.key.source], proposal.tool, None),
        settings,
        reason,
        acknowledged=proposal.acknowledged,
        now=time.time(),
    )
    return reply.model_dump()
