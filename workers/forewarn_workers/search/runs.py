"""Briefs, reviews and hints a remote run: loads it from its log, and stores what changed."""

import asyncio
import contextlib
import json
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, TypeVar

from pydantic import ValidationError
from redis.asyncio import Redis

from forewarn_shared.calls.contents import without_contents
from forewarn_shared.causes import briefing_text
from forewarn_shared.controls.document import Stance, family_of
from forewarn_shared.errors import InvalidInput, SettingsError
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.review import Findings
from forewarn_shared.run.advice import briefing_items, checked_brief
from forewarn_shared.run.lineage import inherited
from forewarn_shared.run.log import LOG_LIFE, NOTE_FIELD, Command, appending, is_run_setting
from forewarn_shared.run.policy import enforces_loops
from forewarn_shared.run.proposal import (
    NO_NEWS,
    Answer,
    News,
    Proposal,
    drift_in,
    news_in,
    unchecked,
)
from forewarn_shared.run.remote import (
    Asked,
    Identity,
    RemoteRun,
    RunBriefingReply,
    RunBriefingRequest,
    RunHintReply,
    RunHintRequest,
    RunRequest,
    RunReviewReply,
    RunReviewRequest,
    Told,
    due_id,
    review_by_rules,
)
from forewarn_shared.settings import Settings, load_settings
from forewarn_shared.settings.loops import LoopSettings
from forewarn_shared.wire.events import EVENT_FIELD, UNKNOWN_SUBJECT, encode_event
from forewarn_shared.wire.keys import NAMESPACES, Keys
from forewarn_shared.wire.requests import REVIEW_SETTINGS, ReviewReply, ReviewRequest
from forewarn_workers.monitoring.counting import count
from forewarn_workers.runtime.requests import Handler
from forewarn_workers.runtime.services import Services, is_outage
from forewarn_workers.search.following import Indexes
from forewarn_workers.store import lineage

Request = TypeVar("Request", bound=RunRequest)

_MOST_ANCESTORS = 8
_MOST_KEPT = 256
# Seconds. It also bounds how long an erased run stays in a worker's memory.
_KEPT_FOR = 300
# Reviews go on while Postgres is away.
_POSTGRES_PATIENCE = 0.1


@dataclass
class _Follower:
    """Hold `lock` while using it: calls that an agent makes together are reviewed in turn."""

    redis: Redis
    log: str
    lock: asyncio.Lock = field(default_factory=asyncio.Lock)
    run: RemoteRun | None = None
    expiry: asyncio.TimerHandle | None = None

    async def current(self, settings: LoopSettings, first: list[Command]) -> RemoteRun:
        """Sends the commands `first`, and then reads only what is new in the log."""
        # Put back only when whole, so that a fault half way leaves nothing behind.
        run, self.run = self.run, None
        last = run.position if run and run.settings == settings else None
        *_, entries = await _send(self.redis, [*first, ("XRANGE", self.log, last or "-", "+")])
        if run and last and entries and entries[0][0] == last:
            del entries[0]
        else:
            # Without the entry that we stopped at, the log has expired, moved on or been erased.
            run, entries = (
                RemoteRun(settings),
                await self.redis.xrange(self.log) if last else entries,
            )
        if entries:
            await asyncio.to_thread(run.apply, entries)
        self.run = run
        return run


class _Turn(NamedTuple):
    """A run, while one request has it to itself."""

    keys: Keys
    follower: _Follower
    run: RemoteRun
    replica: Replica

    def stance(self, request: RunRequest, tool: str | None, agent: str | None = None) -> Stance:
        who = self.run.identity
        names = [who.agent or agent or request.source, request.source]
        return self.replica.controls.stance(names, tool, who.family)


