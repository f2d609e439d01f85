"""When a tool call is warned, with what, and how firmly."""

import pickle
from dataclasses import replace
from typing import Any

import pytest

from forewarn_shared.actions import Action, parse_call, parse_text
from forewarn_shared.lessons.memory import STREAK_LIMIT, Lesson, Memory, lesson_id
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.results import read_result
from forewarn_shared.review import Findings
from forewarn_shared.risk import RunHistory, review_call
from forewarn_shared.settings import Settings
from forewarn_shared.templates import call_template, error_signature, error_template
from forewarn_shared.wire.feed import Entry

NOW = 1_800_000_000.0
NO_GIT = "sh: git: command not found"
# An action and its error, or `None` if it worked.
Step = tuple[Action, str | None]


def shell(command: str, **context: str) -> Action:
    return parse_call("shell", {"command": command}, context)


class Fleet:
    """Counts finished runs into a replica."""

    def __init__(self, *runs: list[Step]) -> None:
        self.replica = Replica(slots=2**14)
        self.memories: dict[int, Memory] = {}
        for steps in runs:
            self.run(steps)

    def run(self, steps: list[Step]) -> None:
        counted: set[tuple[int, bool]] = set()
        for action, error in steps:
            for feature in action.features:
                failed, worked, latest = self.replica.counts.get(feature)
                new = (feature, error is None) not in counted
                counted.add((feature, error is None))
                if error is None:
                    self.replica.counts.put(feature, failed, worked + new, latest)
                else:
                    self.replica.counts.put(feature, failed + new, worked, action.signature)
            self.serve(self._with(action, error))

    def serve(self, memory: Memory) -> None:
        self.memories[memory.signature] = memory
        self.replica.store([Entry(memory.signature, False, memory.encode())])

    def _with(self, action: Action, error: str | None) -> Memory:
        blank = Memory(action.signature, call_template(action.tool or "", action.args), 0, 0, 0)
        memory = self.memories.get(action.signature, blank)
        if error is None:
            streak = min(memory.streak + 1, STREAK_LIMIT)
            return replace(memory, successes=memory.successes + 1, streak=streak)
        template = error_template(action.tool, action.args, error)
        identity = lesson_id("default", action.signature, error_signature(template))
        lessons = {lesson.id: lesson for lesson in memory.mistakes}
        seen = lessons[identity].frequency + 1 if identity in lessons else 1
        lessons[identity] = Lesson(identity, template, "", seen, seen, NOW)
        return replace(memory, failures=memory.failures + 1, streak=0, mistakes=[*lessons.values()])

    def review(self, action: Action, *own: Step, **settings: Any) -> Findings:
        history = RunHistory()
        for earlier, error in own:
            history.add(earlier, read_result(error or "", ok=error is None, call=earlier.call), NOW)
        return review_call(action, history, self.replica, now=NOW, settings=Settings(**settings))


def firmest(findings: Findings) -> float:
    return max(warning.confidence for warning in findings.warnings)


def test_an_empty_memory_gives_no_warning_and_a_low_risk() -> None:
    findings = Fleet().review(shell("git log"))
    assert not findings.warnings
    assert 0 < findings.risk < 0.3


def test_one_failure_warns_the_next_run_but_cannot_block() -> None:
    findings = Fleet([(shell("git log"), NO_GIT)]).review(shell("git log"))
    (warning,) = findings.warnings
    assert "command not found" in warning.feedback
    assert (warning.frequency, warning.successes, warning.own_run) == (1, 0, False)
    assert warning.confidence < 0.8
    assert findings.risk > 0.5


@pytest.mark.parametrize("second_error", ["disk full", "connection refused"])
def test_failing_twice_and_never_working_can_block(second_error: str) -> None:
    call = parse_call("export", {"table": "carts"})
    assert firmest(Fleet([(call, "disk full")], [(call, second_error)]).review(call)) >= 0.8


