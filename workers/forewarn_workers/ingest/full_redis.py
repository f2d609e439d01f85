"""Writes that a full Redis must still take, because it cannot be drained without them."""

from typing import Any

from redis.asyncio import Redis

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
