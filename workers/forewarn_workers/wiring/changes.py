"""Works out what to change in an agent's files, to wire the hook in or to take it out."""

import json
import re
import shlex
from collections.abc import Iterator
from importlib.resources import files
from typing import Any, NamedTuple

from forewarn_shared.coding_agents import AGENTS, PROGRAM, hook_entries, time_allowed
from forewarn_shared.errors import InvalidInput
from forewarn_workers.wiring import json_text

_PLUGIN_MARK = "// Forewarn's plugin for OpenCode."
_VARIABLES = re.compile(r"""\s*(?:env\s+)?(?:\w+=(?:'[^']*'|"[^"]*"|\S)*\s+)*""")
_OWN_FLAGS = re.compile(r"""\s+--(?:agent|installed)[= ](?:'[^']*'|"[^"]*"|\S)+""")
# Gemini CLI takes any status but 0 and 1 for a refusal, also the shell's when Python is gone.
_NEVER_FAILS = " || true"


class _Hook(NamedTuple):
    event: str
    group: int
    place: int
    fields: dict[str, Any]
    matcher: object

    @property
    def where(self) -> list[str | int]:
        return ["hooks", self.event, self.group, "hooks", self.place]


def is_wired(agent: str, text: str) -> bool:
    if not AGENTS[agent].events:
        return text.startswith(_PLUGIN_MARK)
    return bool(PROGRAM.search(text) and any(_ours(_settings(agent, text))))


def wired(agent: str, text: str, words: list[str], deadline: float) -> str:
    """`text` is the agent's file as it is, or empty. `words` start the hook."""
    if not AGENTS[agent].events:
        if text and not is_wired(agent, text):
            raise InvalidInput("it is not Forewarn's plugin; move it away")
        plugin = files(__package__).joinpath("opencode.js").read_text("utf-8")
        chosen = json.dumps({"command": words, "timeout": time_allowed(deadline) * 1000})
        return plugin.replace("/* as installed */ {}", chosen)
    text = text if json_text.without_comments(text).strip() else f"{text}{{}}\n"
    settings, command = _settings(agent, text), shlex.join(words)
    ending = _NEVER_FAILS if agent == "gemini-cli" else ""
    ours = list(_ours(settings))
    # Hooks that were merged by hand keep their place, their matcher and their flags.
    added = _taken_over(ours[0].fields["command"], command) if ours else command
    entries = hook_entries(AGENTS[agent], added + ending, deadline)
    timeout = time_allowed(deadline) * AGENTS[agent].unit
    for hook in ours:
        own = _taken_over(hook.fields["command"], command) + ending
        if own != hook.fields["command"]:
            text = json_text.replace(text, [*hook.where, "command"], own)
        if isinstance(given := hook.fields.get("timeout"), int | float) and given < timeout:
            text = json_text.replace(text, [*hook.where, "timeout"], timeout)
    if "hooks" not in settings:
        text = json_text.append(text, [], {}, "hooks")
    for event in sorted(entries.keys() - _settled(ours), key=list(entries).index):
        if event in settings.get("hooks", {}):
            text = json_text.append(text, ["hooks", event], entries[event])
        else:
            text = json_text.append(text, ["hooks"], [entries[event]], event)
    return text


def unwired(agent: str, text: str) -> str:
    if not is_wired(agent, text):
        return text
    while AGENTS[agent].events:
        settings = _settings(agent, text)
        if (hook := next(_ours(settings), None)) is None:
            return text
        # With it goes whatever it alone was in.
        groups, where = settings["hooks"][hook.event], hook.where
        holders = (groups[hook.group]["hooks"], 3), (groups, 2), (settings["hooks"], 1)
        for holder, length in holders:
            if len(holder) > 1:
                break
            where = where[:length]
        text = json_text.remove(text, where)
    return ""


def is_switched_off(agent: str, text: str) -> bool:
    """Whether the user has told the agent to run no hooks at all."""
    settings = _settings(agent, text) if AGENTS[agent].events else {}
    hooks = settings.get("hooksConfig")
    is_off = isinstance(hooks, dict) and hooks.get("enabled") is False
    return is_off or settings.get("disableAllHooks") is True


def _settled(ours: list[_Hook]) -> set[str]:
    """The events that have the hook, and those that the user has chosen to keep from it."""
    events = {hook.event for hook in ours}
    if ours:
        events |= {"UserPromptSubmit", "BeforeAgent"}
    if any(hook.matcher not in (None, "", "*") for hook in ours if "Tool" in hook.event):
        events.add("PostToolBatch")  # It takes no matcher.
    return events


def _taken_over(old: str, command: str) -> str:
    variables = found[0] if (found := _VARIABLES.match(old)) else ""
    flags = _OWN_FLAGS.sub("", PROGRAM.split(old, maxsplit=1)[1])
    return variables + command + flags.removesuffix(_NEVER_FAILS)


def _ours(settings: dict[str, Any]) -> Iterator[_Hook]:
    for event, groups in settings.get("hooks", {}).items():
        for number, group in enumerate(groups if isinstance(groups, list) else ()):
            hooks = group.get("hooks") if isinstance(group, dict) else None
            for place, hook in enumerate(hooks if isinstance(hooks, list) else ()):
                command = hook.get("command") if isinstance(hook, dict) else None
                if isinstance(command, str) and PROGRAM.search(command):
                    yield _Hook(event, number, place, hook, group.get("matcher"))


def _settings(agent: str, text: str) -> dict[str, Any]:
    bare = json_text.without_comments(text)
    if bare[1:] != text[1:] and agent != "gemini-cli":
        raise InvalidInput(f"it has comments, which {AGENTS[agent].title} does not allow")
    try:
        settings = json.loads(bare)
    except json.JSONDecodeError as error:
        raise InvalidInput(f"line {error.lineno} is not valid JSON: {error.msg}") from None
    except RecursionError:
        raise InvalidInput("it is nested too deeply") from None
    if not isinstance(settings, dict) or not isinstance(settings.get("hooks", {}), dict):
        raise InvalidInput('it must hold an object, and so must its "hooks"')
    for event in AGENTS[agent].events + AGENTS[agent].tool_events:
        if not isinstance(settings.get("hooks", {}).get(event, []), list):
            raise InvalidInput(f'its "{event}" must be a list')
    return settings
