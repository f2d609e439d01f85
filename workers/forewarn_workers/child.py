"""The far end of `stack.WorkerProcess`: settings come in on standard input, one line goes out."""

import os
import signal
import socket
import sys
import threading

from forewarn_shared.errors import ForewarnError
from forewarn_shared.settings import Settings
from forewarn_workers.local.stack import READY
from forewarn_workers.runtime.logs import configure_logs
from forewarn_workers.worker import serve


def _stop_with_parent() -> None:
    while os.read(0, 1024):
        pass
    os.kill(os.getpid(), signal.SIGTERM)


def main() -> None:
    settings = Settings.model_validate_json(sys.stdin.buffer.readline())
    threading.Thread(target=_stop_with_parent, daemon=True).start()
    # Whatever a library prints must not be taken for our answer.
    answer = os.fdopen(os.dup(1), "w", encoding="utf-8")
    os.dup2(2, 1)
    configure_logs(settings)
    descriptor, *roles = sys.argv[1:]
    listener = None if descriptor == "-" else socket.socket(fileno=int(descriptor))
    try:
        serve(settings, roles, lambda: print(READY, file=answer, flush=True), listener)
    except ForewarnError as error:
        print(error, file=answer, flush=True)
        sys.exit(1)


if __name__ == "__main__":
    main()
