"""The whole system on this machine: both servers, and workers as child processes."""

import contextlib
import socket
import subprocess
import sys
import tempfile
from collections.abc import Collection, Iterator
from pathlib import Path

import structlog

from forewarn_shared.errors import ForewarnError
from forewarn_shared.settings import Settings
from forewarn_workers.local import LocalServers
from forewarn_workers.runtime.roles import ROLES

log = structlog.get_logger()

READY = "ready"
_STOP_TIMEOUT = 15


class WorkerProcess:
    """It stops when its standard input closes, so it cannot outlive this process."""

    def __init__(
        self,
        settings: Settings,
        roles: Collection[str] = ROLES,
        listener: socket.socket | None = None,
    ) -> None:
        descriptor = "-" if listener is None else str(listener.fileno())
        self.process = subprocess.Popen(
            # -P: the current folder is the user's, and must not shadow our modules.
            [sys.executable, "-P", "-m", "forewarn_workers.child", descriptor, *roles],
            pass_fds=[] if listener is None else [listener.fileno()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            encoding="utf-8",
            # Out of reach of Ctrl-C, so that we can stop things in order.
            start_new_session=True,
        )
        assert self.process.stdin is not None
        print(settings.model_dump_json(), file=self.process.stdin, flush=True)

    def wait_until_ready(self) -> None:
        assert self.process.stdout is not None
        line = self.process.stdout.readline().strip()
        if line != READY:
            raise ForewarnError(line or "a worker ended as it started")

    def stop(self) -> None:
        try:
            self.process.communicate(timeout=_STOP_TIMEOUT)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.communicate()


class Stack:
    def __init__(
        self, servers: LocalServers, settings: Settings, listener: socket.socket | None
    ) -> None:
        self.servers, self._listener = servers, listener
        urls = {"url": servers.redis_url, "database_url": servers.database_url}
        self.settings = settings.model_copy(update=urls)
        self.workers: list[WorkerProcess] = []

    def start_worker(self, number: int | None = None) -> WorkerProcess:
        # One process can have the health port, and a stack with no listener takes no port.
        port = self.settings.health_port if self._listener and number == 0 else None
        settings = self.settings.model_copy(update={"health_port": port})
        return WorkerProcess(settings, listener=self._listener)

    def revive(self) -> None:
        """Starts again whatever has died."""
        for name, server in ("redis", self.servers.redis), ("postgres", self.servers.postgres):
            if server.pid is None:
                log.warning("restarting", part=name)
                server.start()
        for number, worker in enumerate(self.workers):
            if worker.process.poll() is not None:
                log.warning("restarting", part="worker")
                worker.stop()
                self.workers[number] = self.start_worker(number)
                self.workers[number].wait_until_ready()

    def stop_workers(self) -> None:
        while self.workers:
            self.workers.pop().stop()


@contextlib.contextmanager
def local_stack(
    settings: Settings,
    data_dir: Path | None,
    workers: int = 1,
    listener: socket.socket | None = None,
) -> Iterator[Stack]:
    """Without `data_dir` it is a throwaway, and leaves nothing behind.

    Its workers serve HTTP on `listener`; without one, it takes no port.
    """
    with contextlib.ExitStack() as held:
        where = data_dir or Path(held.enter_context(tempfile.TemporaryDirectory(prefix="forewarn")))
        servers = held.enter_context(LocalServers(where, durable=bool(data_dir)))
        stack = Stack(servers, settings, listener)
        held.callback(stack.stop_workers)
        stack.workers.extend(stack.start_worker(number) for number in range(workers))
        for worker in stack.workers:
            worker.wait_until_ready()
        servers.announce("")
        yield stack
