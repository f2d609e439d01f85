import subprocess
import sys

from forewarn_workers.local.stack import WorkerProcess

INCREMENT = """
import sys
from forewarn import SyncGuard
facts = SyncGuard(*sys.argv[1:3], source=sys.argv[3], fact_timeout=100, cache_slots=64).facts
won = 0
while won < 3:
    token = facts.reserve("counter")
    seen = facts.read("counter")
    count = int(seen.text) if seen else 0
    status = facts.write("counter", str(count + 1), reservation=token).status
    assert status in ("alive", "conflict"), status
    won += status == "alive"
"""


def test_a_reserved_update_applies_under_the_manual_rule_and_uses_up_its_token(facts, other):
    other.write("plan", "first")
    token = facts.reserve("plan")
    assert facts.write("plan", "second", reservation=token).status == "alive"
    assert facts.write("plan", "third", reservation=token).status == "conflict"
    actions = [entry["action"] for entry in facts.audit(key="plan")]
    assert actions == ["write", "reserve", "write", "supersede", "reservation_conflict"]


def test_the_loser_of_a_race_to_create_is_told_what_won_and_nothing_is_saved(facts, other):
    token = facts.reserve("plan")
    other.write("plan", "theirs")
    lost = facts.write("plan", "mine", reservation=token)
    assert (lost.status, lost.conflict_current.text) == ("conflict", "theirs")
    assert sum(facts.stats().values()) == 1


def test_a_key_that_was_deleted_purged_and_rewritten_voids_the_token(facts, other):
    facts.write("plan", "same")
    token = facts.reserve("plan")
    other.delete("plan")
    other.purge("plan")
    other.write("plan", "same")
    assert facts.write("plan", "mine", reservation=token).status == "conflict"


def test_a_token_is_for_one_key_and_ends_by_time_or_release(facts, clock):
    timed, released = facts.reserve("plan"), facts.reserve("plan", ttl=900)
    assert facts.write("elsewhere", "x", reservation=timed).status == "conflict"
    clock.advance(seconds=300)
    assert facts.release_reservation(released)
    assert {facts.write("plan", "x", reservation=t).status for t in (timed, released)} == {
        "conflict"
    }


def test_repeating_a_swap_that_won_says_so_again(facts, other):
    token = facts.reserve("counter")
    first = facts.write("counter", "1", reservation=token)
    other.write("counter", "2", on_conflict="overwrite")
    again = facts.write("counter", "1", reservation=token)
    assert (again.id, again.status, other.read("counter").text) == (first.id, "alive", "2")


def test_swaps_on_one_key_are_no_burst(facts):
    swaps = (facts.write("n", str(n), reservation=facts.reserve("n")) for n in range(25))
    assert {one.status for one in swaps} == {"alive"}


def test_eight_processes_through_two_workers_lose_no_increment(stack, namespace, other):
    second = WorkerProcess(stack.settings, ["fold"])
    command, children = [sys.executable, "-c", INCREMENT, stack.settings.url, namespace], []
    try:
        second.wait_until_ready()
        children += [subprocess.Popen([*command, f"adder-{number}"]) for number in range(8)]
        assert [child.wait(200) for child in children] == [0] * 8
    finally:
        for child in children:
            child.kill()
        second.stop()
    assert other.read("counter").text == "24"
