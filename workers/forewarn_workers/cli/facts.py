"""`forewarn facts`: what a namespace's facts say, and changes to them by an operator."""

import argparse
from typing import TYPE_CHECKING, Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.fact import Fact, dump_fact
from forewarn_shared.facts.requests import MOST_RESULTS
from forewarn_shared.prompt import printable, shorten
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    CLIENT,
    Commands,
    add_command,
    add_group,
    counted,
    positive,
    print_json,
    print_table,
)

if TYPE_CHECKING:
    from forewarn import SyncGuard


def register(commands: Commands) -> None:
    verbs = add_group(commands, "facts", "Read and change facts.")
    parsers = {"list": add_command(verbs, "list", list_facts, CLIENT)}
    for run in read, write, delete, restore, purge:
        parsers[run.__name__] = add_command(verbs, run.__name__, run, CLIENT)
        parsers[run.__name__].add_argument("key", metavar="KEY")
    for parser in parsers.values():
        parser.add_argument("--subject", help="the end user whom the fact concerns")
    for name in "list", "read":
        parsers[name].add_argument("--forgotten", action="store_true", help="include what faded")
    for name in "list", "write":
        parsers[name].add_argument("--tag", action="append", default=[], help="may be repeated")
    add = parsers["list"].add_argument
    add("query", metavar="QUERY", nargs="?", default="", help="rank by meaning and words")
    add("--limit", type=positive, default=50, help=f"default 50, at most {MOST_RESULTS}")
    add = parsers["write"].add_argument
    add("text", metavar="TEXT")
    add("--importance", type=float, default=0.5, help="from 0 to 1 (default 0.5)")
    add("--ttl", type=float, metavar="SECONDS", help="expire after this long")
    add("--lesson", action="store_true", help="show it in reviews of the steps that it concerns")
    add("--overwrite", action="store_true", help="replace a live value without review")
    parsers["delete"].add_argument("--reason", default="", help="shown by `forewarn audit`")
    parsers["restore"].add_argument("--id", help="bring back this replaced value")
    add_command(verbs, "stats", stats, CLIENT)


def operator(settings: Settings) -> "SyncGuard":
    from forewarn import SyncGuard

    return SyncGuard(**{**dict(settings), "cache": False, "source": settings.source or "operator"})


def list_facts(options: argparse.Namespace, settings: Settings) -> None:
    """List live facts, the strongest or the best matches first."""
    with operator(settings) as guard:
        found = guard.facts.query(
            options.query,
            tags=options.tag,
            limit=options.limit,
            subject=options.subject,
            include_forgotten=options.forgotten,
        )
    if options.json:
        print_json([dump_fact(one) for one in found])
    elif not found:
        print("No facts.")
    else:
        rows = [(one.key, f"{one.score:.2f}", one.source, shorten(one.text, 80)) for one in found]
        print_table([("key", "score", "source", "text"), *rows], "<><<")


def read(options: argparse.Namespace, settings: Settings) -> int:
    """Print a key's live value; exit with 1 if it has none."""
    with operator(settings) as guard:
        fact = guard.facts.read(
            options.key, subject=options.subject, include_forgotten=options.forgotten
        )
    _say(options, fact, fact.text if fact else f"{options.key} has no live value.")
    return int(fact is None)


def write(options: argparse.Namespace, settings: Settings) -> int:
    """Write a fact; exit with 1 if it did not become the live value."""
    with operator(settings) as guard:
        fact = guard.facts.write(
            options.key,
            options.text,
            importance=options.importance,
            ttl=options.ttl,
            tags=options.tag,
            polarity="lesson" if options.lesson else "fact",
            subject=options.subject,
            on_conflict="overwrite" if options.overwrite else settings.fact_on_conflict,
        )
    why = f" ({fact.reason})" if fact.reason else ""
    _say(options, fact, f"Fact {fact.id} is {fact.status}{why}.")
    return int(fact.status != "alive")


def delete(options: argparse.Namespace, settings: Settings) -> None:
    """Tombstone a key; `restore` undoes it."""
    with operator(settings) as guard:
        if not guard.facts.delete(options.key, reason=options.reason, subject=options.subject):
            raise InvalidInput(f"{options.key} has no value to delete")
    _say(options, {"deleted": options.key}, f"Deleted {options.key}.")


def restore(options: argparse.Namespace, settings: Settings) -> None:
    """Undo a deletion, or bring back a value that was replaced."""
    with operator(settings) as guard:
        fact = guard.facts.restore(options.key, fact_id=options.id, subject=options.subject)
    if fact is None:
        raise InvalidInput(f"{options.key} has no such value to restore; see forewarn audit --key")
    _say(options, fact, f"Restored {options.key}.")


def purge(options: argparse.Namespace, settings: Settings) -> None:
    """Remove a key's deleted, replaced, rejected and expired values for good."""
    with operator(settings) as guard:
        purged = guard.facts.purge(options.key, subject=options.subject)
    _say(options, {"purged": purged}, f"Purged {counted(purged, 'value')}.")


def stats(options: argparse.Namespace, settings: Settings) -> None:
    """Count the values in each state."""
    with operator(settings) as guard:
        counts = guard.facts.stats()
    if options.json:
        print_json(counts)
    else:
        print_table(counts.items(), "<>")


def _say(options: argparse.Namespace, result: Any, sentence: str) -> None:
    if options.json:
        print_json(dump_fact(result) if isinstance(result, Fact) else result)
    else:
        print(printable(sentence))
