"""The events of one seed: the same bytes for the calm run and for the storm."""

import json
import random
from collections.abc import Iterator
from itertools import count, islice
from typing import Any

from forewarn_shared.wire.events import MAX_EVENT_BYTES

NAMESPACE = "chaos"

_PROGRAMS = ("pytest -q", "npm run", "cargo build --bin", "make", "terraform apply -target", "cat")
_TARGETS = ("billing", "search", "ledger", "gateway", "mailer", "uploads", "reports", "sessions")
_ERRORS = ("permission denied", "No such file or directory", "Error: connection timed out")
LESSONS = {
    f"{verb} the {target} {thing}": f"the {target} team lost a day"
    for verb, thing in (("delete", "backups"), ("restart", "database"), ("rotate", "certificate"))
    for target in _TARGETS
}


def events_of(seed: int, total: int, start: float) -> list[dict[str, Any]]:
    """Runs overlap in time, so that fixes and incidents depend on putting steps in order."""
    chance = random.Random(seed)
    endless = (event for run in count() for event in _run(chance, run, start + run * 2))
    return [
        {"v": 1, "id": f"e{number}", **event} for number, event in enumerate(islice(endless, total))
    ]


def _run(chance: random.Random, run: int, at: float) -> Iterator[dict[str, Any]]:
    common = {"source": f"agent-{run % 4}", "run": f"run-{run}"}
    for index, fields in enumerate(_story(chance)):
        yield {**common, "at": at + index + chance.random() / 2, "index": index, **fields}


def _story(chance: random.Random) -> Iterator[dict[str, Any]]:
    def step(command: str, error: str | None) -> dict[str, Any]:
        call = {"tool": "bash", "args": {"command": command}, "step": f"{chance.getrandbits(48)}"}
        return {"kind": "step", **call, "ok": error is None, "output": error or "done"}

    yield {"kind": "run_started", "goal": f"repair {chance.choice(_TARGETS)}"}
    for _ in range(chance.randint(4, 16)):
        target, luck = "_".join(chance.sample(_TARGETS, 2)), chance.random()
        if luck < 0.05:
            action = chance.choice(list(LESSONS))
            yield {"kind": "recorded", "action": action, "feedback": LESSONS[action], "ok": False}
        elif luck < 0.1:
            yield step(f"jq . {target}.json", "bash: jq: command not found")
            yield step("apt-get install -y jq", None)
            yield step(f"jq . {target}.json", None)
        else:
            error = chance.choice(_ERRORS) if luck < 0.35 else None
            yield step(f"{chance.choice(_PROGRAMS)} {target}", error)
    yield {"kind": "run_finished", "success": chance.random() < 0.7}


def malformed(model: dict[str, Any]) -> list[bytes]:
    """Each must become exactly one dead letter. `model` is a valid step."""
    changes: list[dict[str, Any]] = [
        {"kind": "wish"},
        {"kind": ["step"]},
        {"v": "1"},
        {"id": ""},
        {"id": "x" * 5000},
        {"at": float("nan")},
        {"at": 10**400},
        {"ok": "yes"},
        {"index": 2**63},
        {"args": []},
        {"action": "and a tool as well"},
        {"output": "x" * MAX_EVENT_BYTES},
    ]
    spoilt = [json.dumps({**model, "id": "bad", **change}).encode() for change in changes]
    cut_short = json.dumps(model).encode()[:-9]
    return [b"", b"\xff\x00{", b"null", b"[" * 50_000, b"9" * 5000, cut_short, *spoilt]
