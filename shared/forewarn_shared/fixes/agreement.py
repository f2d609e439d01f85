"""What is kept of each run's fixes, and how the runs that met one cause agree on a remedy."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from forewarn_shared.actions import Action
from forewarn_shared.causes import scope_of
from forewarn_shared.fixes.mining import mine_fixes
from forewarn_shared.fixes.steps import RunStep
from forewarn_shared.hashing import digest
from forewarn_shared.lessons.evidence import FixEvidence
from forewarn_shared.lessons.memory import MOST_FIX_RUNS
from forewarn_shared.lessons.sighting import Reading
from forewarn_shared.lessons.tally import period_of
from forewarn_shared.results import Result
from forewarn_shared.tripwires.injection import injection_in
from forewarn_shared.wire.schema import Step

Row = Mapping[str, Any]

UNEXPLAINED = "installs what the error does not name, on the word of one source"
# A fallback yields to an exact remedy that at least one in this many of its runs found.
_FALLBACK_LEAD = 3


def rows_of(readings: Sequence[Reading]) -> list[dict[str, Any]]:
    """The rows of the table `fixes` for the steps of one run, which come in order."""
    calls = [
        (one, one.event, _step(one.event, one.action, one.result))
        for one in readings
        if isinstance(one.event, Step) and one.action and one.result and one.event.tool is not None
    ]
    rows = []
    for fix in mine_fixes([step for *_, step in calls]):
        (reading, failed, step), worked = calls[fix.failed], calls[fix.worked][1]
        if (chain := reading.chain) is None:
            continue
        scope, subject = _scope(failed), failed.subject or worked.subject
        rows.append(
            {
                "event": worked.id,
                "lesson": chain.id,
                "signature": step.action.signature,
                "error": fix.cause,
                "key": fix.key,
                "text": fix.text,
                "instead": fix.instead,
                "hazard": injection_in(fix.text) or fix.hazard,
                "kind": fix.kind,
                "unexplained": fix.unexplained,
                "scope": scope,
                "reach": fix.reach,
                "run": worked.run,
                "subject": digest("subject", subject) if subject else 0,
                "source": worked.source,
                "period": period_of(worked.at),
                "at": worked.at,
            }
        )
    return rows


def _step(event: Step, action: Action, result: Result) -> RunStep:
    # A step that hides an error is no proof of a fix, and no part of one.
    ok = event.ok and result.kind != "unknown"
    is_own = not event.subject and _scope(event).startswith("repo=")
    return RunStep(action, ok, result.text, _scope(event) if is_own else "")


def _scope(event: Step) -> str:
    return next(iter(scope_of(event.context)), "")


def remedies_by_cause(rows: Iterable[Row]) -> dict[int, list[FixEvidence]]:
    """Each remedy once for every scope that found it, and under "" if it is the fleet's."""
    alike: dict[tuple[int, int], list[Row]] = defaultdict(list)
    for row in rows:
        alike[row["error"], row["key"]].append(row)
    # By cause and scope: the exact remedies, and the fallbacks.
    found: dict[tuple[int, str], tuple[list[FixEvidence], ...]] = defaultdict(lambda: ([], []))
    for (cause, _), agreeing in sorted(alike.items()):
        if any(row.get("refused") for row in agreeing):
            continue
        scopes: dict[str, list[Row]] = defaultdict(list)
        for row in agreeing:
            scopes[row["scope"] or ""].append(row)
        if len(scopes) > 1:
            scopes[""] = agreeing
        for scope, there in sorted(scopes.items()):
            found[cause, scope][there[0]["reach"] == "fallback"].append(_agreed(there, scope))
    remedies: dict[int, list[FixEvidence]] = defaultdict(list)
    for (cause, _), (exact, fallbacks) in found.items():
        best = max((one.runs for one in exact if one.runs > 1 and not one.hazard), default=0)
        remedies[cause] += exact + [one for one in fallbacks if one.runs > best * _FALLBACK_LEAD]
    return dict(remedies)


def _agreed(rows: Sequence[Row], scope: str) -> FixEvidence:
    """In the wording that an operator approved, or else in that of most runs."""
    texts = Counter(text for text, _ in {(row["text"], row["run"]) for row in rows})
    shown = min(rows, key=lambda r: (not r.get("approved"), -texts[r["text"]], r["text"], r["at"]))
    seconded = len({row["source"] for row in rows}) > 1
    hazard = max((row["hazard"] for row in rows if row["hazard"]), default=None)
    if not seconded and any(row["unexplained"] for row in rows):
        hazard = hazard or UNEXPLAINED
    return FixEvidence(
        key=shown["key"],
        text=shown["text"],
        hazard=hazard,
        source=shown["source"],
        runs=min(len({row["run"] for row in rows}), MOST_FIX_RUNS),
        kind=shown["kind"],
        seconded=seconded,
        of_subject=shown["subject"] != 0,
        scope=scope,
        instead=shown.get("instead"),
        approved=bool(shown.get("approved")),
    )
