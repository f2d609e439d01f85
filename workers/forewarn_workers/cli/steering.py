"""`forewarn mode`, `rules`, `harmful` and `resume`: how an operator steers live agents."""

import argparse
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from forewarn_shared.controls.document import MODES
from forewarn_shared.controls.rules import RULE_POLICIES, read_rules, rule_from
from forewarn_shared.errors import InvalidInput
from forewarn_shared.prompt import printable
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    OPERATOR,
    Commands,
    add_command,
    add_group,
    counted,
    print_json,
    print_note,
    print_table,
)

if TYPE_CHECKING:
    from forewarn_workers.feed.lease import Lease

Options = argparse.Namespace
T = TypeVar("T")


def register(commands: Commands) -> None:
    parser = add_command(commands, "mode", mode, OPERATOR, extra="server")
    parser.add_argument("mode", nargs="?", choices=[*MODES, "clear"], help="without it, list them")
    parser.add_argument("--agent", metavar="NAME", help="only for this agent or source")
    parser.add_argument("--tool", metavar="NAME", help="only for calls of this tool")

    group = add_group(commands, "rules", "Warn of, or block, the calls that you describe.")
    add_command(group, "list", rules, OPERATOR, extra="server")
    parser = add_command(group, "add", add, OPERATOR, extra="server")
    parser.add_argument("name", nargs="?", metavar="NAME")
    parser.add_argument("--tool", metavar="GLOB", help="the tool's name; * stands for any text")
    parser.add_argument(
        "--when",
        action="append",
        metavar="CONDITION",
        help="as in 'amount > 500' or 'command runs rm -r'; may be repeated, and all must hold",
    )
    parser.add_argument("--advice", metavar="TEXT", help="what the agent is told")
    parser.add_argument("--policy", choices=RULE_POLICIES, help="default: warn")
    parser.add_argument("--file", type=Path, metavar="FILE", help="or all the rules of a YAML file")
    add_command(group, "remove", remove, OPERATOR, extra="server").add_argument(
        "names", nargs="+", metavar="NAME"
    )

    parser = add_command(commands, "harmful", harmful, OPERATOR, extra="server")
    parser.add_argument("run_id", metavar="RUN", help="the run's id")
    parser.add_argument("step_id", metavar="STEP", help="the step_id of the step's review")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--reason", metavar="TEXT", help="what harm it did; agents are told this")
    what.add_argument("--undo", action="store_true", help="take the mark back")

    add_command(commands, "resume", resume, OPERATOR, extra="server").add_argument(
        "run_id", metavar="RUN"
    )


def _prepare(settings: Settings, work: Callable[["Lease"], Awaitable[T]]) -> T:
    """Creates the namespace if need be, so that a fleet's first step is steered already."""
    from forewarn_workers.cli.operating import operate
    from forewarn_workers.feed.lease import DELAYED, leased
    from forewarn_workers.runtime.services import Services
    from forewarn_workers.store import namespaces

    async def held(services: Services) -> T:
        async with leased(services, settings.namespace) as lease:
            is_new = await namespaces.load(lease.tx, lease.name) is None
            result = await work(lease)
        if lease.is_delayed:
            print_note(DELAYED)
        if is_new:
            print_note(f"namespace {lease.name} is new: no agent has used it yet")
        return result

    return operate(settings, held)


def mode(options: Options, settings: Settings) -> None:
    """Set the policy of live agents, over their own settings; or list what is set."""
    from forewarn_workers.cli.operating import change, operator, read
    from forewarn_workers.operate.controls import clear_mode, list_modes, set_mode

    scope = {"agent": options.agent, "tool": options.tool}
    if options.mode == "clear":
        change(settings, lambda lease: clear_mode(lease, operator(), **scope))
    elif options.mode is not None:
        _prepare(settings, lambda lease: set_mode(lease, options.mode, operator(), **scope))
    elif any(name is not None for name in scope.values()):
        raise InvalidInput(f"say which mode to set: {', '.join(MODES)}, or clear")
    rows = read(settings, lambda tx, namespace: list_modes(tx, namespace.name))
    (print_json if options.json else _print_modes)(rows)


