"""The health port. It has threads of its own, so it answers while the event loop is busy."""

import asyncio
import contextlib
import json
import socket
import socketserver
import threading
from collections.abc import Callable, Collection, Coroutine, Iterator
from http.server import BaseHTTPRequestHandler
from importlib.metadata import version
from typing import Any, NamedTuple, TypeVar

import structlog
from prometheus_client import CollectorRegistry, ProcessCollector, generate_latest

from forewarn_shared.errors import Unavailable
from forewarn_workers.monitoring.fleet import Fleet
from forewarn_workers.monitoring.lag import Lag, lag_by_namespace
from forewarn_workers.monitoring.metrics import WORKER, Readings
from forewarn_workers.runtime.services import Services
from forewarn_workers.store.database import describe

log = structlog.get_logger()

T = TypeVar("T")

_TIMEOUT = 15
_EXPOSITION = "text/plain; version=0.0.4; charset=utf-8"


class Answer(NamedTuple):
    status: int
    body: bytes
    content_type: str = "application/json"


def _json(status: int, **fields: object) -> Answer:
    return Answer(status, json.dumps(fields).encode() + b"\n")


class _Routes:
    def __init__(self, services: Services, roles: Collection[str]) -> None:
        self._services, self._roles, self._fleet = services, roles, Fleet(services)
        self._loop, self._version = asyncio.get_running_loop(), version("forewarn")
        self._by_path: dict[str, Callable[[], Answer]] = {
            "/livez": self._live,
            "/readyz": self._ready,
            "/metrics": self._own_metrics,
            "/metrics/fleet": self._fleet_metrics,
            "/lag": self._lag,
        }

    def answer(self, path: str) -> Answer:
        if (route := self._by_path.get(path.partition("?")[0])) is None:
            return _json(404, error=f"the paths here are {', '.join(self._by_path)}")
        try:
            return route()
        except Exception as error:
            return _json(503, error=describe(error))

    def _live(self) -> Answer:
        alive = self._services.readiness.is_alive()
        return _json(200 if alive else 503, alive=alive)

    def _ready(self) -> Answer:
        problems = self._problems()
        return _json(503 if problems else 200, ready=not problems, problems=problems)

    def _problems(self) -> dict[str, str]:
        services = self._services
        return (
            {"worker": "stopping"} if services.stopping.is_set() else services.readiness.problems()
        )

    def _own_metrics(self) -> Answer:
        readings = Readings(WORKER)
        readings.add({"worker_ready": not self._problems()})
        for role in self._roles:
            readings.add({"worker_role": 1}, role, self._version)
        for loop, failures in dict(self._services.readiness.failures).items():
            readings.add({"worker_loop_failures_total": failures}, loop)
        registry = CollectorRegistry()
        registry.register(readings)
        ProcessCollector(registry=registry)
        return Answer(200, generate_latest(registry), _EXPOSITION)

    def _fleet_metrics(self) -> Answer:
        registry = CollectorRegistry()
        registry.register(self._on_loop(self._fleet.read()))
        return Answer(200, generate_latest(registry), _EXPOSITION)

    def _lag(self) -> Answer:
        """An error while a server is away, so that an autoscaler adds no workers in vain."""
        lags = self._on_loop(lag_by_namespace(self._services)).values()
        sums = {name: sum(getattr(lag, name) for lag in lags) for name in Lag._fields}
        return _json(200, **sums)

    def _on_loop(self, job: Coroutine[Any, Any, T]) -> T:
        future = asyncio.run_coroutine_threadsafe(job, self._loop)
        try:
            return future.result(_TIMEOUT)
        finally:
            future.cancel()


@contextlib.contextmanager
def serving_health(services: Services, roles: Collection[str], port: int) -> Iterator[int]:
    """Gives the port that it listens on."""
    routes, host = _Routes(services, roles), services.settings.http_host

    class Handler(BaseHTTPRequestHandler):
        timeout = _TIMEOUT

        def handle(self) -> None:
            with contextlib.suppress(OSError):  # The prober has given up.
                super().handle()

        def do_GET(self) -> None:
            answer = routes.answer(self.path)
            self.send_response(answer.status)
            self.send_header("Content-Type", answer.content_type)
            self.send_header("Content-Length", str(len(answer.body)))
            self.end_headers()
            self.wfile.write(answer.body)

        def log_message(self, format: str, *args: Any) -> None:
            """A probe every few seconds would drown the log."""

    class Server(socketserver.ThreadingTCPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET
        allow_reuse_address = daemon_threads = True
        request_queue_size = 64

    try:
        server = Server((host, port), Handler)
    except OSError as error:
        raise Unavailable(
            f"cannot listen on {host} port {port}: {error.strerror}; "
            "give each worker on a machine its own FOREWARN_HEALTH_PORT"
        ) from None
    with server:
        threading.Thread(target=server.serve_forever, args=[0.2], daemon=True).start()
        port = server.server_address[1]
        log.info("serving_health", host=host, port=port)
        try:
            yield port
        finally:
            server.shutdown()
