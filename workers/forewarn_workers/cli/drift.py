"""`forewarn drift`: what each agent's profile has learned, and what was made of one run."""

import argparse
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.settings import Settings
from forewarn_workers.cli.terminal import (
    CLIENT,
    Commands,
    add_command,
    counted,
    print_json,
    print_table,
)


def register(commands: Commands) -> None:
    parser = add_command(commands, "drift", drift, CLIENT)
    parser.add_argument("--agent", metavar="NAME", help="only this agent")
    what = parser.add_mutually_exclusive_group()
    what.add_argument("--run", dest="run_id", metavar="ID", help="show this run's audit entries")
    what.add_argument("--reset", action="store_true", help="forget what was learned")


def drift(options: argparse.Namespace, settings: Settings) -> None:
    """Show or reset the drift profiles, or show the drift of one run."""
    from forewarn_workers.runtime.requests import ask_and_wait

    if options.reset:
        answer = ask_and_wait(settings, "drift_reset", {"agent": options.agent})
        if options.json:
            print_json(answer)
        else:
            print(f"Forgot {counted(answer['runs_forgotten'], 'run')}.")
    elif options.run_id is not None:
        entries = ask_and_wait(settings, "drift_run", {"run": options.run_id})["entries"]
        entries = [one for one in entries if options.agent in (None, one["agent_id"])]
        if not entries:
            raise InvalidInput(f"run {options.run_id} has no drift entries in {settings.namespace}")
        (print_json if options.json else _print_entries)(entries)
    else:
        profiles = ask_and_wait(settings, "drift_profiles", {"agent": options.agent})["profiles"]
        (print_json if options.json else _print_profiles)(profiles)


def _figure(value: float | None) -> str:
    return "-" if value is None else f"{value:.2f}"


def _print_profiles(profiles: list[dict[str, Any]]) -> None:
    if not profiles:
        print("No drift profiles. Set on_drift, or give a topology; see docs/loops.md.")
        return
    header = ("topology", "agent", "runs", "flagged", "good", "mean", "spread", "threshold")
    rows = [
        (
            " ".join(filter(None, (one["topology"], one["version"]))) or "-",
            *(one[key] for key in ("agent", "runs", "flagged_runs", "good_runs")),
            *(_figure(one[key]) for key in ("mean_drift", "std_drift", "learned_threshold")),
        )
        for one in profiles
    ]
    print_table([header, *rows], "<<>>>>>>")


def _print_entries(entries: list[dict[str, Any]]) -> None:
    rows: list[tuple[object, ...]] = [
        ("step", "agent", "event", "distance", "score", "threshold", "action", "")
    ]
    for entry in entries:
        found = entry.get("intent_drift", {})
        source = found.get("source_step")
        rows.append(
            (
                *(entry[key] for key in ("step", "agent_id", "event")),
                *(_figure(found.get(key)) for key in ("distance", "score", "threshold")),
                found.get("action_taken") or "-",
                "" if source is None else f"hijacked from step {source} ({found['evidence']})",
            )
        )
    print_table(rows, "><<>>><<")
