"""Pages, and the addresses by which they refer to each other."""

import hashlib
import json
import time
from collections.abc import Mapping
from datetime import datetime
from importlib.resources import files
from typing import Any
from urllib.parse import urlencode

from markupsafe import escape
from starlette.responses import HTMLResponse

from forewarn_workers.pages.templating import environment, stylesheet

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
