import argparse
import tempfile
from pathlib import Path

from bench import advice, ingest, operating, prose, reviews, soak
from bench.measuring import hardware
from forewarn_shared.settings import Settings
from forewarn_shared.traces import trace_files
from forewarn_workers.local.stack import local_stack

PARTS = ("calls", "advice", "prose", "ingest", "soak", "operating", "idle")


def main() -> None:
    parser = argparse.ArgumentParser(prog="bench")
    parser.add_argument("--only", action="append", choices=PARTS)
    parser.add_argument(
        "--traces", nargs="+", default=[], help="recorded runs, for ingest and soak"
    )
    parser.add_argument("--peer", type=Path, default=Path(".venv-peer/bin/python"))
    parser.add_argument("--cache", type=Path, default=Path(".bench"))
    parser.add_argument("--largest", type=int, default=100_000, help="lessons in the larger memory")
    parser.add_argument("--calls", type=int, default=500_000, help="in the soak")
    options = parser.parse_args()
    sizes = (10_000, options.largest)
    print(hardware())
    for part in options.only or PARTS:
        if part == "ingest" and not options.traces:
            print(f"Skipping {part}: it needs recorded runs (make bench TRACES=folder).")
            continue
        # Durable servers, as in production, and fresh ones for each part.
        with (
            tempfile.TemporaryDirectory() as data,
            local_stack(Settings(log_level="error"), Path(data), workers=0) as stack,
        ):
            if part == "calls":
                reviews.run(stack.settings, options.peer, options.cache, sizes)
            elif part == "advice":
                advice.run(stack.settings, sizes)
            elif part == "prose":
                prose.run(stack.settings, options.cache, sizes)
            elif part == "ingest":
                ingest.run(stack.settings, ingest.trace_events(options.traces))
            elif part == "soak":
                files = trace_files(options.traces) if options.traces else [None]
                soak.run(stack.settings, files[-1], options.calls)
            else:
                (operating.run if part == "operating" else operating.idle)(stack.settings)


if __name__ == "__main__":
    main()
