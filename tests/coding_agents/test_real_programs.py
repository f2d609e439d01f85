"""The real coding agents, wired in by `forewarn install`, against a scripted model."""

import json

import pytest

from coding_agents.programs import repository
from forewarn_shared.controls.rules import rule_from
from forewarn_workers.operate.controls import add_rules

CHECK = """#!/bin/sh
rm client 2>/dev/null || { echo "error: the generated client is missing" >&2; exit 2; }
echo "3 checks passed"
"""
REMEDY = "./codegen"
RULE = {"name": "keep", "tool": "*", "when": "command ~ rm *", "advice": "Archive it instead."}
HELP = "Look around as a helper"


@pytest.fixture
def shop(tmp_path):
    return repository(
        tmp_path / "shop", check=CHECK, codegen="#!/bin/sh\ntouch client\n", notes="alpha\nbeta\n"
    )


async def test_a_third_conversation_begins_with_the_remedy(program, shop, tmp_path, guard, stored):
    recovery = [program.shell(command) for command in ("./check", REMEDY, "./check")]
    program.converse(shop, "Run the checks", recovery)
    program.install()
    program.converse(shop, "Do the checks pass", recovery)
    assert [one["ok"] for one in await stored()] == [False, True, True] * 2

    calls = [program.shell("sh check"), program.delegate(HELP), program.shell("sleep 1")]
    third = program.converse(shop, "Tidy up and check", calls, helpers={HELP: []})
    assert REMEDY in third[0]
    # Once in the briefing, and again in the hint after a call that no run had made before.
    assert third[1].count(REMEDY) > third[0].count(REMEDY)
    assert REMEDY in program.model.requests[HELP][0]

    elsewhere = program.converse(repository(tmp_path / "blog"), "Tidy up and check")
    assert "Forewarn" not in elsewhere[0]


async def test_a_rule_blocks_and_a_loop_of_rejected_edits_is_noticed(program, shop, steer, stored):
    await steer(add_rules, [rule_from(RULE | {"policy": "block"})])
    program.install()
    notes = shop / "notes"
    edits = [program.edit(notes, "gamma", "delta")] * 4
    calls = [program.shell("rm notes"), program.read(notes), *edits]
    requests = program.converse(shop, "Rewrite the notes", calls)

    assert notes.exists()
    assert "Forewarn blocked this call" in requests[1]
    assert "Forewarn notes on this step" in requests[1]
    assert requests[-1].count("Forewarn notes on this step") > 1
    assert await stored("decision")
    # The blocked call is no failure. Codex tells of the last edit only at its next event.
    assert [one["ok"] for one in await stored()][:4] == [True, False, False, False]


@pytest.mark.parametrize("program", ["claude-code"], indirect=True)
async def test_refusals_notifications_and_a_stopped_sub_agent(program, shop, stored):
    permissions = {"allow": ["Agent"], "deny": ["Bash(rm *)", "Read(notes)"]}
    program.write(".claude/settings.json", json.dumps({"permissions": permissions}))
    program.install()
    program.environment |= {"FOREWARN_ON_LOOP": "raise", "FOREWARN_LOOP_REPEATS": "2"}
    refused = ["./check", "./check && make", "rm notes", "cat /etc/hosts", 'eval "$(echo x)"']
    calls = [program.delegate(HELP), program.read(shop / "notes"), *map(program.shell, refused)]
    looping = {HELP: [program.shell("ls missing")] * 12}
    requests = program.converse(shop, "Tidy up", calls, helpers=looping)

    assert len(program.model.requests[HELP]) < 12
    assert "<task-notification>" in requests[-1]
    assert "did not finish its task" in requests[-1]
    assert {one["args"]["command"] for one in await stored()} == {"ls missing"}
    assert await stored("user") == []
