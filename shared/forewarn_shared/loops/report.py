"""The record of a run's steps, signals and decisions."""

from collections import Counter, deque
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from forewarn_shared.loops.signals import CONTINUE, Signal, interrupts, strength
from forewarn_shared.loops.step import ObservedStep, ends, label_of
from forewarn_shared.prompt import printable, shorten
from forewarn_shared.review import Decision

LoopStatus = Literal["clean", "stalled", "looping"]
_MOST_DISTINCT = 100_000


@dataclass(frozen=True, kw_only=True)
class LoopReport:
    """Each event, signal and decision is plain data, with the index of its `step`."""

    run_id: str
    events: list[dict[str, Any]]
    signals: list[dict[str, Any]]
    # Those other than `continue`.
    decisions: list[dict[str, Any]]
    metrics: dict[str, Any]
    # The strongest that was given, and the one that stands at the end.
    strongest_decision: Decision
    final_decision: Decision

    @property
    def looped(self) -> bool:
        """Whether the run reached a pause or a stop, for a loop or for a budget."""
        return interrupts(self.strongest_decision)

    @property
    def status(self) -> LoopStatus:
        if self.looped:
            return "looping"
        return "stalled" if self.strongest_decision.action == "replan" else "clean"

    def timeline(self) -> str:
        """A line for each event, and one under it for its decision."""
        decided = {one["step"]: one for one in self.decisions}
        lines = []
        for event in self.events:
            who = f"{printable(event['agent'])}: " if event["agent"] else ""
            failed = " (failed)" if event["ok"] is False else ""
            lines.append(f"{event['step']:>4}  {who}{event['call'] or event['kind']}{failed}")
            if one := decided.get(event["step"]):
                lines.append(f"      {one['action']}: {shorten(one['reasons'][0], 400)}")
        return "\n".join(lines)


@dataclass(slots=True)
class Entry:
    step: int
    kind: str
    agent: str | None = None
    at: float | None = None
    tool: str = ""
    arguments: str = ""
    ok: bool | None = None
    progress: bool | None = None
    signals: Sequence[Signal] = ()
    decision: Decision = CONTINUE


class Journal:
    """Lists the latest `keep` steps. Its totals cover them all."""

    def __init__(self, keep: int | None) -> None:
        self._entries: deque[Entry] = deque(maxlen=keep)
        self._steps = self._wasted = self._untracked = 0
        self._by_agent: Counter[str] = Counter()
        self._by_tool: Counter[str] = Counter()
        self._calls: set[int] = set()
        self._strongest = CONTINUE

    def said(self, kind: str) -> None:
        self._add(Entry(self._steps, kind))

    def called(self, step: ObservedStep) -> Entry:
        if step.agent:
            self._by_agent[step.agent] += 1
        self._by_tool[step.tool] += 1
        if len(self._calls) < _MOST_DISTINCT:
            self._calls.add(step.call)
        else:
            self._untracked += step.call not in self._calls
        arguments = ends(step.arguments)
        return self._add(Entry(self._steps, "tool", step.agent, step.at, step.tool, arguments))

    def answered(self, entry: Entry, step: ObservedStep) -> None:
        entry.ok, entry.progress = step.ok, step.progress
        self._wasted += not step.progress

    def decided(self, entry: Entry, signals: Sequence[Signal], decision: Decision) -> None:
        if decision.action != "continue":
            entry.signals, entry.decision = signals, decision
            self._strongest = max(self._strongest, decision, key=strength)

    def _add(self, entry: Entry) -> Entry:
        self._steps += 1
        self._entries.append(entry)
        return entry

    def report(self, run_id: str, final: Decision, spent: dict[str, float]) -> LoopReport:
        calls, distinct = self._by_tool.total(), len(self._calls) + self._untracked
        return LoopReport(
            run_id=run_id,
            events=[_event(entry) for entry in self._entries],
            signals=[
                {"step": entry.step, **vars(signal)}
                for entry in self._entries
                for signal in entry.signals
            ],
            decisions=[
                {"step": entry.step, **vars(entry.decision)}
                for entry in self._entries
                if entry.decision is not CONTINUE
            ],
            metrics={
                "total_steps": self._steps,
                "tool_calls": calls,
                "distinct_tool_calls": distinct,
                "repeat_rate": (calls - distinct) / calls if calls else 0.0,
                "wasted_calls": self._wasted,
                "most_common_tool": max(self._by_tool, key=self._by_tool.__getitem__, default=None),
                "by_agent": dict(self._by_agent),
                **spent,
            },
            strongest_decision=self._strongest,
            final_decision=final,
        )


def _event(entry: Entry) -> dict[str, Any]:
    return {
        "step": entry.step,
        "kind": entry.kind,
        "agent": entry.agent,
        "at": entry.at,
        "call": label_of(entry.tool, entry.arguments) if entry.tool else None,
        "ok": entry.ok,
        "progress": entry.progress,
    }


def convergence_score(step_counts: Iterable[int]) -> float:
    """The mean of shortest / each, over runs of one task. Counts below 1 are left out."""
    counts = [count for count in step_counts if count > 0]
    shortest = min(counts, default=0)
    return sum(shortest / count for count in counts) / len(counts) if counts else 0.0
