"""Commands that look after a namespace: `stats`, `prune` and `rebuild`."""

import argparse

from forewarn_shared.prompt import shorten
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    CLIENT,
    OPERATOR,
    Commands,
    add_command,
    counted,
    print_json,
    print_table,
)


def register(commands: Commands) -> None:
    add_command(commands, "stats", stats, CLIENT)
    parser = add_command(commands, "prune", prune, CLIENT)
    parser.add_argument("--dry-run", action="store_true", help="only say what would go")
    add_command(commands, "rebuild", rebuild, OPERATOR, extra="server")


def stats(options: argparse.Namespace, settings: Settings) -> None:
    """Show what a namespace holds."""
    from forewarn_workers.runtime.requests import ask_and_wait

    held = ask_and_wait(settings, "stats")
    if options.json:
        print_json(held)
    else:
        # A refusal, or an answer that merely exits 1, is a failed step that teaches nothing.
        named = {"failures": "failures learned from", "successes": "successes learned from"}
        rows = ((named.get(name, name.replace("_", " ")), value) for name, value in held.items())
        print_table(rows, "<>")


def prune(options: argparse.Namespace, settings: Settings) -> None:
    """Remove lessons that are weak, stale and unused."""
    from forewarn_workers.runtime.requests import ask_and_wait

    summary = ask_and_wait(settings, "prune", {"dry_run": options.dry_run}, timeout=600)
    if options.json:
        print_json(summary)
        return
    removed, examples = summary["lessons_removed"], summary["examples"]
    print(f"{'Would remove' if options.dry_run else 'Removed'} {counted(removed, 'lesson')}.")
    print_table(((one["lesson_id"], shorten(one["trigger"], 80)) for one in examples), "<<")
    if removed > len(examples):
        print(f"and {removed - len(examples):,} more")


def rebuild(options: argparse.Namespace, settings: Settings) -> None:
    """Recount a namespace from its stored events, and make every replica reload."""
    from forewarn_workers.cli.operating import change
    from forewarn_workers.fold import settle

    events = change(settings, settle.rebuild, "operator")
    if options.json:
        print_json({"namespace": settings.namespace, "events": events})
    else:
        print(f"Rebuilt {settings.namespace} from {counted(events, 'event')}.")
