"""The six ways in, behind one interface, so that a test states a behaviour once for all of them."""

import asyncio
import contextlib
import time
from dataclasses import dataclass, field

import httpx2
import pytest
from pydantic import TypeAdapter

from forewarn import Guard, GuardrailError, StepWarning, SyncGuard
from forewarn.integrations.hook import _session
from forewarn.integrations.hook._command import respond
from forewarn.integrations.hook._handling import Handling
from forewarn.integrations.hook._options import read_options
from forewarn_shared.wire.events import new_id
from forewarn_workers.store import access
from forewarn_workers.web.access import Caller
from support import done

WAYS = ("guard", "sync", "no_cache", "hook", "http", "mcp")


def only(*names):
    """Runs a test that takes `way` through these ways alone."""
    return pytest.mark.parametrize("way", names, indirect=True)


@dataclass
class Seen:
    """What a review came to."""

    step_id: str
    blocked: bool
    # All that the model is given.
    prompt: str = ""
    decision: str = "continue"
    status: str | None = None
    warnings: list[StepWarning] = field(default_factory=list)
    held: bool = False

    @classmethod
    def of(cls, step_id, blocked, prompt, reply):
        warnings = TypeAdapter(list[StepWarning]).validate_python(reply.get("warnings", []))
        decision = reply.get("decision", {}).get("action", "continue")
        return cls(
            step_id,
            blocked,
            prompt,
            decision,
            reply.get("status"),
            warnings,
            bool(reply.get("hold")),
        )


class Way:
    def __init__(self, name, options, watcher, services, api):
        self.name, self.options, self.services, self.api = name, options, services, api
        self.opened = contextlib.AsyncExitStack()
        self.watcher, self._guards = watcher, {}

    async def start(
        self, goal="", *, agent=None, subject=None, parent=None, context=None, **settings
    ):
        """`parent` is a run from `start`. Every way takes `source`, `policy` and `on_loop`."""
        kind = {"hook": HookRun, "http": HttpRun, "mcp": McpRun}.get(self.name, ClientRun)
        run = kind(self, {"source": "coder", **settings})
        given = {"agent": agent, "subject": subject, "parent": parent, "context": context}
        await run.start(goal, **{name: value for name, value in given.items() if value})
        return run

    async def settle(self):
        """Waits until every next review sees all that has been reported or set."""
        guards = list(self._guards.values())
        for guard in guards:
            assert await done(guard.flush(30)) == 0
        for guard in guards or [self.watcher]:
            assert await done(guard.settle())

    async def guard(self, settings):
        if (key := repr(sorted(settings.items()))) not in self._guards:
            chosen = {**self.options, "cache": self.name != "no_cache", **settings}
            if self.name == "sync":
                self._guards[key] = self.opened.enter_context(SyncGuard(**chosen))
            else:
                self._guards[key] = await self.opened.enter_async_context(Guard(**chosen))
        return self._guards[key]


class Driven:
    """One run. Its `id` is the one under which its events are stored."""

    def __init__(self, way, settings):
        self.way, self.settings = way, settings

    async def step(self, tool, args, *, ok=True, output=""):
        """Reviews a call, and reports this result unless it was blocked or held."""
        seen = await self.review(tool, args)
        if not (seen.blocked or seen.held):
            await self.report(seen, ok=ok, output=output)
        return seen


class ClientRun(Driven):
    async def start(self, goal, parent=None, **more):
        guard = await self.way.guard(self.settings)
        self.run = guard.run(goal, parent=parent and parent.run, **more)
        self.id = self.run.run_id

    async def briefing(self):
        return (await done(self.run.briefing())).as_prompt()

    async def user(self, text):
        self.run.user(text)

    async def review(self, tool, args):
        try:
            review, blocked = await done(self.run.before_step(tool=tool, args=args)), False
        except GuardrailError as error:
            review, blocked = error.review, True
        verdict = review.decision.action, review.status, review.warnings, review.hold
        return Seen(review.step_id, blocked, review.as_prompt(), *verdict)

    async def report(self, seen, *, ok=True, output=""):
        hint = self.run.after_step(seen.step_id, ok=ok, output=output)
        return hint.as_prompt() if hint else ""


