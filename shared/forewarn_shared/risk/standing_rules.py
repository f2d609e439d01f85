"""The cases that warn whatever the model says, because a small memory gives it little to go by."""

from forewarn_shared.risk.citations import Citation, absent_programs
from forewarn_shared.risk.evidence import Evidence

# The fewest successes that can retire a lesson.
_ONCE_RETIRED = 4
_SEVERAL_RUNS = 3


def worth_a_look(evidence: Evidence) -> bool:
    """A cheap test that spares most calls the search for citations."""
    return bool(
        evidence.memory or evidence.doomed or evidence.literal.own.failing or _never_ran(evidence)
    )


def must_warn(citation: Citation, evidence: Evidence) -> bool:
    if is_repaired(citation, evidence):
        return False
    if citation.absent and not absent_programs(citation.feedback).isdisjoint(_never_ran(evidence)):
        return True
    if not citation.exact:
        return citation.same_command
    memory, own, here = citation.memory, evidence.exact.own, evidence.exact
    if own.failing:
        unchanged = evidence.history.last_change < own.last_failed
        never_worked = memory.failures >= 2 and not memory.successes
        return never_worked or (unchanged and evidence.literal.own.failing)
    revived = memory.streak == 0 and memory.successes >= _ONCE_RETIRED
    # Its successes came after the fix, so they say little about a run that has not applied it.
    mendable = citation.lesson.fix is not None
    # One source can swell the counts that the model reads, but not these.
    mostly_fails = citation.lesson.runs >= max(_SEVERAL_RUNS, 2 * memory.successes)
    seldom_works = not memory.successes or mostly_fails or here.only_failed_here
    return not own.worked and (seldom_works or revived or mendable)


def is_repaired(citation: Citation, evidence: Evidence) -> bool:
    """Whether the run has changed, since it last failed so, something that the failure rests on."""
    history = evidence.history
    since = citation.own.step.number if citation.own else evidence.exact.own.last_failed
    if citation.absent:
        suspects = absent_programs(citation.feedback)
    elif not since:
        return False
    elif evidence.action.runs_code or evidence.action.probe:
        return history.last_change > since
    else:
        suspects = frozenset(citation.own.blamed if citation.own else evidence.action.names)
    return any((history.changed.get(name) or 0) > since for name in suspects)


def _never_ran(evidence: Evidence) -> list[str]:
    """The call's programs that have failed and not worked; the run's own view comes first."""
    return [
        program
        for program, one in zip(evidence.action.programs, evidence.details, strict=False)
        if one.own.failing or (one.failed and not one.proven) or one.only_failed_here
    ]
