"""What `Facts` and `SyncFacts` do, written once for either way of waiting."""

import contextlib
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, Literal, TypedDict

from pydantic import BaseModel

from forewarn._core import Core
from forewarn._link.waiting import Wait
from forewarn._lookup import ask_facts
from forewarn._steps import Steps
from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_shared.facts import requests as wire
from forewarn_shared.facts.fact import (
    RENEW_EVERY,
    Fact,
    Polarity,
    is_recalled,
    load_fact,
    refuse_secrets,
    scored,
)
from forewarn_shared.facts.requests import Caller, checked
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.privacy.outgoing import checked_name
from forewarn_shared.settings import ConflictRule
from forewarn_shared.text import MAX_NAME, MAX_TEXT

# The other requests that bear on the enclosing run's subject, and whether each changes anything.
_BY_SUBJECT = {
    **dict.fromkeys(["delete", "restore", "purge", "reserve", "resolve"], True),
    **dict.fromkeys(["pending", "audit", "stats"], False),
}


class WriteOptions(TypedDict, total=False):
    importance: float
    half_life: float
    ttl: float | None
    tags: Sequence[str]
    polarity: Polarity
    subject: str | None
    on_conflict: ConflictRule | Literal["own"]
    arbitration: Literal["trust"] | None
    reservation: str | None
    also_check_similar: bool


class QueryOptions(TypedDict, total=False):
    tags: Sequence[str]
    polarity: Polarity | None
    limit: int
    subject: str | None
    include_forgotten: bool


