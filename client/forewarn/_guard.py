"""The two faces of the client."""

import time
from collections.abc import Callable, Collection, Iterable, Mapping
from pathlib import Path
from typing import Any, Literal, Self, Unpack

from forewarn._core import Core
from forewarn._errors import Enforcement
from forewarn._facts import Facts, SyncFacts
from forewarn._guard_settings import GuardOptions
from forewarn._link.waiting import Wait, block, finish, suspend
from forewarn._run import BaseRun, Run, RunOptions, SyncRun, entered_runs
from forewarn._steps import Steps
from forewarn_shared.errors import InvalidInput
from forewarn_shared.loops.signals import Detector
from forewarn_shared.privacy.outgoing import Outgoing, check_one_action, checked_name
from forewarn_shared.review import SEVERITIES, Severity
from forewarn_shared.run.review import Review
from forewarn_shared.run.state import checked_detectors
from forewarn_shared.settings import load_settings
from forewarn_shared.text import MAX_TEXT


class BaseGuard:
    """Everything here returns at once."""

    def __init__(
        self,
        url: str | None = None,
        namespace: str | None = None,
        *,
        config: str | Path | None = None,
        redact: Callable[[str], str] | None = None,
        drop_fields: Mapping[str, Collection[str]] | None = None,
        detectors: Iterable[Detector] = (),
        clock: Callable[[], float] = time.time,
        **settings: Unpack[GuardOptions],
    ) -> None:
        """Makes a guard. It connects on first use.

        Args:
            url: Redis's URL. Without it, `FOREWARN_URL` or the local stack.
            namespace: The memory to use.
            config: A TOML file of settings, or a `loopguard.yml`.
            redact: Applied to every string before it leaves the process. If it raises, the event is
                dropped.
            drop_fields: For each tool, the arguments that are never sent.
            detectors: Loop detectors of your own.
            clock: Gives the time, in seconds since the epoch.
            **settings: Any client setting in docs/reference.md. It wins over the environment and
                the `config` file.
        """
        if any(isinstance(names, str) for names in (drop_fields or {}).values()):
            raise InvalidInput("drop_fields maps each tool to a list of argument names")
        loaded = load_settings(config, url=url, namespace=namespace, **settings)
        self._core = Core(loaded, Outgoing(redact, drop_fields or {}), clock)
        self._core.detectors = checked_detectors(detectors)

    def record(
        self,
        action: str | None = None,
        feedback: str = "",
        outcome: str = "",
        *,
        tool: str | None = None,
        args: Mapping[str, Any] | None = None,
        severity: Severity = "normal",
    ) -> None:
        """Teaches the fleet a mistake. The text is shared as written, secrets aside.

        Args:
            action: The step in prose. Give this, or `tool` with its `args`.
            feedback: What came back.
            outcome: What it led to.
            tool: The name of the tool that is called.
            args: The call's arguments.
            severity: `high` and `critical` can block at once, and never fade.
        """
        if severity not in SEVERITIES:
            raise InvalidInput(f"severity must be one of {', '.join(SEVERITIES)}, not {severity!r}")
        self._record(action, tool, args, feedback, outcome, ok=False, severity=severity)

    def record_success(
        self,
        action: str | None = None,
        feedback: str = "",
        outcome: str = "",
        *,
        tool: str | None = None,
        args: Mapping[str, Any] | None = None,
    ) -> None:
        """Teaches the fleet something that worked.

        Args:
            action: The step in prose. Give this, or `tool` with its `args`.
            feedback: What came back.
            outcome: What it led to.
            tool: The name of the tool that is called.
            args: The call's arguments.
        """
        self._record(action, tool, args, feedback, outcome, ok=True)

    def outcome(self, run_id: str, *, success: bool) -> None:
        """Reports a run's outcome after the run has ended.

        Args:
            run_id: The run's id.
            success: Whether it reached its goal.
        """
        steps = Steps(self._core, checked_name("run_id", run_id))
        self._core.publish("run_finished", lambda: steps.fields(success=bool(success), watched=""))

    def drift_feedback(self, run_id: str, *, drifted: bool) -> None:
        """Says whether a run really drifted. For the `auto` threshold, it outranks the outcome.

        Args:
            run_id: The run's id.
            drifted: Whether it left its goal.
        """
        steps = Steps(self._core, checked_name("run_id", run_id))
        self._core.publish(
            "drift_feedback", lambda: steps.fields(drifted=bool(drifted), watched="")
        )

    def metrics(self) -> dict[str, dict[str, float]]:
        """This process's `counters` and `gauges`."""
        return self._core.metrics.snapshot(self._core.gauges())

    def _record(
        self,
        action: str | None,
        tool: str | None,
        args: object,
        feedback: str,
        outcome: str,
        **fields: Any,
    ) -> None:
        check_one_action(action, tool, args)
        if any(isinstance(text, str) and len(text) > MAX_TEXT for text in (feedback, outcome)):
            # Cut short, it might say the opposite.
            raise InvalidInput(f"feedback and outcome may each have {MAX_TEXT:,} characters")
        core, steps = self._core, self._current_steps()
        call = core.outgoing.call(action, tool, args)
        core.metrics.count("records_total")
        core.publish(
            "recorded",
            lambda: steps.fields(
                **call.fields,
                feedback=core.outgoing.text(feedback, withheld=call.withheld),
                outcome=core.outgoing.text(outcome, withheld=call.withheld),
                **fields,
            ),
        )

    def _current_steps(self) -> Steps:
        """Those of this guard's innermost open `with` run, or a fresh set that has no run."""
        runs: list[BaseRun] = [run for run in entered_runs.get() if run._core is self._core]
        return runs[-1]._steps if runs else Steps(self._core)

    async def _mark(self, wait: Wait, lesson_id: str, verdict: str, timeout: float) -> None:
        if verdict not in ("fixed", "false_alarm"):
            raise InvalidInput(f"a lesson is marked fixed or false_alarm, not {verdict!r}")
        core, lesson = self._core, checked_name("lesson_id", lesson_id)
        # The lesson may be this guard's own, and still on its way.
        await core.settle(wait, timeout)
        body = {**self._current_steps().envelope, "lesson": lesson, "verdict": verdict}
        await core.ask(wait, "mark", body, timeout)
        await core.settle(wait, timeout)

    async def _prune(self, wait: Wait, dry_run: bool, timeout: float) -> dict[str, Any]:
        body = {**self._current_steps().envelope, "dry_run": dry_run}
        summary = await self._core.ask(wait, "prune", body, timeout)
        self._core.metrics.count("prune_runs_total")
        return summary


