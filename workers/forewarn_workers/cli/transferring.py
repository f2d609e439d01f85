"""`forewarn import` and `forewarn export`."""

import argparse
import os
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from forewarn_shared.errors import InvalidInput
from forewarn_shared.prompt import printable
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    OPERATOR,
    Commands,
    add_command,
    counted,
    print_json,
    print_note,
    print_table,
)

if TYPE_CHECKING:
    from forewarn_workers.runtime.services import Services
    from forewarn_workers.store.database import Transaction
    from forewarn_workers.store.namespaces import Namespace

_SOME_FAILED = 2


def register(commands: Commands) -> None:
    parser = add_command(commands, "import", import_files, OPERATOR, extra="server")
    parser.add_argument("paths", nargs="+", metavar="PATH", type=Path)
    parser.add_argument(
        "--as",
        dest="holds",
        choices=["mistakes", "successes"],
        help="what the DriftGuard stores hold, which they do not say themselves",
    )
    parser.add_argument("--dry-run", action="store_true", help="only say what would be added")
    parser = add_command(commands, "export", export, OPERATOR, extra="server")
    parser.add_argument("file", nargs="?", metavar="FILE", help="default: standard output")


def import_files(options: argparse.Namespace, settings: Settings) -> int:
    """Add DriftGuard stores, memgovern databases and Forewarn exports to a namespace."""
    from forewarn_workers.cli.operating import operate, operator
    from forewarn_workers.transfer.importing import import_file

    how = {"actor": operator(), "holds": options.holds, "dry_run": options.dry_run}

    async def each(services: "Services") -> list[dict[str, Any]]:
        reports = []
        for path in options.paths:
            try:
                report = await import_file(services, settings.namespace, path, **how)
            except InvalidInput as error:
                report = {"error": str(error)}
                print_note(f"{path}: {error}")
            else:
                if not options.json:
                    _print_report(path, report, settings.namespace, options.dry_run)
            reports.append({"path": str(path), **report})
        return reports

    reports = operate(settings, each)
    if options.json:
        print_json({"namespace": settings.namespace, "dry_run": options.dry_run, "files": reports})
    return _SOME_FAILED if any("error" in report for report in reports) else 0


def _print_report(path: Path, report: dict[str, Any], namespace: str, dry_run: bool) -> None:
    print(printable(f"{path} ({report['format']}) into {namespace}"))
    if not report["added"]:
        print("  Nothing to add.")
    titles = {
        "added": "Would add" if dry_run else "Added",
        "already_here": "Already here",
        "not_carried": "Not carried",
        "notes": "Note",
    }
    for part, title in titles.items():
        if report[part]:
            print(f"  {title}:")
            print_table(report[part].items(), "<>", indent=4)


def export(options: argparse.Namespace, settings: Settings) -> None:
    """Write a whole namespace as JSON Lines, which import reads back."""
    from forewarn_workers.cli.operating import read
    from forewarn_workers.transfer import archive

    async def write(tx: "Transaction", namespace: "Namespace") -> Counter[str] | None:
        try:
            return await archive.write(tx, namespace, out)
        except BrokenPipeError:
            # On its way out it would be taken for a lost connection to a server.
            return None

    to_stdout = options.file in (None, "-")
    with _output(None if to_stdout else Path(options.file)) as out:
        written = read(settings, write)
    if written is None:
        raise BrokenPipeError
    if to_stdout:
        return
    if options.json:
        print_json({"namespace": settings.namespace, "file": options.file, "rows": written})
    else:
        rows = counted(written.total(), "row")
        print_note(f"exported {rows} of {settings.namespace} to {options.file}")


@contextmanager
def _output(path: Path | None) -> Iterator[TextIO]:
    """A file is for its owner alone, and replaces an earlier one only once it is complete."""
    if path is None:
        yield sys.stdout
        return
    try:
        if path.exists() and not path.is_file():
            with path.open("w", encoding="ascii") as device:
                yield device
            return
        final = path.resolve()
        handle, partial = tempfile.mkstemp(dir=final.parent, prefix=f".{final.name}.")
        try:
            with os.fdopen(handle, "w", encoding="ascii", newline="\n") as file:
                yield file
                file.flush()
                os.fsync(handle)
            Path(partial).replace(final)
        finally:
            Path(partial).unlink(missing_ok=True)
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None
