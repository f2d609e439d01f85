"""Runs docker-compose.yml as plain processes, with Debian's servers standing in for the images.

Commands, health checks and the order of starting are the file's own. With one network for all,
only the addresses in its variables are changed: to loopback, and to a free port for each process.
"""

import contextlib
import os
import re
import signal
import subprocess
import sysconfig
import time
from dataclasses import dataclass
from graphlib import TopologicalSorter
from pathlib import Path

import yaml

from deployment.probing import free_port
from forewarn_workers.local.process import own_account, unprivileged_account
from support import ROOT

# Debian's redis-server is a link to this program, which acts on the name that it is called by.
REDIS = Path("/usr/bin/redis-check-rdb")
POSTGRES = Path("/usr/lib/postgresql/15/bin")
DOT_ENV = {"REDIS_PASSWORD": "5f1c0a9e77d2", "POSTGRES_PASSWORD": "b83d6e20c4a1"}


def services():
    def value(match):
        name, kind, otherwise = match.groups()
        return DOT_ENV[name] if kind == "?" else DOT_ENV.get(name, otherwise)

    text = (ROOT / "docker-compose.yml").read_text()
    return yaml.safe_load(re.sub(r"\$\{(\w+):([?-])([^}]*)\}", value, text))["services"]


@dataclass
class Container:
    service: dict
    environment: dict
    options: dict
    log: Path
    process: subprocess.Popen | None = None

    @property
    def health_port(self):
        return int(self.environment["FOREWARN_HEALTH_PORT"])

    def start(self):
        with self.log.open("ab") as log:
            self.process = subprocess.Popen(
                self.service["command"],
                env=self.environment,
                stdout=log,
                stderr=log,
                **self.options,
            )

    def run(self, *command):
        return subprocess.run(
            command, env=self.environment, capture_output=True, text=True, **self.options
        )

    def is_healthy(self):
        form, *command = self.service["healthcheck"]["test"]
        return self.run(*(["sh", "-c"] if form == "CMD-SHELL" else []), *command).returncode == 0

    def wait_for(self, condition):
        if condition == "service_completed_successfully":
            assert self.process.wait(200) == 0, self.log.read_text()
            return
        deadline = time.monotonic() + 200
        while not self.is_healthy():
            assert self.process.poll() is None, self.log.read_text()
            assert time.monotonic() < deadline, self.log.read_text()
            time.sleep(0.5)

    def stop(self):
        # The stop signals of the images.
        is_postgres = self.service["command"][0] == "postgres"
        self.process.send_signal(signal.SIGINT if is_postgres else signal.SIGTERM)
        try:
            return self.process.wait(60)
        finally:
            self.process.kill()


class Project:
    def __init__(self, folder, held):
        self._folder, self._held, self._services = folder, held, services()
        self.ports = {name: free_port() for name in ("redis", "postgres", "web")}
        self.containers = {}

    def up(self):
        needs = {name: one.get("depends_on", {}) for name, one in self._services.items()}
        for name in TopologicalSorter(needs).static_order():
            for other, how in needs[name].items():
                self.containers[other][0].wait_for(how["condition"])
            replicas = self._services[name].get("deploy", {}).get("replicas", 1)
            self.containers[name] = [self._start(name, number) for number in range(replicas)]
        for container in self.workers:
            container.wait_for("service_healthy")

    @property
    def workers(self):
        everything = [one for replicas in self.containers.values() for one in replicas]
        return [one for one in everything if one.service["command"][1] == "worker"]

    def _start(self, name, number):
        service, home = self._services[name], self._folder / f"{name}-{number}"
        home.mkdir()
        environment, account = dict(service["environment"]), own_account()
        if name == "redis":
            environment |= self._as_redis_image(home)
        elif name == "postgres":
            account = unprivileged_account()
            environment |= self._as_postgres_image(home, environment, account)
        else:
            environment = self._as_our_image(environment)
        options = {"cwd": home, **account.popen_options()}
        container = Container(service, environment, options, home.with_suffix(".log"))
        container.start()
        self._held.callback(container.stop)
        return container

    def _as_our_image(self, environment):
        for server, port in ("redis", 6379), ("postgres", 5432):
            there, here = f"@{server}:{port}/", f"@127.0.0.1:{self.ports[server]}/"
            environment = {key: value.replace(there, here) for key, value in environment.items()}
        # The machine's own model cache stands in for the volume.
        inherited = {key: value for key, value in os.environ.items() if "FOREWARN_" not in key}
        return {
            **inherited,
            **environment,
            "PATH": sysconfig.get_path("scripts") + os.pathsep + os.environ["PATH"],
            "FOREWARN_HTTP_HOST": "127.0.0.1",
            "FOREWARN_HTTP_PORT": str(self.ports["web"]),
            "FOREWARN_HEALTH_PORT": str(free_port()),
            # A busy machine must not turn a review into a miss.
            "FOREWARN_HTTP_TIMEOUT": "30",
        }

    def _as_redis_image(self, home):
        port, real = self.ports["redis"], home / "real"
        real.mkdir()
        (real / "redis-server").symlink_to(REDIS)
        for name, line in {
            "redis-server": f'{real}/redis-server "$@" --bind 127.0.0.1 --port {port}',
            "redis-cli": f'/usr/bin/redis-cli -p {port} "$@"',
        }.items():
            (home / name).write_text(f"#!/bin/sh\nexec {line}\n")
            (home / name).chmod(0o755)
        return {"PATH": f"{home}:/usr/bin:/bin"}

    def _as_postgres_image(self, home, given, account):
        """What the image's entry point does on an empty volume."""
        data, secret = home / "data", home / "password"
        secret.write_text(given["POSTGRES_PASSWORD"])
        account.admit(self._folder)
        for path in home, secret:
            account.give(path)
        environment = {"PATH": f"{POSTGRES}:/usr/bin:/bin", "PGDATA": str(data)}
        options = {"env": environment, "cwd": home, "text": True, **account.popen_options()}
        create = ["initdb", "-U", given["POSTGRES_USER"], "-E", "UTF8", "--locale=C.UTF-8"]
        create += ["--no-sync", "--auth=scram-sha-256", f"--pwfile={secret}"]
        subprocess.run(create, check=True, capture_output=True, **options)
        sql = f"CREATE DATABASE {given['POSTGRES_DB']}"
        single = ["postgres", "--single", "postgres"]
        subprocess.run(single, input=sql, check=True, capture_output=True, **options)
        with (data / "postgresql.conf").open("a") as settings:
            settings.write("listen_addresses = '127.0.0.1'\nunix_socket_directories = ''\n")
        return environment | {"PGPORT": str(self.ports["postgres"])}


@contextlib.contextmanager
def composed(folder):
    with contextlib.ExitStack() as held:
        project = Project(folder, held)
        project.up()
        yield project
