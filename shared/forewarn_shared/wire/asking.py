"""How a question reaches the workers through Redis. Standard library only, for the hook's sake."""

import json
from dataclasses import dataclass, field
from typing import Any

from forewarn_shared.errors import InvalidInput, Unavailable
from forewarn_shared.wire.events import new_id
from forewarn_shared.wire.keys import Keys, doorbell

REQUEST_VERSION = 1

Command = tuple[str | bytes | int, ...]

_MOST_WAITING = 10_000
_FOR_SEARCH = ("review", "briefing", "run_review", "run_briefing", "run_hint", "fact_query")


@dataclass(frozen=True)
class Question:
    """Send its `commands` in one pipeline, and give the last result to `answer`."""

    keys: Keys
    kind: str
    body: dict[str, Any]
    timeout: float
    source: str | None = None
    id: str = field(default_factory=new_id)

    @property
    def _role(self) -> str:
        return "search" if self.kind in _FOR_SEARCH else "fold"

    def commands(self) -> list[Command]:
        keys, bell = self.keys, doorbell(self._role)
        request = {"v": REQUEST_VERSION, "kind": self.kind, "timeout": self.timeout}
        request |= {"body": self.body, "source": self.source or "default"}
        data = json.dumps(request, ensure_ascii=False, default=str).encode("utf-8", "replace")
        return [
            # It expires with our patience, so a worker never does work that nobody waits for.
            ("SET", keys.request(self.id), data, "PX", int(self.timeout * 1000) + 1),
            ("RPUSH", bell, f"{keys.namespace} {self.id}"),
            ("LTRIM", bell, -_MOST_WAITING, -1),
            ("BLPOP", keys.reply(self.id), f"{max(self.timeout, 0.01):.3f}"),
        ]

    def answer(self, popped: tuple[bytes, bytes] | None) -> dict[str, Any]:
        if popped is None:
            waited = f"{self.timeout:.3g} s"
            raise Unavailable(f"no {self._role} worker answered in {waited}; is one running?")
        reply = json.loads(popped[1])
        if reply["error"] is not None:
            raise (InvalidInput if reply["refused"] else Unavailable)(reply["error"])
        return dict(reply["body"])
