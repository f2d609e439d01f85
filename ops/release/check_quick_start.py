"""Follows the README's quick start in a fresh clone, at a terminal, as a new user would.

Its Python is saved as the README says, and its shell blocks run in order. What a `text` block
shows must be printed. The last command is left running, and its link must open the console.
"""

import contextlib
import http.cookiejar
import os
import pty
import re
import signal
import subprocess
import sys
import tempfile
import urllib.request
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).parents[2]
_PATIENCE = 1200


def blocks(readme: str, language: str) -> list[str]:
    section = readme.partition("\n## Quick start\n")[2].partition("\n## ")[0]
    return re.findall(rf"```{language}\n(.*?)```", section, re.DOTALL)


@contextlib.contextmanager
def terminal(script: str, folder: Path) -> Iterator[Iterator[str]]:
    """Gives the lines as they are printed, and presses Ctrl-C at the end."""
    own = {name: value for name, value in os.environ.items() if not name.startswith("FOREWARN_")}
    own |= {"XDG_DATA_HOME": str(folder.parent / "data"), "FOREWARN_HTTP_PORT": "0"}
    ours, theirs = pty.openpty()
    command = ["bash", "-ec", script]
    shell = subprocess.Popen(command, cwd=folder, env=own, stdout=theirs, start_new_session=True)
    os.close(theirs)
    with os.fdopen(ours, encoding="utf-8") as printed:
        try:
            yield printed
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(shell.pid, signal.SIGINT)
            shell.wait(60)


def overview(link: str) -> str:
    cookies = urllib.request.HTTPCookieProcessor(http.cookiejar.CookieJar())
    browser = urllib.request.build_opener(cookies, urllib.request.ProxyHandler({}))
    form, _, ticket = link.partition("?")
    return str(browser.open(form, ticket.encode(), timeout=60).read().decode())


def follow(clone: Path) -> None:
    readme = (clone / "README.md").read_text("utf-8")
    [agent] = blocks(readme, "python")
    (clone / "agent.py").write_text(agent, "utf-8")
    awaited = "".join(blocks(readme, "text")).splitlines()
    with terminal("".join(blocks(readme, "sh")), clone) as printed:
        # Reading a terminal whose program has ended is an error.
        with contextlib.suppress(OSError):
            for line in printed:
                print(line.partition("?ticket=")[0].rstrip())
                awaited = [one for one in awaited if one != line.rstrip()]
                if line.startswith("Console: "):
                    break
        if awaited or not line.startswith("Console: "):
            sys.exit(f"The quick start did not print {awaited or 'a link to the console'}.")
        if "command not found" not in overview(line.split()[1]):
            sys.exit("The console does not show the agent's failure.")


if __name__ == "__main__":
    signal.signal(signal.SIGALRM, lambda *_: sys.exit("The quick start did not end."))
    signal.alarm(_PATIENCE)
    with tempfile.TemporaryDirectory() as scratch:
        subprocess.run(["git", "clone", "--quiet", ROOT, f"{scratch}/forewarn"], check=True)
        follow(Path(scratch, "forewarn"))
