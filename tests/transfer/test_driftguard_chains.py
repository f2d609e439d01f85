import json
import random
from collections import Counter

import pytest

from forewarn_shared.errors import InvalidInput
from forewarn_workers.transfer import driftguard
from forewarn_workers.transfer.driftguard import chains_in
from forewarn_workers.transfer.files import Report
from support import SHARED
from transfer.peer_stores import CACHE, RESIZE, ROTATE, graph


def read(stored):
    report = Report()
    chains = chains_in(driftguard.from_json(stored), report)
    found = {(one.action, one.feedback, one.outcome): one.frequency for one in chains}
    return found, report.as_json()["not_carried"]


def test_actions_that_share_a_feedback_keep_their_own_outcomes():
    assert read(graph(RESIZE, ROTATE, RESIZE)) == ({RESIZE: 2, ROTATE: 1}, {})


def test_outcomes_that_nothing_ties_to_an_action_are_left_out_and_reported():
    found, lost = read(graph(RESIZE, ROTATE, precise=False))
    assert found == {(*RESIZE[:2], ""): 1, (*ROTATE[:2], ""): 1}
    assert lost == {"outcomes that cannot be tied to one action": 2}


def test_one_action_keeps_each_of_its_outcomes():
    other = (*RESIZE[:2], "job retry")
    assert read(graph(RESIZE, other, other, precise=False)) == ({RESIZE: 1, other: 2}, {})


def test_the_outcome_of_a_pruned_action_is_not_given_to_the_one_that_is_left():
    stored = graph(RESIZE, ROTATE, precise=False)
    stored["edges"] = [one for one in stored["edges"] if one["source"] != ROTATE[0]]
    assert ROTATE[2] not in {outcome for _, _, outcome in read(stored)[0]}


def test_a_text_in_two_roles_joins_no_chains():
    follow_up = (CACHE[2], "page team", CACHE[0])
    assert read(graph(CACHE, follow_up)) == ({CACHE: 1, follow_up: 1}, {})


@pytest.mark.parametrize("precise", [True, False])
def test_no_chain_is_invented_and_no_sighting_is_lost(precise):
    chance = random.Random(7)
    for _ in range(300):
        recorded = [
            (f"do {chance.randrange(4)}", f"got {chance.randrange(2)}", f"so {chance.randrange(4)}")
            for _ in range(chance.randrange(1, 10))
        ]
        found, _ = read(graph(*recorded, precise=precise))
        assert {chain for chain in found if chain[2]} <= set(recorded)
        halves = Counter(chain[:2] for chain in Counter(found).elements())
        assert halves == Counter(chain[:2] for chain in recorded)


def test_an_older_file_has_links_single_roles_and_no_time_zone():
    stored = json.loads(json.dumps(graph(CACHE, start=1_700_000_000)).replace("+00:00", ""))
    nodes = [{**node, "type": node["type"][0]} for node in stored["nodes"]]
    older = driftguard.from_json({"nodes": nodes, "links": stored["edges"]})
    [chain] = chains_in(older, Report())
    assert (chain.outcome, chain.last_seen) == (CACHE[2], 1_700_000_000)


@pytest.mark.parametrize(
    ("part", "change", "said"),
    [
        ("nodes", {"type": "cause"}, "node 1, type"),
        ("nodes", {"last_seen": "01/02/2026"}, "node 1, last_seen"),
        ("nodes", {"last_seen": 46000}, "node 1, last_seen"),
        ("edges", {"frequency": -1}, "edge 1, frequency"),
        ("edges", {"target": "nowhere"}, "edge 1 joins a node"),
    ],
)
def test_a_bad_record_is_named(part, change, said):
    stored = graph(CACHE)
    stored[part][0].update(change)
    with pytest.raises(InvalidInput, match=said):
        read(stored)


@pytest.mark.skipif(not (SHARED / "samples").is_dir(), reason="no sample stores")
def test_a_store_that_driftguard_wrote_gives_every_chain_that_was_recorded():
    folder = SHARED / "samples" / "stores"
    recorded = json.loads((folder / "driftguard_inputs.json").read_bytes())["mistakes"]
    found, lost = read(json.loads((folder / "driftguard_graph.json").read_bytes()))
    assert sorted(found.values()) == sorted(Counter(map(tuple, recorded)).values())
    assert lost == {}
