"""`forewarn lessons` and `forewarn incidents`."""

import argparse
import time
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

from forewarn_shared.prompt import shorten, times
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    OPERATOR,
    Commands,
    add_command,
    add_group,
    counted,
    positive,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from forewarn_workers.operate.rulings import Rulings

Options = argparse.Namespace

# Above a list of lessons.
_MOST_CAUSES = 5


def register(commands: Commands) -> None:
    group = add_group(commands, "lessons", "See and steer what the fleet has learned.")
    for name, run in ("causes", causes), ("list", list_), ("search", search):
        parser = add_command(group, name, run, OPERATOR, extra="server")
        parser.add_argument("--all", action="store_true", help="also those that are not served")
        parser.add_argument("--limit", type=positive, default=25, metavar="N", help="default: 25")
    parser.add_argument("words", nargs="+", metavar="WORD")
    parsers = {}
    for run in show, pin, retire, restore, unmerge, set_fix, remove_fix, approve_fix:
        name = run.__name__.replace("_", "-")
        parsers[run] = add_command(group, name, run, OPERATOR, extra="server")
        parsers[run].add_argument("lesson", metavar="ID")
    parsers[retire].add_argument(
        "--false-alarm", action="store_true", help="even if it fails again"
    )
    parsers[set_fix].add_argument("text", metavar="TEXT")
    parsers[approve_fix].add_argument("fix", nargs="?", metavar="FIX_ID", help="if it has several")

    parser = add_command(commands, "incidents", incidents, OPERATOR, extra="server")
    parser.add_argument("--limit", type=positive, default=25, metavar="N", help="default: 25")


def causes(options: Options, settings: Settings) -> None:
    """List causes: what went wrong, whichever call met it. Those that most runs met come first."""
    rows = _causes(options, settings, [], options.limit)
    if options.json:
        print_json(rows)
    elif rows:
        _print_causes(rows)
    else:
        print("No causes found.")


def _causes(options: Options, settings: Settings, words: list[str], most: int) -> list[Any]:
    from forewarn_workers.cli.operating import read
    from forewarn_workers.operate.causes import list_causes

    how = {"words": words, "everything": options.all, "most": most}
    return read(settings, lambda tx, namespace: list_causes(tx, namespace, settings, **how))


def _print_causes(rows: list[dict[str, Any]]) -> None:
    lines = [
        (
            *(row[name] for name in ("cause_id", "kind", "state", "runs")),
            shorten(row["line"], 44),
            shorten(row["remedy"] or "", 36),
        )
        for row in rows
    ]
    print_table([("cause", "kind", "state", "runs", "error", "remedy"), *lines], "<<<><<")


def _print_cause(row: dict[str, Any]) -> None:
    remedy = row["remedy"]
    if row["remedy_runs"]:
        remedy += f" ({counted(row['remedy_runs'], 'run')})"
    places = (f"{place or 'no label'} ({runs:,})" for place, runs in row["runs_by_place"].items())
    lines = [
        ("cause", f"{row['cause_id']}: {row['kind']}, {row['state']}"),
        ("error", row["line"]),
        *((name, row[name]) for name in ("operation", "tripwire")),
        ("remedy", remedy),
        ("holds", " ".join(row["scope"]) or "across the fleet"),
        (
            "seen",
            f"{times(row['calls'])} in {counted(row['runs'], 'run')}, last at {row['last_seen']}",
        ),
        ("runs by place", shorten(", ".join(places), 200)),
        ("sources", shorten(", ".join(row["sources"]), 200)),
    ]
    print_table([line for line in lines if line[1]], "<<")


def list_(options: Options, settings: Settings) -> None:
    """List lessons, most frequent first."""
    _list(options, settings, [])


def search(options: Options, settings: Settings) -> None:
    """List the lessons that hold all of these words. To search by meaning, use explain."""
    _list(options, settings, " ".join(options.words).split())


def _list(options: Options, settings: Settings, words: list[str]) -> None:
    from forewarn_workers.cli.operating import read
    from forewarn_workers.operate.describing import list_lessons

    how = {"words": words, "everything": options.all, "most": options.limit}
    rows = read(settings, lambda tx, namespace: list_lessons(tx, namespace, settings, **how))
    if options.json:
        print_json(rows)
    elif not rows:
        print("No lessons found.")
    else:
        if shared := [
            one for one in _causes(options, settings, words, _MOST_CAUSES) if one["runs"] > 1
        ]:
            _print_causes(shared)
            print()
        lines = [
            (
                row["lesson_id"],
                "success"
                if row["kind"] == "success" and row["state"] == "active"
                else row["state"],
                row["frequency"],
                shorten(row["trigger"], 40),
                shorten(row["feedback"], 44),
            )
            for row in rows
        ]
        print_table([("id", "state", "seen", "action", "feedback"), *lines], "<<><<")


def show(options: Options, settings: Settings) -> None:
    """Show a lesson, its evidence, its fixes and how its warnings fared; or show a cause."""
    from forewarn_shared.lessons.causes import CauseEvidence
    from forewarn_workers.cli.operating import read
    from forewarn_workers.operate.causes import cause_summary
    from forewarn_workers.operate.describing import in_full
    from forewarn_workers.operate.rulings import find_lesson

    async def describe(tx: Any, namespace: Any) -> dict[str, Any]:
        lesson = await find_lesson(tx, namespace, options.lesson)
        if isinstance(lesson, CauseEvidence):
            return cause_summary(lesson, settings)
        return await in_full(tx, namespace, lesson, settings)

    row = read(settings, describe)
    (print_json if options.json else _print_lesson if "lesson_id" in row else _print_cause)(row)


