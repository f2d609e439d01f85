"""What a client may ask of a namespace, other than a review."""

import time
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.lessons.evidence import Removal
from forewarn_shared.wire.keys import NAMESPACES, Keys
from forewarn_shared.wire.requests import SCRATCH_PREFIX
from forewarn_workers.activity.adding_up import catch_up
from forewarn_workers.facts.requests import FactRequests
from forewarn_workers.feed.lease import leased
from forewarn_workers.feed.snapshots import Snapshots
from forewarn_workers.fold.prune import prune
from forewarn_workers.fold.settle import settle
from forewarn_workers.ingest.intake import losses, refusals
from forewarn_workers.operate.rulings import Rulings, find_lesson
from forewarn_workers.runtime.requests import Handler
from forewarn_workers.runtime.services import Services
from forewarn_workers.runtime.streams import backlog
from forewarn_workers.store import access, events, namespaces
from forewarn_workers.store.health import totals

Body = dict[str, Any]

# Seconds that `stats` spends on events which no worker has added up yet.
_ADDING_UP = 4.0


def handlers(services: Services) -> dict[str, Handler]:
    snapshots, redis = Snapshots(services), services.redis

    async def on_ping(name: str, _: Body) -> Body:
        return {}

    async def on_settle(name: str, body: Body) -> Body:
        reply: Body = {"position": str(await settle(services, name))}
        if sender := body.get("sender"):
            found = await refusals(redis, Keys(name), str(sender), str(body.get("since")))
            reply["refused"], reply["since"] = found
        return reply

    async def on_known(name: str, body: Body) -> Body:
        async with services.database.statements() as tx:
            return {"ids": await events.known(tx, name, [str(one) for one in body["ids"]])}

    async def on_heard(name: str, body: Body) -> Body:
        async with services.database.statements() as tx:
            runs = await events.heard(tx, name, [str(one) for one in body["runs"]])
        return {"runs": runs, "retention_days": services.settings.retention_days}

    async def on_snapshot(name: str, _: Body) -> Body:
        await snapshots.write(name)
        return {}

    async def on_prune(name: str, body: Body) -> Body:
        return await prune(services, name, now=time.time(), dry_run=bool(body.get("dry_run")))

    async def on_mark(name: str, body: Body) -> Body:
        async with leased(services, name) as lease:
            lesson = await find_lesson(lease.tx, lease.namespace, str(body["lesson"]))
            why: Removal = "fixed" if body["verdict"] == "fixed" else "false_alarm"
            await Rulings(lease, lesson, str(body["source"])).mark(why)
        return {}

    async def on_key(name: str, body: Body) -> Body:
        """For an MCP server, which has no way to Postgres. It sends the token's hash."""
        async with services.database.statements() as tx:
            key = await access.by_hash(tx, bytes.fromhex(str(body.get("hash"))))
        return {"namespace": key.namespace, "source": key.source, "role": key.role} if key else {}

    async def on_stats(name: str, _: Body) -> Body:
        keys = Keys(name)
        await catch_up(services, name, _ADDING_UP)
        async with services.database.statements() as tx:
            held = await totals(tx, name)
        return {
            "namespace": name,
            **held,
            "events_to_ingest": await backlog(redis, keys.events),
            "events_awaiting_upgrade": await redis.xlen(keys.waiting),
            **await losses(redis, keys),
        }

    async def on_discard(name: str, _: Body) -> Body:
        if not name.startswith(SCRATCH_PREFIX):
            raise InvalidInput(f"{name} is not a scratch namespace")
        keys = Keys(name)
        await redis.srem(NAMESPACES, name)  # type: ignore[misc]
        await redis.delete(keys.events)
        async with services.database.transaction() as tx:
            await namespaces.drop(tx, name)
        async for key in redis.scan_iter(keys.everything, count=1000):
            await redis.delete(key)
        return {}

    return {
        "ping": on_ping,
        "settle": on_settle,
        "known": on_known,
        "heard": on_heard,
        "snapshot": on_snapshot,
        "prune": on_prune,
        "mark": on_mark,
        "stats": on_stats,
        "key": on_key,
        "discard": on_discard,
        "facts": FactRequests(services).on_facts,
    }
