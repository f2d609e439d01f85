import json
from pathlib import Path

import pytest

from forewarn_shared.errors import InvalidInput
from forewarn_shared.traces import read_runs, runs_in

SAMPLES = Path(__file__).parents[3] / "shared" / "samples" / "traces"
needs_samples = pytest.mark.skipif(not SAMPLES.is_dir(), reason="the samples are not here")


def calls(name):
    notes = []
    steps = [step for run in read_runs(SAMPLES / name, notes.append) for step in run.steps]
    assert all("spans, in no convention" in note for note in notes)
    return [(step.tool, step.args, step.ok, step.output) for step in steps if step.kind == "tool"]


@pytest.mark.parametrize(
    "document",
    [
        None,
        [],
        {},
        json.dumps({"steps": []}),
        {"steps": [{"name": "Build", "run": "make"}]},
        {"messages": []},
        {"messages": ["hello"]},
        {"trajectory": [[0, 1]]},
        [{"role": "system", "content": "Be brief"}],
        {"resourceSpans": []},
    ],
)
def test_what_is_not_a_trace_is_never_an_empty_run(document):
    with pytest.raises(InvalidInput, match=r"^given"):
        runs_in(document, "given")


def test_a_parsed_trace_that_holds_itself_is_refused():
    document = {"steps": []}
    document["steps"].append(document)
    with pytest.raises(InvalidInput, match="not JSON data"):
        runs_in(document, "given")


@needs_samples
@pytest.mark.parametrize(
    ("name", "made", "failed"),
    [
        ("atif_harbor.json", 12, 7),
        ("claude_code_session.jsonl", 2, 0),
        ("claude_code_stream.jsonl", 12, 7),
        ("langsmith_runs.jsonl", 3, 1),
        ("loopguard_trace.json", 12, 0),
        ("openai_chat_tool_calls.json", 8, 1),
        ("otlp_genai_tempo.json", 1, 0),
        ("otlp_openinference.json", 0, 0),
        ("otlp_openinference_tool_spans.json", 2, 0),
        ("swe_agent.traj", 12, 4),
    ],
)
def test_every_sample_is_read(name, made, failed):
    outcomes = [ok for _, _, ok, _ in calls(name)]
    assert (len(outcomes), outcomes.count(False)) == (made, failed)


@needs_samples
def test_one_run_in_two_formats_gives_the_same_calls_and_results():
    assert calls("atif_harbor.json") == calls("claude_code_stream.jsonl")
