import asyncio

import pytest

from forewarn import Guard, InvalidInput, SyncGuard, Unavailable
from forewarn_shared.facts.requests import Caller, FactRequest
from forewarn_shared.wire.keys import Keys, doorbell
from forewarn_workers.facts.requests import FactRequests
from forewarn_workers.feed.snapshots import Snapshots
from forewarn_workers.runtime.requests import Answerer
from support import eventually


def request(name, verb, **arguments):
    caller = Caller(source="ada", now=1e9)
    return FactRequest(id=name, verb=verb, caller=caller, arguments=arguments).model_dump()


def test_without_a_server_nothing_is_reported_as_saved_or_absent(tmp_path):
    with SyncGuard(f"unix://{tmp_path}/nothing", fact_timeout=1) as guard:
        with pytest.raises(Unavailable):
            guard.facts.write("k", "v")
        with pytest.raises(Unavailable):
            guard.facts.read("k")
        with pytest.raises(Unavailable):
            guard.facts.query("k")


async def test_a_repeated_request_takes_effect_once_even_after_a_purge(bench):
    ask = FactRequests(bench.services).on_facts
    write = request("one", "write", key="k", text="v")
    first, second = await asyncio.gather(ask("default", write), ask("default", write))
    assert first == second
    await ask("default", request("two", "delete", key="k"))
    for _ in range(2):
        assert (await ask("default", request("three", "purge", key="k")))["result"] == 1
    assert (await ask("default", write))["result"]["id"] == first["result"]["id"]
    assert await bench.rows("SELECT id FROM facts") == []


async def test_a_request_that_dies_with_its_worker_is_sent_again(bench):
    services = bench.services
    answerer = Answerer(services, "fold", {"facts": FactRequests(services).on_facts}, 4)
    async with Guard(services.settings.url, cache=False, fact_timeout=6) as guard:
        writing = asyncio.create_task(guard.facts.write("k", "v"))
        await eventually(lambda: services.pop(doorbell("fold")))
        while not writing.done():
            await answerer.take_request()
    assert writing.result().status == "alive"


async def test_reads_come_from_the_replica_and_say_so_when_it_is_stale(bench):
    await FactRequests(bench.services).on_facts("default", request("1", "write", key="k", text="v"))
    await Snapshots(bench.services).write("default")
    limits = {"fact_timeout": 0.2, "connect_timeout": 20, "stale_after": 50}
    async with Guard(bench.services.settings.url, clock=lambda: 1e9, **limits) as guard:
        # No worker answers here.
        assert (await guard.facts.read("k")).degraded is None
        assert await guard.facts.read("absent") is None
        await bench.redis.delete(Keys("default").head)

        async def doubted():
            return (await guard.facts.read("k")).degraded

        assert "no worker" in await eventually(doubted)
        with pytest.raises(Unavailable):
            await guard.facts.read("absent")


def test_a_fact_that_has_no_room_in_the_cache_is_still_read(agent):
    guard = agent("ada", cache_bytes=100)
    guard.facts.write("k", "v" * 500)
    assert guard.settle()
    assert guard.facts.read("k").text == "v" * 500


def test_secrets_stop_at_the_client(facts):
    first, second = ("ghp_" + pair * 18 for pair in ("a1", "b2"))
    for key, text, tags in [
        (f"owner.{first}", "mine", []),
        ("owner", f"uses {first}", []),
        ("owner", "mine", [first]),
        ("db.password", "plum7tree", []),
    ]:
        with pytest.raises(InvalidInput, match="seems to hold a secret"):
            facts.write(key, text, tags=tags)
    facts.write("owner", "another")
    facts.delete("owner", reason=f"leaked {second}")
    held = str([facts.query(), facts.audit()])
    assert not [secret for secret in (first, second, "plum7tree") if secret in held]
