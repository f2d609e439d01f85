"""One request of a signed-in operator. Pages reach the memory through this, and so only theirs."""

import hashlib
import hmac
import json
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Collection
from contextlib import asynccontextmanager
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from importlib.resources import files
from typing import Any, TypeVar, cast
from urllib.parse import quote, unquote, urlencode

from markupsafe import escape
from starlette.datastructures import ImmutableMultiDict
from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from forewarn_shared.actions import FEATURES_VERSION
from forewarn_shared.activity.figures import FIGURES
from forewarn_shared.activity.wording import call_text
from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.prompt import shorten
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import new_id
from forewarn_shared.wire.feed import Position
from forewarn_workers.feed.lease import DELAYED, Lease, leased
from forewarn_workers.pages.templating import environment, stylesheet
from forewarn_workers.store import facts, namespaces
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Lock, Namespace
from forewarn_workers.web.access import Caller

T = TypeVar("T")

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


def _duration(seconds: float) -> str:
    """Not every way in says how long a call took."""
    fitting = (f"{seconds / size:,.1f} {unit}" for unit, size in _UNITS[1:] if seconds >= size)
    return next(fitting, f"{seconds:.0f} s" if seconds else "–")


def _place(place: str) -> str:
    return ", ".join(one.removeprefix("repo=") for one in place.split("\n")) or "no repository"


def fingerprint(*shown: object) -> str:
    """A form carries this, so that its action applies only to what the page showed."""
    return to_hex(digest(json.dumps(shown, sort_keys=True)))


_templates = environment(__package__)
# `exact` is for a form's values, which must come back as they are, hidden characters and all.
_templates.filters.update(ago=_ago, call_text=call_text, exact=escape)
_templates.filters.update(duration=_duration, place=_place)
_templates.globals.update(new_id=new_id, fingerprint=fingerprint, figures=FIGURES)
_templates.globals.update(url=url, style_version=hashlib.sha256(STYLE.encode()).hexdigest()[:12])

COOKIE = "forewarn_console"
PAGE = 50

_NOTICE = "forewarn_notice"
# What proxies and servers take by default is 8,000 characters or more.
_LONGEST_ADDRESS = 7_000
_LAST_PAGE = 1_000_000


class Fields(ImmutableMultiDict[str, str]):
    """A query, or a form. What is absent is empty."""

    def text(self, name: str) -> str:
        return self.get(name, "").replace("\r\n", "\n")

    def choice(self, name: str, choices: Collection[str]) -> Any:
        if (value := self.text(name)) not in choices:
            raise InvalidInput(f"{name} must be one of {', '.join(filter(None, choices))}")
        return value


@dataclass
class Visit:
    request: Request
    caller: Caller
    fields: Fields
    _is_delayed: bool = False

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

    @cached_property
    def sending(self) -> str:
        """The same whenever one form is sent again with the same values, and only then."""
        fields = [self.actor, self.request.url.path, *sorted(self.fields.multi_items())]
        return f"form-{fingerprint(fields)}" if self.fields.text("once") else new_id()

    async def change(self, work: Callable[[Lease], Awaitable[T]], first: Lock = "lease") -> T:
        """A second sending changes nothing, and gets the first one's result.

        So that is kept for a day. It must be plain JSON, and hold no remembered text.
        """
        sending = self.sending
        async with leased(self.caller.services, self.name, first) as lease:
            if (outcome := await facts.outcome_of(lease.tx, self.name, sending)) is None:
                outcome = {"result": await work(lease)}
                await facts.remember_outcome(lease.tx, self.name, sending, outcome)
        self._is_delayed = lease.is_delayed
        return cast(T, outcome["result"])

    def require_unchanged(self, what: str, *shown: object) -> None:
        if self.fields.text("seen") not in ("", fingerprint(*shown)):
            raise InvalidInput(f"{what} has changed since it was shown; look at it again")

    def as_query(self, path: str, **fields: str) -> Response | None:
        """Leads to an address that holds the form, so that Back and reloading work, if it fits."""
        address = url(path, **fields)
        return RedirectResponse(address, 303) if len(address) <= _LONGEST_ADDRESS else None

    def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        notice = unquote(self.request.cookies.get(_NOTICE, ""))
        response = render(template, status, visit=self, notice=notice, **values)
        if notice:
            response.delete_cookie(_NOTICE, ROOT)
        return response

    def done(self, notice: str, then: str) -> Response:
        """Leads on to a page that says so once, and that is safe to reload."""
        response = RedirectResponse(then, 303)
        said = quote(shorten(notice, 300) + f" {DELAYED}" * self._is_delayed)
        response.set_cookie(_NOTICE, said, 60, path=ROOT, httponly=True, samesite="strict")
        return response
