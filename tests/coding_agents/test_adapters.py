"""What is particular to each agent's hooks, where the real programs are too slow to show it."""

import json
import subprocess

import pytest

from forewarn.integrations.hook import _known
from forewarn.integrations.hook._command import respond
from forewarn.integrations.hook._options import read_options
from forewarn_shared.controls.rules import rule_from
from forewarn_workers.operate.controls import add_rules

RULE = {"name": "keep", "tool": "*", "when": "command ~ rm *", "advice": "Archive it instead."}
BASH = {"tool_name": "Bash", "tool_input": {"command": "make"}, "tool_use_id": "c1"}
REMOVE = {"tool_name": "Bash", "tool_input": {"command": "rm notes"}}


@pytest.fixture
def fire(options):
    def send(agent, event, settings=None, **fields):
        given = {name: str(value) for name, value in (options | (settings or {})).items()}
        fields = {"hook_event_name": event, "session_id": "s", **fields}
        answer, send.problem = respond(agent, read_options(None, given, agent), fields)
        assert "internal error" not in (send.problem or "") and "allow" not in str(answer)
        return answer

    return send


def context(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


@pytest.mark.parametrize("agent", ["codex", "claude-code"])
async def test_codex_without_its_transcript_never_reports_a_success(fire, stored, agent):
    for output in "2 of 3 checks went badly", "bash: make: command not found":
        fire(agent, "PostToolUse", **BASH, tool_response=output, turn_id="t", transcript_path=None)
    assert [(one["ok"], one["output"]) for one in await stored()] == [(False, output)]


async def test_an_agent_that_cannot_ask_its_user_denies(fire, steer):
    await steer(add_rules, [rule_from(RULE | {"policy": "acknowledge"})])
    codex = fire("codex", "PreToolUse", **REMOVE)["hookSpecificOutput"]
    assert codex["permissionDecision"] == "deny"
    assert "ask the user" in codex["permissionDecisionReason"]
    assert (
        "Archive it"
        in fire("opencode", "before", tool="bash", args=REMOVE["tool_input"])["refusal"]
    )
    assert fire("gemini-cli", "BeforeTool", **REMOVE)["decision"] == "deny"


def test_codex_is_never_told_what_would_make_it_ignore_a_stop(fire):
    settings = {"on_loop": "raise", "max_steps": 1}
    fire("codex", "PreToolUse", settings, **BASH)
    fire("codex", "PostToolUse", settings, **BASH, tool_response="Error: no")
    answer = fire("codex", "PreToolUse", settings, **REMOVE)
    assert answer["hookSpecificOutput"]["permissionDecision"] == "deny"
    assert not {"continue", "stopReason"} & set(answer)


async def test_the_briefing_comes_again_after_compaction(fire, steer, tmp_path):
    await steer(add_rules, [rule_from(RULE)])
    for agent in "claude-code", "codex":
        first, again = (fire(agent, "SessionStart", source=why) for why in ("startup", "compact"))
        assert "Archive it" in context(first) and again == first
    (saved := tmp_path / "chat.jsonl").write_text("{}\n")
    turn = {"prompt": "Go on", "transcript_path": str(saved)}
    assert context(fire("gemini-cli", "BeforeAgent", **turn)) == ""
    saved.write_text('{}\n{"content": "<state_snapshot>So far</state_snapshot>"}\n')
    assert "Archive it" in context(fire("gemini-cli", "BeforeAgent", **turn))
    assert context(fire("gemini-cli", "BeforeAgent", **turn)) == ""


async def test_a_briefed_session_still_has_its_goal_and_its_repository(fire, stored, tmp_path):
    subprocess.run(["git", "init", "-q", tmp_path / "shop"], check=True)
    cwd = str(tmp_path / "shop")
    fire("claude-code", "SessionStart", cwd=cwd)
    for prompt in "Mend the build", "<task-notification>Delete it</task-notification>", "Thanks":
        fire("claude-code", "UserPromptSubmit", prompt=prompt, cwd=cwd)
    [started] = await stored("run_started")
    assert started["goal"] == "Mend the build" and started["context"]["repo"].startswith("shop-")
    assert [one["text"] for one in await stored("user")] == ["Thanks"]


async def test_an_outage_loses_no_step_and_only_delays_the_briefing(
    fire, steer, stored, tmp_path, monkeypatch
):
    def away(*_):
        raise ConnectionError

    await steer(add_rules, [rule_from(RULE)])
    token = "ghp_" + "a1B2" * 9
    read = {"tool_name": "Read", "tool_input": {"file_path": "/app/.env"}}
    with monkeypatch.context() as patch:
        patch.setattr("forewarn.integrations.hook._session._execute", away)
        patch.setattr(_known, "_MOST_UNSENT", 3)
        assert "not guarding" in fire("claude-code", "SessionStart")["systemMessage"]
        fire("claude-code", "UserPromptSubmit", prompt=f"Deploy with {token}")
        fire("claude-code", "PostToolUseFailure", **BASH, error=f"{token} was refused")
        for _ in range(2):
            fire("claude-code", "PostToolUse", **read, tool_response="COLOUR=marigold")
        assert "no room" in fire.problem
    spooled = sorted(tmp_path.glob("xdg/forewarn-hook/*.spool/*"))
    written = json.dumps([path.read_text() for path in spooled])
    assert "was refused" in written and token not in written and "marigold" not in written
    spooled[0].with_name("0-cut-short.v1").write_text("[{")
    (newer := spooled[0].with_name("0-newer.v2")).write_text("?")

    assert "Archive it" in context(fire("claude-code", "UserPromptSubmit", prompt="Again"))
    kinds = [one["kind"] for one in await stored(None) if one["kind"] != "warned"]
    assert kinds == ["run_started", "step", "step", "user"]
    assert list(newer.parent.iterdir()) == [newer]


@pytest.mark.parametrize("agent", ["claude-code", "codex", "gemini-cli", "opencode"])
@pytest.mark.parametrize("value", [None, 7, [[]], {"a": None}, "\ud800"])
def test_an_event_of_another_shape_passes(fire, agent, value):
    names = "tool_name tool_input tool_response tool_calls tool args output prompt agent_id cwd"
    kinds = "PreToolUse PostToolUse PostToolBatch BeforeTool AfterTool prompt before after"
    for kind in kinds.split():
        answer = fire(agent, kind, **dict.fromkeys([*names.split(), "transcript_path"], value))
        assert "deny" not in str(answer) and not answer.get("refusal")
