import inspect
from concurrent.futures import ThreadPoolExecutor

import pytest

from forewarn import Guard, InvalidInput, SyncGuard
from support import done

DAY = 86_400


@pytest.mark.parametrize("cache", [True, False])
@pytest.mark.parametrize("kind", [Guard, SyncGuard])
async def test_every_kind_of_client_sees_its_own_changes(options, kind, cache):
    guard = kind(**options, cache=cache)
    facts = guard.facts
    assert await done(facts.read("editor")) is None
    assert (await done(facts.write("editor", "vim", importance=0.8, ttl=DAY))).status == "alive"
    held = await done(facts.write("editor", "emacs"))
    assert (held.status, held.conflict_current.text) == ("pending", "vim")
    assert (await done(facts.read("editor"))).text == "vim"
    assert [one.id for one in await done(facts.pending_conflicts())] == [held.id]
    await done(facts.resolve_conflict(held.id, winner="new"))
    assert [one.text for one in await done(facts.query("which editor"))] == ["emacs"]
    assert await done(facts.delete("editor", reason="nobody agrees"))
    assert await done(facts.read("editor")) is None
    assert (await done(facts.restore("editor"))).text == "emacs"
    assert await done(facts.purge("editor")) == 1
    assert (await done(facts.read("editor"))).text == "emacs"
    trail = await done(facts.audit(key="editor"))
    actions = ["write", "conflict", "accept", "supersede", "delete", "restore", "purge"]
    assert [entry["action"] for entry in trail] == actions
    assert trail[3]["details"] == {"cause": "resolved", "by": held.id}
    assert trail[4]["details"] == {"reason": "nobody agrees"}
    await done(guard.close())


def test_both_clients_have_the_same_methods():
    def methods(guard):
        found = inspect.getmembers(type(guard.facts), inspect.isfunction)
        return {name: inspect.signature(one) for name, one in found}

    assert methods(Guard()) == methods(SyncGuard())


def test_a_fact_halves_with_each_half_life_and_is_then_forgotten(facts, clock):
    facts.write("lunch", "soup", importance=0.8, half_life=10 * DAY)
    clock.advance(days=20)
    assert facts.read("lunch").score == pytest.approx(0.2)
    clock.advance(days=10)
    assert (facts.read("lunch"), facts.query(), facts.stats()["forgotten"]) == (None, [], 1)
    assert facts.read("lunch", include_forgotten=True).score == pytest.approx(0.1)
    assert len(facts.query("soup", include_forgotten=True)) == 1


def test_an_expired_fact_is_hidden_but_can_be_deleted_and_purged(facts, clock):
    facts.write("door", "code changes today", ttl=60)
    clock.advance(seconds=60)
    assert facts.read("door", include_forgotten=True) is None
    assert facts.stats()["expired"] == 1
    assert facts.delete("door")
    assert facts.purge("door") == 1
    assert not any(facts.stats().values())


def test_a_forgotten_value_does_not_block_its_replacement(facts, other, clock):
    facts.write("lunch", "soup")
    clock.advance(days=90)
    assert other.write("lunch", "salad").status == "alive"
    clock.advance(days=90)
    assert facts.write("lunch", "salad").source == "ada"


def test_restating_a_fact_renews_it_and_opens_no_conflict(facts, clock):
    ids = set()
    for text in ["Ship on Monday"] * 2 + ["Ship on Monday."] + ["Ship on Monday"] * 2:
        clock.advance(days=30)
        ids.add(facts.write("release", text).id)
    assert (len(ids), facts.stats()["alive"], facts.pending_conflicts()) == (1, 1, [])
    assert facts.read("release").score == 0.5


def test_another_source_cannot_end_a_fact_by_agreeing_with_it(facts, other, clock):
    facts.write("release", "Monday", importance=0.9)
    other.write("release", "Monday", importance=0, ttl=1)
    clock.advance(days=1)
    assert (other.read("release").source, other.read("release").importance) == ("ada", 0.9)


def test_a_negation_opens_a_conflict_and_another_key_is_left_alone(facts):
    facts.write("logs.rule", "Logs may be rotated at noon")
    assert facts.write("logs.rule", "Logs may not be rotated at noon").status == "pending"
    facts.write("logs.owner", "Logs may be rotated by ops at noon", also_check_similar=True)
    assert facts.stats()["alive"] == 2
    hint = facts.audit(key="logs.owner")[-1]
    assert (hint["action"], hint["details"]["resembles"]) == ("hint", facts.read("logs.rule").id)


def test_an_overwritten_value_can_be_brought_back(facts):
    old = facts.write("release", "Monday")
    facts.write("release", "Thursday", on_conflict="overwrite")
    assert [one.text for one in facts.query("release day")] == ["Thursday"]
    assert facts.audit(key="release")[-1]["details"]["cause"] == "overwrite"
    assert facts.restore("release") is None
    facts.restore("release", fact_id=old.id)
    assert [one.text for one in facts.query()] == ["Monday"]


def test_keep_both_serves_both_and_records_the_conflict(agent):
    facts = agent("ada", fact_on_conflict="keep_both").facts
    facts.write("release", "Monday")
    facts.write("release", "Thursday")
    assert {one.text for one in facts.query()} == {"Monday", "Thursday"}
    assert facts.read("release").text == "Thursday"
    assert facts.audit(key="release")[-1]["action"] == "conflict"


def test_rejecting_a_write_neither_undeletes_the_key_nor_lets_it_be_restored(facts, other):
    facts.write("k", "A")
    held = other.write("k", "B")
    facts.delete("k")
    facts.resolve_conflict(held.id, winner="old")
    assert facts.read("k") is None
    assert facts.restore("k", fact_id=held.id) is None
    assert facts.restore("k").text == "A"
    with pytest.raises(InvalidInput, match="rejected, not pending"):
        facts.resolve_conflict(held.id, winner="new")


def test_rejecting_a_second_challenger_leaves_the_first_alone_live(facts):
    _, b, c = (facts.write("k", text) for text in "ABC")
    facts.resolve_conflict(b.id, winner="new")
    facts.resolve_conflict(c.id, winner="old")
    assert [one.text for one in facts.query()] == ["B"]


def test_a_reader_never_finds_a_gap_while_a_key_is_overwritten(facts, other):
    facts.write("k", "0")
    with ThreadPoolExecutor(1) as pool:
        writing = pool.submit(
            lambda: [other.write("k", str(n), on_conflict="overwrite") for n in range(1, 15)]
        )
        while not writing.done():
            assert facts.read("k") is not None
    assert writing.result()[-1].status == "alive"


@pytest.mark.parametrize(
    ("key", "text", "more", "named"),
    [
        ("k" * 201, "x", {}, "key"),
        ("k", "x" * 8001, {}, "8,000"),
        ("k", "  ", {}, "text"),
        ("k", 7, {}, "text"),
        ("k", "x", {"importance": 2}, "importance"),
        ("k", "x", {"half_life": 0}, "half_life"),
        ("k", "x", {"ttl": float("nan")}, "ttl"),
        ("k", "x", {"tags": "one"}, "tags"),
        ("k", "x", {"on_conflict": "merge"}, "on_conflict"),
    ],
)
def test_bad_input_is_refused_by_name_without_asking_a_server(key, text, more, named):
    with pytest.raises(InvalidInput, match=named):
        SyncGuard().facts.write(key, text, **more)


def test_awkward_characters_are_stored(facts):
    assert facts.write("a\x00'b", 'x\x00 \ud800 "; :y 数据', tags=['a,"b}']).status == "alive"
    assert facts.read("a\x00'b").tags == ('a,"b}',)
