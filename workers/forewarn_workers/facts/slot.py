"""One key of one subject, held for a change."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import replace
from typing import Any, Self

from forewarn_shared.facts.fact import StoredFact, is_recalled, is_repeat_of, newest_first, statuses
from forewarn_shared.facts.requests import Caller
from forewarn_workers.feed.lease import Lease
from forewarn_workers.feed.snapshots import entry_of
from forewarn_workers.store import audit, facts


class Slot:
    """Change it with `put`, `accept` and `remove`; `save` then stores and serves the result."""

    def __init__(
        self, lease: Lease, subject: str | None, key: str, values: Iterable[StoredFact]
    ) -> None:
        self.lease, self.subject, self.key = lease, subject, key
        self.withdrawn = lease.namespace.withdraws
        self._stored = {value.id: value for value in values}
        self.values = dict(self._stored)
        # Why values are being replaced, for the audit log.
        self.cause = ""

    @classmethod
    async def load(
        cls, lease: Lease, subject: str | None, key: str, *, whole: bool = False
    ) -> Self:
        await lease.take()
        values = await facts.of_key(lease.tx, lease.name, subject, key, whole=whole)
        return cls(lease, subject, key, values)

    def having(self, *status: str) -> list[StoredFact]:
        return newest_first(one for one in self.values.values() if one.status in status)

    def live(self, caller: Caller) -> list[StoredFact]:
        """What a reader would be told. A forgotten or expired value stands in nobody's way."""
        alive = self.having("alive")
        return [one for one in alive if is_recalled(one, caller.now, caller.forget_below)]

    def with_repeats(self, values: Collection[StoredFact]) -> list[StoredFact]:
        """These, followed by every other write of the same statements."""
        others = (one for one in self.values.values() if one not in values)
        return [*values, *(one for one in others if any(is_repeat_of(one, v) for v in values))]

    def put(self, value: StoredFact, **changes: Any) -> StoredFact:
        self.values[value.id] = replace(value, **changes)
        self.restate()
        return self.values[value.id]

    def accept(self, value: StoredFact, **changes: Any) -> StoredFact:
        """Makes it the newest value."""
        rank = 1 + max((one.rank or 0 for one in self.values.values()), default=0)
        for one in self.with_repeats([value]):
            self.put(one, rank=rank, reason=None, **changes)
        return self.values[value.id]

    def remove(self, ids: Iterable[str]) -> None:
        """Needs the whole history, since what these values replaced must not come back."""
        for one in ids:
            del self.values[one]
        replaced, now = self.having("superseded"), statuses(self.values.values(), self.withdrawn)
        if any(now.get(one.id, "superseded") != "superseded" for one in replaced):
            self.values.update((one.id, replace(one, rank=None)) for one in replaced)
        self.restate()

    def restate(self) -> None:
        for one, status in statuses(self.values.values(), self.withdrawn).items():
            if self.values[one].status != status:
                self.values[one] = replace(self.values[one], status=status)

    async def log(
        self, action: str, caller: Caller, value: StoredFact | None = None, **details: Any
    ) -> None:
        await audit.append(
            self.lease.tx,
            self.lease.name,
            at=caller.now,
            action=action,
            actor=caller.source,
            source=value.source if value else None,
            key=self.key,
            fact=value.id if value else None,
            run=caller.run,
            details=details,
        )

    async def save(self, caller: Caller | None = None) -> None:
        """With a `caller`, each value that lost its place is audited."""
        tx, name = self.lease.tx, self.lease.name
        changed = [one for one in self.values.values() if one != self._stored.get(one.id)]
        await facts.save(tx, name, changed)
        if gone := self._stored.keys() - self.values.keys():
            await facts.delete(tx, name, gone)
        before = {one.id: one for one in self._stored.values() if one.status == "alive"}
        after = {one.id: one for one in self.having("alive")}
        if before.keys() != after.keys():
            await facts.void_reservations(tx, name, self.subject, self.key)
            await facts.queue_texts(tx, name, [after[one] for one in after.keys() - before.keys()])
        if before != after and self.subject is None:
            self.lease.facts.append(entry_of(self.key, after.values()))
        for value in changed:
            if caller and value.status == "superseded" and value.id in before:
                successor = next(iter(after), None)
                await self.log("supersede", caller, value, cause=self.cause, by=successor)
        self._stored = dict(self.values)


async def serve_facts(lease: Lease) -> None:
    """Works out afresh what is served for every key, after the revocations have changed."""
    await lease.take()
    by_slot = defaultdict(list)
    for value in await facts.everything(lease.tx, lease.name):
        by_slot[value.subject, value.key].append(value)
    for (subject, key), values in by_slot.items():
        slot = Slot(lease, subject, key, values)
        slot.restate()
        await slot.save()
