"""Adds up what a replay saw."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import asdict, dataclass, field, replace
from typing import Any

from forewarn import Review, StepWarning
from forewarn_shared.calls import read_call
from forewarn_shared.causes import TOLD, read_failure
from forewarn_shared.controls.rules import Rule, is_rule
from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import from_hex
from forewarn_shared.loops.signals import interrupts
from forewarn_shared.privacy.outgoing import Outgoing, SafeCall
from forewarn_shared.prompt import shorten, times
from forewarn_shared.results import read_result
from forewarn_shared.review import Findings
from forewarn_shared.run.policy import objection
from forewarn_shared.settings import Settings
from forewarn_shared.templates import call_template, error_signature, error_template, fill_template
from forewarn_shared.traces import RecordedRun, RecordedStep
from forewarn_workers.replay.player import Played

# Groups a replay's calls by kind. Reports get passed around, so kinds are templates.


REDACTING = Outgoing(None, {})
MOST_LISTED = 10
# A run's first failure on a cause is a repeat once this many runs have met the cause.
EARLIER_RUNS = 2


@dataclass
class _Kind:
    call: str
    error: str
    # Where it was first seen.
    run_id: str
    step: int
    calls: int = 0
    runs: int = 0
    warned: int = 0
    fix: str | None = None


def redacted(step: RecordedStep) -> SafeCall | None:
    """The call as the client would send it, or None if it is too large for that."""
    try:
        return REDACTING.call(None, step.tool, step.args)
    except InvalidInput:
        return None


def learned(review: Review) -> list[StepWarning]:
    """A namespace's own rules foretell no failure, so theirs are neither right nor false alarms."""
    return [warning for warning in review.warnings if warning.rule is None]


def place(run: RecordedRun, index: int) -> dict[str, Any]:
    return {"run_id": REDACTING.label(run.run_id), "step": index}


class Kinds:
    def __init__(self) -> None:
        self._failures: dict[Hashable, _Kind] = {}
        self._false_alarms: dict[Hashable, _Kind] = {}

    def add(self, played: Played) -> None:
        in_this_run = {}
        for index, review in played.reviews.items():
            step, warning = played.run.steps[index], next(iter(learned(review)), None)
            if step.ok is None or (step.ok and not warning) or not (call := redacted(step)):
                continue
            kind = self._kind(played.run, index, call, warning if step.ok else None)
            kind.calls += 1
            kind.warned += warning is not None
            if not step.ok:
                kind.fix = next((one.fix for one in review.warnings if one.fix), kind.fix)
            in_this_run[id(kind)] = kind
        for kind in in_this_run.values():
            kind.runs += 1

    def repeated_failures(self) -> list[dict[str, Any]]:
        return _commonest([one for one in self._failures.values() if one.calls > 1])

    def false_alarms(self) -> list[dict[str, Any]]:
        return _commonest(list(self._false_alarms.values()))

    def _kind(
        self, run: RecordedRun, index: int, call: SafeCall, cited: StepWarning | None
    ) -> _Kind:
        """That of a failure or, given the warning that it proved wrong, of a call that worked."""
        tool, args = call.tool or "", call.args or {}
        said = cited.feedback if cited else run.steps[index].output
        template = call_template(tool, args)
        error = error_template(tool, args, REDACTING.text(said, withheld=call.withheld))
        kinds = self._false_alarms if cited else self._failures
        key = template, error_signature(error)
        if key not in kinds:
            kinds[key] = _Kind(template, fill_template(error, {}), **place(run, index))
        return kinds[key]


def _commonest(kinds: list[_Kind]) -> list[dict[str, Any]]:
    kinds.sort(key=lambda one: (-one.runs, -one.calls))
    return [asdict(one) for one in kinds[:MOST_LISTED]]


# Groups a replay's failures by what went wrong, whichever call met it.


@dataclass
class _Cause:
    kind: str
    error: str
    runs: int = 0
    # Of those runs: how many had it in their briefing, and how many got a hint on it.
    briefed: int = 0
    hinted: int = 0
    remedy: str | None = None


