"""A child process that logs to a file, is deaf to the terminal and dies with its launcher."""

import ctypes
import os
import re
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forewarn_shared.errors import Unavailable

if TYPE_CHECKING:
    from psutil import Process  # type: ignore[import-untyped, unused-ignore]


# Who a server runs as. Postgres refuses to run as root, so root runs it as `nobody`.


# Distributions hand out none of these ids, yet a rootless container still maps them.
_SPARE_GROUPS = range(65532, 65519, -1)


@dataclass(frozen=True)
class Account:
    uid: int
    gid: int

    @property
    def borrowed(self) -> bool:
        return self.uid != os.geteuid()

    def popen_options(self) -> dict[str, Any]:
        return {"user": self.uid, "group": self.gid, "extra_groups": []} if self.borrowed else {}

    def admit(self, directory: Path) -> None:
        """Let this account pass through a private directory of ours, but not list or change it."""
        if self.borrowed:
            self._chown(directory, -1)
            directory.chmod(0o710)

    def give(self, path: Path) -> None:
        if self.borrowed:
            self._chown(path, self.uid)

    def _chown(self, path: Path, uid: int) -> None:
        try:
            os.chown(path, uid, self.gid, follow_symlinks=False)
        except OSError as error:
            raise Unavailable(
                f"Postgres does not run as root, and {path} cannot be handed to the user nobody "
                f"({error.strerror}); run as a normal user"
            ) from None


def own_account() -> Account:
    return Account(os.geteuid(), os.getegid())


def unprivileged_account() -> Account:
    """Ourselves, or for root `nobody` in a group that no one else is in.

    The group is what keeps out other `nobody` processes: our directories admit only that group,
    and Linux lets one process trace another only if their groups match too.
    """
    if os.geteuid() != 0:
        return own_account()
    # Imported late so that Windows gets as far as a readable error.
    import grp
    import pwd

    try:
        nobody = pwd.getpwnam("nobody")
    except KeyError:
        raise Unavailable(
            "Postgres does not run as root, and there is no user named nobody; run as a normal user"
        ) from None
    taken = {group.gr_gid for group in grp.getgrall()}
    spare = (gid for gid in _SPARE_GROUPS if gid not in taken)
    return Account(nobody.pw_uid, next(spare, nobody.pw_gid))


# Generous, as a start may have to replay a long log after a crash.
START_SECONDS = 180
STOP_SECONDS = 20
POLL_SECONDS = 0.01

_PR_SET_PDEATHSIG = 1
_TELLING = re.compile(
    r"FATAL|PANIC|error|fail|can't|cannot|could not|unable|denied|bad |wrong |invalid value"
    r"|unrecognized",
    re.IGNORECASE,
)
_NOISE = re.compile(r"WARNING|HINT:|DETAIL:")


