"""An agent and the local stack that `forewarn install` sets up."""

import json
import os
import subprocess

from support import forewarn


def test_the_first_briefing_after_a_stop_arrives_and_no_step_is_lost(tmp_path):
    home = {"HOME": str(tmp_path), "CLAUDE_CONFIG_DIR": str(tmp_path / ".claude")}
    home["FOREWARN_HTTP_PORT"] = "0"

    def command(*arguments):
        result = forewarn(*arguments, env=home)
        assert result.returncode == 0, result.stderr
        return result.stdout

    def send(event, **fields):
        data = json.dumps({"hook_event_name": event, "session_id": "s", **fields})
        run = {"input": data, "env": os.environ | home, "capture_output": True, "text": True}
        return subprocess.run(hook, shell=True, check=True, timeout=60, **run)

    try:
        command("install", "claude-code", "--yes")
        settings = json.loads((tmp_path / ".claude" / "settings.json").read_text())
        hook = settings["hooks"]["SessionStart"][0]["hooks"][0]["command"]
        command("rules", "add", "keep", "--tool", "Bash", "--advice", "Archive it instead.")
        command("down")
        home["FOREWARN_DEADLINE"] = "0.001"
        call = {"tool_name": "Bash", "tool_input": {"command": "make"}}
        assert send("PostToolUseFailure", **call, error="make: not found").stderr
        command("down")
        home["FOREWARN_DEADLINE"] = "50"
        assert "Archive it instead." in send("SessionStart").stdout
        assert "make: not found" in command("lessons", "list", "--json")
    finally:
        assert "stack is stopped" in command("uninstall", "--yes")
    assert (tmp_path / "xdg" / "forewarn").is_dir()
