"""Random changes, made both to the real thing and to a model that is too simple to be wrong."""

import random
from collections import Counter
from dataclasses import dataclass, field

import pytest

KEYS, TEXTS = ("a", "b"), ("red", "green", "blue")


@dataclass
class Key:
    value: str | None = None
    deleted: bool = False
    # Replaced and rejected values, which a purge removes.
    dead: int = 0
    pending: dict[str, str] = field(default_factory=dict)
    rejected: set[str] = field(default_factory=set)
    tokens: set[str] = field(default_factory=set)

    @property
    def live(self):
        return None if self.deleted else self.value

    def bars(self, text):
        return text in self.rejected and text != self.live

    def set(self, text):
        self.dead += self.value is not None
        self.value, self.deleted, self.tokens = text, False, set()


class Both:
    def __init__(self, facts, chance):
        self.facts, self.chance, self.issued = facts, chance, []

    def write(self, name, key):
        text, rule = self.chance.choice(TEXTS), self.chance.choice(["manual"] * 2 + ["overwrite"])
        fact = self.facts.write(name, text, on_conflict=rule)
        if key.bars(text):
            assert fact.status == "rejected"
            return
        if key.live not in (None, text) and rule == "manual":
            key.pending[fact.id] = text
        elif key.live != text:
            key.set(text)
        assert fact.status == ("alive" if key.live == text else "pending")

    def reserve(self, name, key):
        self.issued.append(self.facts.reserve(name))
        key.tokens.add(self.issued[-1])

    def swap(self, name, key):
        if self.issued:
            token, text = self.issued.pop(), self.chance.choice(TEXTS)
            fact = self.facts.write(name, text, reservation=token)
            placed = "rejected" if key.bars(text) else "alive"
            assert fact.status == (placed if token in key.tokens else "conflict")
            if fact.status == "alive" and key.live != text:
                key.set(text)

    def delete(self, name, key):
        assert self.facts.delete(name) == (key.live is not None)
        if key.live is not None:
            key.deleted, key.tokens = True, set()

    def restore(self, name, key):
        assert (self.facts.restore(name) is not None) == key.deleted
        if key.deleted:
            key.deleted, key.tokens = False, set()

    def resolve(self, name, key):
        if key.pending:
            chosen, winner = (
                self.chance.choice(list(key.pending)),
                self.chance.choice(["new", "old"]),
            )
            self.facts.resolve_conflict(chosen, winner=winner)
            text = key.pending.pop(chosen)
            if winner == "new":
                key.set(text)
            else:
                key.dead += 1
                key.rejected.add(text)

    def purge(self, name, key):
        assert self.facts.purge(name) == key.dead + key.deleted
        key.value, key.deleted, key.dead = key.live, False, 0
        key.rejected.clear()


@pytest.mark.parametrize("seed", range(3))
def test_any_order_of_changes_agrees_with_the_model(facts, other, clock, seed):
    chance, model = random.Random(seed), {name: Key() for name in KEYS}
    both = Both(facts, chance)
    moves = [both.write] * 4 + [both.reserve, both.swap, both.resolve] * 2
    for _ in range(90):
        clock.advance(seconds=3)
        name = chance.choice(KEYS)
        chance.choice([*moves, both.delete, both.restore, both.purge])(name, model[name])
        assert getattr(facts.read(name), "text", None) == model[name].live
    assert Counter((one.key, one.text) for one in other.query()) == Counter(
        (name, key.live) for name, key in model.items() if key.live
    )
    waiting = {one for key in model.values() for one in key.pending}
    assert {one.id for one in other.pending_conflicts()} == waiting
