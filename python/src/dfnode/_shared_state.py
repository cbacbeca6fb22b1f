"""The part of the client that reaches variables, locks and lists."""

from collections.abc import Iterable, Mapping
from functools import partial

from numpy.typing import ArrayLike, DTypeLike

from dfnode import _lock, _tensor, _variable, _wire
from dfnode._errors import InvalidArgumentError
from dfnode._list import List, ListInfo, list_info
from dfnode._lock import Lock, LockInfo
from dfnode._session import Session
from dfnode._tensor import Spec
from dfnode._variable import Variable, VariableInfo, VariableUpdateResult
from dfnode.v1 import list_pb2, lock_pb2
from dfnode.v1 import variable_pb2 as pb


class SharedState:
    _session: Session

    def variable(self, name: str, dtype: DTypeLike | None = None, *, step: str | None = None) -> Variable:
        """Return the variable of that name, without asking whether it exists.

        dtype: what its values are converted to. By default, the one it has, or for a new variable the
            one that numpy gives the first value.
        step: if a write creates the variable, it is deleted when this step ends.
        """
        return Variable(self._session, name, dtype, step)

    def read_variables(
        self, names: Iterable[str], *, timeout: float | None = None
    ) -> dict[str, VariableInfo]:
        """Return a snapshot: the variables, absent or not, all at one instant. No lock holds it up."""
        return _variable.read(self._session, names, timeout)

    def update_variables(
        self,
        *,
        assign: Mapping[str, ArrayLike] | None = None,
        add: Mapping[str, ArrayLike] | None = None,
        subtract: Mapping[str, ArrayLike] | None = None,
        delete: Iterable[str] = (),
        if_version: Mapping[str, int] | None = None,
        if_value: Mapping[str, ArrayLike] | None = None,
        if_exists: Iterable[str] = (),
        dtypes: Mapping[str, DTypeLike] | None = None,
        lock: Lock | int | None = None,
        step: str | None = None,
        timeout: float | None = None,
    ) -> VariableUpdateResult:
        """Make all the writes at one instant, or none. See Variable for what each does.

        It raises ConditionFailedError unless every condition holds. The version of an absent variable is 0.
        Unless dtypes names every variable that is given a value, a read comes first to learn the others.
        """
        deadline, if_value = _wire.deadline(timeout), if_value or {}
        writes = {
            pb.VARIABLE_ACTION_ASSIGN: assign or {},
            pb.VARIABLE_ACTION_ADD: add or {},
            pb.VARIABLE_ACTION_SUBTRACT: subtract or {},
        }
        unknown = sorted(set(if_value).union(*writes.values()).difference(dtypes or ()))
        known = {**_variable.read_dtypes(self._session, unknown, deadline), **(dtypes or {})}
        request = _variable.update_request(writes, known, lock, step)
        for name in _wire.listed("delete", delete):
            request.writes.add(name=name, action=pb.VARIABLE_ACTION_DELETE)
        for name, version in (if_version or {}).items():
            request.conditions.add(name=name, version=version)
        for name, value in if_value.items():
            request.conditions.add(name=name, value=_tensor.to_proto(value, known[name]))
        for name in _wire.listed("if_exists", if_exists):
            request.conditions.add(name=name, exists=True)
        result = partial(_variable.update_result, request)
        return self._session.call(request, pb.UpdateVariablesResponse, result, _wire.remaining(deadline))

    def variables(self, prefix: str = "", *, timeout: float | None = None) -> list[VariableInfo]:
        """Describe the variables whose names start with prefix, in order."""
        pages = self._session.pages(pb.ListVariablesRequest(prefix=prefix), pb.ListVariablesResponse, timeout)
        return [_variable.variable_info(variable) for page in pages for variable in page.variables]

    def acquire_lock(
        self,
        names: Iterable[str],
        *,
        writes: Iterable[str] | None = None,
        lease: float = 10,
        wait: bool = True,
        holder: str = "",
        timeout: float | None = None,
    ) -> Lock:
        """Wait in line until all the names can be had at once, in whatever order. Use it in a with block.

        writes: the names to hold exclusively, while the others are shared. None is all of them.
        lease: how long the lock lasts unless it is extended.
        wait: if false, raise LockedError instead of waiting.
        holder: who asks, for people to read in listings and errors.
        """
        request = lock_pb2.AcquireLockRequest(
            names=_wire.listed("names", names),
            writes=None if writes is None else lock_pb2.LockWrites(names=_wire.listed("writes", writes)),
            lease=_wire.duration("lease", lease),
            no_wait=not wait,
            holder=holder,
        )
        return _lock.acquire(self._session, request, timeout)

    def lock_from_token(self, name: str, token: int) -> Lock:
        """Return the lock of a token and any one of its names, without asking whether it lasts."""
        return Lock(self._session, name, token)

    def locks(self, prefix: str = "", *, timeout: float | None = None) -> list[LockInfo]:
        """Describe, in order, the names that start with prefix and are held or waited for."""
        pages = self._session.pages(
            lock_pb2.ListLocksRequest(prefix=prefix), lock_pb2.ListLocksResponse, timeout
        )
        return [_lock.lock_info(name) for page in pages for name in page.locks]

    def reserve_list(
        self,
        name: str,
        element: Spec,
        capacity: int,
        *,
        step: str | None = None,
        timeout: float | None = None,
    ) -> List:
        """Make an empty list, or return the one that has this name, element and capacity.

        Any other list of that name raises AlreadyExistsError. The capacity costs nothing until it is used.
        A list made with a step is deleted when that ends.
        """
        if not isinstance(element, Spec):
            raise InvalidArgumentError('the element must be a Spec, such as Spec("float32", (2, 3))')
        request = list_pb2.ReserveListRequest(
            name=name, element=_tensor.spec_to_proto(element), capacity=capacity, step=step
        )
        return self._session.call(
            request, list_pb2.ReserveListResponse, lambda _: List(self._session, name, element), timeout
        )

    def tensor_list(self, name: str) -> List:
        """Return the list of that name, without asking whether it exists."""
        return List(self._session, name)

    def lists(self, prefix: str = "", *, timeout: float | None = None) -> list[ListInfo]:
        """Describe the lists whose names start with prefix, in order."""
        pages = self._session.pages(
            list_pb2.ListListsRequest(prefix=prefix), list_pb2.ListListsResponse, timeout
        )
        return [list_info(found) for page in pages for found in page.lists]
