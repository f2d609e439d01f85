"""The causes that a replica holds, indexed so that no question has to look at them all."""

import heapq
import re
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import chain, islice

from forewarn_shared.calls import Call
from forewarn_shared.causes.briefing import Briefed, cause_line, fitted, rule_line, terms_in
from forewarn_shared.causes.cause import SHELL, TOLD, Cause, Kind, Served, scope_of
from forewarn_shared.causes.failure import operations_of
from forewarn_shared.controls.rules import Rule
from forewarn_shared.controls.values import tool_key
from forewarn_shared.hashing import digest, from_hex, to_hex
from forewarn_shared.wire.feed import Entry

_MOST_LINES = 12
_MOST_FIRM = 12
# Any agent can record a severe lesson, so they leave room for the rest.
_MOST_SEVERE = 4
# How many of the heaviest are looked at under each cue.
_TOP = 24
# What a cause gains by each word of its name in the goal, and loses if it was met elsewhere.
_IN_GOAL, _ELSEWHERE = 6.0, 0.1
_ID = re.compile(r"[0-9a-f]{16}")
_RUNS_SCRIPTS = re.compile(r"(?i)bash|shell|terminal|exec|command|cmd|sh$|^run$")

# What is indexed (a briefing, a term, an operation or a remedy), in which scope, and its name.
Cue = tuple[str, str, str]