class RunReviewer:
    def __init__(self, services: Services, indexes: Indexes, review_prose: Handler) -> None:
        """`review_prose` answers the plain `review` request."""
        self._services, self._redis = services, services.redis
        self._indexes, self._review_prose = indexes, review_prose
        self._followers: dict[str, _Follower] = {}

    async def on_review(self, name: str, body: dict[str, Any]) -> dict[str, Any]:
        request, settings = _read(RunReviewRequest, name, body)
        # Shielded: a long log that outlasts this request is then ready for the next one.
        late = asyncio.Event()
        try:
            reply = await asyncio.shield(self._in_turn(name, request, settings, late))
        finally:
            late.set()
        return reply.model_dump(mode="json")

    async def on_briefing(self, name: str, body: dict[str, Any]) -> dict[str, Any]:
        request, own = _read(RunBriefingRequest, name, body)
        async with self._turn(name, request, own) as turn:
            who, state = turn.run.identity, turn.run.state
            brief = checked_brief(request.goal or who.goal, request.tools, request.max_chars)
            shelf, stance = turn.replica.causes, turn.stance(request, None, request.agent)
            found = briefing_items(shelf, brief, request.context, state.briefed)
            first = state.briefed is None
            items = state.brief(found, brief, stance, own, who.family)
            await _send(self._redis, _consequences(turn, request, Proposal("", None), None))
        if first and items:
            await count(self._redis, name, {"briefings_total": 1})
        return RunBriefingReply(items=items, prompt=briefing_text(items)).model_dump(mode="json")

    async def on_hint(self, name: str, body: dict[str, Any]) -> dict[str, Any]:
        request, own = _read(RunHintRequest, name, body)
        async with self._turn(name, request, own) as turn:
            own = own.model_copy(update={"policy": turn.run.policy or own.policy})
            step, settings = request.proposal(), turn.stance(request, request.tool).applied(own)
            result = request.ok, request.output
            hint = turn.run.state.hint(step, *result, turn.replica, settings, request.now)
            if hint is not None:
                await _send(self._redis, _consequences(turn, request, step, None))
                await count(self._redis, name, {"hints_total": 1})
        reply = RunHintReply(hint=hint, prompt=hint.as_prompt() if hint else "")
        return reply.model_dump(mode="json")

    @contextlib.asynccontextmanager
    async def _turn(self, name: str, request: RunRequest, own: Settings) -> AsyncIterator[_Turn]:
        """Also fills in what the request leaves to the run's log."""
        keys = Keys(name)
        follower = self._follower(keys.run_log(request.run, request.source))
        loops = LoopSettings(**{name: getattr(own, name) for name in LoopSettings.model_fields})
        async with follower.lock:
            replica = (await self._indexes.current(name)).replica
            try:
                run = await follower.current(loops, [])
                if (who := run.identity).family is None:
                    await self._look_up_ancestors(keys, request, who)
                request.subject = request.subject or who.link.subject
                request.context = request.context or dict(who.link.context or {})
                yield _Turn(keys, follower, run, replica)
            except Exception:
                follower.run = None  # It may have changed in a way that the log does not show.
                raise

    async def _in_turn(
        self, name: str, request: RunReviewRequest, own: Settings, late: asyncio.Event
    ) -> RunReviewReply:
        async with self._turn(name, request, own) as turn:
            controls = turn.replica.controls
            reply = await self._review(turn, request, own, late)
        reply.controls = controls.unless_known(request.controls)
        return reply

    async def _review(
        self, turn: _Turn, request: RunReviewRequest, own: Settings, late: asyncio.Event
    ) -> RunReviewReply:
        keys, follower, run, replica = turn
        again = RunReviewReply(findings=Findings(), status="unchecked", again=True)
        if (hits := request.hits_under(replica.controls)) is None:
            return again
        who, stance = run.identity, turn.stance(request, request.tool)
        if (settings := stance.applied(own)).policy == "record_only":
            return review_by_rules([], stance, own, "", acknowledged=False, now=request.now)
        step = replace(request.proposal(), script=request.script)
        answer = await self._look_up(keys.namespace, replica, run, request, step, settings)
        asking = request.model_dump(include={"run", "acknowledged", "now"})
        asked = Asked(
            **request.model_dump(include=set(Asked.model_fields) - {"args"}),
            args=dict(without_contents(request.tool or "", request.args)),
            at=request.now,
            enforced=enforces_loops(settings),
            held=run.state.holds(step, answer, hits, stance, own, **asking),
            policy=own.policy,
            agent=who.agent,
            family=who.family,
            link=who.link._replace(subject=who.link.subject or request.subject),
        )
        run = await follower.current(run.settings, _noting(keys, request, asked))
        news, heard = await self._news(keys.run(request.run), run)
        # An answer that nobody waits for must not count as told.
        if late.is_set():
            return again
        review = run.state.review(
            step, answer, hits, stance, own, family=who.family, news=news, **asking
        )
        reply = RunReviewReply.of(review, request.max_chars, beside=request.beside)
        await _send(self._redis, _consequences(turn._replace(run=run), request, step, heard))
        return reply

    def _follower(self, log: str) -> _Follower:
        kept = self._followers
        follower = kept[log] = kept.pop(log, _Follower(self._redis, log))
        dropped = [follower, kept.pop(next(iter(kept)))] if len(kept) > _MOST_KEPT else [follower]
        for one in dropped:
            if one.expiry is not None:
                one.expiry.cancel()
        follower.expiry = asyncio.get_running_loop().call_later(_KEPT_FOR, kept.__delitem__, log)
        return follower

    async def _look_up_ancestors(self, keys: Keys, request: RunRequest, who: Identity) -> None:
        """Their logs are the fresher, and Postgres also knows of runs that keep no log."""
        links, eldest, ancestor = {request.run: who.link}, request.run, who
        while not ancestor.family and ancestor.link.parent and len(links) <= _MOST_ANCESTORS:
            if (eldest := ancestor.link.parent) in links:
                break
            entries = await self._redis.xrange(keys.run_log(eldest, request.source))
            ancestor = await asyncio.to_thread(Identity.of, entries)
            if not entries:
                break
            links[eldest] = ancestor.link
        if who.started:
            try:
                async with (
                    asyncio.timeout(_POSTGRES_PATIENCE),
                    self._services.database.statements() as tx,
                ):
                    links = await lineage.links(tx, keys.namespace, list(links), links)
            except Exception as error:
                if not isinstance(error, TimeoutError) and not is_outage(error):
                    raise
        link = inherited(request.run, links)
        who.link = link._replace(subject=None) if link.subject == UNKNOWN_SUBJECT else link
        who.family = ancestor.family or family_of(eldest)

    async def _look_up(
        self,
        name: str,
        replica: Replica,
        run: RemoteRun,
        request: RunReviewRequest,
        step: Proposal,
        settings: Settings,
    ) -> Answer:
        if request.unreadable:
            return unchecked(request.unreadable)
        if request.tool is not None:
            recall = run.state.recall
            return Answer(await asyncio.to_thread(recall, step, replica, settings, request.now))
        question = ReviewRequest(
            **request.model_dump(include={"action", "context", "subject", "now"}),
            settings=settings.model_dump(include=set(REVIEW_SETTINGS)),
        )
        found = ReviewReply(**await self._review_prose(name, question.model_dump()))
        return Answer(found.findings, found.status, found.reason)

    async def _news(self, channel: str, run: RemoteRun) -> tuple[News, str | None]:
        """What the drift stage has said since the last review, and its last message's id."""
        if (agent := run.identity.watched) is None:
            return NO_NEWS, None
        entries = await self._redis.xrange(channel, f"({run.heard}" if run.heard else "-")
        messages = []
        for _, fields in entries:
            with contextlib.suppress(ValueError, LookupError, TypeError):
                message = json.loads(fields[b"message"])
                if message["kind"] == "drift" and message["agent"] == agent and message["nudge"]:
                    drift_in(message)  # Any client can write to the channel.
                    messages.append(message)
        return news_in(messages), entries[-1][0].decode() if entries else None


