"""Adds up what a replay saw."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any

from forewarn import Review
from forewarn_shared.controls.rules import Rule
from forewarn_shared.loops.policy import interrupts
from forewarn_shared.policy import objection
from forewarn_shared.review import Findings
from forewarn_shared.settings import Settings
from forewarn_workers.replay.kinds import MOST_LISTED, Kinds, learned, place
from forewarn_workers.replay.player import Played
from forewarn_workers.replay.preview import Previews

_FIGURES = (
    "runs",
    "failed_runs",
    "failed_silently",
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


class Report:
    def __init__(self, settings: Settings, rules: Sequence[Rule] = ()) -> None:
        self._blocking = settings.model_copy(update={"policy": "block"})
        self._files: dict[str, Counter[str]] = defaultdict(Counter)
        self._statuses: Counter[str] = Counter()
        self._drift: Counter[str] = Counter()
        self._kinds, self._previews = Kinds(), Previews(rules)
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
        self._files[played.trace].update(figures)
        self.course.append((figures["failures"], figures["came_true"], figures["false_alarms"]))
        self._kinds.add(played)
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
