"""Runs both passes, and prints what happened."""

import contextlib
from collections.abc import Callable

from forewarn import SyncGuard
from forewarn_shared.errors import Unavailable
from forewarn_shared.prompt import printable
from forewarn_workers.demo.agent import GOAL, Agent
from forewarn_workers.demo.tools import workspace

_AGENTS = 6
_CLEVER = 2
_PATIENCE = 60.0


def show(url: str, namespace: str) -> None:
    def connect() -> SyncGuard:
        return SyncGuard(
            url, namespace, policy="warn", deadline=_PATIENCE, connect_timeout=_PATIENCE
        )

    print(f"\n{_AGENTS} agents get the same job, each in a fresh folder with real tools.")
    print(f"Only the first {_CLEVER} can work out for themselves why copying the report fails.")
    print("\nWithout the guard")
    unguarded = _one_pass(None, in_full=())
    print("\nWith the guard")
    guarded = _one_pass(connect, in_full=(1, _CLEVER + 1))
    _prose(connect)
    print(f"\nFailed calls: {unguarded} without the guard, {guarded} with it.")


def _settle(guard: SyncGuard) -> None:
    if not guard.settle(_PATIENCE):
        raise Unavailable("the demo's worker did not keep up")


def _say(label: str, text: str) -> None:
    print(f"    {label:8}{text}")


def _one_pass(connect: Callable[[], SyncGuard] | None, in_full: tuple[int, ...]) -> int:
    failures = 0
    for number in range(1, _AGENTS + 1):
        name, loud = f"agent-{number}", number in in_full
        if loud:
            print(f"  {name}")
        with contextlib.ExitStack() as held:
            guard = held.enter_context(connect()) if connect else None
            run = held.enter_context(guard.run(GOAL, agent=name)) if guard else None
            folder, say = held.enter_context(workspace()), _say if loud else lambda *_: None
            agent = Agent(folder, run, say, knows_the_ropes=number <= _CLEVER)
            done = agent.work()
            if guard is not None and run is not None:
                run.finish(success=done)
                _settle(guard)
        verdict = "job done" if done else "job NOT done"
        print(
            f"  {'' if loud else name:9} {agent.failures} of {agent.calls} calls failed, {verdict}"
        )
        failures += agent.failures
    return failures


def _prose(connect: Callable[[], SyncGuard]) -> None:
    print("\nLessons can be written down too, and are found by meaning")
    lesson = "delete the old log files"
    with connect() as guard:
        guard.record(lesson, "the auditors still needed them", "a day spent on restores")
        _settle(guard)
        _say("record", lesson)
        for plan in "remove the old logs", "compress the old log files":
            review = guard.before_step(plan)
            why = f"  ({printable(review.warnings[0].feedback)})" if review.warnings else ""
            _say("warned" if review.warnings else "ok", plan + why)
