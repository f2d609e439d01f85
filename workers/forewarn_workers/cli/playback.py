"""Commands that show the guard at work: `demo` and `replay`."""

import argparse
import contextlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from forewarn_shared import addresses
from forewarn_shared.errors import InvalidInput
from forewarn_shared.prompt import printable, shorten
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    Commands,
    add_command,
    counted,
    positive,
    print_json,
    print_note,
    print_table,
)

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
    from forewarn_workers.demo import show as play_demo
    from forewarn_workers.runtime.requests import ask_and_wait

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
        play_demo(live.url or "", live.namespace)
    if keep:
        print(f"Kept in the namespace {live.namespace}; see it in the console of `forewarn up`.")


def replay(options: argparse.Namespace, settings: Settings) -> None:
    """Play recorded runs through the real pipeline, and report what the guard would have said."""
    from rich.console import Console
    from rich.progress import Progress

    from forewarn_shared.controls.rules import read_rules
    from forewarn_workers.cli.replay_files import check_outputs, line_writer, writing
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
    from forewarn_workers.local.stack import local_stack

    data = addresses.data_dir(settings.data_dir) if keep else None
    if data is not None and (urls := running_urls(data)):
        yield settings.model_copy(update={"url": urls[0]})
        return
    if starting:
        print(starting, flush=True)
    with local_stack(settings, data, workers) as stack:
        yield stack.settings


# A replay's summary, for reading.


_MOST_SHOWN = 5


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"


def print_report(summary: dict[str, Any]) -> None:
    from forewarn_workers.replay.report import conclusion

    total, before = summary["total"], summary.get("replayed_before", {})
    if skipped := before.get("skipped"):
        print(f"Skipped {counted(skipped, 'run')} that this namespace has from an earlier replay.")
        if not total["runs"]:
            print("Nothing was added.")
            return
    if grown := before.get("grown"):
        print(f"Added only what is new of {counted(grown, 'run')} that it had in part.")
    runs, calls = counted(total["runs"], "run"), counted(total["calls"], "tool call")
    print(f"Replayed {runs} with {calls}, of which {total['failures']:,} failed.")
    if total["warnings"]:
        print(
            f"The guard warned before {counted(total['warnings'], 'call')}. "
            f"{total['came_true']:,} of those then failed "
            f"({_share(total['came_true'], total['warnings'])}), which is "
            f"{_share(total['came_true'], total['failures'])} of all failures."
        )
        print(
            f"False alarms: {total['false_alarms']:,}. The block policy would have refused "
            f"{counted(total['blocked'], 'call')}, of which {total['blocked_good']:,} worked."
        )
    else:
        print("The guard gave no warning.")
    if total["briefed_runs"] or total["hints"]:
        briefed, hints = counted(total["briefed_runs"], "run"), counted(total["hints"], "hint")
        print(f"It would have briefed {briefed} at the start, and given {hints} after a failure.")
    if total["stopped"]:
        unknown = total["stopped_unknown"]
        print(
            f"Loop detection would have paused or stopped {counted(total['stopped'], 'run')} "
            f"({total['stopped_good']:,} went on to succeed"
            f"{f', {unknown:,} with no known outcome' if unknown else ''}), "
            f"saving {counted(total['calls_saved'], 'call')}."
        )
    if drift := summary.get("drift"):
        print(
            f"{counted(drift['drifted'], 'run')} drifted, {drift['hijacked']:,} of them hijacked."
        )
    for status, count in summary["statuses"].items():
        if status != "checked":
            print(f"{counted(count, 'review')} had the status {status}.")

    print("\n" + "\n".join(conclusion(summary)))

    if len(summary["files"]) > 1:
        print()
        header = ("file", "runs", "calls", "failed", "warned", "came true", "failures foreseen")
        rows = [
            (
                shorten(name, 40),
                *(one[key] for key in ("runs", "calls", "failures", "warnings")),
                _share(one["came_true"], one["warnings"]),
                _share(one["came_true"], one["failures"]),
            )
            for name, one in summary["files"].items()
        ]
        print_table([header, *rows], "<>>>>>>")

    if summary["causes"]:
        print("\nCauses that most runs met")
    for one in summary["causes"][:_MOST_SHOWN]:
        told = f"{one['briefed']:,} briefed on it, {one['hinted']:,} given a hint"
        print(f"\n  {one['kind']}, in {counted(one['runs'], 'run')}: {told}")
        print(f"    error  {shorten(one['error'], 88)}")
        if one["remedy"]:
            print(f"    fix    {shorten(one['remedy'], 88)}")

    if summary["repeated_failures"]:
        print("\nMost repeated failures")
    for one in summary["repeated_failures"][:_MOST_SHOWN]:
        where = counted(one["runs"], "run")
        print(f"\n  {one['calls']:,} times in {where}, {one['warned']:,} of them warned")
        print(f"    call   {shorten(one['call'], 88)}")
        print(f"    error  {shorten(one['error'], 88) or '(no output)'}")
        if one["fix"]:
            print(f"    fix    {shorten(one['fix'], 88)}")

    for rule in summary.get("rules", ()):
        _print_rule(rule)


def _print_rule(rule: dict[str, Any]) -> None:
    title = f"\nRule {rule['name']} ({rule['policy']})"
    if not rule["tool_calls"]:
        print(f"{title} would have hit nothing: no call is to {shorten(rule['tool'], 40)}.")
        return
    calls = f"{counted(rule['tool_calls'], 'call')} to {shorten(rule['tool'], 40)}"
    worked = f", of which {rule['worked']:,} worked" if rule["calls"] else ""
    print(f"{title} would have hit {rule['calls']:,} of {calls}{worked}.")
    for outcome, hits in rule["outcomes"].items():
        if not (rule["calls"] and hits["of_runs"]):
            continue
        runs = counted(hits["of_runs"], "run" if outcome == "unknown" else f"{outcome} run")
        unknown = " with no known outcome" if outcome == "unknown" else ""
        print(f"  {counted(hits['calls'], 'call')} in {hits['runs']:,} of {runs}{unknown}")
        for one in hits["examples"]:
            print(
                f"    {shorten(one['run_id'], 30)} step {one['step']}: {shorten(one['call'], 88)}"
            )
