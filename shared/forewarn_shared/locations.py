"""Where the local stack keeps its data and its sockets; clients and the launcher must agree."""

import os
import stat
from pathlib import Path
from urllib.parse import quote

from forewarn_shared.errors import Unavailable
from forewarn_shared.hashing import digest, to_hex


def data_dir(chosen: Path | None) -> Path:
    if chosen is not None:
        return chosen.expanduser().resolve()
    base = os.environ.get("XDG_DATA_HOME") or Path.home() / ".local" / "share"
    return (Path(base) / "forewarn").resolve()


def socket_dir(data: Path) -> Path:
    """Not inside the data directory, because a socket's path is limited to about 100 bytes."""
    user = os.getuid() if hasattr(os, "getuid") else 0
    name = to_hex(digest(os.fsencode(data_dir(data)).hex()))
    return Path("/tmp") / f"forewarn-{user}-{name}"


def is_private(directory: Path) -> bool:
    """Whether it is ours and closed to others. Anyone can take a name in /tmp, so check first."""
    try:
        found = directory.lstat()
    except OSError:
        return False
    if not hasattr(os, "getuid") or found.st_uid != os.getuid():
        return False
    # Root lets one group pass through: the group that it runs Postgres in.
    allowed = 0o710 if found.st_uid == 0 else 0o700
    return stat.S_ISDIR(found.st_mode) and not found.st_mode & 0o777 & ~allowed


def redis_url(data: Path) -> str:
    return f"unix://{quote(str(socket_dir(data) / 'redis.sock'))}"


def running_redis_url(chosen: Path | None) -> str:
    """While no local stack is up, another user could take its name and be sent our events."""
    if not is_private(socket_dir(data := data_dir(chosen))):
        raise Unavailable("no local stack is up; run `forewarn up`, or set FOREWARN_URL")
    return redis_url(data)
