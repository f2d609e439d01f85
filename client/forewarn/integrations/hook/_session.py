"""One hook call's exchange with Redis."""

import json
import time
from functools import cached_property
from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from forewarn._waking import wake
from forewarn.integrations.hook._events import Call, Ended, Event
from forewarn.integrations.hook._known import Entry, Known
from forewarn.integrations.hook._options import Options
from forewarn_shared import addresses
from forewarn_shared.addresses import redis_tls_options
from forewarn_shared.errors import InvalidInput, SettingsError, Unavailable
from forewarn_shared.privacy.outgoing import Outgoing, SafeCall, checked_name
from forewarn_shared.repository import repository_of
from forewarn_shared.run.log import Command, appending, mark_of
from forewarn_shared.wire.asking import Question
from forewarn_shared.wire.events import EVENT_FIELD, JUST_NOW, SKEW_FIELD, encode_event, new_id
from forewarn_shared.wire.keys import NAMESPACES, Keys

_OUTGOING = Outgoing(None, {})
_LONGEST_SPEECH = 32_000
# Of the deadline, what is kept for the answer's way back.
_RETURN_SHARE = 0.1
# The entries of the spool that one call sends, so that it keeps its deadline.
_MOST_LATE = 100
# A note on a run that was briefed before its first prompt, and so has a log but no start.
_UNOPENED = "unopened"
# No agent shows the model a note before it has run the call, so none need foretell its error.
_NOTES_COME_WITH_THE_RESULT = True


