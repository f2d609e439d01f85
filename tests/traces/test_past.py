"""Learning from saved transcripts, which are those that the real agents wrote."""

import asyncio
import json
import os
import shutil
import time

import pytest

from coding_agents.programs import repository
from forewarn import SyncGuard
from forewarn_shared.repository import repository_of
from forewarn_shared.review import DAY
from forewarn_shared.settings import Settings
from forewarn_shared.traces import read_runs
from forewarn_workers.cli.learned import show_learned
from forewarn_workers.replay.past import learn_from_past, saved_transcripts
from support import forewarn
from traces.recordings.unpacking import AGENTS, unpack

# Calls that have an outcome, a sub-agent's included.
CALLS = {"claude-code": 6, "codex": 8, "gemini-cli": 7, "opencode": 7}


@pytest.fixture
def learn(options, tmp_path):
    async def run():
        saved = saved_transcripts(AGENTS, {"HOME": str(tmp_path / "home")})
        return await asyncio.to_thread(learn_from_past, saved, Settings(**options))

    return run


@pytest.mark.parametrize("agent", AGENTS)
async def test_each_step_is_stored_once_with_its_time_and_repository(
    agent, learn, stored, tmp_path
):
    label = repository_of(repository(tmp_path / "shop"))
    unpack(agent, tmp_path, age=3 * DAY)
    first, again = await learn(), await learn()
    assert (first.conversations, first.steps, first.damaged) == (1, CALLS[agent], {})
    assert (again.steps, again.known, again.repositories) == (0, CALLS[agent], {label: 1})
    steps = await stored()
    assert [(one["source"], one["context"]) for one in steps] == [
        (agent, {"repo": label})
    ] * first.steps
    assert all(0 <= one["at"] - (time.time() - 3 * DAY) + 120 < 240 for one in steps)
    main, helper = await stored("run_started")
    assert helper["parent"] == main["run"]
    # What the files held, and what was to be written to them.
    assert not any(word in str(steps) for word in ("alpha", "delta"))


async def test_it_ends_with_the_briefings_of_the_repositories_used_most(learn, tmp_path, capsys):
    label = repository_of(repository(tmp_path / "shop"))
    for agent in AGENTS:
        unpack(agent, tmp_path, age=DAY)
    show_learned(await learn())
    said = capsys.readouterr().out
    assert said.startswith("Learned from 4 conversations: 28 calls")
    briefing = said.partition(f"{label} (4 conversations)")[2]
    assert "SHOP_API_URL is not set" in briefing
    assert "set the environment variable SHOP_API_URL" in briefing


async def test_a_conversation_that_has_grown_or_was_forked_adds_only_the_rest(learn, tmp_path):
    path = unpack("claude-code", tmp_path)[0]
    whole = path.read_text()
    # It was being written: its second call has no result yet, and its last line no end.
    path.write_text(whole[: whole.index("3 checks passed")])
    assert (await learn()).steps == 2
    path.write_text(whole)
    path.with_stem("fork").write_text(whole.replace(path.stem, "fork"))
    assert (await learn()).steps == CALLS["claude-code"] - 2


@pytest.mark.parametrize("agent", ["claude-code", "gemini-cli"])
async def test_what_the_hook_has_reported_is_not_learned_again(agent, learn, options, tmp_path):
    [saved] = read_runs(unpack(agent, tmp_path)[0], pytest.fail)
    made = [step for step in saved.steps if step.kind == "tool"]
    now = [saved.began + made[1].at - 0.001]
    with SyncGuard(**options, clock=lambda: now[0]) as guard:
        run = guard.run("", run_id=saved.run_id)
        for step in made[1:3]:
            now[0] = saved.began + step.at + 0.001
            step_id = None if agent == "gemini-cli" else step.call_id
            run.record_step(tool=step.tool, args=step.args, ok=step.ok, step_id=step_id)
    learned = await learn()
    assert (learned.known, learned.steps) == (2, CALLS[agent] - 2)


async def test_old_damaged_and_huge_transcripts_cost_only_themselves(learn, tmp_path, capsys):
    unpack("opencode", tmp_path, age=40 * DAY)
    for path in unpack("gemini-cli", tmp_path, age=40 * DAY):
        os.utime(path, (0, 0))
    path = unpack("claude-code", tmp_path)[0]
    header, rest = path.read_text().split("\n", 1)
    huge = json.dumps({"type": "user", "message": {"content": "x" * 33_000_000}})
    path.write_text("\n".join([header, huge, '{"type": "user", "message": 3}', rest]))
    path.with_stem("empty").touch()
    path.with_stem("noise").write_bytes(b"\xff\xfe\x00" * 99)
    show_learned(learned := await learn())
    assert (learned.steps, learned.old, learned.settled) == (CALLS["claude-code"], 4, True)
    assert {one.stem for one in learned.damaged} == {path.stem, "noise"}
    assert "over 30 days old in 4 transcripts" in capsys.readouterr().out


async def test_secrets_stay_behind_and_a_folder_that_is_gone_keeps_its_name(
    learn, stored, tmp_path
):
    label = repository_of(repository(tmp_path / "shop"))
    shutil.rmtree(tmp_path / "shop")
    token = "ghp_" + "a1B2" * 9
    for agent in "claude-code", "codex":
        for path in unpack(agent, tmp_path):
            text = path.read_text().replace("nothing", token).replace("this shop", token)
            path.write_text(text.replace('"git":{}', '"git":{"repository_url":"git@host:a/b.git"}'))
    assert (await learn()).repositories == {label: 1, "host/a/b": 1}
    assert token not in str(await stored(None))


def test_transcripts_are_looked_for_where_the_agent_was_told_to_keep_them(tmp_path):
    files = {agent: sorted(unpack(agent, tmp_path)) for agent in AGENTS}
    home = tmp_path / "home"
    moved = {
        "HOME": tmp_path / "elsewhere",
        "CLAUDE_CONFIG_DIR": home / ".claude",
        "CODEX_HOME": home / ".codex",
        "GEMINI_CLI_HOME": home,
        "XDG_DATA_HOME": home / ".local" / "share",
    }
    assert saved_transcripts(AGENTS, {name: str(path) for name, path in moved.items()}) == files


async def test_check_and_replay_read_them_too(operator, stored, tmp_path):
    label = repository_of(repository(tmp_path / "shop"))
    files = [str(path) for agent in AGENTS for path in unpack(agent, tmp_path)]
    checked = forewarn("check", "--json", *files)
    assert [len(one["runs"]) for one in json.loads(checked.stdout)["sources"]] == [1] * 6 + [2]
    operator("replay", *files, text=True)
    steps = await stored()
    assert len(steps) == sum(CALLS.values())
    assert {one["context"]["repo"] for one in steps if one["source"] != "gemini-cli"} == {label}
