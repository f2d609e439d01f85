"""`/v1/facts`: keyed statements that the namespace shares."""

from typing import Annotated

from fastapi import Depends, Path, Query
from pydantic import BaseModel, Field
from starlette.exceptions import HTTPException

from forewarn import Guard
from forewarn_shared.facts.fact import HALF_LIFE, Fact, Polarity
from forewarn_shared.facts.requests import MOST_TAGS, Seconds
from forewarn_shared.settings import Share
from forewarn_shared.text import MAX_NAME, MAX_TEXT
from forewarn_workers.web import shapes
from forewarn_workers.web.access import BODY_REFUSALS, AnyCaller, keyed_router, operator
from forewarn_workers.web.refusals import refusals

router = keyed_router("facts")


def _guard(caller: AnyCaller) -> Guard:
    return caller.commons.guard(caller.key.namespace, caller.key.source)


AsCaller = Annotated[Guard, Depends(_guard)]
Key = Annotated[str, Path(min_length=1, max_length=MAX_NAME, description="It may hold slashes.")]
Subject = Annotated[shapes.Name | None, Query(description="The end user concerned.")]


class Statement(shapes.Shape):
    text: Annotated[str, Field(min_length=1, max_length=MAX_TEXT)]
    importance: Share = 0.5
    half_life: Seconds = HALF_LIFE
    ttl: Seconds | None = None
    tags: Annotated[list[shapes.Name], Field(max_length=MOST_TAGS, default_factory=list)]
    polarity: Polarity = "fact"


class Facts(BaseModel):
    facts: list[Fact]


@router.get("")
async def query_facts(
    guard: AsCaller,
    text: Annotated[str, Query(max_length=MAX_TEXT)] = "",
    tag: Annotated[tuple[shapes.Name, ...], Query(max_length=MOST_TAGS)] = (),
    limit: Annotated[int, Query(ge=1, le=100)] = 10,
    subject: Subject = None,
) -> Facts:
    """The best matches for `text`, or without it the strongest facts."""
    return Facts(facts=await guard.facts.query(text, tags=tag, limit=limit, subject=subject))


@router.get("/{key:path}", responses=refusals(404))
async def read_fact(key: Key, guard: AsCaller, subject: Subject = None) -> Fact:
    """The live value."""
    if (fact := await guard.facts.read(key, subject=subject)) is None:
        raise HTTPException(404, "no fact has this key")
    return fact


@router.put("/{key:path}", responses=BODY_REFUSALS)
async def write_fact(
    key: Key, statement: Statement, guard: AsCaller, caller: AnyCaller, subject: Subject = None
) -> Fact:
    """Replaces the source's own value. One that contradicts another source's is `pending`."""
    options = statement.model_dump(exclude={"text"})
    options["subject"] = subject
    options["on_conflict"] = "overwrite" if caller.key.role == "operator" else "own"
    return await guard.facts.write(key, statement.text, **options)


@router.delete(
    "/{key:path}", status_code=204, responses=refusals(403, 404), dependencies=[Depends(operator)]
)
async def delete_fact(key: Key, guard: AsCaller, subject: Subject = None) -> None:
    """Tombstones the key. It takes an operator key."""
    if not await guard.facts.delete(key, subject=subject):
        raise HTTPException(404, "no fact has this key")
