"""`/v1/quarantine`: the lessons, fixes and facts that wait for an operator."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from forewarn_workers.feed.lease import leased
from forewarn_workers.operate import quarantine
from forewarn_workers.store import namespaces
from forewarn_workers.web import shapes
from forewarn_workers.web.access import BODY_REFUSALS, Operator, keyed_router
from forewarn_workers.web.refusals import refusals

router = keyed_router("quarantine")


class Ruling(shapes.Shape):
    ids: Annotated[list[shapes.Name], Field(min_length=1, max_length=100)]
    accept: bool


class Item(BaseModel):
    id: str
    kind: Literal["lesson", "fix", "fact"]
    source: str
    reason: str
    about: str = Field(description="The action, or the fact's key.")
    text: str
    rival: str | None = Field(description="The live value that a fact contradicts.")
    details: dict[str, str] = Field(description="All else that it holds or would replace.")


class Items(BaseModel):
    items: list[Item]


@router.get("", responses=refusals(403))
async def list_quarantine(caller: Operator) -> Items:
    """What a tripwire or a conflict holds. It takes an operator key."""
    services = caller.services
    async with services.database.frozen_view() as tx:
        if (namespace := await namespaces.load(tx, caller.key.namespace)) is None:
            return Items(items=[])
        rows = await quarantine.waiting(tx, namespace, services.settings)
    return Items(items=[Item(**row) for row in rows])


@router.post("", responses=BODY_REFUSALS | refusals(403))
async def decide_quarantine(ruling: Ruling, caller: Operator) -> Items:
    """Accepts or rejects all of them, or none. It takes an operator key."""
    async with leased(caller.services, caller.key.namespace) as lease:
        decided = await quarantine.decide(
            lease, ruling.ids, accept=ruling.accept, actor=caller.actor
        )
    return Items(items=[Item(**row) for row in decided])
