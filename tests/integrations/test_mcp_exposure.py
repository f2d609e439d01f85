"""MCP over HTTP has no TLS, so reaching beyond this machine takes a deliberate step."""

import socket

import pytest

from forewarn.integrations.mcp._command import _parser
from forewarn.integrations.mcp._http import listen
from forewarn_shared.errors import ForewarnError


@pytest.fixture
def bound(monkeypatch):
    addresses = []
    monkeypatch.setattr(socket, "create_server", lambda address, **_: addresses.append(address[0]))
    return addresses


def start(*flags):
    arguments = _parser().parse_args(["--http", *flags])
    listen(arguments.host, arguments.port, arguments.allow_host)


@pytest.mark.parametrize(
    "flags",
    [["--host=0.0.0.0"], ["--host=::"], ["--host=0"], ["--host="], ["--host=", "--allow-host=a"]],
)
def test_a_wide_host_alone_is_refused(bound, flags):
    with pytest.raises(ForewarnError, match="host"):
        start(*flags)
    assert bound == []


def test_it_listens_on_loopback_unless_given_both_flags(bound):
    start()
    start("--allow-host=memory.test")
    start("--host=0.0.0.0", "--allow-host=memory.test")
    assert bound == ["127.0.0.1", "127.0.0.1", "0.0.0.0"]
