import asyncio
import subprocess
import sys
import time
from contextlib import suppress

import asyncpg
import psutil
import pytest
import redis

from forewarn_shared.addresses import socket_dir
from forewarn_workers.local import LocalServers

LAUNCHER = """
import sys
from pathlib import Path
from forewarn_workers.local import LocalServers, process
{before}
try:
    with LocalServers(Path(sys.argv[1])) as servers:
        try:
            print("up", flush=True)
            sys.stdin.read()
        except KeyboardInterrupt:
            print(servers.redis.answers(), servers.postgres.answers())
except Exception as error:
    print(type(error).__name__, error)
"""


class Stack:
    """A data directory, and ways to look at whatever runs on it."""

    def __init__(self, data):
        self.data = data
        self.servers = LocalServers(data)
        self.launchers = []

    def sql(self, query):
        async def ask():
            connection = await asyncpg.connect(self.servers.database_url)
            try:
                return await connection.fetchval(query)
            finally:
                await connection.close()

        return asyncio.run(ask())

    def redis(self, *command):
        with redis.from_url(self.servers.redis_url, decode_responses=True) as client:
            return client.execute_command(*command)

    def write(self, value):
        self.redis("SET", "kept", value)
        self.sql("create table if not exists kept (id serial, value text)")
        self.sql(f"insert into kept (value) values ('{value}')")

    def read(self):
        return {self.redis("GET", "kept"), self.sql("select value from kept order by id desc")}

    def processes(self):
        mark, found = socket_dir(self.data).name, []
        for pid in psutil.pids():
            with suppress(psutil.Error):
                if mark in " ".join((process := psutil.Process(pid)).cmdline()):
                    found.append(process)
        return found

    def launch(self, before=""):
        """A launcher in another process, which stops when its input is closed."""
        launcher = subprocess.Popen(
            [sys.executable, "-c", LAUNCHER.format(before=before), self.data],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self.launchers.append(launcher)
        return launcher

    @staticmethod
    def eventually(condition):
        deadline = time.monotonic() + 60
        while not condition() and time.monotonic() < deadline:
            time.sleep(0.01)
        return condition()


@pytest.fixture
def stack_at():
    stacks = []

    def make(data):
        stacks.append(Stack(data))
        return stacks[-1]

    yield make
    for stack in stacks:
        for launcher in stack.launchers:
            with launcher:
                pass
        stack.servers.stop()
        assert stack.processes() == []
        assert list(socket_dir(stack.data).parent.glob(f"{socket_dir(stack.data).name}*")) == []


@pytest.fixture(scope="session")
def initialised(tmp_path_factory):
    data = tmp_path_factory.mktemp("initialised")
    with LocalServers(data, durable=False):
        return data


@pytest.fixture
def stack(stack_at, tmp_path, initialised):
    """Not yet started. It takes over the cluster of the test before, as initdb is slow."""
    data = tmp_path / "data"
    data.mkdir()
    (initialised / "postgres").rename(data / "postgres")
    stack = stack_at(data)
    yield stack
    for launcher in stack.launchers:
        launcher.stdin.close()
        launcher.wait()
    stack.servers.stop()
    (data / "postgres").rename(initialised / "postgres")
