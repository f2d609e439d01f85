"""The socket that the API listens on. Whoever starts workers opens it, before anything slow."""

import socket

from forewarn_shared.errors import Unavailable
from forewarn_shared.settings import Settings


def listen(settings: Settings) -> socket.socket:
    host, port = settings.http_host, settings.http_port
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        cause = str(getattr(error, "strerror", None) or error).partition(" (while")[0]
        raise Unavailable(
            f"cannot listen on {host} port {port}: {cause}; "
            "set FOREWARN_HTTP_PORT or FOREWARN_HTTP_HOST"
        ) from None


def listen_anywhere(settings: Settings) -> socket.socket:
    """On the configured port if it can be had, and else on any free one."""
    try:
        return listen(settings)
    except Unavailable:
        return listen(settings.model_copy(update={"http_port": 0}))


def address(listener: socket.socket) -> str:
    host, port, *_ = listener.getsockname()
    # A socket that listens everywhere is reached at one place.
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
