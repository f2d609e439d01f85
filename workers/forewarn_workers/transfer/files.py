"""Opens files to import, never for writing, and checks the shape of their records."""

import gzip
import io
import json
import sqlite3
import zlib
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TextIO, TypeVar

from pydantic import BaseModel, ValidationError

from forewarn_shared.errors import InvalidInput

M = TypeVar("M", bound=BaseModel)
Tables = dict[str, list[dict[str, Any]]]

_SQLITE, _GZIP = b"SQLite format 3\x00", b"\x1f\x8b"


def _head(path: Path) -> bytes:
    try:
        if path.exists() and not path.is_file():
            raise InvalidInput("is a folder; name its files" if path.is_dir() else "is not a file")
        with path.open("rb") as file:
            return file.read(20)
    except OSError as error:
        raise InvalidInput(f"cannot be read: {error.strerror}") from None


def is_sqlite(path: Path) -> bool:
    return _head(path).startswith(_SQLITE)


@contextmanager
def open_text(path: Path) -> Iterator[TextIO]:
    """Compressed or not, and in UTF-16 too, which is what PowerShell's `>` writes."""
    try:
        with gzip.open(path) if _head(path).startswith(_GZIP) else path.open("rb") as raw:
            encoding = json.detect_encoding(raw.read(4))
            raw.seek(0)
            yield io.TextIOWrapper(raw, encoding)
    except UnicodeError:
        raise InvalidInput("is neither SQLite nor text in UTF-8 or UTF-16") from None
    except (OSError, EOFError, zlib.error) as error:
        raise InvalidInput(f"cannot be read: {error}") from None


def read_tables(path: Path, wanted: Iterable[str]) -> Tables:
    """Those of the wanted tables that an SQLite file has, as of one moment."""
    path = path.resolve()
    # Even a reader leaves files beside a database in WAL mode, unless it is told that none is open.
    at_rest = _head(path)[18:19] == b"\x02" and not Path(f"{path}-wal").exists()
    address = f"{path.as_uri()}?mode=ro{'&immutable=1' if at_rest else ''}"
    try:
        with closing(sqlite3.connect(address, uri=True)) as database:
            database.row_factory = _without_embedding
            database.execute("BEGIN")
            listed = database.execute("SELECT name FROM sqlite_master WHERE type = 'table'")
            present = {row["name"] for row in listed}.intersection(wanted)
            return {name: database.execute(f"SELECT * FROM {name}").fetchall() for name in present}
    except sqlite3.Error as error:
        # The rest of a decoding error quotes the text.
        said = str(error).partition(" with text")[0]
        raise InvalidInput(f"cannot be read as SQLite: {said}") from None


def _without_embedding(cursor: sqlite3.Cursor, row: tuple[Any, ...]) -> dict[str, Any]:
    named = zip((column[0] for column in cursor.description), row, strict=True)
    return {name: value for name, value in named if name != "embedding"}


def records(shape: type[M], rows: object, what: str) -> list[M]:
    if not isinstance(rows, list):
        raise InvalidInput(f"has no list of {what}s")
    return [record(shape, row, f"{what} {number}") for number, row in enumerate(rows, 1)]


def record(shape: type[M], row: object, where: str) -> M:
    try:
        return shape.model_validate(row)
    except ValidationError as error:
        problem = error.errors()[0]
        field = f", {problem['loc'][0]}" if problem["loc"] else ""
        said = problem["msg"] if field else "should be an object"
        raise InvalidInput(f"{where}{field}: {said[0].lower()}{said[1:]}") from None


@dataclass
class Report:
    added: Counter[str] = field(default_factory=Counter)
    already_here: Counter[str] = field(default_factory=Counter)
    # Each is a label and the number of things that it applies to.
    not_carried: Counter[str] = field(default_factory=Counter)
    notes: Counter[str] = field(default_factory=Counter)

    def count(self, noun: str, *, offered: int, added: int) -> None:
        self.added[noun] += added
        self.already_here[noun] += offered - added

    def as_json(self) -> dict[str, dict[str, int]]:
        return {name: dict(+counts) for name, counts in vars(self).items()}
