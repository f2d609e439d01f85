"""What a run's events amount to. The result depends on which are stored, and on nothing else."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from forewarn_shared.activity.shapes import Counts, Outcome, Verdict
from forewarn_shared.controls.document import family_of
from forewarn_shared.hashing import digest
from forewarn_shared.loops.signals import ACTIONS
from forewarn_shared.review import LoopAction

MINUTE = 60
# Keeps sums and squares finite, whatever a producer claims to have spent.
_MOST_SPENT = 1e15


class Seen(NamedTuple):
    """The little that counts of an event."""

    id: str
    kind: str
    at: float
    source: str
    step: str | None = None
    # Of a step, or of the run when it finished.
    ok: bool | None = None
    # The lessons that its review cited.
    cited: tuple[int, ...] = ()
    shadow: bool = False
    # A warning blocked its step, or a loop decision interrupted the run.
    enforced: bool = False
    loop: LoopAction = "continue"
    cost: float | None = None
    tokens: float | None = None
    agent: str | None = None
    parent: str | None = None
    # An operator's rule objects to the step, whether or not it will work.
    by_rule: bool = False
    experiment: str | None = None
    family: str | None = None
    held_out: bool | None = None
    # The count that it adds to: `briefings`, `hints` or `holds`.
    moment: str | None = None
    # The causes and lessons of a briefing.
    briefed: tuple[int, ...] = ()
    # A review that refused its step or gave a nudge, which a timeline shows whatever it cited.
    eventful: bool = False
    # Where it happened; see `place_of`.
    place: str = ""


@dataclass(frozen=True)
class Summary:
    began: float
    last_at: float
    events: int
    minutes: dict[int, Counts]
    agent: str = ""
    parent: str | None = None
    outcome: Outcome = "unknown"
    finished: bool = False
    loop: LoopAction = "continue"
    blocked: int = 0
    cost: float | None = None
    tokens: float | None = None
    experiment: str | None = None
    family: str | None = None
    held_out: bool | None = None
    interrupted_at: float | None = None
    briefed: Sequence[int] = ()
    # Hashes, as a summary holds no text of its run.
    places: Sequence[int] = ()


def minute_of(at: float) -> int:
    return int(at // MINUTE)


def total(counts: Sequence[Counts]) -> Counts:
    return Counts(*map(sum, zip(*counts, strict=True)))


def verdicts(run: Sequence[Seen]) -> dict[Seen, Verdict]:
    """What became of each warning, and of each hit of a rule. It takes events in order of time."""
    judged: dict[Seen, Verdict] = {}
    waiting: dict[tuple[str, str | None], tuple[int, Seen]] = {}
    harmful = {event.step for event in run if event.kind == "recorded"}
    moved_on, last_risked = -1, dict[int, int]()
    for place, event in enumerate(run):
        key = event.source, event.step
        if event.kind == "warned" and (event.cited or event.by_rule):
            # A step that is reviewed again before it runs has had one warning.
            waiting.setdefault(key, (place, event))
        elif event.kind in ("step", "run_finished"):
            moved_on = place
            last_risked.update(dict.fromkeys(event.cited, place))
            if key in waiting:
                _, warning = waiting.pop(key)
                worked: Verdict = "proved_wrong" if warning.cited else "unknown"
                judged[warning] = (
                    worked if event.ok and event.step not in harmful else "proved_right"
                )
    for place, warning in waiting.values():
        # Until the run moves on, the step may simply be taking its time.
        left = place < moved_on and not warning.shadow
        # A call that was held is made again under a new id, and judged there.
        is_held = warning.moment == "holds"
        again = is_held and any(last_risked.get(one, -1) > place for one in warning.cited)
        heeded = warning.enforced or (left and not again)
        judged[warning] = "heeded" if heeded else "unknown"
    return judged


def fared(lessons: Collection[int], own: Collection[str], run: Sequence[Seen]) -> Counter[str]:
    """What became of the warnings that cited these lessons, under the names of `Counts`.

    A lesson also warns of similar calls, so `same_failure` counts the steps that are its `own`.
    """
    found, steps = Counter[str](), [event for event in run if event.kind == "step"]
    by_id = {(step.source, step.step): step for step in steps}
    for warning, verdict in verdicts(run).items():
        if set(warning.cited).isdisjoint(lessons):
            continue
        found.update(("warnings", verdict))
        if step := by_id.get((warning.source, warning.step)):
            found["same_failure"] += step.id in own
        elif verdict == "heeded":
            found["blocked"] += warning.enforced
            if following := next((step for step in steps if step.at >= warning.at), None):
                found["next_step_worked" if following.ok else "next_step_failed"] += 1
    return found


def fared_loose(
    lessons: Collection[int], own: Collection[str], events: Sequence[Seen]
) -> Counter[str]:
    citing = [one for one in events if not set(one.cited).isdisjoint(lessons)]
    found = Counter(
        total(list(summarise_loose(citing).minutes.values()))._asdict() if citing else {}
    )
    found.update(blocked=found["heeded"], same_failure=sum(one.id in own for one in citing))
    return found


def in_reading_order(run: Sequence[Seen]) -> list[Seen]:
    """A loop decision and a hint are published before the result that led to them."""
    results = {(one.source, one.step): at for at, one in enumerate(run) if one.kind == "step"}

    def place(numbered: tuple[int, Seen]) -> tuple[int, bool]:
        at, event = numbered
        follows = event.kind == "decision" or event.moment == "hints"
        return max(at, results.get((event.source, event.step), 0) if follows else 0), follows

    return [event for _, event in sorted(enumerate(run), key=place)]


def outcome_of(run: Sequence[Seen]) -> Outcome:
    ends = [event.ok for event in run if event.kind == "run_finished"]
    reported = next((ok for ok in reversed(ends) if ok is not None), None)
    if reported:
        return "succeeded"
    if held := _holding(run):
        return "stopped" if ends or "stop" in held else "paused"
    return "unknown" if reported is None else "failed"


def _holding(run: Sequence[Seen]) -> set[LoopAction]:
    """The pauses and stops that were never lifted. Each agent of a run has its own."""
    held: dict[str, Seen] = {}
    for event in run:
        last = held.get(event.source)
        if event.kind == "decision" and event.enforced:
            held[event.source] = event
        elif last is not None and last.loop != "stop":
            # The result that led to a pause is published after it, and is no sign of going on.
            went_on = event.kind == "step" and event.step != last.step
            if went_on or event.kind == "resumed":
                del held[event.source]
    return {event.loop for event in held.values()}


def summarise(name: str, run: Sequence[Seen]) -> Summary:
    minutes, judged = _steps_by_minute(run), verdicts(run)
    for warning, verdict in judged.items():
        minutes[minute_of(warning.at)].update(("warnings", verdict) if warning.cited else ())
    decisions = [event for event in run if event.kind == "decision"]
    interruptions = [event for event in decisions if event.enforced]
    for count, found in ("loops", decisions), ("loops_stopped", interruptions):
        if found:
            minutes[minute_of(found[0].at)][count] += 1
    start = next((event for event in run if event.kind == "run_started"), run[0])
    enrolled = next((event for event in run if event.kind == "enrolled"), start)
    return Summary(
        began=run[0].at,
        last_at=run[-1].at,
        events=len(run),
        minutes=_as_counts(minutes),
        agent=start.agent or start.source,
        parent=start.parent,
        outcome=outcome_of(run),
        finished=any(event.kind == "run_finished" for event in run),
        loop=max((event.loop for event in decisions), key=ACTIONS.index, default="continue"),
        blocked=sum(one.enforced and verdict == "heeded" for one, verdict in judged.items()),
        cost=_spent([event.cost for event in run]),
        tokens=_spent([event.tokens for event in run]),
        experiment=enrolled.experiment,
        family=enrolled.family or family_of(name),
        held_out=enrolled.held_out,
        interrupted_at=interruptions[-1].at if interruptions else None,
        briefed=sorted({key for event in run for key in event.briefed}),
        places=sorted(map(digest, {event.place for event in run if event.place} or {""})),
    )


def summarise_loose(events: Sequence[Seen]) -> Summary:
    """Steps outside any run. Nothing shows that their agent moved on, so only a block is heeded."""
    minutes = _steps_by_minute(events)
    for event in events:
        counts = minutes[minute_of(event.at)]
        if event.cited and event.kind == "warned":
            counts.update(warnings=1, heeded=event.enforced)
        elif event.cited:
            counts["proved_wrong" if event.ok else "proved_right"] += 1
    return Summary(events[0].at, events[-1].at, len(events), _as_counts(minutes))


def _steps_by_minute(events: Sequence[Seen]) -> dict[int, Counter[str]]:
    minutes: dict[int, Counter[str]] = defaultdict(Counter)
    for event in events:
        if event.kind == "step":
            counts = minutes[minute_of(event.at)]
            counts["steps"] += 1
            counts["failures"] += not event.ok
        elif event.moment:
            minutes[minute_of(event.at)][event.moment] += 1
    return minutes


def _as_counts(minutes: dict[int, Counter[str]]) -> dict[int, Counts]:
    return {
        minute: Counts(*(int(counts[name]) for name in Counts._fields))
        for minute, counts in minutes.items()
    }


def _spent(amounts: list[float | None]) -> float | None:
    given = [min(max(one, 0), _MOST_SPENT) for one in amounts if one is not None]
    return sum(given) if given else None
