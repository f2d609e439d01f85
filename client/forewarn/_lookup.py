"""Finds what memory and the operator say: in the cache if it can, else from a search replica."""

import asyncio
import contextlib
import time
import weakref
from collections.abc import Callable, Mapping
from typing import Any

from pydantic import BaseModel

from forewarn._core import Core, Kept
from forewarn._link.link import Link
from forewarn._link.waiting import OUTAGES, Wait
from forewarn._testing import stand_in
from forewarn_shared.actions import parse_text
from forewarn_shared.causes import scope_of
from forewarn_shared.controls.document import Controls, decode_controls
from forewarn_shared.errors import ForewarnError, Unavailable
from forewarn_shared.facts.fact import RENEW_EVERY
from forewarn_shared.facts.requests import Caller, FactRequest, Renew
from forewarn_shared.facts.shelf import called_up, with_lessons
from forewarn_shared.lessons.replica import Replica
from forewarn_shared.lessons.warning import Found, recall, with_trust
from forewarn_shared.review import Findings
from forewarn_shared.risk.citations import deliberate_memories
from forewarn_shared.run.advice import (
    Brief,
    Briefing,
    BriefingReply,
    BriefingRequest,
    Chosen,
    briefing_items,
    replica_of,
)
from forewarn_shared.run.proposal import Answer, Proposal, unchecked
from forewarn_shared.run.state import RunState
from forewarn_shared.wire.events import new_id
from forewarn_shared.wire.feed import Position
from forewarn_shared.wire.requests import (
    REVIEW_SETTINGS,
    Kind,
    PastStep,
    Remedies,
    ReviewReply,
    ReviewRequest,
)

# Puts questions about facts to the workers, and keeps lessons that are in use from fading.


def _body(verb: str, caller: Caller, arguments: BaseModel | None, request_id: str) -> Any:
    given = {} if arguments is None else arguments.model_dump()
    return FactRequest(id=request_id, verb=verb, caller=caller, arguments=given).model_dump()


async def ask_facts(
    core: Core,
    wait: Wait,
    verb: str,
    caller: Caller,
    arguments: BaseModel | None = None,
    *,
    request_id: str | None = None,
    timeout: float | None = None,
) -> Any:
    """Asks twice if need be, since a worker that dies takes the request with it."""
    kind: Kind = "fact_query" if verb == "query" else "facts"
    body = _body(verb, caller, arguments, request_id or new_id())
    timeout = timeout or core.settings.fact_timeout
    deadline = time.monotonic() + timeout
    try:
        reply = await core.ask(wait, kind, body, timeout / 2)
    except Unavailable:
        reply = await core.ask(wait, kind, body, max(0.001, deadline - time.monotonic()))
    if "position" in reply:
        core.saw(Position.parse(reply["position"]))
    return reply["result"]


def renew_cited(core: Core, findings: Findings, now: float) -> None:
    """Returns at once: a review never waits for this, and the next one tries again."""
    due = [
        warning.lesson_id
        for warning in findings.warnings
        if warning.from_fact and now - warning.last_seen.timestamp() >= RENEW_EVERY
    ]
    if not due or (core.renewing is not None and not core.renewing.done()):
        return
    settings, link = core.settings, core.link
    caller = Caller(source=core.source(), now=now, forget_below=settings.fact_forget_below)
    body = _body("renew", caller, Renew(ids=due), new_id())

    async def renew() -> None:
        with contextlib.suppress(*OUTAGES):
            await link.ask("facts", body, settings.fact_timeout)

    core.renewing = link.submit(renew())


_ASK_EVERY = 2.0
_MOST_SCOPES = 64

# Gives a run's latest steps, and the signatures of the calls whose fix it has applied.
Past = Callable[[], tuple[list[PastStep], list[int]]]


def controls_of(core: Core) -> Controls:
    """The latest that the guard knows of, however long it has been out of contact."""
    cache = core.link.cache
    replica = None if cache is None else cache.replica
    return core.controls if replica is None else replica.controls


async def await_controls(core: Core, wait: Wait, until: float) -> None:
    """For a step that is not looked up, which rules bind all the same."""
    if not await _has_cache(core, wait, until):
        with contextlib.suppress(Unavailable):
            _take(core, await core.ask(wait, "review", _for_controls(core), _left(until)))


def keep_asking(core: Core) -> None:
    """A guard with no replica hears of the controls only in replies, and may be getting none."""
    link = core.link
    if stand_in() is None and _has_no_replica(link) and core.asking is not link:
        core.asking = link
        link.submit(_ask_for_controls(weakref.ref(core), link))


async def look_up(
    core: Core,
    wait: Wait,
    step: Proposal,
    state: RunState,
    past: Past,
    subject: str | None,
    until: float,
) -> Answer:
    call, settings, now, cache = step.call, core.settings, core.clock(), core.link.cache
    assert call is not None
    if call.tool is not None and cache is not None and await _has_cache(core, wait, until):
        status, reason = cache.status()
        if status == "unchecked" or (replica := cache.replica) is None:
            return unchecked(reason)
        answer = Answer(state.recall(step, replica, settings, now), status, reason)
    else:
        history, fixes_applied = ([], []) if call.tool is None else past()
        request = ReviewRequest(
            **call.fields,
            context=dict(step.context),
            script=step.script,
            history=history,
            subject=subject,
            now=now,
            fixes_applied=fixes_applied,
            settings=settings.model_dump(include=set(REVIEW_SETTINGS)),
            controls=core.controls.tag,
            remedies=_remedies_tag(core, step.context),
        )
        try:
            reply = _take(core, await core.ask(wait, "review", request.model_dump(), _left(until)))
            _keep_remedies(core, step.context, reply.remedies)
            answer = Answer(reply.findings, reply.status, reply.reason)
        except Unavailable as error:
            keep_asking(core)
            answer = _word_for_word(core, step, str(error), now)
    renew_cited(core, answer.findings, now)
    return answer


