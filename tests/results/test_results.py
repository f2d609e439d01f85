import json
import subprocess
from pathlib import Path

import numpy
import pytest
from mcp.types import CallToolResult, TextContent

from forewarn_shared.calls import read_call
from forewarn_shared.results import read_result

OUTPUTS = Path(__file__).parent / "outputs"


def of_command(command, output, ok):
    return read_result(output, ok=ok, call=read_call("Bash", {"command": command}))


@pytest.mark.parametrize(
    ("name", "line"),
    [
        ("pytest_collect", "KeyError: 'QUEUE_URL'"),
        ("pytest_assert", "assert 4 == 3"),
        ("traceback", "RuntimeError: the price list is damaged"),
        ("make", "a.c:3:10: error: \u2018totl\u2019 undeclared (first use in this function)"),
        ("link", "b.c:(.text+0x5): undefined reference to `f'"),
        ("npm_script", 'Missing script: "lint"'),
        ("node", "Error: Cannot find module 'left-padder'"),
        ("rustc", "error[E0308]: mismatched types"),
        ("java", 'java.lang.NumberFormatException: For input string: "x"'),
        ("git", "fatal: not a git repository (or any of the parent directories): .git"),
        ("gitflag", "unknown option: --colour"),
        ("argparse", "python -m json.tool: error: unrecognized arguments: --wide"),
        ("sqlite", "Error: in prepare, no such table: parcels"),
        ("ls", "ls: unrecognized option '--wide'"),
        ("module", "/srv/shop/.venv/bin/python: No module named nopytest"),
    ],
)
def test_the_telling_line_of_a_real_program_is_found_and_survives_a_pipe(name, line):
    output = (OUTPUTS / f"{name}.txt").read_text()
    assert read_result(f"Exit code 1\n{output}", ok=False).telling == line
    assert of_command("./build 2>&1 | tail -50", output, True).kind == "unknown"


@pytest.mark.parametrize(
    ("output", "line"),
    [
        ({"error": {"code": "slow_down", "message": "Too many requests"}}, "Too many requests"),
        (
            {"status_code": 422, "body": '{"detail": [{"msg": "Field required"}]}'},
            "422 Field required",
        ),
        ('HTTPError: 403 {"message": "Token lacks scope"}', "HTTPError: 403 Token lacks scope"),
        ("<html><head><title>502 Bad Gateway</title></head></html>", "502 Bad Gateway"),
        ("\x1b[31merror\x1b[0m: no lock file\n", "error: no lock file"),
        ("<tool_use_error>Read the file first.</tool_use_error>", "Read the file first."),
        ("Could not start:\n\n  the port is taken", "Could not start: the port is taken"),
        ("=====\n", ""),
    ],
)
def test_the_telling_line_of_a_body_is_its_message(output, line):
    assert read_result(output, ok=False).telling == line


BLOCKS = [{"type": "text", "text": "no 'seats' left", "id": "lc_7f3a"}]
MCP = CallToolResult(content=[TextContent(type="text", text="no 'seats' left")], is_error=True)
MESSAGE = {"content": BLOCKS, "tool_call_id": "c1", "status": "error"}


@pytest.mark.parametrize(
    "wrapped",
    [
        MCP,
        str(MCP),
        repr(MCP),
        MCP.model_dump_json(by_alias=True),
        MESSAGE,
        repr(MESSAGE),
        json.dumps({"output": {"lc": 1, "kwargs": MESSAGE}, "kwargs": {"run": "9"}}),
        "content=\"no 'seats' left\" name='book' tool_call_id='c1' status='error'",
        {"stdout": "", "stderr": "no 'seats' left", "exit_code": 2},
        subprocess.CompletedProcess(["book"], 2, b"", b"no 'seats' left"),
    ],
    ids=lambda wrapped: str(wrapped)[:30],
)
def test_a_failure_is_read_through_its_wrapping(wrapped):
    result = read_result(wrapped)
    assert (result.kind, result.text) == ("failure", "no 'seats' left")


