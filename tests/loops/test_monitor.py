import json

import pytest

from forewarn import (
    InvalidInput,
    Monitor,
    SettingsError,
    Signal,
    analyze_file,
    analyze_trace,
    convergence_score,
)
from support import SHARED, needs_traces

READ = {"kind": "tool", "tool": "read", "args": {"f": "a"}, "ok": True, "output": "text"}


def repeat(monitor, times):
    return [monitor.observe("read", {"f": "a"}, output="text").action for _ in range(times)]


def scoring(step, steps):
    return Signal("mine", step.args["score"], f"seen {len(steps)}")


def test_each_threshold_gives_its_level():
    monitor = Monitor(detectors=[scoring])
    decisions = [monitor.observe("t", {"score": one}) for one in (0.49, 0.5, 0.7, 0.85, 0.9)]
    assert [one.action for one in decisions] == ["continue", "warn", "replan", "pause", "stop"]
    assert decisions[-1].reasons == ("seen 5",)


def test_advice_comes_before_a_stop_unless_the_limit_is_hard():
    monitor = Monitor(detectors=[scoring])
    assert [monitor.observe("t", {"score": 1}).action for _ in range(2)] == ["replan", "stop"]
    hard = Monitor(detectors=[lambda *_: Signal("mine", 1, "never", hard=True)])
    assert hard.observe("t").action == "stop"


def test_thresholds_and_detectors_can_be_changed():
    assert "pause" not in repeat(Monitor(loop_pause_at=1, loop_stop_at=1), 9)
    assert repeat(Monitor(loop_advisory=["repeated_call"]), 9)[-1] == "replan"
    assert set(repeat(Monitor(loop_disabled="repeated_call"), 9)) == {"continue"}


@pytest.mark.parametrize(
    ("settings", "named"),
    [
        ({"loop_warn_at": 0.8}, "loop_replan_at"),
        ({"max_step": 3}, "did you mean max_steps"),
        ({"tool_limits": {"t": {"repeat": 3}}}, "tool_limits.t.repeat"),
        ({"loop_disabled": ["cycles"]}, "loop_disabled"),
        ({"namespace": "a"}, "namespace"),
    ],
)
def test_a_bad_setting_is_named(settings, named):
    with pytest.raises(SettingsError, match=named):
        Monitor(**settings)


def test_a_users_turn_resets_repeats_but_not_budgets():
    monitor, actions = Monitor(max_tool_calls=20), []
    for _ in range(11):
        actions += repeat(monitor, 2)
        monitor.user()
    assert actions == ["continue"] * 15 + ["warn"] * 5 + ["stop"] * 2
    monitor.reset()
    assert repeat(monitor, 1) == ["continue"]


def test_a_report_has_a_timeline_and_metrics():
    report = analyze_trace({"run_id": "r", "steps": [{"kind": "user", "text": "go"}, *[READ] * 4]})
    assert (report.run_id, report.status, len(report.events)) == ("r", "looping", 5)
    assert [(one["step"], one["action"]) for one in report.decisions] == [(3, "warn"), (4, "pause")]
    assert (report.metrics["distinct_tool_calls"], report.metrics["repeat_rate"]) == (1, 0.75)
    assert report.timeline().splitlines()[-1].startswith("      pause: ")
    assert analyze_trace({"run_id": "empty", "steps": []}).status == "clean"
    with pytest.raises(InvalidInput, match="holds 2"):
        analyze_trace([{"steps": [READ]}] * 2)


def test_a_report_holds_no_secrets_and_no_control_characters():
    monitor = Monitor()
    for _ in range(4):
        monitor.observe("log\x1b[2Jin", {"password": "tr0ub4dor"}, ok=False, output="no tr0ub4dor")
    report = monitor.report()
    assert report.looped
    assert "tr0ub4dor" not in repr(report)
    assert "\x1b" not in report.timeline()


def test_a_call_too_large_to_publish_can_still_loop():
    monitor = Monitor()
    assert [monitor.observe("put", {"rows": [0] * 6000}).action for _ in range(4)][-1] == "pause"


def test_convergence_compares_each_run_with_the_shortest():
    assert convergence_score([4, 8, 0, -1]) == 0.75
    assert convergence_score([]) == 0


@needs_traces
def test_the_labelled_cases_are_judged_as_labelled():
    path = SHARED / "cases" / "loops.jsonl"
    labels = [json.loads(line)["labels"]["expect"] for line in path.read_text().splitlines()]
    expected = [{"healthy": "clean", "stuck": "looping"}[label] for label in labels]
    assert [report.status for report in analyze_file(path)] == expected


def test_calls_with_an_empty_name_are_told_apart_by_their_arguments():
    monitor = Monitor()
    assert {monitor.observe("", {"row": n}).action for n in range(6)} == {"continue"}
