import re
import subprocess
import sys

import psutil
import pytest

from forewarn import Guard
from support import CLONE, eventually, forewarn, teach

REMEMBER = """
from forewarn import SyncGuard
with SyncGuard(deadline=20) as guard:
    print(len(guard.before_step("feed the fish").warnings))
    guard.record("feed the fish", "they had eaten")
    assert guard.settle()
raise SystemExit(7)
"""
# Without the web role, whose port a developer's own `forewarn up` may hold.
WORKER = ("worker", "--role", "ingest")


def still_running(tag):
    """Everything that a command starts works in, or is told of, its temporary folder."""

    def is_ours(process):
        values = [*(process.info["environ"] or {}).values(), *(process.info["cmdline"] or [])]
        return any(str(tag) in value for value in [*values, process.info["cwd"] or ""])

    processes = psutil.process_iter(["environ", "cmdline", "cwd"])
    return [one for one in processes if one != psutil.Process() and is_ours(one)]


def test_the_demo_counts_both_passes_and_leaves_nothing(tmp_path):
    result = forewarn("demo", afresh=True, env={"TMPDIR": str(tmp_path)})
    assert (result.returncode, result.stderr) == (0, "")
    counted = re.search(r"Failed calls: (\d+) without the guard, (\d+) with it", result.stdout)
    assert int(counted[1]) > int(counted[2]) > 0
    first, _, briefed = result.stdout.partition("briefed")
    assert "FAILED   sql" in first and "FAILED   sql" not in briefed
    unguarded, guarded = result.stdout.split("With the guard")
    assert "NOT done" in unguarded
    assert "NOT done" not in guarded
    assert "first run: mkdir -p out" in guarded
    assert still_running(tmp_path) == []
    assert list(tmp_path.iterdir()) == []


def test_up_runs_a_command_passes_on_its_status_and_keeps_the_data(tmp_path):
    for remembered in "0\n", "1\n":
        result = forewarn(
            "up", "--data-dir", tmp_path / "my data", "--", sys.executable, "-c", REMEMBER
        )
        assert (result.returncode, result.stdout, result.stderr) == (7, remembered, "")
    assert still_running(tmp_path) == []


async def test_a_client_finds_the_local_stack_which_recovers_from_kill_9(tmp_path):
    def up():
        command = [sys.executable, "-m", "forewarn_workers.cli", "up"]
        process = subprocess.Popen(command, stdout=subprocess.PIPE, text=True)
        assert "Forewarn is up" in process.stdout.readline()
        return process

    async with Guard(deadline=20) as guard:
        with up() as first:
            try:
                await teach(guard)
            finally:
                first.kill()
        with up() as second:
            try:
                await eventually(guard.settle)
                assert (await guard.before_step(**CLONE)).warnings
                assert await guard.settle()
                assert "from 3 events" in forewarn("rebuild").stdout
                printed = next(line for line in second.stdout if line.startswith("FOREWARN_URL="))
                exported = dict([printed.strip().split("=", 1)])
                assert "from 3 events" in forewarn("rebuild", env=exported).stdout
            finally:
                second.terminate()
        assert second.returncode == 0
    await eventually(lambda: not still_running(tmp_path))


async def test_stats_prune_and_rebuild(guard, operator):
    await teach(guard)
    assert operator("stats")["mistake_lessons"] == 1
    assert re.search(r"^failures learned from +1$", operator("stats", text=True), re.MULTILINE)
    assert operator("prune", "--dry-run", text=True) == "Would remove 0 lessons.\n"
    assert operator("rebuild")["events"] == 2
    assert await guard.settle()
    assert (await guard.before_step(**CLONE)).warnings


def assert_one_line(result, cause):
    assert result.returncode == 2
    [line] = result.stderr.splitlines()
    assert cause in line
    return line


@pytest.mark.parametrize(
    ("arguments", "env", "cause"),
    [
        (["replay", "bad.jsonl"], {}, 'bad.jsonl line 2: step 0 has no "tool"'),
        (["replay", "good.jsonl", "--verdicts", "good.jsonl"], {}, "would overwrite"),
        (["replay", "good.jsonl"], {"FOREWARN_URL": "unix://{tmp}/none"}, "cannot reach Redis"),
        (["stats"], {}, "no local stack is up"),
        (["stats", "--url", "unix://{tmp}/none"], {}, "cannot reach Redis"),
        (["resume", "caf\udce9"], {}, "is not valid text"),
        (["rules", "remove", "a", "caf\udce9"], {}, "is not valid text"),
        (["replay", "caf\udce9.jsonl"], {}, "cannot read"),
        (["stats", "--jsno"], {}, "--jsno"),
        (["stats"], {"FOREWARN_NAMSPACE": "x"}, "did you mean FOREWARN_NAMESPACE"),
        ([*WORKER, "--url", "unix://{tmp}/none"], {}, "FOREWARN_DATABASE_URL is not set"),
        (["demo"], {"FOREWARN_EMBEDDING_MODEL": "{tmp}/no-model"}, "no-model"),
    ],
)
def test_a_fault_is_one_line_that_names_the_cause(tmp_path, arguments, env, cause):
    (tmp_path / "good.jsonl").write_text('{"steps": []}\n')
    (tmp_path / "bad.jsonl").write_text('{"steps": []}\n{"steps": [{"kind": "tool"}]}\n')
    arguments = [one.format(tmp=tmp_path) for one in arguments]
    env = {name: value.format(tmp=tmp_path) for name, value in env.items()}
    assert_one_line(forewarn(*arguments, env=env, cwd=tmp_path), cause)


def test_an_unreachable_database_is_named_without_its_password(stack, tmp_path):
    url = f"postgresql://app:plumtree@/db?host={tmp_path}"
    result = forewarn(*WORKER, "--url", stack.settings.url, "--database-url", url)
    assert "plumtree" not in assert_one_line(result, "cannot use Postgres")


async def test_text_that_the_terminal_cannot_show_is_escaped(guard, stack, namespace):
    guard.record("close the café", "no")
    assert await guard.settle()
    servers = "--url", stack.settings.url, "--database-url", stack.settings.database_url
    words = "lessons", "list", "--namespace", namespace, *servers
    assert "caf\\xe9" in forewarn(*words, afresh=True, env={"PYTHONIOENCODING": "ascii"}).stdout
