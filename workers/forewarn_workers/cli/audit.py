"""`forewarn audit`: who changed what, and why."""

import argparse
import json
import re
from typing import Any

from forewarn_shared.hashing import from_hex
from forewarn_shared.prompt import shorten
from forewarn_shared.review import moment
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    OPERATOR,
    Commands,
    add_command,
    positive,
    print_json,
    print_table,
)

_MOST = 10**9


def register(commands: Commands) -> None:
    parser = add_command(commands, "audit", audit, OPERATOR, extra="server")
    parser.add_argument("--key", help="only this fact key")
    parser.add_argument("--lesson", metavar="ID", type=_lesson, help="only this lesson")
    parser.add_argument("--source", metavar="NAME", help="only what this source taught or did")
    parser.add_argument("--run", metavar="ID", dest="run_id", help="only this run")
    parser.add_argument("--limit", type=positive, default=100, help="the latest N (default 100)")


def _lesson(text: str) -> int:
    if not re.fullmatch(r"[0-9a-f]{16}", text):
        raise argparse.ArgumentTypeError(f"{text!r} is not a lesson id of 16 hex digits")
    return from_hex(text)


def audit(options: argparse.Namespace, settings: Settings) -> None:
    """Show the audit log of facts and lessons, oldest first."""
    from forewarn_workers.cli.operating import read
    from forewarn_workers.facts.reading import audit_trail

    filters = {name: vars(options)[name] for name in ("key", "lesson", "source")}
    filters.update(run=options.run_id, limit=min(options.limit, _MOST))
    trail = read(
        settings, lambda tx, space: audit_trail(tx, space.name, every_subject=True, **filters)
    )
    if options.json:
        print_json(trail)
    elif not trail:
        print("No entries.")
    else:
        heading = ("time (UTC)", "action", "actor", "source", "key", "id", "details")
        print_table([heading, *map(_row, trail)], "<" * len(heading))


def _row(entry: dict[str, Any]) -> tuple[str, ...]:
    details = {"text": entry["text"], **entry["details"]}
    short = {n: shorten(one, 60) if isinstance(one, str) else one for n, one in details.items()}
    said = (f"{name}={json.dumps(one, ensure_ascii=False)}" for name, one in short.items() if one)
    return (
        f"{moment(entry['at']):%Y-%m-%d %H:%M:%S}",
        entry["action"],
        entry["actor"],
        entry["source"] or "",
        shorten(entry["key"] or "", 40),
        entry["fact"] or entry["lesson"] or "",
        " ".join(said),
    )
