"""What a run hears while it goes on: the drift check's verdicts, and other processes' steps."""

import asyncio
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future
from typing import Any

from forewarn._core import Core
from forewarn._link.channels import Inbox
from forewarn._link.waiting import Wait
from forewarn._metrics import log
from forewarn_shared.errors import Unavailable
from forewarn_shared.loops.handoffs import Move, move_of
from forewarn_shared.loops.step import ObservedStep
from forewarn_shared.review import DriftResult
from forewarn_shared.run.proposal import News, drift_in, news_in
from forewarn_shared.settings.drift import Monitoring
from forewarn_shared.wire.events import new_id

# A watched run's side of the drift check: what it tells the workers, and what it hears back.


_POLL = 0.005


class Channel:
    """One run's messages. It is listened to until this object is freed."""

    def __init__(self, core: Core, run_id: str | None) -> None:
        self._core, self._inbox = core, None if run_id is None else Inbox(run_id)

    def catch_up(self) -> Future[None]:
        link = self._core.link
        return link.submit(link.channels.catch_up())

    def listen(self) -> None:
        """Starts to follow the run's channel, from its first message."""
        if self._inbox is not None:
            link = self._core.link
            link.submit(link.channels.listen(self._inbox))

    def tell(self, message: dict[str, Any]) -> None:
        """Sends a message, which names its `kind`, to all who listen to this run."""
        if self._inbox is not None:
            link = self._core.link
            link.submit(link.channels.tell(self._inbox.run_id, message))

    def heard(self, kind: str) -> list[dict[str, Any]]:
        """The messages of this kind that have arrived since the last call."""
        return [] if self._inbox is None else self._inbox.take(kind)


class Watch:
    def __init__(self, core: Core, agent: str, monitoring: Monitoring, goal: str) -> None:
        self._core, self.agent, self._monitoring = core, agent, monitoring
        # The topology's goal for this agent, for a run that names none.
        self.goal = goal
        self._lock = threading.Lock()
        self._since = core.clock()
        self._delivered: set[str] = set()
        self._awaited: dict[str, DriftResult | None] = {}

    @property
    def speaks(self) -> bool:
        """Whether the workers will have anything to tell this run unasked."""
        return self._monitoring.on_drift != "log"

    def description(self) -> dict[str, Any]:
        return self._monitoring.published(self._core.outgoing.text)

    def news(self, channel: Channel) -> News:
        """The `drift` and `nudge` of the next review. Each is given once."""
        fresh = []
        with self._core.metrics.contained(), self._lock:
            for message in channel.heard("drift"):
                # A process that joins late hears the whole channel, and old news is no use to it.
                is_ours = message["agent"] == self.agent and message["at"] >= self._since
                if is_ours and message["event"] not in self._delivered:
                    self._delivered.add(message["event"])
                    log.warning("intent_drift", agent=self.agent, **vars(drift_in(message)))
                    fresh.append(message)
        return news_in(fresh)

    async def observe(
        self, wait: Wait, channel: Channel, say: Callable[[str], None], timeout: float
    ) -> DriftResult | None:
        """`say` publishes the step, with the token that its answer will carry."""
        token = new_id()
        self._awaited[token] = None
        try:
            with self._core.metrics.contained():
                channel.listen()
                say(token)
                try:
                    result = await self._core.within(wait, self._answer(channel, token), timeout)
                except Unavailable as error:
                    log.warning("not_observed", reason=str(error))
                else:
                    return None if result.score is None else result
            return None
        finally:
            with self._lock:
                del self._awaited[token]

    async def _answer(self, channel: Channel, token: str) -> DriftResult:
        while True:
            with self._lock:
                for message in channel.heard("observed"):
                    if message["reply"] in self._awaited:
                        self._awaited[message["reply"]] = drift_in(message)
                if (result := self._awaited.get(token)) is not None:
                    return result
            await asyncio.sleep(_POLL)


def watch_for(core: Core, agent: str | None) -> Watch | None:
    if core.topology is None:
        return None
    name = agent or "default"
    monitoring = core.topology.monitoring(name, core.settings)
    return Watch(core, name, monitoring, core.topology.goal_of(name)) if monitoring else None


# Exchanges steps, as hashes, with the other processes that have joined a run.


_KIND = "move"
_TYPES = tuple(Move.__annotations__.values())


class Peers:
    def __init__(self, channel: Channel, *, named: bool, joined: bool) -> None:
        """A run whose id was made here has no peers until one of them speaks."""
        self._channel, self._me = channel, new_id()
        self._telling = named and joined
        self._history: Future[None] | None = None
        self._since = time.monotonic()
        if named:
            channel.listen()
        if self._telling:
            self._history = channel.catch_up()

    def leave(self) -> None:
        self._telling, self._history = False, None

    async def caught_up(self, wait: Wait, deadline: float) -> None:
        """An agent may join for a single step, so its first review waits for what came before."""
        history, self._history = self._history, None
        left = self._since + deadline / 2 - time.monotonic()
        if history is not None and left > 0 and not history.done():
            await wait(history, left)

    def tell(self, step: ObservedStep | None) -> None:
        """`None` is a turn of the user's."""
        if self._telling:
            self._channel.tell({"kind": _KIND, "from": self._me, "move": step and move_of(step)})

    def heard(self) -> list[Move | None]:
        moves = [
            None if message.get("move") is None else Move(*message["move"])
            for message in self._channel.heard(_KIND)
            if message.get("from") != self._me and _is_move(message.get("move"))
        ]
        self._telling |= bool(moves)
        return moves


def _is_move(fields: Any) -> bool:
    if not isinstance(fields, list):
        return fields is None
    return len(fields) == len(_TYPES) and all(map(isinstance, fields, _TYPES))
