"""Lists: bounded stacks of tensors."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from numpy.typing import ArrayLike, NDArray

from dfnode import _tensor, _wire
from dfnode._errors import InvalidArgumentError
from dfnode._session import Session, nothing
from dfnode._tensor import Spec
from dfnode.v1 import list_pb2 as pb


@dataclass(frozen=True)
class ListInfo:
    """A list at one instant."""

    name: str
    element: Spec
    capacity: int
    length: int
    waiting_pops: int
    step: str | None
    """The step whose end deletes it."""


def list_info(message: pb.TensorList) -> ListInfo:
    element = _tensor.spec_from_proto(message.element)
    return ListInfo(
        message.name, element, message.capacity, message.length, message.waiting_pops, message.step or None
    )


class List:
    """A bounded stack of tensors that are all of one dtype and shape.

    A List is only a name on a client: its calls raise NotFoundError while nothing has it.
    """

    def __init__(self, session: Session, name: str, element: Spec | None = None) -> None:
        self.name = name
        self._session, self._element = session, element

    def __repr__(self) -> str:
        return f"<dfnode.List {self.name!r}>"

    def push(self, value: ArrayLike, *, timeout: float | None = None) -> int:
        """Put a value at the end, and return the length with it. Raises ListFullError at the capacity."""
        return self.push_many([value], timeout=timeout)

    def push_many(self, values: Iterable[ArrayLike], *, timeout: float | None = None) -> int:
        """Push values in order, all or none."""
        deadline, values = _wire.deadline(timeout), _wire.listed("values", values)
        try:
            dtype = (self._element or self.info(timeout=timeout).element).dtype
            request = pb.PushListRequest(name=self.name, values=[_tensor.to_proto(v, dtype) for v in values])
            return self._session.call(
                request, pb.PushListResponse, lambda r: r.length, _wire.remaining(deadline)
            )
        except InvalidArgumentError:
            self._element = None  # another list may have the name by now
            raise

    def pop(self, *, wait: bool = False, timeout: float | None = None) -> NDArray[Any]:
        """Remove the last element. An empty list raises ListEmptyError, unless the pop is to wait in line.

        If a pop is interrupted just as it is served, the next one with the same wait returns its element.
        """
        return self._session.call(
            pb.PopListRequest(name=self.name, wait=wait),
            pb.PopListResponse,
            lambda r: _tensor.from_proto(r.value),
            timeout,
            strays=self._session.strays.setdefault(("list", self.name), {}),
        )

    def read(self, start: int = 0, count: int | None = None, *, timeout: float | None = None) -> NDArray[Any]:
        """Return the elements, oldest first, as the rows of one array; or up to count from start on."""
        request = pb.ReadListRequest(name=self.name, start=start, count=_wire.positive("count", count))
        return self._session.call(
            request, pb.ReadListResponse, lambda r: _tensor.from_proto(r.stacked), timeout
        )

    def info(self, *, timeout: float | None = None) -> ListInfo:
        """Return the length, and the dtype and shape of the elements, among other things."""
        request = pb.GetListRequest(name=self.name)
        info = self._session.call(request, pb.GetListResponse, lambda r: list_info(r.list), timeout)
        self._element = info.element
        return info

    def delete(self, *, timeout: float | None = None) -> None:
        """Remove the list with all that it holds. Its waiting pops raise DeletedError."""
        self._element = None
        self._session.call(pb.DeleteListRequest(name=self.name), pb.DeleteListResponse, nothing, timeout)
