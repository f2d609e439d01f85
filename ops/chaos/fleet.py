"""Servers, workers and producers of one run, each process behind proxies of its own."""

import asyncio
import contextlib
import json
import random
from collections import Counter
from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from chaos.processes import Process, Producer, Worker
from chaos.proxy import Proxy
from chaos.violation import PATIENCE, Violation, in_time
from chaos.workload import NAMESPACE
from forewarn._link.waiting import ask
from forewarn_shared.addresses import socket_dir
from forewarn_shared.errors import Unavailable
from forewarn_shared.settings import Settings
from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.requests import Kind
from forewarn_workers.local import LocalServers
from forewarn_workers.runtime.services import Services, connect
from forewarn_workers.runtime.streams import backlog

KEYS = Keys(NAMESPACE)


@dataclass
class Fleet:
    servers: LocalServers
    # Our own connections, which pass through no proxy.
    services: Services
    agents_proxy: Proxy
    # To Postgres, for commands.
    operators_proxy: Proxy
    producers: list[Producer] = field(default_factory=list)
    workers: list[Worker] = field(default_factory=list)
    replicas: list[Worker] = field(default_factory=list)
    # How many bad events were sent since Redis was last wiped, by the figure that must show them.
    bad_events: Counter[str] = field(default_factory=Counter)
    published: int = 0

    @property
    def processes(self) -> list[Process]:
        return [*self.producers, *self.workers, *self.replicas]

    def publish(self, events: Sequence[dict[str, Any]], chance: random.Random) -> None:
        """A run's events are spread over the producers, so they arrive out of order."""
        self.published += len(events)
        for event in events:
            chance.choice(self.producers).write(json.dumps(event))

    async def flush(self) -> None:
        for producer in self.producers:
            figures = await producer.ask("flush")
            for name, value in figures.items():
                if value and any(word in name for word in ("unsent", "dropped", "internal")):
                    raise Violation(f"{producer.name} reports {name} = {value}")

    async def until_ready(self) -> None:
        for worker in *self.workers, *self.replicas:
            await worker.until_ready()

    def _patience(self) -> float:
        """A backlog may take its time, at no less than a hundred events a second."""
        return PATIENCE + self.published / 100

    async def until_stored(self) -> None:
        async with in_time("every event to be stored", self._patience()):
            while await backlog(self.services.redis, KEYS.events):
                await asyncio.sleep(0.02)

    async def ask(self, kind: Kind, body: dict[str, Any] | None = None) -> dict[str, Any]:
        """Asks until it is answered, since a request dies with the worker that took it."""
        async with in_time(f"an answer to a {kind} request", self._patience()):
            while True:
                with contextlib.suppress(Unavailable):
                    return await ask(self.services.redis, KEYS, kind, body or {}, 5)
                await asyncio.sleep(0.1)


@contextlib.asynccontextmanager
async def running_fleet(
    folder: Path, *, producers: int, workers: Sequence[Sequence[str]], replicas: int
) -> AsyncIterator[Fleet]:
    async with contextlib.AsyncExitStack() as held:
        servers = held.enter_context(LocalServers(folder))
        sockets = socket_dir(servers.data_dir)
        settings = Settings(url=servers.redis_url, database_url=servers.database_url)
        services = await held.enter_async_context(connect(settings))

        async def proxy(name: str, server: str) -> Proxy:
            return await held.enter_async_context(Proxy(sockets / name, sockets / server))

        async def worker(name: str, number: int, roles: Sequence[str]) -> Worker:
            redis = await proxy(f"{name}.sock", "redis.sock")
            postgres = await proxy(f".s.PGSQL.{number}", "postgres/.s.PGSQL.5432")
            return Worker(folder / f"{name}.log", roles, redis, postgres)

        operators = await proxy(".s.PGSQL.300", "postgres/.s.PGSQL.5432")
        fleet = Fleet(servers, services, await proxy("agents.sock", "redis.sock"), operators)
        for n in range(producers):
            fleet.producers.append(Producer(folder / f"producer-{n}.log", fleet.agents_proxy))
        for n, roles in enumerate(workers):
            fleet.workers.append(await worker(f"worker-{n}", 100 + n, roles))
        for n in range(replicas):
            fleet.replicas.append(await worker(f"replica-{n}", 200 + n, ("embed", "search")))
        for process in fleet.processes:
            held.push_async_callback(process.kill)
            await process.start()
        yield fleet
