#!/bin/sh
# Rewrites ops/constraints.txt from the newest versions that pyproject.toml allows.
set -eu
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
"${PYTHON:-python3}" -m pip install --quiet --dry-run --ignore-installed \
    --report "$work/report.json" '.[local,dev]'
"${PYTHON:-python3}" - "$work/report.json" > ops/constraints.txt <<'END'
import json, sys

print("# The versions that `make` installs. Written by ops/release/pin.sh.")
found = [one["metadata"] for one in json.load(open(sys.argv[1], encoding="utf-8"))["install"]]
pins = {one["name"].lower().replace("_", "-"): one["version"] for one in found}
for name in sorted(pins.keys() - {"forewarn"}):
    print(f"{name}=={pins[name]}")
END
