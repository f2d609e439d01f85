import asyncio
import json
import os
import shlex
import socket
import subprocess
import sys
import uuid

import pytest
from redis import Redis

from forewarn_shared.wire.keys import Keys
from support import CLONE, NO_GIT, ROOT, python, teach

# As 0.1.0 had people put it in their settings.
HOOK = [sys.executable, "-m", "forewarn.integrations.claude_code"]
COMMAND = CLONE["args"]["command"]
BASH = {"tool": "Bash", "args": CLONE["args"]}
ERROR = f"Exit code 127\n{NO_GIT}"


class Session:
    """Claude Code's side: one process for each event."""

    def __init__(self, *flags, command=HOOK, **fields):
        self.command = [*command, *flags]
        self.fields = {"session_id": str(uuid.uuid4()), "cwd": "/app", **fields}

    def raw(self, data):
        return subprocess.run(self.command, input=data, capture_output=True, text=True, timeout=60)

    def send(self, event, **fields):
        result = self.raw(json.dumps({"hook_event_name": event, **self.fields, **fields}))
        assert result.returncode == 0, result.stderr
        assert "internal error" not in result.stderr
        answer = json.loads(result.stdout or "{}")
        assert decision(answer) in (None, "ask", "deny")
        self.problem = result.stderr
        return answer

    def propose(self, command=COMMAND):
        call = {"command": command, "description": "Run it"}
        self.call = {"tool_name": "Bash", "tool_input": call, "tool_use_id": uuid.uuid4().hex}
        return self.send("PreToolUse", **self.call)

    def fail(self, error=ERROR, **fields):
        assert self.send("PostToolUseFailure", **self.call, error=error, **fields) == {}

    def succeed(self, stdout="", **fields):
        response = {"stdout": stdout, "stderr": "", "interrupted": False, **fields}
        assert self.send("PostToolUse", **self.call, tool_response=response) == {}


def decision(answer):
    return answer.get("hookSpecificOutput", {}).get("permissionDecision")


def notes(answer):
    return answer.get("hookSpecificOutput", {}).get("additionalContext", "")


@pytest.fixture(autouse=True)
def connected(own_environment, monkeypatch, stack, namespace):
    monkeypatch.setenv("FOREWARN_URL", stack.settings.url)
    monkeypatch.setenv("FOREWARN_NAMESPACE", namespace)
    monkeypatch.setenv("FOREWARN_DEADLINE", "30")


@pytest.fixture
def redis(stack):
    with Redis.from_url(stack.settings.url) as client:
        yield client


@pytest.fixture
async def known(guard):
    await teach(guard, {"tool": "Bash", "args": {"command": "date"}}, ok=True, output="", runs=3)
    await teach(guard, BASH, output=ERROR, runs=12)


async def test_a_warning_that_would_only_repeat_the_error_is_counted_but_not_said(guard):
    for _ in range(2):
        session = Session()
        assert session.propose() == {}
        session.fail()
        assert await guard.settle()
    stats = await guard.stats()
    assert (stats["failures"], stats["warnings_came_true"]) == (2, 1)


async def test_a_fix_is_told_once_and_to_a_sub_agent_again(guard):
    install = {"tool": "Bash", "args": {"command": "apt-get install -y git"}}
    for _ in range(2):
        run = guard.run()
        run.record_step(**BASH, ok=False, output=ERROR)
        run.record_step(**install, ok=True)
        run.record_step(**BASH, ok=True)
    await teach(guard, BASH, output=ERROR, runs=6)
    parent = Session()
    answer = parent.propose()
    assert "apt-get install -y git" in notes(answer) and decision(answer) is None
    assert parent.propose() == {}
    assert notes(Session(**parent.fields, agent_id="a1", agent_type="Explore").propose())


def test_block_denies_with_the_reason_each_time(known):
    session = Session("--policy=block")
    for _ in range(2):
        answer = session.propose()["hookSpecificOutput"]
        assert answer["permissionDecision"] == "deny"
        assert "command not found" in answer["permissionDecisionReason"]
    assert session.propose("date") == {}


def test_acknowledge_asks_the_user(known, tmp_path):
    (config := tmp_path / "forewarn.toml").write_text('policy = "acknowledge"')
    answer = Session("--config", str(config)).propose()
    assert decision(answer) == "ask"
    assert "command not found" in notes(answer)


@pytest.mark.parametrize(("policy", "warned"), [("shadow", 1), ("record_only", 0)])
async def test_silent_policies_say_nothing_and_still_record(known, guard, policy, warned):
    session = Session(f"--policy={policy}", "--on-loop=raise")
    assert session.propose() == {}
    session.fail()
    assert await guard.settle()
    stats = await guard.stats()
    assert (stats["failures"], stats["warnings_given"]) == (13, warned)


