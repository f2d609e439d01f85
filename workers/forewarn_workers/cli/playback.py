"""Commands that show the guard at work: `demo` and `replay`."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path

from forewarn_shared import locations
from forewarn_shared.errors import InvalidInput
from forewarn_shared.prompt import printable
from forewarn_shared.settings import Settings
from forewarn_workers.cli.arguments import Commands, add_command, positive
from forewarn_workers.cli.output import counted, print_json, print_note

_KEEP = "use this namespace, and keep what it learns"


def register(commands: Commands) -> None:
    parser = add_command(commands, "demo", demo, ["--url", "--data-dir"], extra="local")
    parser.add_argument("--namespace", metavar="NAME", help=_KEEP)

    parser = add_command(
        commands, "replay", replay, ["--url", "--data-dir", "--json"], extra="local"
    )
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="trace files or folders; - is stdin"
    )
    memory = parser.add_mutually_exclusive_group()
    memory.add_argument("--isolate", action="store_true", help="empty the memory for each file")
    memory.add_argument("--namespace", metavar="NAME", help=_KEEP)
    parser.add_argument("--drift", action="store_true", help="also check for intent drift")
    parser.add_argument(
        "--rules", type=Path, metavar="FILE", help="show what these rules would hit; stores none"
    )
    parser.add_argument("--html", type=Path, metavar="FILE", help="write a report for a browser")
    parser.add_argument("--verdicts", type=Path, metavar="FILE", help="write each step's verdict")
    parser.add_argument(
        "--workers", type=positive, default=1, metavar="N", help="in a stack that replay starts"
    )


def demo(options: argparse.Namespace, settings: Settings) -> None:
    """Watch a small fleet work without the guard, then with it."""
    from forewarn_workers.asking import ask_and_wait
    from forewarn_workers.demo import show

    keep = options.namespace is not None
    if not keep:
        if options.url or options.data_dir:
            raise InvalidInput("--url and --data-dir say where --namespace is kept; add that too")
        settings = settings.model_copy(update={"url": None, "namespace": "demo"})
    starting = "Starting Postgres, Redis and a worker (the first run downloads a 90 MB model)..."
    with _reachable(settings, keep=keep, starting=starting) as live:
        known = ask_and_wait(live, "stats")["mistake_lessons"] if keep else 0
        if known:
            print(f"The namespace holds {counted(known, 'lesson')} already, which may warn too.")
        show(live.url or "", live.namespace)
    if keep:
        print(f"Kept in the namespace {live.namespace}; see it in the console of `forewarn up`.")


def replay(options: argparse.Namespace, settings: Settings) -> None:
    """Play recorded runs through the real pipeline, and report what the guard would have said."""
    from rich.console import Console
    from rich.progress import Progress

    from forewarn_shared.controls.rule_file import read_rules
    from forewarn_workers.cli.replay_files import check_outputs, line_writer, writing
    from forewarn_workers.cli.replay_report import print_report
    from forewarn_workers.replay.page import render
    from forewarn_workers.replay.player import play
    from forewarn_workers.replay.report import Report
    from forewarn_workers.replay.survey import survey

    # Every file is read through first, so that a bad line costs no wait and teaches nothing.
    rules = read_rules(options.rules) if options.rules else []
    traces = survey(options.paths, print_note)
    others = options.rules, options.config, os.environ.get("FOREWARN_CONFIG"), settings.topology
    inputs = [*(trace.path for trace in traces), *(Path(one) for one in others if one)]
    check_outputs({"--verdicts": options.verdicts, "--html": options.html}, inputs)
    watching = {"on_drift": "log"} if options.drift else {"on_drift": "off", "topology": None}
    settings = settings.model_copy(update=watching)
    memory = {"namespace": options.namespace, "isolate": options.isolate}
    report, console = Report(settings, rules), Console(stderr=True)
    with (
        _reachable(settings, keep=options.namespace is not None, workers=options.workers) as live,
        line_writer(options.verdicts) as write_verdicts,
        Progress(console=console, transient=True, disable=not console.is_terminal) as progress,
    ):
        task = progress.add_task("Replaying", total=sum(trace.steps for trace in traces))
        for played in play(traces, live, **memory):
            report.add(played)
            write_verdicts(played.verdict_rows())
            progress.advance(task, len(played.run.steps))
    try:
        if options.html is not None:
            page = render(report, settings, **memory)
            with writing(options.html):
                options.html.write_text(page, "utf-8")
    finally:
        # A long replay is not wasted because the disk filled up meanwhile.
        (print_json if options.json else print_report)(report.summary())
    if options.html is not None and not options.json:
        print(f"\nThe full report is in {printable(str(options.html))}")


@contextlib.contextmanager
def _reachable(
    settings: Settings, *, keep: bool, workers: int = 1, starting: str = ""
) -> Iterator[Settings]:
    """The configured server; else the local stack if memory is to be kept; else a throwaway."""
    if settings.url is not None:
        yield settings
        return
    import forewarn_workers.worker  # noqa: F401  A missing extra is reported before anything starts.
    from forewarn_workers.local import running_urls
    from forewarn_workers.stack import local_stack

    data = locations.data_dir(settings.data_dir) if keep else None
    if data is not None and (urls := running_urls(data)):
        yield settings.model_copy(update={"url": urls[0]})
        return
    if starting:
        print(starting, flush=True)
    with local_stack(settings, data, workers) as stack:
        yield stack.settings
