"""Limits and outages, on a web worker that has no other worker behind it."""

import gzip
import json

from forewarn_shared.wire.keys import Keys
from support import CLONE

BATCH = {"events": [{"kind": "step", **CLONE, "ok": True}] * 3}
JSON = {"Content-Type": "application/json"}
GZIP = {**JSON, "Content-Encoding": "gzip"}


async def test_events_are_accepted_only_once_redis_has_them(alone, bench):
    stream = Keys("default").events
    assert (await alone.post("/events", json=BATCH)).status_code == 202
    assert await bench.redis.xlen(stream) == 3
    await bench.redis.set(stream, "no longer a stream")
    answer = await alone.post("/events", json=BATCH)
    assert (answer.status_code, answer.headers["Retry-After"]) == (503, "1")


async def test_without_workers_nothing_is_reported_as_clear_or_absent(alone, bench):
    told = (await alone.post("/reviews", json=CLONE)).json()
    assert (told["status"], told["objection"]) == ("unchecked", None)
    assert (await alone.get("/facts/region")).status_code == 503
    bench.configure(on_unchecked="raise")
    assert (await alone.post("/reviews", json=CLONE)).json()["objection"] == "unchecked"


async def test_a_body_is_limited_however_it_is_sent(alone, bench):
    async def chunks():
        yield large

    async def status(content, headers):
        return (await alone.post("/events", content=content, headers=headers)).status_code

    bench.configure(http_max_body_bytes=2000)
    small = json.dumps(BATCH).encode()
    large = small + b" " * 2000
    assert await status(gzip.compress(small[:9]) + gzip.compress(small[9:]), GZIP) == 202
    assert await status(large, JSON) == 413
    assert await status(chunks(), JSON) == 413
    assert await status(gzip.compress(large), GZIP) == 413
    assert await status(gzip.compress(small)[:-9], GZIP) == 400
    assert await status(b"[" * 1900, JSON) == 400
    assert await status(small, {**JSON, "Content-Encoding": "br"}) == 415
    assert await status(small, {"Content-Type": "text/plain"}) == 415


async def test_requests_and_events_count_against_their_own_keys_rate(alone, bench, holder):
    bench.configure(http_rate_limit=4)
    assert (await alone.post("/events", json=BATCH)).status_code == 202
    refused = await alone.post("/events", json=BATCH)
    assert refused.status_code == 429
    assert 1 <= int(refused.headers["Retry-After"]) <= 60
    at = str(alone.base_url).removesuffix("/v1/")
    other = await holder(name="default", at=at, of=bench.services)
    assert (await other.post("/events", json=BATCH)).status_code == 202