def _print_lesson(row: dict[str, Any]) -> None:
    given, step = row["warnings"], row["latest_step"]
    runs = counted(row["runs"], "run")
    lines = [
        (
            "lesson",
            f"{row['lesson_id']}: a {row['kind']}, {row['state']}, {row['severity']} severity",
        ),
        *((name, row[name]) for name in ("trigger", "feedback", "outcome", "fix", "tripwire")),
        (
            "seen",
            f"{times(row['frequency'])} in {runs}, last at {row['last_seen']}",
        ),
        ("worked", times(row["successes"])),
        ("sources", shorten(", ".join(row["sources"]), 200)),
        ("warned", times(given["given"])),
    ]
    if given["given"]:
        failed, alike = given["ignored_and_failed"], given["ignored_and_failed_alike"]
        ran = f"{failed} then failed ({alike} in this very way), "
        ran += f"{given['ignored_and_worked']} worked"
        after = f"the next step worked {times(given['next_step_worked'])}"
        after += f" and failed {times(given['next_step_failed'])}"
        lines += [("ignored", ran), ("heeded", f"{times(given['heeded'])}; {after}")]
    for fix in row["mined_fixes"]:
        held = f"needs approval: {fix['hazard']}" if fix["hazard"] else "not served"
        state = "served" if fix["served"] else held
        lines.append(
            ("mined fix", f"{fix['fix_id']} {fix['text']} ({counted(fix['runs'], 'run')}; {state})")
        )
    if len(row["phrasings"]) > 1:
        lines += [("phrasing", " → ".join(filter(None, chain))) for chain in row["phrasings"]]
    if step:
        call = step.get("action") or f"{step['tool']} {step.get('args', {})}"
        lines += [("latest step", f"run {step.get('run')}: {shorten(call, 300)}")]
        lines += [("its output", shorten(step.get("output", ""), 300))]
    print_table([line for line in lines if line[1]], "<<")


def _rule(
    options: Options, settings: Settings, ruling: Callable[["Rulings"], Awaitable[None]]
) -> None:
    from forewarn_shared.lessons.causes import CauseEvidence
    from forewarn_workers.cli.operating import change, operator
    from forewarn_workers.feed.lease import Lease
    from forewarn_workers.operate.causes import cause_summary
    from forewarn_workers.operate.describing import summarise
    from forewarn_workers.operate.rulings import Rulings, find_lesson

    async def work(lease: Lease) -> dict[str, Any]:
        view = (lease.tx, lease.namespace)
        await ruling(Rulings(lease, await find_lesson(*view, options.lesson), operator()))
        if isinstance(ruled := await find_lesson(*view, options.lesson), CauseEvidence):
            return cause_summary(ruled, settings)
        return (await summarise(*view, [ruled], settings))[0]

    row = change(settings, work)
    if options.json:
        print_json(row)
    else:
        what, fix = ("lesson", row["fix"]) if "lesson_id" in row else ("cause", row["remedy"])
        state = row["state"].replace("_", " ")
        fix = f"the fix {shorten(fix, 200)}" if fix else "no fix"
        print(f"{what.title()} {row[f'{what}_id']} is now {state}, with {fix}.")


def pin(options: Options, settings: Settings) -> None:
    """Make a lesson warn firmly, however often its action works."""
    _rule(options, settings, lambda rulings: rulings.pin())


def retire(options: Options, settings: Settings) -> None:
    """Mark a lesson as fixed. It comes back if the failure does."""
    _rule(
        options, settings, lambda one: one.retire("false_alarm" if options.false_alarm else "fixed")
    )


def restore(options: Options, settings: Settings) -> None:
    """Undo a retirement or a prune, or else a pin."""
    _rule(options, settings, lambda rulings: rulings.restore())


def unmerge(options: Options, settings: Settings) -> None:
    """Split a merged lesson into its phrasings, for good."""
    _rule(options, settings, lambda rulings: rulings.unmerge())


def set_fix(options: Options, settings: Settings) -> None:
    """Write a lesson's fix yourself."""
    _rule(options, settings, lambda rulings: rulings.set_fix(options.text))


def remove_fix(options: Options, settings: Settings) -> None:
    """Serve no fix with a lesson, until one is written or approved."""
    _rule(options, settings, lambda rulings: rulings.remove_fix())


def approve_fix(options: Options, settings: Settings) -> None:
    """Serve a mined fix that is being withheld."""
    _rule(options, settings, lambda rulings: rulings.approve_fix(options.fix))


def incidents(options: Options, settings: Settings) -> None:
    """List the times that a step which usually works failed across the fleet."""
    from forewarn_workers.cli.operating import read
    from forewarn_workers.operate.describing import list_incidents

    rows = read(settings, lambda tx, space: list_incidents(tx, space, time.time(), options.limit))
    if options.json:
        print_json(rows)
    elif not rows:
        print("No incidents.")
    else:
        lines = [
            (
                r["state"],
                r["began"],
                r["runs"],
                shorten(r["trigger"], 36),
                shorten(r["feedback"], 36),
            )
            for r in rows
        ]
        print_table([("state", "began", "runs", "action", "error"), *lines], "<<><<")
