"""Answers `run_review`: all that `Run.before_step` does, for a caller that keeps no state."""

import asyncio
from typing import Any

from pydantic import ValidationError
from redis.asyncio import Redis

from forewarn_shared.actions import parse_call
from forewarn_shared.controls.hold_out import family_of
from forewarn_shared.controls.modes import policy_of
from forewarn_shared.controls.rules import with_rules
from forewarn_shared.errors import InvalidInput, SettingsError
from forewarn_shared.held.log import Command, is_run_setting
from forewarn_shared.held.requests import RunReviewReply, RunReviewRequest
from forewarn_shared.keys import Keys
from forewarn_shared.loops.settings import LoopSettings
from forewarn_shared.policy import enforces_loops
from forewarn_shared.replica import Replica
from forewarn_shared.requests import REVIEW_SETTINGS, ReviewReply, ReviewRequest
from forewarn_shared.review import Findings
from forewarn_shared.risk import review_call
from forewarn_shared.settings import Settings, load_settings
from forewarn_workers.answering import Handler
from forewarn_workers.held.following import Follower, Followers
from forewarn_workers.held.notes import Asked
from forewarn_workers.held.nudges import news_for
from forewarn_workers.held.replying import Given, answer, consequences, noting
from forewarn_workers.held.run import HeldRun
from forewarn_workers.search.following import Indexes

_MOST_ANCESTORS = 8


class RunReviewer:
    def __init__(self, redis: Redis, indexes: Indexes, review_prose: Handler) -> None:
        """`review_prose` answers the plain `review` request."""
        self._redis, self._indexes, self._review_prose = redis, indexes, review_prose
        self._followers = Followers(redis)

    async def on_review(self, name: str, body: dict[str, Any]) -> dict[str, Any]:
        request, settings = _read(body)
        # Shielded: a long log that outlasts this request is then ready for the next one.
        late = asyncio.Event()
        try:
            reply = await asyncio.shield(self._answer(Keys(name), request, settings, late))
        finally:
            late.set()
        return reply.model_dump(mode="json")

    async def _answer(
        self, keys: Keys, request: RunReviewRequest, settings: Settings, late: asyncio.Event
    ) -> RunReviewReply:
        follower = self._followers.of(keys.held(request.run, request.source))
        loops = LoopSettings(
            **{name: getattr(settings, name) for name in LoopSettings.model_fields}
        )
        async with follower.lock:
            replica = (await self._indexes.current(keys.namespace)).replica
            controls, agent, family = replica.controls, None, None
            if controls.modes or controls.experiment:
                run = await follower.current(loops)
                agent, family = run.agent, await self._family(keys, request, run, loops)
            stance = controls.stance(
                [agent or request.source, request.source], request.tool, family
            )
            if stance.mode is not None:
                settings = settings.model_copy(update={"policy": policy_of(stance.mode)})
            if settings.policy == "record_only":
                return RunReviewReply(
                    findings=Findings(),
                    status="unchecked",
                    reason=stance.why_not_reviewed,
                    policy=settings.policy,
                )
            asked = Asked(
                **request.model_dump(include={"step", "tool", "args", "action"}),
                at=request.now,
                enforced=enforces_loops(settings),
                agent=agent,
                family=family,
            )
            await self._send(noting(keys, request, asked))
            run = await follower.current(loops)
            found, signature = await self._look_up(keys.namespace, replica, run, request, settings)
            news = await news_for(self._redis, keys.run(request.run), run)
            reply, lines = answer(run, request, found, news.nudge, settings)
            # An answer that nobody waited for has told the run nothing.
            if not late.is_set():
                given = Given(reply, lines, signature, stance, settings, news.heard)
                await self._send(consequences(keys, run, request, given))
        return reply

    async def _family(
        self, keys: Keys, request: RunReviewRequest, run: HeldRun, loops: LoopSettings
    ) -> str:
        """That of the run's eldest ancestor, as far as their logs tell."""
        name = request.run
        for _ in range(_MOST_ANCESTORS):
            if run.family or run.parent is None:
                break
            # Not the parent's own follower, whose lock a cycle of parents would wait on for ever.
            name = run.parent
            run = await Follower(self._redis, keys.held(name, request.source)).current(loops)
        return run.family or family_of(name)

    async def _look_up(
        self,
        name: str,
        replica: Replica,
        run: HeldRun,
        request: RunReviewRequest,
        settings: Settings,
    ) -> tuple[ReviewReply, int | None]:
        """What memory says, and the signature of a tool call."""
        if request.tool is None:
            question = ReviewRequest(
                **request.model_dump(include={"action", "context", "subject", "now"}),
                settings=settings.model_dump(include=set(REVIEW_SETTINGS)),
            )
            return ReviewReply(**await self._review_prose(name, question.model_dump())), None
        action = await asyncio.to_thread(parse_call, request.tool, request.args, request.context)
        findings = await asyncio.to_thread(
            review_call,
            action,
            run.history,
            replica,
            now=request.now,
            settings=settings,
            fix_applied=action.signature in run.fixes_applied,
        )
        hit = replica.controls.hit_by(request.tool, request.args)
        findings = with_rules(findings, hit, request.now)
        return ReviewReply(findings=findings, status="checked"), action.signature

    async def _send(self, commands: list[Command]) -> None:
        pipeline = self._redis.pipeline(transaction=False)
        for command in commands:
            pipeline.execute_command(*command)
        await pipeline.execute()


def _read(body: dict[str, Any]) -> tuple[RunReviewRequest, Settings]:
    try:
        request = RunReviewRequest.model_validate(body)
        for name in request.settings:
            if not is_run_setting(name):
                raise InvalidInput(f"a run cannot choose the setting {name}")
        return request, load_settings(None, {}, **request.settings)
    except SettingsError as error:
        raise InvalidInput(str(error)) from None
    except ValidationError as error:
        problem = error.errors()[0]
        where = ".".join(map(str, problem["loc"])) or "the step"
        raise InvalidInput(f"{where}: {problem['msg']}") from None
