"""Answers clients' requests about facts. A change takes effect once, however often it is sent."""

import asyncio
from typing import Any
from weakref import WeakValueDictionary

from forewarn_shared.errors import InvalidInput
from forewarn_shared.facts import requests as wire
from forewarn_shared.facts.fact import Fact, dump_fact
from forewarn_shared.facts.requests import FactRequest, checked
from forewarn_workers.facts import changes, reading, writing
from forewarn_workers.feed.lease import Lease, leased, publish, trust_report
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import facts
from forewarn_workers.store.database import Transaction

Body = dict[str, Any]

_CHANGES = ("write", "delete", "restore", "purge", "reserve", "release", "resolve", "renew")


class FactRequests:
    def __init__(self, services: Services) -> None:
        self._services = services
        self._turns: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()

    async def on_facts(self, name: str, body: Body) -> Body:
        request = checked(FactRequest, **body)
        if request.verb in _CHANGES:
            return await self._change_once(name, request)
        async with self._services.database.frozen_view() as tx:
            return {"result": await _look(tx, name, request)}

    async def _change_once(self, name: str, request: FactRequest) -> Body:
        # Writers queue here, since waiting for the lease would take a pooled connection each.
        turn = self._turns.setdefault(name, asyncio.Lock())
        async with turn, leased(self._services, name) as lease:
            outcome = await facts.outcome_of(lease.tx, name, request.id)
            if outcome is not None:
                result = await _recalled(lease, request, outcome)
            else:
                result = await _change(lease, request)
                await facts.remember_outcome(lease.tx, name, request.id, _without_text(result))
        if outcome is not None:
            # The first attempt may have ended between its commit and the feed.
            await publish(self._services, name, lease.namespace.position)
        result = dump_fact(result) if isinstance(result, Fact) else result
        return {"result": result, "position": str(lease.namespace.position)}


async def _change(lease: Lease, request: FactRequest) -> Fact | str | int | None:
    caller, given = request.caller, request.arguments
    match request.verb:
        case "write":
            return await writing.write(lease, caller, checked(wire.Write, **given))
        case "delete":
            return await changes.delete(lease, caller, checked(wire.Delete, **given))
        case "restore":
            return await changes.restore(lease, caller, checked(wire.Restore, **given))
        case "purge":
            return await changes.purge(lease, caller, checked(wire.ByKey, **given).key)
        case "reserve":
            return await changes.reserve(lease, caller, checked(wire.Reserve, **given))
        case "release":
            token = checked(wire.Release, **given).token
            return await facts.release(lease.tx, lease.name, token)
        case "resolve":
            ruling = checked(wire.Resolve, **given)
            return await changes.resolve(lease, caller, ruling.fact_id, ruling.winner)
    await changes.renew(lease, caller, checked(wire.Renew, **given).ids)
    return None


def _without_text(result: Fact | str | int | None) -> Body:
    if not isinstance(result, Fact):
        return {"result": result}
    rival = result.conflict_current and result.conflict_current.id
    return {"id": result.id, "status": result.status, "reason": result.reason, "rival": rival}


async def _recalled(lease: Lease, request: FactRequest, outcome: Body) -> Any:
    """The first attempt's answer, with the text looked up again."""
    if "result" in outcome:
        return outcome["result"]
    rival = outcome.pop("rival")
    found = await facts.by_id(lease.tx, lease.name, [outcome["id"], rival or ""])
    known = {one.id: one.public() for one in found}
    value = known.get(outcome["id"])
    if value is None and request.verb == "write":
        value = writing.drafted(request.caller, checked(wire.Write, **request.arguments)).public()
    if value is None:
        raise InvalidInput(f"fact {outcome['id']} has been purged")
    return Fact(**{**vars(value), **outcome, "conflict_current": known.get(rival)})


async def _look(tx: Transaction, name: str, request: FactRequest) -> Any:
    caller, given = request.caller, request.arguments
    match request.verb:
        case "read":
            found = await reading.values_of(tx, name, caller, checked(wire.ByKey, **given).key)
        case "list":
            found = await reading.listed(tx, name, caller, checked(wire.Query, **given))
        case "pending":
            found = await changes.list_pending(tx, name, caller, every_subject=False)
        case "stats":
            return await reading.stats(tx, name, caller)
        case "audit":
            filters = checked(wire.History, **given).model_dump()
            return await reading.audit_trail(tx, name, subject=caller.subject, **filters)
        case "trust":
            source = checked(wire.Trust, **given).source
            return await trust_report(tx, name, caller.now, None if source is None else [source])
        case _:
            raise InvalidInput("the workers do not know this request; upgrade them")
    return [dump_fact(one) for one in found]