class Guard(BaseGuard):
    """The async client. It connects on first use; `async with` also waits for the cache."""

    @property
    def facts(self) -> Facts:
        """The keyed statements that the fleet shares."""
        return Facts(self._core, self._current_steps)

    async def __aenter__(self) -> Self:
        await self._core.open(suspend)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def run(self, goal: str = "", **options: Unpack[RunOptions]) -> Run:
        """Starts a run, or joins one.

        Args:
            goal: What the agent was asked to do.
            **options: `agent` names the agent, and `run_id` the run to start or join. `parent` is
                the run that started this one, or its id. `context` holds up to 16 labels, such as
                the repository, and `subject` is the end user concerned. Both are inherited from the
                parent where they are not given.
        """
        return Run(self._core, goal, **options)

    async def before_step(
        self,
        action: str | None = None,
        *,
        tool: str | None = None,
        args: Mapping[str, Any] | None = None,
        **enforcement: Unpack[Enforcement],
    ) -> Review:
        """Reviews a step, as part of the enclosing run if there is one.

        Raises a `GuardrailError` if a rule or the policy stops the step.

        Args:
            action: The step in prose. Give this, or `tool` with its `args`.
            tool: The name of the tool that is called.
            args: The call's arguments.
            **enforcement: `policy` and `min_confidence` for this step alone, and
                `acknowledged=True` to go ahead under the `acknowledge` policy.
        """
        return await self._current_steps().review(suspend, action, tool, args, None, enforcement)

    async def flush(self, timeout: float = 5.0) -> int:
        """Waits until Redis has all that was published. Returns how many events it still lacks.

        Args:
            timeout: The most seconds to wait.
        """
        return await self._core.flush(suspend, timeout)

    async def settle(self, timeout: float = 30.0) -> bool:
        """Waits until the next review sees all that was published. False if time ran out.

        Args:
            timeout: The most seconds to wait.
        """
        return await self._core.settle(suspend, timeout)

    async def stats(self, timeout: float = 10.0) -> dict[str, Any]:
        """What the namespace holds. Raises `Unavailable` if no worker answers.

        Args:
            timeout: The most seconds to wait.
        """
        return await self._core.ask(suspend, "stats", {}, timeout)

    async def prune(self, *, dry_run: bool = False, timeout: float = 60.0) -> dict[str, Any]:
        """Removes weak, stale, unused lessons. Raises `Unavailable` if no worker answers.

        Args:
            dry_run: Only says what would go.
            timeout: The most seconds to wait.
        """
        return await self._prune(suspend, dry_run, timeout)

    async def mark(
        self, lesson_id: str, verdict: Literal["fixed", "false_alarm"], *, timeout: float = 10.0
    ) -> None:
        """Withdraws a lesson until it fails again. Only an operator can do so for good.

        Args:
            lesson_id: As a warning gives it.
            verdict: `fixed` if the cause is gone, `false_alarm` if there never was one.
            timeout: The most seconds to wait.
        """
        await self._mark(suspend, lesson_id, verdict, timeout)

    async def close(self, timeout: float | None = None) -> int:
        """Flushes and disconnects. Returns how many events were left unsent.

        Args:
            timeout: The most seconds to wait. Without it, the setting `close_timeout`.
        """
        return await self._core.close(suspend, timeout)


