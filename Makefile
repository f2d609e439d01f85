PYTHON ?= python3
BIN := .venv/bin
# The tests start hundreds of processes, and each would compile the source again.
unexport PYTHONDONTWRITEBYTECODE
# The real coding agents that the tests run. They take over a gigabyte, and stay out of the checkout.
export CODING_AGENTS ?= $(HOME)/.cache/forewarn-agents
OTHER_AGENTS := @google/gemini-cli@0.72.0 opencode-ai@1.19.5
CI_AGENTS := @anthropic-ai/claude-code@2.1.358 @openai/codex@0.177.3
PYTEST := $(BIN)/python -m pytest -q --tb=short --numprocesses 2 --dist loadfile
# These start stacks of their own to break or to upgrade, or drive other people's programs.
SYSTEM_TESTS := $(addprefix tests/,coding_agents compatibility deployment faults local web/console)
NPM_INSTALL := npm install --prefix "$(CODING_AGENTS)" --save-exact --no-package-lock --no-audit --no-fund

.PHONY: agents test-agents bench chaos demo docs surface test test-system lint test-installs

demo: .venv/.with-local
	@$(BIN)/forewarn demo

test: .venv/.with-dev
	$(PYTEST) $(addprefix --ignore=,$(SYSTEM_TESTS))

test-system: .venv/.with-dev
	$(PYTEST) $(SYSTEM_TESTS)

# With these installed, `make test-system` runs the real Claude Code and Codex.
agents:
	$(NPM_INSTALL) $(CI_AGENTS)

test-agents: .venv/.with-dev
	$(NPM_INSTALL) $(CI_AGENTS) $(OTHER_AGENTS)
	ALL_CODING_AGENTS=1 $(BIN)/python -m pytest -q tests/coding_agents

lint: .venv/.with-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Ingest, and the end of the soak, need recorded runs: make bench TRACES=folder
bench: .venv/.with-local .venv-peer/.installed
	PYTHONPATH=ops $(BIN)/python -m bench $(if $(TRACES),--traces "$(TRACES)") $(ARGS)

.venv-peer/.installed:
	PYTHON=$(PYTHON) sh ops/bench/install_peer.sh .venv-peer
	@touch $@

chaos: .venv/.with-local
	PYTHONPATH=ops $(BIN)/python -m chaos $(ARGS)

# Writes docs/reference.md from the code.
docs: .venv/.with-dev
	PYTHONPATH=ops $(BIN)/python -m release.reference

# Records the public surface, which a test then holds.
surface: .venv/.with-dev
	PYTHONPATH=ops $(BIN)/python -m release.surface $(ARGS)

# Follows the quick start, and installs the package in the ways that users do, each time afresh.
test-installs: .venv/.with-dev
	$(BIN)/python ops/release/check_quick_start.py
	PYTHON=$(PYTHON) sh ops/release/check_installs.sh

.venv/.with-%: pyproject.toml ops/constraints.txt
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Forewarn needs Python 3.11 or later; try make PYTHON=python3.11")'
	@echo "Installing into .venv (a minute or two, once)..."
	@test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	@$(BIN)/python -m pip install --quiet --constraint ops/constraints.txt --editable '.[local,$*]'
	@touch $@
