import os
import pwd
import shutil
import stat
import subprocess
import tempfile
from pathlib import Path

import psutil
import pytest

from forewarn_shared.addresses import socket_dir
from forewarn_workers.local import programs
from forewarn_workers.local.process import Account

pytestmark = pytest.mark.skipif(os.geteuid() != 0, reason="needs root, to change user")

# Imports come first, as Python itself may be installed where `nobody` cannot read it.
BECOME_NOBODY = """
import fcntl, os, psutil, pwd
nobody = pwd.getpwnam("nobody")
os.setgroups([]); os.setgid(nobody.pw_gid); os.setuid(nobody.pw_uid)
"""


@pytest.fixture
def nobody():
    entry = pwd.getpwnam("nobody")
    return Account(entry.pw_uid, entry.pw_gid)


@pytest.fixture
def home(nobody):
    """A directory of a normal user's own."""
    if not programs.version_of(programs.find_postgres(), nobody):
        pytest.skip("this environment is installed where only root can read it")
    with tempfile.TemporaryDirectory(dir="/tmp") as folder:
        Path(folder).chmod(0o755)
        os.chown(folder, nobody.uid, nobody.gid)
        yield Path(folder)


def test_root_can_keep_data_and_programs_under_a_closed_directory(
    stack_at, tmp_path, monkeypatch, nobody
):
    package = programs.find_postgres().parents[2]
    site = tmp_path / "site packages"
    unused = shutil.ignore_patterns("pginstall", "include")
    for folder in package.parent.glob(f"{package.name}*"):
        shutil.copytree(folder, site / folder.name, ignore=unused)
    monkeypatch.syspath_prepend(site)
    tmp_path.chmod(0o700)
    assert programs.find_postgres().is_relative_to(site)

    stack = stack_at(tmp_path / "data")
    with stack.servers as servers:
        assert psutil.Process(servers.postgres.pid).uids().real == nobody.uid
        servers.postgres.stop()
        servers.postgres.start()
        stack.sql("do $$ begin perform now() at time zone 'Asia/Tokyo'; end $$")
    assert stat.S_IMODE(tmp_path.stat().st_mode) == 0o700


def test_other_processes_of_nobody_reach_neither_socket_nor_data(home, stack_at, nobody):
    def reaches(path):
        return subprocess.run(["test", "-e", path], **nobody.popen_options()).returncode == 0

    with stack_at(home).servers as servers:
        assert reaches(home / "postgres")
        assert not reaches(home / "postgres/cluster/PG_VERSION")
        assert not reaches(socket_dir(home) / "postgres/.s.PGSQL.5432")
        assert not reaches(f"/proc/{servers.postgres.pid}/cwd/PG_VERSION")


def test_a_normal_user_runs_the_stack_and_recovers_it(home, stack_at):
    stack = stack_at(home / "my data")
    first = stack.launch(BECOME_NOBODY)
    assert first.stdout.readline() == "up\n"
    first.kill()
    first.wait()
    second = stack.launch(BECOME_NOBODY)
    assert second.stdout.readline() == "up\n"
    servers = psutil.Process(second.pid).children()
    second.stdin.close()
    assert (second.stdout.read(), second.wait()) == ("", 0)
    assert [server.is_running() for server in servers] == [False, False]


def test_a_normal_user_is_told_of_a_directory_that_is_not_theirs(home, stack_at):
    (home / "data").mkdir(mode=0o755)
    said = stack_at(home / "data").launch(BECOME_NOBODY).stdout.read()
    assert said.startswith(f"Unavailable cannot write to the data directory {home}/data: Perm")
