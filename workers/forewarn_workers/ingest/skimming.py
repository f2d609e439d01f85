"""Finds the failures in a backlog, so that they are stored before the successes ahead of them."""

from collections import defaultdict

from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.keys import Keys
from forewarn_workers.ingest.intake import store_early
from forewarn_workers.runtime.services import Services

# Redis does nothing else while it reads a page.
_PAGE = 1_000
_PAGES_AT_ONCE = 30
_FAILURES_AT_ONCE = 100
_MOST_RUNS = 200_000

# Gives the last id that it read, and the id, run and parent of each failure, and then of each event
# that says whose a run is: its start, and the first of the page that names a subject.
_SKIM = """
local failures, openings, named, last = {}, {}, {}, false
local function text(value) return type(value) == 'string' and value or '' end
for _, entry in ipairs(redis.call('XRANGE', KEYS[1], ARGV[1], '+', 'COUNT', ARGV[2])) do
    last = entry[1]
    local data = entry[2][2]
    local function has(word) return string.find(data, word, 1, true) end
    if has('false') or has('"run_started"') or has('"subject"') then
        local is_json, event = pcall(cjson.decode, data)
        if is_json and type(event) == 'table' then
            local run = text(event.run)
            local found = {last, run, text(event.parent)}
            if event.ok == false then
                failures[#failures + 1] = found
                if #failures >= tonumber(ARGV[3]) then break end
            elseif event.kind == 'run_started' or text(event.subject) ~= '' and not named[run] then
                named[run] = named[run] or text(event.subject) ~= ''
                openings[#openings + 1] = found
            end
        end
    end
end
return {last, failures, openings}
"""


class Skimmer:
    """Of one backlog. What it stores is delivered later all the same, and its id deduplicates."""

    def __init__(self, services: Services, name: str) -> None:
        self._services, self._name = services, name
        self._read_to = Position(0, 0)
        # For each run, the id of each such event, with the parent that it names.
        self._openings: dict[bytes, dict[bytes, bytes]] = defaultdict(dict)

    async def skim(self, delivered: bytes) -> None:
        """Goes on from where it stopped, or from the last entry that was delivered."""
        redis, stream = self._services.redis, Keys(self._name).events
        self._read_to = max(self._read_to, Position.parse(delivered))
        wanted: list[bytes] = []
        for _ in range(_PAGES_AT_ONCE):
            if len(wanted) >= _FAILURES_AT_ONCE or len(self._openings) > _MOST_RUNS:
                break
            # The entry itself is read again, since nothing can follow the largest id.
            arguments = str(self._read_to), _PAGE, _FAILURES_AT_ONCE
            last, failures, openings = await redis.register_script(_SKIM)([stream], arguments)
            for entry_id, run, parent in openings:
                if len(known := self._openings[run]) < 2 or parent:
                    known[entry_id] = parent
            for entry_id, run, _ in failures:
                if Position.parse(entry_id) > self._read_to:
                    wanted += [entry_id, *self._lineage(run)]
            if last is None or Position.parse(last) <= self._read_to:
                break
            self._read_to = Position.parse(last)
        if wanted:
            pipeline = redis.pipeline(transaction=False)
            for entry_id in wanted:
                pipeline.xrange(stream, entry_id, entry_id)
            entries = [entry for found in await pipeline.execute() for entry in found]
            await store_early(self._services, self._name, entries)

    def _lineage(self, run: bytes) -> list[bytes]:
        """Without these, the failure would be counted as nobody's, and its words be shown."""
        found, runs = [], [run]
        while runs:
            for entry_id, parent in self._openings.pop(runs.pop(), {}).items():
                found.append(entry_id)
                runs += [parent] if parent else []
        return found
