"""`forewarn quarantine`, `forewarn sources` and `forewarn erase`."""

import argparse
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.prompt import shorten
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    OPERATOR,
    Commands,
    add_command,
    add_group,
    counted,
    point_in_time,
    print_json,
    print_table,
)

Options = argparse.Namespace

_MOST_RUNS_PRINTED = 50


def register(commands: Commands) -> None:
    group = add_group(commands, "quarantine", "Review the lessons, fixes and facts that are held.")
    for name, run in ("list", held), ("accept", accept), ("reject", reject):
        parser = add_command(group, name, run, OPERATOR, extra="server")
        parser.add_argument("--source", metavar="NAME", help="only what came from this source")
        parser.add_argument("--kind", choices=["lesson", "fix", "fact"], help="only this kind")
        if run is not held:
            parser.add_argument("ids", nargs="*", metavar="ID")
            parser.add_argument("--all", action="store_true", help="all that list would show")

    group = add_group(commands, "sources", "See who taught what, and withdraw it.")
    add_command(group, "list", sources, OPERATOR, extra="server")
    parser = add_command(group, "revoke", revoke, OPERATOR, extra="server")
    parser.add_argument("name", metavar="NAME")
    parser.add_argument(
        "--run", dest="run_id", metavar="ID", help="only what it taught in this run"
    )
    for flag in "--since", "--until":
        parser.add_argument(
            flag, type=point_in_time, metavar="TIME", help="2026-03-01T09:00 (UTC), or 2h ago as 2h"
        )
    parser.add_argument("--dry-run", action="store_true", help="only say what would go")
    add_command(group, "restore", restore, OPERATOR, extra="server").add_argument(
        "name", metavar="NAME"
    )

    parser = add_command(commands, "erase", erase, OPERATOR, extra="server")
    what = parser.add_mutually_exclusive_group(required=True)
    what.add_argument("--subject", metavar="NAME", help="this end user's runs and facts")
    what.add_argument("--run", dest="run_id", metavar="ID", help="this run")
    what.add_argument("--containing", metavar="TEXT", help="whatever holds this, in any case")
    parser.add_argument("--dry-run", action="store_true", help="only say what would go")


def _chosen(rows: list[dict[str, Any]], options: Options) -> list[dict[str, Any]]:
    return [
        r
        for r in rows
        if options.source in (None, r["source"]) and options.kind in (None, r["kind"])
    ]


def held(options: Options, settings: Settings) -> None:
    """List what is waiting, and why."""
    from forewarn_workers.cli.operating import read
    from forewarn_workers.operate.quarantine import waiting

    rows = _chosen(read(settings, lambda tx, namespace: waiting(tx, namespace, settings)), options)
    if options.json:
        print_json(rows)
        return
    for row in rows:
        print(f"{row['id']}: a {row['kind']} from {shorten(row['source'], 60)}")
        # Uncut: whoever accepts a text must have been able to read all of it.
        parts = [(name, row[name]) for name in ("reason", "about", "text", "rival") if row[name]]
        print_table([*parts, *row["details"].items()], "<<", indent=2)
        print()
    print(f"{counted(len(rows), 'item')} waiting.")


def accept(options: Options, settings: Settings) -> None:
    """Let these be served."""
    _decide(options, settings, accepting=True)


def reject(options: Options, settings: Settings) -> None:
    """Keep these out for good."""
    _decide(options, settings, accepting=False)


def _decide(options: Options, settings: Settings, *, accepting: bool) -> None:
    from forewarn_workers.cli.operating import change, operator
    from forewarn_workers.feed.lease import Lease
    from forewarn_workers.operate.quarantine import decide, waiting

    if bool(options.ids) == options.all or (options.ids and (options.source or options.kind)):
        raise InvalidInput("give either ids, or --all with an optional --source or --kind")

    async def work(lease: Lease) -> list[dict[str, Any]]:
        rows = _chosen(await waiting(lease.tx, lease.namespace, settings), options)
        ids = options.ids or [row["id"] for row in rows]
        return await decide(lease, ids, accept=accepting, actor=operator())

    decided = change(settings, work)
    if options.json:
        print_json(decided)
    else:
        print(f"{'Accepted' if accepting else 'Rejected'} {counted(len(decided), 'item')}.")


