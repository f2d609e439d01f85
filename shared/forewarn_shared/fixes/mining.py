"""Pairs each failing step with the later step that shows it working."""

from collections.abc import Sequence
from contextlib import suppress

from forewarn_shared.actions import Action
from forewarn_shared.fixes.changes import argument_change, shell_change, sql_change
from forewarn_shared.fixes.commands import (
    Pipeline,
    hides_more,
    pipelines_of,
    proves_program,
    sets_environment,
)
from forewarn_shared.fixes.hazards import hazard_of
from forewarn_shared.fixes.installs import installed, read_install
from forewarn_shared.fixes.preparations import Deed, find_deed, find_install
from forewarn_shared.fixes.steps import (
    MinedFix,
    Remedy,
    RunStep,
    missing_programs,
    recurs,
    telling_part,
)
from forewarn_shared.hashing import digest

# A fix rests only on the steps from `failed` to `worked`, which are at most this far apart.
WINDOW = 20
_LONGEST_TEXT = 240
_CHANGES = {"shell": shell_change, "sql": sql_change, "json": argument_change}


def mine_fixes(steps: Sequence[RunStep]) -> list[MinedFix]:
    """At most one fix for each failing step, in the order of those steps."""
    fixes = []
    for failed, step in enumerate(steps):
        if step.ok or step.action.tool is None:
            continue
        # Arguments can be nested too deeply to compare.
        with suppress(RecursionError):
            if fix := _fix_for(steps, failed):
                fixes.append(fix)
    return fixes


def _fix_for(steps: Sequence[RunStep], failed: int) -> MinedFix | None:
    action, failure = steps[failed].action, steps[failed].result
    error = telling_part(failure.text)
    programs = missing_programs(error)
    deeds: list[Deed] = []
    # Until the call fails in a new way, a deed can be credited without the error naming it.
    sure = True
    for position in range(failed + 1, min(failed + WINDOW + 1, len(steps))):
        step = steps[position]
        later = step.action
        lead = _lead_up(action, later)
        same_error = step.result.text == failure.text or recurs(failure, step.result)
        remedy = None
        if not step.ok:
            if lead is not None and same_error:
                # What was tried so far did not help, and the later failure takes over.
                return None
            sure = sure and lead is None
            continue
        if same_error and error:
            continue
        # A hidden exit status shows nothing working, though the step may have prepared the way.
        worked = step.result.kind == "success"
        if worked and lead is not None and not hides_more(action.call, later.call):
            deeds += _deeds(later, lead) if lead else []
            remedy = find_install(action, error, deeds, sure=sure)
            remedy = remedy or find_deed(action, error, deeds)
            return _finished(remedy, failed, position, error)
        if worked and any(proves_program(later.call, program) for program in programs):
            own = _deeds(later, pipelines_of(later.call))
            remedy = find_install(action, error, deeds + own, sure=True)
            remedy = remedy or find_deed(action, error, deeds + own)
            return _finished(remedy, failed, position, error)
        if worked and lead is None and (remedy := _change(action, later, error)):
            # With an install or a cure in between, the change may have had nothing to do with it.
            has_install = any(deed.pipeline and read_install(deed.pipeline) for deed in deeds)
            cured = has_install or find_deed(action, error, deeds)
            return None if cured else _finished(remedy, failed, position, error)
        if not later.read_only or sets_environment(later.call):
            deeds += _deeds(later, pipelines_of(later.call))
    return None


def _lead_up(failed: Action, later: Action) -> Sequence[Pipeline] | None:
    """If `later` makes the same call again: what it runs first. Otherwise `None`."""
    if later.tool != failed.tool:
        return None
    wanted = [one.words for one in pipelines_of(failed.call)]
    if not wanted:
        same = later.script == failed.script if failed.script else later.args == failed.args
        return () if same else None
    core = pipelines_of(later.call)
    for start in range(len(core) - len(wanted) + 1):
        if [one.words for one in core[start : start + len(wanted)]] == wanted:
            return core[:start]
    return None


def _deeds(action: Action, pipelines: Sequence[Pipeline]) -> list[Deed]:
    if action.language != "shell":
        return [] if action.tool is None else [Deed(action)]
    trimmed = [one.trim() for one in pipelines[:12]]
    return [Deed(action, *pair) for pair in zip(trimmed, [None, *trimmed], strict=False)]


def _change(failed: Action, later: Action, error: str) -> Remedy | None:
    rule = _CHANGES.get(failed.language)
    if rule is None or (later.tool, later.language) != (failed.tool, failed.language):
        return None
    text = None if hides_more(failed.call, later.call) else rule(failed, later, error)
    if not text:
        return None
    essence = text.lower() if failed.language == "sql" else text
    return Remedy(
        text, essence, later, "change", bool(installed(later.call) - installed(failed.call))
    )


def _finished(remedy: Remedy | None, failed: int, worked: int, error: str) -> MinedFix | None:
    if remedy is None or len(remedy.text) > _LONGEST_TEXT:
        return None
    key = digest("fix", remedy.essence)
    hazard = hazard_of(remedy.source.call, error)
    return MinedFix(failed, worked, remedy.text, key, hazard, remedy.kind, remedy.unexplained)
