"""A watched run's side of the drift check: what it tells the workers, and what it hears back."""

import asyncio
import threading
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from forewarn._core import Core
from forewarn._metrics import log
from forewarn._waiting import Wait
from forewarn_shared.drift.monitoring import Monitoring
from forewarn_shared.drift.result import DriftResult
from forewarn_shared.errors import Unavailable
from forewarn_shared.events import new_id
from forewarn_shared.run.state import News, drift_in, news_in

if TYPE_CHECKING:
    from forewarn._steps import Steps

_POLL = 0.005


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

    def news(self, steps: "Steps") -> News:
        """The `drift` and `nudge` of the next review. Each is given once."""
        fresh = []
        with self._core.metrics.contained(), self._lock:
            for message in steps.heard("drift"):
                # A process that joins late hears the whole channel, and old news is no use to it.
                is_ours = message["agent"] == self.agent and message["at"] >= self._since
                if is_ours and message["event"] not in self._delivered:
                    self._delivered.add(message["event"])
                    log.warning("intent_drift", agent=self.agent, **vars(drift_in(message)))
                    fresh.append(message)
        return news_in(fresh)

    async def observe(
        self, wait: Wait, steps: "Steps", say: Callable[[str], None], timeout: float
    ) -> DriftResult | None:
        """`say` publishes the step, with the token that its answer will carry."""
        token = new_id()
        self._awaited[token] = None
        try:
            with self._core.metrics.contained():
                steps.listen()
                say(token)
                try:
                    result = await self._core.within(wait, self._answer(steps, token), timeout)
                except Unavailable as error:
                    log.warning("not_observed", reason=str(error))
                else:
                    return None if result.score is None else result
            return None
        finally:
            with self._lock:
                del self._awaited[token]

    async def _answer(self, steps: "Steps", token: str) -> DriftResult:
        while True:
            with self._lock:
                for message in steps.heard("observed"):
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