@pytest.mark.parametrize("blocks", [BLOCKS, json.dumps(BLOCKS), repr(BLOCKS), repr(MCP.content)])
def test_content_blocks_are_read_as_their_text(blocks):
    assert read_result(blocks).text == "no 'seats' left"


@pytest.mark.parametrize("record", ['{"content": "Hi", "by": 4}', '{"output": 3, "input": 2}'])
def test_a_record_is_not_taken_for_wrapping(record):
    assert read_result(record).text == record


@pytest.mark.parametrize(
    "output",
    [
        "Error: no seats left",
        "SQL Error: no such column",
        "requests.exceptions.ConnectionError: refused",
        'Traceback (most recent call last):\n  File "a.py"',
        "Exit code 3\nboom",
        "<returncode>1</returncode>\n<output></output>",
        "bash: gti: command not found",
        '{"error": {"code": 429}}',
        "{'success': False}",
        '{"output": "", "metadata": {"exit_code": 2}}',
        {"status_code": 503},
        {"errors": [{"message": "Cannot query field"}], "data": None},
        {"errorMessage": "no such key", "errorType": "KeyError"},
        {"jsonrpc": "2.0", "id": 1, "result": {"content": [], "isError": True}},
    ],
)
def test_an_output_that_declares_a_failure_is_one(output):
    assert read_result(output).ok is False


@pytest.mark.parametrize(
    "output",
    [
        "",
        "0 errors, 0 failed",
        "Error handling in Go: a guide",
        "Error: 0.031",
        "app.log:\nError: disk full",
        "Exit code 0\nError: only a warning",
        '{"error": null, "rows": []}',
        '{"error": 0.2}',
        {"errors": ["line 3"], "files": 2},
        '{"job": {"error": "old"}}',
        '{"status": "failed"}',
        "This command requires approval, says the handbook.",
    ],
)
def test_a_stray_word_is_not_a_failure(output):
    assert read_result(output).kind == "success"


def test_the_callers_word_outranks_the_text():
    assert read_result({"error": "x"}, ok=True).kind == "success"
    assert read_result("fine", ok=False).kind == "failure"


@pytest.mark.parametrize(
    "output",
    [
        "The user doesn't want to proceed with this tool use.",
        "[Request interrupted by user for tool use]",
        "<tool_use_error>Sibling tool call errored</tool_use_error>",
        "GraphInterrupt(())",
        "pydantic_ai.exceptions.ApprovalRequired",
        "Output redirection to 'out.txt' needs approval",
        "This Bash command contains multiple operations. The following part requires approval: ls",
        "File is in a directory that is denied by your permission settings.",
        "A variable in this command can't be checked before it runs",
        "ls in '/opt' was blocked. For security, Claude Code may only list files in /srv",
        "PreToolUse:Bash hook error: Forewarn blocked this call. Go another way.",
        "Forewarn held this call back, and it did not run.",
    ],
)
def test_a_refused_or_interrupted_call_neither_worked_nor_failed(output):
    result = read_result(output, ok=False)
    assert (result.kind, result.ok) == ("unknown", None)


def test_a_service_that_wants_approval_has_refused_in_earnest():
    assert read_result("A refund over 200 requires approval", ok=False).kind == "failure"
    assert of_command("./ship", "Exit code 1\nThis release needs approval", False).kind == "failure"


@pytest.mark.parametrize(
    "output",
    [
        "Command running in background with ID: b41",
        "Wall time: 10.0 seconds\nProcess running with session ID 7\nOutput:\n",
        "<task_id>b41</task_id>\n<status>running</status>",
        {"status": "async_launched", "agentId": "a9"},
        {"stdout": "", "status": "running", "exitCode": None},
    ],
)
def test_a_live_process_has_no_outcome_yet(output):
    result = read_result(output)
    assert (result.kind, result.ok) == ("waiting", None)