class HookRun(Driven):
    async def start(self, goal, agent=None, parent=None, subject=None, context=None):
        if set(context or ()) - {"repo"} or (parent and "agent_id" in parent.fields):
            pytest.skip("the hook has no context but the repository, and one level of sub-agents")
        self.fields, self.calls = {"session_id": new_id()}, {}
        if parent:
            self.fields = parent.fields | {"agent_id": new_id(), "agent_type": None}
        self.id = f"{parent.id}/{self.fields['agent_id']}" if parent else self.fields["session_id"]
        if agent:
            self.fields["agent_type"] = agent
        if context:
            # A folder stands for the repository of its name.
            patch = self.way.opened.enter_context(pytest.MonkeyPatch.context())
            patch.setattr(_session, "repository_of", str)
            self.fields["cwd"] = context["repo"]
        if subject:
            # The hook cannot name one, but it can join a run that a program has started.
            self.way.watcher.run(goal, run_id=self.id, subject=subject, context=context)
            assert await self.way.watcher.flush(30) == 0
        if not parent:
            await self.user(goal or "Go on")

    async def fire(self, event, **fields):
        given = {name: str(value) for name, value in (self.way.options | self.settings).items()}
        options = read_options(None, given, "claude-code")
        fields = {"hook_event_name": event, **self.fields, **fields}
        answer, self.problem = await asyncio.to_thread(respond, "claude-code", options, fields)
        assert "internal error" not in (self.problem or "")
        return answer.get("hookSpecificOutput", {})

    async def briefing(self):
        event = "SubagentStart" if "agent_id" in self.fields else "SessionStart"
        return (await self.fire(event)).get("additionalContext", "")

    async def user(self, text):
        await self.fire("UserPromptSubmit", prompt=text)

    async def review(self, tool, args):
        step_id, reply, heed = new_id(), {}, Handling._heed
        self.calls[step_id] = {"tool_name": tool, "tool_input": args, "tool_use_id": step_id}
        # Claude Code is given only words, so the figures are read on their way to becoming them.
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(Handling, "_heed", lambda own, got: reply.update(got) or heed(own, got))
            # The whole note, as in the other ways. The hook's own tests hold what it leaves out.
            patch.setattr(_session, "_NOTES_COME_WITH_THE_RESULT", False)
            said = await self.fire("PreToolUse", **self.calls[step_id])
        prompt = said.get("permissionDecisionReason") or said.get("additionalContext", "")
        blocked = "permissionDecision" in said and not reply.get("hold")
        return Seen.of(step_id, blocked, prompt, reply | reply.get("findings", {}))

    async def report(self, seen, *, ok=True, output=""):
        event, name = ("PostToolUse", "tool_response") if ok else ("PostToolUseFailure", "error")
        said = await self.fire(event, **self.calls[seen.step_id], **{name: output})
        return said.get("additionalContext", "")


class HttpRun(Driven):
    async def start(self, goal, parent=None, **more):
        way, source = self.way, self.settings.pop("source")
        async with way.services.database.transaction() as tx:
            key, token = await access.create(
                tx, way.options["namespace"], source, "agent", at=time.time(), actor="test"
            )
        headers = {"Authorization": f"Bearer {token}"}
        self.client = await way.opened.enter_async_context(
            httpx2.AsyncClient(
                base_url=f"{way.api}/v1", headers=headers, timeout=60, trust_env=False
            )
        )
        self.name, self.calls = new_id(), {}
        await self.send("run_started", goal=goal, parent=parent and parent.name, **more)
        self.id = Caller(way.services, key, None).run(self.name)

    async def send(self, kind, **fields):
        event = {"kind": kind, "run_id": self.name, **fields}
        response = await self.client.post("/events", json={"events": [event]})
        assert response.status_code == 202, response.text
        return response.json()

    async def briefing(self):
        body = {"run_id": self.name, "policy": self.settings.get("policy")}
        response = await self.client.post("/briefings", json=body)
        assert response.status_code == 200, response.text
        return response.json()["prompt"]

    async def user(self, text):
        await self.send("user", text=text)

    async def review(self, tool, args):
        call = {"tool": tool, "args": args}
        body = {"run_id": self.name, **call, **self.settings}
        response = await self.client.post("/reviews", json=body)
        assert response.status_code == 200, response.text
        reply = response.json()
        self.calls[reply["step_id"]] = call
        return Seen.of(reply["step_id"], reply["objection"] is not None, reply["prompt"], reply)

    async def report(self, seen, *, ok=True, output=""):
        call = self.calls[seen.step_id]
        receipt = await self.send("step", step_id=seen.step_id, ok=ok, output=output, **call)
        return "".join(one["prompt"] for one in receipt.get("hints", ()))


class McpRun(Driven):
    async def start(self, goal, context=None, **more):
        if more:
            pytest.skip("a run over MCP has no agent, subject or parent")
        # Slow to import, and so only for the tests that use it.
        from forewarn.integrations.mcp._server import build_server

        guard = await self.way.guard(self.settings)
        self.server = build_server(guard, one_client=False, release=False)
        # The server makes the id, at the first review.
        self.goal, self.id = goal, None
        if context:
            self.id = (await self.call("get_briefing", goal=goal, context=context))["run_id"]

    async def briefing(self):
        reply = await self.call("get_briefing", goal=self.goal, run_id=self.id)
        self.id = reply["run_id"]
        return reply["briefing"]

    async def call(self, name, **arguments):
        return (await self.server.call_tool(name, arguments)).structured_content

    async def user(self, text):
        pytest.skip("MCP is not told of the user's turns")

    async def review(self, tool, args):
        run = {"run_id": self.id} if self.id else {"goal": self.goal}
        reply = await self.call("review_step", tool=tool, args=args, **run)
        self.id = reply["run_id"]
        blocked = not (reply["proceed"] or reply.get("hold"))
        return Seen.of(reply["step_id"], blocked, reply.get("notes", ""), reply)

    async def report(self, seen, *, ok=True, output=""):
        reply = await self.call("report_step", step_id=seen.step_id, ok=ok, output=output)
        return reply.get("hint", "")
