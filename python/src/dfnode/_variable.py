"""Variables: named tensors with versions."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from numpy.typing import ArrayLike, DTypeLike, NDArray

from dfnode import _tensor, _wire
from dfnode._errors import InvalidArgumentError, LimitError
from dfnode._lock import Lock
from dfnode._session import Session, nothing
from dfnode.v1 import variable_pb2 as pb

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class VariableInfo:
    """A variable at one instant."""

    name: str
    version: int
    """That of the update that wrote it last, or 0 while it is absent. No version ever comes back."""
    dtype: str | None
    shape: tuple[int, ...]
    value: NDArray[Any] | None
    """None while it is absent, and in a listing if it takes more than 256 bytes."""
    step: str | None
    """The step whose end deletes it."""

    @property
    def exists(self) -> bool:
        return self.version != 0


@dataclass(frozen=True, eq=False)
class VariableUpdateResult:
    """What an update wrote."""

    version: int
    """Now that of every variable written."""
    sums: dict[str, NDArray[Any]]
    """The new value of each variable that was added to or subtracted from."""


def variable_info(message: pb.Variable) -> VariableInfo:
    return VariableInfo(
        name=message.name,
        version=message.version,
        dtype=_tensor.spec_from_proto(message.spec).dtype if message.version else None,
        shape=tuple(message.spec.shape),
        value=_tensor.from_proto(message.value) if message.HasField("value") else None,
        step=message.step or None,
    )


def read(session: Session, names: Iterable[str], timeout: float | None) -> dict[str, VariableInfo]:
    request = pb.GetVariablesRequest(names=_wire.listed("names", names))
    return session.call(
        request, pb.GetVariablesResponse, lambda r: {v.name: variable_info(v) for v in r.variables}, timeout
    )


def read_dtypes(session: Session, names: list[str], deadline: float) -> dict[str, str | None]:
    """Halve a read that is past a limit, since these need not be of one instant."""
    try:
        found = read(session, names, _wire.remaining(deadline)) if names else {}
    except LimitError:
        if not (half := len(names) // 2):
            raise
        return read_dtypes(session, names[:half], deadline) | read_dtypes(session, names[half:], deadline)
    return {name: info.dtype for name, info in found.items()}


def update_request(
    writes: Mapping[pb.VariableAction, Mapping[str, ArrayLike]],
    dtypes: Mapping[str, DTypeLike | None],
    lock: Lock | int | None,
    step: str | None,
) -> pb.UpdateVariablesRequest:
    token = lock.token if isinstance(lock, Lock) else _wire.positive("lock", lock)
    request = pb.UpdateVariablesRequest(lock_token=token, step=step)
    for action, values in writes.items():
        for name, value in values.items():
            request.writes.add(name=name, action=action, value=_tensor.to_proto(value, dtypes[name]))
    return request


def update_result(
    request: pb.UpdateVariablesRequest, response: pb.UpdateVariablesResponse
) -> VariableUpdateResult:
    summed = [
        w.name for w in request.writes if w.action in (pb.VARIABLE_ACTION_ADD, pb.VARIABLE_ACTION_SUBTRACT)
    ]
    return VariableUpdateResult(
        response.version, dict(zip(summed, map(_tensor.from_proto, response.sums), strict=True))
    )


class Variable:
    """A named tensor with a version. It is absent until its first write, which fixes its dtype.

    A Variable is only a name on a client. Values are converted to its dtype as a barrier's are. Each write
    takes a lock, or the token of one, which must still be held or it raises LeaseLostError. A write to a
    name that some other lock holds, or that this one only shares, raises LockedError.
    """

    def __init__(self, session: Session, name: str, dtype: DTypeLike | None, step: str | None) -> None:
        self.name = name
        self._session, self._declared, self._step = session, dtype, step
        self._seen: str | None = None  # the dtype that it had last

    def __repr__(self) -> str:
        return f"<dfnode.Variable {self.name!r}>"

    def read(self, *, timeout: float | None = None) -> VariableInfo:
        """Return the variable, absent or not."""
        info = read(self._session, [self.name], timeout)[self.name]
        self._seen = info.dtype
        return info

    def wait(self, known_version: int = 0, *, timeout: float | None = None) -> VariableInfo:
        """Return the variable once its version is not the known one; by default, once it exists."""
        request = pb.WatchVariableRequest(name=self.name, known_version=known_version)
        return self._session.call(
            request, pb.WatchVariableResponse, lambda r: variable_info(r.variable), timeout
        )

    def watch(self, *, timeout: float | None = None) -> Iterator[VariableInfo]:
        """Yield the variable as it is, and again whenever it has changed. The timeout is for each."""
        info = self.read(timeout=timeout)
        while True:
            yield info
            info = self.wait(info.version, timeout=timeout)

    def assign(
        self, value: ArrayLike, *, lock: Lock | int | None = None, timeout: float | None = None
    ) -> int:
        """Give the variable a value of any shape, and return the new version."""
        return self._write(pb.VARIABLE_ACTION_ASSIGN, value, lambda r: r.version, lock, timeout)

    def assign_if_version(
        self, version: int, value: ArrayLike, *, lock: Lock | int | None = None, timeout: float | None = None
    ) -> int:
        """Assign if the variable has the version, which is 0 while it is absent.

        Otherwise it raises ConditionFailedError.
        """
        return self._write(pb.VARIABLE_ACTION_ASSIGN, value, lambda r: r.version, lock, timeout, version)

    def add(
        self, delta: ArrayLike, *, lock: Lock | int | None = None, timeout: float | None = None
    ) -> NDArray[Any]:
        """Add numbers of the variable's shape, and return the new value. An absent one counts as zeros.

        An integer that would leave its range raises IntegerOverflowError.
        """
        return self._write(pb.VARIABLE_ACTION_ADD, delta, _only_sum, lock, timeout)

    def subtract(
        self, delta: ArrayLike, *, lock: Lock | int | None = None, timeout: float | None = None
    ) -> NDArray[Any]:
        """Subtract as add adds. An unsigned variable therefore never goes below zero."""
        return self._write(pb.VARIABLE_ACTION_SUBTRACT, delta, _only_sum, lock, timeout)

    def delete(self, *, lock: Lock | int | None = None, timeout: float | None = None) -> None:
        """Make the variable absent, if it is not already."""
        self._seen = None
        request = update_request({}, {}, lock, None)
        request.writes.add(name=self.name, action=pb.VARIABLE_ACTION_DELETE)
        self._session.call(request, pb.UpdateVariablesResponse, nothing, timeout)

    def _write(
        self,
        action: pb.VariableAction,
        value: ArrayLike,
        convert: Callable[[pb.UpdateVariablesResponse], T],
        lock: Lock | int | None,
        timeout: float | None,
        version: int | None = None,
    ) -> T:
        deadline, dtype = _wire.deadline(timeout), self._declared
        try:
            if dtype is None:
                dtype = self._seen or self.read(timeout=timeout).dtype
            request = update_request({action: {self.name: value}}, {self.name: dtype}, lock, self._step)
            if version is not None:
                request.conditions.add(name=self.name, version=version)
            return self._session.call(request, pb.UpdateVariablesResponse, convert, _wire.remaining(deadline))
        except InvalidArgumentError:
            self._seen = None  # another variable may have the name by now
            raise


def _only_sum(response: pb.UpdateVariablesResponse) -> NDArray[Any]:
    return _tensor.from_proto(response.sums[0])
