import pytest

from forewarn_shared.lessons.memory import Lesson, Memory, confidence
from forewarn_shared.lessons.replica import UNSEEN, CountTable, Replica
from forewarn_shared.review import DAY
from forewarn_shared.wire.feed import (
    Change,
    Entry,
    Position,
    UnknownVersion,
    decode_change,
    encode_change,
)


def entry(signature, *, firm=False):
    lesson = Lesson("00" * 8, "no", "", 1, 1, 0.0)
    return Entry(signature, firm, Memory(signature, "act", 1, 0, 0, [lesson]).encode())


def test_confidence_follows_driftguards_worked_example():
    value = confidence(
        action_frequency=2, chain_frequency=2, similarity=0.81, age=DAY, recency_weight=0.15
    )
    assert value == pytest.approx(0.414 + 0.241 + 0.150, abs=0.001)
    assert round(value, 2) == 0.81


def test_a_change_survives_the_wire_and_an_unknown_version_is_refused():
    data = encode_change(Change(Position(7, 3), [(-5, 2, 1, 9)], [entry(9)]), features_version=1)
    replica = Replica()
    replica.apply(decode_change(data, 1))
    assert (replica.position, replica.counts.get(-5)) == ((7, 3), (2, 1, 9))
    assert replica.memory(9).mistakes[0].feedback == "no"
    with pytest.raises(UnknownVersion):
        decode_change(data, 2)


def test_a_full_table_gives_up_the_feature_with_least_evidence():
    table = CountTable(8)
    for feature in range(1, 10):
        table.put(feature, 1 if feature == 4 else 5, 0, 0)
    assert [feature for feature in range(1, 10) if table.get(feature) == UNSEEN] == [4]


def test_over_budget_the_oldest_ordinary_memory_goes_first():
    replica = Replica(budget=3 * len(entry(1).data) + 10)
    replica.store([entry(1, firm=True), entry(2), entry(3), entry(4)])
    assert [one for one in (1, 2, 3, 4) if replica.memory(one)] == [1, 3, 4]
    replica.store([Entry(1, False, b""), entry(5)])
    assert [one for one in (1, 3, 4, 5) if replica.memory(one)] == [3, 4, 5]


def test_huge_counts_keep_their_ratio():
    table = CountTable(8)
    table.put(1, 1, 10**9, 0)
    table.put(2, 10**6, 3 * 10**6, 0)
    assert table.get(1).failed == 1
    assert table.get(2).worked / table.get(2).failed == pytest.approx(3, rel=0.001)


def test_a_change_of_many_blocks_comes_back_whole():
    counts, entries = (
        [(n, 1, 2, n) for n in range(1000)],
        [entry(n)._replace(text_id=-n) for n in range(700)],
    )
    sent = Change(Position(1, 1), counts, entries, entries[:300], b"controls")
    got = decode_change(encode_change(sent, 1), 1)
    assert (list(got.entries), list(got.facts)) == (entries, entries[:300])
    assert (list(got.counts), got.controls) == (counts, b"controls")


@pytest.mark.parametrize(
    "more", [{}, {"pinned": True}, {"fix": "", "sources": ["a"]}, {"fix_runs": 2}]
)
def test_a_memory_comes_back_whole_whichever_defaults_it_has(more):
    lesson = Lesson("00" * 8, "no", "", 0, 0, 0.0, **more)
    memory = Memory(9, "act", 1, 0, 0, [lesson], [lesson] * len(more))
    assert Memory.decode(9, memory.encode()) == memory
