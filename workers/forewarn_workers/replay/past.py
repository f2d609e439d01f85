"""Teaches a namespace what coding agents did before it was there, from their saved transcripts.

Unlike a replay it reviews nothing, and waits for the workers only at the start and the end.
"""

import os
import time
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from redis import RedisError

from forewarn import Briefing, SyncGuard
from forewarn_shared.errors import InvalidInput, Unavailable, cause_of
from forewarn_shared.hashing import digest, to_hex
from forewarn_shared.repository import label_of_remote, repository_of
from forewarn_shared.review import DAY
from forewarn_shared.settings import Settings
from forewarn_shared.text import MAX_NAME, cut
from forewarn_shared.traces import RecordedRun, RecordedStep, opencode, read_runs
from forewarn_shared.wire.events import PAST_PREFIX, encode_event


class _Place(NamedTuple):
    # What the agent itself looks up, and the folder under the home if that is not set.
    variable: str
    folder: str
    patterns: tuple[str, ...]


_PLACES = {
    "claude-code": _Place(
        "CLAUDE_CONFIG_DIR", ".claude", ("projects/*/*.jsonl", "projects/*/*/**/agent-*.jsonl")
    ),
    "codex": _Place("CODEX_HOME", ".codex", ("*sessions/**/rollout-*.jsonl",)),
    "gemini-cli": _Place("GEMINI_CLI_HOME", "", (".gemini/tmp/*/chats/**/*.json*",)),
    "opencode": _Place("XDG_DATA_HOME", ".local/share", (f"opencode/{opencode.FILE}",)),
}
_PATIENCE = 120.0
_RUNS_AT_ONCE = 20
_EVENTS_AT_ONCE = 200
_LONGEST_SPEECH = 32_000
_MOST_BRIEFINGS = 3
# A model's provider makes up a call's id, and some count from zero in each reply.
_UNIQUE_ID = 16
# So that a step does not pass the retention on its way to the store.
_MARGIN = 3600


@dataclass
class Learned:
    # Those that had something new. Their sub-agents are not counted.
    conversations: int = 0
    steps: int = 0
    failures: int = 0
    # Steps that the namespace had already, from the hook or from an earlier install.
    known: int = 0
    too_large: int = 0
    # Transcripts that are older than the retention, wholly or in part.
    old: int = 0
    retention_days: int = 0
    # The first thing that was wrong with each file that has any.
    damaged: dict[Path, str] = field(default_factory=dict)
    # Conversations by repository, new or not.
    repositories: Counter[str] = field(default_factory=Counter)
    briefings: dict[str, Briefing] = field(default_factory=dict)
    # If not, the workers have it all but were still counting.
    settled: bool = True


def saved_transcripts(agents: Iterable[str], environ: Mapping[str, str]) -> dict[str, list[Path]]:
    """Each agent's files. None is opened."""
    saved = {}
    for agent in agents:
        variable, folder, patterns = _PLACES[agent]
        top = Path(environ.get(variable) or Path(environ.get("HOME") or Path.home(), folder))
        saved[agent] = sorted(one for each in patterns for one in top.glob(each) if one.is_file())
    return saved


def learn_from_past(saved: Mapping[str, Iterable[Path]], settings: Settings) -> Learned:
    """Publishes what is new in the files. A bad file is only noted."""
    # The briefings are shown to the user, whatever agents may hear.
    own = {"cache": False, "policy": "warn", "deadline": _PATIENCE, "buffer_size": 100_000}
    with SyncGuard(**{**dict(settings), **own}) as guard:
        teacher = _Teacher(guard)
        learned = teacher.learned
        for agent, paths in saved.items():
            runs = (run for path in paths for run in teacher.read(agent, path))
            while batch := list(islice(runs, _RUNS_AT_ONCE)):
                teacher.teach(agent, batch)
        learned.settled = guard.settle(_PATIENCE)
        for name, _ in learned.repositories.most_common(_MOST_BRIEFINGS):
            with guard._core.holding() as held:
                learned.briefings[name] = guard.run("", context={"repo": name}).briefing()
                # Nobody made this run.
                held.clear()
    return learned


