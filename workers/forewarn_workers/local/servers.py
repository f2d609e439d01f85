"""Both servers on one data directory, started and stopped together."""

import os
import signal
import socket
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path
from typing import Self

from forewarn_shared import addresses
from forewarn_shared.addresses import socket_dir
from forewarn_shared.errors import Unavailable
from forewarn_workers.local.directories import claim_data, claim_temporary
from forewarn_workers.local.postgres import LocalPostgres
from forewarn_workers.local.process import Child, end_orphans, own_account
from forewarn_workers.local.programs import find_postgres, find_redis


class LocalRedis:
    def __init__(self, data: Path, *, durable: bool) -> None:
        self._data, self._durable = data, durable
        self._socket = socket_dir(data) / "redis.sock"
        self._child: Child | None = None

    @property
    def pid(self) -> int | None:
        """None unless it is running."""
        return self._child.pid if self._child else None

    def start(self) -> None:
        if self.answers() and self.pid:
            return
        self.stop()
        folder = self._data / "redis"
        folder.mkdir(mode=0o700, exist_ok=True)
        options = {
            "port": "0",
            "unixsocket": str(self._socket),
            "unixsocketperm": "600",
            "maxmemory-policy": "noeviction",
            "appendonly": "yes" if self._durable else "no",
            "save": "",
        }
        self._child = Child(
            "Redis",
            [find_redis(), *(part for key in options for part in (f"--{key}", options[key]))],
            account=own_account(),
            log=self._data / "redis.log",
            stop_signal=signal.SIGTERM,
            cwd=folder,
        )
        self._child.wait_until(self.answers)

    def stop(self) -> None:
        if self._child:
            self._child.stop()
        end_orphans(
            names=("valkey-", "redis-"),
            uid=os.getuid(),
            mark=f"unixsocket:{self._socket}",
            first=signal.SIGTERM,
        )

    def answers(self) -> bool:
        """False while it is still loading its data."""
        try:
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(2)
                connection.connect(str(self._socket))
                connection.sendall(b"PING\r\n")
                return connection.recv(64).startswith(b"+PONG")
        except OSError:
            return False


class LocalServers:
    """Real Redis and Postgres on private sockets. `durable=False` trades safety for speed."""

    def __init__(self, data_dir: Path, *, durable: bool = True) -> None:
        self.data_dir = addresses.data_dir(data_dir)
        self.redis = LocalRedis(self.data_dir, durable=durable)
        self.postgres = LocalPostgres(self.data_dir, durable=durable)
        self.redis_url = addresses.redis_url(self.data_dir)
        self.database_url = self.postgres.url
        self._awake = addresses.OnDemand(self.data_dir).awake
        self._held: ExitStack | None = None

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def check(self) -> None:
        """Reports a missing extra before anything is written."""
        if sys.platform == "win32":
            raise Unavailable(
                "the local stack does not run on Windows; use WSL, or set FOREWARN_URL and "
                "FOREWARN_DATABASE_URL to servers of your own"
            )
        find_postgres()
        find_redis()

    def start(self) -> None:
        """Return when both answer. If either fails, nothing is left running."""
        self.check()
        try:
            self._held = self._held or self._claim()
            with ThreadPoolExecutor(1) as pool:
                redis = pool.submit(self.redis.start)
                self.postgres.start()
                redis.result()
        except BaseException as error:
            self.stop()
            if isinstance(error, OSError):
                where = os.fsdecode(error.filename or self.data_dir)
                raise Unavailable(
                    f"cannot start the local stack: {where}: {error.strerror or error}"
                ) from None
            raise

    def announce(self, http_address: str) -> None:
        """Tells commands that the workers are ready too, and where they listen."""
        draft = self._awake.with_suffix(".draft")
        draft.write_text(http_address)
        draft.replace(self._awake)

    def stop(self) -> None:
        held, self._held = self._held, None
        if held:
            held.close()

    def _claim(self) -> ExitStack:
        with ExitStack() as held:
            held.enter_context(claim_data(self.data_dir))
            held.enter_context(claim_temporary(addresses.socket_dir(self.data_dir), self.data_dir))
            self._awake.unlink(missing_ok=True)
            held.callback(self.postgres.stop)
            held.callback(self.redis.stop)
            return held.pop_all()


def running_urls(data_dir: Path) -> tuple[str, str] | None:
    """The Redis URL and the database URL, if both servers are up on that directory."""
    servers = LocalServers(data_dir)
    private = addresses.is_private(addresses.socket_dir(servers.data_dir))
    if private and servers.redis.answers() and servers.postgres.answers():
        return servers.redis_url, servers.database_url
    return None
