"""Which of a call's commands a lesson is about."""

import pytest

from forewarn_shared.actions import parse_call
from forewarn_shared.actions.parts import blamed, meant


def parts(script):
    return parse_call("bash", {"command": script}).parts


def signatures(*scripts):
    return tuple(parts(script)[-1].signature for script in scripts)


@pytest.mark.parametrize(
    ("script", "error", "about"),
    [
        ("cd web && make dist 2>&1 | tail", "it broke", ["make dist"]),
        ("cd web && make dist", "bash: cd: web: No such file or directory", ["cd web"]),
        ("make dist && jq . a.json", "bash: jq: command not found", ["jq . a.json"]),
        ("git fetch && git push", "error: failed to push some refs", ["git push"]),
        ("make a && make b", "make: *** Error 1", ["make a", "make b"]),
        (
            "psql -c 'select 1 from a; select 1 from b'",
            'no relation "b"',
            ["psql -c 'select 1 from b'"],
        ),
    ],
)
def test_a_failure_is_about_the_command_that_failed(script, error, about):
    assert blamed(parts(script), error) == signatures(*about)


@pytest.mark.parametrize(
    ("script", "about"),
    [
        ("git status; git clean -fd | grep x", ["git clean -fd"]),
        ("find /srv -name '*.db' | xargs rm", ["find /srv -name '*.db'", "xargs rm"]),
        ("ls; echo x > /etc/hosts", ["echo x > /etc/hosts"]),
    ],
)
def test_a_persons_lesson_is_about_what_acts(script, about):
    assert meant(parts(script), "Never again.") == signatures(*about)


@pytest.mark.parametrize(
    ("one", "other"),
    [
        ("cp a b", "cp b a"),
        ("rm 'a b'", "rm a b"),
        ("echo x > a", "echo x > b"),
        ("sync --from a --to b", "sync --to a --from b"),
        ("find . -delete -name x", "find . -name x -delete"),
        ("python - <<END\na\nEND", "python - <<END\nb\nEND"),
        ("python a.py", "python3 a.py"),
    ],
)
def test_commands_that_do_different_things_stay_apart(one, other):
    assert signatures(one) != signatures(other)
