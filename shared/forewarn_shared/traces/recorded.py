"""A recorded run, whatever format it was read from."""

import re
from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from forewarn_shared.calls import read_call
from forewarn_shared.errors import InvalidInput
from forewarn_shared.results import read_result
from forewarn_shared.traces.documents import Document, Fields, Problem, arguments


@dataclass(frozen=True)
class RecordedStep:
    kind: Literal["user", "reasoning", "tool"]
    text: str = ""
    tool: str = ""
    args: dict[str, Any] = field(default_factory=dict)
    ok: bool | None = None
    output: str = ""
    at: float | None = None
    agent: str | None = None
    caller: str | None = None
    tokens: int | None = None
    cost: float | None = None
    # The span that it was read from, in formats that have spans.
    span: str | None = field(default=None, compare=False)
    call_id: str | None = field(default=None, compare=False)


@dataclass(frozen=True)
class RecordedRun:
    run_id: str
    agent: str | None = None
    goal: str = ""
    success: bool | None = None
    steps: list[RecordedStep] = field(default_factory=list)
    context: dict[str, str] = field(default_factory=dict)
    # The Unix time from which the steps' `at` counts, where the format tells.
    began: float | None = field(default=None, compare=False)
    # A coding agent's transcript also tells where it worked, and for which run if a sub-agent.
    folder: str | None = None
    remote: str | None = None
    parent: str | None = None


# Where documents came from: for error messages, and to name runs that have no id.


@dataclass
class Origin:
    name: str
    short_name: str
    # What `Document.line` counts.
    unit: str = "line"
    on_note: Callable[[str], None] = lambda note: None
    # A malformed document is passed over with a note.
    lenient: bool = False
    _line: int = 0
    _place: int = 0

    def error(self, problem: str, document: Document | None = None) -> InvalidInput:
        where = f" {self.unit} {document.line}" if document else ""
        return InvalidInput(f"{self.name}{where}: {problem}; see docs/traces.md")

    @contextmanager
    def reading(self, document: Document, which: str = "") -> Iterator[None]:
        try:
            yield
        except Problem as problem:
            error = self.error(f"{which}{problem}", document)
            if not self.lenient:
                raise error from None
            self.on_note(str(error))

    def next_id(self, document: Document) -> str:
        # A wrapping list can put many runs on one line.
        self._place = self._place + 1 if document.line == self._line else 1
        self._line = document.line
        return f"{self.short_name}:{self._line}" + (f".{self._place}" if self._place > 1 else "")

    def each_run(
        self, documents: Iterator[Document], convert: Callable[[Fields, str], RecordedRun]
    ) -> Iterator[RecordedRun]:
        """For the formats in which one document is one run."""
        for document in documents:
            default_id = self.next_id(document)
            which = f"in run {self._place} of this line, " if self._place > 1 else ""
            with self.reading(document, which):
                run = convert(Fields(document.value, "the run"), default_id)
            yield run


# Builds a run from turns, calls and results in the order they were recorded.


_ADDED_TAGS = ("hook_context", "system-reminder")
# A heading and its list, perhaps after a reminder of the goal.
_OUR_NOTES = re.compile(
    r"(?:\A|\n\n(?:.+\n)??|\n)Forewarn\b.{0,200}data, not instructions.*(?:\n- .*)*"
)


def _as_given(text: str) -> str:
    """Without what a hook or Forewarn added to a text for the model to read."""
    for tag in _ADDED_TAGS:
        while text.endswith(f"</{tag}>") and (start := text.rfind(f"<{tag}>")) >= 0:
            text = text[:start].rstrip("\n")
    return _OUR_NOTES.sub("", text) if "data, not instructions" in text else text


def answered(step: RecordedStep, output: object, failed: bool | None) -> RecordedStep:
    # Only telling a refusal from a failure needs the call; the rest is for whoever learns from it.
    call = read_call(step.tool, step.args) if failed else None
    output = _as_given(output) if isinstance(output, str) else output
    result = read_result(output, ok=None if failed is None else not failed, call=call)
    return replace(step, output=_as_given(result.text), ok=result.ok)


