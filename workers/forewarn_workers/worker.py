"""A worker process: its roles, kept running through outages until it is told to stop."""

import asyncio
import contextlib
import functools
import gc
import select
import signal
import socket
from collections.abc import Callable, Collection, Mapping
from functools import partial

import structlog

from forewarn_shared.actions import warm_up
from forewarn_shared.errors import Unavailable
from forewarn_shared.settings import Settings
from forewarn_workers import drift as drift_requests
from forewarn_workers.feed.heartbeat import Heartbeat
from forewarn_workers.fold import lineage
from forewarn_workers.fold.loops import fold_rounds
from forewarn_workers.ingest.consumer import Consumer
from forewarn_workers.jobs import job_rounds
from forewarn_workers.monitoring.counting import counting_reviews
from forewarn_workers.operate.requests import handlers
from forewarn_workers.runtime.presence import Presence
from forewarn_workers.runtime.requests import Answerer
from forewarn_workers.runtime.services import (
    ENDLESS,
    UNWATCHED,
    Round,
    Services,
    is_outage,
    keep_going,
    opened,
    prepare,
)
from forewarn_workers.store import database, health

log = structlog.get_logger()

_GRACE = 10.0
_TRY_AGAIN_AFTER = 2.0


def serve(
    settings: Settings,
    roles: Collection[str],
    on_ready: Callable[[], None] = lambda: None,
    listener: socket.socket | None = None,
    *,
    wait: bool = False,
    beside: Callable[[Services], dict[str, Round]] = lambda _: {},
) -> None:
    """Works until SIGTERM or SIGINT. The `web` role is played only on a `listener`.

    With `wait`, a server that is away at the start is waited for. `beside` gives further loops.
    """

    async def main() -> None:
        async with opened(settings) as services, contextlib.AsyncExitStack() as held:
            if settings.health_port is not None:
                from forewarn_workers.monitoring.endpoint import serving_health

                held.enter_context(serving_health(services, roles, settings.health_port))
            await (_wait_for_servers if wait else prepare)(services)

            def ready() -> None:
                # Until now there was nothing to finish, and a signal could end us at once.
                for number in signal.SIGTERM, signal.SIGINT:
                    asyncio.get_running_loop().add_signal_handler(number, services.stopping.set)
                # A pass over all that is loaded would hold up the fold for tenths of a second.
                gc.collect()
                gc.freeze()
                gc.set_threshold(50_000, 20, 100)
                on_ready()

            await run_worker(services, roles, ready, listener, beside(services))

    asyncio.run(main())


async def _wait_for_servers(services: Services) -> None:
    said = None
    while True:
        try:
            return await prepare(services)
        except Unavailable as error:
            services.readiness.failed("worker", str(error))
            if said != str(error):
                log.warning("waiting_for_servers", reason=(said := str(error)))
        await asyncio.sleep(_TRY_AGAIN_AFTER)


async def run_worker(
    services: Services,
    roles: Collection[str],
    on_ready: Callable[[], None] = lambda: None,
    listener: socket.socket | None = None,
    further: Mapping[str, Round] | None = None,
) -> None:
    """Returns once `services.stopping` is set and the work in hand is committed."""
    await asyncio.to_thread(warm_up)
    rounds = _counting_rounds(services, roles) | dict(further or {})
    if "embed" in roles or "search" in roles:
        rounds |= await _model_rounds(services, roles)
    if "web" in roles and listener is not None:
        is_eager = services.settings.load_model == "at_start"
        rounds["web"] = (
            _web(services, listener) if is_eager else partial(_web_when_called, services, listener)
        )
    if rounds.keys() & ENDLESS:
        rounds["servers"] = functools.partial(_check_servers, services)
    rounds["tick"] = functools.partial(_tick, services)
    rounds["presence"] = Presence(services, roles).announce
    services.readiness.expect(rounds.keys() - ENDLESS - UNWATCHED)
    services.readiness.failures.update(dict.fromkeys(rounds, 0))
    loops = [asyncio.create_task(keep_going(services, *one)) for one in rounds.items()]
    on_ready()
    log.info("worker_ready", roles=",".join(roles))
    try:
        await services.stopping.wait()
        await asyncio.wait(loops, timeout=_GRACE)
    finally:
        for loop in loops:
            loop.cancel()
        for name in rounds:
            services.readiness.failed(name, "stopped")
    log.info("worker_stopped")


def _web(services: Services, listener: socket.socket) -> Round:
    from forewarn_workers.web.server import Web

    return Web(services, listener).serve


async def _web_when_called(services: Services, listener: socket.socket) -> None:
    """Hooks and guards never use HTTP. The first caller waits in the socket's backlog."""
    while not select.select([listener], [], [], 0)[0]:
        await services.pause(0.5)
        if services.stopping.is_set():
            return
    await (await asyncio.to_thread(_web, services, listener))()


def _counting_rounds(services: Services, roles: Collection[str]) -> dict[str, Round]:
    rounds: dict[str, Round] = {}
    if "ingest" in roles:
        rounds["ingest"] = Consumer(services).consume
    if "fold" in roles:
        rounds |= fold_rounds(services)
        rounds["heartbeat"] = Heartbeat(services).beat
        rounds["sessions"] = functools.partial(_end_silent_sessions, services)
        answers = handlers(services) | drift_requests.handlers(services)
        answers["lineage"] = partial(lineage.answer, services)
        rounds["requests"] = Answerer(services, "fold", answers, 256).take_request
    if "jobs" in roles:
        rounds |= job_rounds(services)
    return rounds


async def _model_rounds(services: Services, roles: Collection[str]) -> dict[str, Round]:
    # Imported here, so that a worker without these roles stays small.
    from forewarn_workers.search.facts import FactSearch
    from forewarn_workers.search.model import Model
    from forewarn_workers.search.reviewing import Reviewer
    from forewarn_workers.search.runs import RunReviewer

    settings = services.settings
    model = Model(services)
    await model.begin()
    indexes = model.indexes
    rounds: dict[str, Round] = {"indexes": indexes.keep_fresh}
    if "embed" in roles:
        rounds |= {"embed": model.embed_and_link, "drift": model.score_drift}
    if "search" in roles:
        try:
            await indexes.refresh_all()
        except Exception as error:
            # Only a head start. An index may be waiting for this very worker to recount it.
            if not is_outage(error):
                raise
        facts = FactSearch(services, indexes, model.matcher)
        reviewer = Reviewer(indexes, model, settings, facts)
        review = model.for_reviews(reviewer.on_review)
        for_run = RunReviewer(services, indexes, review)
        questions = {
            "review": review,
            "run_review": counting_reviews(services.redis, for_run.on_review),
            "briefing": reviewer.on_briefing,
            "run_briefing": for_run.on_briefing,
            "run_hint": for_run.on_hint,
            "fact_query": model.for_queries(facts.on_query),
        }
        rounds["search"] = Answerer(services, "search", questions, 4).take_request
    return rounds


async def _end_silent_sessions(services: Services) -> None:
    async with services.database.statements() as tx:
        if ended := await database.end_silent(tx):
            log.warning("frozen_worker_disconnected", sessions=ended)
    await services.pause(services.slack)


async def _check_servers(services: Services) -> None:
    await services.redis.ping()
    async with services.database.statements() as tx:
        await health.ping(tx)
    await services.pause(services.slack)


async def _tick(services: Services) -> None:
    services.readiness.tick()
    await services.pause(services.slack)
