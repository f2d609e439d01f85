"""Adds, lists and removes a namespace's rules."""

from collections.abc import Sequence
from dataclasses import replace

from forewarn_shared.controls.rules import MOST_RULES, Rule, rule_from
from forewarn_shared.errors import InvalidInput
from forewarn_shared.privacy.redaction import redact_text
from forewarn_workers.memory.lease import Lease
from forewarn_workers.steering.recording import Row, described, record
from forewarn_workers.store import controls
from forewarn_workers.store.database import Transaction


async def list_rules(tx: Transaction, namespace: str) -> list[Row]:
    """Each has the fields of its `Rule`, with `id`, `hits`, `blocked`, `set_at` and `set_by`."""
    stored = await controls.standing(tx, namespace, "rule")
    ids = [rule_from(one.body).id for one in stored]
    hits = await controls.hits(tx, namespace, ids)
    return [
        {**described(one), "id": id_, **hits.get(id_, {"hits": 0, "blocked": 0})}
        for one, id_ in zip(stored, ids, strict=True)
    ]


async def add_rules(lease: Lease, rules: Sequence[Rule], actor: str) -> dict[str, str]:
    """Says for each name whether its rule was `added`, `replaced` or `unchanged`."""
    known = {rule.name: rule for rule in (await controls.load(lease.tx, lease.name)).rules}
    if len(known.keys() | {rule.name for rule in rules}) > MOST_RULES:
        raise InvalidInput(f"a namespace may have {MOST_RULES} rules; remove some first")
    done = {}
    for written in rules:
        if "," in written.tool or "|" in written.tool:
            raise InvalidInput(
                f"rule {written.name}: tool is one name or glob; write a rule for each of several"
            )
        rule = rule_from(replace(written, advice=redact_text(written.advice)).as_dict())
        old = known.get(rule.name)
        done[rule.name] = what = "unchanged" if old == rule else "replaced" if old else "added"
        if old != rule:
            details = {"rule": rule.name, "tool": rule.tool, "policy": rule.policy}
            body, action = rule.as_dict(), f"rule_{what}"
            await record(
                lease, "rule", rule.name, body, action=action, actor=actor, details=details
            )
    return done


async def remove_rule(lease: Lease, name: str, actor: str) -> None:
    if all(one.name != name for one in await controls.standing(lease.tx, lease.name, "rule")):
        raise InvalidInput(f"namespace {lease.name} has no rule {name:.64}")
    await record(
        lease, "rule", name, None, action="rule_removed", actor=actor, details={"rule": name}
    )
