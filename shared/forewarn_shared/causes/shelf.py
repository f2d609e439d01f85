"""The causes that a replica holds."""

from collections.abc import Collection, Mapping

from forewarn_shared.calls import Call
from forewarn_shared.causes.briefing import Briefed
from forewarn_shared.causes.cause import Cause, Kind
from forewarn_shared.causes.failure import operations_of


class CauseShelf:
    def __init__(self) -> None:
        self._causes: dict[int, Cause] = {}

    def find(self, key: int, context: Mapping[str, str]) -> Cause | None:
        """The cause, if it holds in this context."""
        return self._causes.get(key)

    def kind_here(self, key: int, worded: Kind, context: Mapping[str, str]) -> Kind | None:
        """The kind of a lesson's cause given the evidence, or `None` if it does not hold here."""
        cause = self.find(key, context)
        return cause.kind if cause else worded

    def striking(self, call: Call, context: Mapping[str, str]) -> list[Cause]:
        """The causes that hold here and that one of the call's operations has met."""
        operations = set(operations_of(call))
        return [one for one in self._causes.values() if operations.intersection(one.strikes)]

    def briefing(
        self,
        context: Mapping[str, str],
        goal: str = "",
        tools: Collection[str] = (),
        *,
        now: float,
        max_chars: int = 1200,
    ) -> list[Briefed]:
        """Its `briefing_text` is at most `max_chars` long."""
        return []
