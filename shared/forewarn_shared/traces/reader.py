"""From a file or a parsed trace to its runs, in whichever known format the content shows."""

import codecs
import gzip
import io
import json
import os
import stat
import sys
import zlib
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import AbstractContextManager, closing, nullcontext
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

from forewarn_shared.errors import InvalidInput
from forewarn_shared.results.envelopes import MAX_DEPTH, is_too_deep
from forewarn_shared.traces import (
    atif,
    chat,
    claude_code,
    codex,
    gemini_cli,
    langsmith,
    loopguard,
    opencode,
    otlp,
    run_format,
    swe_agent,
)
from forewarn_shared.traces.documents import MAX_CHARACTERS, Document, read_documents
from forewarn_shared.traces.recorded import Origin, RecordedRun

# Which files a list of paths stands for.


STANDARD_INPUT = Path("-")
_SUFFIXES = (".jsonl", ".ndjson", ".json", ".traj")
# What coding agents keep beside their transcripts.
_BESIDE = (".meta.json", "sessions-index.json", "tool-results")


def trace_files(paths: Sequence[str]) -> list[Path]:
    """Files as given, and the trace files under each folder in sorted order. Each comes once."""
    files: dict[Path, Path] = {}
    for given in paths:
        for path in _expand(given):
            files.setdefault(path if path == STANDARD_INPUT else Path(os.path.realpath(path)), path)
    return list(files.values())


def label(path: Path) -> str:
    """How a message names the file, on one line and with nothing that a terminal would obey."""
    if path == STANDARD_INPUT:
        return "standard input"
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in str(path))


def _expand(given: str) -> list[Path]:
    if given == "-":
        return [STANDARD_INPUT]
    if not given:
        raise InvalidInput("a trace path is empty")
    # Path("./-") would otherwise equal STANDARD_INPUT.
    path = Path(given).absolute() if Path(given) == STANDARD_INPUT else Path(given)
    try:
        found = sorted(_walk(path)) if stat.S_ISDIR(path.stat().st_mode) else [path]
    except OSError as error:
        raise InvalidInput(f"cannot read {label(Path(error.filename))}: {error.strerror}") from None
    if not found:
        raise InvalidInput(f"{label(path)} holds no trace files ({', '.join(_SUFFIXES)})")
    return found


def _walk(folder: Path) -> Iterator[Path]:
    for path in folder.iterdir():
        if path.name.startswith(".") or path.name.endswith(_BESIDE):
            continue
        if path.is_dir():
            # A link to a folder may lead in a circle.
            if not path.is_symlink():
                yield from _walk(path)
        elif path.name.lower().removesuffix(".gz").endswith(_SUFFIXES) or path.match(opencode.FILE):
            yield path


# The text of a file, a piece at a time.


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


class _Format(Protocol):
    def recognises(self, first: Any) -> bool: ...

    def read(self, documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]: ...


# The more particular come first: several have "steps", and several have "messages".
_FORMATS: tuple[_Format, ...] = (
    atif,
    run_format,
    loopguard,
    otlp,
    langsmith,
    swe_agent,
    codex,
    gemini_cli,
    opencode,
    claude_code,
    chat,
)
_UNKNOWN = (
    "unknown trace format (known: Forewarn, LoopGuard, OpenAI or Anthropic messages, Claude Code,"
    " Codex, Gemini CLI, OpenCode, ATIF, SWE-agent, LangSmith, OTLP JSON)"
)
_LOOK_AHEAD = 100


def read_runs(
    path: Path, on_note: Callable[[str], None], *, lenient: bool = False
) -> Iterator[RecordedRun]:
    """Stream the runs. Damage that leaves the rest usable goes to `on_note`; the rest raises.

    `lenient` is for a coding agent's own file, which nobody will mend: a bad line is only noted.
    """
    short = "stdin" if path == STANDARD_INPUT else label(Path(path.name)).removesuffix(".gz")
    origin = Origin(label(path), short, on_note=on_note, lenient=lenient)
    if path.suffix == ".db":
        origin.unit = "session"
        yield from opencode.read(opencode.sessions_in(path, origin), origin)
    elif lenient and path.suffix == ".jsonl":
        yield from _runs(_sound_lines(path, origin), origin)
    else:
        with closing(read_text(path, on_note)) as pieces:
            yield from _runs(read_documents(pieces, origin.name, on_note), origin)


def _sound_lines(path: Path, origin: Origin) -> Iterator[Document]:
    try:
        with path.open(encoding="utf-8-sig", errors="replace") as file:
            # A line over the limit comes in pieces, none of which is JSON.
            for number, line in enumerate(iter(lambda: file.readline(MAX_CHARACTERS), ""), 1):
                try:
                    yield Document(json.loads(line), number)
                except (ValueError, RecursionError):
                    if line.strip():
                        origin.on_note(f"{origin.name} line {number} is damaged or too long")
    except OSError as error:
        raise InvalidInput(f"cannot read {origin.name}: {error.strerror or error}") from None


def runs_in(document: object, name: str) -> list[RecordedRun]:
    """The runs of a trace that is already parsed. `name` stands in for the file's name."""
    origin = Origin(name, name, "item")
    return list(_runs(_documents(document, origin), origin))


def otlp_traces(document: object, name: str = "OTLP request") -> list[otlp.Trace]:
    """Every trace in an export, as spans, for a reader that gets a trace in several parts."""
    origin = Origin(name, name, "item")
    return otlp.traces(_documents(document, origin), origin)


def _documents(document: object, origin: Origin) -> Iterator[Document]:
    try:
        # Readers then meet only JSON's types; SDKs leave times and ids as objects.
        value = json.loads(json.dumps(document, default=str))
    except (TypeError, ValueError, RecursionError) as error:
        raise origin.error(f"not JSON data ({error})") from None
    for number, item in enumerate(value if isinstance(value, list) else [value], 1):
        if is_too_deep(item):
            raise origin.error(f"JSON is nested beyond the limit of {MAX_DEPTH} levels")
        yield Document(item, number)


def _runs(documents: Iterator[Document], origin: Origin) -> Iterator[RecordedRun]:
    seen: list[Document] = []
    chosen = None
    for document in islice(documents, _LOOK_AHEAD):
        seen.append(document)
        known = next((one for one in _FORMATS if one.recognises(document.value)), None)
        fields = document.value if isinstance(document.value, dict) else {}
        if len(seen) == 1 or known in (loopguard, claude_code, codex):
            chosen = known
        # A later document may tell what a run that calls no tool, or a line of a new type, cannot.
        steps = fields.get("steps")
        may_tell = isinstance(steps, list) or "type" in fields
        if not may_tell or (known and steps != []):
            break
    if not seen:
        raise InvalidInput(f"{origin.name} is empty: it holds no runs; see docs/traces.md")
    if chosen is None:
        raise origin.error(_UNKNOWN, seen[0])
    yield from chosen.read(chain(seen, documents), origin)
