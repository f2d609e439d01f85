"""`forewarn impact`."""

import argparse
import math
from dataclasses import asdict

from forewarn_shared.prompt import shorten
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    OPERATOR,
    Commands,
    add_command,
    point_in_time,
    print_json,
    print_table,
)

_MOST_CAUSES = 5


def register(commands: Commands) -> None:
    parser = add_command(commands, "impact", impact, OPERATOR, extra="server")
    either = parser.add_mutually_exclusive_group()
    either.add_argument(
        "--hold-out",
        type=float,
        metavar="SHARE",
        help="from now on, keep this share of runs in shadow, such as 0.1; 0 ends it",
    )
    either.add_argument(
        "--since",
        type=point_in_time,
        default=0.0,
        metavar="TIME",
        help="only runs begun since 2026-03-01T09:00 (UTC), or in the last 7d",
    )


def impact(options: argparse.Namespace, settings: Settings) -> None:
    """Compare guarded runs with runs that are held out in shadow."""
    from forewarn_shared.activity.comparison import table
    from forewarn_workers.activity import overview as measuring
    from forewarn_workers.cli.operating import operate, read
    from forewarn_workers.operate.causes import briefed_causes

    if options.hold_out is not None:
        _hold_out(options, settings)
        return
    name, how = settings.namespace, {"since": options.since, "patience": math.inf}
    found = operate(settings, lambda services: measuring.impact(services, name, **how))
    causes = []
    if found.guarded.briefings:
        which = {"since": options.since, "most": _MOST_CAUSES}
        causes = read(settings, lambda tx, space: briefed_causes(tx, space, settings, **which))
    if options.json:
        print_json(asdict(found) | {"causes": causes})
        return
    print(found.summary)
    if found.guarded.runs or found.held_out.runs:
        print()
        print_table(table(found), "<>>>><", indent=2)
    if causes:
        print()
        rows = [(one["briefed"], one["runs"], shorten(one["line"], 70)) for one in causes]
        print_table([("runs briefed", "runs that met it", "cause"), *rows], ">><", indent=2)
    print("", *found.notes, sep="\n")


def _hold_out(options: argparse.Namespace, settings: Settings) -> None:
    from forewarn_workers.cli.operating import change, operator
    from forewarn_workers.operate.controls import set_hold_out

    share = options.hold_out
    change(settings, lambda lease: set_hold_out(lease, share, operator()))
    if options.json:
        print_json({"share": share})
    elif share:
        print(f"{100 * share:g}% of runs are now held out.")
        print("They hear only of rules, and of pinned or severe lessons, which still bind them.")
    else:
        print("No runs are held out any more. Those so far can still be compared.")
