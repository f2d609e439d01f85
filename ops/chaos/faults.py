"""The faults. Each one lets a share of the events go, and strikes while they are on their way."""

import asyncio
import json
import os
import random
import signal
import socket
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any

from redis.asyncio import Redis

from chaos.checks import check_bad_events
from chaos.fleet import KEYS, Fleet
from chaos.processes import Worker
from chaos.proxy import Effect, Proxy, Trap
from chaos.violation import in_time, say
from chaos.workload import malformed
from forewarn_shared.addresses import socket_dir
from forewarn_shared.wire.events import EVENT_FIELD
from forewarn_shared.wire.keys import NAMESPACES
from forewarn_workers.local.postgres import LocalPostgres
from forewarn_workers.local.programs import find_redis
from forewarn_workers.local.servers import LocalRedis

# What tells each kind of traffic on the wire. An event's body holds its kind.
_EVENT = b'"kind"'
_COMMIT = b"COMMIT;"
_READ = b"XREADGROUP"
_PUBLISH = b"XADD"


@dataclass
class Strike:
    fleet: Fleet
    chance: random.Random
    events: Sequence[dict[str, Any]]

    def release(self) -> None:
        self.fleet.publish(self.events, self.chance)

    async def linger(self, least: float, most: float) -> None:
        await asyncio.sleep(self.chance.uniform(least, most))

    async def catch(self, proxies: Sequence[Proxy], trap: Trap) -> Proxy:
        """Waits for the trap, so that a fault which never happened cannot pass for survived."""
        for proxy in proxies:
            proxy.trap = trap
        self.release()
        async with in_time(f"a request with {trap.request!r} to be answered"):
            return await trap.sprung

    async def at_postgres(self, request: bytes, effect: Effect) -> Worker:
        by_proxy = {worker.postgres: worker for worker in self.fleet.workers}
        return by_proxy[await self.catch(list(by_proxy), Trap(request, effect))]

    async def at_delivery(self, effect: Effect) -> Worker:
        by_proxy = {worker.redis: worker for worker in self.fleet.workers}
        return by_proxy[await self.catch(list(by_proxy), Trap(_READ, effect, _EVENT))]

    async def send_bad_events(self) -> None:
        """Past the proxies and in one transaction, so that we know how many Redis has."""
        step = next(event for event in self.events if event["kind"] == "step")
        sent = {
            "events_dead_lettered": malformed(step),
            "events_refused": [json.dumps({**step, "id": "old", "at": 1.0}).encode()],
            "events_awaiting_upgrade": [json.dumps({**step, "id": "new", "v": 99}).encode()],
        }
        pipeline = self.fleet.services.redis.pipeline()
        pipeline.sadd(NAMESPACES, KEYS.namespace)
        for figure, events in sent.items():
            self.fleet.bad_events[figure] += len(events)
            for event in events:
                pipeline.xadd(KEYS.events, {EVENT_FIELD: event})
        await pipeline.execute()


async def _replace(worker: Worker) -> None:
    await worker.kill()
    await worker.start()


async def kill_a_worker_that_holds_events(strike: Strike) -> None:
    await _replace(await strike.at_delivery("none"))


async def kill_a_worker_as_it_commits(strike: Strike) -> None:
    await _replace(await strike.at_postgres(_COMMIT, "silence"))


async def kill_a_search_replica(strike: Strike) -> None:
    # Always the same one, so that the other has to follow the feed through the whole storm.
    victim = strike.fleet.replicas[0]
    await victim.until_ready()
    await strike.at_postgres(_COMMIT, "none")
    await _replace(victim)


async def freeze_a_worker_until_its_events_are_taken_over(strike: Strike) -> None:
    workers = strike.fleet.workers
    for worker in workers:
        await worker.until_ready()
    # It stops with bad events in hand, which must not be counted by both workers.
    trap = Trap(_READ, "none", b'"wish"')
    for worker in workers:
        worker.redis.trap = trap
    await strike.send_bad_events()
    async with in_time("bad events to be delivered"):
        caught = await trap.sprung
    frozen = next(worker for worker in workers if worker.redis is caught)
    frozen.send_signal(signal.SIGSTOP)
    strike.release()
    await strike.linger(1.6, 2.2)
    frozen.send_signal(signal.SIGCONT)


async def lose_the_answer_to_an_insert(strike: Strike) -> None:
    await strike.at_postgres(_EVENT, "cut")


async def lose_the_answer_to_a_commit(strike: Strike) -> None:
    await strike.at_postgres(_COMMIT, "cut")


async def lose_a_delivery(strike: Strike) -> None:
    await strike.at_delivery("cut")


async def lose_the_answer_to_a_producer(strike: Strike) -> None:
    effect: Effect = strike.chance.choice(["cut", "silence"])
    await strike.catch([strike.fleet.agents_proxy], Trap(_PUBLISH, effect))


async def cut_every_connection(strike: Strike) -> None:
    fleet = strike.fleet
    await strike.at_delivery("none")
    for _ in range(4):
        fleet.agents_proxy.cut()
        for worker in *fleet.workers, *fleet.replicas:
            worker.redis.cut()
            worker.postgres.cut()
        await strike.linger(0, 0.2)


