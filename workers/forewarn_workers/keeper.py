"""The local stack that an agent woke: both servers and a worker, until nobody needs them.

The worker runs in this process, which saves a second interpreter. The servers die with it, and
the next agent starts everything again.
"""

import json
import os
import signal
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path

from forewarn_shared.addresses import OnDemand
from forewarn_shared.errors import ForewarnError
from forewarn_workers.local import LocalServers


def keep(files: OnDemand) -> None:
    servers = LocalServers(files.data)
    try:
        # The servers start while Python imports, and agents can publish meanwhile.
        with ThreadPoolExecutor(1) as pool:
            starting = pool.submit(servers.start)
            from forewarn_shared.settings import load_settings
            from forewarn_workers.idling import WORKER, Idling
            from forewarn_workers.runtime.logs import configure_logs
            from forewarn_workers.runtime.roles import ROLES
            from forewarn_workers.web.listening import address, listen_anywhere
            from forewarn_workers.worker import serve

            starting.result()
        stored = json.loads(files.choices.read_bytes())
        if stored["v"] > files.VERSION:
            raise ForewarnError("a newer release set it up; run `forewarn install` again")
        urls = {
            "url": f"{servers.redis_url}?client_name={WORKER}",
            "database_url": servers.database_url,
        }
        # Not from the environment, which is that of whichever agent came first.
        settings = load_settings(
            None, {}, **{"load_model": "on_demand"} | stored["settings"] | urls
        )
        configure_logs(settings)
        with closing(listen_anywhere(settings)) as listener:
            ready = partial(servers.announce, address(listener))
            serve(settings, ROLES, ready, listener, beside=Idling(servers, files).rounds)
    finally:
        servers.stop()


def main() -> None:
    # A guard wakes us from a thread that has blocked this signal.
    signal.pthread_sigmask(signal.SIG_SETMASK, [])
    signal.signal(signal.SIGTERM, lambda *_: sys.exit())
    os.umask(0o077)
    files = OnDemand(Path(sys.argv[1]))
    try:
        keep(files)
    except Exception as error:
        traceback.print_exc()
        reason = error if isinstance(error, ForewarnError) else f"{error!r:.200}"
        files.failure.write_text(f"the local stack did not start: {reason} (see {files.log})")
        sys.exit(1)


if __name__ == "__main__":
    main()
