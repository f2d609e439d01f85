"""Facts, a revocation and an erasure, each killed with -9 before its commit and just after it."""

import asyncio
import contextlib
import json
import random
import time
from collections import Counter
from typing import Any

from chaos import checks
from chaos.fleet import KEYS, Fleet
from chaos.processes import Process, database_url
from chaos.proxy import Trap
from chaos.violation import Violation, in_time, require_same, say
from chaos.workload import NAMESPACE
from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts.requests import Caller, FactRequest
from forewarn_shared.wire.events import EVENT_FIELD, new_id
from forewarn_workers.feed.lease import leased
from forewarn_workers.operate.erasing import erase
from forewarn_workers.operate.revoking import reinstate
from forewarn_workers.store.schema import metadata
from forewarn_workers.store.target import Target

_FIRST, _SECOND = "agent-0", "agent-1"
_SUBJECT, _NAME = "customer-31", "Wilhelmina Oyelaran"
_WRITTEN = {"before": "written before the kill", "after": "written after the kill"}
KILLS = 6


async def govern(fleet: Fleet, calm: checks.Derived) -> None:
    for replica in fleet.replicas:
        replica.redis.refusing = False
    for part in _facts, _revocation, _erasure:
        say(f"kill in the middle of {part.__name__[1:]}")
        await part(fleet)
        await _check_served(fleet, dict.fromkeys(_WRITTEN, _FIRST) | {"hers": None})
        # Whatever was withdrawn is back, and whatever was erased has left no count behind.
        await checks.check_like_calm(fleet, calm)


def _request(verb: str, source: str, run: str | None = None, **arguments: Any) -> dict[str, Any]:
    caller = Caller(source=source, run=run, now=time.time())
    return FactRequest(id=new_id(), verb=verb, caller=caller, arguments=arguments).model_dump()


async def _check_served(fleet: Fleet, sources: dict[str, str | None]) -> None:
    """Whose value of each key is live, in Postgres and so in every cache."""
    async with in_time("the workers to serve what is stale"):
        while await _count(fleet, "stale"):
            await asyncio.sleep(0.1)
    await checks.check_caches(fleet)
    found = {}
    for key in sources:
        values = (await fleet.ask("facts", _request("read", "checker", key=key)))["result"]
        found[key] = ", ".join(value["source"] for value in values) or None
    require_same("the sources of live facts", found, sources)


async def _count(fleet: Fleet, rows: str) -> int:
    async with fleet.services.database.statements() as tx:
        return int(await tx.value(f"SELECT count(*) FROM {rows}"))


async def _audited(fleet: Fleet, action: str) -> int:
    return await _count(fleet, f"audit WHERE action = '{action}'")


async def _facts(fleet: Fleet) -> None:
    for key, text in _WRITTEN.items():
        await fleet.until_ready()
        # The row has reached Postgres; or it is committed, and on its way to the feed.
        trap = Trap(text.encode() if key == "before" else b"XADD", "silence")
        by_proxy = {one.postgres if key == "before" else one.redis: one for one in fleet.workers}
        for proxy in by_proxy:
            proxy.trap = trap
        request = _request("write", _FIRST, key=key, text=text)
        asking = asyncio.create_task(fleet.ask("facts", request))
        async with in_time("a worker to take the write"):
            worker = by_proxy[await trap.sprung]
        await worker.kill()
        await worker.start()
        await asking
        await fleet.ask("facts", _request("write", _SECOND, key=key, text=text))
    found = {action: await _audited(fleet, action) for action in ("write", "restate")}
    require_same("audited writes", found, dict.fromkeys(found, len(_WRITTEN)))