class Causes:
    def __init__(self) -> None:
        self._causes: dict[int, _Cause] = {}
        self._repeats: Counter[str] = Counter()

    def add(self, played: Played) -> None:
        """A run counts once for each cause, by its first failure on it."""
        briefed = {one.key: one for one in played.briefing.items} if played.briefing else {}
        met = set()
        for index in played.reviews:
            step = played.run.steps[index]
            if step.ok is not False or not (call := redacted(step)):
                continue
            tool, args = call.tool or "", call.args or {}
            said, reading = (
                REDACTING.text(step.output, withheld=call.withheld),
                read_call(tool, args),
            )
            result = read_result(said, ok=False, call=reading)
            failure = read_failure(reading, result.text) if result.kind == "failure" else None
            if failure is None or failure.key in met:
                continue
            met.add(failure.key)
            if (cause := self._causes.get(failure.key)) is None:
                error = fill_template(error_template(tool, args, failure.line), {})
                cause = self._causes[failure.key] = _Cause(failure.kind, error)
            item, hint = briefed.get(failure.key), played.hints.get(index)
            if cause.runs >= EARLIER_RUNS and failure.kind in TOLD:
                remedied = bool(hint or (item and item.remedy))
                self._repeats.update(runs=1, briefed=item is not None, remedied=remedied)
            cause.runs += 1
            cause.briefed += item is not None
            cause.hinted += hint is not None
            if (told := item or hint) is not None:
                cause.kind, cause.remedy = told.kind or cause.kind, told.remedy or cause.remedy

    def repeats(self) -> dict[str, int]:
        return {name: self._repeats[name] for name in ("runs", "briefed", "remedied")}

    def shared(self) -> list[dict[str, Any]]:
        """Those that several runs met, and of which one run can tell another."""
        told = [one for one in self._causes.values() if one.runs > 1 and one.kind in TOLD]
        return [asdict(one) for one in sorted(told, key=lambda one: -one.runs)[:MOST_LISTED]]


# What rules would have hit. They stand beside the replay, so they change no verdict.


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


_FIGURES = (
    "runs",
    "failed_runs",
    "failed_silently",
    "briefed_runs",
    "hints",
    "calls",
    "failures",
    "unknown",
    "warnings",
    "came_true",
    "came_true_own_run",
    "false_alarms",
    "with_fix",
    "blocked",
    "blocked_good",
    "stopped",
    "stopped_good",
    "stopped_unknown",
    "calls_saved",
)


def conclusion(summary: dict[str, Any]) -> list[str]:
    """What the guard would be worth to these agents, and what to do next."""
    total, repeats = summary["total"], summary["repeats"]
    if not total["failures"]:
        return ["No call failed, so there is nothing to learn from. Only rules would help here."]
    if repeats["runs"]:
        said = [
            f"{times(repeats['runs']).capitalize()}, a run met a cause that two others had met. "
            f"The briefing had named it in {repeats['briefed'] / repeats['runs']:.0%} of those, "
            f"and a remedy was given in {repeats['remedied'] / repeats['runs']:.0%}."
        ]
    else:
        said = ["No three runs met the same cause, so briefings have little to offer yet."]
    if not total["blocked"]:
        said.append("Start with the default policy, which blocks nothing.")
    elif total["blocked_good"]:
        refused = f"{total['blocked_good']:,} of the {total['blocked']:,} calls"
        said.append(f"Start with the default policy: {refused} that block would refuse worked.")
    else:
        said.append("The block policy looks safe here: no call that it would refuse worked.")
    return said


