"""Adds the console to the application."""

from fastapi import FastAPI, Response
from fastapi.responses import RedirectResponse
from starlette.exceptions import HTTPException

from forewarn_workers.web.console import (
    audit,
    controls,
    facts,
    inbox,
    lessons,
    overview,
    runs,
    signing_in,
    sources,
    trying,
)
from forewarn_workers.web.console.gate import open_router, signed_in_router
from forewarn_workers.web.console.visit import ROOT, STYLE

PAGES = overview, lessons, trying, runs, inbox, sources, facts, controls, audit

_ICON = (
    '<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 32 32">'
    '<rect width="32" height="32" rx="8" fill="#2b57cf"/>'
    '<path d="M10 25V8h13l-3 4.5 3 4.5H10" fill="#fff" stroke="#fff" stroke-width="2.5" '
    'stroke-linejoin="round" stroke-linecap="round"/></svg>'
)
_KEPT = {"Cache-Control": "max-age=86400"}

_assets, _others = open_router(), signed_in_router()


@_assets.get("/style.css")
async def style() -> Response:
    return Response(STYLE, headers=_KEPT, media_type="text/css")


@_assets.get("/icon.svg")
async def icon() -> Response:
    return Response(_ICON, headers=_KEPT, media_type="image/svg+xml")


@_others.get("/")
async def home() -> Response:
    return RedirectResponse(ROOT, 303)


@_others.get("/{path:path}")
async def missing() -> Response:
    raise HTTPException(404, "there is no such page")


def add_console(app: FastAPI) -> None:
    app.add_api_route("/", home, include_in_schema=False)
    app.include_router(_assets)
    for page in signing_in, *PAGES:
        app.include_router(page.router)
    app.include_router(_others)