async def _kill_command(fleet: Fleet, words: list[str], action: str, *, committed: bool) -> None:
    """Its audit entry is the last that a command writes, so the proxy knows it by the `action`."""
    proxy, before = fleet.operators_proxy, await _audited(fleet, action)
    settings = {"URL": fleet.servers.redis_url, "DATABASE_URL": database_url(proxy.path)}
    command = Process(
        fleet.workers[0].log.with_name("command.log"),
        ["forewarn_workers.cli", *words, "--namespace", NAMESPACE],
        {f"FOREWARN_{name}": value for name, value in settings.items()},
    )
    proxy.trap = Trap(f'"action": "{action}"'.encode(), "none" if committed else "silence")
    await command.start()
    try:
        async with in_time(f"{words[0]} to reach its commit"):
            await proxy.trap.sprung
            if committed:
                proxy.trap = Trap(b"COMMIT;", "silence")
                await proxy.trap.sprung
    finally:
        await command.kill()
    added = await _audited(fleet, action) - before
    require_same("audit entries of a killed command", {action: added}, {action: int(committed)})


async def _revocation(fleet: Fleet) -> None:
    words, whole = ["sources", "revoke", _FIRST], await checks.derived(fleet)
    await _kill_command(fleet, words, "source_revoked", committed=False)
    await checks.check_like_calm(fleet, whole)
    await _check_served(fleet, dict.fromkeys(_WRITTEN, _FIRST))

    # Nobody runs it again: the workers must tell the replicas by themselves.
    await _kill_command(fleet, words, "source_revoked", committed=True)
    await _check_served(fleet, dict.fromkeys(_WRITTEN, _SECOND))
    if any(_FIRST in memory for memory in (await checks.derived(fleet))["memories"]):
        raise Violation(f"a lesson of {_FIRST} is served after its revocation")
    with contextlib.suppress(InvalidInput):
        await fleet.ask("facts", _request("purge", _FIRST, key="before"))
        raise Violation(f"{_FIRST} could purge a fact after its revocation")
    async with leased(fleet.services, NAMESPACE, "operator") as lease:
        await reinstate(lease, _FIRST, "operator")


async def _erasure(fleet: Fleet) -> None:
    told = {"kind": "recorded", "action": f"refund {_NAME}", "feedback": "paid twice", "ok": False}
    events = [
        {"v": 1, "id": new_id(), "at": time.time(), "source": "desk", **fields}
        for fields in (
            {"kind": "run_started", "run": "her-run", "subject": _SUBJECT},
            {"kind": "run_started", "run": "its-child", "parent": "her-run"},
            {**told, "run": "its-child"},
        )
    ]
    fleet.publish(events, random.Random())
    await fleet.flush()
    await fleet.ask("facts", _request("write", "desk", "its-child", key="hers", text=_NAME))
    # Nothing in the log says whose it is.
    log = KEYS.run_log("its-child", "desk")
    await fleet.services.redis.xadd(log, {EVENT_FIELD: json.dumps(events[-1])})
    await fleet.ask("settle")
    words, before = ["erase", "--subject", _SUBJECT], await _tables_that_hold_her(fleet)
    if not before.keys() >= {"events", "facts", "lesson_counts", "texts"}:
        raise Violation(f"only {', '.join(before)} hold the name, so erasing it proves little")

    await _kill_command(fleet, words, "erased", committed=False)
    require_same("rows after an erasure that failed", await _tables_that_hold_her(fleet), before)
    await _kill_command(fleet, words, "erased", committed=True)
    if not await fleet.services.redis.exists(log):
        raise Violation("the erasure was killed too late to prove anything")
    await erase(fleet.services, NAMESPACE, Target(subject=_SUBJECT), "operator")
    require_same("rows after the erasure", await _tables_that_hold_her(fleet), {})
    queued = str(await fleet.services.redis.xrange(KEYS.events))
    if await fleet.services.redis.exists(log) or _NAME in queued:
        raise Violation("Redis holds the erased run")


async def _tables_that_hold_her(fleet: Fleet) -> Counter[str]:
    sql = "SELECT count(*) FROM {} t WHERE CAST(t AS text) ~* :either"
    async with fleet.services.database.frozen_view() as tx:
        either = f"{_NAME}|{_SUBJECT}"
        counts = {one: await tx.value(sql.format(one), either=either) for one in metadata.tables}
    return +Counter(counts)
