"""Tells how much of a recorded run a namespace has had from an earlier replay.

The event that ends a replayed run has an id that hashes the run, so the store is the record.
"""

import json
from collections.abc import Callable, Collection
from typing import NamedTuple

from forewarn._traces import RecordedRun
from forewarn_shared.hashing import digest, to_hex


class Earlier(NamedTuple):
    # For the event that ends the run this time.
    end_id: str
    # How many of its steps the namespace has, or None if it has never seen the run.
    steps: int | None
    # The namespace has all of it, with this outcome.
    whole: bool


def earlier_replay(
    run: RecordedRun, copy: int, known: Callable[[list[str]], Collection[str]]
) -> Earlier:
    """`copy` counts the runs before it in its file that have its id."""
    hashes = [to_hex(digest(json.dumps([run.run_id, copy, run.goal])))]
    steps = list(run.steps)
    # A transcript that was saved in the middle of a call gains its result later.
    while steps and steps[-1].kind == "tool" and steps[-1].ok is None:
        steps.pop()
    for step in steps:
        said = [step.kind, step.text, step.tool, step.args, step.ok, step.output]
        hashes.append(to_hex(digest(hashes[-1], json.dumps(said, default=str))))
    ends = {
        f"replay-{one}-{success}": count
        for count, one in enumerate(hashes)
        for success in (None, True, False)
    }
    end_id, found = f"replay-{hashes[-1]}-{run.success}", known(list(ends))
    return Earlier(end_id, max((ends[one] for one in found), default=None), end_id in found)
