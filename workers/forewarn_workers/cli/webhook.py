"""`forewarn webhook`."""

import argparse
import asyncio
import time

from forewarn_shared.errors import SettingsError, Unavailable
from forewarn_shared.review import moment
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import new_id
from forewarn_workers.cli.terminal import (
    OPERATOR,
    Commands,
    add_command,
    add_group,
    positive,
    print_json,
    print_table,
)


def register(commands: Commands) -> None:
    group = add_group(commands, "webhook", "Check the webhook, and see what it has announced.")
    add_command(group, "test", test, ["--namespace"], extra="server")
    parser = add_command(group, "list", list_, OPERATOR, extra="server")
    parser.add_argument("--limit", type=positive, default=25, metavar="N", help="default: 25")


def test(_: argparse.Namespace, settings: Settings) -> None:
    """Send one announcement from here, at once."""
    from forewarn_workers.store.announcements import Announcement
    from forewarn_workers.webhook import post

    if settings.webhook_url is None:
        raise SettingsError("FOREWARN_WEBHOOK_URL is not set")
    trial = Announcement(settings.namespace, "test", new_id(), time.time(), "the webhook works.")
    if refusal := asyncio.run(post(settings, trial.id, trial.body())):
        raise Unavailable(f"the webhook did not take it: {refusal.problem}")
    print(f"Delivered{'' if settings.webhook_secret else ', unsigned'}.")


def list_(options: argparse.Namespace, settings: Settings) -> None:
    """List the latest announcements, and whether they were delivered."""
    from forewarn_workers.cli.operating import read
    from forewarn_workers.store.announcements import latest

    rows = [
        {**row._mapping, "at": moment(row.at).isoformat(timespec="seconds")}
        for row in read(settings, lambda tx, space: latest(tx, space.name, options.limit))
    ]
    if options.json:
        print_json(rows)
    elif not rows:
        print("Nothing has been announced.")
    else:
        lines = [["" if cell is None else cell for cell in row.values()] for row in rows]
        print_table([list(rows[0]), *lines], "<<<<><")