@pytest.mark.parametrize("one_run", [True, False])
def test_a_missing_program_warns_its_other_uses(one_run: bool) -> None:
    steps: list[Step] = [(shell("git clone repo"), NO_GIT), (shell("git status"), NO_GIT)]
    fleet = Fleet(steps) if one_run else Fleet(steps[:1], steps[1:])
    findings = fleet.review(shell("git log"))
    assert "command not found" in findings.warnings[0].feedback
    assert firmest(findings) < 0.8


def test_no_other_calls_error_follows_the_calls_own() -> None:
    call, others = shell("git log"), [[(shell(f"make {n}"), "make: no rule")] for n in "abcd"]
    fleet = Fleet(
        *others, [(call, NO_GIT)], [(call, NO_GIT)], [(shell("git log -p"), "bad object")]
    )
    assert len(fleet.review(call).warnings) == 1


def test_installing_a_missing_program_ends_the_warning() -> None:
    call = shell("git log")
    fleet = Fleet([(call, NO_GIT)], [(call, NO_GIT)], [(shell("git log -p"), "fatal: bad object")])
    install = shell("apt-get install -y git"), None
    assert fleet.review(call).warnings
    assert not fleet.review(call, install).warnings
    assert not fleet.review(call, (call, NO_GIT), install).warnings
    assert fleet.review(call, install, (call, NO_GIT)).warnings


@pytest.mark.parametrize(
    ("failed", "unrelated"),
    [
        (shell("git status"), shell("ls -la")),
        (shell("git push origin main"), shell("git status")),
        (shell("cd /app && make"), shell("cd /app && ls")),
        (shell("rm -rf /srv/data"), shell("rm -rf build")),
        (
            parse_call("db", {"sql": "select a from t"}),
            parse_call("db", {"sql": "select b from u"}),
        ),
        (parse_call("read", {"path": "/etc/a.conf"}), parse_call("read", {"path": "notes.md"})),
        (
            parse_call("pay", {"currency": "EUR", "amount": 5000}),
            parse_call("pay", {"currency": "EUR", "amount": 5}),
        ),
    ],
)
@pytest.mark.parametrize("times", [1, 2])
def test_a_failure_or_two_does_not_taint_the_whole_tool(
    failed: Action, unrelated: Action, times: int
) -> None:
    steps: list[Step] = [(failed, "refused")]
    assert not Fleet(*[steps] * times).review(unrelated).warnings


@pytest.mark.parametrize("one_run", [True, False])
def test_a_warning_retires_after_successes_and_a_new_failure_revives_it(one_run: bool) -> None:
    call = shell("make deploy")
    steps: list[Step] = [(call, "permission denied"), *[(call, None)] * 100]
    fleet = Fleet(steps) if one_run else Fleet(*([step] for step in steps))
    assert not fleet.review(call).warnings
    assert not fleet.review(call, *steps).warnings
    fleet.run([(call, "permission denied")])
    assert 0 < firmest(fleet.review(call)) < 0.8


def test_a_recorded_text_warns_the_call_that_runs_it() -> None:
    fleet, text = Fleet(), "git push --force up dev"
    lesson = Lesson("a1", "lost <value> commits", "a day of repair", 1, 1, NOW, recorded=True)
    fleet.serve(Memory(parse_text(text).signature, text, 1, 0, 0, [lesson]))
    findings = fleet.review(shell("git push -f up dev"))
    assert [(one.trigger, one.feedback) for one in findings.warnings] == [(text, lesson.feedback)]
    assert findings.risk > 0.7
    assert not fleet.review(shell("git push up dev")).warnings


def test_a_severe_lesson_outlives_any_number_of_successes() -> None:
    call, fleet = shell("make reset"), Fleet()
    lesson = Lesson("a1", "wiped the data", "", 1, 1, NOW, severity="critical")
    fleet.serve(Memory(call.signature, "make reset", 1, 500, STREAK_LIMIT, [lesson]))
    assert firmest(fleet.review(call)) >= 0.95


