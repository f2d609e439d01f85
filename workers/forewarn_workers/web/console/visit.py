"""One request of a signed-in operator. Pages reach the memory through this, and so only theirs."""

import hashlib
import hmac
from collections.abc import AsyncIterator, Collection
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from typing import Any
from urllib.parse import quote, unquote

from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.errors import InvalidInput
from forewarn_shared.feed import Position
from forewarn_shared.prompt import shorten
from forewarn_shared.settings import Settings
from forewarn_workers.memory.lease import Lease, leased
from forewarn_workers.store import namespaces
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Namespace
from forewarn_workers.web.caller import Caller
from forewarn_workers.web.console.rendering import ROOT, render, url

COOKIE = "forewarn_console"
PAGE = 50

_NOTICE = "forewarn_notice"
_LAST_PAGE = 1_000_000


class Fields(ImmutableMultiDict[str, str]):
    """A query, or a form. What is absent is empty."""

    def text(self, name: str) -> str:
        return self.get(name, "").replace("\r\n", "\n")

    def choice(self, name: str, choices: Collection[str]) -> Any:
        if (value := self.text(name)) not in choices:
            raise InvalidInput(f"{name} must be one of {', '.join(filter(None, choices))}")
        return value


@dataclass(frozen=True)
class Visit:
    request: Request
    caller: Caller
    fields: Fields

    @property
    def name(self) -> str:
        return self.caller.key.namespace

    @property
    def actor(self) -> str:
        return self.caller.actor

    @property
    def settings(self) -> Settings:
        return self.caller.services.settings

    @property
    def form_token(self) -> str:
        """Only a page of this sign-in knows it, and every replica can check it."""
        return hmac.new(self.request.cookies[COOKIE].encode(), b"form", hashlib.sha256).hexdigest()

    @property
    def page_number(self) -> int:
        text = self.fields.text("page") or "1"
        if not (text.isdecimal() and len(text) < 10 and 1 <= int(text) <= _LAST_PAGE):
            raise InvalidInput(f"page must be a number from 1 to {_LAST_PAGE:,}")
        return int(text)

    @property
    def skip(self) -> int:
        return (self.page_number - 1) * PAGE

    def here(self, **changes: Any) -> str:
        """This page's address, with its query changed."""
        return url(self.request.url.path.removeprefix(ROOT), **{**self.fields, **changes})

    @asynccontextmanager
    async def reading(self) -> AsyncIterator[tuple[Transaction, Namespace]]:
        """A namespace to which nothing has been published reads as an empty one."""
        async with self.caller.services.database.frozen_view() as tx:
            empty = Namespace(self.name, Position(0, 0), FEATURES_VERSION, 0, [], 0.0, [])
            yield tx, await namespaces.load(tx, self.name) or empty

    def changing(self, *, dry_run: bool = False) -> AbstractAsyncContextManager[Lease]:
        return leased(self.caller.services, self.name, dry_run=dry_run)

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        notice = unquote(self.request.cookies.get(_NOTICE, ""))
        response = render(template, status, visit=self, notice=notice, **values)
        if notice:
            response.delete_cookie(_NOTICE, ROOT)
        return response

    def done(self, notice: str, then: str) -> Response:
        """Leads on to a page that says so once, and that is safe to reload."""
        response = RedirectResponse(then, 303)
        said = quote(shorten(notice, 300))
        response.set_cookie(_NOTICE, said, 60, path=ROOT, httponly=True, samesite="strict")
        return response
