"""`/v1/briefings`: what is most worth knowing before a run starts."""

import asyncio
import time
from typing import Annotated, Literal

from pydantic import BaseModel, Field

from forewarn_shared.causes import Briefed, Kind
from forewarn_shared.errors import Unavailable
from forewarn_shared.prompt import USUAL_BUDGET
from forewarn_shared.wire.events import new_id
from forewarn_workers.web import shapes
from forewarn_workers.web.access import BODY_REFUSALS, AnyCaller, keyed_router
from forewarn_workers.web.events import OUTGOING, encode, for_run, labels, publish

router = keyed_router("briefings")


class Brief(shapes.Shape):
    run_id: shapes.RunId | None = Field(
        default=None, description="Without it, a run is started with this goal and context."
    )
    goal: str = Field(default="", description="Without it, that of the run.")
    context: shapes.Labels = Field(default={}, description="Without it, that of the run.")
    agent: shapes.Name | None = None
    subject: shapes.Name | None = None
    tools: Annotated[list[shapes.Name], Field(max_length=1000)] = Field(
        default=[], description="With their names, it leaves out what is about other tools."
    )
    max_chars: Annotated[int, Field(ge=0, le=100_000)] = USUAL_BUDGET
    policy: Literal["shadow", "warn", "block", "acknowledge"] | None = None


class Item(BaseModel):
    id: str = Field(description="Of the cause, the lesson or the rule.")
    text: str
    kind: Kind | None
    remedy: str | None
    runs: int
    firm: bool = Field(description="A rule, or a lesson that is pinned or severe.")


class Briefing(BaseModel):
    run_id: str
    status: Literal["checked", "unchecked"] = "checked"
    reason: str | None = Field(default=None, description="Why the status is not `checked`.")
    prompt: str = Field(default="", description="For the end of the system prompt. Often empty.")
    items: list[Item] = []


@router.post("", responses=BODY_REFUSALS)
async def brief_run(brief: Brief, caller: AnyCaller) -> Briefing:
    """The causes that are most worth knowing here. A run that asks again gets the same ones."""
    run_id, settings = brief.run_id or new_id(), caller.services.settings
    if brief.run_id is None:
        given = brief.model_dump(include={"goal", "context", "agent", "subject"})
        started = shapes.RunStarted(kind="run_started", run_id=run_id, **given)
        await publish(caller, [await asyncio.to_thread(encode, caller, started, 0)])
    request = {
        **brief.model_dump(include={"agent", "subject", "tools", "max_chars"}),
        "run": caller.run(run_id),
        "source": caller.key.source,
        "goal": await asyncio.to_thread(OUTGOING.text, brief.goal),
        "context": labels(brief.context),
        "now": time.time(),
        "settings": for_run(settings) | brief.model_dump(include={"policy"}, exclude_none=True),
    }
    try:
        reply = await caller.ask("run_briefing", request, settings.http_timeout)
    except Unavailable:
        reason = "no search worker gave an answer in time"
        return Briefing(run_id=run_id, status="unchecked", reason=reason)
    items = [Item(**Briefed(*one)._asdict()) for one in reply["items"]]
    return Briefing(run_id=run_id, prompt=reply["prompt"], items=items)
