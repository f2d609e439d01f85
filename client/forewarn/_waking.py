"""Wakes the local stack where `forewarn install` has said that it starts on demand.

A hook imports this on every call, so it needs the standard library alone.
"""

import contextlib
import json
import os
import socket
import threading
import time
from pathlib import Path

from forewarn_shared import addresses
from forewarn_shared.errors import Unavailable

# Seconds. Without them, every tool call would start a stack that is bound to fail.
_REST_AFTER_FAILURE = 30.0
_LOOK_EVERY = 0.02


def wake(data_dir: Path | None, wait: float = 0.0) -> bool:
    """Whether the local Redis answers within `wait` seconds. Starts the stack if it sleeps.

    Requests queue in Redis until the worker is ready. Raises if a start has just failed.
    """
    files, until = addresses.OnDemand(addresses.data_dir(data_dir)), time.monotonic() + wait
    while not _answers(files) or _is_orphaned(files):
        if not files.is_enabled:
            return False
        _start(files)
        if time.monotonic() >= until:
            return False
        time.sleep(_LOOK_EVERY)
    return True


def _start(files: addresses.OnDemand) -> None:
    with contextlib.suppress(OSError):
        if 0 <= time.time() - files.failure.stat().st_mtime < _REST_AFTER_FAILURE:
            raise Unavailable(files.failure.read_text("utf-8", "replace"))
    try:
        _spawn(files, json.loads(files.choices.read_bytes())["python"])
    except BlockingIOError:
        pass
    except (OSError, ValueError, LookupError, TypeError) as error:
        raise Unavailable(
            f"cannot start the local stack ({error}); run `forewarn install` again"
        ) from None


def _spawn(files: addresses.OnDemand, python: str) -> None:
    import fcntl

    with files.lock.open("a") as lock:
        # The stack inherits the lock and holds it for life, so only one caller starts it.
        fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        import subprocess

        with contextlib.suppress(FileNotFoundError):
            files.log.replace(files.log.with_suffix(".previous.log"))
        with files.log.open("a") as log:
            process = subprocess.Popen(
                # -E, -P: the waker's PYTHONPATH is that of the user's project.
                [python, "-E", "-P", "-m", "forewarn_workers.keeper", files.data],
                # None of the waker's pipes, or its agent would wait for them to close.
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                cwd="/",
                pass_fds=[lock.fileno()],
                start_new_session=True,
            )
    threading.Thread(target=process.wait, daemon=True).start()


def _is_orphaned(files: addresses.OnDemand) -> bool:
    """Only on Linux do the servers die with a launcher that is killed, and its worker is gone."""
    import fcntl

    with contextlib.suppress(OSError), (files.data / "lock").open() as lock:
        fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        return True
    return False


def _answers(files: addresses.OnDemand) -> bool:
    if not addresses.is_private(files.sockets):
        return False
    with contextlib.suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(0.2)
        connection.connect(os.fspath(files.sockets / "redis.sock"))
        connection.sendall(b"PING\r\n")
        return connection.recv(64).startswith(b"+PONG")
    return False
