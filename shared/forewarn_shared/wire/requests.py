"""The wire format of questions that a client puts to the workers."""

from typing import Any, Literal

from pydantic import BaseModel

from forewarn_shared.review import Findings, Status
from forewarn_shared.wire.asking import REQUEST_VERSION

Kind = Literal[
    "ping",
    "review",
    "briefing",
    "run_review",
    "run_briefing",
    "run_hint",
    "settle",
    "known",
    "heard",
    "snapshot",
    "stats",
    "prune",
    "discard",
    "mark",
    "facts",
    "fact_query",
    "drift_run",
    "drift_profiles",
    "drift_reset",
    "key",
    "lineage",
]
# Only a namespace whose name starts like this may be discarded on request.
SCRATCH_PREFIX = "scratch."


class Request(BaseModel):
    v: int = REQUEST_VERSION
    kind: Kind
    # Seconds for which the client will wait.
    timeout: float
    body: dict[str, Any] = {}
    # The client's own. A request made inside a run names the run's, in its body or its `caller`.
    source: str = "default"

    @property
    def asker(self) -> tuple[str, str | None]:
        """The source, and its run if there is one."""
        named = caller if isinstance(caller := self.body.get("caller"), dict) else self.body
        return named.get("source", self.source), named.get("run")


class Reply(BaseModel):
    body: dict[str, Any] = {}
    error: str | None = None
    # The error is in the request, so asking again will not help.
    refused: bool = False


class PastStep(BaseModel):
    tool: str
    args: dict[str, Any]
    ok: bool
    output: str
    at: float


class ReviewRequest(BaseModel):
    action: str | None = None
    tool: str | None = None
    args: dict[str, Any] = {}
    context: dict[str, str] = {}
    # The whole of a script that `args` hold only the ends of.
    script: str | None = None
    history: list[PastStep] = []
    subject: str | None = None
    now: float
    # Signatures of the calls whose fix the run has applied.
    fixes_applied: list[int] = []
    # The client's own values for the settings in `REVIEW_SETTINGS`.
    settings: dict[str, Any] = {}
    # The tag of the controls that the client holds. With no action and no tool, it asks only that.
    controls: int | None = None
    # The tag of the remedies that a client with no cache holds for this context.
    remedies: int | None = None
    # Also asks for the counts and the weights behind a call's risk.
    explain: bool = False


class Remedies(BaseModel):
    tag: int
    # Encoded, by their keys. `None` if the request named this tag.
    causes: dict[int, str] | None = None


class ReviewReply(BaseModel):
    findings: Findings
    status: Status
    reason: str | None = None
    # The namespace's controls, encoded, if they are not those that the request named.
    controls: str | None = None
    remedies: Remedies | None = None
    explained: dict[str, Any] | None = None


REVIEW_SETTINGS = frozenset(
    {
        "warn_risk",
        "retrieval_top_k",
        "retrieval_min_similarity",
        "retrieval_recency_weight",
        "fact_forget_below",
    }
)
