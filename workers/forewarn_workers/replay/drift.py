"""Reads back what the drift stage made of a replayed run."""

from typing import Any

from forewarn import SyncGuard
from forewarn._traces import RecordedRun
from forewarn_workers.asking import ask_and_wait

_PATIENCE = 120.0


def drift_of(
    guard: SyncGuard, recorded: RecordedRun, run_id: str
) -> dict[int, dict[str, Any]] | None:
    """Verdict fields by the index of each recorded step, or None when drift is off."""
    if guard._core.topology is None:
        return None
    entries = ask_and_wait(guard._core.settings, "drift_run", {"run": run_id}, _PATIENCE)["entries"]
    # The store numbers only what was published, and a call with no result never is.
    published = [
        index
        for index, step in enumerate(recorded.steps)
        if step.kind != "tool" or step.ok is not None
    ]
    verdicts: dict[int, dict[str, Any]] = {}
    astray = False
    for entry in entries:
        if entry["step"] >= len(published):
            break
        index, found = published[entry["step"]], entry.get("intent_drift")
        if entry["event"] != "agent_step":
            verdicts[index] = {"drifted": astray or found is not None}
            if found is not None:
                verdicts[index]["source_step"] = published[found["source_step"]]
        elif found is not None:
            astray = found["exceeded"]
            verdicts[index] = {
                "drifted": astray,
                "drift_score": found["score"],
                "drift_threshold": found["threshold"],
            }
    return verdicts
