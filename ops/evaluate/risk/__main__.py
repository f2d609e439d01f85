"""Usage: PYTHONPATH=ops python -m evaluate.risk TRACES.jsonl... [--write] [--verdicts FILE]"""

import argparse
import json
from pathlib import Path

from evaluate.risk.figures import Verdict, calibration_table, figures_table, judge
from evaluate.risk.fitting import collect, fit
from evaluate.risk.simulation import read_runs
from forewarn_shared.risk import weights
from forewarn_shared.risk.model import Model
from forewarn_shared.settings import load_settings


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="evaluate.risk", description="Fit and measure the weights."
    )
    parser.add_argument("traces", type=Path, nargs="+", help="one file for each environment")
    parser.add_argument("--write", action="store_true", help="replace the shipped weights")
    parser.add_argument("--verdicts", type=Path, help="save the verdicts of the fitted weights")
    options = parser.parse_args()
    settings = load_settings()

    runs = {path.stem: read_runs(path) for path in options.traces}
    examples = {name: collect(file) for name, file in runs.items()}
    model = fit(list(examples.values()))
    if options.write:
        Path(weights.__file__).write_text(weights_module(model), encoding="utf-8")
    verdicts = {name: judge(file, model, settings) for name, file in runs.items()}
    report(f"Fitted on every file, warn_risk {settings.warn_risk}", verdicts)
    if options.verdicts:
        save(verdicts, options.verdicts)
    if len(runs) > 1:
        for name, file in runs.items():
            others = [rows for other, rows in examples.items() if other != name]
            verdicts[name] = judge(file, fit(others), settings)
        report("Each file scored by weights fitted on the others", verdicts)


def report(title: str, verdicts: dict[str, list[Verdict]]) -> None:
    print(title, figures_table(verdicts), calibration_table(verdicts), sep="\n\n", end="\n\n")


def save(verdicts: dict[str, list[Verdict]], path: Path) -> None:
    with path.open("w", encoding="utf-8") as lines:
        for call, risk, cited, _ in (verdict for file in verdicts.values() for verdict in file):
            row = {"run_id": call.run_id, "step": call.step, "risk": risk}
            print(json.dumps(row | {"warned": cited is not None, "cited_error": cited}), file=lines)


def weights_module(model: Model) -> str:
    parts = ['"""Written by ops/evaluate/risk. An input that is not listed has no weight."""\n']
    for title, fitted in model._asdict().items():
        rows = "".join(f'    "{name}": {weight},\n' for name, weight in fitted.items())
        parts.append(f"{title.upper()} = {{\n{rows}}}\n")
    return "\n".join(parts)


if __name__ == "__main__":
    main()
