"""Which steps are one action, and which are not."""

from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forewarn_shared.actions import Action, parse_call, parse_text


def shell(command: str, **more: Any) -> Action:
    return parse_call("shell", {"command": command, **more})


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("rm -rf dist", "rm -f -r dist/"),
        ("ls -la /srv", "ls  -a -l '/srv'"),
        ("git push -f upstream dev", "git push upstream dev --force"),
        ("grep -A 3 -B 5 x log", "grep -B5 -A3 x log"),
        ("deploy --region eu --size 2", "deploy --size=2 --region=eu"),
        ("cd /srv; make", "cd /srv\nmake  # build it\n"),
        ("kill -9 812", "kill -9 30117"),
        ("cat /tmp/tmpk2j_x9ab/out", "cat /tmp/tmpqwertyui/out"),
        ("git show 3fa9c1e", "git show 77b01dd"),
        ("curl host/orders/17", "curl host/orders/9042"),
        ("tar -cf b-2024-03-01T10:00:00.tar .", "tar -cf b-2025-11-12T23:59:01.tar ."),
    ],
)
def test_spellings_of_one_command_are_one_action(one: str, other: str) -> None:
    assert shell(one).signature == shell(other).signature


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("git tag -d v1", "git tag -D v1"),
        ("cp a b", "cp b a"),
        ("echo x > f", "echo x >> f"),
        ("make && make install", "make ; make install"),
        ("sync --from a --to b", "sync --to a --from b"),
        ("grep -A 3 -B 5 x log", "grep -A 5 -B 3 x log"),
        ("find . -delete -name x", "find . -name x -delete"),
        ("rsync -a src/ dst", "rsync -a src dst"),
        ("rm '*.log'", "rm *.log"),
        ("apt-get update", "sudo apt-get update"),
        ("pip install attrs==21.1.0", "pip install attrs==23.2.0"),
        ("cat <<EOF\none\nEOF", "cat <<EOF\ntwo\nEOF"),
        ("cat 报告.txt", "cat 备份.txt"),
        ("echo " + "a " * 4000 + "b", "echo " + "a " * 4000 + "c"),
    ],
    ids=lambda text: text[:30],
)
def test_commands_that_do_different_things_stay_apart(one: str, other: str) -> None:
    assert shell(one).signature != shell(other).signature


@pytest.mark.parametrize(
    ("one", "other", "same"),
    [
        ("Reindex  the catalogue.", "reindex the catalogue", True),
        ("Make the page public.", "make the page public", True),
        ("close ticket 88 early", "close ticket 4120 early", True),
        ("SELECT a FROM t WHERE id = 4;", "select a\nfrom t where id=19", True),
        ('{"a": 1, "b": [2]}', '{"b":[2],"a":1}', True),
        ("pay the vendor $7", "pay the vendor $7,000", False),
        ("order 2 laptops", "order 2000 laptops", False),
        ("run git tag -D on the mirror", "run git tag -d on the mirror", False),
        ("select a from t where b = 'X'", "select a from t where b = 'x'", False),
        ("report for 2024-01-05", "report for 2024-01-06", False),
    ],
)
def test_texts_are_compared_in_their_own_language(one: str, other: str, same: bool) -> None:
    assert (parse_text(one).signature == parse_text(other).signature) is same


@pytest.mark.parametrize("form", ["{}", "ORD-{}", "#W{}77", "9f1c2d3e-0000-4000-8000-{:012}"])
def test_ten_order_ids_are_one_action(form: str) -> None:
    calls = [parse_call("refund", {"order_id": form.format(n), "amount": 5}) for n in range(10)]
    assert len({call.signature for call in calls}) == 1


def test_amounts_and_named_targets_are_part_of_the_action() -> None:
    variants = [
        {"cluster_id": "prod", "amount": 5},
        {"cluster_id": "prod", "amount": 5000},
        {"cluster_id": "staging", "amount": 5},
    ]
    assert len({parse_call("charge", args).signature for args in variants}) == 3


def test_key_order_and_context_do_not_change_the_signature() -> None:
    plain = parse_call("t", {"a": 1, "b": {"c": 2, "d": 3}})
    placed = parse_call("t", {"b": {"d": 3, "c": 2}, "a": 1}, {"image": "slim"})
    assert plain.signature == placed.signature
    assert set(plain.features) < set(placed.features)


def test_a_description_is_commentary_only_beside_a_script() -> None:
    assert shell("make", description="Build").signature == shell("make").signature
    first, second = (parse_call("open_ticket", {"description": text}) for text in ("a", "b"))
    assert first.signature != second.signature


@pytest.mark.parametrize(
    ("tool", "args", "text"),
    [
        ("shell", {"command": "git push -f up dev", "timeout": 5}, "git push up dev --force"),
        ("exec", {"cmd": ["bash", "-lc", "make clean"]}, "make clean"),
        ("warehouse", {"query": "DROP TABLE carts;"}, "drop table carts"),
    ],
)
def test_a_call_that_is_one_script_matches_that_text(
    tool: str, args: dict[str, Any], text: str
) -> None:
    assert parse_call(tool, args).text_signature == parse_text(text).signature


def test_an_editor_mode_is_not_a_shell_command() -> None:
    assert parse_call("editor", {"command": "view", "path": "/a"}).text_signature is None


@pytest.mark.parametrize(
    ("command", "probe"),
    [
        ("which cmake", "question"),
        ("[ -f setup.cfg ] && echo yes", "question"),
        ("ps aux | grep redis", "check"),
        ("cd app && python -m pytest -q", "check"),
        ("which cmake && cmake ..", None),
        ("python latest_report.py", None),
        ("cat notes.txt", None),
    ],
)
def test_a_command_is_a_probe_only_if_it_does_nothing_else(command: str, probe: str | None) -> None:
    assert shell(command).probe == probe


def odd_arguments() -> list[Any]:
    loop: dict[str, Any] = {}
    loop["a"] = loop["b"] = loop["c"] = loop
    commands = ["", "(" * 50_000, "cat <<A " * 500, "{\U00031860", "\0\ud800", "a|" * 100_000]
    return [
        loop,
        {1: object(), None: b"\xff", "n": 10**5000, "f": float("nan"), "s": {1, 2}},
        {"rows": [{"k": n} for n in range(20_000)]},
        {f"key{n}": f"some words {n}" for n in range(5000)},
        {"sql": "select '" + "''" * 100_000},
        {"command": [1, None]},
        *({"command": command} for command in commands),
    ]


@pytest.mark.parametrize("index", range(len(odd_arguments())))
def test_odd_and_huge_arguments_give_a_bounded_set_of_features(index: int) -> None:
    context = {f"label{n}": "x" for n in range(9)}
    features = parse_call("shell", odd_arguments()[index], context).features
    assert 0 < len(features) == len(set(features)) <= 110
    assert 0 not in features


@settings(deadline=None, max_examples=300)
@given(st.text(st.sampled_from("ab1 -=\n'\"`$(){}[]<>|&;#\\/é")) | st.text())
def test_any_command_matches_its_own_text(text: str) -> None:
    assert shell(text).text_signature == parse_text(text).signature


def test_threads_get_the_same_answers() -> None:
    commands = [f"cd /srv/{n} && grep -rn x . | sort" for n in range(200)]
    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(shell, commands)) == [shell(command) for command in commands]
