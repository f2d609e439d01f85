"""Trades an operator key for a cookie, so that the browser never keeps the key itself."""

import re
import time

from fastapi import Request, Response
from fastapi.responses import RedirectResponse

from forewarn_workers.runtime.services import Services
from forewarn_workers.store import access
from forewarn_workers.store.access import ApiKey
from forewarn_workers.store.database import Transaction
from forewarn_workers.web.console.gate import open_router
from forewarn_workers.web.console.visit import COOKIE, ROOT, Fields, render, url

router = open_router()

_OWN_PAGE = re.compile(rf"{ROOT}(/[\w-]+)*(\?[!-~]*)?", re.ASCII)


@router.get("/sign-in")
async def sign_in_form(request: Request) -> Response:
    # A link only shows a button: whatever fetches it for a preview must not spend it.
    fields: Fields = request.state.fields
    ended = "Your sign-in has ended, so nothing was changed." if "ended" in fields else None
    return render("sign_in", ticket=fields.text("ticket"), next=fields.text("next"), problem=ended)


@router.post("/sign-in")
async def sign_in(request: Request) -> Response:
    services: Services = request.app.state.services
    fields: Fields = request.state.fields
    then = fields.text("next")
    async with services.database.transaction() as tx:
        key = await _key(tx, fields)
        if isinstance(key, str):
            return render("sign_in", 403, ticket=None, next=then, problem=key)
        secret = await access.sign_in(tx, key, "cookie", time.time())
    response = RedirectResponse(then if _OWN_PAGE.fullmatch(then) else ROOT, 303)
    # Behind a proxy that ends TLS, only the origin tells of it.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    life = access.LIFE["cookie"]
    response.set_cookie(COOKIE, secret, life, path=ROOT, secure=secure, httponly=True)
    return response


async def _key(tx: Transaction, fields: Fields) -> ApiKey | str:
    """The key, or why there is none."""
    if ticket := fields.text("ticket"):
        key = await access.signed_in(tx, ticket, "ticket", time.time())
        if key is None or not await access.sign_out(tx, ticket):
            return "That link has been used, or has expired."
        return key
    if (key := await access.find(tx, fields.text("key").strip())) is None:
        return "That key is unknown or revoked."
    return key if key.role == "operator" else "That is an agent's key. Use an operator's."


@router.post("/sign-out")
async def sign_out(request: Request) -> Response:
    async with request.app.state.services.database.transaction() as tx:
        await access.sign_out(tx, request.cookies.get(COOKIE, ""))
    response = RedirectResponse(url("/sign-in"), 303)
    response.delete_cookie(COOKIE, ROOT)
    return response
