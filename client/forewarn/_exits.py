"""Lets buffered events out of a process that SIGTERM ends, which runs no `atexit` function."""

import os
import signal
import sys
import threading
from collections.abc import Callable

_before_exit: list[Callable[[], bool]] = []


def is_pool_worker() -> bool:
    """Whether this is a daemon process, which its parent kills as soon as it has the results."""
    processes = sys.modules.get("multiprocessing.process")
    return processes is not None and bool(processes.current_process().daemon)


def drain_on_sigterm(drain: Callable[[], bool]) -> None:
    """Only where the host has no handler. One that it sets later replaces this one.

    `drain` returns False if it cannot run just now, and has arranged for the signal to come again.
    """
    # A handler waits for a long call into C to return, and the pool's parent would wait with it.
    if is_pool_worker() or "--multiprocessing-fork" in sys.orig_argv:
        return
    is_main = threading.current_thread() is threading.main_thread()
    if is_main and signal.getsignal(signal.SIGTERM) is signal.SIG_DFL:
        _before_exit[:] = [drain]
        signal.signal(signal.SIGTERM, _on_sigterm)


def _on_sigterm(number: int, _: object) -> None:
    # A host may call the handler that it found, and then the end is for the host to decide.
    if signal.getsignal(number) is _on_sigterm and _before_exit[0]():
        signal.signal(number, signal.SIG_DFL)
        os.kill(os.getpid(), number)


def _after_fork() -> None:
    if signal.getsignal(signal.SIGTERM) is _on_sigterm:
        signal.signal(signal.SIGTERM, signal.SIG_DFL)


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
