"""One hook call's exchange with Redis."""

import json
import time
from functools import cached_property
from typing import Any

from redis import Redis
from redis.backoff import NoBackoff
from redis.retry import Retry

from forewarn.integrations.claude_code._input import HookInput
from forewarn.integrations.claude_code._known import Known
from forewarn.integrations.claude_code._options import Options
from forewarn_shared import addresses
from forewarn_shared.addresses import redis_tls_options
from forewarn_shared.errors import InvalidInput, SettingsError
from forewarn_shared.privacy.outgoing import Outgoing, SafeCall
from forewarn_shared.run.log import Command, appending, mark_of
from forewarn_shared.wire.asking import Question
from forewarn_shared.wire.events import EVENT_FIELD, JUST_NOW, SKEW_FIELD, encode_event, new_id
from forewarn_shared.wire.keys import NAMESPACES, Keys

_OUTGOING = Outgoing(None, {})
_LONGEST_SPEECH = 32_000
# Of the deadline, what is kept for the answer's way back.
_RETURN_SHARE = 0.1


class Session:
    def __init__(self, options: Options, hook: HookInput, known: Known) -> None:
        self._options, self._hook, self._keys = options, hook, Keys(options.namespace)
        self._known = known
        self._until = time.monotonic() + options.deadline * (1 - _RETURN_SHARE)
        self._id = new_id()

    @cached_property
    def _redis(self) -> Redis:
        return _connect(self._options)

    def ping(self) -> None:
        """Also fetches the rules, so that they bind the session's first call whatever happens."""
        self._ask("ping", {})
        reply = self._ask("review", {"now": 0, "controls": self._known.tag})
        self._known.take(reply["controls"])

    def is_served(self) -> bool:
        return bool(self._redis.exists(self._keys.head))

    def user_spoke(self) -> None:
        text = _OUTGOING.text(self._hook.fields.get("prompt"), _LONGEST_SPEECH)
        self._send(self._opening(text) or self._publishing("user", text=text))

    def review(self) -> dict[str, Any]:
        hook, options, known = self._hook, self._options, self._known
        args = hook.fields.get("tool_input")
        body = {"run": hook.run, "source": options.source, "step": hook.step, "now": time.time()}
        body |= {"tool": hook.tool, "settings": options.for_run}
        try:
            call = _OUTGOING.call(None, hook.tool, args)
            body |= {
                **call.fields,
                "mark": self._mark(call),
                "script": _OUTGOING.script(call, args),
            }
        except InvalidInput as error:
            body["unreadable"] = str(error)
        self._send(self._opening())
        while True:  # Again only if the rules have changed, and never beyond the deadline.
            hits = controls.hit_by(hook.tool, args) if (controls := known.controls) else []
            body |= {"controls": known.tag, "hits": {rule.name: doubt for rule, doubt in hits}}
            reply = self._ask("run_review", body)
            known.take(reply["controls"])
            if not reply.get("again"):
                return reply

    def step_ended(self) -> None:
        hook, keys = self._hook, self._keys
        if (result := self._result()) is None:
            return
        fields, mark = result
        [warned] = self._send([("GET", keys.step_note(hook.run, self._options.source, hook.step))])
        step = self._publishing("step", mark, **fields, **json.loads(warned or "{}"))
        unsent = self._known.unsent()
        late: list[Command] = [
            ("XADD", keys.events, "*", EVENT_FIELD, one) for one in unsent.values()
        ]
        self._send(self._opening() + late + step)
        for path in unsent:
            path.unlink(missing_ok=True)

    def keep_result(self) -> None:
        """For a later call to send. If it got through after all, its id makes it count once."""
        if (result := self._result()) is not None:
            self._known.keep(self._event("step", **result[0]))

    def _result(self) -> tuple[dict[str, Any], int] | None:
        """The fields of the step's event, and its call's mark."""
        hook = self._hook
        if (result := hook.result()) is None:
            return None
        call = _OUTGOING.call(None, hook.tool, hook.fields.get("tool_input"))
        output = _OUTGOING.text(result[1], withheld=call.withheld)
        fields = {
            "id": self._id,
            "step": hook.step,
            **call.fields,
            "ok": result[0],
            "output": output,
        }
        return fields, self._mark(call)

    def _mark(self, call: SafeCall) -> int:
        return mark_of(call.withheld, self._known.key) if call.withheld else 0

    def _opening(self, goal: str = "") -> list[Command]:
        """Starts the run, unless it has a log already."""
        hook, source = self._hook, self._options.source
        if self._redis.exists(self._keys.run_log(hook.run, source)):
            return []
        fields = {"agent": self._agent, "parent": hook.parent, "drift": self._monitoring()}
        return self._publishing("run_started", goal=goal, **fields)

    @property
    def _agent(self) -> str:
        return _OUTGOING.label(self._hook.fields.get("agent_type") or self._options.source)

    def _monitoring(self) -> dict[str, Any] | None:
        if not self._options.drift:
            return None
        # Slow to import, and so only once a run, and only with drift on.
        from forewarn_shared.drift.topology import load_topology
        from forewarn_shared.settings import load_settings

        settings = load_settings(None, {}, **self._options.drift)
        topology = load_topology(settings)
        monitoring = topology.monitoring(self._agent, settings) if topology else None
        return monitoring.published(_OUTGOING.text) if monitoring else None

    def _event(self, kind: str, /, **fields: Any) -> bytes:
        fields["watched"] = self._agent if self._options.drift else None
        source = self._options.source
        return encode_event(kind, at=time.time(), source=source, run=self._hook.run, **fields)

    def _publishing(self, kind: str, mark: int = 0, /, **fields: Any) -> list[Command]:
        keys, run, source = self._keys, self._hook.run, self._options.source
        event = self._event(kind, **fields)
        return [
            ("SADD", NAMESPACES, keys.namespace),
            ("XADD", keys.events, "*", EVENT_FIELD, event, SKEW_FIELD, JUST_NOW),
            *appending(keys, run, source, event, mark=mark),
        ]

    def _ask(self, kind: str, body: dict[str, Any]) -> dict[str, Any]:
        left = max(0.01, self._until - time.monotonic())
        question = Question(self._keys, kind, body, left, self._options.source)
        try:
            return question.answer(self._send(question.commands())[-1])
        except InvalidInput as error:
            # The settings are the only part of a request that was not checked here.
            raise SettingsError(str(error)) from None

    def _send(self, commands: list[Command]) -> list[Any]:
        pipeline = self._redis.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)  # type: ignore[no-untyped-call]
        return list(pipeline.execute())


def _connect(options: Options) -> Redis:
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
