"""Questions to the workers through Redis: answering them, and putting them."""

import asyncio
import contextlib
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping
from contextvars import ContextVar
from typing import Any

import redis
import redis.asyncio
import structlog
from pydantic import ValidationError

from forewarn_shared import addresses
from forewarn_shared.addresses import redis_tls_options
from forewarn_shared.errors import InvalidInput, SettingsError, Unavailable, cause_of
from forewarn_shared.settings import Settings
from forewarn_shared.wire.asking import REQUEST_VERSION, Question
from forewarn_shared.wire.keys import Keys, doorbell
from forewarn_shared.wire.requests import Kind, Reply, Request
from forewarn_workers.runtime.services import Services, is_outage
from forewarn_workers.runtime.streams import is_namespace
from forewarn_workers.store import namespaces
from forewarn_workers.store.database import describe
from forewarn_workers.store.namespaces import Namespace

# Takes clients' requests from Redis and sends back the answers.
#
# Every request passes here, so here a revoked source is refused.


log = structlog.get_logger()

# Takes the namespace and the request's body.
Handler = Callable[[str, dict[str, Any]], Awaitable[dict[str, Any]]]

_REPLY_LIFE = 30
# All that a revoked source may still ask. It is reviewed, so that rules go on binding it.
_OPEN_KINDS = (
    *("ping", "settle", "snapshot", "stats", "key", "review", "run_review", "fact_query"),
    *("drift_run", "drift_profiles", "lineage", "briefing", "run_briefing", "run_hint"),
)
# Its writes are kept like its events: withdrawn, unless the source is restored.
_OPEN_VERBS = ("read", "list", "pending", "stats", "audit", "trust", "write")
_change: ContextVar[Request | None] = ContextVar("change", default=None)


def refuse_if_revoked(namespace: Namespace | None) -> None:
    """For the request being answered. The lease asks again, as a revocation may have held it."""
    if (request := _change.get()) and namespace:
        source, run = request.asker
        if namespace.withdraws(source, run, time.time()):
            raise InvalidInput(f"source {source} is revoked")


def _is_open(request: Request) -> bool:
    if request.kind == "facts":
        return request.body.get("verb") in _OPEN_VERBS
    return request.kind in _OPEN_KINDS


class Answerer:
    def __init__(
        self, services: Services, role: str, handlers: Mapping[str, Handler], at_once: int
    ) -> None:
        self._services, self._role, self._handlers = services, role, handlers
        self._at_once = at_once
        self._tasks: set[asyncio.Task[None]] = set()

    async def take_request(self) -> None:
        # A busy worker takes nothing, which leaves the request to an idle one.
        if len(self._tasks) >= self._at_once:
            await asyncio.wait(self._tasks, timeout=0.5, return_when=asyncio.FIRST_COMPLETED)
        elif rung := await self._services.pop(doorbell(self._role)):
            name, _, request_id = rung.decode("utf-8", "replace").partition(" ")
            task = asyncio.create_task(self._answer(Keys(name), request_id))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)
        if self._services.stopping.is_set() and self._tasks:
            await asyncio.wait(self._tasks, timeout=2)
            for task in self._tasks:
                task.cancel()

    async def _answer(self, keys: Keys, request_id: str) -> None:
        # A name such as "mine:request:x" would otherwise pass for a namespace of its own.
        if not is_namespace(keys.namespace):
            return
        redis = self._services.redis
        try:
            # The body lies under the namespace's own prefix, which proves who is asking.
            if (data := await redis.getdel(keys.request(request_id))) is None:
                return
            reply = await self._reply(keys.namespace, data)
            pipeline = redis.pipeline(transaction=False)
            pipeline.rpush(keys.reply(request_id), reply.model_dump_json())
            pipeline.expire(keys.reply(request_id), _REPLY_LIFE)
            await pipeline.execute()
        except Exception as error:
            log.warning("reply_not_sent", namespace=keys.namespace, reason=describe(error))

    async def _reply(self, name: str, data: bytes) -> Reply:
        try:
            request = Request.model_validate_json(data)
        except ValidationError:
            request = None
        if request is None or request.v > REQUEST_VERSION or request.kind not in self._handlers:
            return Reply(error="the workers do not know this request; upgrade them")
        try:
            async with asyncio.timeout(request.timeout):
                if not _is_open(request):
                    _change.set(request)
                    async with self._services.database.statements() as tx:
                        refuse_if_revoked(await namespaces.load(tx, name))
                return Reply(body=await self._handlers[request.kind](name, request.body))
        except InvalidInput as error:
            return Reply(error=str(error), refused=True)
        except Exception as error:
            if not is_outage(error):
                log.exception("request_failed", namespace=name, kind=request.kind)
            return Reply(error=f"the worker could not answer: {describe(error)}")


# Puts a question to the other workers, for the web layer, the commands and replay.


# A worker's connections give up on a silent Redis, so a long wait is made of short ones.
_LONGEST_WAIT = 5.0
_FIRST_ANSWER = 5.0


async def ask(connection: redis.asyncio.Redis, question: Question) -> dict[str, Any]:
    *sending, (_, reply, _) = question.commands()
    pipeline, left, popped = connection.pipeline(transaction=False), question.timeout, None
    for command in sending:
        pipeline.execute_command(*command)
    with _reaching_redis():
        async with asyncio.timeout(question.timeout + 1):
            while popped is None and left > 0:
                pipeline.execute_command("BLPOP", reply, max(0.01, min(left, _LONGEST_WAIT)))
                *_, popped = await pipeline.execute()
                left -= _LONGEST_WAIT
    return question.answer(popped)


def ask_and_wait(
    settings: Settings, kind: Kind, body: dict[str, Any] | None = None, timeout: float = 60.0
) -> dict[str, Any]:
    """For a program with no event loop, and no access but an agent's."""
    if timeout > _FIRST_ANSWER:
        # So that a missing worker is reported soon, however long the real work may take.
        ask_and_wait(settings, "ping", timeout=_FIRST_ANSWER)
    source = settings.source or "operator"
    question = Question(Keys(settings.namespace), kind, body or {}, timeout, source)
    url = settings.url or addresses.running_redis_url(settings.data_dir)
    try:
        options = {"protocol": 2, "socket_timeout": timeout + 1, **redis_tls_options(url)}
        connection = redis.Redis.from_url(url, **options)
    except ValueError as error:
        raise SettingsError(f"setting url: {error}") from None
    with _reaching_redis(), connection, connection.pipeline(transaction=False) as pipeline:
        for command in question.commands():
            pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
        return question.answer(pipeline.execute()[-1])


@contextlib.contextmanager
def _reaching_redis() -> Iterator[None]:
    try:
        yield
    except (redis.RedisError, OSError) as error:
        raise Unavailable(f"cannot reach Redis: {cause_of(error) or 'no answer in time'}") from None
