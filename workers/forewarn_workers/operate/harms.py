"""Marks a step that worked as harmful.

The mark is stored as a recorded lesson of the step's run and subject. So it is counted, rebuilt,
exported and erased like any other evidence, and outlives the step.
"""

import json
import re
import time

from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import to_hex
from forewarn_shared.lessons.memory import HARMFUL, OPERATOR
from forewarn_shared.lessons.serving import why_withheld
from forewarn_shared.lessons.sighting import action_of, chain_of
from forewarn_shared.privacy.redaction import redact_text
from forewarn_shared.templates.slots import leaves
from forewarn_shared.text import clean_text
from forewarn_shared.wire.events import new_id
from forewarn_shared.wire.schema import Recorded, Step, load_event
from forewarn_workers.feed.lease import Lease
from forewarn_workers.fold.counting import Reader
from forewarn_workers.fold.rebuilding import upgrade
from forewarn_workers.fold.recounting import uncounted
from forewarn_workers.fold.settle import serve_afterwards
from forewarn_workers.fold.turns import count_in
from forewarn_workers.operate.controls import Row
from forewarn_workers.operate.describing import summarise
from forewarn_workers.operate.rulings import Rulings, find_lesson
from forewarn_workers.store import audit, erasing, events, runs
from forewarn_workers.store.database import Transaction

_LONGEST_REASON = 400
# An address for mail, letters mixed with several digits, or more digits than an amount has.
_IDENTIFIER = re.compile(
    r"(?<![\w.+-])[\w.+-]+@[\w.-]+\w"
    r"|(?<![\w-])(?=[\w-]{5})(?=[\d_-]*[A-Za-z])(?=(?:[A-Za-z_-]*\d){2})[\w-]+|\d{7,}"
)
_OF_A_PERSON = re.compile(
    r"(?:(?:first|last|full|sur|given|family|user|customer|passenger|patient)_?name"
    r"|customer|user|recipient|address\d?|street|phone|dob|_id)s?$",
    re.IGNORECASE,
)


async def harmful_steps(tx: Transaction, namespace: str, run: str) -> dict[str, str]:
    """The reason for each of the run's steps that is marked, by the step's id."""
    return {one.step: one.feedback for one in await _marks(tx, namespace, run) if one.step}


async def mark_harmful(lease: Lease, run: str, step: str, reason: str, actor: str) -> Row:
    """Returns the lesson as it is served, in the form that `forewarn lessons list` gives."""
    if not 0 < len(reason.strip()) <= _LONGEST_REASON:
        raise InvalidInput(f"say what harm it did, in 1 to {_LONGEST_REASON} characters")
    tx, name = lease.tx, lease.name
    await upgrade(lease)
    await lease.lock("gate")
    done = await _step(tx, name, run, step)
    if not done.ok:
        raise InvalidInput(f"step {step} failed, so it is a lesson already; you can pin that")
    if done.step in await harmful_steps(tx, name, run):
        raise InvalidInput(f"step {step} is marked already; undo that to give another reason")
    mark = Recorded(
        **done.model_dump(include={"at", "run", "step", "subject", "index", "context"}),
        **done.model_dump(include={"tool", "args", "action"}),
        v=done.v,
        id=new_id(),
        kind="recorded",
        source=OPERATOR,
        ok=False,
        feedback=_without_identifiers(redact_text(clean_text(reason.strip())), done),
        outcome=HARMFUL,
        # It will go on working, and that must not fade the warning.
        severity="high",
        imported=True,
        masked=True,
    )
    if OPERATOR in lease.namespace.left_out or lease.namespace.withdraws_part(
        OPERATOR, run, mark.at
    ):
        raise InvalidInput(f"marks come from the source {OPERATOR}, which is revoked; restore it")
    await events.insert(tx, name, [mark])
    await count_in(lease, [mark.id], Reader(lease.services, name), urgent=True)
    serve_afterwards(lease)
    lesson_id = to_hex(await _audit(lease, mark, "step_marked_harmful", actor))
    lesson = await find_lesson(tx, lease.namespace, lesson_id)
    if why_withheld(lesson) not in (None, "quarantined"):
        await Rulings(lease, lesson, actor).restore()
        lesson = await find_lesson(tx, lease.namespace, lesson_id)
    [summary] = await summarise(tx, lease.namespace, [lesson], lease.services.settings)
    return summary


async def unmark_harmful(lease: Lease, run: str, step: str, actor: str) -> None:
    """The lesson stays only if another step was marked for the same call and reason."""
    marks = [one for one in await _marks(lease.tx, lease.name, run) if one.step == step]
    if not marks:
        raise InvalidInput(
            f"step {step:.200} of run {run:.200} has no mark; if the run has expired, "
            "withdraw its lesson with `forewarn lessons retire`"
        )
    await upgrade(lease)
    async with uncounted(lease, [(run, OPERATOR, marks[0].at)]):
        await erasing.blank_events(lease.tx, lease.name, {one.id: one.at for one in marks})
    serve_afterwards(lease)
    await _audit(lease, marks[0], "step_unmarked", actor)


def _without_identifiers(reason: str, step: Step) -> str:
    """The reason goes to every subject's runs, so this step's ids and names are left out of it."""
    found: set[str] = set()
    for key, text in leaves({"text": step.action} if step.tool is None else step.args):
        found.update(_IDENTIFIER.findall(text))
        if _OF_A_PERSON.search(key) and text.strip():
            found.add(text.strip())
    for one in sorted((one for one in found if one in reason), key=len, reverse=True):
        reason = re.sub(rf"(?<!\w){re.escape(one)}(?!\w)", "<value>", reason)
    return reason


async def _step(tx: Transaction, namespace: str, run: str, step: str) -> Step:
    for body in reversed(await runs.event_bodies(tx, namespace, run, ["step"], step)):
        if isinstance(event := load_event(json.loads(body)), Step):
            return event
    raise InvalidInput(f"namespace {namespace} holds no step {step:.200} in a run {run:.200}")


async def _marks(tx: Transaction, namespace: str, run: str) -> list[Recorded]:
    bodies = await runs.event_bodies(tx, namespace, run, ["recorded"])
    found = (load_event(json.loads(body)) for body in bodies)
    return [one for one in found if isinstance(one, Recorded) and one.source == OPERATOR]


async def _audit(lease: Lease, mark: Recorded, action: str, actor: str) -> int:
    """Returns the id of the mark's lesson."""
    chain = chain_of(lease.name, mark, action_of(mark).signature)
    assert chain is not None
    await audit.append(
        lease.tx,
        lease.name,
        at=time.time(),
        action=action,
        actor=actor,
        lesson=chain.id,
        run=mark.run,
        details={"step": mark.step},
    )
    return chain.id
