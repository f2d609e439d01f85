import gzip
import io
import json
import sys
from pathlib import Path

import pytest

from forewarn_shared.errors import InvalidInput
from forewarn_shared.traces import documents, read_runs, reader

CALL = {"kind": "tool", "tool": "sh", "ok": True, "output": 'é "😀"\u2028\n', "cost": 1.5e-07}
RUNS = [{"run_id": name, "success": False, "agent": None, "steps": [CALL]} for name in "abc"]
LINES = [json.dumps(run, ensure_ascii=False) + "\n" for run in RUNS]
PLAIN = "".join(LINES)


@pytest.fixture
def read(tmp_path):
    def read(content):
        packed = isinstance(content, bytes) and content.startswith(b"\x1f\x8b")
        path, notes = tmp_path / ("runs.jsonl.gz" if packed else "runs.jsonl"), []
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return list(read_runs(path, notes.append)), notes

    return read


LAYOUTS = {
    "gzip": gzip.compress(PLAIN.encode()),
    "gzip members": b"".join(gzip.compress(line.encode()) for line in LINES),
    "byte-order mark": PLAIN.encode("utf-8-sig"),
    "joined files with marks": b"".join(line.encode("utf-8-sig") for line in LINES),
    "CRLF": PLAIN.replace("\n", "\r\n"),
    "CR": PLAIN.replace("\n", "\r"),
    "blank lines": "\n" + PLAIN.replace("\n", "\n \t\n"),
    "no last line feed": PLAIN.rstrip(),
    "pretty": "\n".join(json.dumps(run, indent=2) for run in RUNS),
    "list": json.dumps(RUNS),
    "pretty list": json.dumps(RUNS, indent=2),
}


@pytest.mark.parametrize("chunk", [1, 2**16])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_layout_and_encoding_change_nothing(read, monkeypatch, layout, chunk):
    runs, _ = read(PLAIN)
    monkeypatch.setattr(reader, "_CHUNK_BYTES", chunk)
    assert read(LAYOUTS[layout]) == (runs, [])
    assert [run.steps[0].output for run in runs] == [CALL["output"]] * 3


@pytest.mark.parametrize("last", [LINES[1].strip(), json.dumps(RUNS[1], indent=1)])
def test_a_last_run_cut_at_any_byte_is_noted_and_the_rest_is_used(read, last):
    for length in range(1, len(last.encode())):
        runs, notes = read(LINES[0].encode() + last.encode()[:length])
        assert [run.run_id for run in runs] == ["a"]
        assert len(notes) == 1
        assert "line 2: the file is cut off" in notes[0]


@pytest.mark.parametrize(
    "content",
    [LINES[0] + LINES[1][:13] + "\n\n", json.dumps(RUNS[:2])[:-9], json.dumps(RUNS[:1])[:-1]],
)
def test_a_cut_is_noted_before_a_line_feed_and_inside_a_list(read, content):
    runs, notes = read(content)
    assert (len(runs), len(notes)) == (1, 1)


def test_a_cut_gzip_file_gives_what_it_holds(read):
    runs, notes = read(gzip.compress(PLAIN.encode(), compresslevel=0)[:-30])
    assert [run.run_id for run in runs] == ["a", "b"]
    assert "gzip data ends early" in notes[0]


def test_a_line_cut_in_the_middle_of_the_file_is_an_error(read):
    for length in range(1, len(LINES[1]) - 1):
        with pytest.raises(InvalidInput, match="line 2: not valid JSON"):
            read(LINES[0] + LINES[1][:length] + "\n" + LINES[2])


@pytest.mark.parametrize(
    ("content", "problem"),
    [
        ("", "is empty"),
        (" \n[]\n", "is empty"),
        (LINES[0][:20], "line 1: the JSON is cut off"),
        (LINES[0] + "{'steps': []}", "line 2: not valid JSON"),
        (LINES[0] + '{\n"steps": [\n  oops]}', "line 2: not valid JSON: .* on line 4"),
        (f"[{LINES[0]}{LINES[1]}]", 'line 2: not valid JSON: expecting ","'),
        (b"\x89PNG\r\n\x1a\n", "line 1 is not UTF-8 text"),
        (PLAIN.encode("utf-16"), "line 1 is not UTF-8 text; save it as UTF-8"),
        (LINES[0].encode() + '{"goal": "café"}'.encode("cp1252"), "line 2 is not UTF-8 text"),
        (b"\x1f\x8b\x08" + b"\0" * 7 + b"\xff" * 20, "damaged gzip"),
        ('{"steps": [], "n": ' + "9" * 5000 + "}", "too many digits"),
        ("[" * 100_000, "limit of 100 levels"),
        ('{"steps": [], "n": ' + "[" * 100 + "]" * 100 + "}", "limit of 100 levels"),
    ],
    ids=lambda value: ascii(value)[:24],
)
def test_unusable_content_is_a_one_line_error(read, content, problem):
    with pytest.raises(InvalidInput, match=problem) as caught:
        read(content)
    assert str(caught.value).isprintable()


def test_nesting_up_to_the_limit_is_read(read):
    assert len(read('{"steps": [], "n": ' + "[" * 99 + "]" * 99 + "}")[0]) == 1


def test_an_endless_value_is_refused_at_the_limit():
    def endless():
        yield '{"goal": "'
        while True:
            yield "x" * 2**16

    with pytest.raises(InvalidInput, match="limit of 32,000,000 characters"):
        next(documents.read_documents(endless(), "runs.jsonl", pytest.fail))


def test_the_size_limit_is_for_one_run_not_for_the_file(read, monkeypatch):
    monkeypatch.setattr(documents, "MAX_CHARACTERS", 300)
    assert len(read(json.dumps(RUNS * 50))[0]) == 150


def test_standard_input_is_read_and_left_open(monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(PLAIN.encode())))
    assert [run.run_id for run in read_runs(Path("-"), pytest.fail)] == ["a", "b", "c"]
    assert not sys.stdin.closed


def test_the_first_run_comes_before_the_rest_is_read(monkeypatch):
    content = json.dumps(RUNS * 5000).encode()
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(content)))
    assert next(read_runs(Path("-"), pytest.fail)).run_id == "a"
    assert sys.stdin.buffer.tell() < len(content) / 10
