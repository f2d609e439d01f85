"""What must hold once the storm is over."""

from collections import Counter
from collections.abc import Sequence
from typing import Any

from chaos.fleet import Fleet
from chaos.violation import Violation, require_same
from chaos.workload import LESSONS, NAMESPACE
from forewarn_shared.actions import parse_call, parse_text
from forewarn_shared.lessons.memory import Memory
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.risk import RunHistory, review_call
from forewarn_shared.wire.feed import Change
from forewarn_shared.wire.requests import ReviewReply, ReviewRequest
from forewarn_workers.feed.snapshots import read_snapshot
from forewarn_workers.store.rolling_up import JOINED_SHARDS

Events = Sequence[dict[str, Any]]
Derived = dict[str, Counter[str]]

_TABLES = {one: one for one in ("action_counts", "lesson_counts", "outcomes", "sightings", "fixes")}
_TABLES["feature_counts"] = f"(SELECT {JOINED_SHARDS} FROM feature_counts GROUP BY 1, 2, 3, 4)"
_BAD_EVENTS = ("events_dead_lettered", "events_refused", "events_awaiting_upgrade", "events_lost")


async def _snapshot(fleet: Fleet) -> Change:
    if (snapshot := await read_snapshot(fleet.services, NAMESPACE)) is None:
        raise Violation("Postgres does not have the namespace")
    return snapshot


async def derived(fleet: Fleet) -> Derived:
    """All that may not depend on the order of arrival, which leaves out merged prose."""
    async with fleet.services.database.frozen_view() as tx:
        found = {
            name: Counter(await tx.column(f"SELECT t::text FROM {rows} t"))
            for name, rows in _TABLES.items()
        }
    prose = {parse_text(text).signature for text in LESSONS}
    entries = [entry for entry in (await _snapshot(fleet)).entries if entry.signature not in prose]
    return found | {"memories": Counter(entry.data.decode() for entry in entries)}


async def check_exactly_once(fleet: Fleet, events: Events) -> None:
    """Against the events themselves, so that a fault which the calm run shares still shows."""
    async with fleet.services.database.frozen_view() as tx:
        stored = await tx.column("SELECT id FROM events")
        [sums] = await tx.rows("SELECT sum(failures), sum(successes) FROM action_counts")
    require_same("stored events", Counter(stored), Counter(event["id"] for event in events))
    results = Counter("worked" if event["ok"] else "failed" for event in events if "ok" in event)
    require_same("counted steps", {"failed": sums[0], "worked": sums[1]}, results)


async def check_like_calm(fleet: Fleet, calm: Derived) -> None:
    for table, rows in (await derived(fleet)).items():
        if not rows:
            raise Violation(f"{table} is empty, so comparing it proves nothing")
        require_same(f"{table}, against the calm run", rows, calm[table])


async def check_bad_events(fleet: Fleet) -> None:
    stats = await fleet.ask("stats")
    expected = {figure: fleet.bad_events[figure] for figure in _BAD_EVENTS}
    require_same("bad events", {figure: stats[figure] for figure in _BAD_EVENTS}, expected)


async def check_caches(fleet: Fleet) -> None:
    snapshot = await _snapshot(fleet)
    counts = {feature: rest for feature, *rest in snapshot.counts}
    memories = {
        entry.signature: Memory.decode(entry.signature, entry.data) for entry in snapshot.entries
    }
    expected = {
        "status": "checked",
        "position": str(snapshot.position),
        "memories": len(memories),
        "facts": sorted(entry.data.decode() for entry in snapshot.facts),
        **{f"feature {feature}": count for feature, count in counts.items()},
        **{f"memory {signature}": repr(memory) for signature, memory in memories.items()},
    }
    for producer in fleet.producers:
        held = await producer.ask(
            "cache", position=snapshot.position, features=list(counts), signatures=list(memories)
        )
        require_same(f"the cache of {producer.name}, against Postgres", held, expected)


async def check_search_replicas(fleet: Fleet, events: Events) -> None:
    """Each must review every call as Postgres's data would, and find every lesson by meaning."""
    truth, now = Replica(), max(event["at"] for event in events)
    truth.apply(await _snapshot(fleet))
    settings = fleet.services.settings
    expected: dict[str, Any] = {}
    for command in {event["args"]["command"] for event in events if "args" in event}:
        action = parse_call("bash", {"command": command})
        findings = review_call(action, RunHistory(), truth, now=now, settings=settings)
        expected[command] = ReviewReply(findings=findings, status="checked")
    taught = {event["action"] for event in events if "action" in event}

    async def review(**asked: Any) -> ReviewReply:
        request = ReviewRequest(now=now, **asked)
        return ReviewReply(**await fleet.ask("review", request.model_dump()))

    for replica in fleet.replicas:
        # Any replica may take a request, so the others are shut out.
        for other in fleet.replicas:
            other.redis.refusing = other is not replica
            if other.redis.refusing:
                other.redis.cut()
        found = {one: await review(tool="bash", args={"command": one}) for one in expected}
        require_same(f"reviews by {replica.name}, against Postgres", found, expected)
        for text in taught:
            reply = await review(action=f"I will {text}")
            warned = [warning.feedback for warning in reply.findings.warnings]
            if reply.status != "checked" or LESSONS[text] not in warned:
                raise Violation(f"{replica.name} does not find {text!r}: {reply}")


def check_logs(fleet: Fleet) -> None:
    """An outage is a warning. An exception means that the code did not expect what happened."""
    for worker in *fleet.workers, *fleet.replicas:
        for line in worker.log.read_text(errors="replace").splitlines():
            if line.startswith("{") and '"exception": ' in line:
                raise Violation(f"{worker.name} logged:\n" + line.replace("\\n", "\n"))
