"""A watched run's side of the drift check: what it tells the workers, and what it hears back."""

import asyncio
import threading
from collections.abc import Callable
from dataclasses import fields
from typing import TYPE_CHECKING, Any

from forewarn._core import Core
from forewarn._metrics import log
from forewarn._waiting import Wait
from forewarn_shared.drift.monitoring import Monitoring
from forewarn_shared.drift.result import DriftResult
from forewarn_shared.errors import Unavailable
from forewarn_shared.events import new_id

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

    def news(self, steps: "Steps") -> dict[str, Any]:
        """The `drift` and `nudge` of the next review. Each is given once."""
        news: dict[str, Any] = {}
        with self._core.metrics.contained(), self._lock:
            for message in steps.heard("drift"):
                # A process that joins late hears the whole channel, and old news is no use to it.
                if message["agent"] != self.agent or message["at"] < self._since:
                    continue
                if message["event"] in self._delivered:
                    continue
                self._delivered.add(message["event"])
                result = _result(message)
                log.warning("intent_drift", agent=self.agent, **vars(result))
                # A hijack is not pushed aside by the ordinary drift that follows it.
                if not news or result.source_step is not None or news["drift"].source_step is None:
                    news = {"drift": result, "nudge": message["nudge"]}
        return news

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
                        self._awaited[message["reply"]] = _result(message)
                if (result := self._awaited.get(token)) is not None:
                    return result
            await asyncio.sleep(_POLL)


def watch_for(core: Core, agent: str | None) -> Watch | None:
    if core.topology is None:
        return None
    name = agent or "default"
    monitoring = core.topology.monitoring(name, core.settings)
    return Watch(core, name, monitoring, core.topology.goal_of(name)) if monitoring else None


def _result(message: dict[str, Any]) -> DriftResult:
    """Newer workers may send more than this client knows."""
    return DriftResult(**{one.name: message["result"][one.name] for one in fields(DriftResult)})
