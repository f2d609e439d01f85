"""What a client may ask about facts, and the limits on it."""

from typing import Annotated, Any, Literal, TypeVar

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.fact import HALF_LIFE, Polarity
from forewarn_shared.settings import ConflictRule, Share
from forewarn_shared.text import MAX_NAME, MAX_TEXT

MOST_TAGS = 16
MOST_RESULTS = 1000

Name = Annotated[str, Field(min_length=1, max_length=MAX_NAME)]
Prose = Annotated[str, Field(max_length=MAX_TEXT)]
Tags = Annotated[tuple[Name, ...], Field(max_length=MOST_TAGS)]
Seconds = Annotated[float, Field(gt=0, le=1e12)]
Limit = Annotated[int, Field(gt=0, le=MOST_RESULTS)]


class _Message(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)


class Caller(_Message):
    """Who asks, for whom, and what time it is by their clock."""

    source: Name
    now: Annotated[float, Field(ge=0, le=1e11)]
    run: Name | None = None
    subject: Name | None = None
    forget_below: Share = 0.15


class Write(_Message):
    key: Name
    text: Annotated[Prose, Field(min_length=1)]
    importance: Share = 0.5
    half_life: Seconds = HALF_LIFE
    ttl: Seconds | None = None
    tags: Tags = ()
    polarity: Polarity = "fact"
    # "own" is for an agent's key: it replaces only its source's values, even with a reservation.
    on_conflict: ConflictRule | Literal["own"] = "manual"
    arbitration: Literal["trust"] | None = None
    reservation: Name | None = None
    also_check_similar: bool = False


class ByKey(_Message):
    key: Name


class Delete(ByKey):
    reason: Prose = ""


class Restore(ByKey):
    fact_id: Name | None = None


class Reserve(ByKey):
    ttl: Seconds = 300.0


class Release(_Message):
    token: Name


class Resolve(_Message):
    fact_id: Name
    winner: Literal["new", "old"]


class Renew(_Message):
    ids: Annotated[list[Name], Field(max_length=MOST_RESULTS)]


class Query(_Message):
    text: Prose = ""
    tags: Tags = ()
    polarity: Polarity | None = None
    limit: Limit = 10


class History(_Message):
    key: Name | None = None
    source: Name | None = None
    run: Name | None = None
    limit: Limit = 100


class Trust(_Message):
    source: Name | None = None


class FactRequest(_Message):
    # The same on every attempt, so that a change is made once.
    id: Name
    verb: str
    caller: Caller
    arguments: dict[str, Any] = {}


M = TypeVar("M", bound=BaseModel)


def checked(kind: type[M], /, **values: Any) -> M:
    """Refuses in one line that names the argument and leaves out its value."""
    try:
        return kind(**values)
    except ValidationError as error:
        problem = error.errors()[0]
        said = problem["msg"]
        raise InvalidInput(f"{problem['loc'][0]}: {said[0].lower()}{said[1:]}") from None
