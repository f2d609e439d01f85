"""Controls: modes, pinned rules, and the hold-out with what it has shown."""

from functools import partial

from fastapi import Response

from forewarn_shared.activity import comparison
from forewarn_shared.controls.document import MODES
from forewarn_shared.controls.rules import RULE_POLICIES, Rule, rule_from
from forewarn_shared.errors import InvalidInput
from forewarn_workers.activity.overview import impact
from forewarn_workers.feed.lease import Lease
from forewarn_workers.operate import controls
from forewarn_workers.operate.trying import RuleTrial, try_rule, without_secrets
from forewarn_workers.store.controls import list_experiments
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import Visit, url

router = signed_in_router()

_RULE_FIELDS = ("name", "pattern", "policy", "when", "advice", "sample")


@router.get("/controls")
async def controls_page(visit: Visiting) -> Response:
    return await _page(visit)


async def _page(visit: Visit, rule_problem: str | None = None) -> Response:
    trial = None
    if "trying" in visit.fields:
        try:
            trial = await _trial(visit)
        except InvalidInput as error:
            rule_problem = str(error)
    async with visit.reading() as (tx, _):
        standing = await controls.list_modes(tx, visit.name)
        pinned = await controls.list_rules(tx, visit.name)
        experiments = await list_experiments(tx, visit.name)
    shown = await impact(visit.caller.services, visit.name) if experiments else None
    narrower = [one for one in standing if one["agent"] or one["tool"]]
    return visit.page(
        "controls",
        422 if rule_problem else 200,
        modes=MODES,
        mode=next((one for one in standing if one not in narrower), None),
        narrower=narrower,
        rules=pinned,
        policies=RULE_POLICIES,
        rule_problem=rule_problem,
        trial=trial,
        experiment=next(iter(experiments), None),
        impact=shown,
        impact_table=shown and comparison.table(shown),
    )


@router.post("/controls/mode")
async def set_mode(visit: Visiting) -> Response:
    mode = visit.fields.choice("mode", (*MODES, "clear"))
    agent, tool = (visit.fields.text(name) or None for name in ("agent", "tool"))
    if "narrower" in visit.fields and not (agent or tool):
        raise InvalidInput("name an agent, a tool or both")
    change = controls.clear_mode if mode == "clear" else partial(controls.set_mode, mode=mode)
    await visit.change(partial(change, actor=visit.actor, agent=agent, tool=tool))
    now = "cleared" if mode == "clear" else f"now {mode}"
    notice = f"The mode of {controls.scope_in_words(agent, tool)} is {now}."
    return visit.done(notice, url("/controls"))


def _rule(visit: Visit) -> Rule:
    written = {name: visit.fields.text(name).strip() for name in ("name", "advice", "policy")}
    when = [line for line in visit.fields.text("when").split("\n") if line.strip()]
    if "trying" in visit.fields:
        # It can be tried before it has a name or advice.
        written = {"name": "unnamed", "advice": "none", "policy": "warn"} | {
            name: text for name, text in written.items() if text
        }
    return rule_from({**written, "tool": visit.fields.text("pattern"), "when": when})


async def _trial(visit: Visit) -> RuleTrial:
    async with visit.reading() as (tx, _):
        return await try_rule(tx, visit.name, _rule(visit), visit.fields.text("sample"))


@router.post("/controls/rules")
async def add_rule(visit: Visiting) -> Response:
    if "trying" in visit.fields:
        typed = {name: visit.fields.text(name) for name in _RULE_FIELDS}
        typed["sample"] = without_secrets(typed["sample"])
        return visit.as_query("/controls", **typed, trying="1") or await _page(visit)
    try:
        rule = _rule(visit)
        done = await visit.change(lambda lease: controls.add_rules(lease, [rule], visit.actor))
    except InvalidInput as error:
        return await _page(visit, str(error))
    return visit.done(f"The rule {rule.name} is {done[rule.name]}.", url("/controls"))


@router.post("/controls/rules/remove")
async def remove_rule(visit: Visiting) -> Response:
    name = visit.fields.text("name")

    async def remove(lease: Lease) -> None:
        for rule in await controls.list_rules(lease.tx, lease.name):
            if rule["name"] == name:
                visit.require_unchanged("the rule", rule["set_at"], rule["when"], rule["policy"])
        await controls.remove_rule(lease, name, visit.actor)

    await visit.change(remove)
    return visit.done(f"The rule {name} is removed.", url("/controls"))


@router.post("/controls/hold-out")
async def set_hold_out(visit: Visiting) -> Response:
    try:
        percent = float(visit.fields.text("percent"))
    except ValueError:
        raise InvalidInput("give the percentage of runs to hold out, as in 10") from None
    if not 0 <= percent < 100:
        raise InvalidInput("the percentage to hold out must be at least 0 and below 100")

    async def hold_out(lease: Lease) -> None:
        await controls.set_hold_out(lease, percent / 100, visit.actor)

    await visit.change(hold_out)
    notice = f"{percent:g}% of new runs are held out." if percent else "The hold-out has ended."
    return visit.done(notice, url("/controls"))
