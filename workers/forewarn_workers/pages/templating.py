"""Jinja, set up so that remembered text stays text: escaped, with nothing in it hidden."""

import re
import unicodedata
from datetime import datetime
from importlib.resources import files
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from forewarn_shared.prompt import shorten, times
from forewarn_shared.review import moment
from forewarn_workers.pages import charts

# All but plain ASCII, line ends, and the two joiners that some scripts and emoji are spelt with.
_UNUSUAL = re.compile(r"[^ -~\t\n\r\u200c\u200d]")


def stylesheet() -> Markup:
    return Markup(files(__package__).joinpath("style.css").read_text("utf-8"))


def environment(package: str) -> Environment:
    """For the folder `templates` of that package."""
    made = Environment(
        loader=PackageLoader(package),
        autoescape=True,
        undefined=StrictUndefined,
        finalize=_shown,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    made.filters.update(
        number="{:,}".format,
        percent="{:.0%}".format,
        counted=_counted,
        shorten=shorten,
        times=times,
        utc=_utc,
    )
    made.globals.update(
        Series=charts.Series,
        bar_chart=charts.bar_chart,
        line_chart=charts.line_chart,
        meter=charts.meter,
    )
    return made


def _shown(value: Any) -> Any:
    """A model reads the characters that a browser hides or obeys, so a person must see them."""
    if isinstance(value, str) and not isinstance(value, Markup):
        return _UNUSUAL.sub(_spelt_out, value)
    return "" if value is None else value


def _spelt_out(found: re.Match[str]) -> str:
    hidden = unicodedata.category(found[0]) in ("Cc", "Cf", "Cs")
    return f"⟨U+{ord(found[0]):04X}⟩" if hidden else found[0]


def _counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def _utc(when: float | str | datetime, form: str = "%Y-%m-%d %H:%M") -> str:
    if isinstance(when, str):
        when = datetime.fromisoformat(when)
    return format(when if isinstance(when, datetime) else moment(when), form)
