"""What a request passes before its page: the host, the origin, the sign-in, the form's token."""

import hmac
import ipaddress
import re
import time
from collections.abc import Callable, Coroutine, Mapping
from typing import Annotated, Any
from urllib.parse import parse_qsl

from fastapi import APIRouter, Depends, Request, Response
from fastapi.responses import PlainTextResponse, RedirectResponse
from fastapi.routing import APIRoute
from starlette.exceptions import HTTPException

from forewarn_shared.prompt import shorten
from forewarn_shared.settings import Settings
from forewarn_workers.runtime.services import Services
from forewarn_workers.store import access
from forewarn_workers.web.access import Caller
from forewarn_workers.web.console.visit import COOKIE, ROOT, Fields, Visit, render, url
from forewarn_workers.web.refusals import as_refusal, read_body

# Which requests the console takes, going by where they say that they come from.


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


Handler = Callable[[Request], Coroutine[Any, Any, Response]]

_LARGEST_FORM = 256_000
_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; style-src 'self'; img-src 'self'; "
    "form-action 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    # Under no-referrer, a browser would hide the origin of our own forms too.
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
}
_FOREIGN_HOST = (
    "The console is not served under this host name. "
    "Add the name to the setting console_hosts (FOREWARN_CONSOLE_HOSTS).\n"
)


class _OpenRoute(APIRoute):
    def get_route_handler(self) -> Handler:
        handle = super().get_route_handler()

        async def guarded(request: Request) -> Response:
            try:
                response = await self._screen(request, handle)
            except Exception as error:
                response = _problem(request, as_refusal(error))
            for name, value in _HEADERS.items():
                response.headers.setdefault(name, value)
            return response

        return guarded

    async def _screen(self, request: Request, handle: Handler) -> Response:
        if not is_known_host(request.headers.get("host", ""), request.app.state.services.settings):
            return PlainTextResponse(_FOREIGN_HOST, 421)
        if request.method == "POST" and is_cross_site(request.headers):
            raise HTTPException(403, "this form was sent from another site")
        request.state.fields = await _read_fields(request)
        return await self._admit(request, handle)

    async def _admit(self, request: Request, handle: Handler) -> Response:
        return await handle(request)


class _SignedInRoute(_OpenRoute):
    async def _admit(self, request: Request, handle: Handler) -> Response:
        services: Services = request.app.state.services
        # Looked up each time, so that a revocation holds from the next request on.
        async with services.database.statements() as tx:
            key = await access.signed_in(tx, request.cookies.get(COOKIE, ""), "cookie", time.time())
        if key is None:
            wanted = f"{request.url.path}?{request.url.query}".removesuffix("?")
            goes_on = request.method == "GET" and wanted != ROOT
            ended = "form" if request.method == "POST" else None
            then = wanted if goes_on else None
            return RedirectResponse(url("/sign-in", next=then, ended=ended), 303)
        caller = Caller(services, key, request.app.state.commons)
        visit = request.state.visit = Visit(request, caller, request.state.fields)
        sent = visit.fields.text("form_token").encode()
        if request.method == "POST" and not hmac.compare_digest(sent, visit.form_token.encode()):
            raise HTTPException(403, "this form is from another sign-in; reload it and try again")
        return await handle(request)


async def _read_fields(request: Request) -> Fields:
    posted = request.method == "POST"
    data = await read_body(request, _LARGEST_FORM) if posted else request.scope["query_string"]
    pairs = parse_qsl(data.decode("utf-8", "replace"), keep_blank_values=True)
    if "\0" in request.scope["path"] or any("\0" in value for _, value in pairs):
        raise HTTPException(400, "a value holds the character U+0000")
    return Fields(pairs)


def _problem(request: Request, refusal: HTTPException) -> Response:
    values = {"status": refusal.status_code, "message": shorten(refusal.detail, 400)}
    values["posted"] = request.method == "POST"
    if visit := getattr(request.state, "visit", None):
        response: Response = visit.page("problem", refusal.status_code, **values)
    else:
        response = render("problem", refusal.status_code, **values)
    response.headers.update(refusal.headers or {})
    return response


async def _visit(request: Request) -> Visit:
    visit: Visit = request.state.visit
    return visit


Visiting = Annotated[Visit, Depends(_visit)]


def open_router() -> APIRouter:
    return APIRouter(prefix=ROOT, route_class=_OpenRoute, include_in_schema=False)


def signed_in_router() -> APIRouter:
    return APIRouter(prefix=ROOT, route_class=_SignedInRoute, include_in_schema=False)