class CauseShelf:
    """One thread writes while others read, so readers only ever iterate over tuples."""

    def __init__(self, budget: int | None = None) -> None:
        self.rules: Sequence[Rule] = ()
        # Gives the line of a firm lesson, by the signature of its memory and its id.
        self.lesson_line: Callable[[int, str, bool], Briefed | None] = lambda *_: None
        self.evicted = 0
        self._budget, self._used = budget, 0
        self._data: dict[int, bytes] = {}
        self._decoded = lru_cache(maxsize=1024)(Served.decode)
        self._line = lru_cache(maxsize=1024)(self._line_of)
        self._ranked = lru_cache(maxsize=64)(self._rank)
        self._version = 0
        self._indexed: set[int] = set()
        self._weights: dict[Cue, dict[int, float]] = defaultdict(dict)
        self._top: dict[Cue, tuple[int, ...]] = {}
        # The signatures of pinned and of severe lessons, by id, and the latest few of each.
        self._firm: tuple[dict[str, int], dict[str, int]] = {}, {}
        self._latest_firm: tuple[str, ...] = ()

    def find(self, key: int, context: Mapping[str, str]) -> Cause | None:
        """The cause, if it holds in this context."""
        served, scope = self._served(key), scope_of(context)
        return served.seen_from(key, scope) if served and served.holds_in(scope) else None

    def kind_here(self, key: int, worded: Kind, context: Mapping[str, str]) -> Kind | None:
        """The kind of a lesson's cause given the evidence, or `None` if it does not hold here."""
        if (served := self._served(key)) is None:
            return worded
        return served.kind if served.holds_in(scope_of(context)) else None

    def striking(self, call: Call, context: Mapping[str, str]) -> list[Cause]:
        """The causes that hold here and that one of the call's operations has met."""
        if not self._top:
            return []
        names = operations_of(call)
        keys = self._under("operation", scope_of(context), (*names, *map(hidden_name, names)))
        return [cause for key in keys if (cause := self.find(key, context))]

    def entries_for(self, context: Mapping[str, str]) -> list[Entry]:
        """The commonest causes that have a remedy, for a client that keeps no replica."""
        found = ((key, self._data.get(key)) for key in self._under("remedy", scope_of(context)))
        return [Entry(key, False, data) for key, data in found if data]

    def briefing(
        self,
        context: Mapping[str, str],
        goal: str = "",
        tools: Collection[str] = (),
        *,
        max_chars: int = 1200,
    ) -> list[Briefed]:
        """Its `briefing_text` is at most `max_chars` long. No `tools` stands for any."""
        scope, held = scope_of(context), _held(frozenset(tools))
        ranked = self._ranked(self._version, scope, held)
        if named := self._under("term", scope, terms := terms_in(goal)):
            ranked = sorted([*self._weighed(named, scope, held, terms), *ranked], reverse=True)
        rules = (one for one in self.rules if not tools or any(map(one.applies_to, tools)))
        firm = filter(None, (self.line(one, context) for one in self._latest_firm))
        held_data = ((key, self._data.get(key)) for _, key in ranked[:_TOP])
        causes = (self._line(key, data, scope, True) for key, data in held_data if data)
        lines = chain(map(rule_line, islice(rules, _MOST_FIRM)), firm, filter(None, causes))
        return fitted(lines, max_chars, _MOST_LINES)

    def line(self, name: str, context: Mapping[str, str], *, remedy: bool = True) -> Briefed | None:
        """An item of a briefing by its id, for as long as it may be served."""
        if (signature := self._firm[0].get(name, self._firm[1].get(name))) is not None:
            return self.lesson_line(signature, name, remedy)
        if _ID.fullmatch(name) and (data := self._data.get(key := from_hex(name))):
            return self._line(key, data, scope_of(context), remedy)
        return next((rule_line(one) for one in self.rules if one.id == name), None)

    def _served(self, key: int) -> Served | None:
        return self._decoded(data) if (data := self._data.get(key)) else None

    def _line_of(self, key: int, data: bytes, scope: Sequence[str], remedy: bool) -> Briefed | None:
        if not (served := self._decoded(data)).holds_in(scope):
            return None
        cause = served.seen_from(key, scope)
        return cause_line(cause if remedy else replace(cause, remedy=None), served.operation)

    def _under(self, index: str, scope: Sequence[str], names: Iterable[str] = ("",)) -> list[int]:
        top, scopes = self._top, dict.fromkeys(("\n".join(scope), *scope, ""))
        found = (top.get((index, where, name), ()) for name in names for where in scopes)
        return list(dict.fromkeys(chain.from_iterable(found)))

    def _rank(
        self, _version: int, scope: tuple[str, ...], tools: frozenset[str]
    ) -> list[tuple[float, int]]:
        return sorted(self._weighed(self._under("brief", scope), scope, tools), reverse=True)

    def _weighed(
        self,
        keys: Iterable[int],
        scope: tuple[str, ...],
        tools: frozenset[str],
        goal: frozenset[str] = frozenset(),
    ) -> Iterator[tuple[float, int]]:
        for key in keys:
            if not (served := self._served(key)) or not served.holds_in(scope):
                continue
            usable = not tools or not served.tools or not tools.isdisjoint(served.tools)
            if usable and (weight := served.weight_in(scope, _ELSEWHERE)):
                yield weight * _IN_GOAL ** len(goal.intersection(served.terms)), key

    def store(self, entries: Iterable[Entry]) -> None:
        """An entry is `firm` if it is to be indexed. The others are read only when asked for."""
        # By cue: the keys that are new or changed, and whether any has lost weight.
        changed: dict[Cue, set[int]] = defaultdict(set)
        shrunk: set[Cue] = set()

        def put(key: int, indexed: bool, data: bytes) -> None:
            old = self._data.get(key, b"")
            before = dict(_cues(Served.decode(old))) if key in self._indexed else {}
            after = dict(_cues(Served.decode(data))) if indexed else {}
            (self._indexed.add if indexed else self._indexed.discard)(key)
            for cue in before.keys() | after.keys():
                changed[cue].add(key)
                if after.get(cue, -1.0) < before.get(cue, 0.0) and key in self._top.get(cue, ()):
                    shrunk.add(cue)
                if cue in after:
                    self._weights[cue][key] = after[cue]
                else:
                    del self._weights[cue][key]
            self._used += len(data) - len(old)
            self._data[key] = data
            if not data:
                del self._data[key]

        for key, indexed, data, _ in entries:
            put(key, indexed, data)
        if self._budget is not None and self._used > self._budget:
            for key in sorted(self._data, key=self._indexed.__contains__):
                if self._used <= self._budget * 0.95:
                    break
                put(key, False, b"")
                self.evicted += 1
        for cue, keys in changed.items():
            self._renew(cue, None if cue in shrunk else keys)
        self._version += bool(changed)

    def _renew(self, cue: Cue, keys: set[int] | None) -> None:
        if not (weights := self._weights[cue]):
            del self._weights[cue]
            self._top.pop(cue, None)
            return
        among = weights if keys is None else weights.keys() & {*self._top.get(cue, ()), *keys}
        most = 4 * _TOP if cue[0] == "remedy" else _TOP if cue[0] == "brief" else _TOP // 4
        self._top[cue] = tuple(heapq.nlargest(most, among, key=lambda key: (weights[key], key)))

    def note_firm(self, signature: int, old: Iterable[str], new: Mapping[str, bool]) -> None:
        """Takes the ids of a memory's firm lessons: the `new` ones with whether each is pinned."""
        pinned, severe = self._firm
        for name in old:
            for held, is_pinned in (pinned, True), (severe, False):
                if held.get(name) == signature and new.get(name) is not is_pinned:
                    del held[name]
        for name, is_pinned in new.items():
            (pinned if is_pinned else severe)[name] = signature
        self._latest_firm = (
            *islice(reversed(pinned), _MOST_FIRM),
            *islice(reversed(severe), _MOST_SEVERE),
        )


def hidden_name(name: str) -> str:
    """Stands for an operation or a tool whose name other runs may not read."""
    return to_hex(digest("operation", name))


@lru_cache(maxsize=64)
def _held(tools: frozenset[str]) -> frozenset[str]:
    names = {tool_key(one) for one in tools}
    shells = {SHELL for one in names if _RUNS_SCRIPTS.search(one)}
    return frozenset({*names, *map(hidden_name, names), *shells})


def _cues(served: Served) -> Iterator[tuple[Cue, float]]:
    where = served.within[0] if served.within else ""
    if served.kind in TOLD or served.slow:
        yield from ((("operation", where, name), served.runs) for name in served.strikes)
    if served.remedy or any(one.remedy for one in served.places.values()):
        yield ("remedy", where, ""), served.runs
    if served.weight:
        yield ("brief", where, ""), served.weight
        yield from ((("term", where, term), served.weight) for term in served.terms)
        for place, here in served.places.items():
            if place != where and here.runs:
                yield ("brief", place, ""), served.weight * here.runs / served.runs
