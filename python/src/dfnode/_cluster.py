"""The calls of an operator."""

import os
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path
from queue import SimpleQueue
from typing import Any, BinaryIO, TypeVar

import grpc

from dfnode import _dial, _errors, _wire
from dfnode._errors import Error, InvalidArgumentError, NoQuorumError, OutcomeUnknownError, UnreachableError
from dfnode._session import Session, nothing
from dfnode.v1 import cluster_pb2 as pb
from dfnode.v1 import error_pb2, limits_pb2, snapshot_pb2

T = TypeVar("T")

_PIECE_BYTES = 1 << 20
_PAUSE = 0.1


@dataclass(frozen=True)
class Node:
    """A member of a cluster. Its version and lag are known only if it is reachable."""

    id: str
    address: str
    voter: bool
    reachable: bool
    version: str
    lag: int
    alarms: tuple[str, ...]


@dataclass(frozen=True)
class ClusterStatus:
    """A cluster as one node sees it."""

    leader: str
    """Empty if there is none."""
    format_level: int
    nodes: tuple[Node, ...]


@dataclass(frozen=True)
class Limits:
    """The limits of a cluster's state, or how much of each is in use."""

    state_bytes: int
    objects: int
    callers: int
    waits: int


class _Connection:
    """Plain calls to one node."""

    def __init__(self, session: Session, endpoint: str) -> None:
        self.channel, self.metadata = session.keys.open(f"dns:///{endpoint}", _dial.CHANNEL_OPTIONS)

    def call(self, method: str, request: Any, response: Any, seconds: float) -> Any:
        send = self.channel.unary_unary(f"/dfnode.v1.ClusterService/{method}")
        return response.FromString(
            send(request.SerializeToString(), timeout=min(seconds, _wire.MAX_SECONDS), metadata=self.metadata)
        )


