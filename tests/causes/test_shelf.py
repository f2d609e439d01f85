"""The replica's index of causes."""

import random

from forewarn_shared.causes import CauseShelf
from forewarn_shared.causes.cause import Served
from forewarn_shared.wire.feed import Entry


def entry(key, runs):
    served = Served("environment", f"tool{key}: command not found", runs, weight=runs, clear=True)
    return Entry(key, True, served.encode()) if runs else Entry(key, False, b"")


def test_the_heaviest_are_briefed_after_any_series_of_changes():
    chance, shelf, truth = random.Random(1), CauseShelf(), {}
    for _ in range(200):
        changes = {chance.randrange(1, 90): chance.choice([0, *range(2, 40, 5)]) for _ in range(5)}
        truth |= changes
        shelf.store(entry(*one) for one in changes.items())
        heaviest = sorted(((runs, key) for key, runs in truth.items() if runs), reverse=True)[:12]
        assert [(one.runs, one.key) for one in shelf.briefing({})] == heaviest


def test_a_full_shelf_gives_up_what_is_never_briefed_first():
    shelf = CauseShelf(budget=2_000)
    shelf.store([entry(1, 2)])
    shelf.store(Entry(key, False, Served("record", "not found").encode()) for key in range(2, 200))
    assert shelf.evicted > 100
    assert [one.key for one in shelf.briefing({})] == [1]
