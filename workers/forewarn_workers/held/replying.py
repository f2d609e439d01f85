"""What a held run is told of a review, and what the review leaves behind."""

import json
from typing import NamedTuple

from forewarn_shared.controls.document import Stance
from forewarn_shared.events import EVENT_FIELD, encode_event
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.held.log import LOG_LIFE, Command, appending
from forewarn_shared.held.requests import RunReviewReply, RunReviewRequest
from forewarn_shared.keys import NAMESPACES, Keys
from forewarn_shared.loops.advice import advice
from forewarn_shared.offers import offered
from forewarn_shared.policy import Verdict, judge, warned_fields
from forewarn_shared.prompt import compose
from forewarn_shared.requests import ReviewReply
from forewarn_shared.settings import Settings
from forewarn_workers.held.loops import Due
from forewarn_workers.held.notes import NOTE_FIELD, Note, Told
from forewarn_workers.held.run import HeldRun


class Given(NamedTuple):
    reply: RunReviewReply
    # Hashes of the lines in it that the run need not hear again.
    lines: list[int]
    # That of a tool call.
    signature: int | None
    stance: Stance
    settings: Settings
    heard: str | None


def answer(
    run: HeldRun,
    request: RunReviewRequest,
    found: ReviewReply,
    nudge: str | None,
    settings: Settings,
) -> tuple[RunReviewReply, list[int]]:
    """The reply, and the lines in it that the run need not hear again."""
    reply = RunReviewReply(**dict(found), decision=run.loops.decision, policy=settings.policy)
    reply.objection, reply.trial, told = judge(
        found.findings,
        found.status,
        reply.decision,
        settings,
        acknowledged=request.acknowledged,
        caller=request.run,
        now=request.now,
    )
    if settings.policy == "shadow":
        return reply, []
    reply.prompt, given = compose(
        told,
        advice(reply.decision),
        nudge=nudge,
        trial=reply.trial,
        stopped=reply.objection is not None,
        heard=lambda key: run.told.get(digest(key)) not in (None, request.step),
        budget=request.max_chars,
    )
    return reply, [] if reply.objection else [digest(key) for key in given]


def noting(keys: Keys, request: RunReviewRequest, note: Note) -> list[Command]:
    data = note.model_dump_json().encode()
    return appending(keys, request.run, request.source, data, NOTE_FIELD)


def consequences(
    keys: Keys, run: HeldRun, request: RunReviewRequest, given: Given
) -> list[Command]:
    """What a review publishes, and what it leaves for the step's result and for later reviews."""
    reply, lines, signature, stance, settings, heard = given
    warnings, step = reply.findings.warnings, request.step
    lessons, due = [warning.lesson_id for warning in warnings], list(run.loops.due)
    fixed = [] if signature is None else run.fixed(signature)
    published = [one.id for one in due]
    if stance.experiment is not None and stance.experiment != run.experiment:
        fields = {"experiment": stance.experiment, "arm": stance.arm, "family": run.family}
        due.append(Due("enrolled", stance.experiment, fields))
    if warned := warned_fields(reply.findings, Verdict(reply.objection, reply.trial), settings):
        due.append(Due("warned", step, {"step": step, **warned}))
    commands: list[Command] = [("SADD", NAMESPACES, keys.namespace)] if due else []
    commands += [("XADD", keys.events, "*", EVENT_FIELD, _event(request, one)) for one in due]
    if lessons or fixed:
        key = keys.held_step(request.run, request.source, step)
        commands.append(
            ("SET", key, json.dumps({"lessons": lessons, "fixed": fixed}), "EX", LOG_LIFE)
        )
    told = Told(
        step=step,
        lines=lines,
        signature=signature,
        offered=offered(warnings),
        published=published,
        experiment=stance.experiment,
        heard=heard or run.heard,
    )
    return commands + noting(keys, request, told)


def _event(request: RunReviewRequest, due: Due) -> bytes:
    """Its id follows from its cause, so two workers that both publish it add one event."""
    name = to_hex(digest(request.run, request.source)) + to_hex(due.id)
    context = request.context if due.kind == "recorded" else None
    envelope = request.model_dump(include={"source", "run", "subject"})
    return encode_event(
        due.kind, at=request.now, id=name, context=context, **envelope, **due.fields
    )
