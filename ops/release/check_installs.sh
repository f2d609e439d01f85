#!/bin/sh
# Installs the committed package as users do, and uses it from outside the checkout.
set -eu
root=$(pwd)
pins="$root/ops/constraints.txt"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

fresh() {
    name=$1
    shift
    echo "== $name"
    "${PYTHON:-python3}" -m venv "$work/$name"
    "$work/$name/bin/python" -m pip install --quiet "$@"
}

"$root/.venv/bin/python" -m build --wheel --outdir "$work" "$root" >/dev/null
wheel=$(echo "$work"/*.whl)
cd "$work"

# Unpinned, so the client meets the newest redis-py.
fresh plain "$wheel"
for command in up demo worker rebuild; do
    plain/bin/forewarn $command 2>&1 | grep 'pip install "forewarn\[' >/dev/null
done

fresh from-wheel --constraint "$pins" "$wheel[local]"
from-wheel/bin/forewarn up --data-dir "$work/data" -- plain/bin/python -c '
from forewarn import SyncGuard
with SyncGuard(deadline=20) as guard:
    guard.run().record_step(tool="bash", args={"command": "make"}, ok=False, output="no rule")
    guard.record("restart the queue", "jobs were lost")
    assert guard.settle()
    assert guard.before_step(tool="bash", args={"command": "make"}).warnings
    assert guard.before_step("reboot the queue").warnings
    assert not guard.metrics()["counters"]["internal_errors_total"]
'

# The client beside each framework, unpinned.
for pair in langchain:langchain openai-agents:openai_agents pydantic-ai:pydantic_ai mcp:mcp; do
    extra=${pair%:*}
    fresh "$extra" "$wheel[$extra]"
    "$extra/bin/python" -c "import forewarn.integrations.${pair#*:}"
    test "$("$extra/bin/python" -m pip freeze | grep '^redis=')" = "$(plain/bin/python -m pip freeze | grep '^redis=')"
done
mcp/bin/forewarn-mcp --print-config >/dev/null
plain/bin/forewarn-hook --help >/dev/null

url=$(from-wheel/bin/python -c 'import pathlib, sys; print(pathlib.Path(sys.argv[1]).as_uri())' "$root")
# With a host, because older versions of pip refuse a file URL that has none.
fresh from-git "forewarn[local] @ git+file://localhost${url#file://}"
from-git/bin/forewarn demo | grep 'Failed calls'

# An environment of its own, because spaCy imports torch wherever it is installed.
fresh with-torch --constraint "$pins" "$wheel[local,torch]" pytest pytest-asyncio pytest-timeout torch==2.13.0
cd "$root"
"$work/with-torch/bin/python" -c 'import sentence_transformers'
"$work/with-torch/bin/python" -m pytest -q tests/meaning/test_torch_backend.py