class Cluster:
    """Describes and changes a cluster. All but status and limits need an admin's credential."""

    def __init__(self, session: Session) -> None:
        self._session = session

    def status(self, *, timeout: float | None = None) -> ClusterStatus:
        """Return the cluster as the first node to answer sees it. It needs no quorum."""
        status = self._at_one_node(lambda _, status, __: status, timeout, needs_leader=False)
        nodes = (
            Node(
                n.id,
                n.address,
                n.voter,
                n.reachable,
                n.version,
                n.lag,
                tuple(pb.Alarm.Name(a).removeprefix("ALARM_").lower() for a in n.alarms),
            )
            for n in status.nodes
        )
        return ClusterStatus(status.leader, status.format_level, tuple(nodes))

    def limits(self, *, timeout: float | None = None) -> tuple[Limits, Limits]:
        """Return the limits, and how much of each is in use."""

        def convert(response: limits_pb2.GetLimitsResponse) -> tuple[Limits, Limits]:
            most, used = response.limits, response.usage
            return (
                Limits(most.max_state_bytes, most.max_objects, most.max_callers, most.max_waits),
                Limits(used.state_bytes, used.objects, used.callers, used.waits),
            )

        return self._session.call(
            limits_pb2.GetLimitsRequest(), limits_pb2.GetLimitsResponse, convert, timeout
        )

    def set_limits(
        self,
        *,
        state_bytes: int = 0,
        objects: int = 0,
        callers: int = 0,
        waits: int = 0,
        timeout: float | None = None,
    ) -> None:
        """Change the limits that are given."""
        limits = limits_pb2.Limits(
            max_state_bytes=state_bytes, max_objects=objects, max_callers=callers, max_waits=waits
        )
        self._session.call(
            limits_pb2.SetLimitsRequest(limits=limits), limits_pb2.SetLimitsResponse, nothing, timeout
        )

    def transfer_leader(self, to: str = "", *, timeout: float | None = None) -> str:
        """Make a voter the leader, by default any other that is up to date, and return its ID."""
        request = pb.TransferLeaderRequest(id=to)
        return self._at_one_node(
            lambda node, _, left: str(
                node.call("TransferLeader", request, pb.TransferLeaderResponse, left).leader
            ),
            timeout,
        )

    def remove_member(self, id: str, *, timeout: float | None = None) -> None:
        """Take a node out of the cluster for good. Raises ConflictError if that would lose the quorum."""
        request = pb.RemoveMemberRequest(id=id)
        self._at_one_node(
            lambda node, _, left: node.call("RemoveMember", request, pb.RemoveMemberResponse, left), timeout
        )

    def save_snapshot(self, path: str | os.PathLike[str], *, timeout: float | None = None) -> None:
        """Write a backup with every write acknowledged so far. The file appears only once it is whole."""

        def save(node: _Connection, _: object, left: float) -> None:
            download = node.channel.unary_stream("/dfnode.v1.SnapshotService/SaveSnapshot")
            with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
                with open(os.open(Path(folder, "backup"), os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                    for data in download(b"", timeout=left, metadata=node.metadata):
                        file.write(snapshot_pb2.SaveSnapshotResponse.FromString(data).data)
                    file.flush()
                    os.fsync(file.fileno())
                os.replace(Path(folder, "backup"), path)

        self._at_one_node(save, timeout, changes=False)

    def restore_snapshot(
        self, path: str | os.PathLike[str], *, force: bool = False, timeout: float | None = None
    ) -> None:
        """Replace the state with a backup. Without force, one that holds objects raises ConflictError."""

        def restore(node: _Connection, _: object, left: float) -> None:
            upload = node.channel.stream_stream("/dfnode.v1.SnapshotService/RestoreSnapshot")
            accepted: SimpleQueue[bool] = SimpleQueue()
            with open(path, "rb") as file:
                try:
                    for _ in upload(_pieces(file, force, accepted), timeout=left, metadata=node.metadata):
                        accepted.put(True)
                finally:
                    accepted.put(False)

        self._at_one_node(restore, timeout)

    def _at_one_node(
        self,
        call: Callable[[_Connection, pb.StatusResponse, float], T],
        timeout: float | None,
        *,
        needs_leader: bool = True,
        changes: bool = True,
    ) -> T:
        """Find a node that answers, and make a call that must not be made twice."""
        _dial.claim_process()
        deadline = _wire.deadline(timeout)
        while True:
            outage: Error = UnreachableError("cannot reach any node")
            for endpoint in self._session.endpoints:
                node, begun = _Connection(self._session, endpoint), False
                try:
                    status = node.call("Status", pb.StatusRequest(), pb.StatusResponse, _dial.ATTEMPT_LIMIT)
                    if begun := bool(status.leader or not needs_leader):
                        return call(node, status, min(max(_wire.remaining(deadline), 1), _wire.MAX_SECONDS))
                    outage = NoQuorumError("the cluster has no leader")
                except grpc.RpcError as error:
                    _raise_if_final(error, begun and changes)
                except OSError as error:
                    raise InvalidArgumentError(str(error)) from None
                finally:
                    node.channel.close()
            if not _wire.remaining(deadline):
                raise outage
            time.sleep(_PAUSE)


def _raise_if_final(error: Any, may_have_acted: bool) -> None:
    cause = _dial.cause_of(error)
    if error.code() not in (grpc.StatusCode.UNAVAILABLE, grpc.StatusCode.DEADLINE_EXCEEDED):
        raise _errors.from_proto(
            error_pb2.Error(code=error.code().value[0], message=error.details())
        ) from None
    if isinstance(cause, _errors.UnauthenticatedError):
        raise cause from None
    if may_have_acted and not isinstance(cause, NoQuorumError):
        raise OutcomeUnknownError(f"{cause}; outcome unknown: the call may have taken effect") from None


def _pieces(file: BinaryIO, force: bool, accepted: SimpleQueue[bool]) -> Iterator[bytes]:
    yield snapshot_pb2.RestoreSnapshotRequest(force=force).SerializeToString()
    if accepted.get():
        while data := file.read(_PIECE_BYTES):
            yield snapshot_pb2.RestoreSnapshotRequest(data=data).SerializeToString()
