"""One attempt at a task with no guard, with its notes only, or with all of it."""

import uuid
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from evaluate.trial.agent import (
    Message,
    Model,
    Task,
    exchange,
    fresh_folder,
    opening,
    shown,
    solves,
)
from evaluate.trial.places import Place
from evaluate.trial.tasks import Teaching
from forewarn import Review, SyncGuard, SyncRun

Arm = Literal["no guard", "notes only", "full guard"]
ARMS: tuple[Arm, ...] = ("no guard", "notes only", "full guard")

_MOST_REPLIES = 3
_PATIENCE = 120
_NOT_YET = "The task is not done yet."


class Attempt(NamedTuple):
    task: Task
    solved: bool
    failed_calls: int
    tokens: int
    messages: list[Message]


def attempt(
    model: Model, task: Task, arm: Arm, taught: Iterable[Teaching], **settings: Any
) -> Attempt:
    """In a namespace of its own, so that no attempt learns from another."""
    if arm == "no guard":
        return _work(model, task, None, full=False)
    name = f"trial-{uuid.uuid4().hex[:12]}"
    with SyncGuard(namespace=name, deadline=_PATIENCE, **settings) as guard:
        for one in taught:
            if one.place == task.place:
                _teach(guard, one)
        if not guard.settle(_PATIENCE):
            raise SystemExit("the workers did not take in the teaching runs; is Forewarn up?")
        with guard.run(task.goal, context={"repo": task.place.name}) as run:
            return _work(model, task, run, full=arm == "full guard")


def _review(run: SyncRun, place: Place, call: str) -> Review:
    review = run.before_step(tool=place.tool, args={place.argument: call})
    if review.status == "unchecked":
        raise SystemExit(f"a call went unchecked: {review.reason}")
    return review


def _teach(guard: SyncGuard, teaching: Teaching) -> None:
    place = teaching.place
    with (
        fresh_folder(place) as folder,
        guard.run(teaching.goal, context={"repo": place.name}) as run,
    ):
        for call in teaching.calls:
            review, result = _review(run, place, call), place.call(folder, call)
            run.after_step(review, ok=result.ok, output=result.output)
        run.finish(result.ok)


def _work(model: Model, task: Task, run: SyncRun | None, *, full: bool) -> Attempt:
    messages = opening(task, run.briefing().as_prompt() if run and full else "")
    solved, failed, tokens = False, 0, 0
    with fresh_folder(task.place) as folder:
        for _ in range(_MOST_REPLIES):
            call, used = model.reply(messages)
            tokens += used
            review = _review(run, task.place, call) if run else None
            note = review.as_prompt() if review else ""
            if full and review and review.hold:
                messages += exchange(call, review.as_held())
                continue
            result = task.place.call(folder, call)
            failed += not result.ok
            hint = (
                run.after_step(review, ok=result.ok, output=result.output)
                if run and review
                else None
            )
            solved = solves(task, result)
            # As in the integrations, a hint takes the place of what the note only expected.
            advice = hint.as_prompt() if hint and full else note
            not_yet = _NOT_YET if result.ok and not solved else ""
            messages += exchange(call, shown(result), not_yet, advice)
            if solved:
                break
    return Attempt(task, solved, failed, tokens, messages)
