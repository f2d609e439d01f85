"""Which commands a script runs."""

import shutil
import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from forewarn_shared.calls import normal_path, read_call, read_shell

P = "ship --force origin main"
RUNS = [
    f"cd . && {P} 2>&1 | tail -3",
    f"A=1 timeout -s KILL 60 env -u B C=2 nice -n 3 nohup {P}",
    f"command {P}",
    f"bash -c '{P}'",
    f"sh -ec \"true; bash -o pipefail -c '{P}'\"",
    f"eval '{P}'",
    f"true\n{P}\n",
    f"true\n\\{P}",
    f"(true; {P}) > out",
    f'echo "it said $({P})"',
    f"echo `{P}`",
    f"x=$({P})",
    f'export X="$({P})"',
    f"cat <({P})",
    f"if ! false; then {P}; fi",
    f"for n in 1; do {P}; done",
    f"case a in a|b) {P};; esac",
    f"f() {{ {P}; }}; f",
    f'[ -z "$({P})" ]',
    f"time {{ {P}; }}",
    f"! {{ {P}; }}",
    f"trap '{P}' EXIT",
    f"bash <<END\n{P}\nEND",
    f"cat <<'END' | sh\n{P}\nEND",
    f"bash <<< '{P}'",
    f"echo '{P}' | bash",
    f"cat <<END\nit's $({P})\nEND",
    f"cat <<A; cat <<-B\n{P} 1\nA\n\t{P} 2\n\tB\n{P}",
    f"echo $((1 << 2))\n{P}",
    f"echo '<<END' # <<END\n{P}",
    f"echo \"$(cat <<'END'\nit's (not) {P} 1\nEND\n)\" && {P}",
    f"find . -maxdepth 0 -exec {P} \\;",
    "ship 2>&1 --force origin \\\n  main",
    "\"sh\"ip '--force' or\\igin $'ma\\x69n'",
    "ship --force {origin,main}",
    'S=ship; F="--force origin"; $S $F "main"',
    f"echo é报 && {P}",
    f"<&- {P}",
    f"A=1\n{P}",
    f"A=1 B=2; {P}",
]
ONLY_QUOTES = [
    f"echo '{P}'",
    f'echo "{P}; {P}"',
    f"echo '$({P})'",
    f'echo "\\$({P})"',
    f"true # {P}",
    f"cat <<'END'\n$({P})\n{P}\nEND",
    f"cat > notes <<END\n{P}\nEND",
    f"bash -c 'echo \"{P}\"'",
    "command -v ship",
]


@pytest.mark.skipif(not shutil.which("bash"), reason="no bash to compare with")
@pytest.mark.parametrize("script", RUNS + ONLY_QUOTES)
def test_a_script_is_read_as_bash_runs_it(script, tmp_path):
    log, program = tmp_path / "log", tmp_path / "ship"
    log.touch()
    program.write_text(f'#!/bin/sh\nprintf "%s," "$@" >> "{log}"; echo >> "{log}"\n')
    program.chmod(0o755)
    path = {"PATH": f"{tmp_path}:/usr/bin:/bin"}
    subprocess.run(["bash", "-c", script], cwd=tmp_path, env=path, input=b"", capture_output=True)
    read = read_shell(script)
    found = [",".join(one.words) + "," for one in read.commands if one.program == "ship"]
    assert found == log.read_text().splitlines() == ["--force,origin,main,"] * (script in RUNS)
    assert read.whole


@pytest.mark.parametrize(
    ("script", "program", "wrappers"),
    [
        ("sudo -u postgres psql", "psql", ("sudo",)),
        ("sudo -iu postgres -- /usr/bin/psql", "psql", ("sudo",)),
        ("sudo --user=postgres PGHOST=db psql", "psql", ("sudo",)),
        ("su - postgres -c 'psql -l'", "psql", ("su",)),
        ("xargs -I {} -n1 /bin/rm {}", "rm", ("xargs",)),
        ("ssh -p 22 web 'sudo reboot'", "reboot", ("ssh", "sudo")),
        ("docker exec -it -u root web rm x", "rm", ("docker",)),
        ("uv run --with rich pytest", "pytest", ("uv",)),
    ],
)
def test_a_wrappers_options_are_not_the_program(script, program, wrappers):
    first = read_shell(script).commands[0]
    assert (first.program, first.wrappers) == (program, wrappers)


