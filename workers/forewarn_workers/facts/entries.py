"""Which facts may be served, and the form in which the feed and snapshots carry them."""

from collections import defaultdict
from collections.abc import Iterable

from forewarn_shared.facts.fact import encode_facts
from forewarn_shared.facts.history import StoredFact, newest_first
from forewarn_shared.feed import Entry
from forewarn_shared.hashing import digest
from forewarn_workers.store import facts
from forewarn_workers.store.database import Transaction


def entry_of(key: str, values: Iterable[StoredFact]) -> Entry:
    live = [one.public() for one in newest_first(values) if one.status == "alive"]
    return Entry(digest(key), any(one.polarity == "lesson" for one in live), encode_facts(live))


async def fact_entries(tx: Transaction, namespace: str) -> list[Entry]:
    """For a snapshot. Every agent can read that, so facts with a subject stay out."""
    by_key = defaultdict(list)
    for fact in await facts.alive(tx, namespace, None):
        by_key[fact.key].append(fact)
    return [entry_of(key, values) for key, values in by_key.items()]
