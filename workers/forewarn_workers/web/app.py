"""The application. Everything under `/v1` but its own description takes a key."""

from importlib.metadata import version

from fastapi import FastAPI

from forewarn_workers.services import Services
from forewarn_workers.web.caller import Commons
from forewarn_workers.web.console.routes import add_console
from forewarn_workers.web.errors import handle_errors
from forewarn_workers.web.routes import events, facts, quarantine, reviews, traces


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
    for group in events, reviews, facts, quarantine, traces:
        app.include_router(group.router)
    add_console(app)
    return app