class FactCalls:
    def __init__(self, core: Core, wait: Wait, current_steps: Callable[[], Steps]) -> None:
        self._core, self._wait, self._current_steps = core, wait, current_steps

    def caller(self, subject: str | None = None, include_forgotten: bool = False) -> Caller:
        """Without a `subject`, that of the enclosing run applies; "" stands for everybody."""
        values = self._current_steps().envelope
        if subject is not None:
            values["subject"] = None if subject == "" else checked_name("subject", subject)
        least = 0.0 if include_forgotten else self._core.settings.fact_forget_below
        return checked(Caller, **values, now=self._core.clock(), forget_below=least)

    async def _inheriting(self, subject: str | None, *, changing: bool) -> None:
        """Finds out whose the enclosing run is, if this process does not know and it matters."""
        lineage, settings = self._current_steps().lineage, self._core.settings
        if subject is not None or not lineage.in_doubt:
            return
        timeout = settings.fact_timeout if changing else settings.deadline
        await lineage.learn(self._wait, timeout, again=True)
        # A read may go on: without a subject it sees only what everybody may.
        if changing and lineage.in_doubt:
            raise Unavailable(
                "cannot tell which subject this run inherits, as its parent has not been heard of "
                'or no worker answered; name the subject, or give subject="" for everybody'
            )

    def key(self, key: str) -> str:
        refuse_secrets(checked_name("key", key), redact=self._core.outgoing.text)
        return checked_name("key", key)

    def text(self, what: str, text: object) -> str:
        if not isinstance(text, str) or len(text) > MAX_TEXT:
            raise InvalidInput(f"{what} must be a string of at most {MAX_TEXT:,} characters")
        return self._core.outgoing.text(text)

    def _tags(self, tags: object) -> list[str]:
        if not isinstance(tags, list | tuple | set | frozenset) or len(tags) > wire.MOST_TAGS:
            raise InvalidInput(f"tags must be a list of at most {wire.MOST_TAGS} strings")
        return sorted({self._core.outgoing.text(checked_name("a tag", t), MAX_NAME) for t in tags})

    async def ask(
        self, verb: str, arguments: BaseModel | None = None, subject: str | None = None
    ) -> Any:
        if verb in _BY_SUBJECT:
            await self._inheriting(subject, changing=_BY_SUBJECT[verb])
        return await ask_facts(self._core, self._wait, verb, self.caller(subject), arguments)

    def fact(self, data: dict[str, Any]) -> Fact:
        return scored(load_fact(data), self._core.clock())

    async def write(self, key: str, text: str, options: WriteOptions) -> Fact:
        given: dict[str, Any] = {"on_conflict": self._core.settings.fact_on_conflict, **options}
        _refuse_unknown(options, WriteOptions.__optional_keys__)
        await self._inheriting(options.get("subject"), changing=True)
        caller, key = self.caller(given.pop("subject", None)), self.key(key)
        written, text = text, self.text("text", text)
        if not text.strip():
            raise InvalidInput("text must not be empty")
        given["tags"] = self._tags(given.get("tags", ()))
        refuse_secrets(key, written, options.get("tags", ()), self._core.outgoing.text)
        asked = checked(wire.Write, key=key, text=text, **given)
        # The caller's own retry of a swap must hear that it won, or it would apply it twice.
        once = asked.reservation and to_hex(digest(caller.subject or "", asked.model_dump_json()))
        return self.fact(
            await ask_facts(self._core, self._wait, "write", caller, asked, request_id=once)
        )

    async def read(self, key: str, subject: str | None, include_forgotten: bool) -> Fact | None:
        await self._inheriting(subject, changing=False)
        caller, asked = self.caller(subject, include_forgotten), wire.ByKey(key=self.key(key))
        cached, doubt = await self._cached(asked.key) if caller.subject is None else (None, None)
        if cached is None or doubt is not None:
            spare = _first(cached or [], caller)
            try:
                timeout = None if spare is None else self._core.settings.deadline
                rows = await ask_facts(
                    self._core, self._wait, "read", caller, asked, timeout=timeout
                )
            except Unavailable:
                # An old copy is worth having, marked as such. An old absence proves nothing.
                if spare is None:
                    raise
                return replace(spare, degraded=doubt)
            cached = [load_fact(row) for row in rows]
        found = _first(cached, caller)
        await self._renew([found] if found else [])
        return found

    async def _cached(self, key: str) -> tuple[list[Fact] | None, str | None]:
        """The replica's values, if it has all of this guard's changes, and any doubt of them."""
        if (cache := self._core.link.cache) is None:
            return None, None
        await self._wait(cache.tried, self._core.settings.deadline)
        (status, reason), replica = cache.status(), cache.replica
        if replica is None or status == "unchecked" or replica.position < self._core.seen:
            return None, None
        return replica.facts.values(key), reason

    async def query(self, text: str, options: QueryOptions) -> list[Fact]:
        _refuse_unknown(options, QueryOptions.__optional_keys__)
        await self._inheriting(options.get("subject"), changing=False)
        given: dict[str, Any] = dict(options)
        caller = self.caller(given.pop("subject", None), given.pop("include_forgotten", False))
        given["tags"] = self._tags(given.get("tags", ()))
        asked = checked(wire.Query, text=self.text("text", text).strip(), **given)
        verb = "query" if asked.text else "list"
        rows = await ask_facts(self._core, self._wait, verb, caller, asked)
        found = [self.fact(row) for row in rows]
        # Listing everything is not a use of anything.
        await self._renew(found if asked.text else [])
        return found

    async def _renew(self, used: list[Fact]) -> None:
        caller, settings = self.caller(), self._core.settings
        due = [
            one.id
            for one in used
            if one.polarity == "lesson"
            and caller.now - one.renewed_at >= RENEW_EVERY
            and is_recalled(one, caller.now, caller.forget_below)
        ]
        if due:
            # A revoked source is refused, and may still read.
            with contextlib.suppress(Unavailable, InvalidInput):
                asked, timeout = wire.Renew(ids=due), settings.deadline
                await ask_facts(self._core, self._wait, "renew", caller, asked, timeout=timeout)

    async def delete(self, key: str, reason: str, subject: str | None) -> bool:
        asked = wire.Delete(key=self.key(key), reason=self.text("reason", reason))
        return bool(await self.ask("delete", asked, subject))

    async def restore(self, key: str, fact_id: str | None, subject: str | None) -> Fact | None:
        asked = checked(wire.Restore, key=self.key(key), fact_id=fact_id)
        row = await self.ask("restore", asked, subject)
        return None if row is None else self.fact(row)

    async def purge(self, key: str, subject: str | None) -> int:
        return int(await self.ask("purge", wire.ByKey(key=self.key(key)), subject))

    async def reserve(self, key: str, ttl: float, subject: str | None) -> str:
        asked = checked(wire.Reserve, key=self.key(key), ttl=ttl)
        return str(await self.ask("reserve", asked, subject))

    async def release(self, token: str) -> bool:
        return bool(await self.ask("release", wire.Release(token=checked_name("token", token))))

    async def pending(self, subject: str | None) -> list[Fact]:
        return [self.fact(row) for row in await self.ask("pending", None, subject)]

    async def resolve(self, fact_id: str, winner: str) -> Fact:
        asked = checked(wire.Resolve, fact_id=checked_name("fact_id", fact_id), winner=winner)
        return self.fact(await self.ask("resolve", asked))

    async def audit(
        self, key: str | None, source: str | None, run: str | None, limit: int, subject: str | None
    ) -> list[dict[str, Any]]:
        key = None if key is None else self.key(key)
        asked = checked(wire.History, key=key, source=source, run=run, limit=limit)
        return list(await self.ask("audit", asked, subject))

    async def source_trust(self, source: str) -> float:
        [row] = await self.ask("trust", wire.Trust(source=checked_name("source", source)))
        return float(row["trust"])


def _first(values: list[Fact], caller: Caller) -> Fact | None:
    recalled = (one for one in values if is_recalled(one, caller.now, caller.forget_below))
    return next((scored(one, caller.now) for one in recalled), None)


def _refuse_unknown(options: WriteOptions | QueryOptions, known: frozenset[str]) -> None:
    for name in options.keys() - known:
        raise TypeError(f"unexpected keyword argument {name!r}")
