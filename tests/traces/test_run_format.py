import json
from pathlib import Path

import pytest

from forewarn_shared.errors import InvalidInput
from forewarn_shared.traces import RecordedRun, RecordedStep, read_runs, trace_files

CALL = {"kind": "tool", "tool": "bash"}
REAL_TRACES = Path(__file__).parents[3] / "shared" / "traces"


@pytest.fixture
def read(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def read(*lines):
        Path("runs.jsonl").write_text("".join(json.dumps(line) + "\n" for line in lines))
        return list(read_runs(Path("runs.jsonl"), pytest.fail))

    return read


def test_every_field_is_read(read):
    call = {"tool": "pip", "args": {"name": "x"}, "ok": False, "output": "no match"}
    call |= {"at": 2.5, "agent": "installer", "caller": "lead", "tokens": 40, "cost": 0.5}
    steps = [{"kind": "user", "text": "go"}, {"kind": "reasoning", "text": "hm"}]
    head = {"run_id": "n", "agent": "lead", "goal": "ship", "success": False}
    context = {"image": "slim", "cores": 2, "unset": None}

    assert read({**head, "context": context, "steps": [*steps, {"kind": "tool", **call}]}) == [
        RecordedRun(
            **head,
            context={"image": "slim", "cores": "2"},
            steps=[*(RecordedStep(**step) for step in steps), RecordedStep("tool", **call)],
        )
    ]


def test_what_is_not_stated_stays_unknown(read):
    (run,) = read({"steps": [CALL]})
    assert (run.agent, run.goal, run.success, run.context) == (None, "", None, {})
    assert (run.steps[0].ok, run.steps[0].at, run.steps[0].args) == (None, None, {})


def test_empty_steps_keep_their_places(read):
    steps = [{"kind": "user", "text": ""}, {"kind": "reasoning", "text": None}]
    (run,) = read({"steps": [*steps, {"kind": "tool", "tool": ""}, CALL]})
    assert [step.tool for step in run.steps] == ["", "", "", "bash"]


def test_labels_and_derived_change_nothing(read):
    plain = {"steps": [CALL]}
    assert read({**plain, "labels": {"success": True}, "derived": 7}) == read(plain)


def test_a_missing_id_comes_from_the_file_name_and_line(read):
    runs = read({"steps": []}, {"run_id": 0, "steps": []}, [{"steps": []}, {"steps": []}])
    assert [run.run_id for run in runs] == ["runs.jsonl:1", "0", "runs.jsonl:3", "runs.jsonl:3.2"]


def test_structured_output_becomes_json_text(read):
    (run,) = read({"steps": [{**CALL, "output": {"city": "Köln"}}, {**CALL, "output": 0}]})
    assert [step.output for step in run.steps] == ['{"city": "Köln"}', "0"]


def test_nul_and_lone_surrogates_are_passed_on(read):
    (run,) = read({"steps": [{**CALL, "output": "a\0\ud83d"}]})
    assert run.steps[0].output == "a\0\ud83d"


@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ({"steps": [CALL, {"kind": "tool"}]}, 'step 1 has no "tool"'),
        ({"steps": [{"tool": "bash"}, CALL]}, 'step 0 has no "kind"'),
        ({"steps": [{"kind": "user", "content": "hi"}]}, 'step 0 has no "text"'),
        ({"steps": ["ls"]}, "step 0 is not a JSON object"),
        ({"goal": "ship"}, 'the run has no "steps"'),
        ("ship", "the run is not a JSON object"),
        ([{"steps": []}, {}], 'in run 2 of this line, the run has no "steps"'),
        ({"steps": {}}, '"steps" of the run must be a list, not {}'),
        ({"steps": [], "success": 1}, '"success" of the run must be true, false or null, not 1'),
    ],
)
def test_a_malformed_run_is_named_by_file_and_line(read, line, problem):
    with pytest.raises(InvalidInput) as caught:
        read({"steps": []}, line)
    assert str(caught.value) == f"runs.jsonl line 2: {problem}; see docs/traces.md"


@pytest.mark.parametrize(
    ("key", "value"),
    [
        ("kind", "call\n\x1b[2J"),
        ("ok", "false"),
        ("args", "ls"),
        ("at", -1),
        ("at", float("nan")),
        ("at", True),
        ("cost", 10**400),
        ("tokens", 1.5),
        ("agent", ["a"]),
    ],
    ids=lambda value: ascii(value)[:12],
)
def test_a_value_of_the_wrong_type_is_not_guessed_at(read, key, value):
    with pytest.raises(InvalidInput, match=f'line 1: "{key}" of step 1 must be') as caught:
        read({"steps": [CALL, {**CALL, key: value}]})
    assert str(caught.value).isprintable()


@pytest.mark.parametrize("line", [{"role": "user"}, {"steps": [{"action": "ls"}]}, 3])
def test_another_format_is_refused(read, line):
    with pytest.raises(InvalidInput, match="line 1: unknown trace format"):
        read(line)


@pytest.mark.skipif(not REAL_TRACES.is_dir(), reason="the real traces are not here")
def test_real_traces_are_read_step_for_step():
    for path in trace_files([str(REAL_TRACES)]):
        expected = map(json.loads, path.read_bytes().splitlines())
        for run, raw in zip(read_runs(path, pytest.fail), expected, strict=True):
            assert run.run_id == raw["run_id"]
            assert [step.ok for step in run.steps] == [step.get("ok") for step in raw["steps"]]
