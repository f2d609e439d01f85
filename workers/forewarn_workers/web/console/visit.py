"""One request of a signed-in operator. Pages reach the memory through this, and so only theirs."""

import hashlib
import hmac
import json
import time
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from importlib.resources import files
from typing import Any
from urllib.parse import quote, unquote, urlencode

from markupsafe import escape
from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.errors import InvalidInput
from forewarn_shared.prompt import shorten
from forewarn_shared.settings import Settings
from forewarn_shared.wire.feed import Position
from forewarn_workers.feed.lease import Lease, leased
from forewarn_workers.pages.templating import environment, stylesheet
from forewarn_workers.store import namespaces
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Lock, Namespace
from forewarn_workers.web.access import Caller

# Pages, and the addresses by which they refer to each other.


ROOT = "/console"
STYLE = str(stylesheet()) + files(__package__).joinpath("console.css").read_text("utf-8")

_UNITS = ("d", 86_400), ("h", 3600), ("min", 60)


def url(path: str = "", /, **query: Any) -> str:
    """Names go in the query, where no character of theirs can change the path."""
    given = {name: value for name, value in query.items() if value not in (None, "")}
    return f"{ROOT}{path}?{urlencode(given, errors='replace')}".removesuffix("?")


def render(template: str, status: int = 200, /, **values: Any) -> HTMLResponse:
    return HTMLResponse(_templates.get_template(f"{template}.html").render(values), status)


def _ago(when: float | str | datetime) -> str | None:
    """`None` where a date says more."""
    when = datetime.fromisoformat(when) if isinstance(when, str) else when
    age = time.time() - (when.timestamp() if isinstance(when, datetime) else when)
    if not -60 < age < 7 * 86_400:
        return None
    fitting = (f"{age // size:.0f} {unit} ago" for unit, size in _UNITS if age >= size)
    return next(fitting, "just now")


def _call_text(step: Mapping[str, Any]) -> str:
    if step.get("tool") is None:
        return str(step.get("action") or "")
    args = step.get("args") or {}
    bare = args.keys() == {"command"} and isinstance(args["command"], str)
    return f"{step['tool']}: {args['command'] if bare else json.dumps(args, ensure_ascii=False)}"


_templates = environment(__package__)
# `exact` is for a form's values, which must come back as they are, hidden characters and all.
_templates.filters.update(ago=_ago, call_text=_call_text, exact=escape)
_templates.globals.update(url=url, style_version=hashlib.sha256(STYLE.encode()).hexdigest()[:12])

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
            empty = Namespace(self.name, Position(0, 0), FEATURES_VERSION, 0, [])
            yield tx, await namespaces.load(tx, self.name) or empty

    def changing(
        self, first: Lock = "lease", *, dry_run: bool = False
    ) -> AbstractAsyncContextManager[Lease]:
        return leased(self.caller.services, self.name, first, dry_run=dry_run)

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
