import json

import pytest

from forewarn_shared.errors import InvalidInput
from forewarn_shared.traces import read_runs, runs_in

ASK = {"role": "user", "content": "Water the ferns"}


def asks(*calls):
    listed = [{"id": key, "function": {"name": "tap", "arguments": args}} for key, args in calls]
    return {"role": "assistant", "content": None, "tool_calls": listed}


def answer(key, content):
    return {"role": "tool", "tool_call_id": key, "content": content}


def calls(trace):
    (run,) = runs_in(trace, "chat")
    return [(step.args, step.ok, step.output) for step in run.steps if step.kind == "tool"]


def test_parallel_results_find_their_calls_in_any_order():
    reply = asks(("a", '{"n": 1}'), ("b", '{"n": 2}'), ("c", ""))
    assert calls([ASK, reply, answer("b", "Error: dry"), answer("a", "wet")]) == [
        ({"n": 1}, True, "wet"),
        ({"n": 2}, False, "Error: dry"),
        ({}, None, ""),
    ]


def test_a_reused_id_answers_the_latest_call():
    trace = [asks(("a", "{}")), asks(("a", "{}")), answer("a", "wet")]
    assert calls(trace) == [({}, None, ""), ({}, True, "wet")]


@pytest.mark.parametrize("broken", ['{"n": ', "[" * 5000, "{'n': open('x')}"], ids=len)
def test_broken_arguments_are_kept_as_text(broken):
    assert calls([asks(("a", broken))])[0][0] == {"value": broken}


def test_legacy_function_calls_and_responses_items_are_read():
    call = {"name": "tap", "arguments": '{"n": 1}'}
    legacy = [{"role": "assistant", "function_call": call}]
    legacy.append({"role": "function", "name": "tap", "content": "wet"})
    items = [ASK, {"type": "function_call", "id": "fc", "call_id": "a", **call}]
    items.append({"type": "function_call_output", "call_id": "a", "output": "wet"})
    assert calls(legacy) == calls({"input": items}) == [({"n": 1}, True, "wet")]


def test_anthropic_blocks_give_reasoning_calls_and_usage():
    use = {"type": "tool_use", "id": "a", "name": "tap", "input": {"n": 1}}
    result = {"type": "tool_result", "tool_use_id": "a", "is_error": True}
    result["content"] = [{"type": "text", "text": "dry"}]
    usage = {"input_tokens": 5, "cache_read_input_tokens": 20, "output_tokens": 2}
    thinking = {"type": "thinking", "thinking": "Tap first"}
    messages = [ASK, {"role": "assistant", "content": [thinking, use], "usage": usage}]
    messages.append({"role": "user", "content": [result, {"type": "text", "text": "Go on"}]})
    (run,) = runs_in({"system": "Garden", "messages": messages}, "chat")
    assert [step.kind for step in run.steps] == ["user", "reasoning", "tool"]
    step = run.steps[2]
    assert (run.goal, step.ok, step.output, step.tokens) == ("Water the ferns", False, "dry", 27)


def test_different_images_are_different_results():
    images = [[{"type": "image", "source": {"data": data}}] for data in ("AA", "BB")]
    trace = [asks(("a", ""), ("b", "")), answer("a", images[0]), answer("b", images[1])]
    assert len({output for *_, output in calls(trace)}) == 2


CHAT = [ASK, asks(("a", "{}")), answer("a", "wet")]


@pytest.mark.parametrize(
    ("lines", "count"),
    [(CHAT, 1), ([CHAT], 1), ([CHAT, CHAT], 2), ([[CHAT, CHAT]], 2), ([{"messages": CHAT}] * 2, 2)],
)
def test_each_list_of_messages_is_a_run(tmp_path, lines, count):
    (path := tmp_path / "chat.jsonl").write_text("\n".join(map(json.dumps, lines)))
    runs = list(read_runs(path, pytest.fail))
    assert [len(run.steps) for run in runs] == [2] * count
    assert len({run.run_id for run in runs}) == count


@pytest.mark.parametrize(
    "message",
    [
        {"role": "assistant", "content": [{"type": "tool-call", "toolName": "tap"}]},
        {"role": "assistant", "content": [{"toolUse": {"name": "tap"}}]},
        {"role": "assistant", "content": "", "toolCalls": [{"name": "tap"}]},
        {"role": "assistant", "parts": []},
        {"role": "model", "content": "hello"},
    ],
)
def test_another_dialect_is_refused_rather_than_read_without_its_calls(message):
    with pytest.raises(InvalidInput, match="chat item 2: "):
        runs_in([ASK, message], "chat")
