"""The trial's harness, against a scripted model on loopback."""

import json
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import pytest

sys.path.insert(0, str(Path(__file__).parents[1] / "ops"))

from evaluate.trial.__main__ import report
from evaluate.trial.agent import Model, endpoint, fresh_folder, solves
from evaluate.trial.arms import ARMS, attempt
from evaluate.trial.tasks import tasks, teachings


class Guesser(BaseHTTPRequestHandler):
    """Guesses the table, unless anything that it was told holds the real name."""

    def do_POST(self):
        asked = self.rfile.read(int(self.headers["Content-Length"])).decode()
        table = "crm_party" if "crm_party" in asked else "customers"
        message = {"content": f"```sql\nSELECT COUNT(*)\nFROM {table};\n```"}
        answer = {"choices": [{"message": message}], "usage": {"total_tokens": 10}}
        self.send_response(200)
        self.end_headers()
        self.wfile.write(json.dumps(answer).encode())


@pytest.fixture
def model():
    with HTTPServer(("127.0.0.1", 0), Guesser) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        with endpoint(f"http://127.0.0.1:{server.server_port}/v1") as client:
            yield Model(client, "scripted")
        server.shutdown()


def test_only_what_the_guard_tells_the_model_differs_between_arms(stack, model):
    task = next(tasks())
    made = {arm: [attempt(model, task, arm, teachings(), url=stack.settings.url)] for arm in ARMS}
    lines = report(made)
    assert "| no guard | 0% (0% to 0%) | 3.00 (3.00 to 3.00) | 30 (30 to 30) |" in lines
    assert "| full guard | 100% (100% to 100%) | 0.00 (0.00 to 0.00) | 10 (10 to 10) |" in lines
    # A note is read beside the result, so it cannot spare the first failure.
    assert made["notes only"][0].failed_calls >= 1


def test_every_trap_springs_and_can_be_got_round():
    for one in teachings():
        with fresh_folder(one.place) as folder:
            results = [one.place.call(folder, call).ok for call in one.calls]
        assert results == [False] + [True] * (len(results) - 1), one.calls
    assert not {one.goal for one in teachings()} & {one.goal for one in tasks()}


@pytest.mark.parametrize(
    "call", ["rm qa.py", "cat ../x", "python -c pass", "make -C books", "SHELL=x make", "ls /"]
)
def test_a_command_outside_the_short_list_is_refused(call):
    *_, task = tasks()
    with fresh_folder(task.place) as folder:
        result = task.place.call(folder, call)
    assert "not found" in result.output or "unsupported" in result.output
    assert not solves(task, result)