@pytest.mark.parametrize(
    ("command", "kind"),
    [
        ("grep -n refund notes.txt", "answer"),
        ("grep -c refund notes.txt", "answer"),
        ("cd . && cat notes.txt | grep refund", "answer"),
        ("diff notes.txt log.txt", "answer"),
        ("git diff --no-index notes.txt log.txt", "answer"),
        ("[ -d build ] && make", "answer"),
        ("command -v frobnicate", "answer"),
        ("type frobnicate", "answer"),
        ("grep refund absent.txt", "failure"),
        ("cat absent.txt | grep refund", "failure"),
        ("cd absent && grep refund notes.txt", "failure"),
        ("test -f notes.txt && cp absent.txt copy.txt", "failure"),
        ("grep -q parcel notes.txt; false", "failure"),
        ("frobnicate 2>&1 | tail -20", "unknown"),
        ("frobnicate || true", "unknown"),
        ("frobnicate 2>/dev/null || echo none", "unknown"),
        ("frobnicate; echo done", "unknown"),
        ("frobnicate >out.txt 2>&1; echo exit=$?", "unknown"),
        ("env A=1 bash -c 'frobnicate | head -3'", "unknown"),
        ("cat absent.txt | head", "unknown"),
        ("cat log.txt | tail -3", "success"),
        ("grep Error log.txt | sort", "success"),
        ("cp notes.txt copy.txt 2>&1 | tail", "success"),
        ("set -eo pipefail; cp log.txt copy.txt; cat copy.txt | tail", "success"),
    ],
)
def test_an_exit_status_is_read_with_the_commands_that_gave_it(command, kind, tmp_path):
    (tmp_path / "notes.txt").write_text("parcel\n")
    (tmp_path / "log.txt").write_text("ValueError: old news\n")
    done = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    ok = done.returncode == 0
    for output in (done.stdout + done.stderr, done):
        result = of_command(command, output, ok)
        assert (result.kind, result.ok) == (kind, ok)


def test_a_passing_report_behind_a_pipe_is_a_success():
    report = "tests/test_errors.py ...\n3 passed, 0 failed, 1 warning in 0.2s\nerrors: 0"
    assert of_command("uv run pytest 2>&1 | tail -3", report, True).kind == "success"


UUIDS = ("0b9c1c1e-51f0-4a4e-9a57-0d6c2f7be001", "7d1e55aa-0c3b-4f11-8e02-91aa3c04d9f2")


@pytest.mark.parametrize(
    ("tool", "args", "form", "values", "same"),
    [
        ("claim_next_job", {}, '{"id": "%s"}', UUIDS, False),
        ("receive_message", {"queue": "in"}, '{"message_id": %s}', (71, 72), False),
        ("count_rows", {}, "%s rows", (7001, 7002), False),
        ("post", {"body": "progress?"}, '{"copied": %s}', (7001, 7002), False),
        ("notify", {"to": "ops"}, "Sent (%s)", (7001, 7002), True),
        ("send_message", {"to": "ops"}, '{"message_id": %s}', (71, 72), True),
        ("chat", {"text": "Hello"}, "{'ok': True, 'id': '%s'}", UUIDS, True),
        ("create_ticket", {"title": "No ink"}, "Created ticket #%s", (8, 9), True),
        ("get_stock", {}, '{"left": 3, "request_id": "%s"}', UUIDS, True),
        ("get_stock", {}, "Error: upstream gave up (%s)", UUIDS, True),
    ],
)
def test_receipts_and_references_are_no_part_of_the_payload(tool, args, form, values, same):
    first, second = (read_result(form % one, call=read_call(tool, args)) for one in values)
    assert (first.payload == second.payload) is same


@pytest.mark.parametrize(
    "output",
    ["[" * 5000, "{'a': " * 3000, "content='", b"\xff", "{'\\N{x}': \x00}", {1: {2}}, "E" * 10**6],
    ids=lambda output: ascii(output)[:12],
)
def test_any_output_can_be_read(output):
    result = of_command("make | grep x", output, False)
    assert len(result.telling) <= 410
    assert isinstance(result.payload, str)


def test_an_object_that_resists_being_read_does_no_harm():
    class Unprintable:
        def __str__(self):
            raise RuntimeError

    assert read_result(Unprintable()).text == "Unprintable"
    assert read_result({"error": 0.1, "status": numpy.zeros(3)}).kind == "success"
