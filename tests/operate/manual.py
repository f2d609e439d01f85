"""The commands of docs/operations.md, so that the tests run the very text that users copy."""

import os
import re
import subprocess

from support import ROOT


def block(containing):
    page = (ROOT / "docs" / "operations.md").read_text()
    [found] = [one for one in re.findall(r"```sh\n(.*?)```", page, re.DOTALL) if containing in one]
    return found


def run(script, variables, cwd=None):
    done = subprocess.run(
        ["bash", "-ec", script], env=os.environ | variables, cwd=cwd, capture_output=True, text=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def redis_command(containing, **variables):
    """The words that the block hands to redis-cli, which may not be installed."""
    script = "redis-cli() { printf '%s\\0' \"$@\"; }\n" + block(containing)
    return run(script, variables).split("\0")[:-1]