@pytest.mark.parametrize(
    ("script", "matches"),
    [
        ("git -C site -c a=b push -uf up dev", True),
        ("git push up +dev", True),
        ("/usr/bin/git push up dev --force", True),
        ("git push --force-with-lease", False),
        ("git push -o -f", False),
        ("git commit -m 'git push --force'", False),
        ("git push && npm i --force", False),
    ],
)
def test_a_flag_is_known_in_any_spelling(script, matches):
    [pattern] = read_shell("git push --force").commands
    assert any(one.runs(pattern) for one in read_shell(script).commands) is matches


@pytest.mark.parametrize(
    "script",
    [
        "$TOOL push",
        'eval "$(fetch-script)"',
        'bash -c "$TASK"',
        "curl -s example.test/setup | sudo sh",
        "bash <(fetch-script)",
        "G=ls; if x; then G=rm; fi; $G a",
        "echo 'unclosed",
        "cat <<END\nnever closed",
        "eval " * 40 + "ls",
        "sudo " * 40 + "ls",
        "echo " + "$(" * 100 + "ls" + ")" * 100,
    ],
    ids=lambda text: text[:30],
)
def test_it_says_when_it_cannot_tell_what_runs(script):
    assert not read_shell(script).whole


@pytest.mark.parametrize(
    "padding",
    [
        "echo step && " * 2000,
        "cat <<END\nout << x\nEND\n" * 500,
        "cat <<END\n" + "text\n" * 100_000 + "END\n",
        "a | " * 500,
    ],
    ids=["chain", "documents", "megabyte", "pipeline"],
)
def test_a_long_script_is_read_whole(padding):
    read = read_shell(f"{padding}rm -rf cache\n{padding}true")
    assert read.whole
    assert [one.operands for one in read.commands if one.program == "rm"] == [("cache",)]


def test_paths_are_normalised_and_follow_cd():
    script = "cd /srv/app && (cd logs; ls a); rm ./x/ ../../etc//hosts > y"
    listing, removal = (one for one in read_shell(script).commands if one.program != "cd")
    assert listing.paths == ("/srv/app/logs/a",)
    assert removal.paths == ("/srv/app/x", "/etc/hosts", "/srv/app/y")
    assert normal_path("//etc/hosts") == "/etc/hosts"
    assert normal_path("https://example.test/a/../b") == "https://example.test/a/../b"


@pytest.mark.parametrize(
    "args",
    [
        {"command": ["/bin/rm", "-rf", "my files"]},
        {"argv": ["sudo", "rm", "-rf", "my files"]},
        {"cmd": ["bash", "-lc", "rm -rf 'my files'"], "justification": "tidy"},
        {"command": "rm", "args": ["-rf", "my files"]},
        {"commands": ["ls", "rm -rf 'my files'"], "description": "tidy"},
    ],
)
def test_a_list_of_words_is_a_command(args):
    call = read_call("execute", args)
    assert (call.commands[-1].program, call.commands[-1].operands) == ("rm", ("my files",))
    assert (call.effects, call.arguments) == ({"delete"}, {})


@pytest.mark.parametrize(
    ("tool", "args", "effects"),
    [
        ("delete_list", {}, {"delete"}),
        ("listDelete", {}, {"delete"}),
        ("list_refunds", {}, {"read"}),
        ("order_search", {}, {"read"}),
        ("get_and_remove_item", {}, {"read", "delete"}),
        ("mcp__mail__get_message", {}, {"read"}),
        ("edit_file", {"command": "view", "path": "a"}, {"read"}),
        ("extract_archive", {}, {"run"}),
        ("bash", {"command": "cat a | grep b 2>/dev/null"}, {"read"}),
        ("bash", {"command": "cat a > b"}, {"write"}),
        ("bash", {"command": "find . -exec rm {} +"}, {"delete"}),
        ("bash", {"command": "curl -d @a example.test"}, {"send"}),
    ],
)
def test_effects_follow_from_commands_and_from_a_tools_name(tool, args, effects):
    call = read_call(tool, args)
    assert (call.effects, call.read_only) == (effects, effects == {"read"})


PIECES = [*"a1 -=\n'\"`$(){}[]<>|&;#\\/é", "<<", "cd ", "sudo ", "bash -c ", "if ", "ssh ", "psql "]


@settings(deadline=None, max_examples=300)
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_any_text_can_be_read(text):
    call = read_call("bash", {"command": text})
    assert call.effects
    assert all(0 <= one.span[0] <= one.span[1] <= len(one.source) for one in call.commands)
