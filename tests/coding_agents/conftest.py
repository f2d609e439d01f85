import os

import pytest

from coding_agents.programs import PROGRAMS

IN_CI = ("claude-code", "codex")


@pytest.fixture(params=PROGRAMS)
def program(request, tmp_path, stack, namespace):
    """A real coding agent. Its `install()` joins it to the test's namespace."""
    if request.param not in IN_CI and not os.environ.get("ALL_CODING_AGENTS"):
        pytest.skip("it is slow to start; run `make test-agents`")
    # A busy machine must not turn a review into a miss.
    program = PROGRAMS[request.param](tmp_path / "home", FOREWARN_DEADLINE="20")

    def install():
        joining = ["--url", stack.settings.url, "--namespace", namespace]
        result = program.forewarn("install", program.name, "--yes", *joining)
        assert result.returncode == 0, result.stderr
        program.approves_hooks = True

    program.install = install
    return program
