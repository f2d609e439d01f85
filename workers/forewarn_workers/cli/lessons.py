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


def register(commands: Commands) -> None:
    group = add_group(commands, "lessons", "See and steer what the fleet has learned.")
    for name, run in ("list", list_), ("search", search):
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
    """Show a lesson, its evidence, its fixes and how its warnings fared."""
    from forewarn_workers.cli.operating import read
    from forewarn_workers.operate.describing import in_full
    from forewarn_workers.operate.rulings import find_lesson

    async def describe(tx: Any, namespace: Any) -> dict[str, Any]:
        lesson = await find_lesson(tx, namespace, options.lesson)
        return await in_full(tx, namespace, lesson, settings)

    (print_json if options.json else _print_lesson)(read(settings, describe))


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
        ran = f"{given['ignored_and_failed']} then failed, {given['ignored_and_worked']} worked"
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
    from forewarn_workers.cli.operating import change, operator
    from forewarn_workers.feed.lease import Lease
    from forewarn_workers.operate.describing import summarise
    from forewarn_workers.operate.rulings import Rulings, find_lesson

    async def work(lease: Lease) -> dict[str, Any]:
        view = (lease.tx, lease.namespace)
        await ruling(Rulings(lease, await find_lesson(*view, options.lesson), operator()))
        return (await summarise(*view, [await find_lesson(*view, options.lesson)], settings))[0]

    row = change(settings, work)
    if options.json:
        print_json(row)
    else:
        fix = f"the fix {shorten(row['fix'], 200)}" if row["fix"] else "no fix"
        print(f"Lesson {row['lesson_id']} is now {row['state'].replace('_', ' ')}, with {fix}.")


def pin(options: Options, settings: Settings) -> None:
    """Make a lesson warn firmly, however often its action works."""
    _rule(options, settings, lambda rulings: rulings.pin())


def retire(options: Options, settings: Settings) -> None:
    """Mark a lesson as fixed. It comes back if the failure does."""
    _rule(
        options, settings, lambda one: one.retire("false_alarm" if options.false_alarm else "fixed")
    )


def restore(options: Options, settings: Settings) -> None:
    """Undo a pin, a retirement or a prune."""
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
