"""Writes docs/reference.md from the commands, settings, figures and metrics in the code."""

import argparse
import inspect
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Literal, get_args, get_origin

from forewarn_shared.activity.figures import FIGURES
from forewarn_shared.settings import Settings
from forewarn_shared.settings.loops import LoopSettings
from forewarn_workers.cli import _parser
from forewarn_workers.monitoring.metrics import FLEET, PREFIX, WORKER

PAGE = Path(__file__).parents[2] / "docs" / "reference.md"

_LAYOUT = """# Reference

`make docs` writes this page from the code.

## Commands

Each is `forewarn COMMAND`, and `--help` gives its options. Commands find the servers through
`--url` and `--database-url`, then the settings, then the local stack. Most take `--namespace` and
`--json`. An error is one line on standard error, with exit status 2.

{commands}

## Settings

Clients and workers share these. An argument or flag wins over a variable (`FOREWARN_` and the name
in capitals), which wins over a TOML file named by `--config`, `config=` or `FOREWARN_CONFIG`. An
unknown name or a bad value is an error. Times are in seconds, and defaults are in brackets.
{settings}

## Figures

The console, `forewarn stats` and the metrics count these alike, over the events that are kept. As a
metric, each has the prefix `{prefix}`.

{figures}

## Metrics

Each name has the prefix `{prefix}`. One that ends in `_total` is a counter. Those that begin with
`worker_` are at a worker's `/metrics`, and the rest at `/metrics/fleet`, labelled by `namespace`
unless other labels are shown or they describe Redis.

{metrics}
"""
# A comment heads a group, and the string under a field describes it.
_IN_SETTINGS = re.compile(r'^    (?:# (.+)|(\w+): .+\n    """(.+)""")$', re.MULTILINE)


def _subcommands(parser: argparse.ArgumentParser) -> dict[str, argparse.ArgumentParser]:
    groups = (one for one in parser._actions if isinstance(one, argparse._SubParsersAction))
    return {name: inner for group in groups for name, inner in group.choices.items()}


def _commands() -> Iterator[str]:
    for name, parser in _subcommands(_parser()).items():
        words = f"{name} {'|'.join(_subcommands(parser))}".strip()
        yield f"- `{words}`: {parser.description}"


def _settings() -> Iterator[str]:
    source = inspect.getsource(Settings) + inspect.getsource(LoopSettings)
    for group, name, meaning in _IN_SETTINGS.findall(source):
        if group:
            yield f"\n### {group}\n"
            continue
        field = Settings.model_fields[name]
        default = "" if field.default in (None, "", (), {}) else str(field.default)
        default = default.lower() if field.annotation is bool else default.removesuffix(".0")
        choices = get_args(field.annotation) if get_origin(field.annotation) is Literal else ()
        others = "/".join(f"`{one}`" for one in choices if one != default)
        given = f" [{default}]" * bool(default) + f" or {others}" * bool(others)
        yield f"- `{name}`{given}: {meaning}"


def _metrics() -> Iterator[str]:
    for metric in (one for one in (*FLEET, *WORKER) if one.name not in FIGURES):
        labels = ",".join(one for one in metric.labels if one != "namespace")
        yield f"- `{metric.name}{f'{{{labels}}}' * bool(labels)}`: {metric.meaning}"


def page() -> str:
    figures = (f"- `{name}`: {one.meaning}" for name, one in FIGURES.items())
    parts = {"commands": _commands(), "settings": _settings(), "metrics": _metrics()}
    joined = {name: "\n".join(lines) for name, lines in (parts | {"figures": figures}).items()}
    return _LAYOUT.format(prefix=PREFIX, **joined)


if __name__ == "__main__":
    PAGE.write_text(page(), "utf-8")
