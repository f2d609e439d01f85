"""How the hook is wired into each coding agent. The hook and `forewarn install` must agree."""

import math
import re
from pathlib import Path
from typing import Any, NamedTuple

from forewarn_shared import addresses

MODULE = "forewarn.integrations.hook"
# In a command line, the end of the words that start the hook.
PROGRAM = re.compile(
    r"(?<![\w-])(?:forewarn-hook|forewarn\.integrations\.(?:hook|claude_code))(?![\w./-])['\"]?"
)
INSTALLED_VERSION = 1
# Seconds that a session's start may wait for a local stack that was asleep.
WAKING = 15.0
# Seconds that an agent allows beyond that, for Python to start.
_START_UP = 10


class Agent(NamedTuple):
    title: str
    program: str
    # Those that are about a tool take a matcher.
    events: tuple[str, ...] = ()
    tool_events: tuple[str, ...] = ()
    # Of its time-outs, how many make a second.
    unit: int = 1


# The key is also the default source.
AGENTS = {
    "claude-code": Agent(
        "Claude Code",
        "claude",
        ("SessionStart", "SubagentStart", "UserPromptSubmit", "PostToolBatch"),
        ("PreToolUse", "PostToolUse", "PostToolUseFailure"),
    ),
    "codex": Agent(
        "Codex",
        "codex",
        ("SessionStart", "SubagentStart", "UserPromptSubmit"),
        ("PreToolUse", "PostToolUse"),
    ),
    "gemini-cli": Agent(
        "Gemini CLI", "gemini", ("SessionStart", "BeforeAgent"), ("BeforeTool", "AfterTool"), 1000
    ),
    # It has a plugin, which calls the hook.
    "opencode": Agent("OpenCode", "opencode"),
}


def time_allowed(deadline: float) -> int:
    return math.ceil(max(deadline, WAKING)) + _START_UP


def hook_entries(agent: Agent, command: str, deadline: float) -> dict[str, dict[str, Any]]:
    """For each event, what to add to its list under `hooks` in the agent's settings."""
    timeout = time_allowed(deadline) * agent.unit
    hooks = [{"type": "command", "command": command, "timeout": timeout}]
    return {event: {"hooks": hooks} for event in agent.events} | {
        event: {"matcher": "*", "hooks": hooks} for event in agent.tool_events
    }


def hook_folder() -> Path:
    """Where the hook keeps what it must remember between two calls."""
    return addresses.data_dir(None).with_name("forewarn-hook")


def heard_file(folder: Path, agent: str) -> Path:
    """It is touched whenever the agent calls the hook."""
    return folder / f"heard-{agent}"
