"""The text of a file, a piece at a time."""

import codecs
import gzip
import io
import sys
import zlib
from collections.abc import Callable, Generator
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import Any

from forewarn._traces.files import STANDARD_INPUT, label
from forewarn_shared.errors import InvalidInput

_CHUNK_BYTES = 2**16


def read_text(path: Path, on_note: Callable[[str], None]) -> Generator[str, None, None]:
    """UTF-8, gzipped if the name ends in `.gz`. Every line ending becomes a line feed."""
    name, line = label(path), 1
    decoder = io.IncrementalNewlineDecoder(codecs.getincrementaldecoder("utf-8-sig")(), True)
    try:
        with _opened(path) as file:
            while chunk := file.read1(_CHUNK_BYTES):
                yield (piece := decoder.decode(chunk))
                line += piece.count("\n")
    except UnicodeDecodeError as error:
        line += error.object.count(b"\n", 0, error.start)
        raise InvalidInput(
            f"{name} line {line} is not UTF-8 text; save it as UTF-8, or unpack it if it is"
            " compressed (a file named .gz is unpacked for you)"
        ) from None
    except EOFError:
        on_note(f"{name}: the gzip data ends early; reading what there is")
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InvalidInput(f"{name} is a damaged gzip file: {error}") from None
    except OSError as error:
        raise InvalidInput(f"cannot read {name}: {error.strerror or error}") from None


def _opened(path: Path) -> AbstractContextManager[Any]:
    if path == STANDARD_INPUT:
        return nullcontext(sys.stdin.buffer)
    return gzip.open(path) if path.suffix.lower() == ".gz" else path.open("rb")
