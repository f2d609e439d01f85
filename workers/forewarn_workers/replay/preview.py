"""What rules would have hit. They stand beside the replay, so they change no verdict."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from forewarn._traces import RecordedRun
from forewarn_shared.controls.rules import Rule
from forewarn_shared.privacy.outgoing import SafeCall
from forewarn_shared.prompt import shorten
from forewarn_workers.replay.kinds import place, redacted

_OUTCOMES = {False: "failed", True: "successful", None: "unknown"}
_EXAMPLES = 2
_LONGEST_CALL = 400


@dataclass
class _Hits:
    calls: int = 0
    runs: int = 0
    examples: list[dict[str, Any]] = field(default_factory=list)


class _Preview:
    def __init__(self, rule: Rule) -> None:
        self._rule = rule
        self._figures: Counter[str] = Counter()
        self._hits = {outcome: _Hits() for outcome in _OUTCOMES.values()}

    def add(self, run: RecordedRun, calls: dict[int, SafeCall]) -> None:
        hits, hit = self._hits[_OUTCOMES[run.success]], []
        for index, call in calls.items():
            applies = self._rule.applies_to(call.tool or "")
            # Tells a rule that names no recorded tool from one whose conditions never held.
            self._figures["tool_calls"] += applies
            if applies and self._rule.hit_by(call.tool or "", run.steps[index].args):
                hit.append(index)
        self._figures.update(calls=len(hit), worked=sum(run.steps[at].ok is True for at in hit))
        hits.calls += len(hit)
        hits.runs += bool(hit)
        if hit and len(hits.examples) < _EXAMPLES:
            hits.examples.append(place(run, hit[0]) | {"call": self._shown(calls[hit[0]])})

    def _shown(self, call: SafeCall) -> str:
        """Only the arguments that the rule tests, where it has any: a cut would hide them."""
        args, tested = call.args or {}, {one.path[0] for one in self._rule.conditions or ()}
        kept = {name: value for name, value in args.items() if name in tested} or args
        more = " …" if len(kept) < len(args) else ""
        return shorten(replace(call, args=kept).query + more, _LONGEST_CALL)

    def summary(self, runs: Counter[str]) -> dict[str, Any]:
        return {
            **self._rule.as_dict(),
            **{key: self._figures[key] for key in ("tool_calls", "calls", "worked")},
            "outcomes": {
                outcome: {**vars(hits), "of_runs": runs[outcome]}
                for outcome, hits in self._hits.items()
            },
        }


class Previews:
    def __init__(self, rules: Sequence[Rule]) -> None:
        self._previews = [_Preview(rule) for rule in rules]
        self._runs: Counter[str] = Counter()

    def add(self, run: RecordedRun) -> None:
        if not self._previews:
            return
        steps = ((index, step) for index, step in enumerate(run.steps) if step.kind == "tool")
        calls = {index: call for index, step in steps if (call := redacted(step))}
        self._runs[_OUTCOMES[run.success]] += 1
        for preview in self._previews:
            preview.add(run, calls)

    def summary(self) -> list[dict[str, Any]]:
        return [preview.summary(self._runs) for preview in self._previews]
