"""Recognises a file by its content, and imports it in one transaction."""

import json
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any, Literal, NamedTuple

from forewarn_shared.errors import InvalidInput
from forewarn_workers.feed.lease import Lease, leased
from forewarn_workers.fold.rebuilding import upgrade
from forewarn_workers.fold.settle import serve_afterwards
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import audit, transfer
from forewarn_workers.store.database import describe
from forewarn_workers.transfer import archive, driftguard, files, memgovern
from forewarn_workers.transfer.archive import survey
from forewarn_workers.transfer.driftguard import chains_in
from forewarn_workers.transfer.facts import add_facts
from forewarn_workers.transfer.files import Report
from forewarn_workers.transfer.lessons import add_lessons, draft_lessons
from forewarn_workers.transfer.restoring import IMPORTED, restore

Holds = Literal["mistakes", "successes"]

_UNKNOWN = "is not a DriftGuard store, a memgovern database or a Forewarn export"


class _Plan(NamedTuple):
    # For the report and the audit.
    origin: dict[str, str]
    apply: Callable[[Lease], Awaitable[None]]


async def import_file(
    services: Services,
    name: str,
    path: Path,
    *,
    actor: str,
    holds: Holds | None = None,
    dry_run: bool = False,
) -> dict[str, Any]:
    """`holds` says what a DriftGuard store does not. An error leaves the namespace as it was."""
    report = Report()
    plan = _read(path, name, holds, report)
    try:
        async with leased(services, name, "operator", dry_run=dry_run) as lease:
            await upgrade(lease)
            serve_afterwards(lease)
            await plan.apply(lease)
            if added := +report.added:
                details = {**plan.origin, **added}
                await audit.append(
                    lease.tx, name, at=time.time(), action=IMPORTED, actor=actor, details=details
                )
    except Exception as error:
        if not transfer.is_refusal(error):
            raise
        raise InvalidInput(f"holds what cannot be stored: {describe(error)}") from None
    return {"format": plan.origin["format"], **report.as_json()}


def _read(path: Path, name: str, holds: Holds | None, report: Report) -> _Plan:
    if files.is_sqlite(path):
        tables = files.read_tables(path, (*driftguard.TABLES, *memgovern.TABLES))
        if memgovern.is_database(tables):
            contents = memgovern.read(tables, report)
            return _Plan({"format": "memgovern"}, lambda lease: _govern(lease, contents, report))
        if not driftguard.is_sqlite_store(tables):
            raise InvalidInput(_UNKNOWN)
        kind, graph = "driftguard-sqlite", driftguard.from_sqlite(tables)
    elif header := archive.header_of(path):
        surveyed = survey(path, header, name)
        origin = {"format": "forewarn", "namespace": header.namespace}
        return _Plan(origin, lambda lease: restore(lease, surveyed, report))
    else:
        kind, graph = "driftguard-json", driftguard.from_json(_json_store(path))
    drafts = draft_lessons(name, chains_in(graph, report), report, ok=_worked(path, holds))
    return _Plan({"format": kind}, lambda lease: add_lessons(lease, drafts, report))


def _json_store(path: Path) -> dict[str, Any]:
    with files.open_text(path) as file:
        text = file.read()
    if not text.strip():
        raise InvalidInput("is empty")
    try:
        document: dict[str, Any] = json.loads(text)
    except json.JSONDecodeError as error:
        where = f"{error.msg} at line {error.lineno}"
        raise InvalidInput(f"{_UNKNOWN}; as JSON: {where}") from None
    except (ValueError, RecursionError):
        raise InvalidInput(_UNKNOWN) from None
    if not driftguard.is_json_store(document):
        raise InvalidInput(_UNKNOWN)
    return document


def _worked(path: Path, holds: Holds | None) -> bool:
    if holds is None:
        raise InvalidInput(
            "a DriftGuard store does not say what it holds; give --as mistakes or --as successes"
        )
    # A wildcard takes in both stores, and would turn what worked into warnings.
    if holds == "mistakes" and "success_graph" in path.name:
        raise InvalidInput(
            "has the name of DriftGuard's store of successes; give --as successes, or rename it"
        )
    if holds == "successes" and path.stem == "driftguard_graph":
        raise InvalidInput(
            "has the name of DriftGuard's store of mistakes; give --as mistakes, or rename it"
        )
    return holds == "successes"


async def _govern(lease: Lease, contents: memgovern.Contents, report: Report) -> None:
    await add_facts(lease, contents.facts, contents.ledger, report)
    added = await audit.add(lease.tx, lease.name, contents.audit)
    report.count("audit rows", offered=len(contents.audit), added=added)
