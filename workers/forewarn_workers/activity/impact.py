"""What the guard changed, judged by the runs that were held out."""

import math
import time
from dataclasses import replace

from forewarn_workers.activity.adding_up import catch_up
from forewarn_workers.activity.comparison import compare
from forewarn_workers.activity.shapes import Impact
from forewarn_workers.services import Services
from forewarn_workers.steering.hold_out import list_experiments
from forewarn_workers.store import arms

# A run that has been silent for this long is taken to be over.
_SILENCE = 600.0
# One run that never ends must not hold back the comparison for ever.
_LONGEST_WAIT = 3600.0


async def impact(
    services: Services, name: str, *, since: float = 0, patience: float = 2.0
) -> Impact:
    complete, now = await catch_up(services, name, patience), time.time()
    async with services.database.frozen_view() as tx:
        going = await arms.oldest_going(tx, name, now - _SILENCE)
        # By when they began: to leave out only the unfinished would favour the quicker arm.
        until = math.inf if going is None else max(going, now - _LONGEST_WAIT)
        experiments = await list_experiments(tx, name)
        groups = await arms.groups(tx, name, experiments, since, until) if experiments else []
    found = compare(groups)
    share = experiments[0].share if experiments and experiments[0].ended_at is None else 0.0
    notes = list(found.notes) if experiments else []
    if experiments and going is not None:
        notes.append("Some runs are still going; they and those begun after them are left out.")
        notes.append(f"A run ends with run.finish(), or after {_SILENCE / 60:g} silent minutes.")
    if not complete:
        notes.append("The latest events have yet to be added up.")
    if share:
        notes.append(f"{100 * share:g}% of runs are being held out.")
    else:
        notes.append("No runs are being held out. To start: forewarn impact --hold-out 0.1")
    return replace(found, notes=notes, share=share)
