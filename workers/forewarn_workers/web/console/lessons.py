"""Lessons: finding them, reading one in full, and ruling on it."""

from collections import defaultdict
from collections.abc import Awaitable, Callable

from fastapi import Response
from starlette.exceptions import HTTPException

from forewarn_shared.errors import InvalidInput
from forewarn_workers.operate.describing import in_full, summarise
from forewarn_workers.operate.rulings import Rulings, find_lesson
from forewarn_workers.store import lessons
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import PAGE, url

router = signed_in_router()

_SHOWN = {
    "": "All lessons",
    "mistakes": "Mistakes",
    "successes": "Successes",
    "pinned": "Pinned",
    "retired": "Ever retired",
}
_ORDERS = {"": "Most frequent", "latest": "Latest"}
_WORDING = "kind", "state", "trigger", "feedback", "outcome", "fix"
_RULINGS = {
    "pin": "Pinned. It warns firmly, however often its action works.",
    "retire": "Retired. It comes back if the failure does.",
    "false_alarm": "Marked as a false alarm. It stays away even if the failure recurs.",
    "restore": "Restored.",
    "unmerge": "Split into its phrasings.",
    "set_fix": "The fix is saved.",
    "remove_fix": "No fix is served with this lesson now.",
    "approve_fix": "The fix is approved.",
}


@router.get("/lessons")
async def lesson_list(visit: Visiting) -> Response:
    words = visit.fields.text("q").split()
    only, order = visit.fields.choice("only", _SHOWN), visit.fields.choice("order", _ORDERS)
    async with visit.reading() as (tx, namespace):
        ranked = await lessons.ranked(
            tx, namespace, words, PAGE + 1, visit.skip, only=only or None, latest=bool(order)
        )
        page = ranked[:PAGE]
        taught = await lessons.evidence(tx, namespace, {signature for _, signature in page})
        known = {(member, one.signature): one for one in taught for member in one.members}
        # Phrasings that are merged make one row.
        found = {known[pair].id: known[pair] for pair in page if pair in known}
        rows = await summarise(tx, namespace, list(found.values()), visit.settings)
    # Lessons that differ only in masked values read alike, and share a line.
    alike = defaultdict(list)
    for row in rows:
        alike[tuple(row[name] for name in _WORDING)].append(row)
    lines = list(alike.values())
    if not order:
        lines.sort(key=lambda line: -sum(row["frequency"] for row in line))
    return visit.page("lessons", lines=lines, more=len(ranked) > PAGE, shown=_SHOWN, orders=_ORDERS)


@router.get("/lessons/{lesson_id}")
async def lesson_page(lesson_id: str, visit: Visiting) -> Response:
    async with visit.reading() as (tx, namespace):
        try:
            lesson = await find_lesson(tx, namespace, lesson_id)
        except InvalidInput as error:
            raise HTTPException(404, str(error)) from None
        row = await in_full(tx, namespace, lesson, visit.settings)
    return visit.page("lesson", lesson=row)


@router.post("/lessons/{lesson_id}")
async def rule_on_lesson(lesson_id: str, visit: Visiting) -> Response:
    ruling = visit.fields.choice("ruling", _RULINGS)
    async with visit.changing() as lease:
        lesson = await find_lesson(lease.tx, lease.namespace, lesson_id)
        rulings = Rulings(lease, lesson, visit.actor)
        actions: dict[str, Callable[[], Awaitable[None]]] = {
            "pin": rulings.pin,
            "retire": lambda: rulings.retire("fixed"),
            "false_alarm": lambda: rulings.retire("false_alarm"),
            "restore": rulings.restore,
            "unmerge": rulings.unmerge,
            "set_fix": lambda: rulings.set_fix(visit.fields.text("fix")),
            "remove_fix": rulings.remove_fix,
            "approve_fix": lambda: rulings.approve_fix(visit.fields.text("fix_id")),
        }
        await actions[ruling]()
    return visit.done(_RULINGS[ruling], url(f"/lessons/{lesson_id}"))
