import json
import re

import pytest
import redis

from forewarn_workers.replay.player import play
from forewarn_workers.replay.survey import survey
from support import NO_GIT, SHARED, forewarn, needs_traces


def call(command, ok, output=""):
    return {
        "kind": "tool",
        "tool": "bash",
        "args": {"command": command},
        "ok": ok,
        "output": output,
    }


RUNS = [
    {"run_id": name, "steps": [{"kind": "user", "text": "go"}, call("git log", False, NO_GIT)]}
    for name in ("first", "second", "third")
]


def write(path, runs):
    path.write_text("".join(json.dumps(run) + "\n" for run in runs))
    return path


@pytest.fixture
def replay(stack, tmp_path):
    def run(*arguments, briefings=False):
        verdicts = tmp_path / "verdicts.out"
        result = forewarn("replay", "--url", stack.settings.url, "--verdicts", verdicts, *arguments)
        assert result.returncode == 0, result.stderr
        rows = map(json.loads, verdicts.read_text().splitlines())
        return result.stdout, [one for one in rows if briefings or one["step"] >= 0]

    return run


def test_each_step_is_reviewed_before_its_result_is_known(replay, tmp_path):
    report, verdicts = replay(write(tmp_path / "runs.jsonl", RUNS))
    assert [(v["run_id"], v["step"], v["cited_error"], v["status"]) for v in verdicts] == [
        ("first", 1, None, "checked"),
        ("second", 1, NO_GIT, "checked"),
        ("third", 1, NO_GIT, "checked"),
    ]
    assert "warned before 2 calls. 2 of those then failed (100%)" in report
    assert "3 times in 3 runs, 2 of them warned" in report


def test_verdicts_hold_what_the_model_would_have_read(replay, tmp_path):
    steps = [call("git log", False, NO_GIT), call("apt-get install -y git", True)]
    taught = [{"steps": [*steps, call("git log", True)], "context": {"repo": "shop"}}] * 3
    elsewhere = {"steps": steps[:1], "context": {"repo": "blog"}}
    path = write(tmp_path / "runs.jsonl", [*taught, elsewhere])
    report, verdicts = replay(path, briefings=True)
    fields = [(one["step"], name) for one in verdicts for name in ("briefing", "note", "hint")
              if "apt-get install -y git" in one.get(name, "")]  # fmt: skip
    assert fields == [(-1, "briefing"), (0, "note"), (0, "hint")]
    assert "environment, in 4 runs: 1 briefed on it, 1 given a hint" in report


def test_labels_and_outcomes_change_no_verdict(replay, tmp_path):
    told = [{**run, "success": False, "labels": {"fails": True}} for run in RUNS]
    assert replay(write(tmp_path / "a.jsonl", RUNS)) == replay(write(tmp_path / "b.jsonl", told))


def test_isolate_empties_the_memory_and_nothing_is_left_behind(replay, tmp_path, stack):
    files = [write(tmp_path / name, RUNS[:1]) for name in ("a.jsonl", "b.jsonl")]
    for flags, warnings in ([], 1), (["--isolate"], 0):
        report, _ = replay(*files, "--json", *flags)
        assert json.loads(report)["total"]["warnings"] == warnings
    client = redis.Redis.from_url(stack.settings.url)
    assert [key for key in client.keys("forewarn:scratch.*") if client.ttl(key) == -1] == []


def test_a_named_namespace_keeps_what_it_learned(replay, tmp_path, namespace):
    files = [write(tmp_path / f"{run['run_id']}.jsonl", [run]) for run in RUNS[:2]]
    warned = [replay(file, "--namespace", namespace)[1][0]["warned"] for file in files]
    assert warned == [False, True]


@needs_traces
def test_verdicts_are_the_same_with_one_worker_or_two(replay, tmp_path):
    lines = (SHARED / "traces" / "intercode_bash.jsonl").read_text().splitlines(keepends=True)
    (trace := tmp_path / "runs.jsonl").write_text("".join(lines[:60]))
    _, with_one = replay(trace, briefings=True)
    result = forewarn("replay", trace, "--workers", 2, "--verdicts", tmp_path / "two.out")
    assert result.returncode == 0, result.stderr
    assert [
        json.loads(line) for line in (tmp_path / "two.out").read_text().splitlines()
    ] == with_one
    assert any(verdict.get("warned") for verdict in with_one)


PERSONAL = re.compile(
    r'"(?:first_name|last_name|dob|user_id|reservation_id|payment_id|id)": "([^"]{3,})"'
)


@needs_traces
def test_no_review_holds_another_runs_customer(stack):
    traces = survey([str(SHARED / "traces" / "tau_airline.jsonl")], print)
    others, warnings = set(), 0
    for played in play(traces, stack.settings, namespace=None, isolate=False):
        own = " ".join(f"{s.text} {json.dumps(s.args)} {s.output}" for s in played.run.steps)
        own_words = set(re.findall(r"[\w-]+", own.lower()))
        for review in played.reviews.values():
            said = repr([review.warnings, review.related, review.reinforcements, review.chains])
            assert not set(re.findall(r"[\w-]+", said.lower())) & (others - own_words)
            warnings += sum(not warning.own_run for warning in review.warnings)
        others |= {value.lower() for value in PERSONAL.findall(own)}
    assert warnings > 0
    assert len(others) > 100
