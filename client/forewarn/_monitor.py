"""Loop detection on its own: no server, no model, no thread."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Unpack

from forewarn._guard_settings import LoopOptions
from forewarn._metrics import log
from forewarn_shared.errors import InvalidInput, SettingsError
from forewarn_shared.loops.report import LoopReport
from forewarn_shared.loops.signals import Detector
from forewarn_shared.loops.watch import Watch
from forewarn_shared.review import Decision
from forewarn_shared.run.recorded import analyze, observe
from forewarn_shared.run.state import checked_detectors
from forewarn_shared.settings import Settings, load_settings
from forewarn_shared.settings.loops import LoopSettings
from forewarn_shared.traces import read_runs, runs_in

_KEPT_STEPS = 10_000


class Monitor:
    """Watches one run at a time, from one thread. It returns decisions and never enforces them."""

    def __init__(
        self,
        *,
        config: str | Path | None = None,
        detectors: Iterable[Detector] = (),
        **settings: Unpack[LoopOptions],
    ) -> None:
        """Makes a monitor for one run.

        Args:
            config: A TOML file of settings, or a `loopguard.yml`.
            detectors: Loop detectors of your own.
            **settings: Any loop setting in docs/reference.md.
        """
        self._settings = _loop_settings(config, dict(settings))
        self._detectors = checked_detectors(detectors)
        self.reset()

    def reset(self) -> None:
        """Forgets everything, for a new run."""
        latch = self._settings.on_loop == "raise"
        self._watch = Watch(self._settings, self._detectors, latch=latch, keep=_KEPT_STEPS)

    @property
    def decision(self) -> Decision:
        """The verdict as it stands after the latest result."""
        return self._watch.decision

    def observe(
        self,
        tool: str,
        args: Mapping[str, Any] | None = None,
        *,
        ok: bool | None = True,
        output: object = "",
        at: float | None = None,
        agent: str | None = None,
        caller: str | None = None,
        tokens: int | None = None,
        cost: float | None = None,
    ) -> Decision:
        """Takes a call and its result, and gives the verdict.

        Args:
            tool: The name of the tool that is called.
            args: The call's arguments.
            ok: Whether it worked; None if that is not known.
            output: Its output, or its error: text, an exception or any other object.
            at: Seconds since the run began.
            agent: The agent that made the call.
            caller: The agent that handed the work to it.
            tokens: The tokens that the step took, for the run's budget.
            cost: What it cost, for the run's budget.
        """
        observe(self._watch, tool, args, ok, output, at, agent, caller, tokens, cost)
        return self.decision

    def user(self) -> None:
        """Takes a turn of the user's, after which earlier calls are not held against the run."""
        self._watch.user()

    def resume(self) -> None:
        """Lifts a pause."""
        self._watch.resume()

    def report(self, run_id: str = "") -> LoopReport:
        """The run's steps, signals and decisions so far.

        Args:
            run_id: The name that the report gives the run.
        """
        return self._watch.report(run_id)


def analyze_trace(
    trace: Mapping[str, Any] | Sequence[Any],
    *,
    config: str | Path | None = None,
    detectors: Iterable[Detector] = (),
    **settings: Any,
) -> LoopReport:
    """Reports on one run, given as the data that a trace file would hold."""
    runs = runs_in(trace, "trace")
    if len(runs) != 1:
        raise InvalidInput(f"analyze_trace takes one run, and this trace holds {len(runs)}")
    return analyze(runs[0], _loop_settings(config, dict(settings)), checked_detectors(detectors))


def analyze_file(
    path: str | Path,
    *,
    config: str | Path | None = None,
    detectors: Iterable[Detector] = (),
    **settings: Any,
) -> list[LoopReport]:
    """Reports on each run in a trace file of any known format."""
    loaded, own = _loop_settings(config, dict(settings)), checked_detectors(detectors)
    runs = read_runs(Path(path), lambda note: log.warning("trace_damaged", note=note))
    return [analyze(run, loaded, own) for run in runs]


def _loop_settings(config: str | Path | None, given: dict[str, Any]) -> LoopSettings:
    for name in given.keys() & Settings.model_fields.keys() - LoopSettings.model_fields.keys():
        raise SettingsError(f"setting {name} has no bearing on loops; see docs/loops.md")
    return load_settings(config, **given)
