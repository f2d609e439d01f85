import os
import pty
import subprocess
import sys

import httpx2


def test_at_a_terminal_up_prints_a_link_that_signs_in(tmp_path):
    ours, theirs = pty.openpty()
    command = [sys.executable, "-P", "-m", "forewarn_workers.cli", "up", "--data-dir", tmp_path]
    up = subprocess.Popen(command, stdout=theirs, env=os.environ | {"FOREWARN_HTTP_PORT": "0"})
    os.close(theirs)
    with os.fdopen(ours, encoding="utf-8") as terminal, httpx2.Client(trust_env=False) as browser:
        try:
            link = next(line for line in terminal if line.startswith("Console: ")).split()[1]
            form, _, ticket = link.partition("?ticket=")
            assert ticket in browser.get(link, timeout=60).text
            home = browser.post(form, data={"ticket": ticket}, follow_redirects=True, timeout=60)
            assert "<h1>Overview</h1>" in home.text
        finally:
            up.terminate()
            up.wait(60)
