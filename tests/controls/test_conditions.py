"""What a blocking rule makes of a call: it is hit, it passes, or it cannot be judged."""

import dataclasses
import json
from decimal import Decimal

import pytest

from forewarn_shared.controls.document import Controls, decode_controls
from forewarn_shared.controls.rules import rule_from
from forewarn_shared.errors import InvalidInput

HIT, PASSES, UNJUDGED = "hit", "passes", "unjudged"


def controls(*when, policy="block"):
    fields = {"name": "r", "tool": "*", "when": when, "advice": "No.", "policy": policy}
    return Controls(rules=(rule_from(fields),))


def judged(when, args, tool="bash", **how):
    hits = decode_controls(controls(when).encoded).hit_by(tool, args, **how)
    return PASSES if not hits else UNJUDGED if hits[0].doubt else HIT


def cases(**values):
    return [(one, outcome) for outcome, listed in values.items() for one in listed]


@pytest.mark.parametrize(
    ("amount", "outcome"),
    cases(
        hit=[
            *("$600", "600 USD", "usd 600", "US$ 600", "600€", " 600 ", "600 dollars", "6e2"),
            *("1,200.00", "1.200,00 €", "1\u00a0200", "1'200", "1,20,000", "1,200", "600,50"),
            *(Decimal("500.01"), 10**5000, float("inf"), [20, 600], [[600]], '["600"]', (600,)),
        ],
        passes=["$499.99", "500 EUR", "12,50", "0.750", "-$600", 500, None, [], [20, "$30"]],
        unjudged=[
            *("1.200", "six hundred", "2k", "1 mil", "400+300", "1,2,3", "", "(600)", "$", "nan"),
            *(True, float("nan"), {"value": 600}, [20, "lots"], "9" * 100),
        ],
    ),
    ids=lambda one: type(one).__name__,
)
def test_an_amount_is_read_as_it_was_meant_or_refused(amount, outcome):
    assert judged("amount > 500", {"amount": amount}) == outcome


@dataclasses.dataclass
class Item:
    price: int


def test_nesting_hides_nothing():
    when, cheap = "items.*.price > 50", [{"price": 1}] * 9_000
    assert judged(when, {"items": cheap}) == PASSES
    assert judged(when, {"items": [*cheap, {"price": 90}, *cheap]}) == HIT
    assert judged(when, {"items": (Item(90),)}) == HIT
    assert judged(when, {"items": '[{"price": 90}]'}) == HIT
    assert judged(when, '{"items": [{"price": 90}]}') == HIT
    assert judged("item.price > 50", {"item": [{"price": 90}]}) == HIT
    assert judged(when, {"items": "[{'price': 90}]"}) == UNJUDGED


def test_what_is_too_deep_or_will_not_be_read_is_refused():
    class Broken:
        def __str__(self):
            raise RuntimeError

    endless = []
    endless += [endless, endless]
    for value in endless, Broken():
        assert judged("note ~ *refund*", {"note": value}) == UNJUDGED
        assert judged("note > 5", {"note": value}) == UNJUDGED


def test_a_doubt_stops_nothing_if_another_condition_fails_or_the_rule_only_warns():
    args = {"amount": "lots", "approval": "A-7"}
    assert not controls("amount > 500", "approval missing").hit_by("pay", args)
    assert controls("amount > 500", "approval missing").hit_by("pay", args | {"approval": " "})
    assert controls("amount > 500", policy="acknowledge").hit_by("pay", args)
    assert not controls("amount > 500", policy="warn").hit_by("pay", args)


def test_a_value_that_was_redacted_or_cut_on_the_way_is_refused():
    for note in "key [REDACTED]", "a [cut 9000 0a1b2c3d] z":
        assert judged("note ~ *refund*", {"note": note}, redacted=True) == UNJUDGED
        assert judged("note ~ *refund*", {"note": note}) == PASSES
        assert judged("tier = basic", {"note": note, "tier": "gold"}, redacted=True) == PASSES


@pytest.mark.parametrize(
    ("command", "outcome"),
    cases(
        hit=[
            *(
                "git push -f",
                "git push -uf origin dev",
                "git -C app push --force",
                "git push o +dev",
            ),
            *(
                "cd app && sudo /usr/bin/git push origin dev --force | tail",
                "bash -c 'git push -f'",
            ),
            *(["git", "push", "-f"], '["git", "push", "-f"]', ["sh", "-c", "git push -f"]),
            "echo a\n" * 2_000 + "git push -f\n" + "echo z\n" * 2_000,
            'git push -f; eval "$REST"',
        ],
        passes=[
            *("git push", "git commit -m 'never git push --force'", "git push && npm i --force"),
            *("echo git push -f", "git fetch --force", 'git log "$RANGE"', "[ -f a ] && ls", ""),
            "cat > notes <<'EOF'\ngit push -f\nEOF",
        ],
        unjudged=["git push $FLAGS", "git $WHAT -f", 'eval "$X"', "cat x | sh", "ls 'a", {"a": 1}],
    ),
    ids=lambda one: str(one)[:30],
)
def test_a_command_is_found_in_any_spelling_but_not_in_quoted_text(command, outcome):
    assert judged("command runs git push --force", {"command": command}) == outcome


