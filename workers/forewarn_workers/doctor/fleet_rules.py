"""Judges the workers by what they say of themselves, and by the work that waits for them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from forewarn_workers.doctor.finding import Finding
from forewarn_workers.presence import Report
from forewarn_workers.roles import ROLES

# Seconds that the oldest queued event has waited.
_LATE, _STUCK = 30, 300
_LONG_QUEUE = 10_000
_MOST_NAMED = 3
# Without these two, nothing is learned.
_VITAL = ("ingest", "fold")


class Queued(NamedTuple):
    """What lies in Redis for one namespace."""

    events: int
    age: float
    awaiting_upgrade: int
    dead_letters: int
    # Whether one of those arrived in the last day.
    dying: bool


def _some(names: Sequence[str]) -> str:
    more = f" and {len(names) - _MOST_NAMED:,} more" if len(names) > _MOST_NAMED else ""
    return ", ".join(names[:_MOST_NAMED]) + more


def workers(reports: Sequence[Report]) -> list[Finding]:
    if not reports:
        mend = "start one: forewarn worker. If one is running, check its FOREWARN_URL and its log"
        return [Finding("workers", "fail", "none is alive", mend)]
    playing, findings = Counter(role for one in reports for role in one.roles), []
    for role, job in ROLES.items():
        # A fleet whose agents all use the client needs no HTTP API.
        if not playing[role] and role != "web":
            found, mend = f"none plays {role}, which {job}", f"forewarn worker --role {role}"
            findings.append(Finding("workers", "fail" if role in _VITAL else "warn", found, mend))
    if failing := [f"{one.name} ({', '.join(one.failing)})" for one in reports if one.failing]:
        mend = "their logs say why, under out_of_contact or loop_failed"
        findings.append(Finding("workers", "fail", f"not working: {_some(failing)}", mend))
    if len(releases := sorted({one.release for one in reports})) > 1:
        found = f"they are of different releases: {_some(releases)}"
        findings.append(Finding("workers", "warn", found, "finish the upgrade"))
    roles = ", ".join(f"{role} {playing[role]}" for role in ROLES if playing[role])
    return findings or [Finding("workers", "ok", f"{len(reports):,} alive: {roles}")]


def model_in_use(reports: Sequence[Report]) -> Finding | None:
    models = sorted({one.model for one in reports if one.model})
    if len(models) > 1:
        mend = "give every worker the same embedding_model and embedding_backend"
        return Finding("model", "warn", f"workers use different models: {_some(models)}", mend)
    return Finding("model", "ok", f"workers have loaded {models[0]}") if models else None


def stream_lag(queues: Mapping[str, Queued]) -> list[Finding]:
    findings = []
    late = sorted((n for n in queues if queues[n].age > _LATE), key=lambda n: -queues[n].age)
    if late:
        waits = [
            f"{name} ({queues[name].events:,}, for {queues[name].age:,.0f} s)" for name in late
        ]
        found = f"events wait to be stored in {_some(waits)}"
        mend = "add workers: forewarn worker --role ingest. If some are idle, look at Postgres"
        is_stuck = queues[late[0]].age > _STUCK
        findings.append(Finding("lag", "fail" if is_stuck else "warn", found, mend))
    if newer := [f"{n} ({q.awaiting_upgrade:,})" for n, q in queues.items() if q.awaiting_upgrade]:
        found = f"events of a newer release wait in {_some(newer)}"
        findings.append(Finding("lag", "warn", found, "upgrade the workers"))
    total = sum(one.events for one in queues.values())
    return findings or [Finding("lag", "ok", f"events to store: {total:,}")]


def store_lag(waiting: Mapping[str, tuple[int, int]]) -> list[Finding]:
    """Takes each namespace's events to fold and texts to embed."""
    findings, totals = [], []
    for column, (what, role) in enumerate(
        [("events to fold", "fold"), ("texts to embed", "embed")]
    ):
        counts = {name: queued[column] for name, queued in waiting.items()}
        totals.append(f"{what}: {sum(counts.values()):,}")
        if long := [f"{name} ({n:,})" for name, n in counts.items() if n >= _LONG_QUEUE]:
            mend = f"add workers: forewarn worker --role {role}"
            findings.append(Finding("lag", "warn", f"{what} pile up in {_some(long)}", mend))
    return findings or [Finding("lag", "ok", ", ".join(totals))]


def dead_letters(queues: Mapping[str, Queued]) -> Finding:
    if dying := [name for name, one in queues.items() if one.dying]:
        found = f"new in the last day, in {_some(dying)}"
        mend = f"find the cause with forewarn dead-letters list --namespace {dying[0]}"
        return Finding("dead letters", "warn", found, mend)
    total = sum(one.dead_letters for one in queues.values())
    return Finding("dead letters", "ok", f"{total:,}, none from the last day" if total else "none")
