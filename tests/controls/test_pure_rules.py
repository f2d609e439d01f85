import json
from dataclasses import replace

import pytest

from forewarn_shared.controls.conditions import parse_condition
from forewarn_shared.controls.document import (
    Controls,
    Experiment,
    Scope,
    child_id,
    decode_controls,
    family_of,
    held_out,
    mode_for,
)
from forewarn_shared.controls.rules import Hit, read_rules, rule_from, with_rules
from forewarn_shared.errors import InvalidInput
from forewarn_shared.review import Decision, Findings, StepWarning, moment
from forewarn_shared.run.policy import judge
from forewarn_shared.settings import Settings
from forewarn_shared.wire.events import new_id

ARGS = {
    "amount": 750.5,
    "count": "12",
    "order": 9007199254740993,
    "urgent": True,
    "note": None,
    "zip": "01234",
    "command": "git push\n--force origin",
    "customer": {"tier": "basic plan"},
    "items": [{"sku": "A-1", "price": 5}, {"sku": "GIFT-2", "price": 90}],
}


@pytest.mark.parametrize(
    ("holds", "fails"),
    [
        ("amount > 500", "amount > 750.5"),
        ("amount<=750.50", "amount < -1"),
        ("count >= 12", "note > 0"),
        ("count = 12.0", 'count = "12.0"'),
        ("order = 9007199254740993", "order = 9007199254740992"),
        ("zip == '01234'", "zip = '1234'"),
        ("urgent = true", "urgent = 1"),
        ("customer.tier = basic plan", "customer.tier = basic"),
        ("customer.tier != gold", "customer.level != gold"),
        ("command ~ *--force*", "command ~ *--FORCE*"),
        ("command !~ ls *", "command !~ git *"),
        ("items.*.sku ~ GIFT-?", "items.0.sku ~ GIFT-?"),
        ("items.1.price > 50", "items.7.price > 50"),
        ("* ~ *GIFT*", "amount.cents > 0"),
        ("customer exists", "note exists"),
        ("ticket missing", "items.*.sku missing"),
    ],
)
def test_conditions(holds, fails):
    assert parse_condition(holds).holds(ARGS)
    assert not parse_condition(fails).holds(ARGS)


@pytest.mark.parametrize(
    "written",
    [
        "",
        "amount",
        "amount >",
        "amount => 5",
        "a > lots",
        "a..b = 1",
        "a[0] = 1",
        "a > nan",
        "tier = basic and amount > 5",
    ],
)
def test_a_condition_that_cannot_be_read_is_refused(written):
    with pytest.raises(InvalidInput):
        parse_condition(written)


def test_a_glob_that_would_stall_a_naive_matcher_is_answered():
    assert not parse_condition("text ~ " + "*a" * 100 + "*b").holds({"text": "a" * 20_000})


def rule(name="r", **fields):
    return rule_from({"name": name, "tool": "refund*", "advice": "Ask first.", **fields})


def test_a_rule_needs_its_tool_and_all_its_conditions_and_the_strictest_comes_first():
    both = rule("both", when=["amount > 500", "ticket missing"], policy="block")
    rules = [rule("any"), both, rule("other", tool="pay")]
    hit_by = Controls(rules=tuple(rules)).hit_by
    assert [one.rule.name for one in hit_by("Refund_order", ARGS)] == ["both", "any"]
    assert [one.rule.name for one in hit_by("refund", {**ARGS, "ticket": 7})] == ["any"]


FILE = (
    "rules:\n  - name: big\n    tool: refund\n    when:\n      - amount > 500\n    advice: Ask é.\n"
)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_file_reads_alike_as_yaml_or_json_from_any_editor(tmp_path, encoding):
    expected = [rule("big", tool="refund", when="amount > 500", advice="Ask é.")]
    as_json = json.dumps({"version": 1, "rules": [expected[0].as_dict()]}, indent="\t")
    pasted = FILE.replace("  ", "\u00a0 ").replace(": ", ":\u00a0")
    curly = FILE.replace("refund", "\u201crefund\u201d").replace("big", "\u2018big\u2019")
    for text in FILE, FILE.replace("\n", "\r\n"), as_json, pasted, curly:
        (path := tmp_path / "rules.yaml").write_bytes(text.encode(encoding))
        assert read_rules(path) == expected


@pytest.mark.parametrize(
    ("text", "error"),
    [
        ("", 'expected "rules:"'),
        ("rules: [", "not valid YAML"),
        ("version: 2\n" + FILE, "version 2"),
        ("version: 1.10\n" + FILE, "version 1.10"),
        (FILE + "    polcy: block\n", "rule 1: a rule has no 'polcy'"),
        (FILE + "    policy: off\n", "policy is one of"),
        (FILE + "    when: ticket missing\n", "given twice"),
        (FILE + FILE.removeprefix("rules:\n"), "rule 2: the name big is used twice"),
        (FILE.replace("- amount > 500", ""), "list of conditions"),
        (FILE.replace("amount > 500", "amount: 500"), "list of conditions"),
    ],
)
def test_a_bad_file_says_what_is_wrong(tmp_path, text, error):
    (path := tmp_path / "rules.yaml").write_text(text, "utf-8")
    with pytest.raises(InvalidInput, match=error):
        read_rules(path)


