"""Graphs, and the steps that run functions."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Any, Self, TypedDict

from numpy.typing import NDArray

from dfnode import _graph_info, _tensor, _wire
from dfnode._caller import logger
from dfnode._claim import Claim, room_pause, tensors
from dfnode._errors import (
    ConflictError,
    DrainedError,
    InvalidArgumentError,
    LeaseLostError,
    LimitError,
    NotFoundError,
)
from dfnode._graph_info import GraphEvent, GraphInfo, GraphNodeStatus, number_of
from dfnode._session import Session, nothing, same
from dfnode._task import Task
from dfnode.v1 import graph_pb2 as pb
from dfnode.v1 import store_pb2


class GraphOptions(TypedDict, total=False):
    """The keywords that Client.create_graph and Client.start_step share."""

    arguments: Iterable[Any]
    """Values that every claim gets."""
    max_attempts: int
    """How often a node may be claimed before it fails for good. The default is 3."""
    job: str
    """The job whose tasks and devices run the nodes, by default the owner's. The graph goes with it."""
    owner: Task
    """A task whose end deletes the graph."""
    ttl: float
    """Delete the graph so long after its start or its last renewal."""
    soft_placement: bool
    """Let any worker claim a node whose device no live task has."""
    input_policy: str
    """For an input made on another device: "explicit", "warn", "silent" (default) or "silent_for_int32"."""
    log_placement: bool
    """Record the device of each claim; see Graph.events."""
    record_metadata: bool
    """Record who ran each node when; see Graph.trace."""


def request_fields(options: GraphOptions) -> dict[str, Any]:
    if unknown := options.keys() - GraphOptions.__optional_keys__:
        raise TypeError(f"unexpected keyword argument {min(unknown)!r}")
    owner = options.get("owner")
    message = pb.GraphOptions(
        max_attempts=_wire.positive("max_attempts", options.get("max_attempts")),
        job=options.get("job"),
        owner=owner._id if owner else None,
        ttl=_wire.duration("ttl", options.get("ttl")),
        soft_placement=options.get("soft_placement", False),
        input_policy=number_of(pb.InputPolicy, "input_policy", options.get("input_policy", "silent")),
        log_placement=options.get("log_placement", False),
        record_metadata=options.get("record_metadata", False),
    )
    return {"options": message, "arguments": tensors("arguments", options.get("arguments", ()))}