async def _crash(strike: Strike, server: LocalRedis | LocalPostgres) -> None:
    assert server.pid is not None
    os.kill(server.pid, signal.SIGKILL)
    await strike.linger(0.2, 0.8)
    await asyncio.to_thread(server.start)


async def kill_redis(strike: Strike) -> None:
    redis = strike.fleet.services.redis
    # What Redis itself forgets in its last second is outside the promise.
    await redis.config_set("appendfsync", "always")
    await strike.at_delivery("none")
    await _crash(strike, strike.fleet.servers.redis)
    await redis.connection_pool.disconnect()


async def fail_over_to_a_replica_and_back(strike: Strike) -> None:
    """As a managed Redis does it: the address moves, and old connections stay where they are."""
    fleet = strike.fleet
    address = socket_dir(fleet.servers.data_dir) / "redis.sock"
    standby = address.with_name("standby.sock")
    options = ["--port", "0", "--unixsocket", str(standby), "--save", ""]
    process = await asyncio.create_subprocess_exec(
        find_redis(), *options, cwd=address.parent, stdout=asyncio.subprocess.DEVNULL
    )
    try:
        async with in_time("the replica to start"):
            while not standby.exists():
                await asyncio.sleep(0.05)
        # Each keeps its one connection, and so its server, when the sockets change places.
        first, second = [
            await Redis(unix_socket_path=str(path), single_connection_client=True)
            for path in (address, standby)
        ]
        port = await _open_for_replication(first)
        await _open_for_replication(second)
        await second.execute_command("REPLICAOF", "127.0.0.1", port)
        for primary, replica in (first, second), (second, first):
            async with in_time("the replica to catch up"):
                while (await primary.info()).get("slave0", {}).get("state") != "online":
                    await asyncio.sleep(0.05)
            await strike.at_delivery("none")
            await primary.execute_command("FAILOVER")
            async with in_time("the replica to take over"):
                while (await replica.info())["role"] != "master":
                    await asyncio.sleep(0.02)
            spare = address.rename(address.with_name("spare.sock"))
            standby.rename(address)
            spare.rename(standby)
            await fleet.services.redis.connection_pool.disconnect()
            await fleet.flush()
            await fleet.until_stored()
        await first.config_set("port", 0)
        for connection in first, second:
            await connection.aclose()
    finally:
        process.kill()
        await process.wait()
        standby.unlink(missing_ok=True)


async def _open_for_replication(server: Redis) -> int:
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port: int = listener.getsockname()[1]
    await server.config_set("bind", "127.0.0.1")
    await server.config_set("port", port)
    await server.config_set("repl-diskless-sync-delay", 0)
    return port


async def kill_postgres(strike: Strike) -> None:
    await strike.at_postgres(_EVENT, "none")
    await strike.linger(0, 0.1)
    await _crash(strike, strike.fleet.servers.postgres)
    await strike.fleet.services.database.close()


async def fill_redis(strike: Strike) -> None:
    redis = strike.fleet.services.redis
    await strike.at_delivery("none")
    await strike.send_bad_events()
    await redis.config_set("maxmemory", 1)
    async with in_time("the workers to drain a full Redis"):
        while await redis.xlen(KEYS.events):
            await asyncio.sleep(0.1)
    await redis.config_set("maxmemory", 0)


async def wipe_redis(strike: Strike) -> None:
    fleet = strike.fleet
    strike.release()
    # Events that only Redis holds would go with it. Folding and the feed are still under way.
    await fleet.flush()
    await fleet.until_stored()
    await check_bad_events(fleet)
    await fleet.services.redis.flushall()
    fleet.bad_events.clear()


FAULTS: list[Callable[[Strike], Awaitable[None]]] = [
    kill_a_worker_that_holds_events,
    kill_a_worker_as_it_commits,
    kill_a_search_replica,
    freeze_a_worker_until_its_events_are_taken_over,
    lose_the_answer_to_an_insert,
    lose_the_answer_to_a_commit,
    lose_a_delivery,
    lose_the_answer_to_a_producer,
    cut_every_connection,
    kill_redis,
    fail_over_to_a_replica_and_back,
    kill_postgres,
    fill_redis,
    wipe_redis,
]
# So that every fault has steps to act on.
LEAST_EVENTS = 50 * len(FAULTS)
_EVENTS_PER_ROUND = 5000
# Beyond this, more events make each fault strike a deeper backlog.
_MOST_ROUNDS = 4


async def storm(fleet: Fleet, events: Sequence[dict[str, Any]], seed: int) -> int:
    """Every fault once a round, in an order that the seed decides. Returns how many struck."""
    chance = random.Random(seed)
    rounds = max(1, min(_MOST_ROUNDS, len(events) // _EVENTS_PER_ROUND))
    plan = [fault for _ in range(rounds) for fault in chance.sample(FAULTS, len(FAULTS))]
    for number, fault in enumerate(plan):
        share = events[number * len(events) // len(plan) : (number + 1) * len(events) // len(plan)]
        say(fault.__name__.replace("_", " "))
        await fault(Strike(fleet, chance, share))
        # The next fault needs a worker to strike, but need not wait for one that is starting.
        if not any(worker.ready for worker in fleet.workers):
            await fleet.workers[0].until_ready()
    return len(plan)
