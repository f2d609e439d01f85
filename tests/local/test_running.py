import os
import shutil
import signal
import threading

import psutil
import pytest

from forewarn_shared import addresses
from forewarn_workers.local import LocalServers, programs, running_urls


def test_data_survives_a_restart_under_a_long_and_odd_path(stack_at, tmp_path):
    stack = stack_at(tmp_path.joinpath("my 'dätä' \"$目录\" 100%", *["long" * 50] * 3))
    with stack.servers:
        stack.write("café")
    assert stack.processes() == []
    assert not addresses.socket_dir(stack.data).exists()
    with LocalServers(stack.data):
        assert stack.read() == {"café"}


@pytest.mark.parametrize(("durable", "aof", "fsync"), [(True, "yes", "on"), (False, "no", "off")])
def test_servers_have_the_settings_that_workers_rely_on(stack, monkeypatch, durable, aof, fsync):
    monkeypatch.setenv("PGPORT", "1")
    with LocalServers(stack.data, durable=durable):
        assert stack.redis("CONFIG GET", "appendonly") == {"appendonly": aof}
        assert stack.redis("INFO")["maxmemory_policy"] == "noeviction"
        assert stack.sql("show fsync") == fsync
        assert stack.sql("show server_encoding") == "UTF8"
        assert stack.sql("show max_connections") == "200"
        assert stack.sql("select datcollate from pg_database") == "C"


def test_nothing_listens_on_the_network(stack):
    with stack.servers:
        assert stack.redis("INFO")["tcp_port"] == 0
        assert stack.sql("show listen_addresses") == ""
        assert addresses.is_private(addresses.socket_dir(stack.data))


def test_a_stack_is_found_only_while_both_servers_are_up(stack, tmp_path):
    (tmp_path / "link").symlink_to(stack.data)
    assert running_urls(stack.data) is None
    with stack.servers as servers:
        expected = (addresses.redis_url(stack.data), servers.database_url)
        assert running_urls(tmp_path / "link") == expected
        for server in (servers.redis, servers.postgres):
            server.stop()
            assert (server.pid, running_urls(stack.data)) == (None, None)
            server.start()
            assert running_urls(stack.data) == expected
    assert running_urls(stack.data) is None


def test_servers_outlive_the_thread_that_started_them(stack):
    thread = threading.Thread(target=stack.servers.start)
    thread.start()
    thread.join()
    stack.write("still here")
    assert stack.read() == {"still here"}


def test_ctrl_c_reaches_only_the_launcher(stack):
    launcher = stack.launch("import signal; signal.signal(2, signal.default_int_handler)")
    assert launcher.stdout.readline() == "up\n"
    assert launcher.pid not in {os.getsid(p.pid) for p in psutil.Process(launcher.pid).children()}
    os.killpg(launcher.pid, signal.SIGINT)
    assert launcher.stdout.read() == "True True\n"
    assert stack.processes() == []


def test_a_copy_of_a_stopped_data_directory_starts(stack, stack_at, tmp_path):
    with stack.servers:
        stack.write("backed up")
    copy = stack_at(shutil.copytree(stack.data, tmp_path / "copy"))
    with copy.servers:
        assert copy.read() == {"backed up"}


@pytest.mark.parametrize(("version", "chosen"), [("7.0.15", True), ("6.2.14", False)])
def test_a_redis_on_the_path_is_preferred_if_new_enough(tmp_path, monkeypatch, version, chosen):
    program = tmp_path / "redis-server"
    program.write_text(f"#!/bin/sh\necho Redis server v={version} bits=64\n")
    program.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert (programs.find_redis() == program) is chosen
