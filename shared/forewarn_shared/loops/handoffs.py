"""Agents that pass the work round without anyone advancing it."""

from collections import Counter
from typing import NamedTuple

from forewarn_shared.loops.signals import Signal, climb
from forewarn_shared.loops.step import ObservedStep, quoted, shape_key
from forewarn_shared.results import wording
from forewarn_shared.settings.loops import LoopSettings

_MOST_KEYS = 1000
_MOST_NAMED = 8


class Move(NamedTuple):
    """All that this detector needs of a step. It holds no text, so processes can exchange it."""

    agent: str
    caller: str | None
    call: int
    result: int
    call_shape: int
    result_shape: int
    # The result says that something was done, or says nothing at all.
    acknowledged: bool
    silent: bool
    waiting: bool


def move_of(step: ObservedStep) -> Move:
    return Move(
        step.agent or "",
        step.caller,
        step.call,
        step.result,
        shape_key(step.tool + step.arguments),
        shape_key(step.text),
        not step.failed and wording.is_acknowledgement(step.text),
        not step.text.strip(),
        step.waiting,
    )


class Handoffs:
    def __init__(self, settings: LoopSettings) -> None:
        self._first = settings.loop_handoffs
        self.advanced = False
        self._holder: str | None = None
        self._seen: dict[tuple[str, str, int], None] = {}
        # How often each hand-off was made since anyone made progress.
        self._idle: Counter[tuple[str, str]] = Counter()

    def detect(self, move: Move) -> Signal | None:
        giver, self._holder = self._holder or move.caller, move.agent
        handed = giver is not None and giver != move.agent
        self.advanced = self._advances(move, handed)
        if self.advanced or len(self._idle) > _MOST_KEYS:
            self._idle.clear()
        if giver is None or move.waiting:
            return None
        if handed:
            self._idle[giver, move.agent] += 1
        count = max((times for (_, to), times in self._idle.items() if to == move.agent), default=0)
        first = self._first
        if not (score := climb(count, (first, first + 1, first + 2, first + 3))):
            return None
        agents = list(dict.fromkeys(agent for edge in self._idle for agent in edge))[:_MOST_NAMED]
        message = (
            f"The work has gone round {', '.join(map(quoted, agents))} {count} times without "
            "advancing. Do not hand it on again: do it yourself, or say what is missing."
        )
        return Signal("handoff", score, message, {"agents": agents, "count": count})

    def _advances(self, move: Move, handed: bool) -> bool:
        call, result, call_shape, result_shape = (
            self._is_new((move.agent, part, getattr(move, part)))
            for part in ("call", "result", "call_shape", "result_shape")
        )
        if result_shape or not handed:
            return call or result
        # A counter in the reply to an old request is not news, nor is an old reply to a new one.
        return call and (result or move.acknowledged or (move.silent and call_shape))

    def _is_new(self, key: tuple[str, str, int]) -> bool:
        new = self._seen.pop(key, True) is True
        self._seen[key] = None
        if len(self._seen) > _MOST_KEYS:
            del self._seen[next(iter(self._seen))]
        return new
