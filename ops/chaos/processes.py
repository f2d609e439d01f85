"""The child processes of a run. Each ends when its input closes, so none can outlive us."""

import asyncio
import contextlib
import json
import os
import signal
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from chaos.proxy import Proxy
from chaos.violation import Violation, in_time
from forewarn_shared.settings import Settings
from forewarn_workers.local.stack import READY

_LONGEST_LINE = 1 << 30


class Process:
    def __init__(
        self, log: Path, arguments: Sequence[str], variables: Mapping[str, str] | None = None
    ) -> None:
        self._variables = dict(variables or {})
        self.name, self.log, self._arguments = log.stem, log, arguments
        self._process: asyncio.subprocess.Process | None = None

    async def start(self) -> None:
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("FOREWARN_")}
        with self.log.open("ab") as log:
            self._process = await asyncio.create_subprocess_exec(
                *(sys.executable, "-m", *self._arguments),
                stdin=asyncio.subprocess.PIPE,
                stdout=asyncio.subprocess.PIPE,
                stderr=log,
                env=inherited | self._variables,
                limit=_LONGEST_LINE,
                start_new_session=True,
            )

    @property
    def running(self) -> bool:
        return self._process is not None and self._process.returncode is None

    def send_signal(self, number: signal.Signals) -> None:
        if self._process is not None:
            with contextlib.suppress(ProcessLookupError):
                self._process.send_signal(number)

    async def kill(self) -> None:
        self.send_signal(signal.SIGKILL)
        if self._process is not None:
            await self._process.wait()

    def write(self, line: str) -> None:
        assert self._process is not None and self._process.stdin is not None
        self._process.stdin.write(f"{line}\n".encode())

    async def read(self) -> str:
        assert self._process is not None and self._process.stdout is not None
        async with in_time(f"a word from {self.name}"):
            return (await self._process.stdout.readline()).decode().strip()


class Producer(Process):
    def __init__(self, log: Path, redis: Proxy) -> None:
        super().__init__(log, ["chaos.producer", f"unix://{redis.path}"])

    async def ask(self, order: str, **details: Any) -> dict[str, Any]:
        self.write(json.dumps({"order": order, **details}))
        if not (line := await self.read()):
            raise Violation(f"{self.name} died:\n{self.log.read_text()[-2000:]}")
        return dict(json.loads(line))


class Worker(Process):
    def __init__(self, log: Path, roles: Sequence[str], redis: Proxy, postgres: Proxy) -> None:
        super().__init__(log, ["forewarn_workers.child", "-", *roles])
        self.redis, self.postgres = redis, postgres
        self.ready = False

    async def start(self) -> None:
        await super().start()
        self.ready = False
        settings = Settings(
            url=f"unix://{self.redis.path}",
            database_url=database_url(self.postgres.path),
            # Small batches and early takeovers give the faults more moments to hit.
            batch_size=100,
            reclaim_after=1,
            log_format="json",
        )
        self.write(settings.model_dump_json())

    async def until_ready(self) -> None:
        """A worker refuses to start while a server is away, so it gets further tries."""
        if self.ready and not self.running:
            raise Violation(f"{self.name} died by itself:\n{self.log.read_text()[-2000:]}")
        refusals = 0
        while not self.ready:
            answer = await self.read()
            if not answer:
                raise Violation(f"{self.name} crashed at start:\n{self.log.read_text()[-2000:]}")
            self.ready = answer == READY
            if not self.ready:
                if (refusals := refusals + 1) == 3:
                    raise Violation(f"{self.name} does not start: {answer}")
                await self.kill()
                await self.start()


def database_url(socket: Path) -> str:
    return f"postgresql://forewarn@/postgres?host={socket.parent}&port={socket.suffix[1:]}"
