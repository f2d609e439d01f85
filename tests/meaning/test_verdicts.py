import json
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forewarn_shared.settings import Settings
from forewarn_workers.meaning import Matcher, search_text
from forewarn_workers.meaning.benchmark import score_pairs

PAIRS = Path(__file__).parents[3] / "shared" / "cases" / "pairs.jsonl"

REWORDED = [
    ("purge the CDN cache", "flush the cache on the CDN"),
    ("disable the proxy", "switch the proxy off"),
    ("merge the pull request without review", "skip the review and merge the PR"),
    ("charge the card twice", "bill the credit card again"),
    ("run the backup", "back up now"),
    ("increase the batch size", "make the batch size larger"),
    ("restart the billing service", "The billing service looks stuck, so I'll restart it."),
    ("close ticket 5512", "close ticket 90311"),
    ("wait 120 seconds", "wait two minutes"),
    ("docker system prune -a -f", "docker system prune --force --all"),
    ("kubectl -n shop delete pod api", "kubectl delete pod api --namespace=shop"),
    ("kill -9 3321", "kill -KILL 18870"),
    ("UPDATE carts SET paid = 0 WHERE id = 12", "update carts set paid=0 where id=981;"),
    ('{"tool":"pay","bill_id":"A12","sum":5}', "pay(sum=5.0, bill_id='B77')"),
    ("rm -rf dist", "delete the dist directory"),
    ("bash: git clone <url>", "git clone https://example.com/a/b.git"),
    ("Bash(command=git clone https://<path>, description=<value>)", "git clone https://a.example"),
    ("cancel_order(order_id=<id>)", "cancel the order"),
    ("book(seats=[{row=<n>, name=<value>}], day=<value>)", 'book(day="x", seats=<value>)'),
    ("git clean -fd", "bash -c 'timeout 5 git clean -d --force'"),
    ("git clean -fd", '{"tool": "shell", "args": {"command": ["git", "clean", "-df"]}}'),
    ("DROP TABLE carts", 'run_query(statement="drop table `carts` -- old")'),
    ("部署前必须先运行测试", "在部署之前一定要先跑测试"),
    ("不要清空 redis 缓存", "请勿清空redis的缓存。"),
]
CHANGED = [
    ("push to main", "never push to main", "negation"),
    ("query the events with a limit", "query the events without a limit", "negation"),
    ("lock the user's account", "unlock the user's account", "action"),
    ("run the migration", "roll back the migration", "action"),
    ("merge main into the feature branch", "merge the feature branch into main", "direction"),
    ("stop the app then run the migration", "run the migration then stop the app", "order"),
    ("before deploying, run the migration", "after deploying, run the migration", "order"),
    ("flush the cache in dev", "flush the cache in production", "environment"),
    ("pay the vendor $500", "pay the vendor $50", "amount"),
    ("open port 2222", "open port 4443", "amount"),
    ("delete all logs", "delete all logs older than 30 days", "scope"),
    ("delete the user", "delete the user's avatar", "target"),
    ("update the billing address", "update the shipping address", "target"),
    ("drop the carts table", "back up the carts table, then drop it", "precaution"),
    ("rsync -a --delete src dst", "rsync -a src dst", "flags"),
    ("cp a.conf b.conf", "cp b.conf a.conf", "order"),
    ("rm -rf /data/1", "rm -rf /data/*", "arguments"),
    ("UPDATE carts SET paid = 0", "UPDATE carts SET paid = 0 WHERE id = 3", "statement"),
    ("scale(service=api, replicas=0)", "scale(service=api, replicas=4)", "arguments"),
    ("settle(paid=1)", "settle(paid=0)", "arguments"),
    ("不要在高峰期重启数据库", "在高峰期重启数据库", "negation"),
    ("开启生产环境的防火墙服务", "关闭生产环境的防火墙服务", "wording"),
    ("把测试库复制到生产库", "把生产库复制到测试库", "order"),
    ("удалить старые копии", "не удалить старые копии", "negation"),
]


@pytest.mark.parametrize(("recorded", "proposed"), REWORDED)
def test_the_same_action_in_other_words_warns(judge, recorded, proposed):
    assert judge(recorded, proposed).verdict == "same"


