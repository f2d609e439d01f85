import pytest

from forewarn import GuardrailError


@pytest.fixture
def fate():
    """What becomes of a call: it is `blocked`, `warned`, `silent`, `clear` or `skipped`."""

    async def of(run, call, **enforcement):
        try:
            review = await run.before_step(**call, **enforcement)
        except GuardrailError:
            return "blocked"
        if review.policy == "record_only":
            return "skipped"
        return "warned" if review.as_prompt() else "silent" if review.warnings else "clear"

    return of