class Session:
    """The `add_` methods need no server. What they add is sent by `publish`, or else spooled."""

    def __init__(self, options: Options, event: Event, known: Known, cwd: object) -> None:
        self._options, self._event, self._known = options, event, known
        self._keys = Keys(options.namespace)
        self._run = checked_name("the session's id", event.run)
        self._agent = _OUTGOING.label(event.agent or options.source)
        repository = repository_of(cwd) if isinstance(cwd, str) and cwd else None
        self._context = {"repo": _OUTGOING.label(repository)} if repository else {}
        self._unsent: list[Entry] = []
        # The steps that may have failed, as a request for a hint gives them.
        self._failures: list[dict[str, Any]] = []
        self._until = 0.0

    def allow(self, seconds: float) -> None:
        self._until = time.monotonic() + seconds * (1 - _RETURN_SHARE)

    def add_prompt(self, prompt: str) -> None:
        text = _OUTGOING.text(prompt, _LONGEST_SPEECH)
        self._unsent.append(Entry(self._opening(text), self._encoded("user", text=text)))

    def add_step(self, ended: Ended) -> None:
        """Nothing is added for a call whose outcome is not known."""
        # Here, so that the hook does not load the rules for the events that have no result.
        from forewarn_shared.calls import read_call
        from forewarn_shared.results import read_result

        tool, args = checked_name("the tool's name", ended.call.tool), ended.call.args
        read = read_call(tool, args if isinstance(args, dict) else {})
        result = read_result(ended.output, ok=ended.ok, call=read)
        if result.ok is None or (result.ok and ended.ok is None):
            return
        call = _OUTGOING.call(None, tool, args)
        fields = {"step": _step_id(ended.call), **call.fields, "ok": result.ok}
        fields["output"] = _OUTGOING.text(result.text, withheld=call.withheld)
        step = self._encoded("step", **fields, context=self._context, seconds=ended.seconds)
        self._unsent.append(Entry(self._opening(), step, self._mark(call)))
        if result.kind in ("failure", "unknown"):
            self._failures.append(fields)

    def spool(self) -> bool:
        """For a later call to send. If it got through after all, its id makes it count once."""
        kept = [self._known.keep(entry) for entry in self._unsent]
        return all(kept)

    def publish(self) -> None:
        """Sends what was spooled, and then what was added."""
        late = self._known.unsent(_MOST_LATE)
        self._deliver([*late.values(), *self._unsent], len(late))
        self._unsent = []
        for path in late:
            path.unlink(missing_ok=True)

    def open(self) -> None:
        """Starts the run, unless it has been."""
        [has_log] = self._send([("EXISTS", self._log)])
        if not has_log or self._known.has_note(self._run, _UNOPENED):
            self._deliver([Entry(self._opening())])

    def fetch_rules(self) -> None:
        """So that they bind the session's first call, whatever happens."""
        self._ask("ping", {})
        reply = self._ask("review", {"now": 0, "controls": self._known.tag})
        self._known.take(reply["controls"])

    def is_served(self) -> bool:
        return bool(self._send([("EXISTS", self._keys.head)])[0])

    def briefing(self) -> str:
        # A session's start waits for its first prompt, which is its goal.
        [has_log] = self._send([("EXISTS", self._log)])
        if not has_log and (self._event.parent or not self._known.leave_note(self._run, _UNOPENED)):
            self.open()
        return str(self._ask_of_run("run_briefing", {"agent": self._agent})["prompt"])

    def hints(self) -> list[str]:
        return [self._ask_of_run("run_hint", fields)["prompt"] for fields in self._failures]

    def review(self, proposed: Call, *, acknowledged: bool = False) -> dict[str, Any]:
        tool, args = checked_name("the tool's name", proposed.tool), proposed.args
        body = {"step": _step_id(proposed), "tool": tool, "acknowledged": acknowledged}
        body["beside"] = _NOTES_COME_WITH_THE_RESULT
        try:
            call = _OUTGOING.call(None, tool, args)
            body |= {
                **call.fields,
                "mark": self._mark(call),
                "script": _OUTGOING.script(call, args),
            }
        except InvalidInput as error:
            body["unreadable"] = str(error)
        self.open()
        known = self._known
        while True:  # Again only if the rules have changed, and never beyond the deadline.
            hits = controls.hit_by(tool, args) if (controls := known.controls) else []
            body |= {"controls": known.tag, "hits": {rule.name: doubt for rule, doubt in hits}}
            reply = self._ask_of_run("run_review", body)
            known.take(reply["controls"])
            if not reply.get("again"):
                return reply

    def _deliver(self, entries: list[Entry], late: int = 0) -> None:
        """The first `late` of them are dated by this machine's clock, and the others by Redis's."""
        keys, known = self._keys, self._known
        questions: list[Command] = []
        for opening, event, _ in entries:
            run, source, step = opening["run"], opening["source"], (event or {}).get("step", "")
            questions += [("EXISTS", keys.run_log(run, source))]
            questions += [("GET", keys.step_note(run, source, step))]
        answers, opened = iter(self._send(questions)), set()
        commands: list[Command] = [("SADD", NAMESPACES, keys.namespace)] if entries else []
        for place, (opening, event, mark) in enumerate(entries):
            run, has_log, warned = opening["run"], next(answers), next(answers)
            events = [event | json.loads(warned or "{}")] if event else []
            if run not in opened and (not has_log or known.has_note(run, _UNOPENED)):
                opened.add(run)
                # The first prompt is the goal, and no turn besides.
                events = [opening] if opening["goal"] else [opening, *events]
            dated = (SKEW_FIELD, JUST_NOW) if place >= late else ()
            for one in events:
                data = json.dumps(one, ensure_ascii=False, separators=(",", ":")).encode()
                commands.append(("XADD", keys.events, "*", EVENT_FIELD, data, *dated))
                commands += appending(keys, run, opening["source"], data, mark=mark)
        self._send(commands)
        for run in opened:
            known.take_note(run, _UNOPENED)

    @property
    def _log(self) -> str:
        return self._keys.run_log(self._run, self._options.source)

    def _mark(self, call: SafeCall) -> int:
        return mark_of(call.withheld, self._known.key) if call.withheld else 0

    def _opening(self, goal: str = "") -> dict[str, Any]:
        who = {"agent": self._agent, "parent": self._event.parent, "context": self._context}
        return self._encoded("run_started", goal=goal, drift=self._monitoring(), **who)

    def _monitoring(self) -> dict[str, Any] | None:
        if not self._options.drift:
            return None
        # Slow to import, and so only once a run, and only with drift on.
        name = f"drift {self._agent} {self._options.drift}"
        if (noted := self._known.take_note(self._run, name)) is None:
            from forewarn_shared.drift.topology import load_topology
            from forewarn_shared.settings import load_settings

            settings = load_settings(None, {}, **self._options.drift)
            topology = load_topology(settings)
            monitoring = topology.monitoring(self._agent, settings) if topology else None
            noted = json.dumps(monitoring.published(_OUTGOING.text) if monitoring else None)
        self._known.leave_note(self._run, name, noted)
        found: dict[str, Any] | None = json.loads(noted)
        return found

    def _encoded(self, kind: str, /, **fields: Any) -> dict[str, Any]:
        fields["watched"] = self._agent if self._options.drift else None
        source = self._options.source
        data = encode_event(kind, at=time.time(), source=source, run=self._run, **fields)
        return dict(json.loads(data))

    def _ask_of_run(self, kind: str, body: dict[str, Any]) -> dict[str, Any]:
        options = self._options
        about = {"run": self._run, "source": options.source, "context": self._context}
        return self._ask(kind, {**about, "now": time.time(), "settings": options.for_run, **body})

    def _ask(self, kind: str, body: dict[str, Any]) -> dict[str, Any]:
        redis = self._redis  # Waking it takes of the time that is left.
        question = Question(self._keys, kind, body, self._left, self._options.source)
        try:
            return question.answer(_execute(redis, question.commands())[-1])
        except InvalidInput as error:
            # The settings are the only part of a request that was not checked here.
            raise SettingsError(str(error)) from None

    def _send(self, commands: list[Command]) -> list[Any]:
        return _execute(self._redis, commands) if commands else []

    @property
    def _left(self) -> float:
        return max(0.01, self._until - time.monotonic())

    @cached_property
    def _redis(self) -> Redis:
        options = self._options
        if options.wakes and not wake(options.data_dir, self._left):
            raise Unavailable("the local stack is still starting")
        url = options.url or addresses.running_redis_url(options.data_dir)
        try:
            return Redis.from_url(
                url,
                protocol=2,
                socket_timeout=None,
                retry=Retry(NoBackoff(), 0),
                **redis_tls_options(url),
            )
        except ValueError as error:
            raise SettingsError(f"setting url: {error}") from None


def _step_id(call: Call) -> str:
    return checked_name("the call's id", call.id or new_id())


def _execute(redis: Redis, commands: list[Command]) -> list[Any]:
    pipeline = redis.pipeline(transaction=False)
    for command in commands:
        pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
    return list(pipeline.execute())