class Report:
    def __init__(self, settings: Settings, rules: Sequence[Rule] = ()) -> None:
        self._blocking = settings.model_copy(update={"policy": "block"})
        self._files: dict[str, Counter[str]] = defaultdict(Counter)
        self._statuses: Counter[str] = Counter()
        self._drift: Counter[str] = Counter()
        self._kinds, self._previews = Kinds(), Previews(rules)
        self._causes = Causes()
        self._repeats: Counter[str] = Counter()
        self._stopped: list[dict[str, Any]] = []
        # Of each run, in order: its failures, warnings that came true, and false alarms.
        self.course: list[tuple[int, int, int]] = []

    def add(self, played: Played) -> None:
        if played.repeat:
            self._repeats[played.repeat] += 1
        if played.repeat == "skipped":
            return
        figures = self._calls(played) + self._stop(played)
        failed = played.run.success is False
        silently = failed and not figures["failures"]
        figures.update(runs=1, failed_runs=failed, failed_silently=silently)
        items = played.briefing.items if played.briefing else []
        # The namespace's own rules are in every briefing, whatever the runs have taught.
        briefed = any(not is_rule(from_hex(item.id)) for item in items)
        figures.update(briefed_runs=briefed, hints=len(played.hints))
        self._files[played.trace].update(figures)
        self.course.append((figures["failures"], figures["came_true"], figures["false_alarms"]))
        self._kinds.add(played)
        self._causes.add(played)
        self._previews.add(played.run)
        self._statuses.update(review.status for review in played.reviews.values())
        if played.drift is not None:
            drifted = any(one["drifted"] for one in played.drift.values())
            self._drift.update(
                drifted=int(drifted),
                drifted_good=int(drifted and played.run.success is True),
                hijacked=int(any("source_step" in one for one in played.drift.values())),
            )

    def summary(self) -> dict[str, Any]:
        files = {
            name: {key: int(one[key]) for key in _FIGURES} for name, one in self._files.items()
        }
        return {
            "total": {key: sum(one[key] for one in files.values()) for key in _FIGURES},
            "statuses": dict(self._statuses),
            **({"drift": dict(self._drift)} if self._drift else {}),
            **({"replayed_before": dict(self._repeats)} if self._repeats else {}),
            "files": files,
            "repeats": self._causes.repeats(),
            "causes": self._causes.shared(),
            "repeated_failures": self._kinds.repeated_failures(),
            "false_alarms": self._kinds.false_alarms(),
            "stopped_runs": self._listed_stops(),
            **({"rules": rules} if (rules := self._previews.summary()) else {}),
        }

    def _calls(self, played: Played) -> Counter[str]:
        figures: Counter[str] = Counter()
        for index, review in played.reviews.items():
            ok = played.run.steps[index].ok
            figures.update(calls=1, failures=int(ok is False), unknown=int(ok is None))
            if warnings := learned(review):
                blocked = self._would_block(review)
                figures.update(
                    warnings=1,
                    came_true=ok is False,
                    came_true_own_run=ok is False and warnings[0].own_run,
                    false_alarms=ok is True,
                    with_fix=ok is False and any(one.fix for one in warnings),
                    blocked=blocked,
                    blocked_good=blocked and ok is True,
                )
        return figures

    def _would_block(self, review: Review) -> bool:
        findings = Findings(review.risk, learned(review))
        return objection(findings, review.status, self._blocking, acknowledged=False) == "block"

    def _stop(self, played: Played) -> Counter[str]:
        index = next((at for at, one in played.decisions.items() if interrupts(one)), None)
        if index is None:
            return Counter()
        decision, success = played.decisions[index], played.run.success
        later = sum(at > index for at in played.decisions)
        self._stopped.append(
            place(played.run, index)
            | {"action": decision.action, "reason": next(iter(decision.reasons), "")}
            | {"success": success, "calls_after": later}
        )
        return Counter(
            stopped=1,
            stopped_good=success is True,
            stopped_unknown=success is None,
            calls_saved=0 if success else later,
        )

    def _listed_stops(self) -> list[dict[str, Any]]:
        """The wrong stops have places of their own, so that the right ones cannot hide them."""
        ranked = sorted(self._stopped, key=lambda one: -one["calls_after"])
        wrong = [one for one in ranked if one["success"]][: MOST_LISTED // 2]
        return [one for one in ranked if not one["success"]][: MOST_LISTED - len(wrong)] + wrong
