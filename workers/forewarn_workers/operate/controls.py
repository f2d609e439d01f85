"""Modes, rules, the hold-out and pauses: how an operator steers live agents."""

import json
import time
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from forewarn_shared.controls.document import MODES, Experiment, Scope
from forewarn_shared.controls.rules import MOST_RULES, Rule, rule_from
from forewarn_shared.controls.values import unquoted
from forewarn_shared.errors import InvalidInput
from forewarn_shared.privacy.redaction import redact_text
from forewarn_shared.review import moment
from forewarn_shared.run.log import appending
from forewarn_shared.text import MAX_NAME, clean_text
from forewarn_shared.wire.events import encode_event, new_id
from forewarn_shared.wire.keys import Keys
from forewarn_shared.wire.schema import Decided, Event, decode_event, load_event
from forewarn_workers.feed.lease import Lease
from forewarn_workers.store import audit, controls, events, runs
from forewarn_workers.store.controls import Control, Kind, list_experiments
from forewarn_workers.store.database import Transaction

# Stores a control, audits the change and sends it to every replica.


Row = dict[str, Any]


async def record(
    lease: Lease, kind: Kind, name: str, body: Row | None, *, action: str, actor: str, details: Row
) -> None:
    """A `body` of `None` clears the control."""
    now = time.time()
    await controls.put(lease.tx, lease.name, kind, name, body, at=now, actor=actor)
    await audit.append(lease.tx, lease.name, at=now, action=action, actor=actor, details=details)
    lease.controls_changed = True


def described(control: Control) -> Row:
    when = moment(control.at).isoformat(timespec="seconds")
    return {**control.body, "set_at": when, "set_by": control.actor}


# Sets the mode of a namespace, an agent, a tool, or one agent's use of a tool.


# Every client holds them all.
_MOST_MODES = 1_000


async def list_modes(tx: Transaction, namespace: str) -> list[Row]:
    """Each has `mode`, `agent`, `tool`, `set_at` and `set_by`. The broadest comes first."""
    rows = [described(one) for one in await controls.standing(tx, namespace, "mode")]
    return sorted(rows, key=lambda row: (bool(row["tool"]), bool(row["agent"])))


async def set_mode(
    lease: Lease, mode: str, actor: str, *, agent: str | None = None, tool: str | None = None
) -> None:
    if mode not in MODES:
        raise InvalidInput(f"a mode is one of {', '.join(MODES)}, not {mode!r:.40}")
    scope, modes = _scope(agent, tool), (await controls.load(lease.tx, lease.name)).modes
    replaced = [one for one in modes if one.key == scope.key]
    if not replaced and len(modes) >= _MOST_MODES:
        raise InvalidInput(f"a namespace may have {_MOST_MODES:,} modes; clear one first")
    body = {"mode": mode, **scope._asdict()}
    details = {**body, "was": modes[replaced[0]] if replaced else None}
    for other in set(replaced) - {scope}:
        await _clear(lease, other, modes[other], actor)
    await record(
        lease, "mode", json.dumps(scope), body, action="mode_set", actor=actor, details=details
    )


async def clear_mode(
    lease: Lease, actor: str, *, agent: str | None = None, tool: str | None = None
) -> None:
    scope, modes = _scope(agent, tool), (await controls.load(lease.tx, lease.name)).modes
    if not (cleared := [one for one in modes if one.key == scope.key]):
        raise InvalidInput(f"no mode is set for {scope_in_words(agent, tool)}")
    for one in cleared:
        await _clear(lease, one, modes[one], actor)


async def _clear(lease: Lease, scope: Scope, was: str, actor: str) -> None:
    details = {**scope._asdict(), "was": was}
    await record(
        lease, "mode", json.dumps(scope), None, action="mode_cleared", actor=actor, details=details
    )


def scope_in_words(agent: str | None, tool: str | None) -> str:
    parts = [f"{what} {name}" for what, name in (("tool", tool), ("agent", agent)) if name]
    return " of ".join(parts) or "the whole namespace"


def _scope(agent: str | None, tool: str | None) -> Scope:
    agent, tool = (name and unquoted(clean_text(name)) for name in (agent, tool))
    for what, name in ("an agent", agent), ("a tool", tool):
        # An empty name, as from an unset shell variable, must not mean the whole namespace.
        if name is not None and not 0 < len(name) <= MAX_NAME:
            raise InvalidInput(f"the name of {what} must have 1 to {MAX_NAME} characters")
        if name is not None and "*" in name:
            raise InvalidInput(f"a mode takes the exact name of {what}, not a pattern")
    return Scope(agent, tool)


# Adds, lists and removes a namespace's rules.


