from pathlib import Path

import pytest

from forewarn_shared.errors import InvalidInput
from forewarn_shared.traces import read_runs, trace_files


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("t/z.jsonl", "t/a/b.JSON", "t/m.jsonl.gz", "t/notes.md", "t/.old/x.jsonl", "-"):
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).touch()
    Path("t/a/again").symlink_to(tmp_path / "t")


def test_a_folder_gives_its_trace_files_in_sorted_order():
    assert trace_files(["t"]) == [Path("t/a/b.JSON"), Path("t/m.jsonl.gz"), Path("t/z.jsonl")]


def test_a_folder_gives_its_trajectories_too():
    Path("t/a/fix.traj").touch()
    assert Path("t/a/fix.traj") in trace_files(["t"])


def test_named_files_keep_their_order_whatever_they_are_called():
    given = ["t/z.jsonl", "-", "t/notes.md"]
    assert trace_files(given) == list(map(Path, given))


def test_a_file_named_twice_comes_once():
    assert trace_files(["t/a", "t/a/again/a/b.JSON"]) == [Path("t/a/b.JSON")]


def test_a_file_called_dash_is_not_standard_input():
    assert trace_files(["./-"]) == [Path.cwd() / "-"]


def test_a_missing_path_is_a_one_line_error():
    with pytest.raises(InvalidInput, match=r"^cannot read no\\nsuch: No such file"):
        trace_files(["t", "no\nsuch"])
    with pytest.raises(InvalidInput, match="cannot read gone: No such file"):
        list(read_runs(Path("gone"), pytest.fail))


def test_a_folder_without_traces_is_an_error():
    Path("bare").mkdir()
    with pytest.raises(InvalidInput, match="bare holds no trace files"):
        trace_files(["bare"])
