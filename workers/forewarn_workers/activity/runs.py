"""The list of runs, and one run's timeline."""

import functools
import math
from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import get_args

from forewarn_shared.activity.shapes import Cited, Having, Moment, Outcome, RunPage, Timeline
from forewarn_shared.activity.summary import Seen, in_reading_order, verdicts
from forewarn_shared.activity.wording import alike_calls, call_text
from forewarn_shared.causes.lines import readable
from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import from_hex, to_hex
from forewarn_shared.templates import fill_template
from forewarn_shared.text import clean_text
from forewarn_shared.wire.schema import (
    Anchored,
    Decided,
    Event,
    RunFinished,
    RunStarted,
    Said,
    Step,
    Warned,
)
from forewarn_workers.activity.adding_up import catch_up
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import drift as drift_store
from forewarn_workers.store import runs as runs_store
from forewarn_workers.store.arrivals import Unit
from forewarn_workers.store.database import Transaction

_LONGEST_PAGE = 1_000
_SHOWN = {
    "run_started",
    "user",
    "reasoning",
    "anchor",
    "step",
    "decision",
    "resumed",
    "run_finished",
}


async def list_runs(
    services: Services,
    name: str,
    *,
    agent: str | None = None,
    outcome: Outcome | None = None,
    having: Having | None = None,
    prefix: str | None = None,
    words: str | None = None,
    after: str | None = None,
    limit: int = 50,
) -> RunPage:
    """Newest first. Runs that begin meanwhile do not shift the pages."""
    _check_page(0, limit)
    for what, value, kind in ("outcome", outcome, Outcome), ("having", having, Having):
        if value and value not in get_args(kind):
            raise InvalidInput(f"{what} must be one of {', '.join(get_args(kind))}")
    texts = {"agent": agent, "outcome": outcome, "prefix": prefix, "words": words}
    filters = {what: clean_text(value) for what, value in texts.items() if value}
    await catch_up(services, name)
    async with services.database.statements() as tx:
        found = await runs_store.search(tx, name, limit + 1, having, **filters, **_place(after))
    runs = found[:limit]
    return RunPage(runs, f"{runs[-1].began!r}:{runs[-1].run}" if found[limit:] else None)


def _place(after: str | None) -> dict[str, object]:
    if not after:
        return {}
    began, _, run = after.partition(":")
    try:
        if math.isfinite(float(began)):
            return {"before": float(began), "before_run": clean_text(run)}
    except ValueError:
        pass
    raise InvalidInput("there is no such page of runs")


def _check_page(skip: int, limit: int) -> None:
    if skip < 0 or not 1 <= limit <= _LONGEST_PAGE:
        raise InvalidInput(f"a page starts at 0 or later, and holds 1 to {_LONGEST_PAGE:,} lines")


async def timeline(
    services: Services, name: str, run: str, *, skip: int = 0, limit: int = 500, at: str = ""
) -> Timeline | None:
    """With `at`, the page is the one that holds that event."""
    _check_page(skip, limit)
    run = clean_text(run)
    await catch_up(services, name)
    async with services.database.frozen_view() as tx:
        rows = await runs_store.search(tx, name, 1, run=run)
        seen = (await runs_store.seen(tx, name, [Unit(run)])).get(Unit(run))
        if not rows or not seen:
            return None
        judged = verdicts(seen)
        shown = in_reading_order(
            [one for one in seen if one.kind in _SHOWN or one in judged or one.eventful]
        )
        skip = next((n - n % limit for n, one in enumerate(shown) if one.id == at), skip)
        page = shown[skip : skip + limit]
        events = await runs_store.events(tx, name, [one.id for one in page])
        cited = await _cited(tx, name, events.values())
        scored = await drift_store.load_steps(tx, name, run)
    drift, curves = {one.event: one.result for one in scored}, defaultdict(list)
    for entry in scored:
        if entry.result.score is not None:
            curves[entry.agent].append(entry.result)
    moments = [
        replace(
            _moment(one, events[one.id], cited), verdict=judged.get(one), drift=drift.get(one.id)
        )
        for one in page
    ]
    following = skip + limit if shown[skip + limit :] else None
    return Timeline(rows[0], moments, skip, following, {**curves})


async def _cited(tx: Transaction, name: str, events: Iterable[Event]) -> dict[str, Cited]:
    reviews = (event for event in events if isinstance(event, Warned))
    ids = {from_hex(one) for event in reviews for one in (*event.lessons, *event.shown)}
    return {
        to_hex(lesson): Cited(
            to_hex(lesson),
            trigger,
            said if recorded else fill_template(said, {}) if trigger else readable(said),
        )
        for lesson, trigger, said, recorded in await runs_store.wordings(tx, name, ids)
    }


def _moment(seen: Seen, event: Event, cited: Mapping[str, Cited]) -> Moment:
    line = functools.partial(
        Moment,
        at=seen.at,
        source=seen.source,
        event=seen.id,
        step=seen.step,
        ok=seen.ok,
        enforced=seen.enforced,
    )
    match event:
        case RunStarted():
            return line(kind="started", text=event.goal)
        case Said() | Anchored():
            return line(kind=event.kind, text=event.text)
        case Warned(told="briefing" | "hint" as told):
            return line(kind=told, lessons=[cited.get(one, Cited(one)) for one in event.shown])
        case Warned():
            lessons = [cited.get(one, Cited(one)) for one in event.lessons]
            return line(
                kind="warning",
                text=call_text(vars(event)),
                refused=event.refused,
                nudge=event.nudge,
                lessons=lessons,
                rules=event.rules,
                shadow=seen.shadow,
                held=event.held,
            )
        case Step():
            alike = alike_calls(event.tool, event.args, event.action) if event.ok else ""
            return line(kind="step", text=call_text(vars(event)), output=event.output, alike=alike)
        case Decided():
            reasons = " ".join(event.reasons)
            return line(kind="loop", text=reasons, loop=event.action, detectors=event.detectors)
    return line(kind="finished" if isinstance(event, RunFinished) else "resumed")
