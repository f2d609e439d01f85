"""`forewarn explain` and `forewarn benchmark`: why a step is judged as it is, and how well."""

import argparse
import dataclasses
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.prompt import shorten, times
from forewarn_shared.settings import Settings
from forewarn_workers.cli.briefing import add_context, context_in
from forewarn_workers.cli.terminal import (
    CLIENT,
    Commands,
    add_command,
    counted,
    print_json,
    print_note,
    print_table,
)

_MOST_WRONG = 20


def register(commands: Commands) -> None:
    parser = add_command(commands, "explain", explain, CLIENT)
    parser.add_argument(
        "action", metavar="ACTION", help="prose; with --tool, a command or JSON arguments"
    )
    parser.add_argument("--tool", metavar="NAME", help="review it as a call of this tool")
    add_context(parser)

    parser = add_command(commands, "benchmark", benchmark, ["--json"], extra="server")
    parser.add_argument(
        "path", type=Path, metavar="PAIRS", help="JSON Lines: recorded, proposed, expect"
    )


def explain(options: argparse.Namespace, settings: Settings) -> None:
    """Show what a new run would be told about a step, and the evidence for it."""
    from forewarn_workers.operate.explaining import call_arguments, explanation

    context = context_in(options)
    action, args = options.action, None
    if options.tool is not None:
        action, args = None, call_arguments(options.action)
    found = explanation(settings, action, options.tool, args, context)
    (print_json if options.json else _print_explanation)(found)


def _print_explanation(found: dict[str, Any]) -> None:
    status = found["status"] + (f": {found['reason']}" if found["reason"] else "")
    print(
        f"Risk {found['risk']:.2f}, with {counted(len(found['warnings']), 'warning')} ({status})."
    )
    for one in found["warnings"]:
        if one["rule"]:
            print(f"\nRule {one['rule']}, policy {one['rule_policy']}")
            print_table([("calls", one["trigger"]), ("advice", one["feedback"])], "<<", indent=2)
            continue
        seen = f"failed {times(one['frequency'])} in {counted(one['runs'], 'run')}"
        seen += (
            f", worked {times(one['successes'])}, last failed {one['last_seen']:%Y-%m-%d %H:%M} UTC"
        )
        kind = "Incident" if one["incident"] else "Lesson"
        print(f"\n{kind} {one['lesson_id']}, confidence {one['confidence']:.2f}")
        parts = [
            (name, one[name]) for name in ("trigger", "feedback", "outcome", "fix") if one[name]
        ]
        print_table(
            [(name, shorten(text, 300)) for name, text in [*parts, ("evidence", seen)]],
            "<<",
            indent=2,
        )
    for one in found.get("causes", ()):
        print(f"\nCause {one['id']}: {one['kind']}, met in {counted(one['runs'], 'run')}")
        said = [(name, shorten(one[name], 300)) for name in ("error", "remedy") if one[name]]
        print_table(said, "<<", indent=2)
    for one in found["reinforcements"]:
        print(f"\nWorked before: {shorten(one['trigger'], 200)}")
        print(f"  {shorten(one['recommendation'], 200)}")
    for one in found["related"]:
        print(f"\nRelated, but not the same: {shorten(one['trigger'], 200)}")
        print(f"  {shorten(one['difference'], 200)}")
    if found["counts"]:
        print()
        rows = [(one["feature"], one["failed"], one["worked"]) for one in found["counts"]]
        print_table([("runs that used", "failed", "worked"), *rows], "<>>")
    if found["weighed"]:
        print()
        rows = [(name, f"{value:+.2f}") for name, value in found["weighed"].items()]
        print_table([("what moved the risk most", "log-odds"), *rows], "<>")


def benchmark(options: argparse.Namespace, settings: Settings) -> None:
    """Score merging and retrieval on your own labelled pairs, with the real model."""
    from forewarn_workers.embedders import load_embedder
    from forewarn_workers.meaning import Matcher
    from forewarn_workers.meaning.benchmark import score_pairs

    pairs = list(_read_pairs(options.path))
    result = score_pairs(Matcher(load_embedder(settings), settings), pairs)
    if options.json:
        print_json(dataclasses.asdict(result))
        return
    print(f"{counted(result.pairs, 'pair')}, with {settings.embedding_model}\n")
    scores = {"retrieval": result.retrieval, "merge": result.merge}
    rows = [
        (name, *(f"{one:.3f}" for one in vars(score).values())) for name, score in scores.items()
    ]
    print_table([("", "precision", "recall", "F1"), *rows], "<>>>")
    if result.wrong_retrievals:
        print()
        wrong = [
            (
                "missed" if pair.expected_same else "warned",
                *(shorten(text, 44) for text in (pair.recorded, pair.proposed)),
            )
            for pair in result.wrong_retrievals[:_MOST_WRONG]
        ]
        print_table([("wrongly", "recorded", "proposed"), *wrong], "<<<")


def _read_pairs(path: Path) -> Iterator[tuple[str, str, bool]]:
    from forewarn_shared.traces.documents import read_documents
    from forewarn_shared.traces.reader import read_text

    found = False
    for document in read_documents(read_text(path, print_note), str(path), print_note):
        pair = document.value if isinstance(document.value, dict) else {}
        texts = [pair.get("recorded"), pair.get("proposed")]
        expect = str(pair.get("expect")).strip().lower()
        if not all(isinstance(text, str) and text.strip() for text in texts):
            raise InvalidInput(
                f'{path} line {document.line}: a pair needs "recorded" and "proposed"'
            )
        if expect not in ("same", "different"):
            raise InvalidInput(
                f'{path} line {document.line}: "expect" must be "same" or "different"'
            )
        found = True
        yield pair["recorded"], pair["proposed"], expect == "same"
    if not found:
        raise InvalidInput(f"{path} holds no pairs")
