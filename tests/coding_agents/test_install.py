"""`forewarn install` and `uninstall`, on the agents' files as people really keep them."""

import io
import json
import os
import subprocess
import sys

import pytest
from hypothesis import given
from hypothesis import strategies as st

from forewarn_shared.coding_agents import AGENTS
from forewarn_workers import cli
from forewarn_workers.wiring import changes, json_text, places

OWN = {"hooks": [{"type": "command", "command": "notify-me"}]}
SETTINGS = json.dumps({"model": "größer", "hooks": {"SessionStart": [OWN], "Stop": []}}, indent=4)
WORDS = ["/a b/python", "-m", "forewarn.integrations.hook", "--installed", "/a b/it's.json"]


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    for name in "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "OPENCODE_CONFIG_DIR":
        monkeypatch.delenv(name, raising=False)
    monkeypatch.delenv("XDG_CONFIG_HOME", raising=False)
    monkeypatch.setenv("PATH", str(tmp_path / "nothing"))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    # The command would set these up for the whole of the test's process.
    monkeypatch.setattr(cli.signal, "signal", lambda *_: None)
    monkeypatch.setattr(cli, "configure_logs", lambda _: None)
    return tmp_path / "home"


@pytest.fixture
def command(stack, namespace, capsys, monkeypatch):
    def run(name, *arguments, typed="", status=0, url=stack.settings.url):
        monkeypatch.setattr(sys, "stdin", io.StringIO(typed))
        joining = ["--url", url, "--namespace", namespace] if name == "install" and url else []
        got, (out, err) = cli.main([name, *arguments, *joining]), capsys.readouterr()
        assert got == status, out + err
        return out + err

    return run


def saved(agent, text):
    (path := places.file_of(agent)).parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(text if isinstance(text, bytes) else text.encode())
    return path


def hooks_in(path):
    return json.loads(json_text.without_comments(path.read_text("utf-8-sig")))["hooks"]


@pytest.mark.parametrize(
    ("agent", "text"),
    [
        ("claude-code", SETTINGS),
        ("claude-code", "\ufeff" + SETTINGS.replace("\n", "\r\n").replace("    ", "\t") + "\r\n"),
        ("claude-code", '{"env": {"A": "https://example.com/*a*/"}}'),
        ("codex", "{}"),
        ("gemini-cli", '// Mine\n{\n  "ui": {"theme": "a"} // dark, }\n  /* "hooks": 1 */\n}\n'),
        ("gemini-cli", '{\n  "hooks": {\n    "AfterTool": [{"hooks": []}] // soon\n  }\n}\n'),
    ],
)
def test_the_users_settings_are_kept_to_the_byte(command, agent, text):
    path = saved(agent, text)
    path.chmod(0o640)
    command("install", "--yes")
    once = path.read_bytes()
    assert {*AGENTS[agent].events, *AGENTS[agent].tool_events} <= set(hooks_in(path))
    assert once.count(b"\r\n") in (0, once.count(b"\n"))
    assert "nothing to change" in command("install", "--yes")
    assert path.read_bytes() == once
    command("uninstall", "--yes")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (text.encode(), 0o640)


def test_a_byte_order_mark_that_would_hide_the_hooks_is_dropped(command):
    path = saved("codex", "\ufeff{}")
    command("install", "--yes")
    assert "PreToolUse" in json.loads(path.read_text())["hooks"]


VALUES = st.recursive(
    st.none() | st.text('"\\/*,]}\n é', max_size=4),
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(st.text("a/*"), inner, max_size=2),
    max_leaves=4,
)


@given(st.dictionaries(st.text("ab/"), VALUES, max_size=3), st.sampled_from([None, 0, 2, "\t"]))
def test_any_settings_survive(settings, indent):
    text = json.dumps(settings, indent=indent)
    wired = changes.wired("gemini-cli", text, WORDS, 0.5)
    assert json.loads(wired).items() > settings.items()
    assert changes.wired("gemini-cli", wired, WORDS, 0.5) == wired
    assert changes.unwired("gemini-cli", wired) == text


def test_links_and_chosen_folders_are_followed_and_no_file_is_left(command, home, monkeypatch):
    monkeypatch.setenv("CODEX_HOME", str(home / "work" / "codex"))
    (kept := saved("claude-code", SETTINGS)).rename(home / "dotfiles.json")
    kept.symlink_to(home / "dotfiles.json")
    assert "/hooks" in command("install", "claude", "codex", "gemini", "opencode", "--yes")
    assert kept.is_symlink() and "PreToolUse" in hooks_in(home / "dotfiles.json")
    assert "PreToolUse" in hooks_in(home / "work" / "codex" / "hooks.json")
    monkeypatch.delenv("CODEX_HOME")
    command("uninstall", "--yes")
    assert {path for path in home.rglob("*") if path.is_file()} == {kept, home / "dotfiles.json"}
    assert "not installed" in command("uninstall")