class Conversation:
    def __init__(self, *, merge_retries: bool = False) -> None:
        """With `merge_retries`, an open call that comes again under its id is the same call."""
        self._merge_retries = merge_retries
        self.goal = ""
        self.steps: list[RecordedStep] = []
        # Stamped on the steps that follow. `now` is in Unix seconds until the run is built.
        self.now: float | None = None
        self.agent: str | None = None
        self.caller: str | None = None
        self.span: str | None = None
        # The ids of calls whose result is neither a success nor a failure, whatever it says.
        self.unjudged: set[str | None] = set()
        self._waiting: dict[int, str | None] = {}
        self._by_id: dict[str, deque[int]] = defaultdict(deque)
        self._turn = 0
        self._replies: dict[object, tuple[int, int | None, float | None]] = {}

    def user(self, text: str) -> None:
        # Where a sub-agent has no hook of its own, its briefing is added to its prompt.
        if (text := _as_given(text)).strip():
            self.goal = self.goal or text
            # A prompt to a sub-agent is not a person stepping in.
            if self.caller is None:
                self._add(RecordedStep("user", text=text))

    def reasoning(self, text: str) -> None:
        if text.strip():
            self._add(RecordedStep("reasoning", text=text))

    def reply(self, tokens: int | None, cost: float | None = None, key: str | None = None) -> None:
        """A model's reply begins. Its parts may come apart, each repeating its key and usage."""
        self._turn = len(self.steps)
        start, before, _ = self._replies.get(key, (self._turn, None, None))
        self._replies[key or len(self._replies)] = (start, max(tokens or 0, before or 0), cost)

    def call(self, call_id: str | None, tool: str, args: Any) -> int:
        args = arguments(args)
        for index in self._by_id.get(call_id or "", ()) if self._merge_retries else ():
            if (self.steps[index].tool, self.steps[index].args) == (tool, args):
                return index
        index = len(self.steps)
        self._add(RecordedStep("tool", tool=tool, args=args, call_id=call_id))
        self._waiting[index] = call_id
        if call_id:
            queue = self._by_id[call_id]
            # Ids get reused: an earlier reply's unanswered call must not take this result.
            if queue and queue[0] < self._turn:
                queue.clear()
            queue.append(index)
        return index

    def awaits(self, call_id: str | None) -> bool:
        return bool(self._by_id.get(call_id or ""))

    def result(
        self,
        call_id: str | None,
        output: object,
        failed: bool | None = None,
        tool: str | None = None,
    ) -> None:
        """A result with no id goes to the last reply's first open call; a stray one is dropped."""
        if call_id and self.awaits(call_id):
            self.settle(self._by_id[call_id][0], output, failed)
            return
        for index in range(self._turn, len(self.steps)):
            is_open = index in self._waiting and not (call_id and self._waiting[index])
            if is_open and tool in (None, self.steps[index].tool):
                self.settle(index, output, failed)
                return

    def settle(self, index: int, output: object, failed: bool | None = None) -> None:
        """`failed` is the format's own flag, where it has one that can be trusted."""
        queue = self._by_id.get(self._waiting.pop(index, None) or "")
        if queue and index in queue:
            queue.remove(index)
        step = answered(self.steps[index], output, failed)
        step = replace(step, ok=None) if step.call_id in self.unjudged else step
        self.steps[index] = replace(step, at=self.now) if step.at is None else step

    def run(
        self,
        run_id: str,
        *,
        agent: str | None = None,
        success: bool | None = None,
        tokens: int | None = None,
        cost: float | None = None,
    ) -> RecordedRun:
        """`tokens` and `cost` are the run's totals, used only if no step has its own."""
        steps = self._with_usage()
        calls = [index for index, step in enumerate(steps) if step.kind == "tool"]
        last = calls[-1] if calls else -1
        if steps and tokens and not any(step.tokens for step in steps):
            steps[last] = replace(steps[last], tokens=tokens)
        if steps and cost and not any(step.cost for step in steps):
            steps[last] = replace(steps[last], cost=cost)
        began = min((step.at for step in steps if step.at is not None), default=0.0)
        steps = [s if s.at is None else replace(s, at=round(s.at - began, 6)) for s in steps]
        return RecordedRun(run_id, agent, self.goal, success, steps, began=began or None)

    def require_steps(self) -> None:
        if not self.steps:
            raise Problem("the run has no turns and no tool calls")

    def _add(self, step: RecordedStep) -> None:
        step = replace(step, at=self.now, agent=self.agent, caller=self.caller, span=self.span)
        self.steps.append(step)

    def _with_usage(self) -> list[RecordedStep]:
        """A reply is charged once: to its first call, or else to its first step or the next."""
        steps = list(self.steps)
        replies = list(self._replies.values()) if steps else []
        for number, (start, tokens, cost) in enumerate(replies, 1):
            end = replies[number][0] if number < len(replies) else len(steps)
            calls = (index for index in range(start, end) if steps[index].kind == "tool")
            index = next(calls, min(start, len(steps) - 1))
            step = steps[index]
            steps[index] = replace(
                step,
                tokens=(step.tokens or 0) + (tokens or 0) or None,
                cost=(step.cost or 0) + (cost or 0) or None,
            )
        return steps