def test_the_narrowest_mode_wins_but_off_wins_over_all():
    modes = {Scope(): "shadow", Scope("coder"): "warn", Scope(tool="bash"): "block"}
    modes[Scope("intern", "bash")] = "warn"
    assert mode_for({}, ["coder"], "bash") is None
    assert mode_for(modes, ["other"], None) == "shadow"
    assert mode_for(modes, ["helper", "coder"], "edit") == "warn"
    assert mode_for(modes, ["coder"], "bash") == "block"
    assert mode_for(modes, ["intern"], "bash") == "warn"
    typed = Controls({Scope("coder "): "warn", Scope(tool="\u201cBash\u201d"): "block"})
    assert typed.stance(["coder"], "edit", None).mode == "warn"
    assert typed.stance(["other"], "BASH", None).mode == "block"
    assert mode_for({**modes, Scope(): "off"}, ["intern"], "bash") == "off"


def test_the_share_held_out_is_as_asked_and_each_experiment_draws_afresh():
    runs = [f"run-{number}" for number in range(10_000)]
    first, second = ({run for run in runs if held_out(salt, run, 0.2)} for salt in "ab")
    assert len(first) == pytest.approx(2_000, abs=150)
    assert len(first & second) == pytest.approx(400, abs=80)
    for run in runs[:100]:
        grandchild = child_id(family_of(child_id(family_of(run), new_id())), new_id())
        assert held_out("a", grandchild, 0.2) == (run in first)


def test_a_rule_that_only_a_later_release_understands_still_blocks():
    controls = Controls({Scope(): "warn"}, (rule(),), Experiment("e", 0.1, 5.0))
    later = json.loads(controls.encoded)
    later["modes"].append(["coder", None, "ask"])
    for policy in "warn", "block", "escalate":
        new = rule(policy).as_dict() | {"when": ["amount between 1 and 2"], "policy": policy}
        later["rules"].append(new)
    heard = decode_controls(json.dumps(later))
    assert (heard.modes, heard.experiment) == (controls.modes, controls.experiment)
    hits = heard.hit_by("refund", {})
    assert [(one.rule.name, one.rule.policy) for one in hits[:2]] == [
        ("block", "block"),
        ("escalate", "block"),
    ]
    assert "upgrade" in hits[0].doubt
    assert hits[2:] == [Hit(rule())]
    assert heard.hit_by("pay", {}) == []


NOW = 1_000_000.0
LESSON = StepWarning(
    lesson_id="a" * 16,
    trigger="deploy",
    feedback="refused",
    outcome="",
    frequency=5,
    runs=5,
    successes=0,
    last_seen=moment(NOW - 3600),
    confidence=0.9,
    kind="environment",
)


def verdict(findings, caller="r", status="checked", now=NOW, acknowledged=False, **settings):
    given = {"acknowledged": acknowledged, "caller": caller, "now": now}
    return judge(findings, status, Decision(), Settings(**settings), **given)


def test_trials_are_rare_and_a_run_that_waits_gets_one_in_the_end():
    found = Findings(warnings=[LESSON])
    trials = sum(verdict(found, f"r{n}", policy="block").trial for n in range(2_000))
    assert trials == pytest.approx(100, abs=35)
    assert len({verdict(found, now=NOW + n, policy="block").trial for n in range(100)}) == 1
    assert any(verdict(found, now=NOW + 300 * n, policy="block").trial for n in range(200))


@pytest.mark.parametrize(
    "other",
    [
        replace(LESSON, pinned=True),
        replace(LESSON, severity="high"),
        replace(LESSON, last_seen=moment(NOW - 10)),
        with_rules(Findings(), [Hit(rule(policy="block"))], 0).warnings[0],
        with_rules(Findings(), [Hit(rule(policy="acknowledge"))], 0).warnings[0],
    ],
)
def test_no_trial_past_what_is_pinned_severe_ruled_or_just_seen(other):
    certain = {"policy": "block", "trial_share": 1}
    assert verdict(Findings(warnings=[LESSON]), **certain)[:2] == (None, True)
    assert verdict(Findings(warnings=[LESSON, other]), **certain)[:2] == ("block", False)


def test_a_rule_brings_its_own_policy_except_in_shadow():
    def stop(rule_policy, **settings):
        found = with_rules(Findings(), [Hit(rule(policy=rule_policy))], NOW)
        return verdict(found, **settings).objection

    assert stop("block", policy="warn") == stop("block", status="stale") == "block"
    assert stop("warn", policy="block") is stop("block", policy="shadow") is None
    assert (stop("acknowledge"), stop("acknowledge", acknowledged=True)) == ("acknowledge", None)


HELD_OUT = Controls(experiment=Experiment("e", 1.0, 0.0))


def held_out_verdict(warning, controls=HELD_OUT, **settings):
    stance = controls.stance(["a"], "refund", "family")
    assert stance.applied(Settings(**settings)).policy == "shadow"
    found = Findings(warnings=[LESSON, warning])
    given = {"acknowledged": False, "caller": "r", "now": NOW}
    objection, _, told = judge(found, "checked", Decision(), Settings(**settings), stance, **given)
    return objection, told.warnings


@pytest.mark.parametrize("firm", [replace(LESSON, pinned=True), replace(LESSON, severity="high")])
def test_a_firm_lesson_binds_a_held_out_run_as_it_would_a_guarded_one(firm):
    assert held_out_verdict(firm, policy="block") == ("block", [firm])
    assert held_out_verdict(firm, replace(HELD_OUT, modes={Scope(): "block"})) == ("block", [firm])
    assert held_out_verdict(firm) == (None, [firm])
    assert held_out_verdict(firm, replace(HELD_OUT, modes={Scope(): "shadow"})) == (None, [])
    assert held_out_verdict(LESSON, policy="block") == (None, [])
