"""Pairs each failing step with the later step that shows its cause gone."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from forewarn_shared.actions import Action
from forewarn_shared.fixes.arguments import argument_change, shape_change, value_lookup
from forewarn_shared.fixes.changes import respelling, shell_change
from forewarn_shared.fixes.commands import (
    Pipeline,
    hides_more,
    pipelines_of,
    proves_program,
    sets_environment,
)
from forewarn_shared.fixes.hazards import hazard_of
from forewarn_shared.fixes.installs import installed, read_install
from forewarn_shared.fixes.preparations import (
    Deed,
    find_deed,
    find_folder,
    find_install,
    find_task,
    find_variable,
    only_takes_notes,
)
from forewarn_shared.fixes.remedy import Remedy
from forewarn_shared.fixes.statements import sql_change, sql_lookup, unknown_name
from forewarn_shared.fixes.steps import (
    DENIAL,
    NEEDS_A_STEP,
    MinedFix,
    RunStep,
    Stumble,
    missing_programs,
    recurs,
    telling_part,
)
from forewarn_shared.fixes.switches import (
    program_change,
    runner_change,
    stated_change,
    tool_change,
)
from forewarn_shared.hashing import digest
from forewarn_shared.templates.slots import SLOT

# A fix rests only on the steps from `failed` to `worked`, which are at most this far apart.
WINDOW = 20
# Nothing but nearness ties another program or tool to the one that failed.
_NEAR = 3
_LONGEST_TEXT = 240


def mine_fixes(steps: Sequence[RunStep]) -> list[MinedFix]:
    """In the order of the failing steps."""
    fixes: list[MinedFix] = []
    for failed, step in enumerate(steps):
        if step.ok or step.action.tool is None or (failure := step.failure) is None:
            continue
        stumble = Stumble(step.action, telling_part(step.result.text), failure)
        # Arguments can be nested too deeply to compare.
        with suppress(RecursionError):
            found = _Search(step, stumble).through(steps[failed + 1 : failed + WINDOW + 1])
            for after, remedy in found:
                if fix := _finished(remedy, stumble, steps[failed : failed + after + 2], failed):
                    fixes.append(fix)
    return fixes


def _finished(
    remedy: Remedy, stumble: Stumble, steps: Sequence[RunStep], failed: int
) -> MinedFix | None:
    """`steps` run from the one that failed to the one that worked."""
    scope = steps[0].scope if all(one.scope == steps[0].scope for one in steps) else ""
    if is_own := bool(scope) and remedy.own not in ("", remedy.new):
        remedy = remedy._replace(new=remedy.own, essence=f"{scope} {remedy.own} {remedy.old}")
    if not _is_usable(remedy):
        return None
    return MinedFix(
        failed=failed,
        worked=failed + len(steps) - 1,
        text=remedy.text,
        key=digest("fix", remedy.essence or remedy.text),
        hazard=hazard_of(
            (remedy.source or steps[-1].action).call, stumble.error, stumble.action.call
        ),
        kind=remedy.kind,
        unexplained=remedy.unexplained,
        reach="scope" if is_own else "fallback" if remedy.way == "look" else None,
        instead=remedy.instead,
        cause=stumble.failure.key,
    )


def _is_usable(remedy: Remedy) -> bool:
    """Nobody can act on a command whose program, or whose only operand, is masked for good."""
    words = remedy.new.strip("`").split()
    is_short = len(words) <= 2 or remedy.way == "swap"
    told = words if is_short and words[:1] != ["mkdir"] else words[:1]
    masked = any(not slot[2] for word in told for slot in SLOT.finditer(word))
    return len(remedy.text) <= _LONGEST_TEXT and not (masked and remedy.way in ("run", "swap"))


@dataclass
class _Search:
    """Follows a run from one failing step."""

    failed: RunStep
    stumble: Stumble
    # What was done since, and what was only read.
    deeds: list[Deed] = field(default_factory=list)
    reads: list[RunStep] = field(default_factory=list)
    # Until the call fails in a new way, a deed can be credited without the error naming it.
    sure: bool = True

    def through(self, steps: Sequence[RunStep]) -> Iterator[tuple[int, Remedy]]:
        """At most one way round, such as another program, and then one way through."""
        action, failure = self.failed.action, self.failed.result
        programs = missing_programs(self.stumble.error)
        went_round, tried = False, 0
        for position, step in enumerate(steps):
            later = step.action
            if only_takes_notes(later):
                continue
            tried += 1
            lead = _lead_up(action, later)
            if step.result.text == failure.text or recurs(failure, step.result):
                if not step.ok and lead is not None:
                    # What was tried so far did not help, and the later failure takes over.
                    return
                continue
            if not step.ok:
                if remedy := self._got_past(step, lead):
                    yield position, remedy
                    return
                self.sure = self.sure and lead is None
                continue
            # A hidden exit status shows nothing working, though the step may have prepared the way.
            if step.result.kind == "success" and not hides_more(action.call, later.call):
                if lead is not None or any(proves_program(later.call, one) for one in programs):
                    own = pipelines_of(later.call) if lead is None else lead
                    if remedy := self._prepared(later, own, again=lead is not None):
                        yield position, remedy
                    return
                if remedy := self._changed(later):
                    yield position, remedy
                    return
            if step.result.kind == "success" and not went_round:
                remedy = self._way_round(step, near=tried <= _NEAR)
                if went_round := remedy is not None:
                    yield position, remedy
            if not later.read_only or sets_environment(later.call):
                self.deeds += _deeds(later, pipelines_of(later.call))
            else:
                self.reads.append(step)

    def _prepared(self, later: Action, lead: Sequence[Pipeline], *, again: bool) -> Remedy | None:
        """The same call worked `again`, or the program that was missing did."""
        action, error = self.stumble.action, self.stumble.error
        deeds = self.deeds + (_deeds(later, lead) if lead else [])
        remedy = find_install(action, error, deeds, sure=self.sure or not again)
        remedy = remedy or self._named(later, deeds)
        if remedy or not (again and self.sure) or self.stumble.failure.kind == "transient":
            return remedy
        return find_task(action, error, deeds) if deeds else find_folder(action, later)

    def _named(self, later: Action, deeds: Sequence[Deed]) -> Remedy | None:
        """What the error itself calls for."""
        action, error = self.stumble.action, self.stumble.error
        reads = [Deed(one.action) for one in self.reads if one.action.script is None]
        remedy = find_variable(action, error, [*(deed.action for deed in deeds), later])
        return remedy or find_deed(action, error, [*reads, *deeds])

    def _got_past(self, step: RunStep, lead: Sequence[Pipeline] | None) -> Remedy | None:
        """A new error proves little, unless the remedy supplied the very name that was missing."""
        action, error = self.stumble.action, self.stumble.error
        if step.result.kind != "failure" or step.failure is None or step.action.tool != action.tool:
            return None
        # A database finds the tables of a statement before it looks for their columns.
        unknown, now = unknown_name(error), unknown_name(step.result.telling)
        if unknown and now and (unknown.kind, now.kind) == ("table", "column"):
            return sql_change(action, step.action, unknown)
        if lead is None:
            return None
        return self._install_by_name()

    def _install_by_name(self) -> Remedy | None:
        line = self.stumble.failure.line
        install = find_install(self.stumble.action, line, self.deeds, sure=False)
        return install if install and not install.unexplained else None

    def _changed(self, later: Action) -> Remedy | None:
        """A call to the same tool worked, and it is not the same call."""
        stumble, failed = self.stumble, self.stumble.action
        if (later.tool, later.language) != (failed.tool, failed.language):
            return None
        is_retry = _same_operation(failed, later)
        if is_retry and (install := self._install_by_name()):
            return install
        named = self._named(later, self.deeds)
        asked = NEEDS_A_STEP.search(stumble.failure.line) or DENIAL.search(stumble.failure.line)
        if named and (is_retry or (failed.language == "json" and asked)):
            return named
        # With an install or a cure in between, the change may have had nothing to do with it.
        cured = named and failed.language != "json"
        if cured or any(deed.pipeline and read_install(deed.pipeline) for deed in self.deeds):
            return None
        remedy = None
        if (unknown := unknown_name(stumble.error)) and failed.call.statements:
            remedy = sql_change(failed, later, unknown)
        elif failed.language == "shell":
            remedy = self._changed_command(later)
        elif failed.language == "json":
            remedy = argument_change(stumble, later)
            if (
                not remedy
                and stumble.failure.kind != "transient"
                and failed.call.mode == later.call.mode
            ):
                remedy = shape_change(stumble, later, undisturbed=not self.deeds)
                remedy = remedy or value_lookup(stumble, later, self.reads)
        if remedy and installed(later.call) - installed(failed.call):
            return remedy._replace(unexplained=True)
        return remedy

    def _changed_command(self, later: Action) -> Remedy | None:
        stumble = self.stumble
        # After an edit any runner might have passed, unless the first could not even start.
        may_switch = stumble.failure.kind != "transient" and (
            not self.deeds or bool(missing_programs(stumble.error))
        )
        remedy = runner_change(stumble, later) if may_switch else None
        remedy = remedy or shell_change(stumble, later) or stated_change(stumble, later)
        return remedy or respelling(stumble, later)

    def _way_round(self, step: RunStep, *, near: bool) -> Remedy | None:
        stumble, later = self.stumble, step.action
        if (unknown := unknown_name(stumble.error)) and stumble.action.call.statements:
            return sql_lookup(later, unknown)
        if not near or stumble.failure.kind == "transient":
            return None
        return program_change(stumble, later) or tool_change(stumble, later)


def _same_operation(failed: Action, later: Action) -> bool:
    """Whether it runs the failing script's last program again, whatever it gives it."""
    last = pipelines_of(failed.call)[-1:]
    ran = (one.commands[0] for one in pipelines_of(later.call) if not read_install(one))
    wanted = [(one.commands[0].name, one.commands[0].subcommand) for one in last]
    return any([(one.name, one.subcommand)] == wanted for one in ran)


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
