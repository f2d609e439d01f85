"""A replay's summary, for reading."""

from typing import Any

from forewarn_shared.prompt import shorten
from forewarn_workers.cli.output import counted, print_table

_MOST_SHOWN = 5


def _share(part: int, whole: int) -> str:
    return f"{part / whole:.0%}" if whole else "-"


def print_report(summary: dict[str, Any]) -> None:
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
