"""LangGraph: a node that reviews a planned action, and a stream that reports on a graph's run."""

from collections.abc import AsyncIterator, Iterator, Mapping
from contextlib import aclosing, closing, contextmanager
from typing import Any, Unpack

from forewarn._errors import Enforcement, LoopInterrupted
from forewarn._guard import Guard, SyncGuard
from forewarn._link.waiting import Wait, block, finish, suspend
from forewarn.integrations._invocation import Options, needs
from forewarn.integrations._payloads import FIELDS, review_action
from forewarn_shared.errors import InvalidInput

with needs("langchain"):
    from langchain_core.runnables import Runnable, RunnableConfig, RunnableLambda
    from langchain_core.runnables.config import merge_configs

    from forewarn.integrations._langchain_callbacks import ForewarnCallbackHandler

__all__ = ["astream_run", "make_langgraph_review_node", "stream_run"]


def make_langgraph_review_node(
    guard: Guard | SyncGuard,
    *,
    action_key: str = "candidate_action",
    keys: Mapping[str, str] | None = None,
    **enforcement: Unpack[Enforcement],
) -> Runnable[Any, dict[str, Any]]:
    """Reviews `state[action_key]`, and writes `guard_review` and the like; `keys` renames them."""
    names = {f"guard_{field}": f"guard_{field}" for field in FIELDS}
    for unknown in (keys or {}).keys() - names.keys():
        raise InvalidInput(f"keys can rename {', '.join(names)}, not {unknown!r}")
    names.update(keys or {})

    async def review(state: Any, wait: Wait = suspend) -> dict[str, Any]:
        found = await review_action(guard, wait, state, action_key, enforcement)
        return {names[f"guard_{field}"]: value for field, value in found.items()}

    return RunnableLambda(lambda state: finish(review(state, block)), review, name="guard_review")


def stream_run(
    guard: Guard | SyncGuard,
    graph: Runnable[Any, Any],
    initial: Any,
    config: RunnableConfig | None = None,
    *,
    recursion_limit: int = 50,
    **options: Unpack[Options],
) -> Iterator[dict[str, Any]]:
    """Runs the graph and yields messages about it. It always ends with `metrics` and `done`."""
    stream = _Stream(ForewarnCallbackHandler(guard, **options), config, recursion_limit)
    states: Any = graph.stream(initial, stream.config, stream_mode="values")
    with stream.catching(), closing(states):
        for stream.state in states:
            yield from stream.news()
    yield from stream.ending()


async def astream_run(
    guard: Guard | SyncGuard,
    graph: Runnable[Any, Any],
    initial: Any,
    config: RunnableConfig | None = None,
    *,
    recursion_limit: int = 50,
    **options: Unpack[Options],
) -> AsyncIterator[dict[str, Any]]:
    """`stream_run` for a graph that is run asynchronously."""
    stream = _Stream(ForewarnCallbackHandler(guard, **options), config, recursion_limit)
    states: Any = graph.astream(initial, stream.config, stream_mode="values")
    with stream.catching():
        async with aclosing(states):
            async for stream.state in states:
                for message in stream.news():
                    yield message
    for message in stream.ending():
        yield message


class _Stream:
    def __init__(
        self, handler: ForewarnCallbackHandler, config: RunnableConfig | None, limit: int
    ) -> None:
        self.config = merge_configs({"recursion_limit": limit, "callbacks": [handler]}, config)
        self.state: Any = None
        self._handler, self._told = handler, -1
        self._error: Exception | None = None

    @contextmanager
    def catching(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            self._error = error

    def news(self) -> list[dict[str, Any]]:
        fresh = [one for one in self._handler.messages if one["step"] > self._told]
        self._told = fresh[-1]["step"] if fresh else self._told
        return fresh

    def ending(self) -> Iterator[dict[str, Any]]:
        yield from self.news()
        error, interrupted = self._error, isinstance(self._error, LoopInterrupted)
        if error is not None and not interrupted:
            yield {"type": "error", "message": f"{type(error).__name__}: {error}", "error": error}
        yield {"type": "metrics", **self._handler.report()["metrics"]}
        reason = str(error) if interrupted else None
        yield {"type": "done", "interrupted": interrupted, "reason": reason, "state": self.state}
