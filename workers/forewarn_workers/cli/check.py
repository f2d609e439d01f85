"""`forewarn check`: loop analysis of saved runs, as a gate for CI. It needs no server."""

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from forewarn_shared.errors import InvalidInput, SettingsError
from forewarn_shared.prompt import printable, shorten
from forewarn_shared.settings import Settings, load_settings, loops
from forewarn_workers.cli.terminal import Commands, add_command, counted, positive, print_json

if TYPE_CHECKING:
    from forewarn import LoopReport

_FAIL_ON = ("looping", "stalled", "alerts", "none")
_DEFAULT_FILES = ("loopguard.yml", "loopguard.yaml")
# Each budget's setting, and the metric that it limits.
_BUDGETS = {
    "max_steps": "total_steps",
    "max_tool_calls": "tool_calls",
    "max_seconds": "seconds",
    "max_tokens": "tokens",
    "max_cost": "cost",
}


def register(commands: Commands) -> None:
    parser = add_command(commands, "check", check, ["--json"])
    parser.set_defaults(own_config=True)
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="trace files or folders; - is stdin"
    )
    parser.add_argument(
        "--fail-on",
        action="append",
        metavar="STATUS",
        help="looping (the default), stalled, alerts or none; repeat it or use commas",
    )
    for name in _BUDGETS:
        parser.add_argument(
            f"--{name.replace('_', '-')}",
            type=float if name in ("max_seconds", "max_cost") else positive,
            metavar="N",
            help="fail if a run goes over this",
        )
    parser.add_argument(
        "--timeline", action="store_true", help="show the steps of each failing run"
    )


def check(options: argparse.Namespace, settings: Settings) -> int:
    """Look for loops in saved runs. Exits with 0 if they pass, 1 if not, and 2 on an error."""
    from forewarn_shared.run.recorded import analyze
    from forewarn_shared.traces import read_runs, trace_files

    settings, fail_on = _configure(options)
    budgets = {name: limit for name in _BUDGETS if (limit := getattr(settings, name))}
    # A run over its budget fails the check, but is not called a loop for it.
    unlimited = settings.model_copy(update=dict.fromkeys(_BUDGETS))
    sources: list[dict[str, Any]] = []
    violations: list[dict[str, Any]] = []
    matched: set[str] = set()
    for path in trace_files(options.paths):
        runs = []
        for recorded in read_runs(path, _note):
            report = analyze(recorded, unlimited)
            over = [
                {"budget": name, "limit": limit, "actual": used}
                for name, limit in budgets.items()
                if (used := round(report.metrics[_BUDGETS[name]], 9)) > limit
            ]
            hits = fail_on & {report.status, *(["alerts"] if report.decisions else [])}
            if not options.json and (hits or over or report.status != "clean"):
                _print_run(path, report, over, bool(hits or over), options.timeline)
            violations += [{"source": str(path), "run_id": report.run_id, **one} for one in over]
            matched |= hits
            runs.append(_describe(report))
        sources.append(
            {"source": str(path), "runs_analyzed": len(runs), "summary": _sum(runs), "runs": runs}
        )
    failed = bool(matched or violations)
    every = [run for source in sources for run in source["runs"]]
    if not every:
        raise InvalidInput("the traces hold no runs, so nothing was checked")
    summary = _sum(every)
    if options.json:
        print_json(
            {
                "summary": summary,
                "fail_on": sorted(fail_on),
                "budgets": budgets,
                "failed": failed,
                "matched_failures": sorted(matched),
                "budget_violations": violations,
                "sources": sources,
            }
        )
    else:
        parts = [f"{summary[status]:,} {status}" for status in ("clean", "stalled", "looping")]
        parts += [f"{counted(len(violations), 'budget')} exceeded"] if violations else []
        verdict = "Failed" if failed else "Passed"
        print(f"{verdict}: {counted(len(every), 'run')} checked; {', '.join(parts)}.")
    return int(failed)


def _configure(options: argparse.Namespace) -> tuple[Settings, set[str]]:
    config, given = options.config, {name: vars(options)[name] for name in _BUDGETS}
    if config is None:
        config = os.environ.get("FOREWARN_CONFIG") or next(
            filter(os.path.isfile, _DEFAULT_FILES), None
        )
        if config in _DEFAULT_FILES:
            _note(f"using {config}")
    named = options.fail_on
    if config is not None and Path(config).suffix in loops.SUFFIXES:
        file = loops.translate(Path(config), for_check=True)
        if file.no_effect:
            _note(f"{config}: no effect here: {', '.join(file.no_effect)}")
        settings = load_settings(config, None, file, **given)
        named = named or file.fail_on
    else:
        settings = load_settings(config, **given)
    fail_on = {
        word.strip()
        for words in (["looping"] if named is None else named)
        for word in words.split(",")
    }
    for word in fail_on.difference(_FAIL_ON):
        raise SettingsError(f"fail-on takes {', '.join(_FAIL_ON)}, not {word!r}")
    # A gate that stalled runs fail cannot be meant to pass looping ones.
    return settings, (fail_on | {"looping"} if "stalled" in fail_on else fail_on) - {"none"}


def _describe(report: "LoopReport") -> dict[str, Any]:
    strongest: dict[str, dict[str, Any]] = {}
    for signal in report.signals:
        if signal["score"] > strongest.setdefault(signal["detector"], signal)["score"]:
            strongest[signal["detector"]] = signal
    return {
        "run_id": report.run_id,
        "status": report.status,
        "steps": report.metrics["total_steps"],
        "tool_calls": report.metrics["tool_calls"],
        "strongest_decision": vars(report.strongest_decision),
        "final_decision": vars(report.final_decision),
        "alerts": list(strongest.values()),
        "metrics": report.metrics,
    }


def _sum(runs: list[dict[str, Any]]) -> dict[str, int]:
    statuses = [run["status"] for run in runs]
    counts = {status: statuses.count(status) for status in ("clean", "looping", "stalled")}
    return {**counts, "with_alerts": sum(bool(run["alerts"]) for run in runs)}


def _print_run(
    path: Path, report: "LoopReport", over: list[dict[str, Any]], failed: bool, timeline: bool
) -> None:
    calls, wasted = counted(report.metrics["tool_calls"], "call"), report.metrics["wasted_calls"]
    name = f"{printable(str(path))}: {shorten(report.run_id, 80)}"
    print(f"{'FAIL' if failed else 'note'}  {name}: {report.status}; {wasted:,} of {calls} wasted")
    action = report.strongest_decision.action
    if first := next((one for one in report.decisions if one["action"] == action), None):
        print(f"      {action} at step {first['step']}: {printable(first['reasons'][0])}")
    for one in over:
        print(f"      {one['budget']} is {one['limit']:,.10g}; it used {one['actual']:,.10g}")
    if timeline and failed:
        print(report.timeline(), end="\n\n")


def _note(text: str) -> None:
    print(f"forewarn: {printable(text)}", file=sys.stderr)
