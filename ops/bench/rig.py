"""Servers, workers and a way to load them with events quickly."""

import contextlib
import time
from collections.abc import Collection, Iterable, Iterator
from itertools import islice

import redis

from bench.workload import Failure
from forewarn import SyncGuard
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import EVENT_FIELD, encode_event, new_id
from forewarn_shared.wire.keys import NAMESPACES, Keys
from forewarn_workers.local.stack import WorkerProcess

PATIENCE = 3600.0
COUNTING = ("ingest", "fold")


def guard(settings: Settings, namespace: str, **more: object) -> SyncGuard:
    return SyncGuard(settings.url, namespace, deadline=60, connect_timeout=60, **more)  # type: ignore[arg-type]


@contextlib.contextmanager
def workers(
    settings: Settings, count: int = 1, roles: Collection[str] = COUNTING
) -> Iterator[list[WorkerProcess]]:
    started = [WorkerProcess(settings, roles) for _ in range(count)]
    try:
        for worker in started:
            worker.wait_until_ready()
        yield started
    finally:
        for worker in started:
            worker.stop()


def load(
    settings: Settings, namespace: str, events: Iterable[bytes], *, announce: bool = True
) -> None:
    with redis.Redis.from_url(settings.url or "") as client:
        stream, remaining = Keys(namespace).events, iter(events)
        while batch := list(islice(remaining, 2000)):
            pipeline = client.pipeline(transaction=False)
            for event in batch:
                pipeline.xadd(stream, {EVENT_FIELD: event})
            pipeline.execute()
        if announce:
            client.sadd(NAMESPACES, namespace)


def load_at_once(settings: Settings, namespace: str, events: Iterable[bytes]) -> None:
    """In one transaction, so that workers have stored none of them when it returns."""
    with redis.Redis.from_url(settings.url or "") as client, client.pipeline() as pipeline:
        for event in events:
            pipeline.xadd(Keys(namespace).events, {EVENT_FIELD: event})
        pipeline.execute()


def settle(settings: Settings, namespace: str) -> None:
    with guard(settings, namespace, cache=False) as client:
        if not client.settle(PATIENCE):
            raise SystemExit(f"{namespace} did not settle")


def wait_until_counted(settings: Settings, namespace: str) -> None:
    """For workers that do not embed, which `settle` would wait for."""
    with guard(settings, namespace, cache=False) as client:
        while True:
            stats = client.stats(PATIENCE)
            if not stats["events_to_ingest"] + stats["events_to_fold"]:
                return
            time.sleep(2)


def failure_event(failure: Failure) -> bytes:
    call = {"tool": failure.tool, "args": failure.args, "ok": False, "output": failure.error}
    return encode_event("step", at=time.time(), source="bench", run=new_id(), step="s", **call)
