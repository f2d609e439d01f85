"""The files that a replay writes. They are checked before it starts, and untouched until then."""

import contextlib
import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TextIO

from forewarn_shared.errors import InvalidInput
from forewarn_shared.traces import read_runs
from forewarn_shared.traces.reader import STANDARD_INPUT


def check_outputs(outputs: Mapping[str, Path | None], inputs: Sequence[Path]) -> None:
    """`outputs` are by their flags."""
    taken = {_identity(path): f"the input {path}" for path in inputs}
    for flag, path in outputs.items():
        if path is None:
            continue
        with writing(path):
            if other := taken.get(_identity(path.absolute())):
                raise InvalidInput(f"{flag} would overwrite {other}")
            # As in `--html *.jsonl`, where the file's name was left out.
            if path.is_file() and _holds_runs(path.absolute()):
                raise InvalidInput(f"{flag} would overwrite {path}, which holds recorded runs")
            _try_writing(path)
            taken[_identity(path.absolute())] = f"the file of {flag}"


@contextlib.contextmanager
def writing(path: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InvalidInput(f"cannot write {path}: {error.strerror}") from None


@contextlib.contextmanager
def line_writer(path: Path | None) -> Iterator[Callable[[Iterable[object]], None]]:
    """Writes JSON Lines as they come, or nothing without a path."""
    if path is None:
        yield lambda _: None
        return

    file: TextIO | None = None

    def write(rows: Iterable[object]) -> None:
        nonlocal file
        with writing(path):
            # Opened late, so that a replay which cannot start leaves an earlier file as it was.
            file = file or path.open("w", encoding="utf-8")
            file.writelines(json.dumps(row) + "\n" for row in rows)

    try:
        yield write
    finally:
        if file is not None:
            with writing(path):
                file.close()


def _identity(path: Path) -> object:
    """The same for every name of a file, hard links and standard input included."""
    try:
        found = os.fstat(0) if path == STANDARD_INPUT else path.stat()
    except OSError:
        return os.path.realpath(path)
    return found.st_dev, found.st_ino


def _holds_runs(path: Path) -> bool:
    try:
        return any(True for _ in read_runs(path, lambda _: None))
    except InvalidInput:
        return False


def _try_writing(path: Path) -> None:
    if path.is_fifo():  # Its reader would take a close for the end.
        return
    is_new = not path.exists()
    path.open("a").close()
    if is_new:
        path.resolve().unlink()
