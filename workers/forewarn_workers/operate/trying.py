"""Reads what an operator has typed as a call, and tries a rule that is not saved yet."""

import asyncio
import json
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

from forewarn_shared.actions.parsing import language_of, may_be_command
from forewarn_shared.activity.wording import call_text
from forewarn_shared.calls import read_call
from forewarn_shared.controls.rules import Hit, Rule
from forewarn_shared.controls.values import tool_key
from forewarn_shared.errors import InvalidInput
from forewarn_shared.privacy.redaction import redact_text, redact_value
from forewarn_shared.templates.slots import SLOT
from forewarn_shared.wire.schema import Step
from forewarn_workers.operate.explaining import call_arguments
from forewarn_workers.store import lessons, meetings, runs
from forewarn_workers.store.database import Transaction
from forewarn_workers.store.namespaces import Namespace

# The latest steps that are looked at, for the names of tools and for a rule's hits.
_RECENT = 2_000
_EXAMPLES = 10


@dataclass
class Meant:
    """A call, or without a `tool` an action in prose."""

    text: str
    tool: str | None = None
    args: dict[str, Any] = field(default_factory=dict)
    context: dict[str, str] = field(default_factory=dict)
    # How it differs from what was typed, or why it will find nothing.
    note: str = ""


def without_secrets(typed: str) -> str:
    """For a text that is about to stand in an address, and so in a browser's history."""
    try:
        value = json.loads(typed)
    except (ValueError, RecursionError):
        return redact_text(typed)
    redacted = redact_value(value)
    return typed if redacted == value else json.dumps(redacted, ensure_ascii=False)


async def readings(tx: Transaction, namespace: Namespace, text: str, tool: str) -> list[Meant]:
    """What may be meant, the likeliest first. The tools that agents really call decide."""
    if not (text := text.strip()):
        raise InvalidInput("type an action first")
    if taught := await lessons.worded_as(tx, namespace, text):
        for step in (one.step for one in await meetings.meetings(tx, namespace, taught, 1)):
            note = f"That is a lesson's template. This is the review of its call {call_text(step)}"
            call = step.get("tool"), step.get("args", {}), step.get("context", {})
            return [Meant(step.get("action", ""), *call, note)]
    recent = await runs.latest_steps(tx, namespace.name, _RECENT)
    found = _readings(text, tool, [one for one in recent if one.tool])
    if SLOT.search(text):
        found[0].note += " Agents send real values where this has masks such as <value>."
    return found


def _readings(text: str, tool: str, recent: Sequence[Step]) -> list[Meant]:
    by_use = Counter(one.tool for one in recent if one.tool)
    # Of two spellings, the commoner.
    known = {tool_key(name): name for name, _ in reversed(by_use.most_common())}
    first, _, rest = text.partition(" ")
    if tool_key(first.removesuffix(":")) in known and (first[-1] == ":" or rest.startswith("{")):
        # As the console's own pages show a call.
        tool, text = first.removesuffix(":"), rest
    if tool:
        name = tool if tool in by_use else known.get(tool_key(tool), tool)
        note = "" if name == tool else f"Agents call that tool {name}, so this is its review."
        if name not in by_use:
            note = f"No recent step is a call of {tool}."
            note += f" Agents call: {', '.join(list(known.values())[::-1][:12])}." * bool(known)
        return [Meant(text, name, _arguments(text, name, recent), note=note)]
    language = language_of(text)
    if language == "json":
        raise InvalidInput("these look like a call's arguments; name its tool too")
    if language == "prose" and not may_be_command(text):
        return [Meant(text)]
    wanted = "sql" if language == "sql" else "shell"
    runners = Counter(
        one.tool for one in recent if one.tool and read_call(one.tool, one.args).language == wanted
    )
    calls = [
        Meant(text, name, _arguments(text, name, recent), note=f"This is read as a call of {name}.")
        for name, _ in runners.most_common(3)
    ]
    return [Meant(text), *calls] if language == "prose" else [*calls, Meant(text)]


def _arguments(text: str, tool: str, recent: Sequence[Step]) -> dict[str, Any]:
    """Bare text goes under the name that the tool takes its command or statement by."""
    if (given := call_arguments(text)) != {"command": text}:
        return given
    names = (read_call(tool, one.args).script_name for one in recent if one.tool == tool)
    return {next(filter(None, names), "command"): text}


@dataclass
class RuleTrial:
    rule: Rule
    # `None` if no sample was given. The sample's arguments, and what the rule makes of them.
    sample: dict[str, Any] | None
    hit: Hit | None
    # The recent steps, those that are of its tool, and those that it hits.
    steps: int
    calls: int
    hits: list[tuple[Step, Hit]]
    tools: list[str]

    @property
    def examples(self) -> list[tuple[Step, Hit]]:
        return self.hits[:_EXAMPLES]

    @property
    def worked(self) -> int:
        return sum(step.ok for step, _ in self.hits)


async def try_rule(tx: Transaction, namespace: str, rule: Rule, sample: str) -> RuleTrial:
    """Stored calls are redacted and cut, so a rule may be unsure of one that it judges live."""
    recent = await runs.latest_steps(tx, namespace, _RECENT)
    calls = [(one.tool, one) for one in recent if one.tool and rule.applies_to(one.tool)]

    def judge() -> list[tuple[Step, Hit]]:
        judged = ((one, rule.hit_by(tool, one.args, redacted=True)) for tool, one in calls)
        return [(one, hit) for one, hit in judged if hit]

    tool = calls[0][0] if calls else rule.tool
    args = _arguments(sample.strip(), tool, recent) if sample.strip() else None
    hit = None if args is None else rule.hit_by(tool, args)
    tools = [name for name, _ in Counter(one.tool for one in recent).most_common(12) if name]
    return RuleTrial(
        rule, args, hit, len(recent), len(calls), await asyncio.to_thread(judge), tools
    )
