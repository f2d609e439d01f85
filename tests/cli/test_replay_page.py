import json
import os
import re
from datetime import UTC, datetime
from html.parser import HTMLParser

import pytest

from forewarn import Decision, Review
from forewarn_shared.settings import Settings
from forewarn_shared.traces import RecordedRun, RecordedStep
from forewarn_workers.replay.page import render
from forewarn_workers.replay.player import Played
from forewarn_workers.replay.report import Report
from support import ROOT, forewarn

SAMPLE = ROOT / "examples" / "replay" / "runs.jsonl"
MARKUP = '<img src="x" onerror="alert(1)"></style>\u202e'
SECRET = "ghp_" + "a1B2c3" * 6


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self.words = set(), set(), []
        self.feed(html)
        self.text = " ".join(" ".join(self.words).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes.update(name for name, _ in attributes)

    def handle_data(self, data):
        self.words.append(data)


@pytest.fixture
def replay(stack, tmp_path):
    def run(*arguments):
        page = tmp_path / "report.html"
        result = forewarn("replay", "--url", stack.settings.url, "--html", page, *arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout, page.read_text("utf-8")

    return run


def test_the_sample_shows_a_fix_a_loop_and_false_alarms_as_its_verdicts_say(replay, tmp_path):
    printed, html = replay(SAMPLE, "--json", "--verdicts", tmp_path / "verdicts")
    runs = {run["run_id"]: run for run in map(json.loads, SAMPLE.read_text().splitlines())}
    verdicts = map(json.loads, (tmp_path / "verdicts").read_text().splitlines())
    worked = [
        runs[one["run_id"]]["steps"][one["step"]]["ok"] for one in verdicts if one.get("warned")
    ]
    right, wrong = worked.count(False), worked.count(True)
    summary, text = json.loads(printed), Page(html).text
    assert right > 0
    assert sum(one["calls"] for one in summary["false_alarms"]) == wrong > 0
    assert f"Came true {right} " in text
    assert f"False alarms {wrong} " in text
    assert "Fix offered first run: apt-get install -y jq" in text
    assert [one["run_id"] for one in summary["stopped_runs"]] == ["made-up-08"]
    assert "In 1 of 4 failed runs no call failed" in text


def test_markup_stays_text_and_secrets_stay_out(replay, tmp_path):
    said = f"{SECRET} {MARKUP}"
    call = {"kind": "tool", "tool": MARKUP, "args": {"q": said}, "ok": False, "output": said}
    runs = [{"run_id": f"{said} {n}", "steps": [call] * 8 + [call | {"ok": True}]} for n in (1, 2)]
    (trace := tmp_path / "<img src=x>.jsonl").write_text("\n".join(map(json.dumps, runs)))
    printed, html = replay(trace)
    page = Page(html)
    assert "<img src=x>.jsonl" in page.text
    assert 'onerror="alert(1)"' in page.text
    assert not page.tags & {"img", "script", "link", "iframe"}
    assert not page.attributes & {"src", "href", "onerror"}
    assert not re.search(r"url\(|@import|\u202e", html)
    assert "a1B2c3" not in html + printed
    assert "the outcome of 2 is not recorded" in page.text


def stuck_run(number, success):
    step = RecordedStep("tool", tool=f"tool_{number}", args={"text": "é" * 999}, ok=False)
    review = Review(step_id="s", query="", timestamp=datetime.now(UTC), status="checked")
    stop = Decision(action="stop", reasons=("why " * 999,))
    run = RecordedRun(f"{number}" * 200, success=success, steps=[step, step])
    return Played(f"{number}.jsonl", run, {0: review, 1: review}, {0: stop, 1: stop})


def test_the_page_stays_small_and_wrong_stops_stay_in_it():
    report = Report(Settings())
    for number in range(1_000):
        report.add(stuck_run(number, success=number == 999))
    html = render(report, Settings(), namespace=None, isolate=False)
    assert len(html.encode()) < 100_000
    assert "1,000 runs with 2,000 tool calls, from 1,000 files" in Page(html).text
    assert "run succeeded" in html


def test_runs_without_calls_make_a_page(replay, tmp_path):
    (trace := tmp_path / "runs.jsonl").write_text('{"steps": []}\n' * 2)
    assert "no call failed" in replay(trace)[1]


@pytest.mark.parametrize("flag", ["--html", "--verdicts"])
@pytest.mark.parametrize(
    ("rest", "cause"),
    [
        (["missing/out"], "cannot write missing/out"),
        (["."], "cannot write ."),
        (["runs.jsonl"], "would overwrite the input"),
        (["soft"], "would overwrite the input"),
        (["hard"], "would overwrite the input"),
        (["my.toml", "--config", "my.toml"], "would overwrite the input"),
        (["other.jsonl"], "holds recorded runs"),
        (["earlier"], "cannot reach Redis"),
        (["new"], "cannot reach Redis"),
    ],
)
def test_a_replay_that_cannot_start_changes_no_file(tmp_path, flag, rest, cause):
    for name in "runs.jsonl", "other.jsonl":
        (tmp_path / name).write_text('{"steps": []}\n')
    (tmp_path / "my.toml").write_text("deadline = 1\n")
    (tmp_path / "earlier").write_text("an earlier report")
    (tmp_path / "soft").symlink_to("runs.jsonl")
    os.link(tmp_path / "runs.jsonl", tmp_path / "hard")
    before = {path: path.read_text() for path in tmp_path.iterdir()}
    url = f"unix://{tmp_path}/none"
    result = forewarn("replay", "runs.jsonl", "--url", url, flag, *rest, cwd=tmp_path)
    assert result.returncode == 2
    assert cause in result.stderr
    assert {path: path.read_text() for path in tmp_path.iterdir()} == before


def test_neither_standard_input_nor_the_other_output_is_overwritten(tmp_path):
    (trace := tmp_path / "runs.jsonl").write_text('{"steps": []}\n')
    with trace.open() as given:
        assert "would overwrite" in forewarn("replay", "-", "--html", trace, stdin=given).stderr
    result = forewarn("replay", trace, "--html", "a", "--verdicts", "./a", cwd=tmp_path)
    assert "--html would overwrite the file of --verdicts" in result.stderr


@pytest.mark.skipif(not os.access("/dev/full", os.W_OK), reason="needs a device that is full")
def test_a_full_disk_at_the_end_is_an_error_but_the_summary_is_printed(stack):
    result = forewarn("replay", SAMPLE, "--url", stack.settings.url, "--html", "/dev/full")
    assert (result.returncode, result.stdout[:16]) == (2, "Replayed 14 runs")
    assert result.stderr == "forewarn: cannot write /dev/full: No space left on device\n"
