"""The state of a held run: a function of its log, so every worker arrives at the same one."""

import contextlib
from collections import deque
from collections.abc import Mapping, Sequence

from pydantic import ValidationError

from forewarn_shared.actions import parse_call
from forewarn_shared.errors import InvalidInput
from forewarn_shared.event_schema import (
    Event,
    NewerEvent,
    Resumed,
    RunStarted,
    Said,
    Step,
    decode_event,
)
from forewarn_shared.events import EVENT_FIELD
from forewarn_shared.held.log import LOG_LENGTH
from forewarn_shared.loops.settings import LoopSettings
from forewarn_shared.offers import Offers
from forewarn_shared.risk.history import Fading, RunHistory
from forewarn_workers.held.loops import HeldLoops
from forewarn_workers.held.notes import NOTE, NOTE_FIELD, Asked, Note

LogEntry = tuple[bytes, Mapping[bytes, bytes]]


class HeldRun:
    def __init__(self, settings: LoopSettings) -> None:
        self.settings = settings
        # The id of the last entry that was applied.
        self.position: bytes | None = None
        self.history = RunHistory()
        # The step at which each line was given.
        self.told: Fading[int, str] = Fading()
        self.loops = HeldLoops(settings)
        self.agent: str | None = None
        self.parent: str | None = None
        self.family: str | None = None
        self.experiment: str | None = None
        # The agent as which its drift is watched, and how far its channel has been read.
        self.watched: str | None = None
        self.heard: str | None = None
        self._offers = Offers()
        self._events: deque[str] = deque(maxlen=LOG_LENGTH)

    @property
    def fixes_applied(self) -> set[int]:
        return self._offers.applied(self.history.last_change)

    def fixed(self, signature: int) -> list[str]:
        """The lessons whose fix the run has applied, if it makes this call now."""
        return self._offers.followed(signature, self.history.last_change)

    def apply(self, entries: Sequence[LogEntry]) -> None:
        for self.position, fields in entries:
            # Ingest reports a bad event. Here it must only not end the run's reviews.
            with contextlib.suppress(InvalidInput, NewerEvent, ValidationError):
                if NOTE_FIELD in fields:
                    self._note(NOTE.validate_json(fields[NOTE_FIELD]))
                else:
                    self._event(decode_event(fields.get(EVENT_FIELD, b"")))

    def _note(self, note: Note) -> None:
        if isinstance(note, Asked):
            self.agent, self.family = note.agent or self.agent, note.family or self.family
            self.loops.begin(note)
            return
        self.experiment, self.heard = note.experiment or self.experiment, note.heard or self.heard
        self.told.update(dict.fromkeys(note.lines, note.step))
        if note.signature is not None:
            self._offers.open(note.signature, note.offered, self.history.steps)
        self.loops.due = [due for due in self.loops.due if due.id not in note.published]

    def _event(self, event: Event) -> None:
        if event.id in self._events:
            return
        self._events.append(event.id)
        self.watched = event.watched or self.watched
        if isinstance(event, Said):
            self.loops.said(event.kind)
        elif isinstance(event, RunStarted):
            self.agent, self.parent = event.agent or self.agent, event.parent or self.parent
        elif isinstance(event, Resumed):
            self.loops.resume()
        elif isinstance(event, Step):
            self.loops.end(event)
            if event.tool is not None:
                self._call_ended(event.tool, event)

    def _call_ended(self, tool: str, step: Step) -> None:
        action = parse_call(tool, step.args, step.context)
        self._offers.close(action.signature, self.history.last_change)
        self.history.add(action, ok=step.ok, output=step.output, at=step.at)
