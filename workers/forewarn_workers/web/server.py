"""The `web` role: serves the app on the worker's own event loop until the worker stops."""

import contextlib
import socket
from collections.abc import Iterator
from importlib.metadata import version

import structlog
import uvicorn
from fastapi import FastAPI

from forewarn_workers.runtime.services import Services
from forewarn_workers.web.access import Commons
from forewarn_workers.web.console.routes import add_console
from forewarn_workers.web.listening import address
from forewarn_workers.web.refusals import handle_errors
from forewarn_workers.web.routes import briefings, events, facts, quarantine, reviews, traces


def create_app(services: Services) -> FastAPI:
    app = FastAPI(
        title="Forewarn",
        summary="Shared memory of failures for a fleet of AI agents.",
        description="A key fixes the namespace, the source and the role of every request.",
        version=version("forewarn"),
        openapi_url="/v1/openapi.json",
        # Both viewers load their scripts from other hosts.
        docs_url=None,
        redoc_url=None,
        redirect_slashes=False,
        generate_unique_id_function=lambda route: route.name,
    )
    app.state.services = services
    app.state.commons = Commons(services.settings)
    handle_errors(app)
    for group in briefings, events, reviews, facts, quarantine, traces:
        app.include_router(group.router)
    add_console(app)
    return app


log = structlog.get_logger()

# Each connection may hold a whole body in memory. Beyond this many, the answer is 503.
_MOST_CONNECTIONS = 1000
_GRACE = 5


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config, services: Services) -> None:
        super().__init__(config)
        self._services = services

    async def on_tick(self, counter: int) -> bool:
        self._services.http_requests = self.server_state.total_requests
        return await super().on_tick(counter) or self._services.stopping.is_set()

    @contextlib.contextmanager
    def capture_signals(self) -> Iterator[None]:
        """Signals are the worker's, which has other roles to stop as well."""
        yield


class Web:
    def __init__(self, services: Services, listener: socket.socket) -> None:
        self._services, self._listener = services, listener
        self._config = uvicorn.Config(
            create_app(services),
            lifespan="off",
            ws="none",
            log_config=None,
            log_level="error",
            # A path can hold a fact's key, and a query a customer's name.
            access_log=False,
            server_header=False,
            limit_concurrency=_MOST_CONNECTIONS,
            timeout_graceful_shutdown=_GRACE,
        )

    async def serve(self) -> None:
        log.info("listening", address=address(self._listener))
        # The server closes what it is given, and this round may be run again.
        await _Server(self._config, self._services).serve([self._listener.dup()])
