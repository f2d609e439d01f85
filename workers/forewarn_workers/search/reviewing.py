"""Reviews for clients that cannot do it themselves: prose, and calls from those with no cache."""

import asyncio
import json
import re
from functools import lru_cache
from typing import Any

from forewarn_shared.actions import parse_text
from forewarn_shared.causes import Cause
from forewarn_shared.facts.shelf import with_lessons
from forewarn_shared.lessons.memory import Memory
from forewarn_shared.lessons.warning import Found, recall, with_incident, with_trust
from forewarn_shared.privacy.outgoing import SafeCall
from forewarn_shared.review import Findings
from forewarn_shared.risk.citations import deliberate_memories
from forewarn_shared.risk.verdict import explain
from forewarn_shared.run.advice import (
    BriefingReply,
    BriefingRequest,
    briefing_items,
    checked_brief,
    remedies_for,
)
from forewarn_shared.run.proposal import Proposal
from forewarn_shared.run.state import RunState
from forewarn_shared.settings import Settings
from forewarn_shared.templates import fill_template
from forewarn_shared.wire.requests import REVIEW_SETTINGS, PastStep, ReviewReply, ReviewRequest
from forewarn_workers.embedders import Embedder
from forewarn_workers.meaning import Matcher
from forewarn_workers.search.facts import FactSearch
from forewarn_workers.search.following import Indexes
from forewarn_workers.search.index import SearchIndex

_CANDIDATES = 20
_MASK = re.compile(r"<[a-z]+>")


class Reviewer:
    def __init__(
        self, indexes: Indexes, embedder: Embedder, settings: Settings, facts: FactSearch
    ) -> None:
        self._indexes, self._embedder, self._settings = indexes, embedder, settings
        self._facts = facts
        self._settings_for = lru_cache(maxsize=256)(self._overridden)

    def _overridden(self, name: str, chosen: str) -> Settings:
        return Settings(**{**dict(self._settings), **json.loads(chosen), "namespace": name})

    async def on_review(self, name: str, body: dict[str, Any]) -> dict[str, Any]:
        request = ReviewRequest(**body)
        chosen = {key: value for key, value in request.settings.items() if key in REVIEW_SETTINGS}
        settings = self._settings_for(name, json.dumps(chosen))
        index = await self._indexes.current(name)
        controls = index.replica.controls.unless_known(request.controls)
        if request.tool is None and request.action is None:
            reply = ReviewReply(findings=Findings(), status="checked", controls=controls)
            return reply.model_dump(mode="json")
        review = self._review_prose if request.tool is None else _review_call
        findings = await asyncio.to_thread(review, request, index, settings)
        lacking = 0
        if request.action is not None:
            stated, lacking = await self._facts.lessons_for(
                name, index.replica.facts, request, settings
            )
            findings = with_lessons(findings, stated, now=request.now, settings=settings)
            findings = with_trust(findings, index.replica, request.now)
        reply = ReviewReply(findings=findings, status="checked", controls=controls)
        reply.remedies = remedies_for(index.replica.causes, request.context, request.remedies)
        if request.explain and (action := _proposal(request, request.context).action):
            causes = index.replica.causes.striking(action.call, request.context)
            reply.explained = explain(action, index.replica) | {"causes": list(map(_shown, causes))}
        if request.tool is None and (overdue := index.overdue() + lacking):
            reply.status = "degraded"
            reply.reason = f"{overdue} remembered actions still need vectors for this model"
        return reply.model_dump(mode="json")

    async def on_briefing(self, name: str, body: dict[str, Any]) -> dict[str, Any]:
        asked, replica = BriefingRequest(**body), (await self._indexes.current(name)).replica
        brief = checked_brief(asked.goal, asked.tools, asked.max_chars)
        items = briefing_items(replica.causes, brief, asked.context, asked.chosen)
        reply = BriefingReply(items=items, controls=replica.controls.unless_known(asked.controls))
        reply.remedies = remedies_for(replica.causes, asked.context, asked.remedies)
        return reply.model_dump(mode="json")

    def _review_prose(
        self, request: ReviewRequest, index: SearchIndex, settings: Settings
    ) -> Findings:
        text, matcher = request.action or "", Matcher(self._embedder, settings)
        near_misses: list[tuple[Memory, str]] = []
        action = parse_text(text, request.context)
        signature = action.signature
        matches = [Found(memory) for memory in deliberate_memories(action, index.replica)]
        if exact := index.replica.memory(signature):
            matches.append(Found(exact))
        most = max(_CANDIDATES, settings.retrieval_top_k)
        near = []
        if index.has_vectors:
            near = index.nearest(matcher.vectors([text])[0], most, matcher.floor)
        for memory, known, cosine in near:
            if memory.signature == signature:
                continue
            match = matcher.compare(known, text, cosine)
            if match.verdict == "same":
                matches.append(Found(memory, match.similarity, bool(_MASK.search(known))))
            elif match.verdict == "related":
                # A difference quotes both texts, and the served one may be only a template.
                may_quote = known == memory.trigger
                difference = match.difference if may_quote else match.aspect
                near_misses.append((memory, difference))
        findings = recall(
            matches,
            near_misses,
            action=action,
            subject=request.subject,
            replica=index.replica,
            now=request.now,
            settings=settings,
        )
        return with_incident(findings, action, index.replica, request.now)


def _shown(cause: Cause) -> dict[str, Any]:
    remedy = cause.remedy and fill_template(cause.remedy.text, {})
    about = {"id": cause.id, "kind": cause.kind, "runs": cause.runs}
    return about | {"error": cause.line, "remedy": remedy}


def _review_call(request: ReviewRequest, index: SearchIndex, settings: Settings) -> Findings:
    """The client keeps the run's state, and has sent its latest steps."""
    state = RunState(settings)
    for past in request.history:
        state.learn(_proposal(past, request.context), past.ok, past.output, past.at)
    step = _proposal(request, request.context)
    step.script, step.subject = request.script, request.subject
    return state.recall(step, index.replica, settings, request.now, request.fixes_applied)


def _proposal(call: PastStep | ReviewRequest, context: dict[str, str]) -> Proposal:
    return Proposal("", SafeCall(call.tool, call.args), context)
