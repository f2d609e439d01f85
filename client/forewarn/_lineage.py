"""Whose a run is. What this process cannot know, it asks the workers, once."""

import contextlib
from concurrent.futures import Future

from forewarn._core import Core
from forewarn._retry import OUTAGES
from forewarn._waiting import Wait
from forewarn_shared.errors import ForewarnError
from forewarn_shared.events import UNKNOWN_SUBJECT
from forewarn_shared.run.lineage import Link


class Lineage:
    """Events never wait for it: the workers fill in the subject of those that lack one."""

    def __init__(self, core: Core, run_id: str | None, own: Link, *, joined: bool) -> None:
        self._core, self.run_id, self.link = core, run_id, own
        # Another process may know more.
        self.open = joined
        self._asking: Future[None] | None = None
        if joined and run_id is not None and (same := core.runs.get(run_id)) is not None:
            self.link = self.link.over(same.link)
        if (parent_id := self.link.parent) is not None:
            parent = core.runs.get(parent_id)
            self.link = self.link.over(parent.link) if parent else self.link
            self.open |= parent is None or parent.open

    @property
    def in_doubt(self) -> bool:
        """It has no subject, and may yet turn out to have one."""
        return self.open and self.link.subject is None

    async def learn(self, wait: Wait, timeout: float, *, again: bool = False) -> None:
        """Waits only if it asks, which is the first time, or `again` while it has no answer."""
        if not self.open or (self.link.subject and self.link.context):
            return
        if self._asking is None or (again and self._asking.done()):
            self._asking = self._core.link.submit(self._ask())
        elif not again:
            return
        if timeout > 0:
            await wait(self._asking, timeout)

    async def _ask(self) -> None:
        body = {"run": self.run_id, "parent": self.link.parent}
        with contextlib.suppress(ForewarnError, *OUTAGES):
            found = await self._core.link.ask("lineage", body, self._core.settings.fact_timeout)
            unknown = found["subject"] == UNKNOWN_SUBJECT
            subject = None if unknown else found["subject"]
            self.link, self.open = self.link.over(Link(None, subject, found["context"])), unknown