def sources(options: Options, settings: Settings) -> None:
    """List sources with their trust, the least trusted first."""
    from forewarn_workers.cli.operating import read
    from forewarn_workers.operate.revoking import list_sources

    rows = read(settings, list_sources)
    if options.json:
        print_json(rows)
        return
    figures = ("wins", "losses", "steps", "lessons", "writes")
    lines = [
        (
            shorten(r["source"], 40),
            f"{r['trust']:.2f}",
            *(r[n] for n in figures),
            r["revoked"] or "",
        )
        for r in rows
    ]
    print_table([("source", "trust", *figures[:-1], "facts", "revoked"), *lines], "<>>>>>><")


def revoke(options: Options, settings: Settings) -> None:
    """Withdraw all that a source has taught, and will teach, from every replica."""
    from forewarn_workers.cli.operating import change, operator
    from forewarn_workers.operate import revoking
    from forewarn_workers.store.namespaces import Revocation

    if options.since and options.until and options.since >= options.until:
        raise InvalidInput("--since must be earlier than --until")
    scope = Revocation(options.name, options.run_id, options.since, options.until)
    dry_run = options.dry_run
    done = change(
        settings,
        lambda lease: revoking.revoke(lease, scope, operator()),
        "operator",
        dry_run=dry_run,
    )
    if options.json:
        print_json({**done, "dry_run": dry_run})
        return
    print(
        f"{'Would withdraw' if dry_run else 'Withdrew'} {counted(done['events'], 'event')}, "
        f"with the text of {counted(len(done['lessons']), 'lesson')} "
        f"and {counted(done['facts'], 'fact')}."
    )
    if done["not_before"]:
        print(f"Steps before {done['not_before']} have expired; only a whole revoke reaches them.")
    shown = done["runs_shown"]
    print(f"Runs that were shown that text: {len(shown):,}")
    print_table([(run,) for run in shown[:_MOST_RUNS_PRINTED]], "<", indent=2)
    if len(shown) > _MOST_RUNS_PRINTED:
        print("  (--json lists them all)")


def restore(options: Options, settings: Settings) -> None:
    """Undo every revocation of a source."""
    from forewarn_workers.cli.operating import change, operator
    from forewarn_workers.operate.revoking import reinstate

    change(settings, lambda lease: reinstate(lease, options.name, operator()), "operator")
    if options.json:
        print_json({"source": options.name, "revoked": None})
    else:
        print(f"Restored {shorten(options.name, 200)}.")


def erase(options: Options, settings: Settings) -> None:
    """Remove text from everywhere that Forewarn holds it. This cannot be undone."""
    from forewarn_workers.cli.operating import operate, operator
    from forewarn_workers.operate import erasing
    from forewarn_workers.store.target import Target

    if "" in (options.subject, options.run_id):
        raise InvalidInput("the subject or run to erase must not be empty")
    target = Target(options.subject, options.containing, {options.run_id} - {None})
    name, dry_run = settings.namespace, options.dry_run
    receipt = operate(
        settings,
        lambda services: erasing.erase(services, name, target, operator(), dry_run=dry_run),
    )
    if options.json:
        print_json(receipt)
        return
    if any(count for count in receipt.values() if type(count) is int):
        print(f"{'Would erase' if dry_run else 'Erased'} from namespace {name}:")
    else:
        print(f"Nothing in namespace {name} matches:")
    hidden = ("dry_run", "receipt", "at") if dry_run else ("dry_run",)
    print_table(
        [(k.replace("_", " "), v) for k, v in receipt.items() if k not in hidden], "<<", indent=2
    )
    if receipt["rules"]:
        print(
            "A rule that holds the text goes whole, and stops nothing more: add it again without."
        )
    print("Backups, the Postgres WAL and the Redis AOF are beyond this command.")
