"""How a run learns what the operator has set: from its cache, or else from the search replicas."""

import asyncio
import contextlib
import weakref
from concurrent.futures import Future

from forewarn._core import Core
from forewarn._link import Link
from forewarn._retry import OUTAGES
from forewarn._testing import stand_in
from forewarn_shared.controls.document import NO_CONTROLS, Controls, Stance, decode_controls
from forewarn_shared.controls.modes import Mode, policy_of
from forewarn_shared.errors import ForewarnError
from forewarn_shared.requests import ReviewRequest
from forewarn_shared.settings import Settings

_OWN = Stance()
_ASK_EVERY = 2.0


class Heard:
    """The controls of a guard that has no replica. They come with the replies to its reviews."""

    def __init__(self) -> None:
        self.controls = NO_CONTROLS
        self._asking: tuple[Link, Future[None]] | None = None

    def take(self, encoded: str | None) -> None:
        if encoded is not None:
            self.controls = decode_controls(encoded)

    def keep_asking(self, link: Link) -> None:
        """A guard that reviews nothing gets no replies, and would never hear of a new mode."""
        if stand_in() is None and (self._asking is None or self._asking[0] is not link):
            self._asking = link, link.submit(self._ask(link))

    async def _ask(self, link: Link) -> None:
        while True:  # Until the link closes.
            question = ReviewRequest(now=0, controls=self.controls.tag).model_dump()
            with contextlib.suppress(ForewarnError, *OUTAGES):
                self.take((await link.ask("review", question, _ASK_EVERY)).get("controls"))
            await asyncio.sleep(_ASK_EVERY)


_heard: "weakref.WeakKeyDictionary[Core, Heard]" = weakref.WeakKeyDictionary()


def heard_by(core: Core) -> Heard:
    return _heard.get(core) or _heard.setdefault(core, Heard())


def controls_of(core: Core) -> Controls:
    """The latest that the guard knows of, however long it has been out of contact."""
    cache = core.link.cache
    replica = None if cache is None else cache.replica
    return heard_by(core).controls if replica is None else replica.controls


class Steering:
    """The modes and the hold-out, as they bear on one run."""

    def __init__(self, core: Core, names: tuple[str, ...], family: str | None) -> None:
        """`names` are those by which a mode may address the run's agent."""
        self._core, self._names, self.family = core, names, family
        # False for a replay or a question, which is no agent at work.
        self.obeys = True
        self._under: dict[Mode, Settings] = {}

    def stance(self, tool: str | None) -> Stance:
        controls = controls_of(self._core)
        if controls is NO_CONTROLS or not self.obeys:
            return _OWN
        return controls.stance(self._names, tool, self.family)

    def steered(self, settings: Settings, stance: Stance) -> Settings:
        if (mode := stance.mode) is None:
            return settings
        # A call's own settings are made anew each time, and the guard's are worth keeping.
        known = self._under if settings is self._core.settings else {}
        if mode not in known:
            known[mode] = settings.model_copy(update={"policy": policy_of(mode)})
        return known[mode]

    def skipped(self) -> None:
        """Told of a step that was not reviewed."""
        link = self._core.link
        if self.obeys and (link.cache is None or not link.cache.usable):
            heard_by(self._core).keep_asking(link)