def test_a_hook_merged_by_hand_is_taken_over_with_its_choices(command):
    old = "FOREWARN_DEADLINE=2 /old/python -P -m forewarn.integrations.claude_code --policy=block"
    hooks = [{"type": "command", "command": old, "timeout": 11}, *OWN["hooks"]]
    merged = {event: [{"matcher": "Bash", "hooks": hooks}] for event in ("PreToolUse", "Stop")}
    path = saved("claude-code", json.dumps({"hooks": merged}))
    assert "renew" in command("install", "--yes")
    [group] = hooks_in(path)["PreToolUse"]
    new, own = group["hooks"]
    assert (group["matcher"], own) == ("Bash", OWN["hooks"][0])
    assert new["command"].startswith(f"FOREWARN_DEADLINE=2 {sys.executable} ")
    assert new["command"].endswith(" --policy=block") and new["timeout"] > 15
    assert hooks_in(path)["SubagentStart"][0]["hooks"] == [new]
    # Prompts and other tools' calls were kept from it, and still are.
    assert not {"UserPromptSubmit", "PostToolBatch"} & set(hooks_in(path))
    command("uninstall", "--yes")
    assert "forewarn" not in path.read_text()


@pytest.mark.parametrize(
    ("agent", "text", "cause"),
    [
        ("gemini-cli", '{\n"a": 1,\n}', "is not valid JSON"),
        ("codex", "// mine\n{}", "comments"),
        ("codex", "{}".encode("utf-16"), "UTF-8"),
        ("codex", '{"hooks": []}', "object"),
        ("codex", '{"hooks": {"PreToolUse": {}}}', "list"),
        ("opencode", "export const Mine = 1", "not Forewarn's"),
    ],
)
def test_a_file_that_cannot_be_used_stops_all_changes(command, agent, text, cause):
    good, bad = saved("claude-code", SETTINGS), saved(agent, text)
    said = command("install", "--yes", status=2)
    assert cause in said and str(bad) in said
    assert good.read_text() == SETTINGS


def test_nothing_is_changed_without_a_yes(command, tmp_path):
    assert "no coding agent" in command("install", status=2)
    path = saved("claude-code", SETTINGS)
    assert '+        "PreToolUse": [' in command("install", "--dry-run")
    command("install", typed="n\n", status=1)
    assert "--yes" in command("install", status=2)
    said = command("install", "--yes", url=f"unix://:hunter2@{tmp_path}/none.sock", status=2)
    assert "cannot use" in said and "hunter2" not in said
    assert path.read_text() == SETTINGS and not (tmp_path / "xdg").exists()


async def test_transcripts_are_not_read_without_consent(command, home, stored):
    use = {"type": "tool_use", "id": "t1", "name": "Bash", "input": {"command": "make"}}
    result = {"type": "tool_result", "tool_use_id": "t1", "content": "no make", "is_error": True}
    turns = [("user", "Build it"), ("assistant", [use]), ("user", [result])]
    lines = [
        json.dumps({"type": role, "sessionId": "s", "message": {"role": role, "content": content}})
        for role, content in turns
    ]
    (folder := home / ".claude" / "projects" / "shop").mkdir(parents=True)
    (folder / "s.jsonl").write_text("\n".join(lines))
    assert "Learn from 1 saved transcript" in command("install", typed="y\nn\n")
    assert await stored() == []


def test_a_team_is_joined_and_left_only_when_asked(command, stack, monkeypatch):
    path = saved("claude-code", "{}")
    with monkeypatch.context() as patch:
        patch.setenv("FOREWARN_URL", "redis://team.invalid")
        assert "--url" in command("install", "--dry-run", url=None, status=2)
    command("install", "--yes")
    assert stack.settings.url not in path.read_text()
    assert places.Installed.path().stat().st_mode & 0o077 == 0
    assert "have joined" in command("install", "--yes", url=None, status=2)


def test_doctor_says_who_is_wired_in_and_was_heard(command, home):
    claude, _ = saved("claude-code", "{}"), saved("codex", "{}")
    command("install", "--yes")
    saved("gemini-cli", "{}")
    hook = hooks_in(claude)["SessionStart"][0]["hooks"][0]["command"]
    event = json.dumps({"hook_event_name": "PostToolBatch", "session_id": "s"})
    subprocess.run(hook, shell=True, input=event, text=True, check=True)
    found = {one["check"]: one["found"] for one in json.loads(command("doctor", "--json"))}
    assert found["claude-code"].startswith("wired in, last heard 20")
    assert (found["codex"], found["gemini-cli"]) == ("wired in, but never heard", "not wired in")
    assert "opencode" not in found


async def test_a_projects_own_hook_is_not_doubled(command, tmp_path, stored):
    path = saved("claude-code", "{}")
    command("install", "--yes")
    hook = hooks_in(path)["UserPromptSubmit"][0]["hooks"][0]["command"]
    (own := tmp_path / "shop" / ".claude" / "settings.local.json").parent.mkdir(parents=True)
    own.write_text('{"hooks": {"PreToolUse": [{"hooks": [{"command": "forewarn-hook"}]}]}}')
    for name in "shop", "blog":
        event = {"hook_event_name": "UserPromptSubmit", "session_id": name, "prompt": "Hello"}
        variables = {"CLAUDE_PROJECT_DIR": str(tmp_path / name), "FOREWARN_DEADLINE": "20"}
        given = {"input": json.dumps(event).encode(), "env": os.environ | variables}
        subprocess.run(hook, shell=True, check=True, **given)
    assert [one["run"] for one in await stored("run_started")] == ["blog"]
