"""Copies state between ranks: its structure as JSON, and its tensors as they are. Nothing is unpickled."""

import base64
import json
from collections import Counter, OrderedDict
from collections.abc import Mapping
from typing import Any

import numpy as np
import torch
import torch.distributed as dist

from dfnode._errors import InvalidArgumentError

_SEQUENCES: dict[str, Any] = {"list": list, "tuple": tuple, "set": set}
_MAPPINGS: dict[str, Any] = {"dict": dict, "OrderedDict": OrderedDict, "Counter": Counter}


def encode(value: Any, tensors: list[torch.Tensor]) -> Any:
    """Return what JSON can hold, with each tensor added to a list."""
    if isinstance(value, np.ndarray | np.generic) and value.dtype.kind != "O":
        return [
            "numpy",
            value.dtype.str,
            list(value.shape),
            base64.b64encode(value.tobytes()).decode(),
            isinstance(value, np.generic),
        ]
    if value is None or isinstance(value, bool | int | float | str):
        return value
    if type(value) in (torch.Tensor, torch.nn.Parameter) and value.layout == torch.strided:
        tensors.append(value.detach())
        return ["tensor", str(value.dtype).removeprefix("torch."), list(value.shape), value.device.type]
    if isinstance(value, bytes):
        return ["bytes", base64.b64encode(value).decode()]
    if isinstance(value, Mapping):
        kind = type(value).__name__ if type(value).__name__ in _MAPPINGS else "dict"
        return [kind, [[encode(key, tensors), encode(item, tensors)] for key, item in value.items()]]
    for kind, sequence in _SEQUENCES.items():
        if isinstance(value, sequence):
            return [kind, [encode(item, tensors) for item in value]]
    raise InvalidArgumentError(
        f"the state holds a {type(value).__name__}, but only tensors, arrays and plain data can be sent"
    )


def decode(encoded: Any, tensors: list[torch.Tensor]) -> Any:
    """Reverse encode, with each tensor empty and added to a list."""
    if not isinstance(encoded, list):
        return encoded
    kind, *parts = encoded
    if kind == "tensor":
        tensors.append(torch.empty(parts[1], dtype=getattr(torch, parts[0]), device=parts[2]))
        return tensors[-1]
    if kind == "numpy":
        array = np.frombuffer(base64.b64decode(parts[2]), parts[0]).reshape(parts[1]).copy()
        return array[()] if parts[3] else array
    if kind == "bytes":
        return base64.b64decode(parts[0])
    if kind in _MAPPINGS:
        return _MAPPINGS[kind]({decode(key, tensors): decode(item, tensors) for key, item in parts[0]})
    return _SEQUENCES[kind](decode(item, tensors) for item in parts[0])


def _bytes_of(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.contiguous().reshape(-1).view(torch.uint8)


def send(state: Any, rank: int) -> None:
    tensors: list[torch.Tensor] = []
    structure = torch.frombuffer(bytearray(json.dumps(encode(state, tensors)).encode()), dtype=torch.uint8)
    for tensor in (torch.tensor(len(structure)), structure, *tensors):
        if tensor.numel():
            dist.send(_bytes_of(tensor), rank)


def receive(rank: int) -> Any:
    length = torch.tensor(0)
    dist.recv(_bytes_of(length), rank)
    structure = torch.empty(int(length), dtype=torch.uint8)
    dist.recv(structure, rank)
    tensors: list[torch.Tensor] = []
    state = decode(json.loads(structure.numpy().tobytes()), tensors)
    for tensor in tensors:
        if tensor.numel():
            dist.recv(_bytes_of(tensor), rank)
    return state


def plan(holders: list[int], needy: list[int]) -> list[tuple[int, int]]:
    """Return the senders and receivers, in order. Each that has received sends on."""
    pairs: list[tuple[int, int]] = []
    while needy:
        served, needy = needy[: len(holders)], needy[len(holders) :]
        pairs, holders = [*pairs, *zip(holders, served, strict=False)], holders + served
    return pairs
