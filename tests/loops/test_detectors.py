import uuid

import pytest

from forewarn import Monitor


def call(tool, output="ok", *, ok=True, at=None, agent=None, **args):
    return {"tool": tool, "args": args, "ok": ok, "output": output, "at": at, "agent": agent}


def fail(tool, output, **more):
    return call(tool, output, ok=False, **more)


def rounds(count, make):
    made = [make(n) for n in range(count)]
    return [step for one in made for step in (one if isinstance(one, list) else [one])]


def watch(steps, **settings):
    monitor = Monitor(**settings)
    return [monitor.observe(**step).action for step in steps], monitor.report()


def an_id(n):
    return str(uuid.uuid5(uuid.NAMESPACE_OID, str(n)))


WORDS = "amber birch cedar delta ember fjord grove heath islet jetty knoll ledge".split()  # noqa: SIM905
ASKED = ["parking permit", "permit for parking", "staff parking permits", "get a parking permit"]
ASKED += ["parking permit form", "permits parking office", "new parking permit", "my permit"]

HEALTHY = {
    "the same tools on new targets": rounds(
        12, lambda n: [call(tool, "done", path=f"m{n}.py") for tool in ("find", "rename", "patch")]
    ),
    "a batch of opaque ids": rounds(40, lambda n: call("archive", id=an_id(n))),
    "a batch of times": rounds(20, lambda n: call("book", start=f"2030-01-01T{n:02}:00:00Z")),
    "silent commands": rounds(20, lambda n: call("bash", "", command=f"mkdir -p out/{n}")),
    "a scan that finds nothing": rounds(30, lambda n: call("grep", "No matches", path=f"{n}.py")),
    "people looked up in vain": rounds(12, lambda n: call("search", "0 hits", q=WORDS[n])),
    "a status look after each edit": rounds(
        20, lambda n: [call("edit", patch=f"p{n}"), call("bash", "M a.py", command="git status")]
    ),
    "six checks after each edit": rounds(
        10, lambda n: [call("edit", patch=f"p{n}"), *(call(one, "fine") for one in WORDS[:6])]
    ),
    "a second pass over many files": rounds(60, lambda n: call("read", f"t{n % 30}", f=n % 30)),
    "fewer failures after each edit": rounds(
        15, lambda n: [call("edit", patch=f"p{n}"), fail("test", f"{20 - n} failed in 0.{n}1s")]
    ),
    "a hard bug": rounds(6, lambda n: [call("edit", patch=f"p{n}"), fail("test", "1 failed")]),
    "a new obstacle after each repair": rounds(
        12, lambda n: [fail("build", f"missing {WORDS[n]}"), call("install", name=WORDS[n])]
    ),
    "a few bad records": rounds(
        40, lambda n: call("load", "loaded" if n % 3 else "bad row", ok=bool(n % 3), row=n)
    ),
    "three tries at a flaky test": [*rounds(3, lambda n: fail("test", "1 failed")), call("test")],
    "slow polling": rounds(6, lambda n: call("export", "running", at=n * 300)),
    "polling every ten seconds": rounds(25, lambda n: call("export", "queued", at=n * 10)),
    "a short wait at an unknown pace": rounds(7, lambda n: call("export", "pending")),
    "polling between declared sleeps": rounds(
        20, lambda n: [call("bash", "", command="sleep 60"), call("get", "state 2")]
    ),
    "a rising percentage": rounds(50, lambda n: call("job", f"10:00:{n:02} {n}%", at=n)),
    "back-off": rounds(9, lambda n: fail("get", f"HTTP 503, retry in {2**n}s", at=2**n)),
    "review rounds": rounds(
        8,
        lambda n: [
            call("edit", agent="coder", patch=f"p{n}"),
            call("review", "changes requested", agent="reviewer"),
        ],
    ),
    "delegated tickets": rounds(
        12,
        lambda n: [
            call("next", f"ticket {n}", agent="lead"),
            call("solve", "done", agent="worker", ticket=n),
        ],
    ),
    "questions that exit 1": rounds(
        8,
        lambda n: [
            fail("bash", "Exit code 1", command=f"grep -rn {WORDS[n]} src"),
            fail("bash", f"< {WORDS[n]}", command=f"diff a/{n}.txt b/{n}.txt"),
        ],
    ),
    "a queue of jobs": rounds(20, lambda n: call("claim_next_job", {"id": an_id(n)})),
    "thinking aloud": rounds(10, lambda n: call("think", "noted", thought=WORDS[n], topic="plan")),
    "one pass in overlapping windows": rounds(
        16, lambda n: call("Read", f"part {n}", file_path="a.py", offset=n * 50, limit=100)
    ),
    "narrowing in on one spot": [
        call("Read", f"part {size}", file_path="a.py", offset=400 - size, limit=2 * size)
        for size in (400, 100, 40, 10)
    ],
    "a look after each edit": rounds(
        8,
        lambda n: [
            call("Edit", file_path="a.py", new_string=WORDS[n]),
            call("Read", f"part {n}", file_path="a.py", offset=n, limit=100),
        ],
    ),
    "many agents, one file": rounds(10, lambda n: call("read", "text", agent=f"a{n}", f="a")),
}

