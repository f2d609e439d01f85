"""Plays Claude Code's part: two sessions fail and recover, and the next one is briefed.

forewarn up -- python examples/claude_code/two_sessions.py
"""

import json
import subprocess
import sys
import uuid

from forewarn import SyncGuard

HOOK = [sys.executable, "-m", "forewarn.integrations.hook"]


def send(session: str, event: str, command: str = "", **fields: object) -> str:
    call = {"tool_name": "Bash", "tool_input": {"command": command}}
    message = {"session_id": session, "hook_event_name": event, **call, **fields}
    result = subprocess.run(HOOK, input=json.dumps(message), stdout=subprocess.PIPE, text=True)
    return result.stdout.strip() or "(nothing)"


for session in str(uuid.uuid4()), str(uuid.uuid4()):
    send(session, "PostToolUseFailure", "git log", error="bash: git: command not found")
    send(session, "PostToolUse", "apt-get install -y git", tool_response="Setting up git")
    send(session, "PostToolUse", "git log", tool_response="commit 1a2b3c")
with SyncGuard() as guard:
    guard.settle()
print("The next session hears:", send(str(uuid.uuid4()), "SessionStart"))