@pytest.mark.parametrize(
    ("around", "outcome"),
    [
        ("aws-vault exec prod -- {}", HIT),
        ("git submodule foreach '{}'", HIT),
        ('powershell.exe -Command "{}"', HIT),
        ("retry 3 {}", UNJUDGED),
        ("./notify '{}'", PASSES),
        ("echo {}", PASSES),
        ("npm run explain -- {}", PASSES),
    ],
)
def test_a_wrapper_that_no_list_has_lets_nothing_through(around, outcome):
    command = around.format("git push -f")
    assert judged("command runs git push --force", {"command": command}) == outcome


def test_command_stands_for_the_script_under_any_name():
    when = "command runs git push -f"
    assert judged(when, {"cmd": "git push --force"}) == HIT
    assert judged(when, {"command": "git", "args": ["push", "--force"]}) == HIT
    assert judged(when, "git push --force") == HIT
    assert judged(when, {"code": "print(f(x))"}, tool="python") == PASSES
    assert judged(when, {"query": "SELECT count(*) FROM t"}, tool="db") == PASSES
    assert judged("steps.*.run runs rm -r", {"steps": [{"run": "rm -Rf a"}]}, tool="ci") == HIT
    assert judged("command runs sudo", {"command": "ls; sudo ls"}) == HIT
    assert judged("command runs sudo rm", {"command": "rm a"}) == PASSES


def test_sql_is_found_in_any_case_and_spacing():
    script = "SELECT 1;\n" * 900 + "drop\n  table tickets;\n" + "SELECT 2;\n" * 900
    for when in "query runs DROP TABLE", "query runs DROP TABLE tickets", "query ~ *DROP TABLE*":
        assert judged(when, {"query": script}, tool="db") == HIT
    assert judged("query runs DROP TABLE", {"query": "SELECT 'drop table a'"}, tool="db") == PASSES
    assert judged("command runs DROP TABLE", {"command": "psql -c 'drop table a'"}) == HIT


@pytest.mark.parametrize(
    "when",
    ["command runs a && b", "command runs git push \u2014force", "command runs 'a", "a runs"],
)
def test_a_pattern_that_is_not_one_command_is_refused(when):
    with pytest.raises(InvalidInput):
        controls(when)


def test_a_client_that_knows_no_runs_is_sent_a_wider_rule_in_its_place():
    sent = json.loads(controls("command runs git push --force").encoded)["rules"]
    [older] = [rule_from(one) for one in sent if " runs " not in one["when"][0]]
    assert (older.policy, "Upgrade" in older.advice) == ("block", True)
    assert older.hit_by("bash", {"command": ["git", "push", "-f"]})
    assert not older.hit_by("bash", {"command": "ls"})


@pytest.mark.parametrize(
    ("path", "outcome"),
    cases(
        hit=[
            *("//etc/hosts", "/srv/../etc/hosts", "/./etc//my hosts", "../../etc/hosts", "/etc/"),
            *("file:///etc/hosts", " /etc/hosts\n", ["/srv/a", "//etc/hosts"]),
        ],
        passes=["/etc/../srv/hosts", "/srv/etc/hosts", "etc/hosts", "/etcetera", "http://etc/a"],
    ),
)
def test_paths_are_normalised(path, outcome):
    assert judged("path ~ /etc/*", {"path": path}) == outcome


@pytest.mark.parametrize(
    ("when", "hit", "passes"),
    [
        ("v !~ /tmp/*", "/tmp/../etc/a b", "//tmp/a"),
        ("v !~ /tmp/*", ["/tmp/a", "/etc/b"], ["/tmp/a", "/tmp/b"]),
        ("v = config/prod.yml", "./config/prod.yml", "config/dev.yml"),
        ("v ~ ./config/*", "config/prod.yml", "src/config.py"),
        ("v !~ ./*", "./../a", "./a"),
        ("v ~ */../*", "/srv/../etc", "/srv/etc"),
        ("v = True", True, False),
        ("v = true", "yes", 0),
        ("v = None", None, "nine"),
        ("v != FALSE", True, "false"),
        ("v = \u201cbasic plan\u201d", "basic plan", "basic"),
        ("\u201cv = basic\u201d", ["gold", "basic"], "Basic"),
        ("v\u00a0=\u00a0basic\u00a0plan", "basic\u00a0plan", "plan"),
        ("v > $1,000", 1001, 999),
    ],
)
def test_a_condition_is_read_as_it_was_meant(when, hit, passes):
    assert (judged(when, {"v": hit}), judged(when, {"v": passes})) == (HIT, PASSES)
