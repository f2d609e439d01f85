"""Real Redis and Postgres on this machine, with no setup. docs/deployment.md describes them."""

from forewarn_workers.local.servers import LocalServers, running_urls

__all__ = ["LocalServers", "running_urls"]
