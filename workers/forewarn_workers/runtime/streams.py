"""Questions about an event stream's consumer group, and its housekeeping."""

import asyncio
import re
from typing import Any

from redis.asyncio import Redis
from redis.exceptions import ResponseError

from forewarn_shared.settings import NAMESPACE_PATTERN
from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.keys import NAMESPACES

# Writes that a full Redis must still take, because it cannot be drained without them.


Command = tuple[str | bytes | int, ...]

# A command of our own: APPEND_CAPPED stream most_entries most_bytes field value...
# Each entry's first field says how many bytes had been added once it was in. So no total is kept
# elsewhere, which deleting an entry would make wrong.
APPEND_CAPPED = "APPEND-CAPPED"

_SCRIPT = """#!lua flags=allow-oom
local function reach(entry)
    return entry and entry[2][1] == 'reach' and tonumber(entry[2][2]) or 0
end
local function append_capped(_, stream, most, most_bytes, ...)
    local total = reach(redis.call('XREVRANGE', stream, '+', '-', 'COUNT', 1)[1])
    for _, word in ipairs({...}) do total = total + #word end
    local written = string.format('%.0f', total)
    local id = redis.call('XADD', stream, 'MAXLEN', most, '*', 'reach', written, ...)
    while true do
        local oldest = redis.call('XRANGE', stream, '-', '+', 'COUNT', 1)[1]
        if total - reach(oldest) < tonumber(most_bytes) then return id end
        redis.call('XDEL', stream, oldest[1])
    end
end
local at, first = 1, nil
while at <= #ARGV and first ~= 0 do
    local last = at + tonumber(ARGV[at])
    local call = ARGV[at + 1] == 'APPEND-CAPPED' and append_capped or redis.call
    local result = call(unpack(ARGV, at + 1, last))
    first, at = first or result, last + 1
end
return first
"""


async def write_anyway(redis: Redis, first: Command, *then: Command) -> Any:
    """Atomically runs `first`, and unless that answers 0, the rest. Gives the first answer."""
    words = [word for command in (first, *then) for word in (len(command), *command)]
    return await redis.register_script(_SCRIPT)(args=words)


GROUP = "ingest"
_CONSUMER_GONE_MS = 3_600_000

# One script, so that nothing is delivered between looking and trimming. Trimming would delete
# pending entries, and deleting a consumer would lose those that it holds. A producer may choose
# its entries' ids, up to the largest that there is, so no arithmetic is done on them.
_TIDY = """
local function before(a, b)
    local a1, a2 = string.match(a, '(%d+)-(%d+)')
    local b1, b2 = string.match(b, '(%d+)-(%d+)')
    if a1 == b1 then a1, b1 = a2, b2 end
    if #a1 ~= #b1 then return #a1 < #b1 end
    return a1 < b1
end
local function named(list)
    local fields = {}
    for i = 1, #list, 2 do fields[list[i]] = list[i + 1] end
    return fields
end
local keep
for _, info in ipairs(redis.call('XINFO', 'GROUPS', KEYS[1])) do
    local group = named(info)
    local last = group['last-delivered-id']
    local needed = redis.call('XPENDING', KEYS[1], group.name)[2]
    for _, entry in ipairs(redis.call('XRANGE', KEYS[1], last, '+', 'COUNT', 2)) do
        if not needed and entry[1] ~= last then needed = entry[1] end
    end
    if needed and (not keep or before(needed, keep)) then keep = needed end
end
for _, info in ipairs(redis.call('XINFO', 'CONSUMERS', KEYS[1], ARGV[1])) do
    local consumer = named(info)
    if consumer.pending == 0 and consumer.idle > tonumber(ARGV[2]) then
        redis.call('XGROUP', 'DELCONSUMER', KEYS[1], ARGV[1], consumer.name)
    end
end
if not keep then return redis.call('XTRIM', KEYS[1], 'MAXLEN', 0) end
return redis.call('XTRIM', KEYS[1], 'MINID', keep)
"""


def is_namespace(name: str) -> bool:
    """For names that come from Redis, where any client may have put them."""
    return re.fullmatch(NAMESPACE_PATTERN, name) is not None


async def announced(redis: Redis) -> list[str]:
    """The namespaces that have been published to."""
    members = await redis.smembers(NAMESPACES)  # type: ignore[misc]
    return sorted(filter(is_namespace, (one.decode("utf-8", "replace") for one in members)))


async def tidy(redis: Redis, stream: str, consumer_gone_ms: int = _CONSUMER_GONE_MS) -> None:
    """Drops the entries that every group is done with, and idle consumers that hold none."""
    await redis.register_script(_TIDY)([stream], [GROUP, consumer_gone_ms])


async def join_group(redis: Redis, stream: str) -> bool:
    """False while the key is not a stream. A new group starts at its first entry."""
    try:
        await write_anyway(redis, ("XGROUP", "CREATE", stream, GROUP, 0))
    except ResponseError as error:
        if "requires the key to exist" in str(error) or "WRONGTYPE" in str(error):
            return False
        if "BUSYGROUP" not in str(error):
            raise
    return True


async def all_stored(redis: Redis, stream: str) -> None:
    """Waits for what is in the stream now."""
    last, pause = await redis.xrevrange(stream, count=1), 0.002
    while last and not await _is_stored(redis, stream, Position.parse(last[0][0])):
        await asyncio.sleep(pause := min(0.1, pause * 1.3))


async def _is_stored(redis: Redis, stream: str, through: Position) -> bool:
    """Whether every entry up to this one has been acknowledged."""
    pipeline = redis.pipeline()
    pipeline.xinfo_groups(stream)
    pipeline.xpending(stream, GROUP)
    groups, pending = await pipeline.execute(raise_on_error=False)
    if isinstance(groups, Exception) or isinstance(pending, Exception):
        return False
    delivered = next(one["last-delivered-id"] for one in groups if one["name"] == GROUP.encode())
    oldest = pending["min"]
    return Position.parse(delivered) >= through and (not oldest or Position.parse(oldest) > through)


async def backlog(redis: Redis, stream: str) -> int:
    """Entries not yet acknowledged."""
    pipeline = redis.pipeline(transaction=False)
    pipeline.xlen(stream)
    pipeline.xinfo_groups(stream)
    length, groups = await pipeline.execute(raise_on_error=False)
    for group in [] if isinstance(groups, Exception) else groups:
        # Redis cannot always tell the lag; the stream's length is then an upper bound.
        if group["name"] == GROUP.encode() and group.get("lag") is not None:
            return int(group["lag"] + group["pending"])
    return int(length)
