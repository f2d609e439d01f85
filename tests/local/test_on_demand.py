"""The stack that agents wake, as real processes."""

import json
import os
import subprocess
import sys
from pathlib import Path

import httpx
import psutil
import pytest

from forewarn import SyncGuard, Unavailable
from forewarn._waking import wake
from forewarn_shared.addresses import OnDemand
from forewarn_shared.settings import Settings
from forewarn_workers.cli import on_demand
from forewarn_workers.local import running_urls
from support import forewarn

WAKE = "import sys, pathlib; from forewarn._waking import wake; wake(pathlib.Path(sys.argv[1]))"
HEAVY = ("onnxruntime", "faiss", "spacy")


@pytest.fixture
def settings(stack):
    chosen = Settings(data_dir=stack.data, http_port=0)
    yield chosen
    on_demand.disable(chosen)


def keepers(stack):
    wanted = ["forewarn_workers.keeper", str(stack.data)]
    found = psutil.process_iter(["cmdline"], ad_value=[])
    return [one for one in found if one.info["cmdline"][-2:] == wanted]


def loaded(process):
    paths = " ".join(one.path for one in process.memory_maps())
    return [name for name in HEAVY if f"/{name}" in paths]


def test_nothing_starts_where_it_was_not_installed(tmp_path):
    assert wake(tmp_path / "data", wait=60) is False
    assert not (tmp_path / "data").exists()


def test_waking_imports_no_third_party_package():
    code = "import sys, forewarn._waking; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"redis", "pydantic", "structlog", "subprocess"} & set(modules)


def test_agents_wake_one_stack_that_loads_the_model_only_for_prose(stack, settings):
    on_demand.enable(settings)
    assert "has stopped" in forewarn("down", "--data-dir", stack.data).stdout
    assert stack.processes() == []

    # Their output is captured, so they would hang here if the stack kept their pipes.
    command = [sys.executable, "-c", WAKE, stack.data]
    broken = os.environ | {"FOREWARN_POLICY": "nonsense"}
    wakers = [subprocess.Popen(command, stdout=subprocess.PIPE, env=broken) for _ in range(4)]
    assert [(one.communicate()[0], one.returncode) for one in wakers] == [(b"", 0)] * 4
    with SyncGuard(data_dir=stack.data, deadline=120) as guard:
        for _ in range(2):
            with guard.run() as run:
                run.record_step(
                    tool="shell", args={"command": "make deploy"}, ok=False, output="access denied"
                )
        guard.settle(120)
        with guard.run() as run:
            assert run.before_step(tool="shell", args={"command": "make deploy"}).warnings
        [keeper] = keepers(stack)
        assert "already running" not in OnDemand(stack.data).log.read_text()
        assert loaded(keeper) == []

        guard.record(action="restart the billing service", feedback="drops open invoices")
        guard.settle(120)
        with guard.run() as run:
            review = run.before_step(action="reboot the billing service")
        # Not degraded: the steps from before the model have their vectors too.
        assert (review.status, len(review.warnings)) == ("checked", 1)
        assert loaded(keeper) == list(HEAVY)

    keeper.kill()
    assert stack.eventually(lambda: stack.processes() == [])
    assert "make deploy" in forewarn("lessons", "list", "--data-dir", stack.data).stdout
    link = forewarn("console", "--no-browser", "--data-dir", stack.data).stdout.strip()
    assert httpx.get(link, timeout=60, trust_env=False).status_code < 400

    assert on_demand.disable(settings) is True
    assert (wake(stack.data), stack.processes()) == (False, [])
    assert (stack.data / "postgres" / "cluster").is_dir()


def test_it_sleeps_when_unused_and_a_guard_wakes_it(stack, settings):
    on_demand.enable(Settings(data_dir=stack.data, http_port=0, local_idle_seconds=2))
    assert stack.eventually(lambda: not keepers(stack))
    files = OnDemand(stack.data)
    assert "going_to_sleep" in files.log.read_text()
    assert files.tidied.exists()
    assert stack.processes() == []

    with SyncGuard(data_dir=stack.data) as guard:
        with guard.run() as run:
            run.record_step(tool="shell", args={"command": "ls"}, ok=True, output="")
        assert guard.flush(60) == 0
        assert stack.eventually(files.awake.exists)
        with pytest.raises(psutil.TimeoutExpired):
            keepers(stack)[0].wait(4)


def test_a_failed_start_is_reported_and_not_repeated(stack, settings):
    files = OnDemand(stack.data)
    chosen = {"v": 1, "python": sys.executable, "settings": {"policy": "nonsense"}}
    files.choices.write_text(json.dumps(chosen))
    wake(stack.data)
    assert stack.eventually(lambda: files.failure.exists() and not keepers(stack))
    with pytest.raises(Unavailable, match=r"did not start: .*policy"):
        wake(stack.data)
    assert keepers(stack) == []

    files.failure.unlink()
    files.choices.write_text(json.dumps({**chosen, "python": str(Path("/gone/python"))}))
    with pytest.raises(Unavailable, match="run `forewarn install` again"):
        wake(stack.data)


def test_a_stack_that_somebody_runs_is_used_and_left_running(stack, settings):
    with stack.servers as servers:
        servers.announce("")
        assert on_demand.enable(settings).url == servers.redis_url
        assert on_demand.disable(settings) is False
        assert running_urls(stack.data)


def test_servers_that_outlived_their_launcher_are_replaced(stack, settings):
    launcher = stack.launch("process._die_with_launcher = lambda _: None")
    assert launcher.stdout.readline() == "up\n"
    orphans = stack.processes()
    launcher.kill()
    launcher.wait()
    on_demand.enable(settings)
    assert len(keepers(stack)) == 1
    assert not set(orphans) & set(stack.processes())
