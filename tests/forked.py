"""Runs a command in a process of its own, forked from one that has done the imports already.

Importing takes a second or two, and most commands a tenth of that.
"""

import atexit
import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

_FORKS = multiprocessing.get_context("forkserver")
_FORKS.set_forkserver_preload(
    [
        __name__,
        "asyncpg",
        "forewarn",
        "forewarn_workers.cli",
        "forewarn_workers.cli.operating",
        "forewarn_workers.operate.requests",
        "sqlalchemy.dialects.postgresql.asyncpg",
    ]
)


def forewarn(*arguments, env=None, cwd=None, stdin=None, timeout=None):
    """As `subprocess.run` gives it, with both outputs as text."""
    words = [*map(str, arguments)]
    with tempfile.TemporaryDirectory() as folder:
        streams = [stdin.name if stdin else os.devnull, f"{folder}/out", f"{folder}/err"]
        start = words, os.environ | (env or {}), cwd or Path.cwd(), streams
        process = _FORKS.Process(target=_main, args=start)
        process.start()
        try:
            process.join(timeout)
            if process.exitcode is None:
                raise subprocess.TimeoutExpired(words, timeout)
        finally:
            process.terminate()
            process.join()
        out, err = (Path(name).read_text() for name in streams[1:])
    return subprocess.CompletedProcess(words, process.exitcode, out, err)


def _main(words, environment, folder, streams):
    from forewarn_workers.cli import main

    os.environ.clear()
    os.environ.update(environment)
    os.chdir(folder)
    time.tzset()
    tempfile.tempdir = None
    for number, name in enumerate(streams):
        os.dup2(os.open(name, os.O_WRONLY | os.O_CREAT if number else os.O_RDONLY), number)
    sys.stdin = os.fdopen(0, closefd=False)
    sys.argv = ["forewarn", *words]
    try:
        sys.exit(main())
    finally:
        atexit._run_exitfuncs()
