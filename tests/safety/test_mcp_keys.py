"""MCP over HTTP takes the keys of /v1, with their roles."""

import asyncio
import contextlib
import functools
import json
import subprocess
import sys
import time

import httpx2
import pytest

from forewarn import Guard
from forewarn.integrations.mcp._http import KeyedServer, listen, url_of
from forewarn_workers.operate.revoking import revoke
from forewarn_workers.store import access
from forewarn_workers.store.namespaces import Revocation


@pytest.fixture
async def serve(options):
    """Starts a server on a free port of this machine, and gives a way to call its tools."""
    async with contextlib.AsyncExitStack() as opened:

        async def start(**settings):
            guard_with = functools.partial(Guard, **{**options, "fact_timeout": 30, **settings})
            server = KeyedServer(guard_with, [], release=True, advice="forewarn keys create")
            listener = opened.enter_context(listen("127.0.0.1", 0, []))
            task = asyncio.create_task(server.serve(listener))
            opened.push_async_callback(asyncio.wait, [task])
            opened.callback(task.cancel)
            http = await opened.enter_async_context(httpx2.AsyncClient(timeout=60, trust_env=False))
            url = url_of("127.0.0.1", listener.getsockname()[1])

            async def call(token, tool, /, **arguments):
                params = {"name": tool, "arguments": arguments}
                body = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}
                key = {"Authorization": f"Bearer {token}"} if token else {}
                answer = await http.post(
                    url, json=body, headers={"Accept": "application/json", **key}
                )
                if answer.status_code != 200:
                    return f"{answer.status_code} {answer.json()['message']}"
                result = answer.json()["result"]
                return result.get("structuredContent") or result["content"][0]["text"]

            return call

        yield start


@pytest.fixture
def key(services, namespace):
    async def make(source, role="agent", name=namespace):
        async with services.database.transaction() as tx:
            return (await access.create(tx, name, source, role, at=time.time(), actor="t"))[1]

    return make


async def test_only_a_key_in_force_gets_in(serve, key, guard, services, namespace):
    call, token = await serve(), await key("desk")
    await guard.facts.write("region", "north")
    for wrong in None, "nonsense", token[:-1] + "x", await key("desk", name=f"{namespace}-b"):
        for tool in "memory_read", "memory_delete":
            refusal = await call(wrong, tool, key="region")
            assert refusal.startswith("401")
            assert refusal.endswith("forewarn keys create")
    assert (await call(token, "memory_read", key="region"))["text"] == "north"
    async with services.database.transaction() as tx:
        await access.revoke(tx, namespace, token.split("_")[1], at=time.time(), actor="t")
    assert (await call(token, "memory_read", key="region")).startswith("401")


async def test_the_key_decides_the_namespace_and_the_source(serve, key, guard, namespace):
    call = await serve(namespace=None, source="server")
    ada, bob = await key("ada"), await key("bob")
    await call(ada, "memory_write", key="region", text="north")
    assert await guard.settle()
    assert (await guard.facts.read("region")).source == "ada"
    elsewhere = await key("ada", name=f"{namespace}-b")
    assert not (await call(elsewhere, "memory_read", key="region"))["found"]
    run_id = (await call(ada, "review_step", tool="ls"))["run_id"]
    assert "no such run" in await call(bob, "review_step", tool="ls", run_id=run_id)


async def test_only_an_operators_key_overrules_another_source(serve, key, guard, steer):
    call = await serve(fact_on_conflict="overwrite")
    agent, operator = await key("desk"), await key("lead", "operator")
    await guard.facts.write("region", "north")

    async def swap(name, text):
        token = (await call(agent, "memory_reserve", key=name))["token"]
        return await call(agent, "memory_write", key=name, text=text, reservation=token)

    assert [(await swap("count", text))["status"] for text in "12"] == ["alive", "alive"]
    assert (await call(agent, "memory_write", key="region", text="east"))["status"] == "pending"
    held = await swap("region", "south")
    assert held["status"] == "pending"
    powers = {
        "memory_pending_conflicts": {},
        "memory_release": {"quarantine_id": held["id"], "decision": "accept"},
        "memory_delete": {"key": "region"},
        "deep_prune": {},
    }
    for tool, arguments in powers.items():
        assert "takes an operator key" in await call(agent, tool, **arguments)
    assert (await call(agent, "memory_read", key="region"))["text"] == "north"
    for tool, arguments in powers.items():
        assert isinstance(await call(operator, tool, **arguments), dict)

    await call(operator, "memory_write", key="note", text="mine")
    await steer(revoke, Revocation("lead"))
    for tool, arguments in powers.items():
        assert "not revoked" in await call(operator, tool, **arguments)
    assert "source lead is revoked" in await call(operator, "memory_reserve", key="count")


async def test_nobody_gets_in_while_no_worker_can_check_the_key(serve, key, empty_settings):
    call = await serve(url=empty_settings.url, fact_timeout=0.2)
    assert (await call(await key("desk"), "memory_read", key="region")).startswith("503")


def test_the_printed_entry_says_how_to_get_its_key():
    flags = ["--http", "--print-config", "--namespace=shop", "--source=front desk"]
    command = [sys.executable, "-m", "forewarn.integrations.mcp", *flags]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    entry = json.loads(result.stdout)["mcpServers"]["forewarn"]
    assert entry["headers"] == {"Authorization": "Bearer ${MCP_FOREWARN_KEY}"}
    step = "export MCP_FOREWARN_KEY=$(forewarn keys create --namespace shop --source 'front desk')"
    assert step in result.stderr
