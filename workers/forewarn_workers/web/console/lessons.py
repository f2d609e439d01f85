"""Causes and lessons: finding them, reading one in full, and ruling on it."""

from collections.abc import Awaitable, Callable
from typing import Any

from fastapi import Response
from starlette.exceptions import HTTPException

from forewarn_shared.activity.wording import alike_calls
from forewarn_shared.causes import briefing_text
from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_shared.lessons.causes import CauseEvidence
from forewarn_shared.lessons.evidence import LessonEvidence
from forewarn_shared.prompt import USUAL_BUDGET
from forewarn_shared.review import DAY
from forewarn_shared.run.advice import BriefingReply, within
from forewarn_workers.feed.lease import Lease
from forewarn_workers.operate import causes
from forewarn_workers.operate.describing import in_full, mined_fixes, summarise
from forewarn_workers.operate.rulings import Rulings, find_lesson
from forewarn_workers.store import causes as causes_store
from forewarn_workers.store import controls, lessons, meetings, ranking
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import PAGE, Visit, url

router = signed_in_router()

Row = dict[str, Any]

ORDERS = {"": "Most runs", "calls": "Most calls", "seconds": "Most time", "last_seen": "Latest"}
_RUNS, _CALLS, _DAYS = 20, 10, 30
_PATIENCE = 5.0
_SHOWN = {
    "": "Everything",
    "causes": "Causes",
    "mistakes": "Mistakes",
    "successes": "Successes",
    "pinned": "Pinned",
    "retired": "Ever retired",
}
_RULINGS = {
    "pin": "Pinned. It comes first in briefings, and no longer fades.",
    "retire": "Retired. It comes back if the failure does.",
    "false_alarm": "Marked as a false alarm. It stays away even if the failure recurs.",
    "restore": "Restored.",
    "unpin": "Unpinned.",
    "unmerge": "Split into its phrasings.",
    "set_fix": "The fix is saved.",
    "remove_fix": "No fix is served with it now.",
    "approve_fix": "The fix is approved.",
}


@router.get("/lessons")
async def lesson_list(visit: Visiting) -> Response:
    fields, settings = visit.fields, visit.settings
    which: Row = {
        "words": fields.text("q").split(),
        "only": fields.choice("only", _SHOWN) or None,
        "order": fields.choice("order", ORDERS) or "runs",
        "place": fields.text("place") or None,
    }
    async with visit.reading() as view:
        ranked = await ranking.ranked(*view, most=PAGE + 1, skip=visit.skip, **which)
        page, places = ranked[:PAGE], await ranking.places(*view)
        met = await causes_store.evidence(*view, [one.id for one in page if not one.signature])
        rows = {key: causes.cause_summary(cause, settings) for key, cause in met.items()}
        taught = await lessons.evidence(*view, {one.signature for one in page if one.signature})
        for lesson, row in zip(taught, await summarise(*view, taught, settings), strict=True):
            rows |= dict.fromkeys(lesson.members, row)
    lines = [(rows[one.id], one) for one in page if one.id in rows]
    choices = {"shown": _SHOWN, "orders": ORDERS, "places": places}
    return visit.page("lessons", lines=lines, more=len(ranked) > PAGE, **choices)


@router.get("/lessons/{lesson_id}")
async def lesson_page(lesson_id: str, visit: Visiting) -> Response:
    async with visit.reading() as view:
        try:
            lesson = await find_lesson(*view, lesson_id)
        except InvalidInput as error:
            raise HTTPException(404, str(error)) from None
        met = await meetings.meetings(
            *view, lesson.members, _RUNS + 1, (visit.page_number - 1) * _RUNS
        )
        runs = {"meetings": met[:_RUNS], "more": len(met) > _RUNS, "seen": _as_shown(lesson)}
        if not isinstance(lesson, CauseEvidence):
            row = await in_full(*view, lesson, visit.settings)
            step, cause = row["latest_step"], None
            if lesson.cause and (found := await causes_store.evidence(*view, [lesson.cause])):
                cause = causes.cause_summary(found[lesson.cause], visit.settings)
            alike = step and alike_calls(step.get("tool"), step.get("args", {}), step.get("action"))
            return visit.page("lesson", lesson=row, cause=cause, alike=alike, **runs)
        row = causes.cause_summary(lesson, visit.settings)
        row |= await causes.cause_costs(*view, lesson.id)
        taught = await lessons.evidence(*view, await lessons.of_cause(*view, lesson.id, _CALLS))
        own = sorted((one for one in taught if one.cause == lesson.id), key=lambda one: -one.runs)
        calls = await summarise(*view, own[:_CALLS], visit.settings)
        mode = (await controls.load(view[0], visit.name)).stance([], None, None).mode
    place = visit.fields.get("place", next(iter(row["by_place"])))
    last = max(row["by_day"])
    days = range(max(min(row["by_day"]), last - _DAYS + 1), last + 1)
    return visit.page(
        "cause",
        cause=row,
        fixes=mined_fixes(lesson, ()),
        calls=calls,
        days={day * DAY: row["by_day"][day]["runs"] for day in days},
        place=place,
        mode=mode,
        **await _briefing(visit, place, lesson.id),
        **runs,
    )


async def _briefing(visit: Visit, place: str, key: int) -> Row:
    """From a search worker, as a run would get it."""
    asked = {"context": causes.context_of(place), "max_chars": USUAL_BUDGET, "goal": ""}
    try:
        reply = BriefingReply(**await visit.caller.ask("briefing", asked, _PATIENCE))
    except Unavailable:
        return {"briefing": None, "is_briefed": False}
    items = within(reply.items, USUAL_BUDGET)
    return {"briefing": briefing_text(items), "is_briefed": any(one.key == key for one in items)}


def _as_shown(lesson: LessonEvidence) -> list[object]:
    """What another operator may have decided meanwhile."""
    return [vars(lesson.ruling) | {"flagged": None}, lesson.members]


@router.post("/lessons/{lesson_id}")
async def rule_on_lesson(lesson_id: str, visit: Visiting) -> Response:
    ruling = visit.fields.choice("ruling", _RULINGS)

    async def work(lease: Lease) -> None:
        lesson = await find_lesson(lease.tx, lease.namespace, lesson_id)
        visit.require_unchanged("the ruling on it", _as_shown(lesson))
        rulings = Rulings(lease, lesson, visit.actor)
        actions: dict[str, Callable[[], Awaitable[None]]] = {
            "pin": rulings.pin,
            "retire": lambda: rulings.retire("fixed"),
            "false_alarm": lambda: rulings.retire("false_alarm"),
            "restore": rulings.restore,
            "unpin": rulings.restore,
            "unmerge": rulings.unmerge,
            "set_fix": lambda: rulings.set_fix(visit.fields.text("fix")),
            "remove_fix": rulings.remove_fix,
            "approve_fix": lambda: rulings.approve_fix(visit.fields.text("fix_id")),
        }
        await actions[ruling]()

    await visit.change(work)
    return visit.done(_RULINGS[ruling], url(f"/lessons/{lesson_id}"))
