"""What people decide about a lesson. Each ruling is audited, and reaches every replica."""

import time
from typing import Any, get_args

from forewarn_shared.errors import InvalidInput
from forewarn_shared.hashing import from_hex, to_hex
from forewarn_shared.lessons.causes import CauseEvidence
from forewarn_shared.lessons.evidence import LessonEvidence, Removal, is_operator
from forewarn_shared.lessons.serving import fix_id, is_firm, why_withheld, wording_id
from forewarn_shared.privacy.redaction import redact_text
from forewarn_shared.review import DAY
from forewarn_workers.feed.lease import Lease
from forewarn_workers.store import audit, causes, lessons, links
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Namespace

_LONGEST_FIX = 1_000
# Or an agent could keep a lesson silent by marking it again after every failure.
_MARKS_A_DAY = 3


async def find_lesson(tx: Transaction, namespace: Namespace, lesson_id: str) -> LessonEvidence:
    """The id may be that of a cause, on which an operator rules as on a lesson."""
    try:
        wanted = from_hex(lesson_id) if len(lesson_id) == 16 else None
    except ValueError:
        wanted = None
    wanted = None if wanted is None else await lessons.current_id(tx, namespace.name, wanted)
    signature = None if wanted is None else await lessons.signature_of(tx, namespace.name, wanted)
    for lesson in [] if signature is None else await lessons.evidence(tx, namespace, [signature]):
        if wanted in lesson.members:
            return lesson
    if wanted is not None and (found := await causes.evidence(tx, namespace, [wanted])):
        return found[wanted]
    raise InvalidInput(f"namespace {namespace.name} has no lesson {lesson_id[:40]}")


class Rulings:
    def __init__(self, lease: Lease, lesson: LessonEvidence, actor: str) -> None:
        self._lease, self.lesson, self._actor = lease, lesson, actor

    async def pin(self) -> None:
        await self.rule("lesson_pinned", pinned=True, removed_as=None, removed_at=None)

    async def mark(self, why: Removal) -> None:
        """An agent's word, which holds only until the step fails again."""
        lease, lesson, source, now = self._lease, self.lesson, self._actor, time.time()
        if is_operator(source):
            raise InvalidInput(f"{source} is an operator's name; use `forewarn lessons retire`")
        if isinstance(lesson, CauseEvidence):
            raise InvalidInput("only an operator can retire a cause")
        if is_firm(lesson):
            raise InvalidInput("only an operator can retire a lesson that is pinned or severe")
        # It is not served anyway, and the mark would replace a ruling, or empty the quarantine.
        if why_withheld(lesson) is not None:
            return
        trail = await audit.search(lease.tx, lease.name, lesson=lesson.id, source=source)
        if sum(row.actor == source and row.at > now - DAY for row in trail) >= _MARKS_A_DAY:
            raise InvalidInput(
                f"this lesson has come back after {_MARKS_A_DAY} marks by {source} in a day; "
                "an operator can retire it with `forewarn lessons retire`"
            )
        await self.retire(why)

    async def retire(self, why: Removal) -> None:
        # A client's clock may be ahead of ours.
        at = max(time.time(), self.lesson.last_seen)
        await self.rule(f"lesson_{why}", removed_as=why, removed_at=at, removed_by=self._actor)

    async def restore(self) -> None:
        """Undoes the latest ruling: a retirement, which a pin outlasts, or else the pin."""
        is_removed = why_withheld(self.lesson) in get_args(Removal)
        unpinned = {} if is_removed else {"pinned": None}
        await self.rule("lesson_restored", removed_as=None, removed_at=None, **unpinned)

    async def set_fix(self, text: str) -> None:
        if not 0 < len(text.strip()) <= _LONGEST_FIX:
            raise InvalidInput(f"a fix must have 1 to {_LONGEST_FIX:,} characters")
        await self.rule("fix_written", fix=redact_text(text.strip()))

    async def remove_fix(self) -> None:
        await self.rule("fix_removed", fix="", approved_fix=None)

    async def approve_fix(self, chosen: str | None) -> None:
        found = {to_hex(fix_id(fix)): fix for fix in self.lesson.fixes}
        if not found:
            raise InvalidInput("no fix has been mined for this lesson")
        if chosen is None and len(found) == 1:
            [chosen] = found
        if chosen not in found:
            raise InvalidInput(f"name one of this lesson's fixes: {', '.join(found)}")
        await self.rule("fix_approved", fix=None, approved_fix=fix_id(found[chosen]))

    async def reject_fix(self, chosen: str) -> None:
        rejected = [*(self.lesson.ruling.rejected_fixes or ()), from_hex(chosen)]
        await self.rule("fix_rejected", rejected_fixes=rejected)

    async def accept(self) -> None:
        """For the wording that is held now; another that trips later is held again."""
        await self.rule("lesson_accepted", accepted=wording_id(self.lesson), flagged=None)

    async def unmerge(self) -> None:
        members, lease = self.lesson.members, self._lease
        if len(members) == 1:
            raise InvalidInput("this lesson is not merged with another")
        await lease.serve(
            await links.set_roots(lease.tx, lease.name, {one: one for one in members})
        )
        await self.rule("lesson_unmerged")

    async def rule(self, action: str, **changes: Any) -> None:
        lease, lesson = self._lease, self.lesson
        if changes:
            await lessons.rule(lease.tx, lease.name, dict.fromkeys(lesson.members, changes))
        await audit.append(
            lease.tx,
            lease.name,
            at=time.time(),
            action=action,
            actor=self._actor,
            source=next(iter(lesson.sources)),
            lesson=lesson.id,
        )
        await lease.serve([lesson.signature])
        key = lesson.id if isinstance(lesson, CauseEvidence) else lesson.cause
        await lease.serve_causes([key] if key else [])
