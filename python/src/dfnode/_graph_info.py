"""What defines a graph, and what describes a run of it."""

from collections.abc import Iterable, Sequence
from dataclasses import asdict, dataclass
from heapq import heappop, heappush
from typing import Any

from numpy.typing import NDArray

from dfnode import _tensor, _wire
from dfnode._errors import InvalidArgumentError
from dfnode.v1 import graph_pb2 as pb


@dataclass(frozen=True)
class GraphNode:
    """A node of a graph or a function.

    kind: "task" waits for all its inputs, and is dead if any is. "switch" is a task with one input and two
        outputs, of which only the branch that it takes is live. "merge" runs once, on its first live input.
    inputs: data edges, each the name of a node, or for a switch "NAME:0" or "NAME:1".
    after: control edges, which carry no values.
    op: tells the worker what to do.
    device: one of the graph's job, whose task alone can claim the node.
    source: where it was defined, which errors quote.
    """

    name: str
    kind: str = "task"
    inputs: Sequence[str] = ()
    after: Sequence[str] = ()
    op: str = ""
    device: str = ""
    source: str = ""


def word(enum: Any, number: int) -> str:
    """Return "not_ready" for GRAPH_NODE_STATE_NOT_READY."""
    if number not in enum.values():
        return str(number)
    return str(enum.Name(number).removeprefix(enum.Name(0).removesuffix("UNSPECIFIED")).lower())


def number_of(enum: Any, what: str, text: str) -> Any:
    words = {word(enum, number): number for number in enum.values() if number}
    if text not in words:
        raise InvalidArgumentError(f"{what} is {text!r:.80}, and not one of {', '.join(words)}")
    return words[text]


def nodes_to_proto(nodes: Iterable[GraphNode]) -> list[pb.GraphNode]:
    return [_node_to_proto(node) for node in nodes]


def _node_to_proto(node: GraphNode) -> pb.GraphNode:
    if not isinstance(node, GraphNode):
        raise InvalidArgumentError('each node must be a GraphNode, such as GraphNode("b", inputs=["a"])')
    named = f"node {node.name!r}" + (f" (defined at {node.source!r})" if node.source else "")
    return pb.GraphNode(
        name=node.name,
        kind=None if node.kind == "task" else number_of(pb.GraphNodeKind, f"the kind of {named}", node.kind),
        inputs=_wire.listed(f"the inputs of {named}", node.inputs),
        after=_wire.listed(f"the after of {named}", node.after),
        op=node.op,
        device=node.device,
        source=_wire.valid_text(node.source),
    )


def node_from_proto(n: pb.GraphNode) -> GraphNode:
    kind = word(pb.GraphNodeKind, n.kind)
    return GraphNode(n.name, kind, tuple(n.inputs), tuple(n.after), n.op, n.device, n.source)


@dataclass(frozen=True)
class FunctionInfo:
    """A function: a set of nodes under a name, which steps run."""

    name: str
    nodes: int
    """How many it has."""
    bytes: int
    """What its layout counts against the cluster's limit, once for all its steps."""


@dataclass(frozen=True)
class GraphFailure:
    """A node that failed for good."""

    node: str
    source: str
    worker: str
    """Who held its last claim, if anyone did."""
    message: str


@dataclass(frozen=True)
class GraphInfo:
    """A graph or a step at one instant."""

    name: str
    function: str | None
    """The function that a step was started from."""
    job: str | None
    state: str
    """One of "running", "succeeded" and "failed"."""
    counts: dict[str, int]
    """The nodes in each state; see GraphNodeStatus."""
    waiting_claims: int
    failure: GraphFailure | None
    """The first, if any."""


def _failure(f: pb.GraphFailure) -> GraphFailure:
    return GraphFailure(f.node, f.source, f.worker, f.message)