async def look_up_briefing(
    core: Core,
    wait: Wait,
    brief: Brief,
    context: Mapping[str, str],
    chosen: Chosen | None,
    until: float,
) -> Briefing:
    """All of its items, whether or not the run may hear them."""
    cache = core.link.cache
    # Only a first briefing is chosen by the goal, which is costly to rid of secrets.
    brief = brief._replace(goal=core.outgoing.text(brief.goal) if chosen is None else "")
    if cache is not None and await _has_cache(core, wait, until):
        status, reason = cache.status()
        if status == "unchecked" or (replica := cache.replica) is None:
            return Briefing(status="unchecked", reason=reason)
        items = briefing_items(replica.causes, brief, context, chosen)
        return Briefing(items=items, status=status, reason=reason)
    request = BriefingRequest(
        **brief._asdict(),
        context=dict(context),
        chosen=chosen,
        controls=core.controls.tag,
        remedies=_remedies_tag(core, context),
    )
    try:
        body = await core.ask(wait, "briefing", request.model_dump(), _left(until))
    except Unavailable as error:
        return Briefing(status="unchecked", reason=str(error))
    if (reply := BriefingReply(**body)).controls is not None:
        core.controls = decode_controls(reply.controls)
    _keep_remedies(core, context, reply.remedies)
    return Briefing(items=reply.items)


def at_hand(core: Core, context: Mapping[str, str]) -> Replica | None:
    """What a hint can be looked up in without waiting."""
    if (cache := core.link.cache) is not None and cache.usable:
        return None if cache.status()[0] == "unchecked" else cache.replica
    kept = core.remedies.get(scope_of(context))
    fresh = kept and time.monotonic() - kept.confirmed_at <= core.settings.unchecked_after
    return kept.replica if kept and fresh else None


def _remedies_tag(core: Core, context: Mapping[str, str]) -> int | None:
    if (cache := core.link.cache) is not None and cache.usable:
        return None
    return kept.tag if (kept := core.remedies.get(scope_of(context))) else 0


def _keep_remedies(core: Core, context: Mapping[str, str], sent: Remedies | None) -> None:
    # The dict is replaced and never changed, as other threads read it.
    known, scope = dict(core.remedies), scope_of(context)
    kept = known.pop(scope, None)
    if sent is not None and sent.causes is not None:
        known[scope] = Kept(sent.tag, replica_of(sent.causes), time.monotonic())
    elif sent is not None and kept is not None and kept.tag == sent.tag:
        known[scope] = kept._replace(confirmed_at=time.monotonic())
    core.remedies = dict(list(known.items())[-_MOST_SCOPES:])


def _word_for_word(core: Core, step: Proposal, problem: str, now: float) -> Answer:
    """All that can be matched without a search replica."""
    settings, cache, prose = core.settings, core.link.cache, step.call.action if step.call else None
    if prose is None or cache is None or (replica := cache.replica) is None:
        return unchecked(problem)
    status, reason = cache.status()
    if status == "unchecked":
        return unchecked(reason)
    action = parse_text(prose, step.context)
    memories = (*deliberate_memories(action, replica), replica.memory(action.signature))
    found = [Found(memory) for memory in memories if memory]
    findings = recall(
        found, action=action, subject=step.subject, replica=replica, now=now, settings=settings
    )
    stated = [(fact, 1.0) for fact in called_up(replica.facts.lessons(), prose)]
    findings = with_lessons(findings, stated, now=now, settings=settings)
    findings = with_trust(findings, replica, now)
    status = "degraded" if status == "checked" else status
    return Answer(findings, status, f"only exact wording was matched: {problem}")


async def _has_cache(core: Core, wait: Wait, until: float) -> bool:
    if (cache := core.link.cache) is None:
        return False
    if cache.replica is None:
        # A large memory takes longer to load than a review may wait. Its rules take no time.
        keep_asking(core)
    await wait(cache.tried, _left(until))
    return cache.usable


def _has_no_replica(link: Link) -> bool:
    return link.cache is None or link.cache.replica is None


async def _ask_for_controls(guard: "weakref.ref[Core]", link: Link) -> None:
    # Weakly, as the link closes when its guard is let go of.
    while _has_no_replica(link) and (core := guard()) is not None:
        with contextlib.suppress(ForewarnError, *OUTAGES):
            _take(core, await link.ask("review", _for_controls(core), _ASK_EVERY))
        del core
        await asyncio.sleep(_ASK_EVERY)
    if (core := guard()) is not None:
        core.asking = None


def _for_controls(core: Core) -> dict[str, Any]:
    return ReviewRequest(now=0, controls=core.controls.tag).model_dump()


def _take(core: Core, body: dict[str, Any]) -> ReviewReply:
    reply = ReviewReply(**body)
    if reply.controls is not None:
        core.controls = decode_controls(reply.controls)
    return reply


def _left(until: float) -> float:
    return max(0.001, until - time.monotonic())