async def test_a_loop_is_advised_then_stopped_until_the_user_speaks(guard, monkeypatch):
    monkeypatch.setenv("FOREWARN_LOOP_REPEATS", "2")
    session, advice = Session("--on-loop=raise"), ""
    for _ in range(12):
        if decision(answer := session.propose("cat notes.txt")):
            break
        advice += notes(answer)
        session.succeed("nothing new")
    assert advice
    assert (decision(answer), answer["continue"]) == ("deny", False)
    assert decision(session.propose("ls")) == "deny"
    assert session.send("UserPromptSubmit", prompt="Try something else") == {}
    assert decision(session.propose("ls")) is None
    assert await guard.settle()
    assert (await guard.stats())["mistake_lessons"] == 1


async def test_what_did_not_run_to_its_end_is_neither_failure_nor_success(guard):
    session = Session()
    session.propose()
    session.fail("stopped", is_interrupt=True)
    session.fail("The user doesn't want to proceed with this tool use.")
    session.succeed(interrupted=True)
    session.succeed(backgroundTaskId="b1")
    assert await guard.settle()
    stats = await guard.stats()
    assert (stats["runs"], stats["failures"], stats["successes"]) == (1, 0, 0)


def test_run_state_holds_no_secret_expires_and_is_erased(redis, namespace, operator):
    token, session = "ghp_" + "a1B2" * 9, Session()
    session.send("UserPromptSubmit", prompt=f"Deploy with {token}")
    session.propose("deploy --password hunter2x")
    session.fail(f"hunter2x and {token} were refused")
    session.propose("deploy --password hunter2x")
    run = session.fields["session_id"]
    pattern = Keys(namespace).held_prefix(run) + "*"
    held = redis.keys(pattern)
    assert all(redis.ttl(key) > 0 for key in held)
    [log] = [str(redis.xrange(key)) for key in held if redis.type(key) == b"stream"]
    assert "were refused" in log
    assert "Deploy with" in log
    assert token not in log
    assert "hunter2x" not in log
    operator("erase", "--run", run)
    assert redis.keys(pattern) == []


def test_with_the_stack_down_every_event_passes(monkeypatch):
    monkeypatch.delenv("FOREWARN_URL")
    session = Session("--policy=block")
    assert "forewarn up" in session.send("SessionStart")["systemMessage"]
    assert session.propose() == {}
    session.fail()
    monkeypatch.setenv("FOREWARN_ON_UNCHECKED", "raise")
    assert decision(session.propose()) == "deny"
    assert Session("--policy=shadow").propose() == {}


def test_a_server_that_never_answers_is_left_behind(monkeypatch):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        monkeypatch.setenv("FOREWARN_URL", f"redis://127.0.0.1:{silent.getsockname()[1]}")
        monkeypatch.setenv("FOREWARN_DEADLINE", "0.2")
        session = Session()
        assert session.propose() == {}
    assert "no answer" in session.problem


def test_a_wrong_setting_is_shown_to_the_user_and_blocks_nothing(monkeypatch):
    answer = Session("--policy=blok").propose()
    assert list(answer) == ["systemMessage"]
    assert "policy" in answer["systemMessage"]
    monkeypatch.setenv("FOREWARN_POLCY", "block")
    assert "FOREWARN_POLICY" in Session().send("SessionStart")["systemMessage"]


def test_bad_input_never_exits_with_the_status_that_blocks():
    for result in Session().raw("[" * 100_000), Session("--no-such-flag").raw("{}"):
        assert (result.returncode, result.stdout, result.stderr.count("\n")) == (1, "", 1)
    session = Session()
    assert session.send("PreToolUse", tool_name="Edit", tool_input={"n": [0] * 6000}) == {}
    assert "5,000 values" in session.problem
    assert session.send("Notification") == {}


def test_the_printed_settings_run_as_they_stand(known):
    hooks = json.loads(Session("--print-config", "--policy=block").raw("").stdout)["hooks"]
    assert {"PreToolUse", "PostToolUse", "PostToolUseFailure"} < set(hooks)
    session = Session(command=shlex.split(hooks["PreToolUse"][0]["hooks"][0]["command"]))
    assert "command not found" in notes(session.send("SessionStart"))
    assert decision(session.propose()) == "deny"


def test_a_tool_call_imports_nothing_slow(known):
    code = """
import sys
from forewarn.integrations.hook._command import main
main()
print(*sys.modules)
"""
    event = {"hook_event_name": "PreToolUse", "session_id": "s", "tool_name": "Bash"}
    data = json.dumps({**event, "tool_input": BASH["args"]})
    printed = python(code, "--policy=block", input=data).stdout
    assert "command not found" in printed
    assert not set(printed.split()) & {"pydantic", "structlog", "tree_sitter", "yaml"}


async def test_the_example_runs():
    script = [sys.executable, os.fspath(ROOT / "examples" / "claude_code" / "two_sessions.py")]
    result = await asyncio.to_thread(subprocess.run, script, capture_output=True, text=True)
    assert "apt-get install -y git" in result.stdout, result.stderr
