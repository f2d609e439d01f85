"""From a file or a parsed trace to its runs, in whichever known format the content shows."""

import json
from collections.abc import Callable, Iterator
from contextlib import closing
from itertools import chain, islice
from pathlib import Path
from typing import Any, Protocol

from forewarn._traces import (
    atif,
    chat,
    claude_code,
    langsmith,
    loopguard,
    otlp,
    run_format,
    swe_agent,
)
from forewarn._traces.documents import Document, read_documents
from forewarn._traces.files import STANDARD_INPUT, label
from forewarn._traces.origin import Origin
from forewarn._traces.recorded import RecordedRun
from forewarn._traces.text import read_text
from forewarn_shared.errors import InvalidInput
from forewarn_shared.results.envelopes import MAX_DEPTH, is_too_deep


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
    claude_code,
    chat,
)
_UNKNOWN = (
    "unknown trace format (known: Forewarn, LoopGuard, OpenAI or Anthropic messages, Claude Code,"
    " ATIF, SWE-agent, LangSmith, OTLP JSON)"
)
_LOOK_AHEAD = 100


def read_runs(path: Path, on_note: Callable[[str], None]) -> Iterator[RecordedRun]:
    """Stream the runs. Damage that leaves the rest usable goes to `on_note`; the rest raises."""
    short = "stdin" if path == STANDARD_INPUT else label(Path(path.name)).removesuffix(".gz")
    origin = Origin(label(path), short)
    with closing(read_text(path, on_note)) as pieces:
        yield from _runs(read_documents(pieces, origin.name, on_note), origin)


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
        if len(seen) == 1 or known in (loopguard, claude_code):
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
