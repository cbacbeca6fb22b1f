"""Inserts of several components."""

import numbers
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from dfnode import _tensor, _wire
from dfnode._errors import InvalidArgumentError
from dfnode._tensor import Spec
from dfnode.v1 import barrier_pb2 as pb

Values: TypeAlias = Mapping[str, Any] | Mapping[int, Any]


@dataclass(frozen=True)
class Inserted:
    """What became of the keys of an insert."""

    skipped: int = 0
    late: int = 0
    """Those of the skipped that were new, and of a version that was dropped."""


@dataclass(frozen=True)
class Layout:
    """A barrier's components."""

    specs: tuple[Spec, ...]
    names: tuple[str, ...] = ()

    def find(self, component: str | int) -> int:
        if component and component in self.names:
            return self.names.index(component)
        if isinstance(component, str) and not component.isdecimal():
            known = ", ".join(filter(None, self.names)) or "no names"
            raise InvalidArgumentError(f"there is no component {component!r:.80}: the barrier has {known}")
        number = int(component) if isinstance(component, str) else component
        if not 0 <= number < len(self.specs):
            raise InvalidArgumentError(f"there is no component {number}: the barrier has {len(self.specs)}")
        return number

    def request(
        self,
        name: str,
        keys: list[str],
        values: Values,
        group: str | Iterable[str] | None = None,
        version: int | Iterable[int] | None = None,
    ) -> pb.InsertRequest:
        if not isinstance(values, Mapping) or not values:
            raise InvalidArgumentError(
                'values must be a dict with some components, such as {"reward": [0.5]}'
            )
        request = pb.InsertRequest(name=name, keys=keys)
        for component, column in values.items():
            number = self.find(component)
            try:
                request.columns.add(
                    component=str(number), values=_tensor.pack(self.specs[number], column, len(keys))
                )
            except InvalidArgumentError as error:
                raise InvalidArgumentError(f"component {component}: {error}") from None
        if group is not None:
            request.groups.extend([group] * len(keys) if isinstance(group, str) else group)
        if isinstance(version, numbers.Integral):
            request.versions.extend([int(version)] * len(keys))
        elif version is not None:
            request.versions.extend(_wire.listed("version", version))  # type: ignore[arg-type]
        return request
