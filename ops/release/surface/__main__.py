"""Records the public surface. What was recorded before must stay, as users rely on it."""

import argparse
import sys
from pathlib import Path

from release.surface import RECORD, current, recorded

parser = argparse.ArgumentParser(prog="python -m release.surface", description=__doc__)
parser.add_argument("--allow-removals", action="store_true", help="for what was never released")
parser.add_argument(
    "--file", type=Path, default=RECORD, help="default: ops/release/surface/surface.txt"
)
options = parser.parse_args()

now, before = current(), recorded(options.file) if options.file.exists() else set()
for sign, changed in ("+", now - before), ("-", before - now):
    sys.stdout.writelines(f"{sign} {line}\n" for line in sorted(changed))
if before - now and not options.allow_removals:
    sys.exit("Not recorded: bring back the lines marked -, or pass --allow-removals.")
options.file.write_text("".join(f"{line}\n" for line in sorted(now)), "utf-8")
