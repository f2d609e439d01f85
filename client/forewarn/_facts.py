"""`guard.facts`, in its two faces."""

from collections.abc import Callable
from typing import Any, Literal, Unpack

from forewarn._core import Core
from forewarn._fact_calls import FactCalls, QueryOptions, WriteOptions
from forewarn._link.waiting import block, finish, suspend
from forewarn._steps import Steps
from forewarn_shared.facts.fact import Fact


class Facts:
    """Keyed statements that the fleet shares. A call that gets no answer raises `Unavailable`."""

    def __init__(self, core: Core, current_steps: Callable[[], Steps]) -> None:
        self._calls = FactCalls(core, suspend, current_steps)

    async def write(self, key: str, text: str, **options: Unpack[WriteOptions]) -> Fact:
        """Saves a value. Its `status` says whether it became the live one.

        Args:
            key: The fact's name.
            text: Its value.
            **options: `importance`, from 0 to 1, and `half_life`, in seconds, say how it fades, and
                `ttl` when it expires. `tags` are for queries, and `polarity="lesson"` makes it
                appear in reviews. `on_conflict`, `arbitration` and `reservation` say what happens
                if the key has another value. `also_check_similar` audits facts that are worded
                alike. `subject` is as for `read`.
        """
        return await self._calls.write(key, text, options)

    async def read(
        self, key: str, *, subject: str | None = None, include_forgotten: bool = False
    ) -> Fact | None:
        """The live value. `None` means that there is none, never that nobody could look.

        Args:
            key: The fact's name.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
            include_forgotten: Also gives a value that has faded.
        """
        return await self._calls.read(key, subject, include_forgotten)

    async def query(self, text: str = "", **options: Unpack[QueryOptions]) -> list[Fact]:
        """The best matches by meaning, words and decay; without `text`, by decay alone.

        Args:
            text: What to look for.
            **options: `tags` that a fact must all have, its `polarity`, and `limit`, the most to
                give. `subject` and `include_forgotten` are as for `read`.
        """
        return await self._calls.query(text, options)

    async def delete(self, key: str, *, reason: str = "", subject: str | None = None) -> bool:
        """Tombstones the key. False if it had no value.

        Args:
            key: The fact's name.
            reason: Why, for the audit log.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return await self._calls.delete(key, reason, subject)

    async def restore(
        self, key: str, *, fact_id: str | None = None, subject: str | None = None
    ) -> Fact | None:
        """Undoes a deletion or, given its id, brings back a value that was replaced.

        Args:
            key: The fact's name.
            fact_id: The id of the value that was replaced.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return await self._calls.restore(key, fact_id, subject)

    async def purge(self, key: str, *, subject: str | None = None) -> int:
        """Removes the key's dead values for good, and returns their number.

        Args:
            key: The fact's name.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return await self._calls.purge(key, subject)

    async def reserve(self, key: str, *, ttl: float = 300.0, subject: str | None = None) -> str:
        """A token for `write(reservation=...)`, good until the key changes. Read after this.

        Args:
            key: The fact's name.
            ttl: The seconds for which the token is good.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return await self._calls.reserve(key, ttl, subject)

    async def release_reservation(self, token: str) -> bool:
        """Gives up a token. False if it was void already.

        Args:
            token: As `reserve` gave it.
        """
        return await self._calls.release(token)

    async def pending_conflicts(self, *, subject: str | None = None) -> list[Fact]:
        """Writes that a conflict or a tripwire holds, oldest first.

        Args:
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return await self._calls.pending(subject)

    async def resolve_conflict(self, fact_id: str, *, winner: Literal["new", "old"]) -> Fact:
        """Accepts or rejects a write that a conflict or a tripwire holds, and returns it.

        Args:
            fact_id: The id of the write that waits.
            winner: `new` accepts it, and `old` rejects it.
        """
        return await self._calls.resolve(fact_id, winner)

    async def release_quarantine(self, fact_id: str) -> Fact:
        """Accepts a write that a tripwire held.

        Args:
            fact_id: The id of the write that waits.
        """
        return await self._calls.resolve(fact_id, "new")

    async def audit(
        self,
        *,
        key: str | None = None,
        source: str | None = None,
        run_id: str | None = None,
        limit: int = 100,
        subject: str | None = None,
    ) -> list[dict[str, Any]]:
        """The latest entries of the audit log, oldest first.

        Args:
            key: Only entries on this key.
            source: Only this source's.
            run_id: Only this run's.
            limit: The most to give.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return await self._calls.audit(key, source, run_id, limit, subject)

    async def stats(self) -> dict[str, int]:
        """How many values there are in each state."""
        return dict(await self._calls.ask("stats"))

    async def source_trust(self, source: str) -> float:
        """From 0 to 1; a source that was never judged has 0.5.

        Args:
            source: The source's name.
        """
        return await self._calls.source_trust(source)

    async def trust_report(self) -> list[dict[str, Any]]:
        """Each source's ledger and trust, the most trusted first."""
        return list(await self._calls.ask("trust"))


