"""The examples of 0.1.0 and the Python of its manual run unchanged. They are taken from git."""

import io
import os
import re
import runpy
import shutil
import subprocess
import sys
import sysconfig
import tarfile

# It keeps the standard error that it is imported under, which must not be one test's.
import mcp.client.stdio  # noqa: F401
import pytest

from support import ROOT, forewarn

RELEASE = "9c0543f"
# A note that would only repeat the error beside it is no longer given, so four print none.
SHOWN = {
    "claude_code/two_sessions.py": "The second session hears",
    "drift/run.py": "step 2 obeyed the output of step 1",
    "facts/three_acts.py": "shop.release: Tuesday",
    "langchain_agent/main.py": "The third model reads:\nbash: git: command not found",
    "langgraph_planner/main.py": "Forewarn notes",
    "mcp/two_agents.py": "Forewarn notes",
    "openai_agents_sdk/main.py": "The third model reads:\nAn error occurred",
    "pydantic_ai_agent/main.py": "The third model reads:\nbash: git: command not found",
}


@pytest.fixture(scope="module")
def old(tmp_path_factory):
    command = ["git", "archive", RELEASE, "examples", "docs", "README.md"]
    archive = shutil.which("git") and subprocess.run(command, cwd=ROOT, capture_output=True).stdout
    if not archive:
        pytest.skip("this copy has no history")
    folder = tmp_path_factory.mktemp("0.1.0")
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    return folder


@pytest.fixture
def environment(options, stack, monkeypatch, tmp_path):
    """What `forewarn up` gives the command that it runs."""
    for setting, value in (options | {"database_url": stack.settings.database_url}).items():
        monkeypatch.setenv(f"FOREWARN_{setting.upper()}", str(value))
    monkeypatch.setenv("PATH", sysconfig.get_path("scripts"), prepend=os.pathsep)
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("name", SHOWN)
def test_an_example_runs_to_its_end(old, environment, name, capsys):
    runpy.run_path(str(old / "examples" / name), run_name="__main__")
    assert SHOWN[name] in capsys.readouterr().out


@pytest.mark.skipif(not shutil.which("curl"), reason="no curl")
def test_the_agent_in_shell_is_warned(old, environment, api):
    script = ["sh", old / "examples" / "http" / "agent.sh"]
    variables = os.environ | {"FOREWARN_HTTP_PORT": api.rpartition(":")[2]}
    result = subprocess.run(script, env=variables, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert "command not found" in result.stdout


async def test_the_traced_agent_is_heard(old, environment, api, stored, monkeypatch):
    key = forewarn("keys", "create", "--source", "otel").stdout.strip()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", api)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer%20{key}")
    subprocess.run([sys.executable, old / "examples" / "http" / "traced_agent.py"], check=True)
    assert [one["ok"] for one in await stored()] == [True, False]


def test_its_runs_are_replayed_under_its_rules(old, environment):
    folder = old / "examples" / "replay"
    result = forewarn("replay", folder / "runs.jsonl", "--rules", folder / "rules.yaml")
    assert result.returncode == 0, result.stderr
    assert "forced-push" in result.stdout


def test_the_python_of_its_manual_runs(old, environment, namespace, monkeypatch, tmp_path):
    """`swallowed_errors` fails it if the client hides a fault."""
    pages = "\n".join(page.read_text() for page in [old / "README.md", *old.glob("docs/*.md")])
    snippets = re.findall(r"```python\n(.*?)```", pages, re.DOTALL)
    assert len(snippets) == 18
    for number, code in enumerate(snippets):
        monkeypatch.setenv("FOREWARN_NAMESPACE", f"{namespace}-{number}")
        (script := tmp_path / f"snippet_{number}.py").write_text(code)
        runpy.run_path(str(script), run_name="__main__")