async def list_rules(tx: Transaction, namespace: str) -> list[Row]:
    """Each has the fields of its `Rule`, with `id`, `hits`, `blocked`, `set_at` and `set_by`.

    `in_force` is `yes`, `no` or `in part`: in the modes `shadow` and `off` a rule does nothing.
    """
    stored = await controls.standing(tx, namespace, "rule")
    ids = [rule_from(one.body).id for one in stored]
    hits = await controls.hits(tx, namespace, ids)
    whole = await controls.load(tx, namespace)
    return [
        {**described(one), "id": id_, **hits.get(id_, {"hits": 0, "blocked": 0})}
        | {"in_force": whole.in_force(rule_from(one.body))}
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
            details = _audited(rule) | ({"was": _in_words(old)} if old else {})
            body, action = rule.as_dict(), f"rule_{what}"
            await record(
                lease, "rule", rule.name, body, action=action, actor=actor, details=details
            )
    return done


async def remove_rule(lease: Lease, name: str, actor: str) -> None:
    rules = (await controls.load(lease.tx, lease.name)).rules
    if (rule := next((one for one in rules if one.name == name), None)) is None:
        raise InvalidInput(f"namespace {lease.name} has no rule {name:.64}")
    await record(
        lease, "rule", name, None, action="rule_removed", actor=actor, details=_audited(rule)
    )


def _audited(rule: Rule) -> Row:
    said = rule.as_dict()
    return {"rule": said.pop("name"), **said}


def _in_words(rule: Rule) -> str:
    return f"{rule.policy} {rule.trigger}: {rule.advice}"


# Starts and ends the experiments that hold a share of runs out in shadow.


async def set_hold_out(lease: Lease, share: float, actor: str) -> Experiment | None:
    """Returns the experiment that now runs. A share of 0 ends it, and another starts anew."""
    if not 0 <= share < 1:
        raise InvalidInput("the share to hold out must be at least 0 and below 1, as in 0.1")
    now, experiments = time.time(), await list_experiments(lease.tx, lease.name)
    if experiments and experiments[0].ended_at is None and experiments[0].share == share:
        return experiments[0]
    for one in experiments:
        if one.ended_at is None:
            await _save(lease, replace(one, ended_at=now), "hold_out_ended", actor)
    if not share:
        return None
    started = Experiment(new_id()[:12], share, now)
    await _save(lease, started, "hold_out_started", actor)
    return started


async def _save(lease: Lease, experiment: Experiment, action: str, actor: str) -> None:
    body, details = vars(experiment), {"experiment": experiment.id, "share": experiment.share}
    await record(
        lease, "experiment", experiment.id, body, action=action, actor=actor, details=details
    )


# Lifts the pause of a live run.


async def interruptions(tx: Transaction, namespace: str, run: str) -> list[Decided]:
    """The pauses and stops that hold the run now: the latest of each source that is in it."""
    return _holding(await _history(tx, namespace, run))


async def _history(tx: Transaction, namespace: str, run: str) -> list[Event]:
    bodies = await runs.event_bodies(tx, namespace, run, ["decision", "resumed"])
    return [load_event(json.loads(body)) for body in bodies]


def _holding(history: list[Event]) -> list[Decided]:
    latest: dict[str, Decided] = {}
    for event in history:
        if isinstance(event, Decided) and event.enforced:
            latest[event.source] = event
        else:
            latest.pop(event.source, None)
    return list(latest.values())


async def resume_run(lease: Lease, run: str, actor: str) -> None:
    tx, name, services = lease.tx, lease.name, lease.services
    history = await _history(tx, name, run)
    held_by = _holding(history)
    if not (pauses := [one for one in held_by if one.action == "pause"]):
        if held_by:
            raise InvalidInput(f"run {run} was stopped, and only a pause can be lifted")
        if not await runs.exists(tx, name, run):
            raise InvalidInput(f"namespace {name} has no run {run:.200}")
        raise InvalidInput(f"run {run} is not paused")
    now, keys = time.time(), Keys(name)
    for pause in pauses:
        # Right after the pause by the run's own clock, so that it sorts before any later one.
        place = {"at": pause.at, "index": pause.index}
        data = encode_event("resumed", source=pause.source, run=run, subject=pause.subject, **place)
        await events.insert(tx, name, [decode_event(data)])
        # Before the commit: if Redis is away, the run still shows as paused and can be resumed.
        if await services.redis.exists(keys.run_log(run, pause.source)):
            for command in appending(keys, run, pause.source, data):
                await services.redis.execute_command(*command)  # type: ignore[no-untyped-call]
    # Every pause so far, as several processes of one source may each be held by their own.
    steps = [one.step for one in history if isinstance(one, Decided) and one.action == "pause"]
    await services.tell_run(name, run, {"kind": "resume", "steps": steps})
    await audit.append(tx, name, at=now, action="run_resumed", actor=actor, run=run)
