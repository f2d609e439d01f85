"""Finds what memory says about a step: in the cache if it can, else from a search replica."""

import time
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

from forewarn._core import Core
from forewarn._steering import controls_of, heard_by
from forewarn._waiting import Wait
from forewarn_shared.actions import Action, parse_call, parse_text
from forewarn_shared.controls.document import Stance
from forewarn_shared.controls.rules import with_rules
from forewarn_shared.errors import Unavailable
from forewarn_shared.facts.lessons import called_up, with_lessons
from forewarn_shared.privacy.outgoing import SafeCall
from forewarn_shared.recall import Found, recall
from forewarn_shared.requests import REVIEW_SETTINGS, PastStep, ReviewReply, ReviewRequest
from forewarn_shared.review import Findings, Status
from forewarn_shared.risk import RunHistory, review_call
from forewarn_shared.warning import with_trust


@dataclass(frozen=True)
class Answer:
    findings: Findings
    status: Status
    reason: str | None = None
    # The parsed call, where the lookup needed it, so that it is parsed only once.
    action: Action | None = None


def unchecked(reason: str | None) -> Answer:
    return Answer(Findings(), "unchecked", reason)


def not_reviewed(stance: Stance) -> Answer:
    return unchecked(stance.why_not_reviewed)


async def look_up(
    core: Core,
    wait: Wait,
    call: SafeCall,
    context: Mapping[str, str],
    history: RunHistory,
    recent: Iterable[PastStep],
    fixes_applied: set[int],
    subject: str | None = None,
) -> Answer:
    answer = await _remembered(core, wait, call, context, history, recent, fixes_applied, subject)
    if call.tool is None or not (controls := controls_of(core)).rules:
        return answer
    hit = controls.hit_by(call.tool, call.args or {})
    return (
        replace(answer, findings=with_rules(answer.findings, hit, core.clock())) if hit else answer
    )


async def _remembered(
    core: Core,
    wait: Wait,
    call: SafeCall,
    context: Mapping[str, str],
    history: RunHistory,
    recent: Iterable[PastStep],
    fixes_applied: set[int],
    subject: str | None,
) -> Answer:
    settings, now = core.settings, core.clock()
    deadline = time.monotonic() + settings.deadline
    cache = core.link.cache
    if call.tool is not None and cache is not None:
        await wait(cache.tried, settings.deadline)
        if cache.usable:
            status, reason = cache.status()
            if status == "unchecked" or (replica := cache.replica) is None:
                return unchecked(reason)
            action = parse_call(call.tool, call.args or {}, context)
            fixed = action.signature in fixes_applied
            findings = review_call(
                action, history, replica, now=now, settings=settings, fix_applied=fixed
            )
            return Answer(findings, status, reason, action)

    heard = heard_by(core)
    request = ReviewRequest(
        **call.fields,
        context=dict(context),
        history=[] if call.tool is None else list(recent),
        subject=subject,
        now=now,
        fixes_applied=sorted(fixes_applied),
        settings=settings.model_dump(include=set(REVIEW_SETTINGS)),
        controls=heard.controls.tag,
    )
    try:
        left = max(0.001, deadline - time.monotonic())
        reply = ReviewReply(**await core.ask(wait, "review", request.model_dump(), left))
        heard.take(reply.controls)
        return Answer(reply.findings, reply.status, reply.reason)
    except Unavailable as error:
        problem = str(error)

    # Without a search replica, prose can still be matched word for word.
    if call.action is None or cache is None or (replica := cache.replica) is None:
        return unchecked(problem)
    status, reason = cache.status()
    if status == "unchecked":
        return unchecked(reason)
    memory = replica.memory(parse_text(call.action).signature)
    findings = recall([] if memory is None else [Found(memory)], now=now, settings=settings)
    stated = [(fact, 1.0) for fact in called_up(replica.facts.lessons(), call.action)]
    findings = with_lessons(findings, stated, now=now, settings=settings)
    findings = with_trust(findings, replica, now)
    status = "degraded" if status == "checked" else status
    return Answer(findings, status, f"only exact wording was matched: {problem}")