# Each with a detector that must speak.
STUCK = {
    "one call": ("repeated_call", rounds(8, lambda n: call("read", "text", f="a"))),
    "reworded commentary": (
        "repeated_call",
        rounds(8, lambda n: call("bash", "a b", command="ls", description=WORDS[n])),
    ),
    "a reworded justification": (
        "repeated_call",
        rounds(10, lambda n: call("get_stock", "3 left", sku="A1", justification=WORDS[n])),
    ),
    "a look with a reworded reason": (
        "repeated_call",
        rounds(10, lambda n: call("get_stock", "3 left", sku="A1", reason=WORDS[n])),
    ),
    "one message with fresh receipts": (
        "repeated_call",
        rounds(30, lambda n: call("send_message", {"message_id": 840 + n}, text="Any news?")),
    ),
    "content blocks with fresh ids": (
        "repeated_failure",
        rounds(8, lambda n: fail("book", [{"type": "text", "text": "Full", "id": WORDS[n]}])),
    ),
    "fresh ids in a good result": (
        "repeated_call",
        rounds(8, lambda n: call("get", f"same, trace {an_id(n)}, {n}ms", nonce=n)),
    ),
    "fresh ids inside a command": (
        "repeated_failure",
        rounds(8, lambda n: fail("sh", f"bad ref 9{n}3311", command=f"get -H 'Request-Id: a{n}'")),
    ),
    "hammering": (
        "repeated_failure",
        rounds(12, lambda n: fail("get", f"2030-01-01T00:00:{n:02}Z 429", at=n / 2)),
    ),
    "edits that change nothing": (
        "repeated_failure",
        rounds(12, lambda n: [call("edit", patch=f"p{n}"), fail("test", f"1 failed in 0.{n}2s")]),
    ),
    "rapid polling": ("polling", rounds(60, lambda n: call("log", "no new output", at=n * 3))),
    "a day of slow polling": ("polling", rounds(144, lambda n: call("job", "running", at=n * 600))),
    "a toggle": ("cycle", rounds(12, lambda n: call("set", on=bool(n % 2)))),
    "a long cycle": ("cycle", rounds(120, lambda n: call("go", f"room {n % 30}", to=n % 30))),
    "a cycle that visits a call twice": ("no_progress", [call(one, one) for one in "aabacb" * 4]),
    "wandering": ("no_progress", [call(one, one) for one in "abcbacabccba"]),
    "one error for every argument": (
        "stall",
        rounds(10, lambda n: fail("login", f"401 for {WORDS[n]}", user=WORDS[n])),
    ),
    "paging past the end": ("stall", rounds(20, lambda n: call("list", "[]", page=n))),
    "rewording": ("reworded", [call("kb", "See the staff handbook.", query=q) for q in ASKED]),
    "three agents in a ring": (
        "handoff",
        rounds(18, lambda n: call("pass", f"not mine #{n}", agent=f"a{n % 3}")),
    ),
    "hand-offs with fresh notes": (
        "handoff",
        rounds(12, lambda n: call("pass", "ask the other", agent=f"a{n % 2}", note=WORDS[n])),
    ),
}


@pytest.mark.parametrize("name", HEALTHY)
def test_a_healthy_run_goes_no_further_than_a_warning(name):
    assert set(watch(HEALTHY[name])[0]) <= {"continue", "warn"}