def graph_info(g: pb.Graph) -> GraphInfo:
    return GraphInfo(
        name=g.name,
        function=g.function or None,
        job=g.options.job or None,
        state=word(pb.GraphState, g.state),
        counts={field.name: getattr(g.counts, field.name) for field in g.counts.DESCRIPTOR.fields},
        waiting_claims=g.waiting_claims,
        failure=_failure(g.failure) if g.HasField("failure") else None,
    )


@dataclass(frozen=True)
class ClaimInfo:
    """Who holds a started node."""

    worker: str
    task: str
    """The task of the graph's job that claimed it, if one did."""
    device: str
    attempt: int
    """Counts from 1."""
    age: float
    expires_in: float


def _claim_info(c: pb.GraphClaim) -> ClaimInfo:
    return ClaimInfo(c.worker, c.task, c.device, c.attempt, _wire.seconds(c.age), _wire.seconds(c.expires_in))


@dataclass(frozen=True, eq=False)
class GraphNodeStatus:
    """A node of a run at one instant."""

    node: GraphNode
    state: str
    """One of "not_ready", "ready", "started", "completed", "dead" and "failed"."""
    branch: int | None
    """The one that a completed switch took."""
    claim: ClaimInfo | None
    """Who holds it, while it is started."""
    values: list[NDArray[Any]]
    """What it was completed with. Only Graph.node gives them."""


def node_status(s: pb.GraphNodeStatus) -> GraphNodeStatus:
    return GraphNodeStatus(
        node=node_from_proto(s.node),
        state=word(pb.GraphNodeState, s.state),
        branch=s.branch if s.HasField("branch") else None,
        claim=_claim_info(s.claim) if s.HasField("claim") else None,
        values=[_tensor.from_proto(value) for value in s.values],
    )


@dataclass(frozen=True)
class GraphEvent:
    """Something that happened to a claim."""

    kind: str
    """Such as "placed", "copied", "completed", "failed" or "lost"; see GraphEventKind in graph.proto."""
    node: str
    attempt: int
    worker: str
    device: str
    start: float
    """When the node was claimed, from the start of the graph."""
    duration: float
    message: str


def graph_event(e: pb.GraphEvent) -> GraphEvent:
    kind, start, duration = word(pb.GraphEventKind, e.kind), _wire.seconds(e.start), _wire.seconds(e.duration)
    return GraphEvent(kind, e.node, e.attempt, e.worker, e.device, start, duration, e.message)


def chrome_trace(info: GraphInfo, nodes: list[GraphNode], events: list[GraphEvent]) -> dict[str, Any]:
    """Make each worker a process, with as many threads as keep its slices from overlapping."""
    by_name = {node.name: node for node in nodes}
    trace: list[dict[str, Any]] = []
    workers: dict[str, tuple[int, list[tuple[int, int]]]] = {}  # a process, and when each thread is free
    for e in sorted((e for e in events if e.kind in ("completed", "failed", "lost")), key=lambda e: e.start):
        if e.worker not in workers:
            workers[e.worker] = len(workers) + 1, []
            named = {"name": e.worker or "unnamed workers"}
            trace.append({"name": "process_name", "ph": "M", "pid": len(workers), "tid": 0, "args": named})
        pid, threads = workers[e.worker]
        node, start, end = by_name[e.node], round(e.start * 1e6), round((e.start + e.duration) * 1e6)
        tid = heappop(threads)[1] if threads and threads[0][0] <= start else len(threads) + 1
        heappush(threads, (end, tid))
        texts = {"device": e.device, "op": node.op, "source": node.source, "message": e.message}
        args = {"outcome": e.kind, "attempt": e.attempt} | {key: text for key, text in texts.items() if text}
        where = {"pid": pid, "tid": tid, "ts": start, "dur": end - start}
        trace.append({"name": e.node, "cat": node.kind, "ph": "X", **where, "args": args})
    defined = [{field: value for field, value in asdict(node).items() if value} for node in nodes]
    metadata = {"graph": info.name, "function": info.function or "", "nodes": defined}
    return {"traceEvents": trace, "displayTimeUnit": "ms", "metadata": metadata}
