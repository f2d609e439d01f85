"""The review inbox: what tripwires and conflicts hold for a person."""

from fastapi import Response

from forewarn_shared.errors import InvalidInput
from forewarn_workers.feed.lease import Lease
from forewarn_workers.operate import quarantine
from forewarn_workers.operate.quarantine import Row
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import PAGE, fingerprint, url

router = signed_in_router()


@router.get("/inbox")
async def inbox(visit: Visiting) -> Response:
    async with visit.reading() as (tx, namespace):
        rows = await quarantine.waiting(tx, namespace, visit.settings)
    source = visit.fields.text("source")
    chosen = [row | {"ticked": _ticked(row)} for row in rows if source in ("", row["source"])]
    groups = {
        "quarantines": [row for row in chosen if row["tripped"]],
        "conflicts": [row for row in chosen if not row["tripped"]],
    }
    end, names = visit.skip + PAGE, {source, *(row["source"] for row in rows)}
    return visit.page(
        "inbox",
        groups={name: group[visit.skip : end] for name, group in groups.items()},
        totals={name: len(group) for name, group in groups.items()},
        more=any(len(group) > end for group in groups.values()),
        sources={"": "Every source"} | {one: one for one in sorted(names) if one},
    )


@router.post("/inbox")
async def decide(visit: Visiting) -> Response:
    fields = visit.fields
    verdict = next((name for name in ("accept", "reject") if name in fields), None)
    # An item's own button names it, and the buttons for the ticked ones name nothing.
    items = [fields[verdict]] if verdict and fields[verdict] else fields.getlist("item")
    if verdict is None or not items:
        raise InvalidInput("tick at least one item first")
    ids = [item.partition(" ")[0] for item in items]

    async def work(lease: Lease) -> int:
        rows = await quarantine.decide(lease, ids, accept=verdict == "accept", actor=visit.actor)
        if not {*map(_ticked, rows)} <= {*items}:
            raise InvalidInput("an item has changed since it was shown; read it again")
        return len(rows)

    decided = await visit.change(work)
    notice = f"{verdict.capitalize()}ed {decided:,} item{'' if decided == 1 else 's'}."
    return visit.done(notice, url("/inbox", source=fields.text("source")))


def _ticked(row: Row) -> str:
    """A decision holds for the very words that were on the page."""
    return f"{row['id']} {fingerprint(row['about'], row['text'], row['rival'], row['details'])}"
