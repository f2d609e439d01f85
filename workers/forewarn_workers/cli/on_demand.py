"""Turns the local stack's starting on demand on and off, and wakes it for a command."""

import json
import sys
import time
from contextlib import suppress
from importlib.metadata import version

from forewarn._waking import wake as wake_redis
from forewarn_shared import addresses
from forewarn_shared.addresses import OnDemand
from forewarn_shared.errors import Unavailable
from forewarn_shared.settings import Settings

# Seconds, beyond what either server is given to start or to stop.
_PATIENCE = 200.0
_LOOK_EVERY = 0.02
# These say where one client works, and not how the stack runs.
_NOT_KEPT = {"url", "database_url", "data_dir", "namespace", "source"}


def _files(settings: Settings) -> OnDemand:
    return OnDemand(addresses.data_dir(settings.data_dir))


def is_enabled(settings: Settings) -> bool:
    return _files(settings).is_enabled


def enable(settings: Settings) -> Settings:
    """From now on agents wake the stack. Returns once it is ready, with its URLs filled in."""
    from forewarn_workers.local import LocalServers

    files = _files(settings)
    servers = LocalServers(files.data)
    servers.check()
    chosen = settings.model_dump(mode="json", exclude_unset=True, exclude=_NOT_KEPT)
    about = {"v": files.VERSION, "release": version("forewarn"), "python": sys.executable}
    text = json.dumps({**about, "settings": chosen}, indent=2, sort_keys=True)
    try:
        if not files.is_enabled or files.choices.read_text(errors="replace") != text:
            files.data.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft = files.choices.with_suffix(".draft")
            draft.touch(0o600)
            draft.write_text(text)
            draft.replace(files.choices)
            stop(settings)
    except OSError as error:
        raise Unavailable(
            f"cannot write to the data directory {files.data}: {error.strerror}; "
            "choose another with --data-dir"
        ) from None
    _wake(files)
    urls = {"url": servers.redis_url, "database_url": servers.database_url}
    return settings.model_copy(update=urls)


def disable(settings: Settings) -> bool:
    """Nothing wakes the stack again, and its data stays. Returns whether it had to be stopped."""
    _files(settings).choices.unlink(missing_ok=True)
    return stop(settings)


def wake(settings: Settings) -> None:
    """Returns once the stack is ready, if these settings name one that starts on demand."""
    files = _files(settings)
    is_local = settings.url in (None, addresses.redis_url(files.data))
    if is_local and settings.database_url is None and files.is_enabled:
        _wake(files)


def stop(settings: Settings) -> bool:
    """Only a stack that was woken: one that `forewarn up` runs is left alone."""
    files, until = _files(settings), time.monotonic() + _PATIENCE
    was_running = _is_running(files)
    while _is_running(files):
        # It watches this file, so no process id need be trusted.
        if addresses.is_private(files.sockets):
            files.awake.unlink(missing_ok=True)
        if time.monotonic() > until:
            raise Unavailable(f"the local stack will not stop; see {files.log}")
        time.sleep(_LOOK_EVERY)
    return was_running


def _wake(files: OnDemand) -> None:
    from forewarn_workers.local import running_urls

    # Whoever types a command may have just mended the cause.
    files.failure.unlink(missing_ok=True)
    until = time.monotonic() + _PATIENCE
    while not (wake_redis(files.data) and files.awake.exists() and running_urls(files.data)):
        if time.monotonic() > until:
            raise Unavailable(f"the local stack was not ready in time; see {files.log}")
        time.sleep(_LOOK_EVERY)


def _is_running(files: OnDemand) -> bool:
    with suppress(FileNotFoundError, NotADirectoryError), files.lock.open() as lock:
        import fcntl

        try:
            fcntl.flock(lock, fcntl.LOCK_SH | fcntl.LOCK_NB)
        except BlockingIOError:
            return True
    return False
