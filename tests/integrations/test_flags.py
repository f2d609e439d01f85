import json
import subprocess
import sys

import pytest


@pytest.mark.parametrize("module", ["claude_code", "mcp"])
def test_both_commands_take_the_same_settings_and_only_in_full(module):
    def run(*flags):
        command = [sys.executable, "-m", f"forewarn.integrations.{module}", "--print-config"]
        return subprocess.run([*command, *flags], capture_output=True, text=True)

    flags = "--namespace=shop", "--source=desk", "--policy=block", "--on-loop=raise"
    printed = str(json.loads(run(*flags).stdout))
    assert all(flag in printed for flag in flags)
    assert "unrecognized arguments" in run("--pol=block").stderr
