"""Claiming the data directory and the socket directory for one launcher."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from forewarn_shared.addresses import is_private
from forewarn_shared.errors import Unavailable


@contextmanager
def claim_data(data: Path) -> Iterator[None]:
    try:
        data.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock = os.open(data / "lock", os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except OSError as error:
        reason = "Not a directory" if isinstance(error, FileExistsError) else error.strerror
        raise Unavailable(
            f"cannot write to the data directory {data}: {reason}; choose another with --data-dir"
        ) from None
    with _locked(lock, data):
        yield


@contextmanager
def claim_temporary(directory: Path, data: Path) -> Iterator[None]:
    """A private directory under a name that anyone could have taken; removed afterwards."""
    with suppress(FileExistsError):
        directory.mkdir(mode=0o700)
    if not is_private(directory):
        raise Unavailable(
            f"{directory} is a link, is another user's or is open to other users; "
            "remove it, or choose another --data-dir"
        )
    # Locked too: the data directory's lock is lost if someone deletes that directory, and
    # systemd's cleaner of /tmp leaves a locked directory alone.
    with _locked(os.open(directory, os.O_RDONLY | os.O_NOFOLLOW), data):
        try:
            yield
        finally:
            shutil.rmtree(directory, ignore_errors=True)


@contextmanager
def _locked(descriptor: int, data: Path) -> Iterator[None]:
    """The kernel drops this lock when its holder dies, so it is never stale."""
    import fcntl  # Late, so that Windows gets as far as a readable error.

    try:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            raise Unavailable(
                f"a local stack is already running on {data}; "
                "use that one, stop it, or choose another --data-dir"
            ) from None
        try:
            yield
        finally:
            # Closing is not enough while a forked child holds a copy of the descriptor.
            fcntl.flock(descriptor, fcntl.LOCK_UN)
    finally:
        os.close(descriptor)
