"""Reads DriftGuard's graph from its JSON and SQLite stores."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, AliasChoices, BaseModel, BeforeValidator, Field

from forewarn_shared.errors import InvalidInput
from forewarn_workers.transfer.files import Report, Tables, records

TABLES = ("meta", "nodes", "edges")
_JSON_VERSIONS, _SQLITE_VERSIONS = ("1", "2"), ("1",)


def _roles(value: object) -> object:
    """Older files, and SQLite, have one string."""
    return re.findall(r"[^,\s]+", value) if isinstance(value, str) else value


def _iso_only(value: object) -> object:
    # pydantic would take any number for seconds since the epoch.
    if value is None or (isinstance(value, str) and re.match(r"\d{4}-\d\d-\d\d", value)):
        return value
    raise ValueError("should be a time such as 2026-03-01T09:00:00+00:00")


def _in_utc(value: datetime | None) -> datetime | None:
    return value and value.replace(tzinfo=value.tzinfo or UTC)


Time = Annotated[datetime | None, BeforeValidator(_iso_only), AfterValidator(_in_utc)]
Frequency = Annotated[int, Field(ge=1)]


class Node(BaseModel):
    text: str = Field(validation_alias=AliasChoices("id", "text"))
    roles: Annotated[set[Literal["action", "feedback", "outcome"]], BeforeValidator(_roles)] = (
        Field(validation_alias="type")
    )
    frequency: Frequency
    last_seen: Time = None


class Edge(BaseModel, frozen=True):
    source: str = Field(validation_alias=AliasChoices("source", "src"))
    target: str = Field(validation_alias=AliasChoices("target", "dst"))
    frequency: Frequency
    created_at: Time = None


@dataclass
class Graph:
    nodes: dict[str, Node]
    edges: list[Edge]


def is_json_store(document: object) -> bool:
    return isinstance(document, dict) and (
        document.get("format") == "driftguard_graph"
        or ("format" not in document and "nodes" in document)
    )


def from_json(document: dict[str, Any]) -> Graph:
    if "format" in document:
        _check_version(document.get("format_version"), _JSON_VERSIONS)
    graph = document.get("graph") if "format" in document else document
    if not isinstance(graph, dict):
        raise InvalidInput('has no "graph"')
    return _graph(graph.get("nodes"), graph.get("edges", graph.get("links")))


def is_sqlite_store(tables: Tables) -> bool:
    return _meta(tables).get("schema_name") == "driftguard_sqlite"


def from_sqlite(tables: Tables) -> Graph:
    _check_version(_meta(tables).get("schema_version"), _SQLITE_VERSIONS)
    return _graph(tables.get("nodes"), tables.get("edges"))


def _meta(tables: Tables) -> dict[object, object]:
    return {row.get("key"): row.get("value") for row in tables.get("meta", ())}


def _check_version(version: object, known: tuple[str, ...]) -> None:
    if str(version) not in known:
        raise InvalidInput(
            f"is version {str(version)[:20]} of DriftGuard's format; "
            f"this release reads {' and '.join(known)}"
        )


def _graph(node_rows: object, edge_rows: object) -> Graph:
    nodes: dict[str, Node] = {}
    for number, node in enumerate(records(Node, node_rows, "node"), 1):
        if nodes.setdefault(node.text, node) != node:
            raise InvalidInput(f"node {number} has the id of an earlier one")
    edges: dict[tuple[str, str], Edge] = {}
    for number, edge in enumerate(records(Edge, edge_rows, "edge"), 1):
        if edge.source not in nodes or edge.target not in nodes:
            raise InvalidInput(f"edge {number} joins a node that the file does not have")
        if edges.setdefault((edge.source, edge.target), edge) != edge:
            raise InvalidInput(f"edge {number} joins the same nodes as an earlier one")
    return Graph(nodes, [edges[ends] for ends in sorted(edges)])


# Recovers whole chains from DriftGuard's graph, in which chains that share a feedback are mixed.
#
# An outcome goes to an action only where the graph proves that they were recorded together.


# One record makes its two edges microseconds apart. The next must first embed three texts.
_TOGETHER = timedelta(microseconds=250)
_APART = timedelta(milliseconds=2)


@dataclass(frozen=True)
class Chain:
    action: str
    feedback: str
    outcome: str
    frequency: int
    first_seen: float | None
    last_seen: float | None


def chains_in(graph: Graph, report: Report) -> list[Chain]:
    firsts, seconds = _halves(graph, report)
    as_feedback = Counter({text: node.frequency for text, node in graph.nodes.items()})
    into, out_of = defaultdict(list), defaultdict(list)
    for edge in firsts:
        into[edge.target].append(edge)
        as_feedback[edge.source] -= edge.frequency
    for edge in seconds:
        out_of[edge.source].append(edge)
        as_feedback[edge.target] -= edge.frequency
    chains: list[Chain] = []
    for feedback, actions in into.items():
        for edge, outcomes in _proven(actions, out_of[feedback], as_feedback[feedback]).items():
            # Sightings that cannot be placed join the best attested outcome, to keep the frequency.
            likeliest = max(outcomes, key=outcomes.__getitem__, default="")
            outcomes[likeliest] += edge.frequency - outcomes.total()
            chains += [_chain(graph, edge, *outcome) for outcome in outcomes.items()]
    placed = {(chain.feedback, chain.outcome) for chain in chains}
    unplaced = sum((edge.source, edge.target) not in placed for edge in seconds)
    report.not_carried["outcomes that cannot be tied to one action"] += unplaced
    joined = {text for edge in graph.edges for text in (edge.source, edge.target)}
    report.not_carried["nodes with no edge"] += len(graph.nodes.keys() - joined)
    return chains


def _halves(graph: Graph, report: Report) -> tuple[list[Edge], list[Edge]]:
    """The edges from action to feedback, and those from feedback to outcome."""
    firsts, seconds = [], []
    for edge in graph.edges:
        start, end = graph.nodes[edge.source].roles, graph.nodes[edge.target].roles
        first = "action" in start and "feedback" in end
        second = "feedback" in start and "outcome" in end
        if first and second:
            first = any(one.source == edge.target and _follows(edge, one) for one in graph.edges)
            second = any(one.target == edge.source and _follows(one, edge) for one in graph.edges)
        if first == second:
            report.not_carried["edges whose place in a chain is unclear"] += 1
        elif first:
            firsts.append(edge)
        else:
            seconds.append(edge)
    return firsts, seconds


def _follows(first: Edge, second: Edge) -> bool:
    if first.created_at is None or second.created_at is None:
        return False
    # Equal times show only that the clock was coarse.
    return timedelta(0) < second.created_at - first.created_at <= _TOGETHER


def _proven(actions: list[Edge], outcomes: list[Edge], seen: int) -> dict[Edge, Counter[str]]:
    """How often, at least, each action of one feedback had each outcome."""
    # The node's own count is the greater once DriftGuard has pruned some of its edges.
    seen = max(seen, *(sum(edge.frequency for edge in side) for side in (actions, outcomes)))
    left = {edge: edge.frequency for edge in actions + outcomes}
    proven: dict[Edge, Counter[str]] = {edge: Counter() for edge in actions}
    for action, outcome in _made_together(actions, outcomes):
        proven[action][outcome.target] += 1
        left[action] -= 1
        left[outcome] -= 1
        seen -= 1
    commonest = sorted(outcomes, key=lambda edge: -left[edge])
    for action in actions:
        for outcome in commonest:
            # Sightings of the outcome that the other actions are too few to account for.
            if (forced := left[outcome] - (seen - left[action])) <= 0:
                break
            proven[action][outcome.target] += forced
    return proven


def _made_together(actions: list[Edge], outcomes: list[Edge]) -> Iterator[tuple[Edge, Edge]]:
    dated = [(edge.created_at, edge) for edge in actions + outcomes if edge.created_at]
    bursts: list[list[Edge]] = []
    previous: datetime | None = None
    for at, edge in sorted(dated, key=lambda pair: pair[0]):
        if previous is None or at - previous > _APART:
            bursts.append([])
        bursts[-1].append(edge)
        previous = at
    starts, ends = set(actions), set(outcomes)
    for burst in bursts:
        if len(burst) == 2 and burst[0] in starts and burst[1] in ends and _follows(*burst):
            yield burst[0], burst[1]


def _chain(graph: Graph, edge: Edge, outcome: str, frequency: int) -> Chain:
    # Edges have no last time. The chain cannot have been seen after any of its nodes last was.
    texts = [edge.source, edge.target, *([outcome] if outcome else [])]
    bounds = [graph.nodes[text].last_seen for text in texts]
    if edge.frequency == 1 or not any(bounds):
        bounds.append(edge.created_at)
    last = min((at.timestamp() for at in bounds if at), default=None)
    first = edge.created_at.timestamp() if edge.created_at else last
    return Chain(edge.source, edge.target, outcome, frequency, first, last)
