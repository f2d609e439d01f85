"""What an erasure is after."""

import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import digest
from forewarn_shared.text import normal_text
from forewarn_shared.wire.events import UNKNOWN_SUBJECT
from forewarn_workers.store.erasing import subject_hash

_SHORTEST, _LONGEST = 3, 500
_UNKNOWN = subject_hash(UNKNOWN_SUBJECT)
# These name things rather than say them, and "step" or a source's name is in every event.
_NOT_TEXT = frozenset({"v", "id", "kind", "at", "index", "source", "run", "step", "lessons"})
# A tool's output is often JSON or a Python literal itself, so escapes come at any depth.
_ESCAPE = re.compile(r"""\\+(?:u([0-9a-fA-F]{4})|x([0-9a-fA-F]{2})|(["'/])|[nrtf])""")


@dataclass
class Target:
    subject: str | None = None
    containing: str | None = None
    # An erasure adds the subject's runs, and all descendants.
    runs: set[str] = field(default_factory=set)

    def __post_init__(self) -> None:
        if self.containing is not None and not _SHORTEST <= len(self._needle) <= _LONGEST:
            raise InvalidInput(f"the text to erase must have {_SHORTEST} to {_LONGEST} characters")

    @cached_property
    def _needle(self) -> str:
        return normal_text(self.containing or "")

    @property
    def clue(self) -> str | None:
        """Letters that any match in plain ASCII must hold, for Postgres to narrow the search."""
        pieces = re.findall("[a-z0-9]+", self._needle)
        return max(pieces, key=len, default="") if self._needle else None

    def is_in(self, text: str) -> bool:
        """The one test for every store."""
        return bool(self._needle) and any(
            self._needle in normal_text(one) for one in {text, _unescaped(text)}
        )

    def is_within(self, value: Any) -> bool:
        """In any key or value of a JSON value."""
        return bool(self._needle) and any(map(self.is_in, _texts(value)))

    def covers(self, event: dict[str, Any]) -> bool:
        if self.subject is not None and event.get("subject") == self.subject:
            return True
        if isinstance(event.get("run"), str) and event["run"] in self.runs:
            return True
        return self.is_within([value for name, value in event.items() if name not in _NOT_TEXT])

    def covers_raw(self, data: bytes) -> bool:
        """For what lies in Redis, which may not be an event at all."""
        if (event := as_object(data)) is not None:
            return self.covers(event)
        text = data.decode("utf-8", "replace")
        return self.is_in(text) or any(name in text for name in (*self.runs, self.subject) if name)


class Families:
    """Who descends from whom, and whose each run is. Old counts know a run only by its hash."""

    def __init__(self) -> None:
        self._names: dict[int, str] = {}
        self._children: dict[int, set[int]] = defaultdict(set)
        self._subjects: dict[int, set[int]] = defaultdict(set)

    def add(self, run: str | int, parent: str | None = None, subject: int = 0) -> None:
        child = self._hashed(run)
        if parent:
            self._children[self._hashed(parent)].add(child)
        if subject not in (0, _UNKNOWN):
            self._subjects[child].add(subject)

    def add_event(self, event: dict[str, Any]) -> None:
        run, parent = event.get("run"), event.get("parent")
        if isinstance(run, str) and run.isprintable():
            is_start = event.get("kind") == "run_started" and isinstance(parent, str)
            self.add(run, parent if is_start else None, subject_hash(event.get("subject")))

    def _hashed(self, run: str | int) -> int:
        if isinstance(run, int):
            return run
        self._names[hashed := digest("run", run)] = run
        return hashed

    def named(self, hashes: Iterable[int]) -> set[str]:
        return {self._names[run] for run in hashes if run in self._names}

    def follow(self, target: Target, likely: Iterable[str] = ()) -> set[int]:
        """The hashes of the target's runs, its subject's runs, and their descendants.

        The `likely` runs may have been the subject's: their descendants go, and they do not.
        """
        subject = subject_hash(target.subject)
        found = set(map(self._hashed, target.runs))
        found |= {run for run, named in self._subjects.items() if subject in named}
        waiting = [*found, *map(self._hashed, likely)]
        while waiting:
            for child in self._children[waiting.pop()] - found:
                # One that names another subject holds that subject's data, and stays.
                if not (subject and self._subjects.get(child)):
                    found.add(child)
                    waiting.append(child)
        return found


def as_object(data: bytes) -> dict[str, Any] | None:
    try:
        value = json.loads(data.decode("utf-8", "replace"))
    except (ValueError, RecursionError):
        return None
    return value if isinstance(value, dict) else None


def _unescaped(text: str) -> str:
    def meant(escape: re.Match[str]) -> str:
        code = escape[1] or escape[2]
        return chr(int(code, 16)) if code else escape[3] or " "

    # A zero-width space may stand inside a word, or be all that parts two.
    text = _ESCAPE.sub(meant, text).replace("\u200b", " ")
    # Through UTF-16, which joins the halves of an escaped pair.
    return (
        text
        if text.isascii()
        else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    )


def _texts(value: Any) -> Iterator[str]:
    pending = [value]
    while pending:
        item = pending.pop()
        if isinstance(item, dict):
            pending += [*item, *item.values()]
        elif isinstance(item, list):
            pending += item
        elif item is not None and not isinstance(item, bool):
            yield str(item)