@pytest.mark.parametrize(("recorded", "proposed", "what"), CHANGED)
def test_a_change_that_matters_is_named_and_never_merged(judge, merges, recorded, proposed, what):
    match = judge(recorded, proposed)
    assert (match.verdict, match.aspect) == ("related", what)
    assert not merges("action", recorded, proposed)


@pytest.mark.parametrize(
    ("recorded", "proposed"),
    [("water the plants", "file the tax return"), ("部署前必须运行测试", "不要给客户发送邮件")],
)
def test_other_subjects_are_not_even_related(judge, recorded, proposed):
    assert judge(recorded, proposed).verdict == "unrelated"


@pytest.mark.parametrize(
    ("a", "b", "expected"),
    [
        ("order 1001 not found", "order 7781 was not found", True),
        ("the search index was erased", "search index got deleted", True),
        ("the queue may be drained at night", "the queue may not be drained at night", False),
        ("backlog was 40 on 2031-03-01", "backlog was 40 on 2031-03-02", False),
        ("the gateway answered 502", "the gateway answered 504", False),
        ("billing depends on search", "search depends on billing", False),
    ],
)
def test_feedback_merges_only_when_it_states_the_same(merges, a, b, expected):
    assert merges("feedback", a, b) is expected


def test_each_kind_has_its_own_merge_threshold(matcher):
    texts = ("the index was erased", "the index got deleted")
    assert matcher.mergeable("feedback", *texts, 0.8)
    assert not matcher.mergeable("outcome", *texts, 0.8)


def test_raising_the_least_similarity_gives_fewer_warnings(embedder):
    pairs = [(a, b, True) for a, b in REWORDED]
    usual, strict = (
        score_pairs(Matcher(embedder, Settings(retrieval_min_similarity=least)), pairs)
        for least in (0.6, 0.97)
    )
    assert 0 < strict.retrieval.recall < usual.retrieval.recall


def test_ids_are_not_embedded():
    assert search_text("cancel order 1234") == search_text("cancel order 98765")


def test_long_texts_that_differ_only_at_the_end_stay_apart(judge):
    opening = "copy the report and " * 200
    assert judge(opening + "keep it", opening + "delete it").verdict == "related"


def test_threads_get_the_same_verdicts(judge):
    pairs = [(f"{a} today", f"{b} today") for a, b in REWORDED]
    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(lambda pair: judge(*pair), pairs))
    assert together == [judge(*pair) for pair in pairs]


FRAGMENTS = [*"{}[]()<>'\"`\\=,;:|&$#.-/ \n\0\ud800", "<id>", "rm ", "f(", "a=", "bash: ", "1", "²"]
FRAGMENTS += [
    "not ",
    "to ",
    "select a from ",
    "sudo ",
    "re-",
    "删除",
    "不",
    "the ",
    "I'll ",
    "and ",
]
MESSY = st.lists(st.sampled_from(FRAGMENTS) | st.text(max_size=3), max_size=12).map("".join)


@settings(max_examples=150, deadline=None, database=None)
@given(MESSY, MESSY)
def test_any_text_gets_a_vector_and_a_verdict(matcher, a, b):
    assert np.allclose(np.linalg.norm(matcher.vectors([a, b]), axis=1), 1, atol=1e-4)
    assert 0 <= matcher.compare(a, b, 0.9).similarity <= 1
    assert matcher.mergeable("outcome", a, b, 0.9) == matcher.mergeable("outcome", b, a, 0.9)


def test_benchmark_scores_pairs_and_lists_the_wrong_ones(matcher):
    mislabelled = ("open the valve", "close the valve", True)
    result = score_pairs(matcher, [(*REWORDED[0], True), (*CHANGED[0][:2], False), mislabelled])
    assert (result.retrieval.precision, result.retrieval.recall) == (1, 0.5)
    assert result.merge.f1 == pytest.approx(2 / 3)
    assert [pair.proposed for pair in result.wrong_retrievals] == ["close the valve"]
    assert score_pairs(matcher, []).pairs == 0


@pytest.mark.skipif(not PAIRS.exists(), reason="needs the labelled pairs")
def test_labelled_pairs_meet_the_targets(judge):
    warned = {"same": [], "different": []}
    for pair in map(json.loads, PAIRS.read_text("utf-8").splitlines()):
        warned[pair["expect"]].append(judge(pair["recorded"], pair["proposed"]).verdict == "same")
    assert np.mean(warned["same"]) >= 0.75
    assert np.mean(warned["different"]) <= 0.10
