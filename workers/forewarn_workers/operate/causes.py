"""Causes as an operator sees them, with their evidence and what they have cost."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from typing import Any

from forewarn_shared.causes import TOLD, scope_of
from forewarn_shared.causes.lines import readable
from forewarn_shared.hashing import from_hex, to_hex
from forewarn_shared.lessons.causes import CauseEvidence, served_cause, why_unserved
from forewarn_shared.review import moment
from forewarn_shared.settings import Settings
from forewarn_shared.templates import fill_template
from forewarn_workers.store import activity, causes, meetings, ranking
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Namespace

Row = dict[str, Any]

_PAGE = 200


class _EveryWord:
    """Operators see the whole template."""

    def __contains__(self, word: object) -> bool:
        return True


async def list_causes(
    tx: Transaction,
    namespace: Namespace,
    settings: Settings,
    *,
    words: Sequence[str] = (),
    context: Mapping[str, str] | None = None,
    everything: bool = False,
    most: int,
) -> list[Row]:
    """Those that most runs met first, or with a `context` only those met there.

    By default it leaves out those that are retired, gone or quarantined.
    """
    keys, wanted = await causes.keys(tx, namespace.name), set(scope_of(context or {}))
    rows: list[Row] = []
    for start in range(0, len(keys), _PAGE):
        for cause in (await causes.evidence(tx, namespace, keys[start : start + _PAGE])).values():
            row = cause_summary(cause, settings)
            text = f"{row['operation']} {row['line']} {row['remedy'] or ''}".lower()
            if (
                (everything or not why_unserved(cause))
                and all(word.lower() in text for word in words)
                and any(wanted <= set(place.split("\n")) for place, _ in cause.counts)
            ):
                rows.append(row)
        if len(rows) >= most:
            break
    return sorted(rows, key=lambda row: (-row["runs"], row["cause_id"]))[:most]


async def briefed_causes(
    tx: Transaction, namespace: Namespace, settings: Settings, *, since: float, most: int
) -> list[Row]:
    """Those that most guarded runs of an experiment were `briefed` on."""
    # Rules and lessons are among a briefing's items too.
    briefed = await activity.most_briefed(tx, namespace.name, since, _PAGE)
    found = await causes.evidence(tx, namespace, list(map(from_hex, briefed)))
    ranked = [
        (found[key], runs) for name, runs in briefed.items() if (key := from_hex(name)) in found
    ]
    return [cause_summary(cause, settings) | {"briefed": runs} for cause, runs in ranked[:most]]


def cause_summary(cause: CauseEvidence, settings: Settings) -> Row:
    """`state` is `briefed`, `pinned` or `known`, or else says why it is not served."""
    total, served = cause.total, served_cause(cause, settings, _EveryWord())
    local = list(served.places.values())
    remedy = served.remedy or next((one.remedy for one in local if one.remedy), None)
    clear = served.clear or remedy or any(one.line for one in local)
    standing = "pinned" if served.pinned else "briefed" if served.weight and clear else "known"
    places: Counter[str] = Counter()
    for (place, _), count in cause.counts.items():
        places[place.replace("\n", " ")] += count.runs
    return {
        "cause_id": to_hex(cause.id),
        "kind": served.kind,
        "state": why_unserved(cause) or standing,
        "line": readable(total.words or total.line),
        "operation": total.operation,
        "remedy": remedy and fill_template(remedy.text, {}),
        "remedy_runs": remedy.runs if remedy else 0,
        # Empty for one that is the fleet's.
        "scope": list(served.within),
        "runs": total.runs,
        "calls": total.calls,
        "seconds": total.seconds,
        "runs_by_place": dict(places.most_common()),
        "got_past_it": {how: runs for how, runs in cause.sequels.items() if runs},
        "last_seen": moment(total.last_seen).isoformat(timespec="seconds"),
        "sources": list(cause.sources),
        "tripwire": cause.tripwire or None,
    }


async def costliest(
    tx: Transaction,
    namespace: Namespace,
    settings: Settings,
    *,
    most: int,
    order: ranking.Order,
    **which: Any,
) -> list[Row]:
    """Of the causes that one run can tell another of. `which` is as `cause_costs` takes it."""
    rows: list[Row] = []
    for skip in range(0, 5 * _PAGE, _PAGE):
        page = await ranking.ranked(
            tx, namespace, only="causes", order=order, most=_PAGE, skip=skip, **which
        )
        # Few at first, as most of the top are told.
        for part in page[: 3 * most], page[3 * most :]:
            found = await causes.evidence(tx, namespace, [one.id for one in part]) if part else {}
            for cost in part:
                if (row := cause_summary(found[cost.id], settings))["kind"] in TOLD:
                    spent = await cause_costs(tx, namespace, cost.id, **which)
                    rows.append(row | spent)
                if len(rows) == most:
                    return rows
        if len(page) < _PAGE:
            break
    return rows


async def cause_costs(
    tx: Transaction,
    namespace: Namespace,
    key: int,
    *,
    place: str | None = None,
    first_period: int = 0,
) -> Row:
    """Its runs, calls and seconds in all, `by_place` and `by_day`, and its `trend`."""
    by_place: dict[str, Counter[str]] = defaultdict(Counter)
    by_day: dict[int, Counter[str]] = defaultdict(Counter)
    every = await causes.costs(tx, namespace, key)
    there = [row for row in every if place in (None, row.place)]
    for row in there:
        if row.period >= first_period:
            spent = {"runs": row.runs, "calls": row.calls, "seconds": int(row.seconds)}
            by_place[row.place].update(spent)
            by_day[row.period].update(spent)
    return {
        **{
            name: sum(one[name] for one in by_day.values()) for name in ("runs", "calls", "seconds")
        },
        "by_place": dict(sorted(by_place.items(), key=lambda pair: (-pair[1]["runs"], pair[0]))),
        "by_day": by_day,
        "trend": await meetings.trend(tx, namespace, key, {row.place for row in there}),
    }


def context_of(place: str) -> dict[str, str]:
    """The labels of a run in that place."""
    return dict(label.partition("=")[::2] for label in place.split("\n") if label)
