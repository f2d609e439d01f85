"""Guards a function: reviews each call before it runs, and publishes how it went."""

import functools
import inspect
from collections.abc import AsyncGenerator, Callable, Generator, Iterator
from contextlib import aclosing, contextmanager, suppress
from typing import Any, TypeVar, Unpack, cast

from forewarn._errors import Enforcement, GuardrailError
from forewarn._guard import BaseGuard
from forewarn._link.waiting import Wait, block, finish, suspend
from forewarn._metrics import log
from forewarn._steps import Steps
from forewarn_shared.run.review import Review

F = TypeVar("F", bound=Callable[..., Any])

_PROSE_PARAMETERS = ("action", "context", "task", "prompt")


def guard_step(
    guard: BaseGuard,
    *,
    tool: str | None = None,
    input_getter: Callable[..., str] | None = None,
    on_review: Callable[[Review], object] | None = None,
    on_hold: Callable[[Review], object] | None = None,
    **enforcement: Unpack[Enforcement],
) -> Callable[[F], F]:
    """Decorates a plain or async function or generator. Raising an exception counts as failing.

    With `tool`, the function's arguments are reviewed as a call of that tool. Otherwise the step
    is prose: what `input_getter` returns, else the argument named action, context, task or
    prompt, else the first string. A call with no string is reviewed under the function's name.

    A hint is added to the exception as a note. A call is held only if `on_hold` says what to give
    in its place: `on_hold=Review.as_held` suits a tool whose text goes to a model.
    """

    def decorate(function: F) -> F:
        signature = inspect.signature(function)
        name = tool or getattr(function, "__name__", type(function).__name__)

        async def before(wait: Wait, args: Any, kwargs: Any) -> tuple[Steps, Review]:
            named = _by_name(signature, args, kwargs)
            prose = None
            if tool is None:
                prose = input_getter(*args, **kwargs) if input_getter else _prose_in(named)
            steps = guard._current_steps()
            asking = functools.partial(steps.review, wait, can_hold=on_hold is not None)
            if prose:
                review = await asking(prose, None, None, None, enforcement)
            else:
                review = await asking(None, name, named, None, enforcement)
            if on_review is not None:
                on_review(review)
            elif review.warnings:
                log.warning("step_failed_before", step=name, error=review.warnings[0].feedback)
            return steps, review

        @functools.wraps(function)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            steps, review = await before(suspend, args, kwargs)
            if on_hold and review.hold:
                return on_hold(review)
            with _reporting(steps, review) as result:
                result[0] = await function(*args, **kwargs)
            return result[0]

        @functools.wraps(function)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            steps, review = finish(before(block, args, kwargs))
            if on_hold and review.hold:
                return on_hold(review)
            with _reporting(steps, review) as result:
                result[0] = function(*args, **kwargs)
            return result[0]

        @functools.wraps(function)
        def guarded_generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            steps, review = finish(before(block, args, kwargs))
            if on_hold and review.hold:
                yield on_hold(review)
                return None
            with _reporting(steps, review) as result:
                result[0] = yield from function(*args, **kwargs)
            return result[0]

        @functools.wraps(function)
        async def guarded_async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
            steps, review = await before(suspend, args, kwargs)
            if on_hold and review.hold:
                yield on_hold(review)
                return
            with _reporting(steps, review), suppress(StopAsyncIteration):
                # What `yield from` does, which async generators lack.
                async with aclosing(function(*args, **kwargs)) as items:
                    item = await anext(items)
                    while True:
                        try:
                            sent = yield item
                        except Exception as error:
                            item = await items.athrow(error)
                        else:
                            item = await items.asend(sent)

        if inspect.isasyncgenfunction(function):
            return cast(F, guarded_async_generator)
        if inspect.isgeneratorfunction(function):
            return cast(F, guarded_generator)
        return cast(F, guarded_async if inspect.iscoroutinefunction(function) else guarded)

    return decorate


@contextmanager
def _reporting(steps: Steps, review: Review) -> Iterator[list[Any]]:
    """Yields a place for the result. A cancelled or abandoned step is not reported."""
    result: list[Any] = [None]
    try:
        yield result
    except Exception as error:
        # A guarded call further in was stopped, which says nothing about this one.
        stopped = isinstance(error, GuardrailError)
        if not stopped and (hint := steps.close(review, False, error, None, None)):
            # An exception may be frozen.
            with suppress(AttributeError, TypeError):
                error.add_note(hint.as_prompt())
        raise
    steps.close(review, True, result[0], None, None)


def _by_name(signature: inspect.Signature, args: Any, kwargs: Any) -> dict[str, Any]:
    named: dict[str, Any] = {}
    for name, value in signature.bind(*args, **kwargs).arguments.items():
        if signature.parameters[name].kind is inspect.Parameter.VAR_KEYWORD:
            named.update(value)
        elif name not in ("self", "cls"):
            named[name] = value
    return named


def _prose_in(named: dict[str, Any]) -> str | None:
    candidates = [named.get(name) for name in _PROSE_PARAMETERS] + list(named.values())
    return next((value for value in candidates if isinstance(value, str)), None)
