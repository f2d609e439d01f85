"""What reviews add to a run's log, between the run's own events."""

from typing import Annotated, Any, Literal

from pydantic import BaseModel, Field, TypeAdapter

NOTE_FIELD = b"note"


class Asked(BaseModel):
    """A call is about to run."""

    kind: Literal["asked"] = "asked"
    step: str
    at: float
    tool: str | None
    args: dict[str, Any]
    action: str | None
    # A loop that interrupts the run refuses this call.
    enforced: bool
    # Said again with every call, since the log forgets how the run began.
    agent: str | None = None
    family: str | None = None


class Told(BaseModel):
    """A review was given. It holds no remembered text, which may be erased at any time."""

    kind: Literal["told"] = "told"
    step: str
    # Hashes of the keys of the lines that the model was given.
    lines: list[int]
    # The call's signature, and the lessons that offered a fix to apply before it.
    signature: int | None
    offered: list[str]
    # The events that the review published for the loop decisions up to then.
    published: list[int]
    # The experiment that the run has been enrolled in.
    experiment: str | None = None
    # How far the run's channel has been read.
    heard: str | None = None


Note = Asked | Told
NOTE: TypeAdapter[Note] = TypeAdapter(Annotated[Note, Field(discriminator="kind")])
