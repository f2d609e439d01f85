"""Which requests the console takes, going by where they say that they come from."""

import ipaddress
import re
from collections.abc import Mapping

from forewarn_shared.settings import Settings

_HOST = re.compile(r"(?:\[([0-9a-f:.]+)\]|([a-z0-9._-]+))(?::\d+)?")


def is_known_host(header: str, settings: Settings) -> bool:
    """A stranger's name can be made to resolve to us, and its pages could then read ours."""
    if (name := _name(header)) is None:
        return False
    if name == "localhost" or name in map(_name, settings.console_hosts.split(",")):
        return True
    try:
        address = ipaddress.ip_address(name)
    except ValueError:
        return name == settings.http_host.lower()
    return address.is_loopback or (name == settings.http_host and not address.is_unspecified)


def is_cross_site(headers: Mapping[str, str]) -> bool:
    """Another port of the same host counts too, although a browser sends it our cookie."""
    if (site := headers.get("sec-fetch-site")) is not None:
        return site not in ("same-origin", "none")
    # Every browser sends one of the two with a form.
    origin = headers.get("origin")
    return origin is not None and origin.partition("://")[2] != headers.get("host")


def _name(host: str) -> str | None:
    found = _HOST.fullmatch(host.strip().lower().split("://")[-1].rstrip("/"))
    return (found[1] or found[2].removesuffix(".")) if found else None