class _Teacher:
    def __init__(self, guard: SyncGuard) -> None:
        self._guard, self._outgoing = guard, guard._core.outgoing
        # What the hook has just sent must be in the store, or it would be taken for new.
        guard.settle(_PATIENCE)
        days = self._heard([])["retention_days"]
        self.learned = Learned(retention_days=days)
        self._oldest = time.time() - days * DAY + _MARGIN
        # Of all runs, since a forked conversation begins with a copy of its original's steps.
        self._had: set[str] = set()

    def read(self, agent: str, path: Path) -> Iterator[RecordedRun]:
        def note(problem: str) -> None:
            self.learned.damaged.setdefault(path, problem)

        try:
            # A database is written through a log beside it, so its own time says nothing.
            if (about := path.stat()).st_mtime < self._oldest and path.suffix != ".db":
                self.learned.old += 1
            elif about.st_size:
                for run in read_runs(path, note, lenient=True):
                    yield _as_hooked(_placed(run, path) if agent == "gemini-cli" else run)
        except InvalidInput as error:
            note(str(error))
        except RecursionError:
            note(f"{path} holds JSON that is nested too deeply")
        except OSError as error:
            note(f"cannot read {path}: {error.strerror}")

    def teach(self, agent: str, runs: list[RecordedRun]) -> None:
        heard = self._heard([one for run in runs for one in (run.run_id, run.parent) if one])[
            "runs"
        ]
        self._had.update(step for one in heard.values() for step in one["steps"])
        publisher = self._guard._core.link.publisher
        for run in runs:
            # Gemini CLI reports a sub-agent's calls as its parent's.
            live = heard.get(run.run_id, {}).get("live") or heard.get(run.parent, {}).get("live")
            for number, event in enumerate(self._events(agent, run, live), 1):
                publisher.put(event)
                if number % _EVENTS_AT_ONCE == 0:
                    self._flush()
            self._flush()

    def _events(self, agent: str, run: RecordedRun, live: list[float] | None) -> Iterator[bytes]:
        """`live` is the first and the last time that the hook reported of the run."""
        learned, outgoing = self.learned, self._outgoing
        first, last = live or (float("inf"), 0.0)
        context = {name: outgoing.label(value) for name, value in context_of(run).items()}
        timed = list(_timed(run))
        recent = [one for one in timed if one.at >= self._oldest]
        learned.old += len(recent) < len(timed)
        if recent and context and not run.parent:
            learned.repositories[context["repo"]] += 1
        new = []
        for one in recent:
            # Gemini CLI tells a hook no ids.
            is_named = one.name == one.step.call_id and agent != "gemini-cli"
            if one.name in self._had or (not is_named and first <= one.at <= last):
                learned.known += one.step.kind == "tool"
            else:
                new.append(one)
                self._had.add(one.name)
        if not any(one.step.kind == "tool" for one in new):
            return

        def event(kind: str, name: str, at: float, **fields: Any) -> bytes:
            event_id = PAST_PREFIX + to_hex(digest(agent, kind, name))
            return encode_event(kind, id=event_id, at=at, source=agent, run=run.run_id, **fields)

        learned.conversations += not run.parent
        if recent[0].at < first or run.parent:
            goal = outgoing.text(run.goal, _LONGEST_SPEECH)
            about = {"goal": goal, "agent": agent, "parent": run.parent, "context": context}
            yield event("run_started", run.run_id, recent[0].at, **about)
        for index, name, at, step in new:
            if step.kind == "user":
                text = outgoing.text(step.text, _LONGEST_SPEECH)
                yield event("user", name, at, index=index, text=text)
                continue
            try:
                call = outgoing.call(None, step.tool, step.args)
                output = outgoing.text(step.output, withheld=call.withheld)
                done = {**call.fields, "ok": step.ok, "output": output, "context": context}
                yield event("step", name, at, index=index, step=name, **done)
            except InvalidInput:
                # It is too large for an event, as it would have been for the hook.
                learned.too_large += 1
            else:
                learned.steps += 1
                learned.failures += not step.ok

    def _heard(self, runs: list[str]) -> dict[str, Any]:
        link = self._guard._core.link
        try:
            return link.submit(link.ask("heard", {"runs": runs}, _PATIENCE)).result()
        except (RedisError, OSError) as error:
            raise Unavailable(f"cannot reach Redis: {cause_of(error)}") from None

    def _flush(self) -> None:
        if self._guard.flush(_PATIENCE):
            raise Unavailable("Redis stopped taking events; run this again for the rest")


class _Timed(NamedTuple):
    place: int
    # The same whenever the transcript is read, however it has grown.
    name: str
    at: float
    step: RecordedStep


def _timed(run: RecordedRun) -> Iterator[_Timed]:
    """The user's turns, and the calls that have an outcome."""
    at = began = run.began or 0.0
    for place, step in enumerate(run.steps, 1):
        at = at if step.at is None else began + step.at
        if step.kind == "user" or step.ok is not None:
            name = step.call_id or ""
            if not _UNIQUE_ID <= len(name) <= MAX_NAME:
                name = to_hex(digest(run.run_id, str(place)))
            yield _Timed(place, name, at, step)


def _as_hooked(run: RecordedRun) -> RecordedRun:
    """The hook names a sub-agent's run by its own id alone."""
    name = run.run_id.removeprefix(f"{run.parent}/")
    return replace(run, run_id=cut(name, MAX_NAME), parent=run.parent and cut(run.parent, MAX_NAME))


def _placed(run: RecordedRun, path: Path) -> RecordedRun:
    """Only its place tells where a chat of Gemini CLI's was held, and for which other."""
    is_helper = path.parent.name != "chats"
    project = next((one.parent for one in path.parents if one.name == "chats"), path.parent)
    try:
        folder = (project / ".project_root").read_text("utf-8", "replace").strip()
    except FileNotFoundError:
        folder = str(project / project.name[:12])
    return replace(run, folder=folder, parent=path.parent.name if is_helper else None)


def context_of(run: RecordedRun) -> dict[str, str]:
    """A coding agent's run is labelled with its repository, as the hook would have done."""
    if not run.folder:
        return run.context
    label = repository_of(run.folder)
    if "\0" not in run.folder and not os.access(run.folder, os.R_OK):
        # What was learned in a folder that is gone must still not be told everywhere.
        by_name = f"{Path(run.folder).name[:60]}-{to_hex(digest(run.folder))[:6]}"
        label = label_of_remote(run.remote or "") or label or by_name
    return {"repo": label} if label else {}
