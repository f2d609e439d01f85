"""A replica's facts. Those with a subject are never in it."""

from collections.abc import Iterable

from forewarn_shared.facts.fact import Fact, decode_facts
from forewarn_shared.facts.lessons import Cued, cued
from forewarn_shared.feed import Entry
from forewarn_shared.hashing import digest


class FactShelf:
    """One thread writes while others read. A key's values are swapped in one assignment."""

    def __init__(self, budget: int | None = None) -> None:
        self._budget, self._used = budget, 0
        # None marks a key that had no room, so that it is not taken for an absent one.
        self._held: dict[int, bytes | None] = {}
        self._lessons: dict[int, list[Cued]] = {}

    def store(self, entries: Iterable[Entry]) -> None:
        for key_id, has_lesson, data, _ in entries:
            if has_lesson:
                facts = decode_facts(data)
                self._lessons[key_id] = [cued(one) for one in facts if one.polarity == "lesson"]
            else:
                self._lessons.pop(key_id, None)
            self._used -= len(self._held.get(key_id) or b"")
            if not data:
                self._held.pop(key_id, None)
            elif self._budget is not None and self._used + len(data) > self._budget:
                self._held[key_id] = None
            else:
                self._held[key_id] = data
                self._used += len(data)

    def values(self, key: str) -> list[Fact] | None:
        """Newest first, or `None` if only the workers can say."""
        data = self._held.get(digest(key), b"")
        return None if data is None else [one for one in decode_facts(data) if one.key == key]

    def encoded(self) -> list[bytes]:
        return [data for data in list(self._held.values()) if data]

    def lessons(self) -> list[Cued]:
        return [one for group in list(self._lessons.values()) for one in group]
