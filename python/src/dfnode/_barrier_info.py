"""What a barrier says of itself."""

from dataclasses import dataclass

from dfnode import _tensor, _wire
from dfnode._tensor import Spec
from dfnode.v1 import barrier_pb2 as pb


@dataclass(frozen=True)
class StageInfo:
    """The workers of a barrier that read and write the same components."""

    reads: tuple[str, ...]
    writes: tuple[str, ...]
    waiting: int
    """Keys that it could claim now."""
    claimed: int
    done: int
    idle_workers: int
    bottleneck: bool
    """More keys wait for it than for any other, and none of its workers is idle."""


@dataclass(frozen=True)
class BarrierInfo:
    """A barrier at one instant."""

    name: str
    components: tuple[Spec, ...]
    closed: bool
    cancelled: bool
    ready: int
    incomplete: int
    leased: int
    set_aside: int
    waiting_takes: int
    waiting_inserts: int
    expired: int
    """Incomplete keys dropped by incomplete_ttl, ever."""
    acknowledged: int
    """Leased tuples acknowledged, ever."""
    oldest_incomplete_age: float
    names: tuple[str, ...] = ()
    """Those of the components, if any has one."""
    stages: tuple[StageInfo, ...] = ()
    min_version: int = 0
    dropped: int = 0
    """Tuples dropped for their version, ever."""
    late: int = 0
    """Keys of inserts that were passed over for their version, ever."""
    shared: int = 0
    """Tuples put into rounds, ever."""
    in_unfilled_groups: int = 0


def barrier_info(message: pb.Barrier) -> BarrierInfo:
    return BarrierInfo(
        name=message.name,
        components=tuple(map(_tensor.spec_from_proto, message.components)),
        closed=message.closed,
        cancelled=message.cancelled,
        ready=message.ready,
        incomplete=message.incomplete,
        leased=message.leased,
        set_aside=message.set_aside,
        waiting_takes=message.waiting_takes,
        waiting_inserts=message.waiting_inserts,
        expired=message.expired,
        acknowledged=message.acknowledged,
        oldest_incomplete_age=_wire.seconds(message.oldest_incomplete_age),
        names=tuple(message.component_names),
        stages=tuple(
            StageInfo(
                tuple(s.reads), tuple(s.writes), s.waiting, s.claimed, s.done, s.idle_workers, s.bottleneck
            )
            for s in message.stages
        ),
        min_version=message.min_version,
        dropped=message.dropped,
        late=message.late,
        shared=message.shared,
        in_unfilled_groups=message.in_unfilled_groups,
    )


@dataclass(frozen=True)
class IncompleteKey:
    """A key that lacks some of its components."""

    key: str
    index: int
    """The one that its tuple will have."""
    missing: tuple[int, ...]
    """The components without a value."""
    age: float
    """The seconds since its first value."""
    group: str = ""