class Child:
    def __init__(
        self,
        name: str,
        command: Sequence[str | Path],
        *,
        account: Account,
        log: Path,
        stop_signal: signal.Signals,
        cwd: Path = Path("/"),
        pass_fds: Sequence[int] = (),
    ) -> None:
        self._name, self._log, self._stop_signal = name, log, stop_signal
        self._ended = threading.Event()
        if log.exists():
            log.replace(log.with_suffix(".previous.log"))
        spawned: Future[subprocess.Popen[bytes]] = Future()

        def keep() -> None:
            try:
                with log.open("ab") as output:
                    process = subprocess.Popen(
                        command,
                        stdin=subprocess.DEVNULL,
                        stdout=output,
                        stderr=output,
                        cwd=cwd,
                        env=_environment(),
                        umask=0o077,
                        pass_fds=pass_fds,
                        start_new_session=True,
                        preexec_fn=_die_with_launcher(stop_signal),
                        **account.popen_options(),
                    )
            except Exception as error:
                spawned.set_exception(error)
                return
            spawned.set_result(process)
            process.wait()
            self._ended.set()

        # Linux sends the death signal when the parent *thread* ends, so each child has a thread
        # that lasts as long as it does.
        threading.Thread(target=keep, name=f"forewarn-{name}", daemon=True).start()
        try:
            self._process = spawned.result()
        except (OSError, subprocess.SubprocessError) as error:
            who = " as the user nobody" if account.borrowed else ""
            raise Unavailable(f"{name} did not start{who}: {error}") from None

    @property
    def pid(self) -> int | None:
        return None if self._ended.is_set() else self._process.pid

    @property
    def succeeded(self) -> bool:
        return self._process.returncode == 0

    def wait_until(self, ready: Callable[[], bool]) -> None:
        """Stop the child and raise, if it ends or runs out of time first."""
        deadline = time.monotonic() + START_SECONDS
        try:
            while True:
                ended = self._ended.wait(POLL_SECONDS)
                if ready():
                    return
                if ended or time.monotonic() > deadline:
                    how = "did not start" if ended else f"was not ready in {START_SECONDS} s"
                    raise Unavailable(f"{self._name} {how}: {self._cause()} (see {self._log})")
        except BaseException:
            self.stop()
            raise

    def stop(self) -> None:
        self._process.send_signal(self._stop_signal)
        # A suspended process would not act on the signal.
        self._process.send_signal(signal.SIGCONT)
        if not self._ended.wait(STOP_SECONDS):
            self._process.kill()
            self._ended.wait(STOP_SECONDS)

    def _cause(self) -> str:
        lines = self._log.read_text(errors="replace").splitlines()
        lines = [" ".join(line.split()) for line in lines if line.strip()]
        # Redis announces a bad option under a banner, and gives the reason last.
        if lines and not any(line.startswith("***") for line in lines):
            telling = [line for line in lines if _TELLING.search(line) and not _NOISE.search(line)]
            lines = telling[:1] or lines
        return f'"{lines[-1][:300]}"' if lines else f"exit status {self._process.returncode}"


def _environment() -> dict[str, str]:
    """Not the launcher's own: that holds secrets, and PG* variables would steer Postgres."""
    kept = {key: os.environ[key] for key in ("PATH", "LD_LIBRARY_PATH") if key in os.environ}
    return {**kept, "LC_ALL": "C", "TZ": "UTC"}


def _die_with_launcher(stop_signal: signal.Signals) -> Callable[[], None] | None:
    if sys.platform != "linux":
        return None
    # Looked up before the fork: afterwards another thread may hold the loader's lock for good.
    prctl, launcher = ctypes.CDLL(None).prctl, os.getpid()

    def arrange() -> None:
        prctl(_PR_SET_PDEATHSIG, int(stop_signal), 0, 0, 0)
        if os.getppid() != launcher:
            os._exit(1)

    return arrange


# Ending the server processes that a killed launcher, or a killed server, left behind.


def end_orphans(*, names: Collection[str], uid: int, mark: str, first: signal.Signals) -> None:
    """End the processes with one of these names, this owner, and the mark in their command line.

    Pid files are never trusted, as pids are reused. The mark is derived from the data directory,
    whose lock the caller holds, so whatever carries it is ours and has no launcher.
    """
    import psutil  # Late, so that a missing extra is reported by name.

    def is_ours(process: "Process") -> bool:
        try:
            return (
                process.name().startswith(tuple(names))
                and process.uids().real == uid
                and mark in " ".join(process.cmdline())
            )
        except psutil.Error:
            return False

    def is_alive(process: "Process") -> bool:
        try:
            return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
        except psutil.Error:
            return False

    def find() -> list["Process"]:
        found = []
        for pid in psutil.pids():
            with suppress(psutil.Error):
                found.append(psutil.Process(pid))
        return list(filter(is_ours, found))

    for ending in (first, signal.SIGKILL):
        left = find()
        if not left:
            return
        for process in left:
            # psutil refuses if the pid has passed to another process since it was found.
            with suppress(psutil.Error):
                process.send_signal(ending)
                process.resume()
        deadline = time.monotonic() + STOP_SECONDS
        while any(map(is_alive, left)) and time.monotonic() < deadline:
            time.sleep(POLL_SECONDS)
    if left := find():
        raise Unavailable(
            f"process {left[0].pid}, a server of an earlier local stack, will not end"
        )
