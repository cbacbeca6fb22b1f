"""The entry point."""

import os
from collections.abc import Iterable
from typing import Self, Unpack

from dfnode import _dial
from dfnode._barrier import Barrier
from dfnode._barrier_core import BarrierMaker
from dfnode._barrier_info import BarrierInfo, barrier_info
from dfnode._cluster import Cluster
from dfnode._credentials import Credentials, resolve
from dfnode._fence import Fence
from dfnode._graph import Graph, GraphOptions, request_fields
from dfnode._graph_info import FunctionInfo, GraphInfo, GraphNode, graph_info, node_from_proto, nodes_to_proto
from dfnode._job import Job
from dfnode._session import Session, nothing
from dfnode._shared_state import SharedState
from dfnode._steps import blocking
from dfnode._sync import SyncPoint
from dfnode.v1 import barrier_pb2 as pb
from dfnode.v1 import graph_pb2


class Client(SharedState, BarrierMaker[Barrier]):
    """A connection to a cluster, which hides the failure of any minority of its nodes.

    The endpoints are HOST:PORT addresses, in a list or separated by commas; they default to
    $DFNODE_ENDPOINTS, or else 127.0.0.1:7400. Any one live node is enough, so list them all.
    The credentials default to Credentials.from_env().

    Writes to the job that $DFNODE_JOB names raise StaleGenerationError once $DFNODE_GENERATION is over,
    so that a task which was replaced cannot undo its successor's work. fenced=False lets them through.

    It connects on first use. Threads may share it, and whatever it returns. Times are in seconds, and
    a call without a timeout lasts until it is answered.
    """

    _barrier_type = Barrier

    def __init__(
        self,
        endpoints: str | Iterable[str] | None = None,
        *,
        credentials: Credentials | None = None,
        fenced: bool = True,
    ) -> None:
        if endpoints is None:
            endpoints = os.environ.get("DFNODE_ENDPOINTS") or "127.0.0.1:7400"
        self.endpoints = _dial.parse_endpoints(endpoints)
        self._fence = Fence.from_env() if fenced else Fence()
        self._session = Session(self.endpoints, resolve(credentials or Credentials.from_env()))

    def __repr__(self) -> str:
        return f"dfnode.Client({','.join(self.endpoints)!r})"

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        """Withdraw the pending calls, and free what the cluster keeps for this client. Leases outlive it."""
        self._session.close()

    create_barrier = blocking(BarrierMaker[Barrier]._create_barrier)

    def barriers(self, prefix: str = "", *, timeout: float | None = None) -> list[BarrierInfo]:
        """Describe the barriers whose names start with prefix, in order."""
        pages = self._session.pages(pb.ListBarriersRequest(prefix=prefix), pb.ListBarriersResponse, timeout)
        return [barrier_info(barrier) for page in pages for barrier in page.barriers]

    def cluster(self) -> Cluster:
        """Return the calls of an operator."""
        return Cluster(self._session)

    def sync_point(self, name: str) -> SyncPoint:
        """Return a sync point that belongs to no job."""
        return SyncPoint(self._session, name)

    def job(self, name: str) -> Job:
        """Return the job of that name, without asking whether it exists."""
        return Job(self._session, name, self._fence.of(name))

    def create_graph(
        self,
        name: str,
        nodes: Iterable[GraphNode],
        *,
        timeout: float | None = None,
        **options: Unpack[GraphOptions],
    ) -> Graph:
        """Start a run over nodes, which may be in any order. A taken name raises AlreadyExistsError."""
        request = graph_pb2.CreateGraphRequest(
            name=name, nodes=nodes_to_proto(nodes), **request_fields(options)
        )
        return self._session.call(request, graph_pb2.CreateGraphResponse, lambda _: self.graph(name), timeout)

    def start_step(
        self, name: str, function: str, *, timeout: float | None = None, **options: Unpack[GraphOptions]
    ) -> Graph:
        """Start a run over the nodes of a function. Graph.delete, or the end of a with block, ends it."""
        request = graph_pb2.StartStepRequest(name=name, function=function, **request_fields(options))
        return self._session.call(request, graph_pb2.StartStepResponse, lambda _: self.graph(name), timeout)

    def graph(self, name: str) -> Graph:
        """Return the graph or step of that name, without asking whether it exists."""
        return Graph(self._session, name)

    def graphs(self, prefix: str = "", *, timeout: float | None = None) -> list[GraphInfo]:
        """Describe the graphs and steps whose names start with prefix, in order."""
        request = graph_pb2.ListGraphsRequest(prefix=prefix)
        pages = self._session.pages(request, graph_pb2.ListGraphsResponse, timeout)
        return [graph_info(graph) for page in pages for graph in page.graphs]

    def add_function(self, name: str, nodes: Iterable[GraphNode], *, timeout: float | None = None) -> None:
        """Check nodes and keep them under a name, for steps to run. A taken one raises AlreadyExistsError."""
        request = graph_pb2.AddFunctionRequest(name=name, nodes=nodes_to_proto(nodes))
        self._session.call(request, graph_pb2.AddFunctionResponse, nothing, timeout)

    def find_function(self, name: str, *, timeout: float | None = None) -> list[GraphNode]:
        """Return a function's nodes, or raise NotFoundError."""
        request = graph_pb2.GetFunctionRequest(name=name)
        return self._session.call(
            request, graph_pb2.GetFunctionResponse, lambda r: list(map(node_from_proto, r.nodes)), timeout
        )

    def functions(self, prefix: str = "", *, timeout: float | None = None) -> list[FunctionInfo]:
        """Return the functions whose names start with prefix, in order."""
        request = graph_pb2.ListFunctionsRequest(prefix=prefix)
        pages = self._session.pages(request, graph_pb2.ListFunctionsResponse, timeout)
        return [FunctionInfo(f.name, f.nodes, f.bytes) for page in pages for f in page.functions]

    def remove_function(self, name: str, *, timeout: float | None = None) -> None:
        """Free a function's name. The steps that run it go on."""
        request = graph_pb2.RemoveFunctionRequest(name=name)
        self._session.call(request, graph_pb2.RemoveFunctionResponse, nothing, timeout)