def test_recorded_successes_come_back_as_reinforcements() -> None:
    call, fleet = shell("make check"), Fleet()
    lesson = Lesson("a1", "caught a typo", "clean release", 1, 1, NOW, recorded=True)
    fleet.serve(Memory(call.signature, "make check", 0, 1, 1, [], [lesson]))
    findings = fleet.review(call)
    assert [one.recommendation for one in findings.reinforcements] == ["caught a typo"]
    assert not findings.warnings


@pytest.mark.parametrize(
    ("command", "error"),
    [("which gcc", ""), ("grep -r TODO src", ""), ("test -f a", ""), ("pytest -q", "1 failed")],
)
def test_a_probe_never_nears_blocking(command: str, error: str) -> None:
    steps: list[Step] = [(shell(command), error)]
    findings = Fleet(*[steps] * 9).review(shell(command), *steps * 3)
    assert [one.confidence < 0.5 for one in findings.warnings] == [True] * bool(error)


def test_a_real_failure_comes_before_a_probe() -> None:
    call = shell("pytest -q")
    runs: list[list[Step]] = [[(call, "1 failed")]] * 5
    fleet = Fleet(*runs, [(call, "sh: pytest: command not found")])
    assert "not found" in fleet.review(call, retrieval_top_k=1).warnings[0].feedback


def test_a_run_is_shown_its_own_call_and_error() -> None:
    call, error = parse_call("book", {"guest": "Ines Varga"}), "Ines Varga has no card on file"
    (warning,) = Fleet().review(call, (call, error)).warnings
    assert (warning.own_run, warning.feedback) == (True, error)
    assert "Ines Varga" in warning.trigger
    # Once the fleet has learned the same step, it is still one lesson, seen once.
    (later,) = Fleet([(call, error)]).review(call, (call, error)).warnings
    assert (later.lesson_id, later.frequency, later.own_run) == (warning.lesson_id, 1, True)


def test_another_run_is_not_shown_the_values() -> None:
    def call(number: int) -> Action:
        return parse_call("refund", {"order_id": number})

    (warning,) = Fleet([(call(55101), "order 55101 is closed")]).review(call(7)).warnings
    assert "55101" not in warning.trigger + warning.feedback


def test_a_rerun_after_an_edit_is_not_blocked() -> None:
    call = shell("python report.py")
    failures: list[Step] = [(call, "report.py: error: the argument --month is required")] * 3
    edit = parse_call("write", {"path": "report.py", "text": "pass"})
    assert firmest(Fleet().review(call, *failures)) >= 0.8
    after = Fleet().review(call, *failures, (edit, None))
    assert all(warning.confidence < 0.8 for warning in after.warnings)


def test_evidence_from_the_same_context_counts_for_more() -> None:
    slim, full = shell("git log", image="slim"), shell("git log", image="full")
    fleet = Fleet([(slim, NO_GIT)], [(full, None)], [(slim, NO_GIT)], [(full, None)])
    assert fleet.review(slim).warnings
    assert not fleet.review(full).warnings
    assert fleet.review(slim).risk > fleet.review(shell("git log")).risk > fleet.review(full).risk


def test_risk_follows_the_rate_in_a_large_fleet() -> None:
    call, fleet = shell("make deploy"), Fleet()
    for feature in call.features:
        fleet.replica.counts.put(feature, 100_000, 900_000, call.signature)
    assert 0.02 < fleet.review(call).risk < 0.3


def test_a_prose_step_in_the_history_does_not_disturb_a_review() -> None:
    step = (parse_text("tidy the logs"), "logs are locked")
    assert not Fleet().review(shell("ls logs"), step).warnings


def test_a_long_run_is_remembered_in_bounded_memory() -> None:
    history, sizes = RunHistory(), []
    for number in range(6000):
        output = " ".join(f"w{number}x{n}" for n in range(20))
        history.add(shell(f"touch f{number}"), read_result(output, ok=number % 2 == 0), NOW)
        if number % 250 == 0:
            sizes.append(len(pickle.dumps(history)))
    assert max(sizes[16:]) < 1.5 * max(sizes[:12])
