"""Controls: modes, pinned rules, and the hold-out with what it has shown."""

from fastapi import Response

from forewarn_shared.activity import comparison
from forewarn_shared.controls.document import MODES
from forewarn_shared.controls.rules import RULE_POLICIES, rule_from
from forewarn_shared.errors import InvalidInput
from forewarn_workers.activity.overview import impact
from forewarn_workers.operate import controls
from forewarn_workers.store.controls import list_experiments
from forewarn_workers.web.console.gate import Visiting, signed_in_router
from forewarn_workers.web.console.visit import Visit, url

router = signed_in_router()


@router.get("/controls")
async def controls_page(visit: Visiting) -> Response:
    return await _page(visit)


async def _page(visit: Visit, rule_problem: str | None = None) -> Response:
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
    async with visit.changing() as lease:
        if mode == "clear":
            await controls.clear_mode(lease, visit.actor, agent=agent, tool=tool)
        else:
            await controls.set_mode(lease, mode, visit.actor, agent=agent, tool=tool)
    now = "cleared" if mode == "clear" else f"now {mode}"
    notice = f"The mode of {controls.scope_in_words(agent, tool)} is {now}."
    return visit.done(notice, url("/controls"))


@router.post("/controls/rules")
async def add_rule(visit: Visiting) -> Response:
    written = {name: visit.fields.text(name).strip() for name in ("name", "advice", "policy")}
    when = [line for line in visit.fields.text("when").split("\n") if line.strip()]
    try:
        rule = rule_from({**written, "tool": visit.fields.text("pattern"), "when": when})
        async with visit.changing() as lease:
            done = await controls.add_rules(lease, [rule], visit.actor)
    except InvalidInput as error:
        return await _page(visit, str(error))
    return visit.done(f"The rule {rule.name} is {done[rule.name]}.", url("/controls"))


@router.post("/controls/rules/remove")
async def remove_rule(visit: Visiting) -> Response:
    name = visit.fields.text("name")
    async with visit.changing() as lease:
        await controls.remove_rule(lease, name, visit.actor)
    return visit.done(f"The rule {name} is removed.", url("/controls"))


@router.post("/controls/hold-out")
async def set_hold_out(visit: Visiting) -> Response:
    try:
        percent = float(visit.fields.text("percent"))
    except ValueError:
        raise InvalidInput("give the percentage of runs to hold out, as in 10") from None
    if not 0 <= percent < 100:
        raise InvalidInput("the percentage to hold out must be at least 0 and below 100")
    async with visit.changing() as lease:
        running = await controls.set_hold_out(lease, percent / 100, visit.actor)
    notice = f"{percent:g}% of new runs are held out." if running else "The hold-out has ended."
    return visit.done(notice, url("/controls"))
