"""Whether a run was told of a cause that earlier runs had met, and of its remedy."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from evaluate.score.replayed import Replayed, Row, Share, share
from forewarn_shared.calls import read_call
from forewarn_shared.causes import TOLD, read_failure
from forewarn_shared.hashing import to_hex
from forewarn_shared.privacy.redaction import redact_text, redact_value
from forewarn_shared.results import read_result
from forewarn_shared.traces import RecordedStep
from forewarn_workers.replay.report import EARLIER_RUNS


class _Meeting(NamedTuple):
    """A run's first failure on a cause."""

    cause: str
    briefed: bool
    # `None` where there is no remedy that would be news.
    remedied: bool | None


class Label(NamedTuple):
    """A cause as somebody other than Forewarn describes it, in patterns that ignore case."""

    name: str
    kind: str
    error: str
    mention: str
    remedy: str | None


def by_own_causes(runs: Sequence[Replayed]) -> dict[str, Share]:
    """Forewarn's own rules group the failures, and any remedy counts, right or wrong."""
    repeats = _repeats([_own_meetings(one) for one in runs])
    worked = (verdict for one in runs for step, verdict in one.calls() if step.ok)
    return {
        "repeats briefed": share(one.briefed for one in repeats),
        "remedy given": share(one.remedied for one in repeats),
        "good calls with a note": share(verdict.get("note") for verdict in worked),
    }


def by_labels(runs: Sequence[Replayed], labels: Sequence[Label]) -> dict[str, Share]:
    """Only the labelled remedy counts."""
    told = [label for label in labels if label.kind in TOLD]
    repeats = _repeats([_labelled_meetings(one, told) for one in runs])
    return {
        "repeats briefed": share(one.briefed for one in repeats),
        "right remedy given": share(one.remedied for one in repeats if one.remedied is not None),
        "runs briefed on noise": share(
            any(_naming(label, one) for label in labels if label.kind not in TOLD) for one in runs
        ),
    }


def _repeats(runs: list[Iterator[_Meeting]]) -> list[_Meeting]:
    seen: Counter[str] = Counter()
    repeats = []
    for meeting in (meeting for run in runs for meeting in run):
        if seen[meeting.cause] >= EARLIER_RUNS:
            repeats.append(meeting)
        seen[meeting.cause] += 1
    return repeats


def _failures(run: Replayed) -> list[tuple[RecordedStep, Row]]:
    return [(step, verdict) for step, verdict in run.calls() if not step.ok]


def _own_meetings(run: Replayed) -> Iterator[_Meeting]:
    briefed, met = run.briefing["causes"], set()
    for step, verdict in _failures(run):
        call = read_call(step.tool, redact_value(step.args))
        result = read_result(redact_text(step.output), ok=False, call=call)
        failure = read_failure(call, result.text) if result.kind == "failure" else None
        if failure and failure.kind in TOLD and (key := to_hex(failure.key)) not in met:
            met.add(key)
            yield _Meeting(key, key in briefed, bool(briefed.get(key) or verdict.get("hint")))


def _labelled_meetings(run: Replayed, labels: Sequence[Label]) -> Iterator[_Meeting]:
    failures = _failures(run)
    for label in labels:
        for step, verdict in [one for one in failures if _holds(one[0].output, label.error)][:1]:
            lines, remedied = _naming(label, run), None
            if label.remedy and not _holds(f"{json.dumps(step.args)}\n{step.output}", label.remedy):
                later = f"{verdict.get('note', '')}\n{verdict.get('hint', '')}".splitlines()
                remedied = any(_holds(line, label.remedy) for line in lines + later)
            yield _Meeting(label.name, bool(lines), remedied)


def _naming(label: Label, run: Replayed) -> list[str]:
    return [line for line in run.briefing["briefing"].splitlines() if _holds(line, label.mention)]


def _holds(text: str, pattern: str) -> bool:
    return bool(re.search(pattern, text, re.IGNORECASE))
