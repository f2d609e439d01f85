"""Looks after the local stack that an agent woke, and stops it when nobody uses it."""

import asyncio
import time
from functools import partial

import structlog

from forewarn_shared.addresses import OnDemand
from forewarn_shared.review import DAY
from forewarn_workers.jobs import deep_prune, retention
from forewarn_workers.local import LocalServers
from forewarn_workers.runtime.services import Round, Services

log = structlog.get_logger()

# The name of the worker's own connections to Redis.
WORKER = "forewarn-local-worker"
_LOOK_EVERY = 10.0
# New work rings a bell, so this delays little but the finding of a new namespace.
_SLACK = 10.0
# Seconds after waking, so that the agent that woke us is served first.
_TIDY_AFTER = 120.0


class Idling:
    def __init__(self, servers: LocalServers, files: OnDemand) -> None:
        self._servers, self._files = servers, files
        self._visits = 0
        self._used_at = self._woken_at = time.monotonic()

    def rounds(self, services: Services) -> dict[str, Round]:
        services.slack = _SLACK
        rounds = {"keeping": self._keep, "idling": self._sleep_if_unused, "tidying": self._tidy}
        return {name: partial(one, services) for name, one in rounds.items()}

    async def _keep(self, services: Services) -> None:
        await services.pause(1)
        if not self._files.awake.exists():
            services.stopping.set()
        if services.stopping.is_set():
            services.slack = 1.0
            for client in await services.redis.client_list():
                if client["name"] == WORKER:
                    await services.redis.client_unblock(int(client["id"]))
            return
        for server in self._servers.redis, self._servers.postgres:
            if server.pid is None:
                log.warning("restarting", part=type(server).__name__)
                await asyncio.to_thread(server.start)

    async def _sleep_if_unused(self, services: Services) -> None:
        """Hooks and commands connect for a moment, and guards stay connected."""
        await services.pause(min(_LOOK_EVERY, services.settings.local_idle_seconds / 4))
        visits = (await services.redis.info())["total_connections_received"]
        visits += services.http_requests
        guests = any(one["name"] != WORKER for one in await services.redis.client_list())
        if guests or visits != self._visits:
            self._visits, self._used_at = visits, time.monotonic()
        elif time.monotonic() - self._used_at >= services.settings.local_idle_seconds:
            log.info("going_to_sleep")
            services.stopping.set()

    async def _tidy(self, services: Services) -> None:
        """The nightly jobs, as this stack usually sleeps at night."""
        idle, tidied = services.settings.local_idle_seconds, self._files.tidied
        await services.pause(min(_LOOK_EVERY, idle / 4))
        if time.monotonic() - self._woken_at < min(_TIDY_AFTER, idle / 4):
            return
        is_due = not tidied.exists() or abs(time.time() - tidied.stat().st_mtime) > DAY
        if is_due and not services.stopping.is_set():
            await deep_prune({"services": services})
            await retention({"services": services})
            tidied.touch()