def _print_modes(rows: list[dict[str, Any]]) -> None:
    if not rows:
        print("No mode is set. Each agent follows its own policy.")
        return
    lines = [
        (r["mode"], r["agent"] or "(all)", r["tool"] or "(all)", _when(r["set_at"]), r["set_by"])
        for r in rows
    ]
    print_table([("mode", "agent", "tool", "since (UTC)", "set by"), *lines], "<<<<<")
    if rows[0]["agent"] or rows[0]["tool"]:
        print("Elsewhere, each agent follows its own policy.")
    elif rows[0]["mode"] == "off" and len(rows) > 1:
        print("The whole namespace is off, and that wins over every other mode.")


def _when(stamp: str) -> str:
    return stamp[:16].replace("T", " ")


def rules(options: Options, settings: Settings) -> None:
    """List the rules, and how often each was hit."""
    from forewarn_workers.cli.operating import read
    from forewarn_workers.operate.controls import list_rules

    rows = read(settings, lambda tx, namespace: list_rules(tx, namespace.name))
    if options.json:
        print_json(rows)
        return
    for row in rows:
        idle = {"no": "inactive", "in part": "inactive in part"}.get(row["in_force"])
        print(f"{row['name']}: {row['policy']}" + (f", {idle} because of a mode" if idle else ""))
        parts = [("tool", row["tool"]), *(("when", one) for one in row["when"])]
        seen = f"{counted(row['hits'], 'call')}, {row['blocked']:,} stopped"
        print_table([*parts, ("advice", row["advice"]), ("hit", seen)], "<<", indent=2)
        print()
    print(f"{counted(len(rows), 'rule')}.")


def add(options: Options, settings: Settings) -> None:
    """Add a rule, or those of a file. One of the same name is replaced."""
    from forewarn_workers.cli.operating import operator
    from forewarn_workers.operate.controls import add_rules

    names = ("name", "tool", "when", "advice", "policy")
    given = {name: vars(options)[name] for name in names if vars(options)[name] is not None}
    if bool(given) == (options.file is not None):
        raise InvalidInput("give either a NAME with --tool and --advice, or --file")
    written = [rule_from(given)] if given else read_rules(options.file)
    done = _prepare(settings, lambda lease: add_rules(lease, written, operator()))
    if options.json:
        print_json(done)
    else:
        print_table(
            [(done[one.name], one.name, one.policy, one.trigger) for one in written], "<<<<"
        )


def remove(options: Options, settings: Settings) -> None:
    """Remove these rules."""
    from forewarn_workers.cli.operating import change, operator
    from forewarn_workers.operate.controls import remove_rule

    done = dict.fromkeys(options.names, "removed")

    async def work(lease: "Lease") -> None:
        for name in done:
            await remove_rule(lease, name, operator())

    change(settings, work)
    if options.json:
        print_json(done)
    else:
        print(f"Removed {counted(len(done), 'rule')}.")


def harmful(options: Options, settings: Settings) -> None:
    """Mark a step that worked as harmful, so that calls like it are warned from now on."""
    from forewarn_workers.cli.operating import change, operator
    from forewarn_workers.operate.harms import mark_harmful, unmark_harmful

    step = options.run_id, options.step_id
    if options.undo:
        change(settings, lambda lease: unmark_harmful(lease, *step, operator()), "operator")
        if options.json:
            print_json({"run": step[0], "step": step[1], "harmful": False})
        else:
            print("The step is no longer marked.")
        return
    lesson = change(
        settings, lambda lease: mark_harmful(lease, *step, options.reason, operator()), "operator"
    )
    if options.json:
        print_json(lesson)
        return
    print(f"Marked, as lesson {lesson['lesson_id']}. Every call of this form is warned:")
    print_table([("call", lesson["trigger"]), ("reason", lesson["feedback"])], "<<", indent=2)
    if lesson["state"] == "quarantined":
        print("Its wording tripped a wire, so it waits for `forewarn quarantine accept`.")
    else:
        print(
            "Where the policy is block, they are all blocked. To aim more narrowly, write a rule."
        )


def resume(options: Options, settings: Settings) -> None:
    """Let a run that was paused for looping go on."""
    from forewarn_workers.cli.operating import change, operator
    from forewarn_workers.operate.controls import resume_run

    change(settings, lambda lease: resume_run(lease, options.run_id, operator()))
    if options.json:
        print_json({"run": options.run_id, "resumed": True})
    else:
        print(f"Resumed {printable(options.run_id)}. Its next step may go ahead.")
