import json

import pytest

from forewarn import Monitor
from forewarn_workers.cli import main
from support import python

CONFIG = """
live: {exact_threshold: 6, exact_window: 9, max_steps: 1, semantic: true}
check: {fail_on: [alerts], max_tool_calls: 7}
"""


@pytest.fixture
def check(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("signal.signal", lambda *_: None)
    monkeypatch.setattr("forewarn_workers.cli.configure_logs", lambda _: None)

    def run(repeats, *flags):
        step = {"kind": "tool", "tool": "read", "args": {}, "ok": True, "output": "text"}
        (tmp_path / "t.json").write_text(json.dumps({"run_id": "r1", "steps": [step] * repeats}))
        return main(["check", "t.json", *flags]), *capsys.readouterr()

    return run


def test_a_loop_fails_the_check_and_says_where(check):
    assert check(3)[0] == 0
    status, out, _ = check(4)
    assert status == 1
    assert "r1: looping; 3 of 4 calls wasted" in out
    assert "pause at step 3" in out


def test_fail_on_chooses_what_fails(check):
    assert check(3, "--fail-on", "alerts")[0] == 1
    assert check(9, "--fail-on", "stalled")[0] == 1
    assert check(9, "--fail-on", "none")[0] == 0


def test_a_budget_fails_the_check_without_calling_the_run_a_loop(check):
    assert check(2, "--max-tool-calls", "2")[0] == 0
    status, out, _ = check(2, "--max-tool-calls", "1", "--json")
    result = json.loads(out)
    assert (status, result["failed"], result["summary"]["clean"]) == (1, True, 1)
    assert result["budget_violations"][0]["actual"] == 2


@pytest.mark.parametrize(
    "flags",
    [["absent.json"], ["--fail-on", "loops"], ["--max-cost", "nan"], ["--config", "no.yml"]],
)
def test_an_error_is_one_line_and_status_two(check, flags):
    status, out, err = check(1, *flags)
    assert (status, out, err.count("\n")) == (2, "", 1)


def test_check_finds_a_loopguard_file_and_names_the_idle_keys(check, tmp_path):
    (tmp_path / "loopguard.yml").write_text(CONFIG)
    status, _, err = check(5)
    assert status == 0
    assert "no effect here: live.exact_window, live.max_steps, live.semantic" in err
    assert check(6)[0] == 1
    assert "max_tool_calls is 7" in check(8)[1]


def test_the_monitor_takes_the_live_section(tmp_path, caplog):
    (tmp_path / "loopguard.yml").write_text(CONFIG)
    monitor = Monitor(config=tmp_path / "loopguard.yml")
    assert "no effect here: live.exact_window, live.semantic" in caplog.text
    assert [monitor.observe(tool).action for tool in "ab"] == ["warn", "stop"]


@pytest.mark.parametrize(
    ("text", "named"),
    [
        ("live: {exact_treshold: 3}", "live.exact_treshold"),
        ("live: {exact_threshold: 1}", "live.exact_threshold"),
        ("check: {max_steps: true}", "check.max_steps"),
        ("check: {max_steps: 3}\ncheck: {fail_on: stop}", "check is given twice"),
        ("live: [", "not valid YAML"),
        ("- a", "sections"),
    ],
)
def test_a_bad_loopguard_file_names_its_fault(check, tmp_path, text, named):
    (tmp_path / "bad.yaml").write_text(text)
    status, _, err = check(1, "--config", "bad.yaml")
    assert status == 2
    assert named in err


def test_check_loads_no_server_package(check):
    check(1)
    code = "import sys, forewarn_workers.cli as c; c.main(['check', 't.json']); print(*sys.modules)"
    loaded = set(python(code).stdout.split())
    assert "Passed:" in loaded
    assert not loaded & {"numpy", "faiss", "spacy", "onnxruntime", "sqlalchemy", "arq", "yaml"}