class Graph:
    """The name of a graph or a step on a client. As a context manager, it deletes that at the block's end.

    Whatever is made with step=graph.name is deleted with it.
    """

    def __init__(self, session: Session, name: str) -> None:
        self.name = name
        self._session = session

    def __repr__(self) -> str:
        return f"<dfnode.Graph {self.name!r}>"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(NotFoundError):
            self.delete()

    def claim(
        self,
        *,
        lease: float | None = None,
        worker: str = "",
        task: Task | None = None,
        device: str = "",
        timeout: float | None = None,
    ) -> Claim:
        """Wait in line for a ready node, and hold it for the lease, by default a minute.

        Raises DrainedError once every node is completed or dead, and GraphFailedError once one has failed.
        The worker names the claimant in listings and traces. A task of the graph's job gets the nodes on
        its devices first, or with device those on that one, and its claims end if it does.
        """
        request = pb.ClaimNodeRequest(
            name=self.name,
            lease=_wire.duration("lease", lease),
            worker=worker,
            task=task._id if task else None,
            device=device,
        )
        asked = time.monotonic()
        return self._session.call(
            request, pb.ClaimNodeResponse, lambda r: Claim(self._session, self.name, r, asked), timeout
        )

    def work(
        self,
        run: Callable[[Claim], object],
        *,
        lease: float | None = None,
        worker: str = "",
        task: Task | None = None,
        device: str = "",
    ) -> None:
        """Claim one node after another and call run, until the graph is done or has failed.

        Run ends its claim with complete or fail, and a thread extends the claim meanwhile. An exception, or
        a return that leaves the claim open, spends one of the node's attempts. While the cluster is full,
        it waits for room.

        If another node fails, or the claim is lost or in doubt, the dfnode calls that wait in run's thread
        raise what Claim.check does. Nothing else is interrupted, so long work should call that itself.
        """
        while True:
            try:
                claim = self.claim(lease=lease, worker=worker, task=task, device=device)
            except DrainedError:
                return
            except LimitError:
                time.sleep(room_pause())
                continue
            problem = "the worker returned without completing it"
            try:
                with claim._kept():
                    run(claim)
            except Exception as error:
                logger.warning("dfnode: %r failed", claim, exc_info=True)
                problem = f"{type(error).__name__}: {error}"
            if not claim._ended:
                with suppress(LeaseLostError):
                    claim.fail(problem, retry=True)

    def await_start(self, *, timeout: float | None = None) -> None:
        """Wait until there is a graph of this name.

        One that has ended leaves no trace, so it waits for that as for one yet to start. Workers that may
        miss a step of a loop should watch a variable that names the present one instead.
        """
        request = pb.GetGraphRequest(name=self.name, wait=True)
        self._session.call(request, pb.GetGraphResponse, nothing, timeout)

    def wait(self, *, timeout: float | None = None) -> None:
        """Wait until no node is started and no other can start. The first failure raises GraphFailedError."""
        self._session.call(pb.WaitGraphRequest(name=self.name), pb.WaitGraphResponse, nothing, timeout)

    def renew(self, *, timeout: float | None = None) -> None:
        """Start the graph's ttl afresh."""
        self._session.call(pb.RenewGraphRequest(name=self.name), pb.RenewGraphResponse, nothing, timeout)

    def delete(self, *, timeout: float | None = None) -> None:
        """Remove the graph, or end the step, with all that was made in it."""
        self._session.call(pb.DeleteGraphRequest(name=self.name), pb.DeleteGraphResponse, nothing, timeout)

    def send(self, key: str, value: Any, *, timeout: float | None = None) -> None:
        """Leave a tensor at the graph's own rendezvous. A second under one key raises AlreadyExistsError."""
        request = store_pb2.SendTensorRequest(step=self.name, key=key, tensor=_tensor.to_proto(value, None))
        self._session.call(request, store_pb2.SendTensorResponse, nothing, timeout)

    def receive(self, key: str, *, timeout: float | None = None) -> NDArray[Any]:
        """Wait for the tensor that is sent under a key, and remove it."""
        request = store_pb2.ReceiveTensorRequest(step=self.name, key=key)
        return self._session.call(
            request, store_pb2.ReceiveTensorResponse, lambda r: _tensor.from_proto(r.tensor), timeout
        )

    def info(self, *, timeout: float | None = None) -> GraphInfo:
        return _graph_info.graph_info(self._get(timeout))

    def watch(self, *, timeout: float | None = None) -> Iterator[GraphInfo]:
        """Yield the graph as it is, and again whenever it has changed. The timeout is for each."""
        request = pb.WatchGraphRequest(name=self.name)
        return self._session.watch(
            request, pb.WatchGraphResponse, lambda r: r.graph, _graph_info.graph_info, timeout
        )

    def nodes(self, state: str | None = None, *, timeout: float | None = None) -> list[GraphNodeStatus]:
        """Describe the nodes, or those in one state, in the order of their definition."""
        wanted = None if state is None else number_of(pb.GraphNodeState, "the state", state)
        return self._nodes(pb.ListGraphNodesRequest(name=self.name, state=wanted), timeout)

    def node(self, name: str, *, timeout: float | None = None) -> GraphNodeStatus:
        """Describe one node, with its values."""
        if not name:
            raise InvalidArgumentError("the node name is empty")
        return self._nodes(pb.ListGraphNodesRequest(name=self.name, node=name, with_values=True), timeout)[0]

    def events(self, *, timeout: float | None = None) -> list[GraphEvent]:
        """Return what the graph's options had it record, oldest first."""
        request = pb.ListGraphEventsRequest(name=self.name)
        pages = self._session.pages(request, pb.ListGraphEventsResponse, timeout)
        return [_graph_info.graph_event(event) for page in pages for event in page.events]

    def trace(self, *, timeout: float | None = None) -> dict[str, Any]:
        """Return the graph, and who ran each node when, as a Chrome trace: json.dump it for Perfetto."""
        deadline = _wire.deadline(timeout)
        graph = self._get(timeout)
        if not graph.options.record_metadata:
            raise ConflictError(f"graph {self.name!r} has no trace: it was not started with record_metadata")
        events = self.events(timeout=_wire.remaining(deadline))
        nodes = [status.node for status in self.nodes(timeout=_wire.remaining(deadline))]
        return _graph_info.chrome_trace(_graph_info.graph_info(graph), nodes, events)

    def _get(self, timeout: float | None) -> pb.Graph:
        return self._session.call(
            pb.GetGraphRequest(name=self.name), pb.GetGraphResponse, same, timeout
        ).graph

    def _nodes(self, request: pb.ListGraphNodesRequest, timeout: float | None) -> list[GraphNodeStatus]:
        pages = self._session.pages(request, pb.ListGraphNodesResponse, timeout)
        return [_graph_info.node_status(status) for page in pages for status in page.nodes]
