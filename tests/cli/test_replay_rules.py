import json

from forewarn_shared.controls.rules import rule_from
from forewarn_shared.traces import RecordedRun, RecordedStep
from forewarn_workers.replay.report import Previews
from support import ROOT, forewarn

SAMPLE = ROOT / "examples" / "replay"


def previewed(runs, **fields):
    previews = Previews([rule_from({"name": "big", "tool": "pay", "advice": "Ask.", **fields})])
    for number, (success, calls) in enumerate(runs):
        steps = [RecordedStep("tool", tool="pay", args=args, ok=True) for args in calls]
        previews.add(RecordedRun(f"r{number}", success=success, steps=steps))
    return previews.summary()[0]


def test_hits_are_counted_by_how_their_run_ended():
    big, small = {"to": "Ada", "amount": 900}, {"amount": 9}
    runs = [(False, [small, big, big])] * 3 + [(True, [big]), (True, [small]), (None, [small])]
    rule = previewed(runs, when="amount > 500")
    assert (rule["tool_calls"], rule["calls"], rule["worked"]) == (12, 7, 7)
    assert {
        outcome: (one["calls"], one["runs"], one["of_runs"], len(one["examples"]))
        for outcome, one in rule["outcomes"].items()
    } == {"failed": (6, 3, 3, 2), "successful": (1, 1, 2, 1), "unknown": (0, 0, 1, 0)}
    first = rule["outcomes"]["failed"]["examples"][0]
    assert first == {"run_id": "r0", "step": 1, "call": 'pay {"amount": 900} …'}


def test_a_rule_sees_the_whole_call_as_it_would_live_and_its_examples_hold_no_secret():
    runs = [(False, [{"password": "plum-tree-99"}])]
    assert previewed(runs, when="password = plum-tree-99")["calls"] == 1
    rule = previewed(runs, when="password exists")
    assert rule["calls"] == 1
    assert "plum" not in json.dumps(rule)


def test_a_preview_changes_no_verdict_and_stores_no_rule(stack, tmp_path, namespace, operator):
    def replay(name, *flags):
        where = "--url", stack.settings.url, "--verdicts", tmp_path / name
        result = forewarn("replay", SAMPLE / "runs.jsonl", *where, *flags)
        assert result.returncode == 0, result.stderr
        return result.stdout, (tmp_path / name).read_text()

    plain, verdicts = replay("plain")
    flags = "--rules", SAMPLE / "rules.yaml", "--html", tmp_path / "page", "--namespace", namespace
    printed, with_rules = replay("ruled", *flags)
    assert with_rules == verdicts
    assert printed.startswith(plain)
    assert "large-refund (acknowledge) would have hit 2 of 4 calls to refund" in printed
    assert "2 calls in 2 of 4 failed runs" in printed
    assert "1 call in 1 of 10 successful runs" in printed
    assert "git push --force origin main" in (tmp_path / "page").read_text()
    assert "large-refund" not in operator("export", text=True)


def test_a_bad_rule_is_refused_before_the_replay(tmp_path):
    (tmp_path / "rules.yaml").write_text("rules: [{name: a, tool: pay}]")
    flags = "--rules", tmp_path / "rules.yaml", "--url", f"unix://{tmp_path}/none"
    assert "rule 1: a rule needs its advice" in forewarn("replay", SAMPLE, *flags).stderr


def test_a_namespaces_mode_and_rules_neither_stop_a_replay_nor_skew_it(stack, operator, namespace):
    def total(*flags):
        result = forewarn("replay", SAMPLE, "--url", stack.settings.url, "--json", *flags)
        assert result.returncode == 0, result.stderr
        return json.loads(result.stdout)["total"]

    operator("mode", "block")
    operator("rules", "add", "--file", SAMPLE / "rules.yaml")
    assert total("--namespace", namespace) == total()