class SyncGuard(BaseGuard):
    """A `Guard` without `await`. It may be shared between threads."""

    @property
    def facts(self) -> SyncFacts:
        """The keyed statements that the fleet shares."""
        return SyncFacts(self._core, self._current_steps)

    def __enter__(self) -> Self:
        finish(self._core.open(block))
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def run(self, goal: str = "", **options: Unpack[RunOptions]) -> SyncRun:
        """Starts a run, or joins one.

        Args:
            goal: What the agent was asked to do.
            **options: `agent` names the agent, and `run_id` the run to start or join. `parent` is
                the run that started this one, or its id. `context` holds up to 16 labels, such as
                the repository, and `subject` is the end user concerned. Both are inherited from the
                parent where they are not given.
        """
        return SyncRun(self._core, goal, **options)

    def before_step(
        self,
        action: str | None = None,
        *,
        tool: str | None = None,
        args: Mapping[str, Any] | None = None,
        **enforcement: Unpack[Enforcement],
    ) -> Review:
        """Reviews a step, as part of the enclosing run if there is one.

        Raises a `GuardrailError` if a rule or the policy stops the step.

        Args:
            action: The step in prose. Give this, or `tool` with its `args`.
            tool: The name of the tool that is called.
            args: The call's arguments.
            **enforcement: `policy` and `min_confidence` for this step alone, and
                `acknowledged=True` to go ahead under the `acknowledge` policy.
        """
        return finish(self._current_steps().review(block, action, tool, args, None, enforcement))

    def flush(self, timeout: float = 5.0) -> int:
        """Waits until Redis has all that was published. Returns how many events it still lacks.

        Args:
            timeout: The most seconds to wait.
        """
        return finish(self._core.flush(block, timeout))

    def settle(self, timeout: float = 30.0) -> bool:
        """Waits until the next review sees all that was published. False if time ran out.

        Args:
            timeout: The most seconds to wait.
        """
        return finish(self._core.settle(block, timeout))

    def stats(self, timeout: float = 10.0) -> dict[str, Any]:
        """What the namespace holds. Raises `Unavailable` if no worker answers.

        Args:
            timeout: The most seconds to wait.
        """
        return finish(self._core.ask(block, "stats", {}, timeout))

    def prune(self, *, dry_run: bool = False, timeout: float = 60.0) -> dict[str, Any]:
        """Removes weak, stale, unused lessons. Raises `Unavailable` if no worker answers.

        Args:
            dry_run: Only says what would go.
            timeout: The most seconds to wait.
        """
        return finish(self._prune(block, dry_run, timeout))

    def mark(
        self, lesson_id: str, verdict: Literal["fixed", "false_alarm"], *, timeout: float = 10.0
    ) -> None:
        """Withdraws a lesson until it fails again. Only an operator can do so for good.

        Args:
            lesson_id: As a warning gives it.
            verdict: `fixed` if the cause is gone, `false_alarm` if there never was one.
            timeout: The most seconds to wait.
        """
        finish(self._mark(block, lesson_id, verdict, timeout))

    def close(self, timeout: float | None = None) -> int:
        """Flushes and disconnects. Returns how many events were left unsent.

        Args:
            timeout: The most seconds to wait. Without it, the setting `close_timeout`.
        """
        return finish(self._core.close(block, timeout))
