"""An agent's process: it publishes the events that it is handed, and holds a cache.

Each line of input is an event or an order. It ends when its input does.
"""

import json
import sys
import time
from typing import Any

from chaos.violation import PATIENCE
from chaos.workload import NAMESPACE
from forewarn import SyncGuard
from forewarn_shared.wire.feed import Position


def _cache(guard: SyncGuard, order: dict[str, Any]) -> dict[str, Any]:
    """What it holds once it has reached the position by itself, without `settle`."""
    cache, deadline = guard._core.link.cache, time.monotonic() + PATIENCE / 2
    assert cache is not None
    position = Position(*order["position"])
    while time.monotonic() < deadline and not (
        cache.replica is not None
        and cache.replica.position >= position
        and cache.status()[0] == "checked"
    ):
        time.sleep(0.05)
    held: dict[str, Any] = {"status": cache.status()[0]}
    if (replica := cache.replica) is not None:
        held |= {"position": str(replica.position), "memories": len(replica)}
        held["facts"] = sorted(data.decode() for data in replica.facts.encoded())
        held |= {f"feature {one}": list(replica.counts.get(one)) for one in order["features"]}
        held |= {f"memory {one}": repr(replica.memory(one)) for one in order["signatures"]}
    return held


def main() -> None:
    with SyncGuard(sys.argv[1], NAMESPACE, buffer_size=1_000_000) as guard:
        for line in sys.stdin.buffer:
            order = json.loads(line)
            if "order" not in order:
                # Past the guard's front door, which would give the event a new id and time.
                guard._core.link.publisher.put(line.strip())
            elif order["order"] == "flush":
                unsent = guard.flush(PATIENCE / 2)
                print(json.dumps({"unsent": unsent, **guard.metrics()["counters"]}), flush=True)
            else:
                print(json.dumps(_cache(guard, order)), flush=True)


if __name__ == "__main__":
    main()