@pytest.mark.parametrize("name", STUCK)
def test_a_stuck_run_is_advised_and_then_halted(name):
    detector, steps = STUCK[name]
    actions, report = watch(steps)
    assert report.looped
    assert next(action for action in actions if action != "continue") in ("warn", "replan")
    assert detector in {signal["detector"] for signal in report.signals}


@pytest.mark.parametrize(
    "name",
    [
        "the same tools on new targets",
        "slow polling",
        "questions that exit 1",
        "a queue of jobs",
        "thinking aloud",
        "one pass in overlapping windows",
        "narrowing in on one spot",
        "a look after each edit",
    ],
)
def test_plain_work_gives_no_signal_at_all(name):
    assert watch(HEALTHY[name])[1].signals == []


@pytest.mark.parametrize("size", [50, 200, 400])
@pytest.mark.parametrize(
    "read",
    [
        lambda a, b: call("Read", f"from {a}", file_path="src/a.py", offset=a, limit=b - a),
        lambda a, b: call("read_file", f"from {a}", path="a.py", start_line=a, end_line=b),
        lambda a, b: call("editor", f"from {a}", command="view", path="a.py", view_range=[a, b]),
        lambda a, b: call("bash", f"from {a}", command=f"cd src && sed -n '{a},{b}p' a.py"),
    ],
)
def test_a_third_pass_over_a_file_in_shifted_windows_gets_a_warning(read, size):
    passes = [[read(at, at + size) for at in range(first, 800, size)] for first in (1, 18, 37)]
    assert watch(passes[0] + passes[1])[1].signals == []
    actions, report = watch([step for one in passes for step in one])
    assert (actions[-1], report.signals[-1]["detector"]) == ("warn", "rereading")


def test_advice_quotes_the_line_that_tells_the_error():
    output = "=" * 200 + "\nE   KeyError: 'QUEUE_URL'\n" + "!" * 200
    _, report = watch(rounds(3, lambda n: fail("bash", output, command="pytest")))
    assert "KeyError: 'QUEUE_URL'" in report.final_decision.reasons[0]


def test_a_toggle_fires_at_its_fifth_call_and_names_its_members():
    actions, report = watch(rounds(80, lambda n: call("set", on=n % 2 == 0)))
    assert actions[:7] == ["continue"] * 4 + ["warn", "pause", "stop"]
    assert report.signals[0]["evidence"]["members"] == ["set {'on': true}", "set {'on': false}"]


def test_rapid_polling_passes_every_level_and_counts_the_waste():
    actions, report = watch(STUCK["rapid polling"][1])
    assert list(dict.fromkeys(actions)) == ["continue", "warn", "replan", "pause", "stop"]
    assert report.metrics["wasted_calls"] == 59


def test_a_permanent_failure_is_halted_sooner_than_a_passing_one():
    def halted_at(error):
        return watch(rounds(12, lambda n: fail("get", error)))[0].index("pause")

    assert (halted_at("403 Forbidden"), halted_at("503 Service Unavailable")) == (3, 7)


def test_limits_can_be_set_for_one_tool():
    same = rounds(8, lambda n: call("read", "text"))
    for limits in {"repeats": 10}, {"exempt": True}:
        assert not watch(same, tool_limits={"read": limits})[1].signals
        assert watch(same, tool_limits={"other": limits})[1].looped
    slow = HEALTHY["slow polling"]
    assert watch(slow, tool_limits={"export": {"poll_budget": 900}})[1].looped


def test_a_signal_expires_when_the_run_moves_on():
    actions, report = watch([*STUCK["one call"][1], call("write", f="b")])
    assert actions[-2:] == ["stop", "continue"]
    assert (report.status, report.final_decision.action) == ("looping", "continue")


@pytest.mark.parametrize(
    "budget",
    [
        {"max_steps": 5},
        {"max_tool_calls": 5},
        {"max_seconds": 50},
        {"max_tokens": 500},
        {"max_cost": 0.5},
        {"tool_limits": {"work": {"max_calls": 5}}},
    ],
)
def test_a_budget_warns_near_its_end_and_stops_beyond_it(budget):
    steps = [call("work", n=n, at=10 * n) | {"tokens": 100, "cost": 0.1} for n in range(1, 7)]
    assert watch(steps, **budget)[0] == ["continue"] * 3 + ["warn", "warn", "stop"]
