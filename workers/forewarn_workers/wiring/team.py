"""The Redis of a team that the agents join. Its members need no more than a client's rights."""

from urllib.parse import urlsplit

from forewarn_shared.addresses import redis_tls_options
from forewarn_shared.errors import Unavailable
from forewarn_shared.wire.keys import Keys


def named(url: str) -> str:
    """Without its password."""
    parts = urlsplit(url)
    return parts.netloc.rpartition("@")[2] or parts.path


def reach(url: str, namespace: str) -> None:
    from redis import Redis, RedisError

    try:
        with Redis.from_url(url, protocol=2, socket_timeout=10, **redis_tls_options(url)) as redis:
            redis.exists(Keys(namespace).head)
    except (RedisError, OSError, ValueError) as error:
        # The text of the error may quote the address, with its password.
        raise Unavailable(f"cannot use Redis at {named(url)}: {type(error).__name__}") from None