class SyncFacts:
    """`Facts` without `await`."""

    def __init__(self, core: Core, current_steps: Callable[[], Steps]) -> None:
        self._calls = FactCalls(core, block, current_steps)

    def write(self, key: str, text: str, **options: Unpack[WriteOptions]) -> Fact:
        """Saves a value. Its `status` says whether it became the live one.

        Args:
            key: The fact's name.
            text: Its value.
            **options: `importance`, from 0 to 1, and `half_life`, in seconds, say how it fades, and
                `ttl` when it expires. `tags` are for queries, and `polarity="lesson"` makes it
                appear in reviews. `on_conflict`, `arbitration` and `reservation` say what happens
                if the key has another value. `also_check_similar` audits facts that are worded
                alike. `subject` is as for `read`.
        """
        return finish(self._calls.write(key, text, options))

    def read(
        self, key: str, *, subject: str | None = None, include_forgotten: bool = False
    ) -> Fact | None:
        """The live value. `None` means that there is none, never that nobody could look.

        Args:
            key: The fact's name.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
            include_forgotten: Also gives a value that has faded.
        """
        return finish(self._calls.read(key, subject, include_forgotten))

    def query(self, text: str = "", **options: Unpack[QueryOptions]) -> list[Fact]:
        """The best matches by meaning, words and decay; without `text`, by decay alone.

        Args:
            text: What to look for.
            **options: `tags` that a fact must all have, its `polarity`, and `limit`, the most to
                give. `subject` and `include_forgotten` are as for `read`.
        """
        return finish(self._calls.query(text, options))

    def delete(self, key: str, *, reason: str = "", subject: str | None = None) -> bool:
        """Tombstones the key. False if it had no value.

        Args:
            key: The fact's name.
            reason: Why, for the audit log.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return finish(self._calls.delete(key, reason, subject))

    def restore(
        self, key: str, *, fact_id: str | None = None, subject: str | None = None
    ) -> Fact | None:
        """Undoes a deletion or, given its id, brings back a value that was replaced.

        Args:
            key: The fact's name.
            fact_id: The id of the value that was replaced.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return finish(self._calls.restore(key, fact_id, subject))

    def purge(self, key: str, *, subject: str | None = None) -> int:
        """Removes the key's dead values for good, and returns their number.

        Args:
            key: The fact's name.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return finish(self._calls.purge(key, subject))

    def reserve(self, key: str, *, ttl: float = 300.0, subject: str | None = None) -> str:
        """A token for `write(reservation=...)`, good until the key changes. Read after this.

        Args:
            key: The fact's name.
            ttl: The seconds for which the token is good.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return finish(self._calls.reserve(key, ttl, subject))

    def release_reservation(self, token: str) -> bool:
        """Gives up a token. False if it was void already.

        Args:
            token: As `reserve` gave it.
        """
        return finish(self._calls.release(token))

    def pending_conflicts(self, *, subject: str | None = None) -> list[Fact]:
        """Writes that a conflict or a tripwire holds, oldest first.

        Args:
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return finish(self._calls.pending(subject))

    def resolve_conflict(self, fact_id: str, *, winner: Literal["new", "old"]) -> Fact:
        """Accepts or rejects a write that a conflict or a tripwire holds, and returns it.

        Args:
            fact_id: The id of the write that waits.
            winner: `new` accepts it, and `old` rejects it.
        """
        return finish(self._calls.resolve(fact_id, winner))

    def release_quarantine(self, fact_id: str) -> Fact:
        """Accepts a write that a tripwire held.

        Args:
            fact_id: The id of the write that waits.
        """
        return finish(self._calls.resolve(fact_id, "new"))

    def audit(
        self,
        *,
        key: str | None = None,
        source: str | None = None,
        run_id: str | None = None,
        limit: int = 100,
        subject: str | None = None,
    ) -> list[dict[str, Any]]:
        """The latest entries of the audit log, oldest first.

        Args:
            key: Only entries on this key.
            source: Only this source's.
            run_id: Only this run's.
            limit: The most to give.
            subject: The end user whose fact it is. Without it, that of the enclosing run; "" is
                everybody.
        """
        return finish(self._calls.audit(key, source, run_id, limit, subject))

    def stats(self) -> dict[str, int]:
        """How many values there are in each state."""
        return dict(finish(self._calls.ask("stats")))

    def source_trust(self, source: str) -> float:
        """From 0 to 1; a source that was never judged has 0.5.

        Args:
            source: The source's name.
        """
        return finish(self._calls.source_trust(source))

    def trust_report(self) -> list[dict[str, Any]]:
        """Each source's ledger and trust, the most trusted first."""
        return list(finish(self._calls.ask("trust")))
