"""What a take returns."""

from dataclasses import dataclass, field
from typing import Any

from dfnode import _tensor
from dfnode._errors import InvalidArgumentError
from dfnode._lease import AsyncLease, Lease
from dfnode.v1 import barrier_pb2 as pb


@dataclass(frozen=True, eq=False)
class Columns:
    """Tuples, column by column, oldest first."""

    keys: list[str]
    values: tuple[Any, ...]
    """For each component, an array with a row for each tuple; if a dimension varies, a list of arrays.

    If a tuple that was set aside lacks a component, that is a list too, with None for the tuple."""
    indices: list[int]
    """Which insert brought each key, counting the inserts that had new keys from 0."""
    deliveries: list[int]
    """How often each tuple has been taken, this time included."""
    groups: list[str] = field(default_factory=list, kw_only=True)
    versions: list[int] = field(default_factory=list, kw_only=True)
    names: tuple[str, ...] = field(default=(), kw_only=True)
    """Those of the values. A component without one has its number."""
    dtypes: tuple[str, ...] = field(default=(), kw_only=True, repr=False)

    def __len__(self) -> int:
        return len(self.keys)

    def __getitem__(self, name: str) -> Any:
        """Return the values of a component."""
        if name not in self.names:
            raise InvalidArgumentError(
                f"the batch has no component {name!r:.80}, only {', '.join(self.names)}"
            )
        return self.values[self.names.index(name)]

    def tensors(self) -> dict[str, Any]:
        """Return the values by name, as PyTorch tensors of their own dtypes. Strings stay as they are."""
        import torch

        def convert(values: Any, dtype: str) -> Any:
            if values is None or dtype == "string":
                return values
            if isinstance(values, list):
                return [convert(value, dtype) for value in values]
            return torch.as_tensor(values).to(getattr(torch, dtype))

        return dict(zip(self.names, map(convert, self.values, self.dtypes), strict=True))


@dataclass(frozen=True, eq=False)
class Batch(Columns):
    """Completed tuples, column by column, oldest first."""

    lease: Lease = field(repr=False)


@dataclass(frozen=True, eq=False)
class AsyncBatch(Columns):
    """A Batch for asyncio."""

    lease: AsyncLease = field(repr=False)


def decode(tuples: pb.Tuples) -> dict[str, Any]:
    """Return the fields of Columns."""
    count, given = len(tuples.keys), list(tuples.component_names) or [""] * len(tuples.values)
    return {
        "keys": list(tuples.keys),
        "values": tuple(_column(tuples, component) for component in range(len(tuples.values))),
        "indices": list(tuples.indices),
        "deliveries": list(tuples.deliveries),
        "groups": list(tuples.groups) or [""] * count,
        "versions": list(tuples.versions) or [0] * count,
        "names": tuple(name or str(number) for number, name in enumerate(given)),
        "dtypes": tuple(map(_tensor.dtype_of, tuples.values)),
    }


def _column(tuples: pb.Tuples, component: int) -> Any:
    column = _tensor.unpack(tuples.values[component])
    if len(column) == len(tuples.keys):
        return column
    present = iter(column)
    return [None if lacked >> component & 1 else next(present) for lacked in tuples.missing]
