"""The local Postgres."""

import os
import shutil
import signal
import socket
import struct
import tempfile
from contextlib import ExitStack
from pathlib import Path
from urllib.parse import quote

from forewarn_shared.addresses import socket_dir
from forewarn_shared.errors import Unavailable
from forewarn_workers.local.directories import claim_temporary
from forewarn_workers.local.process import Account, Child, end_orphans, unprivileged_account
from forewarn_workers.local.programs import copy_postgres, find_postgres, version_of

_USER = "forewarn"
_PORT = 5432  # Only a part of the socket's name.
# The one request that is answered without opening a session.
_ASK_FOR_TLS = struct.pack("!II", 8, 80877103)
_DESCRIPTORS = Path("/proc/self/fd")
_PLACES_FOR_PROGRAMS = (Path("/tmp"), Path("/var/tmp"), Path("/var/lib"))

_SETTINGS = {
    "listen_addresses": "",
    "port": str(_PORT),
    "unix_socket_permissions": "0700",
    "max_connections": "200",
    # In the cluster rather than /dev/shm, which is small in containers, is shared with other
    # processes of the same user, and keeps what a killed server leaves.
    "dynamic_shared_memory_type": "mmap",
    # Each of these saves processes that one machine's agents would leave idle.
    "io_method": "sync",
    "max_logical_replication_workers": "0",
    "log_checkpoints": "off",
    # An error's detail and context quote the row, which no erasure could take out of the log.
    "log_error_verbosity": "terse",
}
_THROWAWAY = {"fsync": "off", "synchronous_commit": "off", "full_page_writes": "off"}


class LocalPostgres:
    def __init__(self, data: Path, *, durable: bool) -> None:
        self._data, self._durable = data, durable
        self._cluster = data / "postgres" / "cluster"
        self._sockets = socket_dir(data) / "postgres"
        self._socket = self._sockets / f".s.PGSQL.{_PORT}"
        # Postgres puts the cluster's name in the title of each of its processes.
        self._mark = socket_dir(data).name
        self._child: Child | None = None
        self._copies = ExitStack()

    @property
    def url(self) -> str:
        # The port is spelt out so that a PGPORT in the client's environment does not apply.
        return f"postgresql://{_USER}@/postgres?host={quote(str(self._sockets))}&port={_PORT}"

    @property
    def pid(self) -> int | None:
        """None unless it is running."""
        return self._child.pid if self._child else None

    def start(self) -> None:
        if self.answers() and self.pid:
            return
        self.stop()
        account = unprivileged_account()
        self._prepare_directories(account)
        program = self._runnable_program(account)
        if not self._cluster.exists():
            self._create_cluster(program.with_name("initdb"), account)
        self._adopt_cluster(account)
        # No server of ours is left, but Postgres would believe this file if its pid was reused.
        (self._cluster / "postmaster.pid").unlink(missing_ok=True)
        settings = {**_SETTINGS, "unix_socket_directories": str(self._sockets)}
        settings |= {} if self._durable else _THROWAWAY
        options = [f"--{key}={value}" for key, value in settings.items()]
        self._child = self._run("Postgres", program, self._cluster, options, account)
        self._child.wait_until(self.answers)

    def stop(self) -> None:
        if self._child:
            self._child.stop()
        end_orphans(
            names=("postgres", "initdb"),
            uid=unprivileged_account().uid,
            mark=self._mark,
            # Unlike gentler signals, this also ends the sessions of a server that was killed.
            first=signal.SIGQUIT,
        )
        self._copies.close()

    def answers(self) -> bool:
        """False while it is still recovering."""
        try:
            if (self._cluster / "postmaster.pid").read_bytes().split()[-1:] != [b"ready"]:
                return False
            with socket.socket(socket.AF_UNIX) as connection:
                connection.settimeout(2)
                connection.connect(str(self._socket))
                connection.sendall(_ASK_FOR_TLS)
                return connection.recv(1) == b"N"
        except OSError:
            return False

    def _prepare_directories(self, account: Account) -> None:
        self._cluster.parent.mkdir(mode=0o700, exist_ok=True)
        shutil.rmtree(self._sockets, ignore_errors=True)
        self._sockets.mkdir(mode=0o700)
        account.give(self._sockets)
        account.admit(self._sockets.parent)
        if not _DESCRIPTORS.is_dir():
            account.admit(self._cluster.parent)

    def _runnable_program(self, account: Account) -> Path:
        """The installed server, or a copy if it is installed where the account cannot go."""
        program = find_postgres()
        if not account.borrowed or version_of(program, account):
            return program
        for place in filter(Path.is_dir, _PLACES_FOR_PROGRAMS):
            if os.statvfs(place).f_flag & (getattr(os, "ST_NOEXEC", 0) | os.ST_RDONLY):
                continue
            folder = place / f"{self._mark}-programs"
            self._copies.enter_context(claim_temporary(folder, self._data))
            account.admit(folder)
            return copy_postgres(program, folder / "copy")
        raise Unavailable(f"the user nobody cannot run {program}; run as a normal user")

    def _create_cluster(self, initdb: Path, account: Account) -> None:
        """Built under another name, so that a cluster which exists is a complete one."""
        for unfinished in self._cluster.parent.glob("unfinished-*"):
            shutil.rmtree(unfinished, ignore_errors=True)
        folder = Path(tempfile.mkdtemp(prefix="unfinished-", dir=self._cluster.parent))
        account.give(folder)
        options = [f"--username={_USER}", "--encoding=UTF8", "--locale=C", "--no-instructions"]
        options += ["--auth-local=trust", "--auth-host=reject"]
        options += [] if self._durable else ["--no-sync"]
        child = self._run("initdb", initdb, folder, options, account)
        child.wait_until(lambda: child.succeeded)
        folder.rename(self._cluster)
        # If a power cut undid the rename, the next start would delete the cluster as unfinished.
        parent = os.open(self._cluster.parent, os.O_RDONLY)
        try:
            os.fsync(parent)
        finally:
            os.close(parent)

    def _adopt_cluster(self, account: Account) -> None:
        """A cluster that was copied or restored has lost its owner and its mode."""
        if self._cluster.lstat().st_uid != os.geteuid():
            return
        self._cluster.chmod(0o700)
        if account.borrowed:
            for path in (*self._cluster.rglob("*"), self._cluster):
                account.give(path)

    def _run(
        self, name: str, program: Path, cluster: Path, options: list[str], account: Account
    ) -> Child:
        descriptor = os.open(cluster, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW)
        try:
            # Through an inherited descriptor, `nobody` reaches the cluster without passing
            # its parents, which may be closed (/root is). It takes no privilege.
            path = _DESCRIPTORS / str(descriptor) if _DESCRIPTORS.is_dir() else cluster
            return Child(
                name,
                [program, "-D", path, "-c", f"cluster_name={self._mark}", *options],
                account=account,
                log=self._data / f"{name.lower()}.log",
                stop_signal=signal.SIGINT,
                pass_fds=[descriptor],
            )
        finally:
            os.close(descriptor)
