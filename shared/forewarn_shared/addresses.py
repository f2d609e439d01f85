"""Where the servers are: the local stack's folders and sockets, and what a URL may say."""

import os
import re
import stat
from pathlib import Path
from typing import Any
from urllib.parse import parse_qs, quote, urlsplit

from forewarn_shared.errors import Unavailable
from forewarn_shared.hashing import digest, to_hex

# Where the local stack keeps its data and its sockets; clients and the launcher must agree.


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


class OnDemand:
    """The files through which agents, commands and a stack that starts on demand agree."""

    VERSION = 1

    def __init__(self, data: Path) -> None:
        self.data, self.sockets = data, socket_dir(data)
        # How to start the stack. Without this file, nothing starts it.
        self.choices = data / "on-demand.json"
        # Held by the stack from before it starts until it has ended.
        self.lock = data / "on-demand.lock"
        self.failure, self.log = data / "on-demand.failure", data / "on-demand.log"
        self.tidied = data / "tidied"
        # Holds the HTTP address while any stack is ready. One that was woken stops when it goes.
        self.awake = self.sockets / "awake"

    @property
    def is_enabled(self) -> bool:
        """The file names a program to run, so another user's does not count."""
        try:
            return hasattr(os, "getuid") and self.choices.stat().st_uid == os.getuid()
        except OSError:
            return False


def redis_url(data: Path) -> str:
    return f"unix://{quote(str(socket_dir(data) / 'redis.sock'))}"


def running_redis_url(chosen: Path | None) -> str:
    """While no local stack is up, another user could take its name and be sent our events."""
    if not is_private(socket_dir(data := data_dir(chosen))):
        raise Unavailable("no local stack is up; run `forewarn up`, or set FOREWARN_URL")
    return redis_url(data)


# What the drivers get wrong about a server's URL when left to themselves.


def has_unencoded_credentials(url: str) -> bool:
    """A driver would take pieces of such a password for the host, and print or look them up."""
    address = re.split(r"[?&]\w+=", url.partition("://")[2])[0]
    credentials = address.rpartition("@")[0]
    # Redis's driver splits at the last "@", and Postgres's at the first.
    reserved = r"[/?#\[\]@]" if url.startswith("postgres") else r"[/?#\[\]]"
    return not credentials.startswith("/") and re.search(reserved, credentials) is not None


def redis_tls_options(url: str) -> dict[str, Any]:
    """Before version 6, redis-py accepts a certificate that was issued for any host at all."""
    if not url.startswith("rediss://"):
        return {}
    return {"ssl_check_hostname": parse_qs(urlsplit(url).query).get("ssl_cert_reqs") != ["none"]}
