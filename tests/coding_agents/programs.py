"""The real coding agents, each with a home and an environment of its own.

`make agents` installs them into the folder that CODING_AGENTS names.
"""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from coding_agents.model import Model

FOLDER = Path(os.environ.get("CODING_AGENTS") or Path.home() / ".cache" / "forewarn-agents")
BIN = FOLDER / "node_modules" / ".bin"
KEY = "dummy"


def repository(folder, **files):
    """A git repository that holds these files, which can be run."""
    folder.mkdir(parents=True)
    subprocess.run(["git", "init", "-q", folder], check=True)
    for name, text in files.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    return folder


class Program:
    name = command = None

    def __init__(self, home, **variables):
        if not (BIN / self.command).exists() or not shutil.which("node"):
            absent = pytest.fail if os.environ.get("CI") else pytest.skip
            absent(f"{self.command} is not installed; run `make agents`")
        self.home = home
        (home / "tmp").mkdir(parents=True, exist_ok=True)
        path = f"{BIN}:{Path(shutil.which('node')).parent}:/usr/bin:/bin"
        # Nothing is inherited, so that no real key, account or setting is within reach.
        self.environment = {"HOME": str(home), "TMPDIR": str(home / "tmp"), "PATH": path}
        self.environment |= {"SHELL": "/bin/bash", "LANG": "C.UTF-8", **variables}
        self.set_up()

    def converse(self, folder, prompt, calls=(), *, helpers=None, flags=()):
        """Runs one conversation to its end, and gives the bodies of its requests to the model.

        `helpers` holds the scripts of its sub-agents, by their prompts.
        """
        with Model({prompt: calls, **(helpers or {})}) as self.model:
            arguments, variables = self.start(self.model.url, prompt)
            proxies = dict.fromkeys(["http_proxy", "https_proxy", "all_proxy"], self.model.url)
            proxies["no_proxy"] = "127.0.0.1,localhost"
            proxies |= {name.upper(): value for name, value in proxies.items()}
            self.result = subprocess.run(
                [BIN / self.command, *arguments, *flags],
                cwd=folder,
                env=self.environment | proxies | variables | {"PWD": str(folder)},
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                timeout=220,
            )
        assert self.model.requests[prompt], self.result.stdout + self.result.stderr
        return self.model.requests[prompt]

    def forewarn(self, *arguments):
        command = [sys.executable, "-P", "-m", "forewarn_workers.cli", *arguments]
        return subprocess.run(command, env=self.environment, capture_output=True, text=True)

    def write(self, name, text):
        (self.home / name).parent.mkdir(parents=True, exist_ok=True)
        (self.home / name).write_text(text)


class ClaudeCode(Program):
    name, command = "claude-code", "claude"

    def set_up(self):
        allowed = ["Bash", "Read", "Edit", "Agent"]
        self.write(".claude/settings.json", json.dumps({"permissions": {"allow": allowed}}))

    def start(self, url, prompt):
        return ["-p", prompt, "--permission-mode", "default"], {
            "ANTHROPIC_BASE_URL": url,
            "ANTHROPIC_API_KEY": KEY,
            "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1",
            "DISABLE_AUTOUPDATER": "1",
        }

    def shell(self, command):
        return "Bash", {"command": command, "description": "Run it"}

    def read(self, path):
        return "Read", {"file_path": str(path)}

    def edit(self, path, old, new):
        return "Edit", {"file_path": str(path), "old_string": old, "new_string": new}

    def delegate(self, prompt):
        return "Agent", {"description": "Help", "prompt": prompt, "subagent_type": "claude"}


class Codex(Program):
    name = command = "codex"
    approves_hooks = False

    def set_up(self):
        settings = """check_for_update_on_startup = false
analytics.enabled = false
features.plugins = false
features.apps = false
"""
        self.write(".codex/config.toml", settings)

    def start(self, url, prompt):
        provider = f'{{name="scripted",base_url="{url}/v1",wire_api="responses",env_key="KEY"}}'
        model = ["-c", f"model_providers.scripted={provider}", "-c", "model_provider=scripted"]
        # Its sandbox needs privileges that a container lacks, and the script is ours.
        flags = ["-m", "gpt-5.5", "-s", "danger-full-access"]
        # Its switch for automation stands in for a person's approval of the hooks.
        flags += ["--dangerously-bypass-hook-trust"] if self.approves_hooks else []
        return ["exec", *model, *flags, prompt], {"KEY": KEY}

    def shell(self, command):
        return "exec_command", {"cmd": command, "login": False}

    def read(self, path):
        return self.shell(f"cat {path}")

    def edit(self, path, old, new):
        patch = f"*** Update File: {path}\n@@\n-{old}\n+{new}"
        return "apply_patch", f"*** Begin Patch\n{patch}\n*** End Patch\n"

    def delegate(self, prompt):
        return "multi_agent_v1.spawn_agent", {"message": prompt}


class Gemini(Program):
    name, command = "gemini-cli", "gemini"

    def set_up(self):
        settings = {
            "security": {"auth": {"selectedType": "gemini-api-key"}},
            "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
            "privacy": {"usageStatisticsEnabled": False},
            "telemetry": {"enabled": False},
        }
        self.write(".gemini/settings.json", json.dumps(settings))

    def start(self, url, prompt):
        return ["-p", prompt, "-m", "gemini-2.5-flash", "--yolo"], {
            "GOOGLE_GEMINI_BASE_URL": url,
            "GEMINI_API_KEY": KEY,
            "GEMINI_CLI_TRUST_WORKSPACE": "true",
            "GEMINI_CLI_NO_RELAUNCH": "true",
        }

    def shell(self, command):
        return "run_shell_command", {"command": command}

    def read(self, path):
        return "read_file", {"file_path": str(path)}

    def edit(self, path, old, new):
        change = {"old_string": old, "new_string": new, "instruction": "Change it"}
        return "replace", {"file_path": str(path), **change}

    def delegate(self, prompt):
        return "invoke_agent", {"agent_name": "generalist", "prompt": prompt}


class OpenCode(Program):
    name = command = "opencode"

    def set_up(self):
        self.write(".config/opencode/opencode.json", '{"autoupdate": false, "share": "disabled"}')

    def start(self, url, prompt):
        provider = {
            "npm": "@ai-sdk/openai-compatible",
            "options": {"baseURL": f"{url}/v1", "apiKey": KEY},
            "models": {"scripted": {}},
        }
        settings = {"provider": {"scripted": provider}, "permission": "allow", "snapshot": False}
        off = ["MODELS_FETCH", "DEFAULT_PLUGINS", "LSP_DOWNLOAD", "AUTOUPDATE"]
        return ["run", "-m", "scripted/scripted", prompt], {
            "OPENCODE_CONFIG_CONTENT": json.dumps(settings),
            # It would fetch the types for plugins, and wait for them.
            "npm_config_offline": "true",
            **{f"OPENCODE_DISABLE_{name}": "1" for name in off},
        }

    def shell(self, command):
        return "bash", {"command": command, "description": "Run it"}

    def read(self, path):
        return "read", {"filePath": str(path)}

    def edit(self, path, old, new):
        return "edit", {"filePath": str(path), "oldString": old, "newString": new}

    def delegate(self, prompt):
        return "task", {"description": "Help", "prompt": prompt, "subagent_type": "general"}


PROGRAMS = {one.name: one for one in (ClaudeCode, Codex, Gemini, OpenCode)}