def _consequences(
    turn: _Turn, request: RunRequest, step: Proposal, heard: str | None
) -> list[Command]:
    """What advice publishes, and what it leaves for the step's result and for later reviews."""
    keys, run = turn.keys, turn.run
    due = run.state.take_due()
    commands: list[Command] = [("SADD", NAMESPACES, keys.namespace)] if due else []
    envelope = request.model_dump(include={"source", "run", "subject"})
    for one in due:
        name = to_hex(digest(request.run, request.source)) + to_hex(due_id(one))
        event = encode_event(one.kind, at=request.now, id=name, **envelope, **one.fields)
        commands.append(("XADD", keys.events, "*", EVENT_FIELD, event))
    fixed = run.state.fixed(step.action.signature) if step.action else []
    if isinstance(request, RunReviewRequest) and (step.lessons or fixed):
        key = keys.step_note(request.run, request.source, step.id)
        note = json.dumps({"lessons": step.lessons, "fixed": fixed})
        commands.append(("SET", key, note, "EX", LOG_LIFE))
    return commands + _noting(keys, request, run.note_on(step, due, heard))


def _noting(keys: Keys, request: RunRequest, note: Asked | Told) -> list[Command]:
    data = note.model_dump_json().encode()
    return appending(keys, request.run, request.source, data, NOTE_FIELD)


async def _send(redis: Redis, commands: list[Command]) -> list[Any]:
    pipeline = redis.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)
    return list(await pipeline.execute())


def _read(shape: type[Request], namespace: str, body: dict[str, Any]) -> tuple[Request, Settings]:
    try:
        request = shape.model_validate(body)
        for name in request.settings:
            if not is_run_setting(name):
                raise InvalidInput(f"a run cannot choose the setting {name}")
        return request, load_settings(None, {}, namespace=namespace, **request.settings)
    except SettingsError as error:
        raise InvalidInput(str(error)) from None
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the step"
        raise InvalidInput(f"{where}: {problem['msg']}") from None
